"""Primitives, and the immutable, interned nodes that apply them."""

from __future__ import annotations

import dataclasses
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from operator import attrgetter
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from ..errors import Location, user_location
from . import sizes
from .constant_origins import note_folding
from .sizes import Shape, Symbol, next_serial

BOOL, INT64, FLOAT16, FLOAT32, FLOAT64 = map(np.dtype, ("?", "i8", "f2", "f4", "f8"))
DTYPES = frozenset(map(np.dtype, "? i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16".split()))

ALL_KINDS = "biufc"
FIRST_OPERAND, ALL_OPERANDS = slice(1), slice(None)

Backend = Literal["onnx", "loops"]
Item = TypeVar("Item")
Dated = TypeVar("Dated", "Node", Symbol)

_KEY_ELEMENTS = 128  # of a constant, that go into its key
_FOLDED_ELEMENTS = 1024  # that folding may produce from smaller constants
_FREELY_FOLDED_BYTES = 1 << 20


class ArrayType(NamedTuple):
    dtype: np.dtype
    shape: Shape


PRIMITIVES: dict[str, Primitive] = {}


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Primitive:
    """An operation of the graph. Calling it builds a node; its traits tell passes what they may do to one."""

    name: str
    build: Callable[..., Node]
    """Checks operands, simplifies and makes the node, as `build(*inputs, **params)`."""
    evaluate: Callable[..., Any] | None = None
    """The same on NumPy arrays, for folding constants."""
    _: dataclasses.KW_ONLY
    kinds: str
    """The dtype kinds that it computes on. It has none if it only makes values or passes them on."""
    can_fail: bool
    """Whether some values make it raise when the graph runs."""
    copies: slice | None = None
    """The operands from which each element of the result is taken unchanged."""
    is_elementwise: bool = False
    is_view: bool = False
    """Whether the position of a result's element alone tells where it lies in the only operand."""
    is_loop: bool = False
    only: Backend | None = None
    """The back end whose own passes make it, and which alone can then run it."""

    def __post_init__(self) -> None:
        PRIMITIVES[self.name] = self

    def __call__(self, *inputs: Any, **params: Any) -> Node:
        return self.build(*inputs, **params)

    def __repr__(self) -> str:
        return self.name


def primitive(
    evaluate: Callable[..., Any] | None = None, **traits: Any
) -> Callable[[Callable[..., Node]], Primitive]:
    """Turn the decorated builder into the primitive of the same name."""
    return lambda build: Primitive(build.__name__.rstrip("_"), build, evaluate, **traits)


def _operator(name: str, reflected: bool = False) -> Callable[..., Node]:
    return lambda *operands: PRIMITIVES[name].build(*(operands[::-1] if reflected else operands))


class Node:
    """One application of a primitive, which gives an array.

    The operators build strict primitives, where Python scalars take the other operand's dtype and nothing
    is promoted. `==` is identity.
    """

    __slots__ = "__weakref__ dtype inputs op params serial shape size source symbols".split()

    def __init__(
        self,
        op: Primitive,
        inputs: tuple[Node, ...],
        dtype: np.dtype,
        shape: Shape,
        params: Mapping[str, Any],
    ) -> None:
        self.dtype, self.shape, self.size = dtype, shape, sizes.product(shape)
        self._record(op, inputs, params, shape)
        if (observer := node_observer.get()) is not None:
            observer(self)

    def _record(
        self, op: Primitive, inputs: tuple[Node, ...], params: Mapping[str, Any], shapes: Any
    ) -> None:
        self.op, self.inputs, self.params = op, inputs, params
        self.serial = next_serial()
        self.source: Location | None = _inherited_source.get() or user_location()
        self.symbols = _symbols_in((shapes, *params.values()))

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def type(self) -> ArrayType:
        return ArrayType(self.dtype, self.shape)

    @property
    def types(self) -> tuple[ArrayType, ...]:
        """The type of each result."""
        return (self.type,)

    @property
    def value(self) -> np.ndarray | None:
        """The array, if this is a constant."""
        return self.params["value"] if self.op is constant else None

    @property
    def scalar(self) -> Any:
        """The only element, if this is a constant that has exactly one."""
        value = self.value
        return value.flat[0] if value is not None and value.size == 1 else None

    def rebuild(self, inputs: Iterable[Node], /, **changed: Any) -> Node:
        inputs = tuple(inputs)
        if inputs == self.inputs and not changed:
            return self
        return self.op.build(*inputs, **{**self.params, **changed})

    def __repr__(self) -> str:
        return f"<{self.op} {self.dtype}{list(self.shape)}>"

    def __bool__(self) -> bool:
        raise TypeError("a node has no truth value")

    __array_ufunc__ = None  # makes NumPy scalars defer to the reflected operators
    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", True)
    __floordiv__, __mod__ = _operator("floor_divide"), _operator("remainder")
    __and__, __or__, __xor__ = _operator("bitwise_and"), _operator("bitwise_or"), _operator("bitwise_xor")
    __lshift__, __rshift__ = _operator("left_shift"), _operator("right_shift")
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("less", True), _operator("less_equal", True)
    __neg__, __abs__, __invert__ = _operator("negative"), _operator("absolute"), _operator("invert")


