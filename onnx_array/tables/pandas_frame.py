"""A traced DataFrame of pandas. Most of what it does, it does to each column."""

from __future__ import annotations

import functools
import sys
from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np

from .. import functions
from ..errors import located
from ..functions.coded.conversion import operand_of
from ..functions.coded.strings import StringTensor
from ..tensors import Tensor
from ..tensors.numbers import TracedNumber
from .columns import PANDAS, library_of, pandas_shares_columns
from .frames import TracedFrame
from .pandas_column_values import ColumnValues
from .pandas_series import PandasSeries, RowLabels, view_of_table
from .series import TracedSeries, on_samples
from .traced import Function, TracedTable, refuse

_ACROSS = (1, "columns")


def new_series(value: Any, name: Any, like: TracedTable) -> PandasSeries:
    """Return what pandas makes of a Series, an array or a scalar that becomes a column with these rows."""
    if isinstance(value, TracedSeries):
        like._require_same_rows(value)
        return PandasSeries(value._content, name, like._rows)
    if library_of(value) or isinstance(value, TracedTable):
        refuse(f"aligning the new column {name!r}, which is a {value.__class__.__name__} from elsewhere,")
    pandas, blank = sys.modules[PANDAS], PandasSeries._blank(name, like._rows)
    if not isinstance(value, Tensor | np.ndarray | list | TracedNumber):
        return blank._taken(pandas.Series([value], name=name), blank._along_rows(functions.asarray(0)))
    x = operand_of(value)
    x = functions.reshape(x, (like._rows.length,)) if x.ndim == 1 or x.shape[1:] == (1,) else x
    if x.ndim > 1:
        raise located(ValueError(f"the new column {name!r} needs one axis, not {x.ndim}"))
    sample = pandas.Series(np.array(["a" if isinstance(x, StringTensor) else 1], x.dtype), name=name)
    return blank._result(
        sample, x.copy(), x.is_missing() if isinstance(x, StringTensor) and sample.dtype != object else None
    )


