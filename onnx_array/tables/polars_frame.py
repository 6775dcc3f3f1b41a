"""A traced DataFrame of Polars."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from .. import functions
from ..functions.coded.conversion import operand_of
from ..functions.coded.strings import StringTensor
from ..tensors import Tensor
from .columns import POLARS, library_of
from .frames import TracedFrame
from .polars_expressions import Evaluation
from .polars_series import PolarsSeries
from .series import on_samples
from .traced import COMPARISONS, Function, TracedTable, refuse


def new_series(value: Any, name: str, like: TracedTable) -> PolarsSeries:
    """Return the column with these rows that Polars makes of a Series or an array."""
    if isinstance(value, PolarsSeries):
        like._require_same_rows(value)
        return value.alias(name)
    if library_of(value) or not isinstance(value, Tensor | np.ndarray) or value.ndim != 1:
        refuse(f"making a column of this {value.__class__.__name__}")
    x = functions.reshape(operand_of(value), (like._rows.length,))
    sample = sys.modules[POLARS].Series(name, ["a"] if isinstance(x, StringTensor) else np.ones(1, x.dtype))
    return PolarsSeries._blank(name, like._rows)._result(sample, x.copy())


class PolarsFrame(TracedFrame):
    __slots__ = ()
    _stands_for = "polars.DataFrame"

    @property
    def columns(self) -> list[str]:
        return list(self._columns)

    @property
    def schema(self) -> Any:
        return sys.modules[POLARS].Schema({name: series.dtype for name, series in self._columns.items()})

    @property
    def dtypes(self) -> list[Any]:
        return self.schema.dtypes()

    @property
    def height(self) -> Any:
        return self._rows.length

    @property
    def width(self) -> int:
        return len(self._columns)

    def _sample(self) -> Any:
        return sys.modules[POLARS].DataFrame(schema=self.schema)

    def _absent(self, message: str) -> Exception:
        return sys.modules[POLARS].exceptions.ColumnNotFoundError(message)

    def __iter__(self) -> Iterator[PolarsSeries]:
        return map(self._column, list(self._columns))

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            return self._column(key)
        if not (isinstance(key, list | tuple) and key and all(isinstance(name, str) for name in key)):
            refuse("selecting rows of a polars.DataFrame")
        return self._selected(key)

    def get_column(self, name: str) -> PolarsSeries:
        return self._column(name)

    def clone(self) -> Self:
        return self._with(self._columns)

    def drop(self, *columns: Any, strict: bool = True) -> Self:
        with on_samples():
            return self._selected(self._sample().drop(*columns, strict=strict).columns)

    def rename(self, mapping: Any) -> Self:
        with on_samples():
            return self._with(dict(zip(self._sample().rename(mapping).columns, self._columns.values())))

    def _evaluated(self, positional: tuple[Any, ...], named: dict[str, Any]) -> dict[str, PolarsSeries]:
        polars, results = sys.modules[POLARS], []
        evaluation = Evaluation(self._columns, self._sample(), self._rows)
        if len(positional) == 1 and isinstance(positional[0], list | tuple | Iterator):
            positional = tuple(positional[0])
        for name, value in (*((None, value) for value in positional), *named.items()):
            if isinstance(value, str | bool | int | float):
                value = polars.col(value) if isinstance(value, str) else polars.lit(value)
            if type(value) is not PolarsSeries and isinstance(value, polars.Expr):
                results += evaluation.of(value if name is None else value.alias(name))
            else:
                results.append(
                    new_series(value, getattr(value, "name", "literal") if name is None else name, self)
                )
        if len({series.name for series in results}) < len(results):
            refuse("giving two columns one name")
        return {series.name: series for series in results}

    def with_columns(self, *exprs: Any, **named_exprs: Any) -> Self:
        return self._with(self._columns | self._evaluated(exprs, named_exprs))

    def select(self, *exprs: Any, **named_exprs: Any) -> Self:
        exprs = (
            tuple(exprs[0]) if len(exprs) == 1 and isinstance(exprs[0], list | tuple | Iterator) else exprs
        )
        if not any(map(self._has_every_row, (*exprs, *named_exprs.values()))):
            refuse("a select of nothing but constants and aggregates")
        return self._with(self._evaluated(exprs, named_exprs))

    def _has_every_row(self, value: Any) -> bool:
        if type(value) is not PolarsSeries and isinstance(value, sys.modules[POLARS].Expr):
            with on_samples():
                return self._sample().select(value).height == 0
        return not isinstance(value, int | float)

    def as_tensor(self) -> Tensor:
        return self.to_numpy()

    def to_numpy(self) -> Tensor:
        with on_samples():
            dtype = self._sample().to_numpy().dtype
        masks = [series._content.mask for series in self if series._content.mask is not None]
        if any(series._type.kind in "mM" for series in self) and len(set(self.dtypes)) > 1:
            refuse("an array of times and other values")
        if any(series._type.kind == "b" and series._content.mask is not None for series in self):
            refuse("an array of bools that may be null")
        if dtype.kind not in "iu" or not masks:
            return self._matrix(dtype)
        is_wide, check = self._rows.guesses.widens(functions.stack(masks))
        if is_wide:
            return check(self._matrix(np.result_type(dtype, np.float32)))
        return check(functions.stack([series._values for series in self], axis=1).astype(dtype))

    def fill_null(self, value: Any) -> Self:
        if not isinstance(value, int | float) or any(series._type.kind not in "iuf" for series in self):
            refuse("polars.DataFrame.fill_null, but for numbers,")
        return self._with({series.name: series.fill_null(value) for series in self})

    def fill_nan(self, value: Any) -> Self:
        return self._with({x.name: x.fill_nan(value) if x._type.kind == "f" else x for x in self})

    def _binary(self, name: str, other: Any, is_reflected: bool = False) -> Self:
        is_alike = isinstance(other, PolarsFrame) and other.columns == self.columns
        if not (
            is_alike or isinstance(other, int | float) or (name in COMPARISONS and isinstance(other, str))
        ):
            refuse(f"the operator {name} between a polars.DataFrame and this {other.__class__.__name__}")
        with on_samples():
            function = getattr(self._sample(), f"__{'r' * is_reflected}{name}__")
            sample = function(other._sample() if is_alike else other)
        result = {}
        for series in self:
            operands = [series._operand(series), series._operand(other[series.name] if is_alike else other)]
            result[series.name] = series._apply(
                sample[series.name], name, *operands[:: -1 if is_reflected else 1]
            )
        return self._with(result)

    def _ufunc(self, ufunc: Function, inputs: tuple[Any, ...]) -> Tensor:
        """NumPy takes the frame for an array."""
        if not isinstance(ufunc, np.ufunc):
            refuse(f"{ufunc.__name__} of a polars.DataFrame")
        return ufunc(*(x.as_tensor() if isinstance(x, TracedTable) else x for x in inputs))
