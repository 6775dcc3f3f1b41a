"""What values a node can hold. A guard for an edge value is needless where this proves it absent."""

from __future__ import annotations

import functools
import math
import weakref
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from . import primitives as p
from . import sizes
from .node import BOOL, Node, walk
from .rules import RuleTable

_LARGEST_SEARCHED_CONSTANT = 1 << 20
_MOST_ELEMENTS = 1 << 48  # that an array can have


class Range(NamedTuple):
    """Every element is from `low` to `high`, which may be infinite, or is NaN."""

    low: float
    high: float
    has_nan: bool = False
    has_negative_zero: bool = False

    @property
    def magnitude(self) -> float:
        return max(-self.low, self.high)

    @property
    def is_finite(self) -> bool:
        return self.magnitude < math.inf and not self.has_nan

    @property
    def has_zero(self) -> bool:
        return self.low <= 0 <= self.high

    def is_within(self, low: float, high: float) -> bool:
        return low <= self.low and self.high <= high


_RULES: RuleTable[Callable[..., Range]] = RuleTable("ranges")
_known: weakref.WeakKeyDictionary[Node, Range] = weakref.WeakKeyDictionary()


def range_of(root: Node) -> Range:
    """Return the range of a node that has one result, which is not complex."""
    for node in walk([root], lambda node: () if node in _known else _sources(node)):
        if node not in _known:
            _known[node] = _computed(node, [_known[x] for x in _sources(node)])
    return _known[root]


def may_be_nan(node: Node) -> bool:
    return node.dtype.kind == "f" and range_of(node).has_nan


def may_be_negative_zero(node: Node) -> bool:
    return node.dtype.kind == "f" and range_of(node).has_negative_zero


def _sources(node: Node) -> Sequence[Node]:
    """Return the operands on whose ranges that of `node` depends."""
    if node.op.copies and not node.params.get("combine"):
        return node.inputs[node.op.copies]
    return node.inputs if _RULES.find(node.op) else ()


def _computed(node: Node, sources: list[Range]) -> Range:
    if node.dtype.kind not in "biuf" or any(x.dtype.kind not in "biuf" for x in _sources(node)):
        return _anything(node.dtype)
    if rule := _RULES.find(node.op):
        return _held_in(node.dtype, rule(node, *sources))
    return functools.reduce(_union, sources) if sources else _anything(node.dtype)


def _anything(dtype: np.dtype) -> Range:
    if dtype.kind in "iu":
        return Range(int(np.iinfo(dtype).min), int(np.iinfo(dtype).max))
    return Range(0, 1) if dtype == BOOL else Range(-math.inf, math.inf, True, True)


def _held_in(dtype: np.dtype, exact: Range) -> Range:
    """Allow for wrapping, rounding and overflow."""
    whole = _anything(dtype)
    if dtype.kind != "f":
        return Range(exact.low, exact.high) if exact.is_within(whole.low, whole.high) else whole
    info = np.finfo(dtype)
    slack, tiny, largest = 8 * float(info.eps), float(info.tiny), float(info.max)

    def raised(end: float) -> float:
        if end > 0:
            return math.inf if (end := max(end * (1 + slack), tiny)) > largest else end
        return 0.0 if end > -tiny else max(end * (1 - slack), -largest)

    low, high = -raised(-exact.low), raised(exact.high)
    return Range(low, high, exact.has_nan, exact.has_negative_zero and low <= 0 <= high)


def _union(a: Range, b: Range) -> Range:
    return Range(
        min(a.low, b.low),
        max(a.high, b.high),
        a.has_nan or b.has_nan,
        a.has_negative_zero or b.has_negative_zero,
    )


def _spanning(ends: Sequence[float], has_nan: bool, has_negative_zero: bool) -> Range:
    if any(end != end for end in ends):
        return Range(-math.inf, math.inf, True, has_negative_zero)
    return Range(min(ends), max(ends), has_nan, has_negative_zero)


def _has_minus_sign(x: Range) -> bool:
    return x.low < 0 or x.has_negative_zero


@_RULES.register(p.constant)
def _constant(node: Node) -> Range:
    value = node.params["value"]
    if not value.size:
        return Range(0, 0)
    if value.size > _LARGEST_SEARCHED_CONSTANT:
        return _anything(node.dtype)
    ends = value.min().item(), value.max().item()
    return _spanning(ends, False, value.dtype.kind == "f" and bool(np.signbit(value[value == 0]).any()))


@_RULES.register(p.size)
def _size(node: Node) -> Range:
    low, high = sizes.bounds(node.params["value"])
    return Range(max(low, -(2**63)), min(high, 2**63 - 1))


def _positions(length: sizes.Size) -> Range:
    return Range(0, min(max(sizes.bounds(length)[1] - 1, 0), _MOST_ELEMENTS))


_RULES.add(p.iota, lambda node: _positions(node.size))
for _op in p.arg_reduce, p.argsort, p.top:
    _RULES.add(_op, lambda node, _: _positions(node.inputs[0].shape[node.params["axis"]]))
