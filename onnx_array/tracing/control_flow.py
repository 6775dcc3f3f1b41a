"""Branches and loops on traced values, with the signatures of `jax.lax`.

Outside a trace each is the plain Python statement.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import functions
from ..errors import located
from ..functions.machinery.axes import as_int
from ..graph import primitives as p
from ..graph.node import BOOL, INT64, Node
from ..tensors import JitTensor, Tensor
from ..tensors.numbers import dim_from, larger, require_equal
from ..tensors.promotion import WEAK_TYPES, result_dtype, to_node
from ..tensors.scope import Scope, current_scope
from . import trees
from .jit.function import JitFunction
from .surroundings.stand_ins import stand_in

__all__ = ["cond", "fori_loop", "scan", "while_loop"]

_STATES = "the loop's states before and after a step"


class _Values:
    """The arrays and numbers in a nested value. Its other leaves, such as None, ride along unchanged."""

    def __init__(self, value: Any) -> None:
        leaves, structure = trees.flattened(value)
        is_data = [type(x) in WEAK_TYPES or isinstance(x, Tensor | np.ndarray | np.generic) for x in leaves]
        data = [leaf for leaf, wanted in zip(leaves, is_data) if wanted]
        self._frame = structure, [_Values if wanted else leaf for leaf, wanted in zip(leaves, is_data)]
        self._weak = {index: leaf for index, leaf in enumerate(data) if type(leaf) in WEAK_TYPES}
        self._is_array = [
            isinstance(x, np.ndarray) or (isinstance(x, Tensor) and not x._is_scalar) for x in data
        ]
        self.nodes = [to_node(leaf) for leaf in data]

    def match(self, other: _Values, what: str) -> bool:
        """Give each Python scalar the dtype that it has beside its match; return whether one changed."""
        if self._frame != other._frame:
            raise located(TypeError(f"{what} differ in structure"))
        before = [node.dtype for node in self.nodes]
        for index, scalar in self._weak.items():
            self.nodes[index] = to_node(scalar, result_dtype(scalar, other.nodes[index].dtype))
        return before != [node.dtype for node in self.nodes]

    def holding(self, nodes: Sequence[Node], weakly: bool = False) -> Any:
        """Return the value with other data. With `weakly`, Python scalars stay as they were."""
        structure, slots = self._frame
        data = (
            self._weak[index]
            if weakly and index in self._weak
            else JitTensor(node, not (node.ndim or is_array))
            for index, (node, is_array) in enumerate(zip(nodes, self._is_array))
        )
        return trees.unflatten(structure, [next(data) if slot is _Values else slot for slot in slots])


class _Retype(Exception):
    """A Python scalar has met an array and taken its dtype, so the bodies must be traced again."""


def _until_typed(build: Callable[[], list[Node]], attempts: int) -> list[Node]:
    for _ in range(attempts + 1):
        with contextlib.suppress(_Retype):
            return build()
    raise located(TypeError("the dtypes do not settle; use NumPy scalars in place of Python numbers"))


def _predicate(value: Any) -> Node:
    node = to_node(value)
    if any(size != 1 for size in node.shape):
        raise located(
            TypeError(f"the condition must be a scalar, but has shape {node.shape}; use .any() or .all()")
        )
    return p.cast(p.reshape(node, ()), BOOL)


def _own_copy(value: Any) -> Any:
    """Copy the arrays in `value`, as a body may write into those that it is given."""
    leaves, structure = trees.flattened(value)
    return trees.unflatten(structure, [x.copy() if isinstance(x, Tensor | np.ndarray) else x for x in leaves])


def cond(pred: Any, true_fun: Callable[..., Any], false_fun: Callable[..., Any], *operands: Any) -> Any:
    """Return `true_fun(*operands)` if `pred`, and else `false_fun(*operands)`. Only that one runs.

    Both must return the same structure, shapes and dtypes.
    """
    if current_scope() is None:
        return (true_fun if pred else false_fun)(*_own_copy(operands))
    predicate, what = _predicate(pred), "the results of the branches"
    latest: dict[bool, _Values] = {}

    def arm(is_true: bool) -> list[Node]:
        with Scope(nested=True):
            values = latest[is_true] = _Values(
                stand_in(true_fun if is_true else false_fun)(*_own_copy(operands))
            )
        if not is_true and latest[True].match(values, what):
            raise _Retype
        if False in latest:
            values.match(latest[not is_true], what)
        return list(values.nodes)

    results = _until_typed(lambda: p.cond(predicate, lambda: arm(True), lambda: arm(False)), 1)
    return latest[True].holding(results)


def _carried(value: Any, step: Callable[[Any], Any]) -> _Values:
    """Return a loop's initial state, with its Python scalars in the dtypes that a first step gives them."""
    state = _Values(value)
    if state._weak:

        def first_step(*nodes: Node) -> Sequence[Node]:
            with Scope(nested=True), contextlib.suppress(Exception):  # it may need tensors; errors come again
                state.match(_Values(step(state.holding(nodes, weakly=True))), _STATES)
            return nodes

        p.for_loop(1, lambda _, *nodes: first_step(*nodes), list(state.nodes))
    return state


def _next_state(state: _Values, value: Any) -> list[Node]:
    following = _Values(value)
    following.match(state, _STATES)
    if state.match(following, _STATES):
        raise _Retype
    return following.nodes


