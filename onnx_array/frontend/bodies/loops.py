"""Recording a loop.

A body is traced with the types that the state has before the loop. If a step changes one, by giving a Python
number a dtype or an axis another length, the body is traced again with that.
"""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any

from ...errors import located, user_location
from ...graph import primitives as p
from ...graph import shape_env, sizes
from ...graph.bodies import Draft, close
from ...graph.node import INT64, Node, parameter
from ...graph.shape_env import Condition
from ...graph.sizes import Size, Symbol, to_size
from ...tensors import JitTensor, Tensor
from ...tensors.body_scope import BodyScope
from ...tensors.numbers import number_from, to_dim
from ...tensors.promotion import dtype_of, to_node
from ...tensors.scope import Buffer
from .counting import without_needless_checks
from .values import Kind, Values, is_same_length, merged, predicate_of

Proceed = Callable[[Any], Any]
Vet = Callable[[Node], None]
"""Is shown a loop's node before that takes effect, and may raise."""
_COUNTER_NAMES = "ijklmn"


def record_while(proceed: Proceed, step: Callable[[Any], Any], state: Any, vet: Vet | None = None) -> Any:
    """Replace `state` by `step(state)` for as long as `proceed(state)`, and return the last one."""
    return _Loop(lambda _, value: (step(value), None), state, None, proceed).record(vet)[0]


def record_range(
    bounds: tuple[Any, Any, Any],
    step: Callable[[Any, Any], tuple[Any, Any]],
    state: Any,
    proceed: Proceed | None = None,
    vet: Vet | None = None,
) -> tuple[Any, Any]:
    """Run `state, y = step(i, state)` for each `i` in `range(*bounds)`; return the last state and every `y`.

    The bounds are ints, sizes or integer scalars. With `proceed`, the loop ends as soon as `proceed(state)`
    is false, and `y` must hold no data.
    """
    start, stop, stride = map(_integer, bounds)
    count = _count(start, stop, stride)
    return _Loop(lambda k, value: step(to_dim(start + stride * k), value), state, count, proceed).record(vet)


def steps_in(bounds: tuple[Any, Any, Any]) -> Size:
    """Return the length of `range(*bounds)`, or any size below 1 if that is 0."""
    return _count(*map(_integer, bounds))


def _integer(bound: Any) -> Size:
    if dtype_of(bound).kind not in "biu" or to_node(bound).ndim:
        raise located(TypeError("the bounds of a loop must be integer scalars"))
    if isinstance(bound, JitTensor) and bound.known_value() is None:
        return to_size(+number_from(bound.node))
    return to_size(int(bound) if isinstance(bound, Tensor) else +bound)