class TupleNode(Node):
    """A node with several results, each of which another node reads. It has no dtype, shape or size."""

    __slots__ = ("_types",)

    def __init__(
        self, op: Primitive, inputs: tuple[Node, ...], types: tuple[ArrayType, ...], params: Mapping[str, Any]
    ) -> None:
        self._types = types
        self._record(op, inputs, params, tuple(shape for _, shape in types))
        if (observer := node_observer.get()) is not None:
            observer(self)

    @property
    def types(self) -> tuple[ArrayType, ...]:
        return self._types

    def __repr__(self) -> str:
        return f"<{self.op} ({', '.join(f'{dtype}{list(shape)}' for dtype, shape in self.types)})>"


_NO_SYMBOLS: frozenset[Symbol] = frozenset()
_PLAIN = frozenset([int, str, np.ndarray])


def _symbols_in(values: tuple[Any, ...]) -> frozenset[Symbol]:
    found = _NO_SYMBOLS
    for value in values:
        if type(value) not in _PLAIN:
            symbols = _symbols_in(value) if isinstance(value, tuple) else getattr(value, "symbols", None)
            found = found | symbols if symbols else found
    return found


_inherited_source: ContextVar[Location | None] = ContextVar("onnx_array.source", default=None)

node_observer: ContextVar[Callable[[Node], None] | None] = ContextVar("onnx_array.observer", default=None)
"""A function that is called with each new node."""


class standing_for:
    """Give the nodes made in this block the source line of `node`."""

    def __init__(self, node: Node) -> None:
        self._source = node.source

    def __enter__(self) -> None:
        self._token = _inherited_source.set(self._source)

    def __exit__(self, *exception: object) -> None:
        _inherited_source.reset(self._token)


# Keys hold serial numbers instead of nodes, so that the table keeps nothing alive.
_interned: weakref.WeakValueDictionary[tuple[Any, ...], Node] = weakref.WeakValueDictionary()
_new_keys: ContextVar[list[tuple[Any, ...]] | None] = ContextVar("onnx_array.new_nodes", default=None)


def _intern(key: tuple[Any, ...], node: Node) -> None:
    _interned[key] = node
    if (keys := _new_keys.get()) is not None:
        keys.append(key)


@contextmanager
def tentatively(is_kept: bool = False) -> Iterator[None]:
    """Make nodes that may never run. Later code makes its own, unless the block succeeds and `is_kept`.

    A body takes an older node for one that has already run, and would so move it out in front of itself.
    """
    keys: list[tuple[Any, ...]] = []
    private: set[Node] = set()
    start, token = next_serial(), _new_keys.set(keys)
    try:
        yield
        if is_kept:
            keys.clear()
    finally:
        _new_keys.reset(token)
        for key in keys:
            if (node := _interned.get(key)) is None:
                continue
            sources: list[Any] = [*node.symbols, *(x for x in node.inputs if x.op is parameter)]
            if not private.isdisjoint(node.inputs) or any(x.serial > start for x in sources):
                private.add(node)  # no other code has its operands
            elif node.inputs and not isinstance(node.inputs[0], TupleNode):  # a result stays with its tuple
                _interned.pop(key, None)


def make(op: Primitive, inputs: tuple[Node, ...], dtype: np.dtype, shape: Shape, /, **params: Any) -> Node:
    """Return the one node with these parts, or the constant that it folds to."""
    key = (op, *(node.serial for node in inputs), *params.values())
    node = _interned.get(key)
    if node is None:
        evaluate = op.evaluate
        if evaluate is not None and 0 in shape and sizes.is_static(shape):
            return constant(np.empty(shape, dtype))
        node = Node(op, inputs, dtype, shape, params)
        if evaluate is not None and _is_worth_folding(node):
            folded = constant(apply_with_numpy(node, [operand.params["value"] for operand in inputs]))
            note_folding(folded, inputs)
            return folded
        _intern(key, node)
    return node


def make_tuple(op: Primitive, inputs: tuple[Node, ...], types: Iterable[ArrayType], /, **params: Any) -> Node:
    """Return the one node with these parts, which has a result of each of the `types`."""
    key = (op, *(node.serial for node in inputs), *params.values())
    node = _interned.get(key)
    if node is None:
        _intern(key, node := TupleNode(op, inputs, tuple(types), params))
    return node


