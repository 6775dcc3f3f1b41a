"""Integer polynomials over named sizes.

A `Size` is an `int` or an `Expr`. Expressions compare by structure and never guess, which suits the
compiler; users see them wrapped in a `Dim`, whose comparisons are questions about values.

There are three kinds of atom: symbols, `max(p, 0)` and `p // q`. Minimum, maximum and remainder are
written with the last two, so that sizes reached by different routes tend to share one form.
"""

from __future__ import annotations

import itertools
import math
import operator
import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

from ..errors import UnsupportedTypeError

Size: TypeAlias = "int | Expr"
Shape: TypeAlias = "tuple[Size, ...]"
Monomial: TypeAlias = "tuple[Atom, ...]"
Interval: TypeAlias = tuple[float, float]

UNKNOWN_SIZE_ESTIMATE = 1000
next_serial = itertools.count().__next__
"""Numbers atoms and nodes in the order in which they are made."""


class Atom:
    def __init__(self, operands: tuple[Size, ...], bounds: Interval) -> None:
        self.serial = next_serial()
        self.operands = operands
        self.bounds = bounds

    def apply(self, *operands: Size) -> Size:
        raise NotImplementedError

    @property
    def expr(self) -> Expr:
        return Expr({(self,): 1})

    def __reduce__(self) -> tuple[Any, ...]:
        return _atom, (type(self), self.operands, self.bounds)


class Symbol(Atom):
    """A named integer.

    `hint` is its value in the call being traced, if there is one. `origin` is the scalar node that
    computes it, unless it is the length of an input's axis. `limit` is a size that it stays below, as the
    counter of a loop does.
    """

    def __init__(
        self,
        name: str,
        low: float = 0,
        high: float = math.inf,
        hint: int | None = None,
        origin: Any = None,
        limit: Size | None = None,
    ) -> None:
        if limit is not None:
            high = min(high, max(bounds(limit)[1] - 1, low))
        super().__init__((), (low, high))
        self.name, self.hint, self.origin, self.limit = name, hint, origin, limit

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle leaves the graph behind, and gives a new symbol."""
        return Symbol, (self.name, *self.bounds, self.hint)


class Ramp(Atom):
    """`max(operand, 0)`."""

    def apply(self, *operands: Size) -> Size:
        return ramp(*operands)

    def __repr__(self) -> str:
        return f"max({self.operands[0]}, 0)"


class Quotient(Atom):
    """Floor division."""

    def apply(self, *operands: Size) -> Size:
        return operands[0] // operands[1]

    def __repr__(self) -> str:
        return "(({}) // ({}))".format(*self.operands)


_atoms: weakref.WeakValueDictionary[tuple[Any, ...], Atom] = weakref.WeakValueDictionary()


def _atom(kind: type[Atom], operands: tuple[Size, ...], interval: Interval) -> Atom:
    # The key holds no atom: a loop's counter leads back to this one, which would then never be freed.
    key = kind, *(tuple((k, *(a.serial for a in m)) for m, k in terms_of(x).items()) for x in operands)
    return _atoms.setdefault(key, kind(operands, interval))


class Expr:
    """A polynomial with at least one atom. Its `repr` is a Python expression."""

    __slots__ = ("_hash", "symbols", "terms")

    def __init__(self, terms: Mapping[Monomial, int]) -> None:
        # Highest degree first and the constant last, in a monomial order that division can rely on.
        if len(terms) > 1:
            terms = dict(sorted(terms.items(), key=lambda t: (-len(t[0]), [a.serial for a in t[0]])))
        self.terms = terms
        self._hash = hash(tuple(terms.items()))
        self.symbols: frozenset[Symbol] = frozenset(
            [s for m in terms for a in m for s in ((a,) if isinstance(a, Symbol) else symbols_of(a.operands))]
        )

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expr) and self.terms == other.terms

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_terms, (list(self.terms.items()),)

    def __add__(self, other: Size) -> Size:
        if not other:
            return self
        return _collect([*self.terms.items(), *terms_of(other).items()])

    def __mul__(self, other: Size) -> Size:
        if other == 1:
            return self
        return _from_terms((m + n, a * b) for m, a in self.terms.items() for n, b in terms_of(other).items())

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Size:
        return self * -1

    def __sub__(self, other: Size) -> Size:
        return self + -other

    def __rsub__(self, other: Size) -> Size:
        return -self + other

    def __floordiv__(self, other: Size) -> Size:
        return _floor_divide(self, other)

    def __rfloordiv__(self, other: Size) -> Size:
        return _floor_divide(other, self)

    def __mod__(self, other: Size) -> Size:
        return self - self // other * other

    def __rmod__(self, other: Size) -> Size:
        return other - other // self * self

    def __repr__(self) -> str:
        def term(monomial: Monomial, factor: int) -> str:
            factors = [str(abs(factor))] if abs(factor) != 1 or not monomial else []
            return ("- " if factor < 0 else "+ ") + "*".join([*factors, *map(repr, monomial)])

        return " ".join(itertools.starmap(term, self.terms.items())).removeprefix("+ ")


class SizeLike:
    """The base of the class in which users see a size."""

    __slots__ = ("expr",)
    expr: Size


def to_size(value: Any) -> Size:
    """Return the compiler's form of an integer that a user gave."""
    kind = type(value)
    if kind is int or kind is Expr:
        return value
    return value.expr if issubclass(kind, SizeLike) else to_int(value)