class PandasFrame(TracedFrame):
    __slots__ = ()
    _stands_for = "pandas.DataFrame"
    ndim = 2

    def _sample(self) -> Any:
        pandas = sys.modules[PANDAS]
        frame = pandas.DataFrame(
            {name: pandas.Series([], dtype=x.dtype) for name, x in self._columns.items()}
        )
        return frame.rename_axis(columns=self._header)

    @property
    def columns(self) -> Any:
        return sys.modules[PANDAS].Index(list(self._columns), name=self._header)

    @property
    def dtypes(self) -> Any:
        return self._sample().dtypes

    @property
    def index(self) -> RowLabels:
        return RowLabels(self)

    @property
    def values(self) -> Tensor:
        return self.to_numpy()

    @property
    def loc(self) -> _Locator:
        return _Locator(self)

    def __getattr__(self, name: str) -> Any:
        is_column = name not in self.__slots__ and not name.startswith("_") and name in self._columns
        return (
            self._column(name)
            if is_column and not hasattr(self._native(), name)
            else super().__getattr__(name)
        )

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("_columns", "_rows", "_header"):
            object.__setattr__(self, name, value)
        elif name in self._columns and not hasattr(self._native(), name):
            self[name] = value
        else:
            refuse(f"setting pandas.DataFrame.{name}")

    def _column(self, name: Any) -> Any:
        column = super()._column(name)
        return self._columns[name] if pandas_shares_columns() else column

    def __iter__(self) -> Iterator[Any]:
        return iter(list(self._columns))

    def __getitem__(self, key: Any) -> Any:
        if (
            isinstance(key, TracedTable | slice)
            or callable(key)
            or getattr(key, "dtype", None) == np.dtype(bool)
        ):
            refuse("selecting rows of a pandas.DataFrame")
        return self._selected(_labels(key)) if _is_list(key) else self._column(key)

    def __setitem__(self, key: Any, value: Any) -> None:
        if isinstance(key, TracedTable | slice | tuple) or getattr(key, "dtype", None) == np.dtype(bool):
            refuse("assigning to rows of a pandas.DataFrame, but for .loc[rows, column],")
        if not _is_list(key):
            self._columns = self._columns | {key: new_series(value, key, self)}
            return
        names = _labels(key)
        if isinstance(value, PandasFrame):
            parts = list(value._columns.values())
        elif np.isscalar(value):
            parts = [value] * len(names)
        elif getattr(value, "ndim", 0) == 2 and not library_of(value):
            parts = list(functions.unstack(operand_of(value), axis=1))
        else:
            refuse(f"assigning a {type(value).__name__} to several columns")
        if len(parts) != len(names):
            raise located(ValueError("Columns must be same length as key"))
        for name, part in zip(names, parts):
            self[name] = part

    def __delitem__(self, name: Any) -> None:
        self._columns = {kept: self._columns[kept] for kept in self.drop(columns=[name])}

    def pop(self, item: Any) -> PandasSeries:
        series = self._column(item)
        del self[item]
        return series

    def items(self) -> Iterator[tuple[Any, PandasSeries]]:
        return ((name, self._column(name)) for name in self)

    def copy(self, deep: bool = True) -> Self:
        return self._with(self._columns)

    def assign(self, **columns: Any) -> Self:
        result = self.copy()
        for name, value in columns.items():
            result[name] = value(result) if callable(value) else value
        return result

    def drop(self, labels: Any = None, *, axis: Any = 0, columns: Any = None, errors: str = "raise") -> Self:
        if labels is not None and axis not in _ACROSS:
            refuse("dropping rows of a pandas.DataFrame")
        return self._selected(
            self._sample().drop(columns=labels if columns is None else columns, errors=errors)
        )

    def rename(self, *, columns: Any) -> Self:
        renamed = dict(zip(self._sample().rename(columns=columns), self._columns.values()))
        if len(renamed) < len(self._columns):
            refuse("giving two columns one name")
        return self._with(renamed)

    def select_dtypes(self, include: Any = None, exclude: Any = None) -> Self:
        return self._selected(self._sample().select_dtypes(include, exclude))

    def as_tensor(self) -> Tensor:
        return self.to_numpy(copy=True)

    def to_numpy(self, dtype: Any = None, copy: bool = False, na_value: Any = ...) -> Tensor:
        if na_value is not ... and (na_value == na_value or dtype is None):
            refuse("pandas.DataFrame.to_numpy with this na_value")
        is_plain = all(isinstance(x.dtype, np.dtype) for x in self._columns.values())
        if dtype is None and not is_plain and len(self._columns) == 1:
            return next(iter(self._columns.values())).to_numpy()[:, None]
        if dtype is None and any(
            x._type.categories is not None and x._type.has_mask for x in self._columns.values()
        ):
            refuse("an array of categorical numbers, unless a dtype is given,")
        matrix = self._matrix(np.dtype(self._sample().to_numpy().dtype if dtype is None else dtype))
        is_view = not copy and all(x.dtype == matrix.dtype for x in self._columns.values())
        return view_of_table(matrix) if is_view else matrix

    def _by_column(self, value: Any) -> list[Any]:
        """Return what each column meets of the other operand."""
        names = list(self._columns)
        if isinstance(value, PandasFrame | ColumnValues) or type(value) is getattr(
            sys.modules[PANDAS], "Series", None
        ):
            if list(value if isinstance(value, PandasFrame) else value.keys()) != names:
                refuse(f"aligning the columns {names[:30]} with others, or with the same in another order,")
            if isinstance(value, PandasFrame):
                return list(value._columns.values())
            value = value.to_numpy()
        if library_of(value) or isinstance(value, TracedTable):
            refuse(f"aligning a traced frame with this {value.__class__.__name__}")
        if not isinstance(value, Tensor | np.ndarray | list | tuple) or not (x := operand_of(value)).ndim:
            return [value] * len(names)
        if x.ndim == 1 and x.shape != (len(names),):
            raise located(ValueError(f"{len(names)} columns cannot meet an array of shape {x.shape}"))
        return list(functions.unstack(functions.broadcast_to(x, self.shape), axis=1))

    def _each(self, function: Function, *operands: Any) -> Self:
        columns = zip(self._columns.values(), *map(self._by_column, operands))
        return self._with({name: function(*arguments) for name, arguments in zip(self._columns, columns)})

    def _binary(self, name: str, other: Any, is_reflected: bool = False) -> Self:
        result = self._each(lambda series, operand: series._binary(name, operand, is_reflected), other)
        self._require_own_dtypes(result, name in ("floordiv", "mod"), name)
        return result

    def _require_own_dtypes(self, result: PandasFrame, may_widen: bool, what: str) -> None:
        """pandas keeps columns of one dtype in a block, and may widen all of it for one column's sake."""
        integers = [x for x in self._columns.values() if x._type.kind in "iu" and not x._type.has_mask]
        if (
            may_widen
            and len(integers) > 1
            and any(result._columns[x.name]._type is not x._type for x in integers)
        ):
            refuse(f"{what} that turns several columns of integers into floats")

    def _ufunc(self, ufunc: Function, inputs: tuple[Any, ...]) -> Self:
        if len(inputs) > 1 and not all(isinstance(x.dtype, np.dtype) for x in self._columns.values()):
            refuse(f"{ufunc.__name__} on columns of pandas' own dtypes")
        frame = self
        if len(inputs) > 1:  # it is done on the array, whose columns have one dtype
            common = self._sample().to_numpy().dtype
            if common != np.float64 and len(set(self.dtypes)) > 1:
                refuse(f"{ufunc.__name__} on columns of several narrow dtypes")
            frame = self.astype(common)
        inputs = tuple(frame if x is self else x for x in inputs)
        return frame._each(lambda series, *operands: series._ufunc(ufunc, operands), *inputs)

    def __matmul__(self, other: Any) -> PandasSeries:
        if isinstance(other, TracedTable) or library_of(other) or operand_of(other).ndim != 1:
            refuse("a product of a pandas.DataFrame with anything but a vector")
        return new_series(self.to_numpy() @ operand_of(other), None, self)

    def abs(self) -> Self:
        return abs(self)

    def round(self, decimals: int = 0) -> Self:
        return self._each(lambda series: series.round(decimals) if series._type.kind in "iuf" else series)

    def isna(self) -> Self:
        return self._each(PandasSeries.isna)

    def notna(self) -> Self:
        return ~self.isna()

    isnull, notnull = isna, notna

    def isin(self, values: Any) -> Self:
        if isinstance(values, Mapping):
            return self._each(lambda series: series.isin(values.get(series.name, [])))
        if library_of(values):
            refuse("pandas.DataFrame.isin with a table")
        return self._each(lambda series: series.isin(values))

    def _by_name(self, method: str, given: Any) -> Self:
        if isinstance(given, Mapping | ColumnValues) or type(given) is sys.modules[PANDAS].Series:
            return self._each(lambda x: getattr(x, method)(given[x.name]) if x.name in given.keys() else x)  # noqa: SIM118
        return (
            self._each(lambda x, value: getattr(x, method)(value), given)
            if method == "fillna"
            else self._each(lambda x: x.astype(given))
        )

    def fillna(self, value: Any) -> Self:
        return self._by_name("fillna", value)

    def astype(self, dtype: Any) -> Self:
        self._selected(dtype if isinstance(dtype, Mapping) else ())  # which names one that is absent
        return self._by_name("astype", dtype)

    def clip(self, lower: Any = None, upper: Any = None, *, axis: Any = None) -> Self:
        if axis not in _ACROSS and any(
            np.ndim(x) == 1 for x in (lower, upper) if not isinstance(x, TracedTable | ColumnValues)
        ):
            refuse("pandas.DataFrame.clip with bounds for rows")
        return self._each(PandasSeries.clip, lower, upper)

    def where(self, cond: Any, other: Any = ...) -> Self:
        return self._each(PandasSeries.where, *(x(self) if callable(x) else x for x in (cond, other)))

    def mask(self, cond: Any, other: Any = ...) -> Self:
        return self._each(PandasSeries.mask, *(x(self) if callable(x) else x for x in (cond, other)))

    def _reduce(self, name: str, axis: Any = 0, skipna: bool = True, **options: Any) -> Any:
        if (
            options.keys() - {"ddof"}
            or not skipna
            or axis is None
            or not all(
                isinstance(x.dtype, np.dtype) and x._type.kind in "biuf" for x in self._columns.values()
            )
        ):
            refuse(
                f"pandas.DataFrame.{name} with these arguments, or on columns that are not NumPy's numbers,"
            )
        if axis not in _ACROSS:
            results = [series._reduce(name, **options) for series in self._columns.values()]
            return ColumnValues(list(self._columns), functions.stack(results))
        x = self.to_numpy()
        with on_samples():
            sample = getattr(sys.modules[PANDAS].DataFrame(np.ones((1, 2), x.dtype)), name)(axis=1)
        if name in ("any", "all"):
            result = getattr(functions.where(x != x, name == "all", x != 0), name)(axis=1)
        else:
            options = {"ddof": 1} | options if name in ("std", "var") else {}
            result = getattr(functions, f"nan{name}")(x, axis=1, **options)
        return new_series(result.astype(sample.dtype), None, self)