_RULES.add(p.without_nan, lambda _, x: x._replace(has_nan=False))
_RULES.add(p.negative, lambda _, x: Range(-x.high, -x.low, x.has_nan, True))
_RULES.add(p.absolute, lambda _, x: Range(max(x.low, -x.high, 0), x.magnitude, x.has_nan))
_RULES.add(p.maximum, lambda _, a, b: _union(a, b)._replace(low=max(a.low, b.low)))
_RULES.add(p.minimum, lambda _, a, b: _union(a, b)._replace(high=min(a.high, b.high)))


@_RULES.register(p.cast)
def _cast(node: Node, x: Range) -> Range:
    if node.dtype.kind == "f":
        return x._replace(has_negative_zero=node.inputs[0].dtype.kind == "f" and _has_minus_sign(x))
    if node.dtype == BOOL or not x.is_finite:
        return _anything(node.dtype)
    return Range(math.trunc(x.low), math.trunc(x.high))


@_RULES.register(p.where)
def _where(node: Node, if_true: Range, if_false: Range) -> Range:
    test, _, rest = node.inputs
    replaces_nan = test.op is p.isnan and test.inputs[0] is rest
    return _union(if_true, if_false._replace(has_nan=False) if replaces_nan else if_false)


@_RULES.register(p.add, p.subtract)
def _add(node: Node, a: Range, b: Range) -> Range:
    if node.op is p.subtract:
        b = Range(-b.high, -b.low, b.has_nan, b.has_zero)
    cancels = (a.high, b.low) == (math.inf, -math.inf) or (a.low, b.high) == (-math.inf, math.inf)
    has_nan = a.has_nan or b.has_nan or cancels
    return _spanning([a.low + b.low, a.high + b.high], has_nan, a.has_negative_zero and b.has_negative_zero)


@_RULES.register(p.multiply)
def _multiply(node: Node, a: Range, b: Range) -> Range:
    if node.inputs[0] is node.inputs[1]:
        return Range(0, a.magnitude * a.magnitude, a.has_nan)
    has_nan = any(x.has_nan or (x.has_zero and y.magnitude == math.inf) for x, y in ((a, b), (b, a)))
    corners = [x * y if x and y else 0 for x in a[:2] for y in b[:2]]
    return _spanning(corners, has_nan, _has_minus_sign(a) or _has_minus_sign(b))


@_RULES.register(p.divide)
def _divide(node: Node, a: Range, b: Range) -> Range:
    has_negative_zero = _has_minus_sign(a) or _has_minus_sign(b)
    if b.has_zero:
        return Range(-math.inf if has_negative_zero else 0, math.inf, True, has_negative_zero)
    return _spanning([x / y for x in a[:2] for y in b[:2]], a.has_nan or b.has_nan, has_negative_zero)


@_RULES.register(p.bitwise_and)
def _bitwise_and(node: Node, *operands: Range) -> Range:
    masks = [x.high for x in operands if x.low >= 0]
    return Range(0, min(masks)) if masks else _anything(node.dtype)


@_RULES.register(p.floor_divide, p.remainder)
def _whole_division(node: Node, a: Range, b: Range) -> Range:
    if node.dtype.kind == "f" or b.low < 1:
        return _anything(node.dtype)
    return Range(0, b.high - 1) if node.op is p.remainder else Range(min(a.low, 0), max(a.high, 0))


@_RULES.register(p.floor, p.ceil, p.rint, p.trunc)
def _rounded(node: Node, x: Range) -> Range:
    return Range(float(np.floor(x.low)), float(np.ceil(x.high)), x.has_nan, _has_minus_sign(x))


@_RULES.register(p.sqrt)
def _sqrt(node: Node, x: Range) -> Range:
    low, high = (math.sqrt(max(end, 0)) for end in x[:2])
    return Range(low, high, x.has_nan or x.low < 0, x.has_negative_zero)


@_RULES.register(p.exp)
def _exp(node: Node, x: Range) -> Range:
    return Range(0, math.exp(x.high) if x.high < 700 else math.inf, x.has_nan)


@_RULES.register(p.log)
def _log(node: Node, x: Range) -> Range:
    low, high = (math.log(end) if end > 0 else -math.inf for end in x[:2])
    return Range(low, high, x.has_nan or x.low < 0)


@_RULES.register(p.sin, p.cos, p.tanh, p.rough_tanh, p.erf)
def _within_one(node: Node, x: Range) -> Range:
    return Range(-1, 1, not x.is_finite if node.op in (p.sin, p.cos) else x.has_nan, True)


@_RULES.register(p.reduce)
def _reduce(node: Node, x: Range) -> Range:
    combine = node.params["combine"]
    fewest, most = sizes.bounds(p.term_count(node))
    if combine in (p.maximum, p.minimum):
        identity = p.identity(combine, node.dtype).item()
        return x if fewest > 0 else _union(x, Range(identity, identity))
    if combine is p.multiply:
        return _anything(node.dtype)
    most = min(most, _MOST_ELEMENTS) * (2 if node.dtype.kind == "f" else 1)  # rounding at most doubles a term
    total = _held_in(node.dtype, Range(min(x.low, 0) * max(most, 1), max(x.high, 0) * max(most, 1)))
    return total._replace(has_nan=x.has_nan or (total.low, total.high) == (-math.inf, math.inf))
