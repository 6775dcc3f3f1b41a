"""Traced columns, to and from the tensors that stand for them at a model's boundary."""

from __future__ import annotations

import sys
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from .. import functions
from ..functions.coded.conversion import from_carrier
from ..functions.machinery.checks import checked
from ..runtime import codec
from ..tensors import Tensor
from .columns import LARGEST_EXACT_INTEGER, PANDAS, ColumnType, library_of, type_of
from .frames import TracedFrame
from .native import Column, series_like
from .pandas_frame import PandasFrame
from .pandas_series import PandasSeries
from .polars_frame import PolarsFrame
from .polars_series import PolarsSeries
from .series import Content, TracedSeries
from .traced import Rows, TracedTable


def content_from(tensor: Tensor | None, column: Column) -> Content:
    """Return the content of a column, of which `tensor` is the input."""
    dtype = column.type.dtype
    if tensor is None or dtype is None:
        return Content(column.type, None)
    if not column.is_nullable:
        return Content(column.type, from_carrier(tensor, dtype) if codec.is_coded(dtype) else tensor)
    mask = functions.isnan(tensor)
    return Content(column.type, functions.where(mask, 0, tensor).astype(dtype), mask)


def as_one_tensor(series: TracedSeries) -> Tensor:
    """Return the values, as floats with NaN for the missing ones if there is a mask."""
    values, mask = series._values, series._content.mask
    if mask is None:
        return values
    floats = values.astype(series._type.boundary_dtype(is_nullable=True))
    if values.dtype.kind in "iu" and values.itemsize == 8:
        message = (
            f"the column {series.name!r} may have missing values, and so cannot hold integers beyond 2**53"
        )
        floats = checked(floats, mask | (abs(floats) <= LARGEST_EXACT_INTEGER), message)
    return functions.where(mask, np.nan, floats)


def traced_series(library: str, content: Content, name: Any, rows: Rows) -> TracedSeries:
    return (PandasSeries if library == PANDAS else PolarsSeries)(content, name, rows)


def traced_frame(
    library: str, columns: Mapping[Any, TracedSeries], rows: Rows, header: Hashable = None
) -> TracedFrame:
    return (PandasFrame if library == PANDAS else PolarsFrame)(columns, rows, header)


def column_from(values: Any, label: str, name: Any, like: Any) -> Any:
    """Return a model's output as a Series with the rows of `like`. `label` is what its metadata says."""
    library: Any = like._library if isinstance(like, TracedTable) else library_of(like)
    type_ = type_labelled(library, label, values.dtype)
    is_nullable = label.startswith("nullable ")
    if isinstance(like, TracedTable):
        content = content_from(values, Column(name, type_, True)) if is_nullable else Content(type_, values)
        return traced_series(library, content, name, like._rows)
    array = np.asarray(values)
    mask = np.isnan(array) if is_nullable else None
    array = np.asarray(array if mask is None else np.where(mask, 0, array), type_.dtype)
    return series_like(like, type_.series(array, mask, name))


def type_labelled(library: str, label: str, dtype: np.dtype) -> ColumnType:
    module = sys.modules[library]
    if label.startswith("nullable "):
        values = np.zeros(1, label.removeprefix("nullable "))
        return type_of(module.Series(module.array(values) if library == PANDAS else values))
    sample = module.Series(["a"] if dtype.kind in codec.STRING_KINDS else np.zeros(1, dtype))
    if zone := label.partition(", ")[2].removesuffix("]"):
        sample = sample.dt.tz_localize(zone) if library == PANDAS else sample.dt.replace_time_zone(zone)
    return type_of(sample)
