"""The columns of real tables: their types, and their values as NumPy arrays."""

from __future__ import annotations

import dataclasses
import functools
import sys
from collections.abc import Hashable
from typing import Any

import numpy as np

from ..errors import UnsupportedTypeError, located
from ..graph.node import DTYPES, FLOAT64
from ..runtime import codec

PANDAS, POLARS = "pandas", "polars"
LARGEST_EXACT_INTEGER = 2**53 - 1


def library_of(value: Any) -> str | None:
    """Return the library whose DataFrame or Series `value` is, if it is one."""
    for name in (PANDAS, POLARS):
        module = sys.modules.get(name)
        if type(value) in (getattr(module, "DataFrame", None), getattr(module, "Series", None)):
            return name
    return None


@dataclasses.dataclass(frozen=True, eq=False)
class ColumnType:
    """A dtype of pandas or Polars. There is one of these for each."""

    library: str
    native: Any
    dtype: np.dtype | None
    """That of the tensor that holds its values, or None if no tensor can."""
    has_mask: bool = False
    """Whether a mask marks the missing values. Otherwise NaN, NaT or a missing string stands for them."""
    categories: Any = None
    zone: str | None = None
    """Times with a zone are held in UTC."""

    @property
    def kind(self) -> str:
        return "" if self.dtype is None else self.dtype.kind

    @property
    def missing_value(self) -> Any:
        if self.kind in ("m", "M"):
            return np.array("NaT", self.dtype)[()]
        return None if self.library == POLARS else getattr(self.native, "na_value", np.nan)

    def boundary_dtype(self, is_nullable: bool) -> np.dtype:
        """Return the dtype of the array in which a model has this column. A null number is a NaN there."""
        assert self.dtype is not None
        return FLOAT64 if is_nullable and self.kind != "f" else self.dtype

    def label(self, is_nullable: bool) -> str:
        """Return what a model's metadata says of this column."""
        text = str(self.native) if self.dtype is None else codec.label_of(self.dtype)
        return f"nullable {text}" if is_nullable else f"{text[:-1]}, {self.zone}]" if self.zone else text

    def series(self, values: np.ndarray, mask: np.ndarray | None = None, name: Any = None) -> Any:
        """Return the real Series with these values."""
        return (_pandas_series if self.library == PANDAS else _polars_series)(self, values, mask, name)

    def sample(self, name: Any = None, is_missing: bool = False) -> Any:
        """Return a Series of one row, on which the library itself shows the dtype that an operation gives."""
        if self.categories is not None:
            is_missing = is_missing or not len(self.categories)
            values = np.asarray([*self.categories, 0][:1], self.dtype)
        else:
            values = np.array(["a" if self.kind == "O" else 1], self.dtype)
        if is_missing and not self.has_mask:
            values[0] = self.missing_value
        return self.series(values, np.array([is_missing]) if self.has_mask else None, name)


def pandas_shares_columns() -> bool:
    """Whether a frame's column and a Series' array are writable views, as before pandas 3."""
    pandas = sys.modules[PANDAS]
    return pandas.__version__.startswith("2.") and pandas.get_option("mode.copy_on_write") is not True


def _pandas_series(type_: ColumnType, values: np.ndarray, mask: np.ndarray | None, name: Any) -> Any:
    pandas = sys.modules[PANDAS]
    if type_.categories is not None:
        codes = type_.categories.get_indexer(values)
        return pandas.Series(
            pandas.Categorical.from_codes(
                codes if mask is None else np.where(mask, -1, codes), dtype=type_.native
            ),
            name=name,
        )
    if type_.kind in "mM" and not isinstance(type_.native, np.dtype):
        if type_.dtype == np.dtype("M8[D]"):
            return pandas.Series(values.tolist(), name=name, dtype=type_.native)
        series = pandas.Series(values, name=name)
        return (series.dt.tz_localize("UTC").dt.tz_convert(type_.zone) if type_.zone else series).astype(
            type_.native
        )
    if type_.kind == "f" and type_.has_mask and pandas.__version__.startswith("2."):
        return pandas.Series(_with_nan_kept(type_, values, mask), name=name)
    series = pandas.Series(values, name=name, dtype=type_.native, copy=False)
    return series if mask is None else series.mask(mask)


def _with_nan_kept(type_: ColumnType, values: np.ndarray, mask: np.ndarray | None) -> Any:
    """In pandas 2, a computed NaN is not a missing value, though `Series(...)` takes it for one."""
    arrays, mask = sys.modules[PANDAS].arrays, np.zeros(len(values), bool) if mask is None else mask.copy()
    if type(type_.native).__name__ == "ArrowDtype":
        return arrays.ArrowExtensionArray(sys.modules["pyarrow"].array(values, mask=mask))
    return arrays.FloatingArray(values, mask)


def _polars_series(type_: ColumnType, values: np.ndarray, mask: np.ndarray | None, name: Any) -> Any:
    polars = sys.modules[POLARS]
    if type_.kind == "O":
        strings = [item if isinstance(item, str) else None for item in values.tolist()]
        return polars.Series(name, strings, type_.native)
    series = polars.Series(name, values)
    if type_.zone:
        series = series.dt.replace_time_zone("UTC").dt.convert_time_zone(type_.zone)
    return series if mask is None else series.scatter(np.flatnonzero(mask), None)


