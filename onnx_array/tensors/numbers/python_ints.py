"""The node of a symbolic Python int. Python's ints never wrap, and a graph computes sizes in 64 bits."""

from __future__ import annotations

import functools
import math
import operator

import numpy as np

from ...graph import primitives as p
from ...graph import shape_env, sizes
from ...graph.node import FLOAT64, INT64, Node
from ...graph.shape_env import Condition
from ...graph.sizes import Atom, Monomial, Ramp, Size, Symbol
from ..scope import current_scope

_SMALL_FACTOR = 2**16
_SURELY_FITS = 2.0**63 * (1 - 2.0**-40)  # allowing for the rounding of the estimate


def int_node(size: Size, dtype: np.dtype | None) -> Node:
    """Return `size` as a node that can be cast to `dtype`. It raises where NumPy would for such an int."""
    is_integer = dtype is None or dtype.kind in "iu"
    message = f"Python integer out of bounds for {dtype if dtype is not None and is_integer else INT64}"
    if dtype is not None and is_integer and dtype != INT64:
        _assume_within(size, np.iinfo(dtype).min, min(np.iinfo(dtype).max, 2**63 - 1), message)
    if (
        (symbol := sizes.as_symbol(size)) is not None
        and symbol.bounds[1] == 2**63 - 1
        and symbol.origin is not None
    ):
        return symbol.origin  # a value, which need not become a size at all
    if sizes.is_computed(size) or not _may_overflow(size):  # `Dim`'s operators check computed ones
        return p.size(size)
    if _can_be_guarded(size):
        for part in (size, *_operands(size)):
            _assume_within(part, -(2**63), 2**63 - 1, message)
        return p.size(shape_env.specialise(size) if _has_long_factor(size) else size)
    if not is_integer:
        return _as_float(size)
    if _has_long_factor(size):
        return p.size(shape_env.specialise(size))
    return p.require(p.size(size), _fits(size), OverflowError, message)


def _assume_within(size: Size, low: int, high: int, message: str) -> None:
    is_int64 = high == 2**63 - 1 and sizes.is_computed(size)
    for margin in (size - low,) if is_int64 else (size - low, high - size):
        shape_env.assume(Condition(margin, ">="), OverflowError, message)


def _can_be_guarded(size: Size) -> bool:
    """Whether it comes from int arguments, whose values each call of a jitted function checks in Python."""
    scope = current_scope()
    is_unbounded = any(symbol.bounds[0] == -math.inf for symbol in sizes.symbols_of([size]))
    return is_unbounded and sizes.hint(size) is not None and not (scope and scope.root.is_exporting)


def _operands(size: Size) -> list[Size]:
    direct = [x for monomial in sizes.terms_of(size) for atom in monomial for x in atom.operands]
    return [part for operand in direct for part in (operand, *_operands(operand))]


def _has_long_factor(size: Size) -> bool:
    return any(abs(k) >= 2**63 for part in (size, *_operands(size)) for k in sizes.terms_of(part).values())


def _may_overflow(size: Size) -> bool:
    if isinstance(size, int) or sizes.as_symbol(size) is not None:
        return isinstance(size, int) and abs(size) >= 2**63
    if any(map(_may_overflow, _operands(size))):
        return True
    low, high = sizes.bounds(size)
    if low > -(2**63) and high < 2**63:
        return False
    return not all(
        abs(factor) < (_SMALL_FACTOR if monomial else 2**62) and _counts_elements(monomial)
        for monomial, factor in size.terms.items()
    )


def _counts_elements(monomial: Monomial) -> bool:
    """Whether a product of sizes is at most the number of elements of some array that exists."""
    if any(math.isinf(atom.bounds[0]) and sizes.hint(atom.expr) is not None for atom in monomial):
        return False
    axes = [atom for atom in monomial if isinstance(atom, Symbol) and atom.origin is None]
    if len(monomial) < 2 or (len(monomial) == 2 and len(set(axes)) == len(axes)):
        return True
    known = shape_env.current()
    symbols = [symbol for atom in monomial for symbol in atom.expr.symbols]
    return known is not None and any(
        all(symbols.count(symbol) <= shape.count(symbol.expr) for symbol in symbols)
        for shape in known.input_shapes
    )


def _fits(size: Size) -> Node:
    """Whether `size` and its parts fit 64 bits. Sums and products that wrap on the way do no harm."""
    parts = dict.fromkeys(part for part in (size, *_operands(size)) if _may_overflow(part))
    return functools.reduce(operator.and_, (abs(_estimate(part)) < _SURELY_FITS for part in parts))


def _as_float(size: Size) -> Node:
    if _has_long_factor(size):
        return _estimate(size)
    exact = p.cast(p.size(size), FLOAT64)
    return p.where(_fits(size), exact, _estimate(size)) if _may_overflow(size) else exact


def _estimate(size: Size) -> Node:
    terms = (
        functools.reduce(operator.mul, map(_atom_as_float, monomial), p.constant(float(factor)))
        for monomial, factor in sizes.terms_of(size).items()
    )
    return functools.reduce(operator.add, terms, p.constant(0.0))


def _atom_as_float(atom: Atom) -> Node:
    if not any(map(_may_overflow, atom.operands)):
        return p.cast(p.size(atom.expr), FLOAT64)
    first, *rest = map(_as_float, atom.operands)
    return p.maximum(first, 0.0) if isinstance(atom, Ramp) else p.floor(first / rest[0])