def verbatim(node: Node, inputs: Iterable[Node]) -> Node:
    """Return `node` on other inputs of the same types. Unlike `rebuild`, it merges with none of them."""
    if (inputs := tuple(inputs)) == node.inputs:
        return node
    if isinstance(node, TupleNode):
        return make_tuple(node.op, inputs, node.types, **node.params)
    return make(node.op, inputs, node.dtype, node.shape, **node.params)


def _is_worth_folding(node: Node) -> bool:
    if node.symbols or any(operand.op is not constant for operand in node.inputs):
        return False
    elements = sizes.estimate(node.size)
    if elements > max(_FOLDED_ELEMENTS, sum(sizes.estimate(x.size) for x in node.inputs)):
        return False
    budget, cost = _folding_budget.get(), elements * node.dtype.itemsize
    if budget is None or cost < _FREELY_FOLDED_BYTES:
        return True
    budget[0] -= cost
    return budget[0] >= 0


_folding_budget: ContextVar[list[int] | None] = ContextVar("onnx_array.folding_budget", default=None)


@contextmanager
def folding_at_most(total_bytes: int) -> Iterator[None]:
    """Bound the large constants that folding makes in this block, such as transposed copies of weights."""
    token = _folding_budget.set([total_bytes])
    try:
        yield
    finally:
        _folding_budget.reset(token)


def apply_with_numpy(node: Node, values: list[np.ndarray]) -> np.ndarray:
    evaluate = node.op.evaluate
    assert evaluate is not None
    with np.errstate(all="ignore"):
        return np.asarray(evaluate(*values, **node.params)).astype(node.dtype, copy=False)


@primitive(kinds="", can_fail=False)
def constant(value: Any, dtype: Any = None) -> Node:
    """Return a node that holds a snapshot of `value`.

    Constants are told apart by their bytes, as `0.0 == -0.0`. A large one is looked up by a sample of its
    elements and then compared, which is much faster than hashing it.
    """
    if type(value) is np.ndarray and dtype is None:
        array = np.asarray(value, order="C")
    else:
        with np.errstate(over="ignore"):
            array = np.asarray(value, dtype, order="C")
    if array.dtype == BOOL:
        array = np.asarray(array.view(np.uint8) != 0)
    sample = array if array.size <= _KEY_ELEMENTS else array.reshape(-1)[:: array.size // _KEY_ELEMENTS]
    key = (constant, array.dtype, array.shape, sample.tobytes())
    node = _interned.get(key)
    if node is None or (sample.size < array.size and not _same_bytes(node.params["value"], array)):
        snapshot = array.copy()
        snapshot.flags.writeable = False
        node = _interned[key] = Node(constant, (), array.dtype, array.shape, {"value": snapshot})
    return node


def _same_bytes(a: np.ndarray, b: np.ndarray) -> bool:
    word = f"u{min(a.itemsize, 8)}"
    return bool(np.array_equal(a.reshape(-1).view(word), b.reshape(-1).view(word)))


@primitive(kinds="", can_fail=False)
def parameter(dtype: np.dtype, shape: Shape, name: str = "x") -> Node:
    """Return a new input of a graph."""
    return Node(parameter, (), dtype, shape, {"name": name})


def from_the_start(new: Dated) -> Dated:
    """Make a new parameter or symbol the oldest, so that a body being traced takes it for an outer one."""
    new.serial = -1 - new.serial
    return new


def walk(roots: Iterable[Item], needs: Callable[[Item], Iterable[Item]] = attrgetter("inputs")) -> list[Item]:
    """Return the roots and all that they need, each after its needs."""
    order: list[Item] = []
    seen: set[Item] = set()
    stack: list[tuple[Item | None, Iterator[Item]]] = [(None, iter(roots))]
    while stack:
        node, pending = stack[-1]
        for operand in pending:
            if operand not in seen:
                seen.add(operand)
                stack.append((operand, iter(needs(operand))))
                break
        else:
            stack.pop()
            if node is not None:
                order.append(node)
    return order


def evaluate_constant(root: Node, given: Mapping[Node, np.ndarray] | None = None) -> np.ndarray | None:
    """Fold `root` whatever its size; return None if it depends on an input that is not `given`."""
    values = dict(given or {})
    order = [node for node in walk([root]) if node not in values]
    if any(
        node.symbols or node.op is parameter or (node.inputs and node.op.evaluate is None) for node in order
    ):
        return None
    for node in order:
        known = node.value
        values[node] = apply_with_numpy(node, [values[x] for x in node.inputs]) if known is None else known
    return values[root]