def column_type(library: str, native: Any) -> ColumnType:
    categories = getattr(native, "categories", None) if library == PANDAS else None
    # pandas holds categories in another order to be the same dtype, though their codes differ.
    order = None if categories is None else (str(categories.dtype), *categories.tolist())
    return _column_type(library, type(native).__name__, native, order)


def type_of(series: Any) -> ColumnType:
    return column_type(type(series).__module__.partition(".")[0], series.dtype)


@functools.lru_cache(maxsize=4096)
def _column_type(library: str, kind: str, native: Any, order: Hashable) -> ColumnType:
    """`kind` keeps the cache from comparing dtypes of different classes."""
    import narwhals as nw

    if order is not None:
        of_values = column_type(library, native.categories.dtype)
        is_text = of_values.kind == "O" and all(isinstance(x, str) for x in native.categories)
        is_number = of_values.kind in tuple("biuf")
        return ColumnType(
            library, native, of_values.dtype if is_text or is_number else None, is_number, native.categories
        )
    if isinstance(native, np.dtype):
        return ColumnType(library, native, native if native in DTYPES or native.kind in "mMO" else None)
    empty = sys.modules[library].Series([], dtype=native)
    dtype = nw.from_native(empty, series_only=True).dtype
    if dtype == nw.Enum and library == POLARS:
        return ColumnType(library, native, codec.STRING, categories=native.categories.to_list())
    if dtype == nw.String or (dtype == nw.Categorical and library == POLARS):
        return ColumnType(library, native, codec.STRING)
    if isinstance(dtype, nw.Datetime | nw.Duration):
        time = np.dtype(f"{'M' if isinstance(dtype, nw.Datetime) else 'm'}8[{dtype.time_unit}]")
        return ColumnType(library, native, time, zone=getattr(dtype, "time_zone", None))
    if dtype == nw.Date:
        return ColumnType(library, native, np.dtype("M8[D]"))
    name = "bool" if dtype == nw.Boolean else type(dtype).__name__.lower()
    return ColumnType(library, native, next((x for x in DTYPES if x.name == name), None), has_mask=True)


def null_count(series: Any) -> int:
    import narwhals as nw

    return int(nw.from_native(series, series_only=True).null_count())


def values_of(series: Any) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the values of a real Series, and its mask if its type has one and any value is missing."""
    import narwhals as nw

    type_ = type_of(series)
    if type_.dtype is None:
        raise located(
            UnsupportedTypeError(f"the column {series.name!r} has the unsupported dtype {series.dtype}")
        )
    if isinstance(type_.native, np.dtype) or (type_.kind == "O" and type_.library == PANDAS):
        return series.to_numpy(type_.dtype), None
    if type_.categories is not None and type_.has_mask:
        codes = series.cat.codes.to_numpy()
        return np.array([*type_.categories, 0], type_.dtype)[codes], codes < 0 if (codes < 0).any() else None
    column = nw.from_native(series, series_only=True)
    if type_.kind == "O":
        return column.cast(nw.String).to_numpy(), None
    mask = column.is_null().to_numpy() if column.null_count() else None
    if type_.has_mask:
        filled = column if mask is None else column.fill_null(type_.dtype.type(0).item())
        return np.asarray(filled.to_numpy(), type_.dtype), mask
    if type_.zone:
        series = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_native()
    if type_.library == POLARS:
        return series.to_numpy(), None
    if column.dtype == nw.Date:
        seconds = series.astype("timestamp[s][pyarrow]").to_numpy("M8[s]", na_value=np.datetime64("NaT"))
        return seconds.astype(type_.dtype), None
    return series.to_numpy(type_.dtype, na_value=type_.missing_value), None


def boundary_values(series: Any, is_nullable: bool) -> np.ndarray:
    """Return a real Series as the array that a model takes for it, before strings and times are encoded."""
    values, mask = values_of(series)
    if not is_nullable:
        if mask is not None:
            raise _unfit(series, "has missing values, which the model's example for it had not")
        return values
    if values.dtype.kind == "f" and np.isnan(values).any():
        raise _unfit(series, "has NaN, which stands for its nulls in a model; fill one or the other")
    if (
        values.dtype.kind in "iu"
        and values.size
        and np.abs(values.astype(FLOAT64)).max() > LARGEST_EXACT_INTEGER
    ):
        raise _unfit(series, "may have missing values, and so cannot hold integers beyond 2**53")
    floats = values.astype(type_of(series).boundary_dtype(True))
    return floats if mask is None else np.where(mask, np.nan, floats)


def encoded(array: np.ndarray, name: Any) -> np.ndarray:
    """Apply the codec to a column. Complex numbers are left to the session."""
    try:
        return codec.encode(array) if codec.is_coded(array.dtype) else array
    except (TypeError, ValueError) as error:
        error.args = (f"in the column {name!r}, {error}",)
        raise


def _unfit(series: Any, problem: str) -> ValueError:
    return located(ValueError(f"the column {series.name!r} {problem}"))
