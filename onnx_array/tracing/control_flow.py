"""Branches and loops on traced values, with the signatures of `jax.lax`.

Outside a trace each is the plain Python statement.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import functions
from ..errors import located
from ..frontend import trees
from ..frontend.bodies import record_branch, record_range, record_while
from ..frontend.entry import traced_body
from ..functions.machinery.axes import as_int
from ..graph import primitives as p
from ..tensors import JitTensor, Tensor
from ..tensors.numbers import require_equal
from ..tensors.promotion import to_node
from ..tensors.scope import current_scope
from .jit.function import JitFunction

__all__ = ["cond", "fori_loop", "scan", "while_loop"]


def _own_copy(value: Any, owned: Any = None) -> Any:
    """Copy the arrays in `value` but for those `owned`, as a body may write into those that it is given."""
    leaves, structure = trees.flattened(value)
    spare = {id(leaf) for leaf in trees.flattened(owned)[0]}
    for index, leaf in enumerate(leaves):
        if id(leaf) in spare:
            spare.remove(id(leaf))
        elif isinstance(leaf, Tensor | np.ndarray):
            leaves[index] = leaf.copy()
    return trees.unflatten(structure, leaves)


def _after_step(step: Callable[[Any], Any], state: Any) -> Any:
    """Take a step now. As in a trace, the next state shares memory with no other array."""
    return _own_copy(step(state), state)


def cond(pred: Any, true_fun: Callable[..., Any], false_fun: Callable[..., Any], *operands: Any) -> Any:
    """Return `true_fun(*operands)` if `pred`, and else `false_fun(*operands)`. Only that one runs.

    Both must return the same structure, ranks and dtypes. Python's `if` compiles too; this function differs
    in that it raises an error where an `if` would be specialised.
    """
    if current_scope() is None:
        return _after_step(lambda given: (true_fun if pred else false_fun)(*given), _own_copy(operands))

    def arm(function: Callable[..., Any]) -> Callable[[], Any]:
        return lambda: traced_body(function)(*_own_copy(operands))

    if type(pred) is bool:
        return _own_copy(arm(true_fun if pred else false_fun)())
    return record_branch(pred, arm(true_fun), arm(false_fun))


def while_loop(cond_fun: Callable[[Any], Any], body_fun: Callable[[Any], Any], init_val: Any) -> Any:
    """Replace the state by `body_fun(state)` for as long as `cond_fun(state)`, and return the last one.

    The state keeps its structure, ranks and dtypes. Its sizes may change.
    """
    if current_scope() is not None:
        return record_while(traced_body(cond_fun), traced_body(body_fun), init_val)
    value = _own_copy(init_val)
    while cond_fun(value):
        value = _after_step(body_fun, value)
    return value


def fori_loop(lower: Any, upper: Any, body_fun: Callable[[Any, Any], Any], init_val: Any) -> Any:
    """Replace the state by `body_fun(i, state)` for each `i` in `range(lower, upper)`.

    The bounds may be traced. `i` acts as a Python int. Python's `for` compiles too; this function differs in
    that it is never unrolled.
    """
    has_no_step = type(lower) is type(upper) is int and upper <= lower  # a trace of one might raise
    if current_scope() is not None and not has_no_step:
        body_fun = traced_body(body_fun)
        return record_range((lower, upper, 1), lambda i, value: (body_fun(i, value), None), init_val)[0]
    value = _own_copy(init_val)
    for index in range(lower, upper):
        value = _after_step(functools.partial(body_fun, index), value)
    return value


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
    f = traced_body(f)
    rows = [
        None if leaf is None else to_node(functions.flip(leaf, 0) if reverse else leaf) for leaf in leaves
    ]

    def step(counter: Any, carry: Any) -> tuple[Any, Any]:
        (symbol,) = counter.expr.symbols
        items = [None if x is None else JitTensor(p.take(x, symbol.origin, 0), x.ndim == 1) for x in rows]
        return _pair(f(carry, trees.unflatten(structure, items)))

    carry, ys = record_range((0, lengths[0], 1), step, init)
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
        following, y = _pair(f(carry, _own_copy(item)))
        ys.append(trees.flattened(_own_copy(y)))
        carry = _own_copy(following, carry)
    columns = zip(*(y_leaves for y_leaves, _ in (ys[::-1] if reverse else ys)))
    return carry, trees.unflatten(
        ys[0][1], [None if column[0] is None else np.stack(column) for column in columns]
    )
