"""`.dt` and `.cat` of a traced pandas Series."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from . import time_fields
from .series import TracedSeries
from .traced import Proxy


class _Accessor(Proxy):
    __slots__ = ("_series",)

    def __init__(self, series: TracedSeries) -> None:
        self._series = series
        self._native()  # which raises unless the dtype has this accessor

    def _native(self) -> Any:
        return getattr(self._series._sample(), self._stands_for.rpartition(".")[2])


class Categories(_Accessor):
    __slots__ = ()
    _stands_for = "pandas.Series.cat"

    @property
    def categories(self) -> Any:
        return self._series._type.categories

    @property
    def codes(self) -> TracedSeries:
        return self._series._by_category(lambda series: series.cat.codes)


class Times(_Accessor):
    __slots__ = ()
    _stands_for = "pandas.Series.dt"

    def _field(self, name: str) -> TracedSeries:
        sample, series = getattr(self._native(), name.replace("weekday", "day_of_week")), self._series
        return series._widened(sample, time_fields.date_field(series, name), series._missing())

    @property
    def days(self) -> TracedSeries:
        sample, series = self._native().days, self._series
        return series._widened(sample, time_fields.count(series._values, "D"), series._missing())

    def total_seconds(self) -> TracedSeries:
        series = self._series
        return series._result(
            self._native().total_seconds(), series._values / np.timedelta64(1, "s"), series._missing()
        )

    def normalize(self) -> TracedSeries:
        time_fields.date_field(self._series, "day")  # which refuses other time zones
        return self._series._result(self._native().normalize(), self._series._values.astype("M8[D]"))


def _bind() -> None:
    fields = {name: name for name in "year quarter month day day_of_year weekday hour minute second".split()}
    fields |= {"dayofyear": "day_of_year", "dayofweek": "weekday", "day_of_week": "weekday"}
    for attribute, name in fields.items():
        setattr(Times, attribute, property(functools.partial(Times._field, name=name)))


_bind()