def while_loop(cond_fun: Callable[[Any], Any], body_fun: Callable[[Any], Any], init_val: Any) -> Any:
    """Replace the state by `body_fun(state)` for as long as `cond_fun(state)`, and return the last one.

    The state keeps its structure, shapes and dtypes.
    """
    if current_scope() is None:
        value = _own_copy(init_val)
        while cond_fun(value):
            value = body_fun(value)
        return value
    cond_fun, body_fun = stand_in(cond_fun), stand_in(body_fun)
    state = _carried(init_val, body_fun)

    def proceed(*nodes: Node) -> Node:
        with Scope(nested=True):
            return _predicate(cond_fun(state.holding(nodes)))

    def step(*nodes: Node) -> list[Node]:
        with Scope(nested=True):
            return _next_state(state, body_fun(state.holding(nodes)))

    return state.holding(
        _until_typed(lambda: p.while_loop(proceed, step, list(state.nodes)), len(state.nodes))
    )


def _counted(length: Any, step: Callable[[Node, Any], tuple[Any, Any]], initial: Any) -> tuple[Any, Any]:
    """Run `state, y = step(index, state)` `length` times; return the last state and the stacked `y`."""
    state = _carried(initial, lambda value: step(p.parameter(INT64, ()), value)[0])
    emitted: list[_Values] = []

    def body(index: Node, *nodes: Node) -> list[Node]:
        with Scope(nested=True):
            value, y = step(index, state.holding(nodes))
            emitted[:] = [_Values(y)]
            return [*_next_state(state, value), *emitted[0].nodes]

    carried = len(state.nodes)
    results = _until_typed(lambda: p.for_loop(length, body, list(state.nodes)), carried)
    return state.holding(results[:carried]), emitted[0].holding(results[carried:])


def fori_loop(lower: Any, upper: Any, body_fun: Callable[[Any, Any], Any], init_val: Any) -> Any:
    """Replace the state by `body_fun(i, state)` for each `i` in `range(lower, upper)`.

    The bounds may be traced. While tracing, `i` is an int64 scalar.
    """
    if current_scope() is None:
        value = _own_copy(init_val)
        for index in range(lower, upper):
            value = body_fun(index, value)
        return value
    if any(to_node(bound).dtype.kind not in "iu" or to_node(bound).ndim for bound in (lower, upper)):
        raise located(TypeError("the bounds of fori_loop must be integer scalars"))
    body_fun, first = stand_in(body_fun), to_node(lower, INT64)
    if any(isinstance(bound, Tensor) for bound in (lower, upper)):
        length = dim_from(p.maximum(to_node(upper, INT64) - first, 0))
    else:
        length = larger(as_int(upper) - as_int(lower), 0)

    def step(index: Node, value: Any) -> tuple[Any, None]:
        return body_fun(JitTensor(index if first.scalar == 0 else index + first, True), value), None

    return _counted(length, step, init_val)[0]


def scan(
    f: Callable[[Any, Any], tuple[Any, Any]],
    init: Any,
    xs: Any = None,
    length: Any = None,
    reverse: bool = False,
) -> tuple[Any, Any]:
    """Run `carry, y = f(carry, x)` for each `x` along the first axis of `xs`.

    Return the last carry, and every `y` stacked. `length` is needed only without `xs`.
    """
    leaves, structure = trees.flattened(xs)
    if any(leaf is not None and not functions.ndim(leaf) for leaf in leaves):
        raise located(TypeError("scan needs arrays with a leading axis as xs"))
    lengths = [leaf.shape[0] for leaf in leaves if leaf is not None] + (
        [] if length is None else [as_int(length)]
    )
    if not lengths:
        raise located(ValueError("scan needs xs or length"))
    for other in lengths[1:]:
        require_equal(lengths[0], other, "scan got values with different leading axis sizes")
    if current_scope() is None:
        return _scan_now(f, init, leaves, structure, lengths[0], reverse)
    f = stand_in(f)
    rows = [
        None if leaf is None else to_node(functions.flip(leaf, 0) if reverse else leaf) for leaf in leaves
    ]

    def step(index: Node, carry: Any) -> tuple[Any, Any]:
        items = [None if x is None else JitTensor(p.take(x, index, 0), x.ndim == 1) for x in rows]
        return _pair(f(carry, trees.unflatten(structure, items)))

    carry, ys = _counted(lengths[0], step, init)
    ys_leaves, ys_structure = trees.flattened(ys)
    return carry, trees.unflatten(
        ys_structure, [y[::-1] if reverse and isinstance(y, Tensor) else y for y in ys_leaves]
    )


def _pair(result: Any) -> tuple[Any, Any]:
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise located(TypeError("the function given to scan must return a pair: the carry and an output"))
    return result[0], result[1]


def _scan_now(
    f: Callable[..., Any],
    init: Any,
    leaves: list[Any],
    structure: trees.Structure,
    length: int,
    reverse: bool,
) -> tuple[Any, Any]:
    if not length:  # only a trace can tell the shapes of outputs that were never made
        return JitFunction(scan)(f, init, trees.unflatten(structure, leaves), 0)
    carry, ys = _own_copy(init), []
    for index in reversed(range(length)) if reverse else range(length):
        item = trees.unflatten(structure, [None if x is None else x[index] for x in leaves])
        carry, y = _pair(f(carry, _own_copy(item)))
        ys.append(trees.flattened(_own_copy(y)))
    columns = zip(*(y_leaves for y_leaves, _ in (ys[::-1] if reverse else ys)))
    return carry, trees.unflatten(
        ys[0][1], [None if column[0] is None else np.stack(column) for column in columns]
    )