def _count(start: Size, stop: Size, stride: Size) -> Size:
    """Return the number of steps, or any size below 1 if there are none."""
    shape_env.assume(Condition(stride, "!="), ValueError, "range() arg 3 must not be zero")
    rises = Condition(stride, ">=")
    if sizes.hint(stride) is not None or shape_env.verdict(rises) is not None:
        return (
            (stop - start + stride - 1) // stride
            if shape_env.decide(rises)
            else (start - stop - stride - 1) // -stride
        )
    return to_size(number_from(-(p.size(start - stop) // p.size(stride))))


@dataclasses.dataclass
class _Types:
    """What the traces of a body have found out about its state."""

    kinds: list[Kind]
    varying: list[tuple[int, int]] = dataclasses.field(default_factory=list)
    """The state's leaves and axes whose lengths change."""

    def axes(self, index: int) -> list[int]:
        return [axis for at, axis in self.varying if at == index]


class _Memory:
    """The types on which the loops inside a body settled, so that its next trace traces each of them once."""

    def __init__(self) -> None:
        self.types: _Types | None = None
        self._inner: dict[tuple[Any, ...], _Memory] = {}
        self._numbers: Iterator[int] = itertools.count()

    def next_inner(self, *identity: Any) -> _Memory:
        return self._inner.setdefault((next(self._numbers), *identity), _Memory())

    def rewind(self) -> None:
        self._numbers = itertools.count()

    def forget_wide_types(self) -> None:
        """They may have come from a Python number that has turned out to have a narrower dtype."""
        for inner in self._inner.values():
            if inner.types and any(_is_wide(kind) and not kind.is_weak for kind in inner.types.kinds):
                inner.types = None
            inner.forget_wide_types()


def _is_wide(kind: Kind) -> bool:
    return p.real_dtype(kind.dtype).itemsize == 8


_enclosing: ContextVar[_Memory | None] = ContextVar("onnx_array.enclosing_loop", default=None)


class _Loop:
    """A loop that counts to `count`, or goes on while `proceed`, or both."""

    def __init__(
        self,
        step: Callable[[Any, Any], tuple[Any, Any]],
        state: Any,
        count: Size | None,
        proceed: Proceed | None,
    ) -> None:
        self._step, self._count, self._proceed = step, count, proceed
        self._initial = Values(state)
        self._carried: set[Buffer] = set()
        self._growth: dict[tuple[int, int], Size] = {}
        """The axes of the state to which every step adds the same length."""
        ranks, enclosing = tuple(map(len, self._initial.shapes)), _enclosing.get()
        self._memory = enclosing.next_inner(user_location(), ranks) if enclosing else _Memory()
        self._types = _Types(self._initial.kinds)
        if (known := self._memory.types) is not None:
            self._types = _Types(list(map(Kind.joined, self._initial.kinds, known.kinds)), known.varying)

    def record(self, vet: Vet | None) -> tuple[Any, Any]:
        first = None
        if self._proceed is not None:
            first = predicate_of(self._proceed(self._initial.copy()))
        while True:  # each trace makes a type more general, and there are few
            token = _enclosing.set(self._memory)
            try:
                self._memory.rewind()
                trace = self._trace()
            finally:
                _enclosing.reset(token)
            if trace is not None:
                self._memory.types = self._types
                return self._results(first, vet, *trace)

    def _state(self, nodes: Sequence[Node]) -> Any:
        return self._initial.holding(nodes, self._types.kinds)

    def _lengths_of(self, state: Sequence[Node]) -> list[Node]:
        return [p.size(state[at].shape[axis]) for at, axis in self._types.varying]

    def _initial_state(self) -> list[Node]:
        initial = self._initial.nodes(self._types.kinds)
        return [*initial, *self._lengths_of(initial)]

    def _parameters(self) -> tuple[list[Node], list[Node]]:
        """Return new parameters for the state, and for the lengths that vary in it."""
        shapes, lengths = list(self._initial.shapes), []
        for at, axis in self._types.varying:
            lengths.append(parameter(INT64, ()))
            shapes[at] = p.replaced(shapes[at], axis, p.size_from(lengths[-1]))
        return [parameter(kind.dtype, shape) for kind, shape in zip(self._types.kinds, shapes)], lengths

    def _trace(self) -> tuple[Draft, BodyScope, Values] | None:
        """Trace the body, and return None if it turns out to need other types."""
        draft, scope = Draft(), BodyScope(repeats=True, carried=self._carried)
        with draft.recording(), scope:
            index = parameter(INT64, ())
            name = _COUNTER_NAMES[(scope.depth - 1) % len(_COUNTER_NAMES)]
            counter = None if self._count is None else Symbol(name, origin=index, limit=self._count).expr
            state, lengths = self._parameters()
            scope.first_values.update(zip([index, *state, *lengths], [p.size(0), *self._initial_state()]))
            value, y = self._step(counter, self._state(state))
            following, stacked = Values(value), Values(y)
            following.require_structure_of(self._initial, p.STATES)
            has_changed = self._generalise(state, following)
            if not has_changed:
                nodes = [
                    merged(node, model.type, self._types.axes(at), p.STATES)
                    for at, (node, model) in enumerate(zip(following.nodes(self._types.kinds), state))
                ]
                extras = self._extras(draft, index, nodes, stacked)
        written = scope.written()
        misread = {buffer for buffer, loan in written.items() if loan.is_pinned}
        if has_changed or misread:
            self._carried |= misread
            return None
        growth = {
            (at, axis): nodes[at].shape[axis] - state[at].shape[axis] for at, axis in self._types.varying
        }
        self._growth = {
            key: x for key, x in growth.items() if sizes.bounds(x)[0] >= 0 and not draft.decides([x])
        }
        draft.parameters = [*state, *lengths, *(loan.given for loan in written.values())]
        draft.outputs = [
            *nodes,
            *self._lengths_of(nodes),
            *(loan.final for loan in written.values()),
            *extras,
        ]
        if self._proceed is None:
            draft.parameters.insert(0, index)
        elif self._count is not None:
            draft.parameters.append(index)
        return draft, scope, stacked

    def _generalise(self, state: Sequence[Node], following: Values) -> bool:
        """Widen the types to hold the state after a step, and return whether one changed."""
        before = self._types
        changing = [
            (at, axis)
            for at, (x, shape) in enumerate(zip(state, following.shapes))
            for axis, pair in enumerate(zip(x.shape, shape))
            if (at, axis) not in before.varying and x.ndim == len(shape) and not is_same_length(*pair)
        ]
        self._types = _Types(list(map(Kind.joined, before.kinds, following.kinds)), before.varying + changing)
        if any(old != new and not _is_wide(new) for old, new in zip(before.kinds, self._types.kinds)):
            self._memory.forget_wide_types()
        return self._types != before

    def _extras(self, draft: Draft, index: Node, following: Sequence[Node], stacked: Values) -> list[Node]:
        """Return the outputs of the body that come after the state."""
        if self._proceed is None:
            rows = stacked.nodes(stacked.kinds)
            p.require_outer_sizes(draft, rows)
            return rows
        assert not stacked.kinds, "a loop that may end early cannot stack"
        goes_on = predicate_of(self._proceed(self._state(following)))
        return [goes_on] if self._count is None else [index + 1, goes_on & (index + 1 < p.size(self._count))]

    def _results(
        self, first: Node | None, vet: Vet | None, draft: Draft, scope: BodyScope, stacked: Values
    ) -> tuple[Any, Any]:
        initial, written = self._initial_state(), scope.written()
        varying = tuple(
            p.Varying(*axis, at) for at, axis in enumerate(self._types.varying, len(self._types.kinds))
        )
        state = [*initial, *(loan.outer for loan in written.values())]
        (body,), captured = close(draft)
        body = without_needless_checks(body, body.parameters[first is None :], initial)
        outer = {loan.given: loan.outer for loan in scope.loans.values()}
        captured = [outer.get(node, node) for node in captured]
        if first is None:
            assert self._count is not None
            length = sizes.ramp(self._count)
            node = p.scan(*state, *captured, body=body, carried=len(state), length=length, varying=varying)
        else:
            if self._count is not None:
                first, state = first & (p.size(self._count) > 0), [*state, p.size(0)]
            node = p.loop(first, *state, *captured, body=body, carried=len(state), varying=varying)
        if vet is not None:
            vet(node)
        results = p.picks(node)
        for (at, axis), growth in self._growth.items() if first is None else ():
            grown = initial[at].shape[axis] + growth * length
            results[at] = p.relabelled(results[at], p.replaced(results[at].shape, axis, grown))
        for buffer, result in zip(written, results[len(initial) :]):
            buffer.node = p.relabelled(result, buffer.node.shape)
        row_kinds = [Kind(kind.dtype, False, True) for kind in stacked.kinds]
        return self._state(results), stacked.holding(results[len(state) :], row_kinds)
