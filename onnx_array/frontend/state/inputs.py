"""Arrays and numbers from outside a function, as tensors and as hidden inputs of its graph."""

from __future__ import annotations

import dataclasses
import enum
import math
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from ...errors import TracingError, located
from ...graph import primitives as p
from ...graph import sizes
from ...graph.graph import Graph
from ...graph.node import DTYPES, FLOAT64, INT64, Node, evaluate_constant, from_the_start, parameter, walk
from ...graph.sizes import Symbol
from ...runtime.devices import overlap
from ...tensors import JitTensor
from ...tensors.numbers import Dim, TracedFloat
from ...tensors.promotion import to_node
from ...tensors.scope import Scope, current_scope
from .guards import GuardWriter, Source, same
from .overlaps import address_of, owner_of, view_of

_SMALL_INDEX = 1024
_INT64_RANGE = range(-(2**63), 2**63)


class Capture(enum.Enum):
    """Which captured arrays are inputs. The others are constants, guarded by their bytes."""

    ALL = enum.auto()
    FLOATS = enum.auto()
    NONE = enum.auto()
    SNAPSHOT = enum.auto()
    """None, and none is guarded: the graph is for a model."""


@dataclasses.dataclass
class Changes:
    """What earlier traces found at each path. What has changed once is likely to again."""

    seen: dict[Hashable, Any] = dataclasses.field(default_factory=dict)
    changed: set[Hashable] = dataclasses.field(default_factory=set)
    aliased: set[Hashable] = dataclasses.field(default_factory=set)
    """The arrays that share memory with another, one of which the function writes into."""

    def has_changed(self, path: Hashable, token: Any) -> bool:
        if not same(self.seen.setdefault(path, token), token):
            self.changed.add(path)
        return path in self.changed


class Retrace(TracingError):
    """The trace has learnt something that it had to know from the start."""


@dataclasses.dataclass(eq=False)
class Captured:
    """A real array, and the tensor that stands for it."""

    array: np.ndarray
    tensor: JitTensor
    source: Source | None
    """None for an array that the trace itself made."""
    first: Node
    is_pinned: bool = False

    @property
    def is_written(self) -> bool:
        return self.tensor._buffer.version > 0 and self.tensor._buffer.node is not self.first


def is_capturable(value: Any) -> bool:
    return type(value) in (np.ndarray, np.memmap) and value.dtype.newbyteorder("=") in DTYPES


def _can_change(array: Any) -> bool:
    while isinstance(array, np.ndarray) and not array.flags.writeable:
        array = array.base
    return array is not None and type(array) is not bytes


