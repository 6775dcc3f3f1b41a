"""The parts of dates and durations, as int64. What they give for NaT means nothing."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..functions.coded.times import TimeTensor
from ..tensors import Tensor
from .series import TracedSeries


def count(times: TimeTensor, unit: str) -> Tensor:
    """Return the whole units since 1970, or in a duration, rounded down."""
    return times.converted(np.dtype(f"{times.dtype.kind}8[{unit}]")).codes


def _days_since(times: TimeTensor, unit: str) -> Tensor:
    return count(times, "D") - count(times.converted(np.dtype(f"M8[{unit}]")), "D")


_OF_DATES: dict[str, Callable[[TimeTensor], Tensor]] = {
    "year": lambda times: count(times, "Y") + 1970,
    "quarter": lambda times: count(times, "M") % 12 // 3 + 1,
    "month": lambda times: count(times, "M") % 12 + 1,
    "day": lambda times: _days_since(times, "M") + 1,
    "day_of_year": lambda times: _days_since(times, "Y") + 1,
    "weekday": lambda times: (count(times, "D") + 3) % 7,  # from Monday; 1970 began on a Thursday
    "hour": lambda times: count(times, "h") % 24,
    "minute": lambda times: count(times, "m") % 60,
    "second": lambda times: count(times, "s") % 60,
}


def date_field(series: TracedSeries, name: str) -> Tensor:
    if series._type.zone not in (None, "UTC"):
        series._refuse(f"the {name} in a time zone other than UTC")
    return _OF_DATES[name](series._values)
