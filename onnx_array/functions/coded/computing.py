"""The functions that compute on strings or times, each handed to the form for its operands."""

from __future__ import annotations

import datetime
from typing import Any

from ...errors import UnsupportedTypeError, located
from ...tensors import Tensor
from ...tensors.coded import ArrayLike, CodedTensor
from ..indexing.subscripting import take_along_axis
from ..machinery.axes import one_axis
from ..machinery.definition import Function
from ..machinery.overloads import overloads
from ..manipulation.shapes import ravel
from ..mathematics import elementwise as ew
from ..sets import isin, unique
from ..sorting import argsort
from . import string_functions, time_functions
from .conversion import common_codes, operand_of
from .strings import StringTensor
from .times import TimeTensor

__all__ = ["isnat"]


def isnat(x: Any, /) -> Tensor:
    """Whether each date or duration is NaT."""
    x = operand_of(x)
    if not isinstance(x, TimeTensor):
        raise located(TypeError("isnat is only defined for datetime64 and timedelta64"))
    return x.is_missing()


@overloads(
    "absolute add divide equal floor_divide fmax fmin greater greater_equal isfinite isinf isnan less "
    "less_equal maximum minimum multiply negative not_equal positive remainder sign subtract"
)
def _ufunc(function: Any, *values: Any, **options: Any) -> Any:
    if options or len(values) != function.nin:
        return NotImplemented
    if any(isinstance(value, datetime.date | datetime.timedelta) for value in values):
        raise UnsupportedTypeError(
            "convert Python's dates and durations with np.datetime64 or np.timedelta64"
        )
    operands = list(map(operand_of, values))
    if any(isinstance(x, StringTensor) for x in operands):
        if len(operands) == 1 or any(isinstance(x, TimeTensor) for x in operands):
            return NotImplemented
        return string_functions.apply_ufunc(function, *operands)
    has_times = any(isinstance(x, TimeTensor) for x in operands)
    return time_functions.apply_ufunc(function, *operands) if has_times else NotImplemented


def _sort_keys(*values: Any) -> list[Tensor] | None:
    """Return integers that sort as these strings or times do."""
    if (common := common_codes(values)) is None:
        return None
    operands: list[Any] = list(map(common[1].with_codes, common[0]))
    if isinstance(operands[0], StringTensor):
        return string_functions.sort_keys(*operands)
    return list(map(time_functions.sort_key, operands))


@overloads("isin")
def _isin(function: Function, x1: Any, x2: Any, assume_unique: bool = False, invert: bool = False) -> Any:
    x, candidates = operand_of(x1), operand_of(x2)
    if isinstance(x, CodedTensor) and 0 in tuple(size for size in candidates.shape if type(size) is int):
        found = isin(x.codes, [])
    elif isinstance(x, StringTensor) and isinstance(candidates, StringTensor):
        found = string_functions.is_among(x, candidates)
    elif isinstance(x, TimeTensor) and isinstance(candidates, TimeTensor):
        found = isin(*_sort_keys(x, candidates) or ()) & ~x.is_missing()
    else:
        return NotImplemented
    return (~found if invert else found)[...]


@overloads("argsort")
def _argsort(function: Function, x: Any, *args: Any, **kwargs: Any) -> Any:
    keys = _sort_keys(x)
    return NotImplemented if keys is None else function(*keys, *args, **kwargs)


@overloads("sort")
def _sort(function: Function, x: Any, axis: int | None = -1, *args: Any, **kwargs: Any) -> Any:
    x = operand_of(x)
    if not isinstance(x, CodedTensor):
        return NotImplemented
    x, axis = (ravel(x), 0) if axis is None else (x, axis)
    return take_along_axis(x, argsort(x, axis, *args, **kwargs), axis)


@overloads("searchsorted")
def _searchsorted(function: Function, x1: Any, x2: Any, *args: Any, **kwargs: Any) -> Any:
    keys = _sort_keys(x1, x2)
    return NotImplemented if keys is None else function(*keys, *args, **kwargs)


@overloads("unique")
def _unique(
    function: Function,
    x: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
) -> Any:
    if (keys := _sort_keys(x)) is None:
        return NotImplemented
    _, first, *others = unique(*keys, True, return_inverse, return_counts)
    values, extras = ravel(operand_of(x))[first], [first] * return_index + others
    return (values, *extras) if extras else values


@overloads("argmax argmin cumsum max mean min sum")
def _reduce(function: Function, x: Any, *args: Any, **kwargs: Any) -> Any:
    x = operand_of(x)
    return (
        time_functions.reduce(function, x, *args, **kwargs) if isinstance(x, TimeTensor) else NotImplemented
    )


@overloads("diff")
def _diff(function: Function, x: Any, n: int = 1, axis: int = -1, **ends: Any) -> Any:
    x = operand_of(x)
    if not isinstance(x, TimeTensor) or ends or n < 0:
        return NotImplemented
    before = (slice(None),) * one_axis(axis, x.ndim)
    for _ in range(n):
        x = x[(*before, slice(1, None))] - x[(*before, slice(-1))]
    return x


@overloads("_clipped")
def _clip(function: Function, x: Any, low: Any, high: Any) -> Any:
    x = operand_of(x)
    if not isinstance(x, TimeTensor):
        return NotImplemented
    x = x.copy() if low is None else ew.maximum(x, low)
    return x if high is None else ew.minimum(x, high)


def _bind_operators() -> None:
    """A number's operators do not know strings and dates as operands."""

    def operator(function: Function, is_reflected: bool = False) -> Function:
        def method(self: Tensor, other: Any, /) -> Any:
            if isinstance(other, ArrayLike):
                return NotImplemented
            return function(other, self) if is_reflected else function(self, other)

        return method

    comparisons: dict[str, Function] = {
        "eq": ew.equal,
        "ne": ew.not_equal,
        "lt": ew.less,
        "le": ew.less_equal,
    }
    for name, function in (comparisons | {"gt": ew.greater, "ge": ew.greater_equal}).items():
        setattr(CodedTensor, f"__{name}__", operator(function))
    for name, function in {"add": ew.add, "sub": ew.subtract}.items():
        setattr(CodedTensor, f"__{name}__", operator(function))
        setattr(CodedTensor, f"__r{name}__", operator(function, is_reflected=True))


_bind_operators()
