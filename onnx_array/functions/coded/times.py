"""Tensors of datetime64 and timedelta64, whose codes are NumPy's own counts of the unit."""

from __future__ import annotations

from fractions import Fraction
from typing import Any

import numpy as np

from ...errors import UnsupportedTypeError, located
from ...runtime.codec import NAT
from ...tensors import Tensor
from ...tensors.coded import CodedTensor, known_codes
from ..machinery.definition import Array, array_function
from ..searching import where
from . import calendar

_DAY = 86_400
_MONTH = Fraction(146_097 * _DAY, 400 * 12)  # NumPy's mean, for durations
_SECONDS: dict[str, Any] = {
    "Y": 12 * _MONTH,
    "M": _MONTH,
    "W": 7 * _DAY,
    "D": _DAY,
    "h": 3600,
    "m": 60,
    "s": 1,
} | {unit: Fraction(1, 1000**power) for power, unit in enumerate(["ms", "us", "ns", "ps", "fs", "as"], 1)}
_DAYS, _MONTHS = np.dtype("M8[D]"), np.dtype("M8[M]")


class TimeTensor(CodedTensor):
    """A tensor of dates or durations."""

    __slots__ = ()

    def with_codes(self, codes: Tensor) -> TimeTensor:
        return TimeTensor(codes, self.dtype)

    def carrier(self) -> Tensor:
        return self.codes

    def known_value(self) -> np.ndarray | None:
        counts = known_codes(self.codes)
        return None if counts is None else counts.view(self.dtype)

    def is_missing(self) -> Tensor:
        return self.codes == NAT

    def assign(self, key: Any, value: TimeTensor) -> None:
        self.codes[key] = value.converted(self.dtype).codes

    def converted(self, dtype: np.dtype) -> TimeTensor:
        """Return these times in another unit, rounded down. It shares their counts if those stay."""
        if _unit(dtype) == "generic":
            count, unit = np.datetime_data(self.dtype)[::-1]
            dtype = dtype if unit == "generic" else np.dtype(f"{dtype.kind}8[{count}{unit}]")
        if dtype == self.dtype or dtype.kind != self.dtype.kind or _unit(self.dtype) == "generic":
            return TimeTensor(self.codes, dtype)
        counts = _in_unit(self.codes, self.dtype, dtype)
        return TimeTensor(counts[()] if self._is_scalar else counts, dtype)


def _unit(dtype: np.dtype) -> str:
    return np.datetime_data(dtype)[0]


def _seconds(dtype: np.dtype) -> Fraction:
    unit, count = np.datetime_data(dtype)
    return Fraction(_SECONDS[unit] * count)


def _rescaled(counts: Tensor, source: np.dtype, target: np.dtype) -> Tensor:
    factor = _seconds(source) / _seconds(target)
    if max(factor.numerator, factor.denominator) >= 2**63:
        raise located(UnsupportedTypeError(f"the factor between {source} and {target} overflows an int64"))
    counts = counts if factor.numerator == 1 else counts * factor.numerator
    return counts if factor.denominator == 1 else counts // factor.denominator


@array_function(scalar=False)
def _in_unit(counts: Array, source: np.dtype, target: np.dtype) -> Tensor:
    from_calendar, to_calendar = (dtype.kind == "M" and _unit(dtype) in "YM" for dtype in (source, target))
    if from_calendar == to_calendar:
        result = _rescaled(counts, source, target)
    elif from_calendar:
        result = _rescaled(calendar.first_day_of(_rescaled(counts, source, _MONTHS)), _DAYS, target)
    else:
        result = _rescaled(calendar.month_of(_rescaled(counts, source, _DAYS)), _MONTHS, target)
    return where(counts == NAT, NAT, result)
