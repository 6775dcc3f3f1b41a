"""A traced Series of pandas."""

from __future__ import annotations

import functools
import sys
from typing import Any, Self

import numpy as np

from .. import functions
from ..functions.machinery.checks import checked
from ..runtime.codec import NAT
from ..tensors import Tensor
from .columns import PANDAS, pandas_shares_columns, type_of
from .pandas_accessors import Categories, Times
from .pandas_filling import Filling
from .pandas_lookups import Lookups
from .pandas_operators import Operators
from .series import on_samples
from .traced import ARITHMETIC, COMPARISONS, Function, Proxy, TracedTable


def view_of_table(values: Tensor) -> Tensor:
    """Before pandas 3, a write would change the table. We cannot follow that, so it fails as in pandas 3."""
    is_writable = pandas_shares_columns() and values.dtype.kind in "biufc"
    return functions.broadcast_to(values, values.shape) if is_writable else values


class PandasSeries(Operators, Lookups, Filling):
    __slots__ = ()
    _stands_for = "pandas.Series"
    ndim = 1

    @property
    def size(self) -> Any:
        return self._rows.length

    @property
    def values(self) -> Tensor:
        if not isinstance(self.dtype, np.dtype):
            self._refuse(".values, unlike .to_numpy(),")
        return self.to_numpy()

    @property
    def index(self) -> RowLabels:
        return RowLabels(self)

    @property
    def dt(self) -> Times:
        return Times(self)

    @property
    def cat(self) -> Categories:
        return Categories(self)

    def as_tensor(self) -> Tensor:
        return self.to_numpy(copy=True)

    def to_numpy(self, dtype: Any = None, copy: bool = False, na_value: Any = ...) -> Tensor:
        if self._type.kind in "mM" and not isinstance(self.dtype, np.dtype):
            self._refuse("to_numpy")
        if na_value is not ... and (na_value == na_value or dtype is None):
            if dtype is None and self._type.kind not in "fO":
                self._refuse("to_numpy with na_value but no dtype")
            return functions.where(
                self._is_missing(), na_value, self._values.astype(dtype or self._values.dtype)
            )
        values = self._without_mask(dtype)
        return view_of_table(values) if not copy and self.dtype == values.dtype else values

    def copy(self, deep: bool = True) -> Self:
        return self._named(self._name)

    def rename(self, index: Any = None) -> Self:
        if not isinstance(index, str | int | None):
            self._refuse("renaming the rows")
        return self._named(index)

    def pipe(self, func: Function, *args: Any, **kwargs: Any) -> Any:
        return func(self, *args, **kwargs)

    def _parsed(self, text: str) -> Any:
        with on_samples():
            return getattr(sys.modules[PANDAS], "Timestamp" if self._type.kind == "M" else "Timedelta")(text)

    def _is_arrow(self) -> bool:
        return type(self.dtype).__name__ == "ArrowDtype"

    def abs(self) -> Self:
        return abs(self)

    def round(self, decimals: int = 0) -> Self:
        if self._type.kind not in "iuf" or self._is_arrow() or self._type.categories is not None:
            self._refuse("round")
        return self._result(self._sample(), self._values.round(decimals), self._content.mask)

    def isna(self) -> Self:
        return self._result(self._sample().isna(), self._is_missing())

    def notna(self) -> Self:
        return ~self.isna()

    isnull, notnull = isna, notna

    def between(self, left: Any, right: Any, inclusive: str = "both") -> Self:
        if inclusive not in ("both", "left", "right", "neither"):
            raise ValueError("Inclusive has to be either string of 'both', 'left', 'right', or 'neither'.")
        above = self >= left if inclusive in ("both", "left") else self > left
        return above & (self <= right if inclusive in ("both", "right") else self < right)

    def astype(self, dtype: Any) -> Self:
        own, values = self._type, self._values
        with on_samples():
            is_open = isinstance(dtype, str) and dtype == "category" and own.categories is None
            sample: Any = (
                None
                if is_open
                else sys.modules[PANDAS].Series([], name=self._name, dtype=self.dtype).astype(dtype)
            )
        new = sample is not None and type_of(sample)
        if (
            not new
            or new.dtype is None
            or new.zone != own.zone
            or (new.categories is not None and not len(new.categories))
        ):
            self._refuse(f"astype({dtype!r})")
        if new is own:
            return self.copy()
        if new.categories is not None:
            return self._result(sample, values, self._positions_in(self._known(new.categories)) < 0)
        if own.kind == "O" and new.kind == "O":
            return self._result(sample, values, None if sample.dtype == object else self._missing())
        if own.kind == "O" or new.kind == "O":
            if own.categories is None or new.kind == "O":
                self._refuse(f"astype({dtype!r})")
            return self._by_category(lambda series: series.astype(dtype))
        if own.kind != new.kind and (own.kind in "mM" or new.kind in "mM"):
            if not (
                isinstance(self.dtype, np.dtype)
                and isinstance(sample.dtype, np.dtype)
                and "i" in (own.kind, new.kind)
            ):
                self._refuse(f"astype({dtype!r})")
            return self._result(sample, values)
        if own.kind == "f" and new.kind in "iu":
            is_whole = functions.isfinite(values) & (not new.has_mask or values == functions.trunc(values))
            is_exempt = self._is_missing() & new.has_mask
            message = f"the column {self._name!r} has a value that cannot become {sample.dtype}"
            values = checked(values, is_whole | is_exempt, message)
        if new.has_mask or new.kind not in "biu":
            return self._result(sample, values, self._missing() if new.has_mask or own.has_mask else None)
        return self._result(
            sample, self._unless_missing(values, f"become {sample.dtype}") if own.has_mask else values
        )

    def count(self) -> Tensor:
        return (~self._is_missing()).sum()

    def _reduce(self, name: str, axis: Any = 0, skipna: bool = True, ddof: int = 1) -> Tensor:
        if axis not in (0, None, "index") or not skipna:
            self._refuse(f"{name} with axis or skipna")
        if name in ("min", "max") and self._type.kind in "mM" and isinstance(self.dtype, np.dtype):
            counts = self._values.codes  # NaT is the least, and the greatest when one less
            return self._values.with_codes(
                counts.max(initial=NAT) if name == "max" else (counts - 1).min(initial=-NAT - 1) + 1
            )
        self._present()
        if name in ("any", "all"):
            return getattr(functions.where(self._is_missing(), name == "all", self._values != 0), name)()
        with on_samples():
            dtype = np.asarray(getattr(self._sample().repeat(2), name)()).dtype
        return self._statistic(name, dtype, ddof if name in ("std", "var") else 0)


class RowLabels(Proxy):
    """An index, which serves only to give a new table the rows of another."""

    __slots__ = ("table",)
    _stands_for = "pandas.Index"

    def __init__(self, table: TracedTable) -> None:
        self.table = table

    def __eq__(self, other: object) -> Any:
        return self.__getattr__("equals")

    def __array__(self, *args: Any, **kwargs: Any) -> Any:
        return self.__getattr__("to_numpy")


def _bind() -> None:
    def method(name: str, is_reflected: bool = False) -> Function:
        return lambda self, other: self._binary(name, other, is_reflected)

    for name in ARITHMETIC + COMPARISONS:
        setattr(PandasSeries, name, method(name))
    PandasSeries.div = PandasSeries.truediv  # type: ignore[attr-defined]
    for name in "all any max mean median min std sum var".split():
        setattr(PandasSeries, name, functools.partialmethod(PandasSeries._reduce, name))


_bind()