class HiddenInputs:
    def __init__(self, guards: GuardWriter, changes: Changes, capture: Capture, is_symbolic: bool) -> None:
        self._guards, self._changes, self._capture = guards, changes, capture
        self._is_symbolic = is_symbolic and capture is not Capture.SNAPSHOT
        self._scope: Scope | None = current_scope()
        self._by_array: dict[int, Captured] = {}
        self._by_tensor: dict[int, Captured] = {}
        self._by_parameter: dict[Node, tuple[Captured, np.ndarray]] = {}
        self._feeds: dict[Node, str] = {}
        self._numbers: dict[Any, str] = {}
        self._symbolic: dict[int, tuple[Any, Any, Source]] = {}
        self._pins: dict[Node, frozenset[Node] | None] = {}
        self.names: dict[Node, str] = {}
        """What the function called each captured array."""
        self.fitted: dict[str, np.ndarray] = {}
        """The arrays of estimators, which become constants without passing through here, by name."""

    def __iter__(self) -> Iterator[Captured]:
        return iter(self._by_tensor.values())

    def of_array(self, array: Any) -> Captured | None:
        return self._by_array.get(id(array))

    def of_tensor(self, tensor: Any) -> Captured | None:
        return self._by_tensor.get(id(tensor))

    @property
    def has_symbols(self) -> bool:
        return bool(self._numbers or self._symbolic)

    def fallback(self) -> Capture | None:
        kinds = {x.array.dtype.kind for x, _ in self._by_parameter.values() if not x.tensor._is_scalar}
        return None if not kinds else Capture.NONE if kinds <= set("fc") else Capture.FLOATS

    def is_symbolic(self, source: Source, token: Any) -> bool:
        return not source.is_fixed and self._changes.has_changed(source.path, token) and self._is_symbolic

    def origin_of(self, seen: Any) -> tuple[Any, Source] | None:
        if (captured := self.of_tensor(seen)) and captured.source and not captured.is_written:
            return captured.array, captured.source
        return self._symbolic[id(seen)][1:] if id(seen) in self._symbolic else None

    def number(self, value: Any, source: Source) -> Any:
        """A number is a constant until it has changed between two traces."""
        if not self.is_symbolic(source, value) or (type(value) is int and value not in _INT64_RANGE):
            self._guards.require_equal(source, value)
            return value
        seen = self._symbolic_number(value, source)
        self._symbolic[id(seen)] = seen, value, source
        return seen

    def _symbolic_number(self, value: Any, source: Source) -> Any:
        kind, guards = type(value), self._guards
        guards.require(source, "type({0}) is {1}", kind)
        dtype = FLOAT64 if kind is float else INT64 if kind is int else value.dtype
        node = self._input(
            dtype, (), source, f"{guards.constant(np.array)}({source.name}, {guards.constant(dtype)})"
        )
        if kind is float:
            self._numbers[node] = source.name
            return TracedFloat("argument", (node,), value)
        if kind is int:
            symbol = from_the_start(Symbol(source.label, -math.inf, hint=value, origin=node))
            self._numbers[symbol] = source.name
            return Dim(symbol.expr)
        array = np.array(value)
        captured = Captured(array, self.in_root(JitTensor(node, True)), source, node)
        self._by_parameter[node] = captured, array
        return captured.tensor

    def _input(self, dtype: np.dtype, shape: Any, source: Source, feed: str) -> Node:
        node = from_the_start(parameter(dtype, shape, source.label))
        self._feeds[node] = feed
        return node

    def computed(self, dtype: np.dtype, shape: Any, name: str, feed: str) -> Node:
        """Return an input that the code `feed` gives at each call."""
        return self._input(dtype, shape, Source("", None, name), feed)

    def value_of(self, node: Node) -> np.ndarray | None:
        """Return what a hidden input holds in the call being traced."""
        return self._guards.present(self._feeds[node]) if node in self._feeds else None

    def in_root(self, tensor: JitTensor) -> JitTensor:
        tensor._buffer.scope = self._scope  # even if it is first reached inside a branch or a loop
        return tensor

    def array(self, array: np.ndarray, source: Source) -> JitTensor:
        """Return the tensor for an array from outside."""
        if (known := self.of_array(array)) is not None and known.source is not None:
            self._guards.require(source, "{0} is {1}", known.source)
            return known.tensor
        is_aliased = source.path in self._changes.aliased
        if is_aliased and (base := owner_of(array)) is not array:
            return self._view(array, base, source)
        guards, dtype = self._guards, array.dtype.newbyteorder("=")
        guards.require(source, "type({0}) is {1} and {0}.dtype == {2}", type(array), array.dtype)
        is_transposed = array.flags.fnc
        laid_out = array.T if is_transposed else array
        if is_live := self._is_live(array, source):
            shape = self._shape(array, source)
            feed = source.name + (".T" if is_transposed else "")
            if type(array) is not np.ndarray or dtype != array.dtype:
                feed = f"{guards.constant(np.asarray)}({feed}, {guards.constant(dtype)})"
            node = self._input(dtype, shape[::-1] if is_transposed else shape, source, feed)
        else:
            node = to_node(laid_out)
        self.names.setdefault(node, source.label)
        tensor = self.in_root(JitTensor(node, c_order=array.flags.forc and not is_live))
        captured = self._add(Captured(array, tensor.T if is_transposed else tensor, source, node))
        if is_live:
            self._by_parameter[node] = captured, np.asarray(laid_out, dtype)
        else:
            self.pin(captured)
        return captured.tensor

    def _add(self, captured: Captured) -> Captured:
        self._by_array[id(captured.array)] = self._by_tensor[id(captured.tensor)] = captured
        return captured

    def _is_live(self, array: np.ndarray, source: Source) -> bool:
        is_index = array.dtype.kind in "biu"
        if source.is_trusted or self._capture not in (Capture.ALL, *([] if is_index else [Capture.FLOATS])):
            return False
        if not _can_change(array):
            return self._changes.has_changed(
                (source.path, "object"), (address_of(array), array.flat[:64].tobytes())
            )
        if is_index and array.size <= _SMALL_INDEX:  # most are masks, positions or shapes, which fix sizes
            return self._changes.has_changed((source.path, "bytes"), (array.shape, array.tobytes()))
        return True

    def _shape(self, array: np.ndarray, source: Source) -> tuple[Any, ...]:
        shape: list[Any] = []
        for axis, length in enumerate(array.shape):
            path = source.path, "length", array.ndim, axis
            if self._changes.has_changed(path, length) and self._is_symbolic:
                symbol = from_the_start(Symbol(f"{source.label}.shape[{axis}]", hint=length))
                self._numbers[symbol] = f"{source.name}.shape[{axis}]"
                shape.append(symbol.expr)
            else:
                shape.append(length)
        if sizes.is_static(shape):
            self._guards.require(source, "{0}.shape == {1}", array.shape)
        else:
            fixed = (f" and {{0}}.shape[{axis}] == {n}" for axis, n in enumerate(shape) if isinstance(n, int))
            self._guards.require(source, f"{{0}}.ndim == {array.ndim}{''.join(fixed)}")
        return tuple(shape)

    def _view(self, array: np.ndarray, base: np.ndarray, source: Source) -> JitTensor:
        """Return `array` as a view of its base's tensor, so that a write into either shows in the other."""
        guards = self._guards
        origin = guards.step(source, base, "base", f"{source.label}.base", "{1}({0})", owner_of)
        whole = self.array(base, origin)
        guards.require(origin, "{0}.shape == {1} and {0}.strides == {2}", base.shape, base.strides)
        guards.require(
            source,
            "({0}.dtype, {0}.shape, {0}.strides, {1}({0}) - {1}({2})) == {3}",
            address_of,
            origin,
            (array.dtype, array.shape, array.strides, address_of(array) - address_of(base)),
        )
        tensor = view_of(whole, base, array, source.label)
        self._add(Captured(array, tensor, source, self._by_array[id(base)].first))
        return tensor

    def local(self, array: np.ndarray, is_fresh: bool) -> JitTensor:
        """Return a tensor for an array that untraced code made during the trace."""
        if (known := self.of_array(array)) is not None:
            return known.tensor
        tensor = JitTensor(to_node(array.T if array.flags.fnc else array))
        tensor = tensor if is_fresh else self.in_root(tensor)
        return self._add(Captured(array, tensor.T if array.flags.fnc else tensor, None, tensor.node)).tensor

    def alias(self, array: np.ndarray, tensor: JitTensor) -> None:
        """Note that untraced code had `array` in place of `tensor`, and may have kept it."""
        self._by_array[id(array)] = Captured(array, tensor, None, tensor._buffer.node)

    def pin(self, captured: Captured) -> None:
        """Require the values that the array has now."""
        source, array = captured.source, captured.array
        if captured.is_pinned or source is None or source.is_trusted or self._capture is Capture.SNAPSHOT:
            return
        captured.is_pinned = True
        if _can_change(array):
            self._guards.require(
                source, "{0}.shape == {1} and {0}.tobytes() == {2}", array.shape, array.tobytes()
            )
        else:
            self._guards.require(source, "{0} is {1} and not {0}.flags.writeable", array)

    def _parameters_under(self, root: Node) -> frozenset[Node] | None:
        """Return the hidden inputs that `root` is computed from; None if it needs anything else."""
        known = self._pins
        for node in walk([root], lambda node: () if node in known else node.inputs):
            if node in known:
                continue
            parts = [known[operand] for operand in node.inputs]
            if node.op is p.parameter:
                known[node] = frozenset([node]) if node in self._by_parameter and not node.symbols else None
            elif node.symbols or None in parts or (parts and node.op.evaluate is None):
                known[node] = None
            else:
                known[node] = frozenset().union(*parts)  # type: ignore[arg-type]
        return known[root]

    def is_constant(self, node: Node) -> bool:
        return self._parameters_under(node) == frozenset()

    def is_decided(self, node: Node) -> bool:
        """Whether `peek` has a value for it."""
        return self._parameters_under(node) is not None

    def peek(self, node: Node) -> np.ndarray | None:
        """Return the value that `node` has in this call, if only captured arrays decide it."""
        needed = self._parameters_under(node)
        return (
            None if needed is None else evaluate_constant(node, {x: self._by_parameter[x][1] for x in needed})
        )

    def specialise(self, node: Node) -> np.ndarray | None:
        """`peek`, after which the trace relies on the values of those arrays."""
        for needed in sorted(self._parameters_under(node) or (), key=lambda x: -x.serial):
            self.pin(self._by_parameter[needed][0])
        return self.peek(node)

    def written(self) -> list[Captured]:
        """Return the arrays from outside that the function wrote into, once their aliases are known."""
        for captured in self:
            if captured.source is not None and captured.tensor._buffer.spoiled is not None:
                captured.tensor._buffer.spoiled()
        written = [x for x in self if x.is_written]
        for a in written:
            for b in self:
                if a.tensor._buffer is b.tensor._buffer or not overlap(a.array, b.array):
                    continue
                paths = {x.source.path for x in (a, b) if x.source is not None}
                if a.source is None or b.source is None or paths <= self._changes.aliased:
                    name = a.source.label if a.source else "an array that a library made"
                    raise located(
                        TracingError(
                            f"the function writes into {name}, which shares memory with another; copy it"
                        ),
                        a.tensor._buffer.node.source,
                    )
                self._changes.aliased |= paths
                raise Retrace("two captured arrays share memory")
        firsts = {id(x.tensor._buffer): x for x in reversed(written) if x.source is not None}
        return list(firsts.values())[::-1]

    def used_by(self, graph: Graph) -> dict[Node, str]:
        """Return the hidden inputs that a graph needs, with the code that gives each."""
        nodes, symbols = set(graph.nodes), graph.all_symbols()
        return {x: feed for x, feed in self._feeds.items() if x in nodes or not x.symbols.isdisjoint(symbols)}

    @property
    def parameters(self) -> list[Node]:
        return list(self._feeds)

    @property
    def numbers(self) -> dict[Any, str]:
        """The symbols and float inputs that stand for outside numbers, with the code that gives each."""
        return self._numbers
