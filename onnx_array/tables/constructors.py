"""The top-level functions of pandas and Polars that a traced table may be given to."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from ..functions.coded.conversion import operand_of
from ..tensors import JitTensor, Tensor
from . import pandas_frame, polars_frame
from .matrix_frame import MatrixFrame
from .pandas_frame import PandasFrame
from .pandas_series import PandasSeries, RowLabels
from .polars_frame import PolarsFrame
from .polars_series import PolarsSeries
from .traced import TracedTable, refuse

_PLAIN_NAMES = (list, tuple, type(None))


def _source_of_rows(index: Any, values: Any) -> TracedTable:
    source = index.table if type(index) is RowLabels else None
    if index is None:
        source = next((x for x in values if type(x) in (PandasSeries, PolarsSeries)), None)
    if source is None:
        refuse("a new table without the index of a traced one")
    return source


def _pandas_series(data: Any, index: Any = None, dtype: Any = None, name: Any = None) -> PandasSeries:
    name = data.name if name is None and type(data) is PandasSeries else name
    series = pandas_frame.new_series(data, name, _source_of_rows(index, [data]))
    return series if dtype is None else series.astype(dtype)


def _pandas_frame(data: Any = None, index: Any = None, columns: Any = None) -> PandasFrame | MatrixFrame:
    if type(data) is JitTensor and data.ndim == 2 and index is None and type(columns) in _PLAIN_NAMES:
        if columns is not None and len(columns) != data.shape[1]:
            raise ValueError(f"{len(columns)} columns were named, but the matrix has {data.shape[1]}")
        return MatrixFrame(data.copy(), None if columns is None else tuple(columns))
    if isinstance(data, Tensor) and data.ndim == 2:
        names = range(data.shape[1]) if columns is None else list(columns)
        data = dict(zip(names, operand_of(data).T, strict=True))
    elif not isinstance(data, Mapping | None) or columns is not None:
        refuse("pandas.DataFrame of anything but a dict or a matrix")
    frame = PandasFrame({}, _source_of_rows(index, (data or {}).values())._rows)
    for name, value in (data or {}).items():
        frame[name] = value
    return frame


def _concat(objs: Any, *, axis: Any = 0) -> PandasFrame:
    if axis not in (1, "columns") or not all(type(x) in (PandasSeries, PandasFrame) for x in objs):
        refuse("pandas.concat, but for traced columns side by side,")
    frame = PandasFrame({}, objs[0]._rows)
    for table in objs:
        for name, series in table.items() if type(table) is PandasFrame else [(table.name, table)]:
            if name is None or name in frame:
                refuse("pandas.concat of columns without names of their own")
            frame[name] = series
    return frame


def _to_datetime(arg: Any) -> PandasSeries:
    if type(arg) is not PandasSeries or arg._type.kind != "M":
        refuse("parsing dates with pandas.to_datetime")
    return arg.copy()


def _polars_frame(data: Any) -> PolarsFrame:
    if not isinstance(data, Mapping):
        refuse("polars.DataFrame of anything but a dict")
    source = _source_of_rows(None, data.values())
    return PolarsFrame(
        {name: polars_frame.new_series(x, name, source) for name, x in data.items()}, source._rows
    )


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "pandas.DataFrame": _pandas_frame,
    "pandas.Series": _pandas_series,
    "pandas.concat": _concat,
    "pandas.isna": lambda obj: obj.isna(),
    "pandas.notna": lambda obj: obj.notna(),
    "pandas.to_datetime": _to_datetime,
    "polars.DataFrame": _polars_frame,
}


def call(name: str, args: list[Any], kwargs: dict[str, Any]) -> Any:
    if name not in _FUNCTIONS:
        refuse(name)
    try:
        inspect.signature(_FUNCTIONS[name]).bind(*args, **kwargs)
    except TypeError:
        refuse(f"{name} with these arguments")
    return _FUNCTIONS[name](*args, **kwargs)
