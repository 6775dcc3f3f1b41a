"""A traced DataFrame, in what pandas and Polars agree on."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Self

import numpy as np

from .. import functions
from ..errors import located
from ..runtime.codec import is_coded
from ..tensors import Tensor
from .series import TracedSeries
from .traced import Function, Rows, TracedTable, refuse


class TracedFrame(TracedTable):
    __slots__ = ("_columns", "_header")

    def __init__(self, columns: Mapping[Any, TracedSeries], rows: Rows, header: Hashable = None) -> None:
        self._columns: dict[Any, Any] = {name: series._named(name) for name, series in columns.items()}
        self._rows, self._header = rows, header

    @property
    def shape(self) -> tuple[Any, int]:
        return self._rows.length, len(self._columns)

    def pipe(self, function: Function, /, *args: Any, **kwargs: Any) -> Any:
        return function(self, *args, **kwargs)

    def _with(self, columns: Mapping[Any, TracedSeries]) -> Self:
        return type(self)(columns, self._rows, self._header)

    def _become(self, other: TracedFrame) -> None:
        self._columns = other._columns

    def _column(self, name: Any) -> Any:
        if name not in self._columns:
            raise located(
                self._absent(f"there is no column {name!r}; the columns are {list(self._columns)[:30]}")
            )
        return self._columns[name]._named(name)

    def _absent(self, message: str) -> Exception:
        return KeyError(message)

    def _selected(self, names: Iterable[Any]) -> Self:
        names = list(names)
        if any(isinstance(name, bool | np.bool) for name in names) or len(set(names)) < len(names):
            refuse("selecting rows, or one column twice,")
        return self._with({name: self._column(name) for name in names})

    def _matrix(self, dtype: np.dtype) -> Tensor:
        """Return the columns side by side."""
        if dtype.kind == "O" and any(x._type.kind != "O" for x in self._columns.values()):
            kinds = ", ".join(dict.fromkeys(str(x.dtype) for x in self._columns.values()))
            refuse(f"an array of objects, which columns of {kinds} make unless a dtype is given,")
        if not self._columns:
            return functions.zeros(self.shape, dtype)
        columns = [x._without_mask(None if is_coded(dtype) else dtype) for x in self._columns.values()]
        return functions.stack(columns, axis=1).astype(dtype, copy=False)

    def __contains__(self, name: Any) -> bool:
        return name in self._columns
