"""The backward pass through one step of a loop or one arm of a branch, and what it needs recorded.

The backward pass needs values from the forward pass. It recomputes most of them, and gets the rest like this:

- a few elements that were read from a large array are recorded;
- an array that is written in parts is restored by undoing each write, from a record of what it overwrote;
- state that a step replaces whole is recorded, as are the results of routines, branches and inner loops;
- but an inner loop that would need a long record runs again, if nothing that it reads has changed.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from operator import attrgetter

from ..graph import primitives as p
from ..graph import shape_env, sizes
from ..graph.bodies import Draft
from ..graph.node import BOOL, ArrayType, Node, TupleNode, walk
from ..graph.sizes import Symbol
from ..tensors.scope import Scope
from .arrays import or_zeros
from .reverse import Sweep
from .rewriting import BodyCopier, Item, needs
from .versions import REARRANGEMENTS, versions

_FEW_ELEMENTS = 16
_READS = (p.slice_, p.take, p.take_along)


def is_small(x: Node | ArrayType) -> bool:
    return sizes.bounds(sizes.product(x.shape))[1] <= _FEW_ELEMENTS


def _array_read_by(node: Node) -> Node:
    while node.op in (*_READS, *REARRANGEMENTS):
        node = node.inputs[0]
    return node


class Reversal:
    """A body on parameters of its own, and the backward pass through it.

    trace
        Returns the parameters and the outputs. The other arguments hold positions among those.
    changing
        The parameters that may be written between the forward and the backward pass.
    lost
        The parameters whose values the backward pass does not get.
    active, accumulating
        The parameters that get cotangents, and those that already have some to add to.
    seeded
        The outputs that have cotangents.
    restored
        The outputs that the backward pass gets, each with the parameter that it restores from it.
    restorable
        The outputs from which a parameter could be restored.
    """

    def __init__(
        self,
        trace: Callable[[], tuple[list[Node], list[Node]]],
        *,
        changing: Collection[int],
        lost: Collection[int],
        active: Sequence[int],
        accumulating: Sequence[int],
        seeded: Sequence[int],
        restored: Mapping[int, int],
        restorable: Collection[int],
    ) -> None:
        self._draft = Draft()
        with self._draft.recording(), Scope(nested=True):
            known = set(shape_env.active().assumptions)
            self.parameters, self.outputs = trace()
            self._assumptions = [
                item for item in shape_env.active().assumptions.items() if item[0] not in known
            ]
            self._sweep_back(active, accumulating, seeded, restored)
        self._changing = {self.parameters[at] for at in changing}
        self._lost = {self.parameters[at] for at in lost}
        self._output_after = {x: at for at in restorable for x in versions(self.outputs[at])}
        self.wanted: set[int] = set()
        """The restorable outputs, of which the backward pass needs more than a few elements."""
        self.records: list[Node] = []
        self._stand_ins: dict[Node, Node] = {}
        self._stable: dict[Item, bool] = {}
        self._choose_records()

    def _sweep_back(
        self,
        active: Sequence[int],
        accumulating: Sequence[int],
        seeded: Sequence[int],
        restored: Mapping[int, int],
    ) -> None:
        targets = [*(self.outputs[at] for at in seeded), *(self.parameters[at] for at in accumulating)]
        seeds = [p.parameter(*x.type) for x in targets]
        finals = {self.outputs[at]: p.parameter(*self.outputs[at].type) for at in restored}
        variables = [self.parameters[at] for at in active]
        sweep = Sweep(targets, variables, finals)
        for x, seed in zip(targets, seeds):
            sweep.add(x, seed)
        sweep.run()
        self._redirected, self._restored = sweep.redirected, sweep.restored
        self._given_back = [*seeds, *(finals[self.outputs[at]] for at in restored)]
        self._results = [
            *(or_zeros(sweep.take(x), x) for x in variables),
            *(sweep.restored.get(x, x) for x in (self.parameters[at] for at in restored.values())),
        ]

    def _own_needs(self, item: Item) -> Sequence[Item]:
        return () if item.serial < self._draft.start else needs(item)

    def _choose_records(self) -> None:
        """Go through the backward pass in its order, as an array is available only once restored."""
        backward: set[Item] = set(self._given_back)
        roots: list[Item] = list(self._results)
        for item in walk(roots, self._own_needs):
            if not backward.isdisjoint(self._own_needs(item)):
                backward.add(item)
        settled = set(backward)

        def supply(roots: Sequence[Item], now: float) -> None:
            settled.update(walk(roots, lambda item: () if item in settled else self._supply(item, now)))

        for user in sorted(backward, key=attrgetter("serial")):
            supply(needs(user), user.serial)
        supply(self._results, float("inf"))

    def _supply(self, item: Item, now: float) -> Sequence[Item]:
        """Decide where a value of the forward pass comes from, and return what that needs in turn."""
        if isinstance(item, Symbol) or item.serial < self._draft.start:
            return self._own_needs(item)
        if self._is_restored(item, now):
            self._stand_ins[item] = self._restored[item]
        elif item in self._redirected and item not in self._output_after:
            self._stand_ins[item] = self._redirected[item]
            return [self._redirected[item]]
        elif self._is_recorded(item, now):
            self.records.append(item)
        else:
            return needs(item)
        return sizes.in_order(sizes.symbols_of(item.shape))

    def _is_restored(self, node: Node, now: float) -> bool:
        return node in self._restored and self._restored[node].serial < now

    def _is_recorded(self, node: Node, now: float) -> bool:
        if isinstance(node, TupleNode):
            return False
        if node.dtype == BOOL and node.op.is_elementwise and is_small(node) and not self._is_stable(node):
            return True  # it is smaller than the numbers that it compares
        array = _array_read_by(node) if node.op in _READS else node
        if self._is_restored(array, now):
            return False
        is_a_few = is_small(node) and not is_small(array)
        if array in self._output_after and not is_small(node):
            self.wanted.add(self._output_after[array])
            return True
        if array in self._changing and array not in self._lost:
            return is_a_few
        return self._is_lost(array) and (array is node or is_a_few or array in self._restored)

    def _is_lost(self, array: Node) -> bool:
        """Whether computing `array` again would repeat a loop or a routine, or write into the state."""
        if array.inputs and isinstance(results := array.inputs[0], TupleNode):
            is_long = results.op.is_loop and any(
                p.VARIES in t.shape or not is_small(t) for t in results.types
            )
            return not (is_long and self._is_stable(results))
        is_written = array.op in (p.update, p.scatter) and versions(array)[-1] in self._changing
        return is_written or array in self._lost

    def _is_stable(self, node: Node) -> bool:
        """Whether `node` follows from what stays the same between the two passes."""
        roots: list[Item] = [node]
        for item in walk(roots, lambda item: () if item in self._stable else self._own_needs(item)):
            if item not in self._stable:
                self._stable[item] = item not in self._changing and all(
                    self._stable[x] for x in self._own_needs(item)
                )
        return self._stable[node]

    def is_ragged(self, record: Node) -> bool:
        """Whether the shape of a record may differ from one run of the body to the next."""
        return self._draft.decides(record.shape)

    def forward(self, arguments: Sequence[Node]) -> tuple[list[Node], list[Node]]:
        """Record the forward pass, and return its outputs and its records."""
        copy = BodyCopier(dict(zip(self.parameters, arguments, strict=True)), self._redirected)
        copy.assume(self._assumptions)
        return copy.all(self.outputs), copy.all(self.records)

    def backward(
        self,
        arguments: Mapping[int, Node],
        given: Sequence[Node],
        recall: Callable[[int, sizes.Shape], Node],
    ) -> list[Node]:
        """Record the backward pass. Return the active parameters' cotangents, then the restored arrays.

        `arguments` has the parameters that are not lost. `given` has the cotangents of the seeded outputs,
        those that are accumulating, and the outputs to restore. `recall(index, shape)` returns a record.
        """
        suppliers = {node: lambda shape, at=at: recall(at, shape) for at, node in enumerate(self.records)}
        suppliers |= {x: lambda shape, y=y: p.relabelled(y, shape) for x, y in zip(self._given_back, given)}
        known = {
            self.parameters[at]: x
            for at, x in arguments.items()
            if self.parameters[at] not in self._stand_ins
        }
        return _Supplied(known, self._stand_ins, suppliers, self._draft.start).all(self._results)


class _Supplied(BodyCopier):
    """Some nodes come from a supplier, which is told the shape that they have in the copy."""

    def __init__(
        self,
        given: Mapping[Node, Node],
        redirected: Mapping[Node, Node],
        suppliers: Mapping[Node, Callable[..., Node]],
        oldest: int,
    ) -> None:
        super().__init__(given, redirected)
        self._suppliers, self._oldest = suppliers, oldest

    def _needs(self, item: Item) -> Sequence[Item]:
        if isinstance(item, Node) and item in self._suppliers and item not in self._new:
            return sizes.in_order(sizes.symbols_of(item.shape))
        return super()._needs(item)

    def _make(self, item: Item) -> Node:
        if isinstance(item, Node) and item in self._suppliers:
            return self._suppliers[item](self.shape(item.shape))
        return super()._make(item)