def to_int(value: Any) -> int:
    """`operator.index`. In some places NumPy takes a float too, and we never do."""
    if not hasattr(type(value), "__index__"):
        raise UnsupportedTypeError(f"{type(value).__name__!r} object cannot be interpreted as an integer")
    return operator.index(value)


def to_shape(values: Iterable[Any]) -> Shape:
    return tuple(map(to_size, values))


def terms_of(size: Size) -> Mapping[Monomial, int]:
    return size.terms if isinstance(size, Expr) else {(): size} if size else {}


def _collect(terms: Iterable[tuple[Monomial, int]]) -> Size:
    total: dict[Monomial, int] = {}
    for monomial, factor in terms:
        total[monomial] = total.get(monomial, 0) + factor
    total = {monomial: factor for monomial, factor in total.items() if factor}
    return Expr(total) if any(total) else total.get((), 0)


def _from_terms(terms: Iterable[tuple[Monomial, int]]) -> Size:
    """Like `_collect`, for monomials whose atoms are in any order."""
    return _collect((tuple(sorted(atoms, key=lambda atom: atom.serial)), factor) for atoms, factor in terms)


def symbols_of(sizes: Iterable[Any]) -> frozenset[Symbol]:
    return frozenset().union(*(size.symbols for size in sizes if isinstance(size, Expr)))


def in_order(symbols: Iterable[Symbol]) -> list[Symbol]:
    return sorted(symbols, key=lambda symbol: symbol.serial)


def as_atom(size: Size) -> Atom | None:
    """Return the atom that `size` consists of, if it is nothing more."""
    match list(terms_of(size).items()):
        case [((atom,), 1)]:
            return atom
    return None


def as_symbol(size: Size) -> Symbol | None:
    atom = as_atom(size)
    return atom if isinstance(atom, Symbol) else None


def product(sizes: Iterable[Size]) -> Size:
    total: Size = 1
    for size in sizes:
        total = total * size
    return total


def is_static(shape: Iterable[Size]) -> bool:
    return not any(isinstance(size, Expr) for size in shape)


def ramp(size: Size) -> Size:
    """Return `max(size, 0)`."""
    low, high = bounds(size)
    if low >= 0:
        return size
    if high <= 0:
        return 0
    terms = terms_of(size)
    if next(iter(terms.values())) < 0:
        return ramp(-size) + size
    offset = terms.get((), 0)
    if offset < 0 and isinstance(inner := as_atom(size - offset), Ramp):
        return ramp(inner.operands[0] + offset)
    return _atom(Ramp, (size,), (0, high)).expr


def maximum(a: Size, b: Size) -> Size:
    return b + ramp(a - b)


def minimum(a: Size, b: Size) -> Size:
    return a - ramp(a - b)


def divide_up(size: Size, divisor: int) -> Size:
    return (size + divisor - 1) // divisor