def _is_list(key: Any) -> bool:
    return isinstance(key, list | np.ndarray | Tensor | sys.modules[PANDAS].Index)


def _labels(key: Any) -> list[Any]:
    return key if isinstance(key, list) else key.tolist()


class _Locator:
    """`frame.loc`, for all rows or those of a mask."""

    def __init__(self, frame: PandasFrame) -> None:
        self._frame = frame

    def __getitem__(self, key: Any) -> Any:
        if not (isinstance(key, tuple) and len(key) == 2 and _is_all(key[0])) or isinstance(key[1], slice):
            refuse("pandas.DataFrame.loc, but for [:, columns],")
        return self._frame[key[1]]

    def __setitem__(self, key: Any, value: Any) -> None:
        if not (isinstance(key, tuple) and len(key) == 2 and isinstance(key[1], str | int)):
            refuse("assigning to pandas.DataFrame.loc, but for [rows, column],")
        (rows, name), frame = key, self._frame
        if name in frame:
            rows = functions.ones(frame._rows.length, bool) if _is_all(rows) else rows
            frame._columns[name]._become(frame[name]._assigned(rows, value))
        elif _is_all(rows):
            frame[name] = value
        else:
            refuse("assigning to some rows of a new column")


def _is_all(rows: Any) -> bool:
    return isinstance(rows, slice) and rows == slice(None)


def _bind() -> None:
    for name in "all any max mean median min std sum var".split():
        setattr(PandasFrame, name, functools.partialmethod(PandasFrame._reduce, name))


_bind()