def _divide_terms(dividend: Size, divisor: Size) -> tuple[Size, Size]:
    """Return `(quotient, rest)`, moving into the quotient every term that the divisor's first divides."""
    leading, scale = next(iter(terms_of(divisor).items()))
    quotient: Size = 0
    while True:
        for monomial, factor in terms_of(dividend).items():
            if factor % scale == 0 and all(monomial.count(a) >= leading.count(a) for a in leading):
                remaining = list(monomial)
                for atom in leading:
                    remaining.remove(atom)
                step = _collect([(tuple(remaining), factor // scale)])
                quotient, dividend = quotient + step, dividend - step * divisor
                break
        else:
            return quotient, dividend


def _floor_divide(dividend: Size, divisor: Size) -> Size:
    if divisor == 0:
        raise ZeroDivisionError("integer division or modulo by zero")
    quotient, rest = _divide_terms(dividend, divisor)
    if rest == 0 or (bounds(rest)[0] >= 0 and bounds(divisor - rest)[0] > 0):
        return quotient
    low, high = bounds(rest)
    if isinstance(divisor, int) and divisor > 0:
        low, high = _floored(low, divisor), _floored(high, divisor)
    elif low >= 0 and bounds(divisor)[0] >= 0:
        low = 0
    else:
        low, high = -math.inf, math.inf
    return quotient + (int(low) if low == high else _atom(Quotient, (rest, divisor), (low, high)).expr)


def _times(a: Interval, b: Interval) -> Interval:
    corners = [x * y if x and y else 0 for x in a for y in b]
    return min(corners), max(corners)


def bounds(size: Size, depth: int = 3) -> Interval:
    """Return an interval that holds every value of `size`."""
    if not isinstance(size, Expr):
        return size, size
    low, high = 0.0, 0.0
    for index, (monomial, factor) in enumerate(size.terms.items()):
        interval: Interval = (factor, factor)
        for atom in monomial:
            interval = _times(interval, atom.bounds)
        low, high = (low + interval[0], high + interval[1]) if index else interval
    if len(size.terms) == 1:
        return low, high
    if depth and (finer := _bounds_by_cases(size, depth - 1)):
        low, high = max(low, finer[0]), min(high, finer[1])
    if ends := extremes(size):
        low, high = max(low, bounds(ends[0], depth)[0]), min(high, bounds(ends[1], depth)[1])
    return low, high


def extremes(size: Size) -> tuple[Size, Size] | None:
    """Return the least and greatest value of `size` over its innermost counter, if it is monotonic in it."""
    counters = [symbol for symbol in symbols_of([size]) if isinstance(symbol.limit, Expr)]
    if not counters:
        return None
    counter = in_order(counters)[-1]
    if (slope := linear_factor(size, counter)) is None:
        return None
    assert counter.limit is not None
    rest = size - slope * counter.expr
    first, last = rest + slope * int(counter.bounds[0]), rest + slope * (counter.limit - 1)
    low, high = bounds(slope, 0)
    return (first, last) if low >= 0 else (last, first) if high <= 0 else None


def _bounds_by_cases(size: Expr, depth: int) -> Interval | None:
    """Look inside one compound atom, as its operand often cancels against the other terms."""
    for monomial, factor in size.terms.items():
        if len(monomial) != 1 or isinstance(atom := monomial[0], Symbol):
            continue
        rest = size - factor * atom.expr
        if isinstance(atom, Ramp):
            lows, highs = zip(bounds(rest, depth), bounds(rest + factor * atom.operands[0], depth))
            pick = max if factor > 0 else min
            return pick(lows), pick(highs)
        dividend, divisor = atom.operands
        if isinstance(divisor, int) and divisor > 0:
            low, high = bounds(rest * divisor + factor * dividend, depth)
            slack = _times((-factor, -factor), (0, divisor - 1))
            low, high = low + slack[0], high + slack[1]
            return -_floored(-low, divisor), _floored(high, divisor)
    return None


def _floored(end: float, divisor: int) -> float:
    return end if math.isinf(end) else end // divisor


def _replace(size: Size, value_of: Callable[[Symbol], Size]) -> Size:
    def value(atom: Atom) -> Size:
        if isinstance(atom, Symbol):
            return value_of(atom)
        return atom.apply(*(_replace(operand, value_of) for operand in atom.operands))

    total: Size = 0
    for monomial, factor in terms_of(size).items():
        total = total + factor * product(map(value, monomial))
    return total


def substitute(size: Size, values: Mapping[Symbol, Size]) -> Size:
    if not isinstance(size, Expr) or size.symbols.isdisjoint(values):
        return size
    return _replace(size, lambda symbol: value if (value := values.get(symbol)) is not None else symbol.expr)


def hint(size: Size) -> int | None:
    """Return the value of `size` in the call being traced, if it has one."""
    if not isinstance(size, Expr):
        return size
    return None if any(symbol.hint is None for symbol in size.symbols) else estimate(size)


def estimate(size: Size) -> int:
    """Return a likely value of `size`. Only choices that affect speed may depend on it."""
    if not isinstance(size, Expr):
        return size
    value = _replace(size, _likely_value)
    assert isinstance(value, int)
    return value


def _likely_value(symbol: Symbol) -> int:
    if symbol.limit is not None:
        return max(estimate(symbol.limit) // 2, 1)
    return UNKNOWN_SIZE_ESTIMATE if symbol.hint is None else symbol.hint


def is_computed(size: Size) -> bool:
    """Whether `size` depends on values or on a loop's counter, and not only on a call's sizes and ints."""
    return any(symbol.origin is not None and symbol.hint is None for symbol in symbols_of([size]))


def linear_factor(size: Size, symbol: Symbol) -> Size | None:
    """Return `k` if `size` is `k * symbol` plus terms without `symbol`, and None otherwise."""
    factors = []
    for monomial, factor in terms_of(size).items():
        others = tuple(atom for atom in monomial if atom is not symbol)
        if len(others) < len(monomial) - 1 or any(symbol in symbols_of(a.operands) for a in others):
            return None
        if len(others) < len(monomial):
            factors.append((others, factor))
    return _collect(factors)
