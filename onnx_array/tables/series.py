"""A traced Series, in what pandas and Polars agree on.

Each operation is first done by the library itself, on a Series of one row. That gives the result's dtype and
name, or the library's own error. Only the values are ours.
"""

from __future__ import annotations

import contextlib
import datetime
import functools
import operator
import warnings
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, NoReturn, Self

import numpy as np

from .. import functions
from ..errors import located
from ..functions.coded.conversion import operand_like, operand_of
from ..functions.coded.strings import StringTensor
from ..functions.coded.times import TimeTensor
from ..functions.machinery.checks import checked
from ..graph import primitives as p
from ..runtime import codec
from ..tensors import Tensor
from ..tensors.numbers import Dim, TracedFloat
from .columns import ColumnType, library_of, type_of, values_of
from .lookup import positions_among
from .traced import Function, Rows, TracedTable, python_operator, refuse


class Content(NamedTuple):
    """The values of a Series. It is immutable, so its identity tells whether an argument was changed."""

    type: ColumnType
    tensor: Tensor | None
    """None if no tensor can hold the values, which can then only be passed on."""
    mask: Tensor | None = None
    """Which values are missing, for a type that has a mask. None says that none is."""


class Operand(NamedTuple):
    sample: Any
    values: Any
    missing: Tensor | None = None
    is_nothing: bool = False
    """Whether it is the scalar None, NA or NaT. Its values are then any that fit."""


def any_of(masks: Iterable[Tensor | None]) -> Tensor | None:
    given = [mask for mask in masks if mask is not None]
    return functools.reduce(operator.or_, given) if given else None


@contextlib.contextmanager
def on_samples() -> Iterator[None]:
    """The library's errors name the user's line, and its warnings about our made-up values are dropped."""
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            yield
    except Exception as error:
        located(error)
        raise


class TracedSeries(TracedTable):
    __slots__ = ("_content", "_name")

    def __init__(self, content: Content, name: Any, rows: Rows) -> None:
        self._content, self._name, self._rows = content, name, rows

    @classmethod
    def _blank(cls, name: Any, rows: Rows) -> Self:
        """Return a Series without content, which serves only to make others with these rows."""
        return cls(Content(None, None), name, rows)  # type: ignore[arg-type]

    @property
    def name(self) -> Any:
        return self._name

    @property
    def dtype(self) -> Any:
        return self._type.native

    @property
    def shape(self) -> tuple[Any]:
        return (self._rows.length,)

    @property
    def _type(self) -> ColumnType:
        return self._content.type

    @property
    def _values(self) -> Any:
        if self._content.tensor is None:
            refuse(f"reading the column {self._name!r}, whose dtype is {self.dtype},")
        return self._content.tensor

    def _missing(self) -> Tensor | None:
        if isinstance(self._values, StringTensor | TimeTensor):
            return self._values.is_missing()
        return (
            functions.isnan(self._values)
            if self._type.kind in "fc" and not self._type.has_mask
            else self._content.mask
        )

    def _is_missing(self) -> Tensor:
        missing = self._missing()
        return self._along_rows(functions.asarray(False)) if missing is None else missing

    def _sample(self, is_missing: bool = False) -> Any:
        self._values  # noqa: B018  # it refuses a dtype that no tensor can hold
        return self._type.sample(self._name, is_missing)

    def _named(self, name: Any) -> Self:
        return type(self)(self._content, name, self._rows)

    def _become(self, other: TracedSeries) -> None:
        self._content = other._content

    def _refuse(self, what: str) -> NoReturn:
        refuse(f"{what} on the {self.dtype} column {self._name!r}")

    def _result(self, sample: Any, values: Any, missing: Tensor | None = None) -> Self:
        """Return the Series of these values that has the dtype and name of `sample`."""
        type_, values = type_of(sample), operand_of(values)
        if type_.dtype is None or (type_.kind == "O") != isinstance(values, StringTensor):
            self._refuse(f"an operation that gives {sample.dtype}")
        values = self._along_rows(values.astype(type_.dtype, copy=False))
        if missing is not None and not type_.has_mask:
            assert type_.kind not in "biu"
            filler = operand_like(type_.missing_value, type_.dtype) if codec.is_coded(type_.dtype) else np.nan
            values, missing = functions.where(missing, filler, values), None
        return type(self)(
            Content(type_, values, None if missing is None else self._along_rows(missing)),
            sample.name,
            self._rows,
        )

    def _operand(self, other: Any) -> Operand:
        if isinstance(other, TracedSeries):
            self._require_same_rows(other)
            return Operand(other._sample(), other._values, other._missing())
        if library_of(other) or isinstance(other, TracedTable):
            refuse(f"aligning a traced Series with a {other.__class__.__name__} that is not one")
        if type(other) in (Dim, TracedFloat):
            if self._type.dtype not in (np.float64, np.int64):  # whether it fits would matter
                other = other.specialise()
                return Operand(other, other)
            return Operand(1 if type(other) is Dim else 0.5, other)
        if isinstance(other, Tensor | np.ndarray | list | tuple):
            return self._array_operand(operand_of(other))
        return self._scalar_operand(other)

    def _array_operand(self, x: Tensor) -> Operand:
        if x.ndim > 1:
            self._refuse(f"an operand with {x.ndim} axes")
        sample = np.array(["a" if isinstance(x, StringTensor) else 1], x.dtype)
        missing = x.is_missing() if isinstance(x, StringTensor | TimeTensor) else None
        if x.ndim:
            x = functions.reshape(x, self.shape)  # a table does not broadcast one row
        return Operand(sample if x.ndim else sample[0], x.copy(), missing)

    def _scalar_operand(self, value: Any) -> Operand:
        if (
            value is None
            or value is self._type.missing_value
            or type(value).__name__ in ("NAType", "NaTType")
        ):
            return Operand(value, self._values, functions.asarray(True), is_nothing=True)
        if isinstance(value, datetime.date | datetime.timedelta | np.datetime64 | np.timedelta64):
            time = operand_of(_as_numpy_time(value))
            return Operand(value, time, time.is_missing())
        if isinstance(value, str):
            return Operand(value, operand_like(value, codec.STRING))
        if not isinstance(value, int | float | complex | np.number | np.bool):
            self._refuse(f"an operand of type {type(value).__name__}")
        return Operand(value, value)

    def _positions_in(self, known: Any) -> Tensor:
        """Return the position of each value in a real Series of distinct values of this type, or -1."""
        keys, values = values_of(known)[0], self._values
        if isinstance(values, StringTensor):
            return values.positions_in(codec.encode(keys).tolist())
        if isinstance(values, TimeTensor):
            keys, values = codec.encode(keys), values.codes
        positions, mask = positions_among(keys, values), self._content.mask
        return positions if mask is None else functions.where(mask, -1, positions)

    def _known(self, keys: Iterable[Any]) -> Any:
        """Return, as a real Series, those of the keys that a value of this type can equal."""
        dtype, kept = self._values.dtype, {}
        for key in keys:
            if dtype.kind == "O":
                categories = self._type.categories
                is_possible = isinstance(key, str) and (categories is None or key in categories)
                kept.update({key: key} if is_possible else {})
            elif dtype.kind in "mM":
                if self._type.zone or not isinstance(key, datetime.date | datetime.timedelta | np.generic):
                    self._refuse(f"looking for {key!r}")
                time = _as_numpy_time(key).astype(dtype)
                kept.update({time: time} if not np.isnat(time) else {})
            elif isinstance(key, int | float | np.integer | np.floating | np.bool) and key == key:
                with on_samples():
                    number = np.array(key).astype(dtype)[()]
                if self._type.categories is None or number in self._type.categories:
                    kept[number] = number
            elif isinstance(key, Tensor | Dim | TracedFloat):
                self._refuse("looking for a traced value")
        return self._type.series(np.array(list(kept.values()), dtype), name=self._name)

    def _taken(self, table: Any, positions: Tensor) -> Self:
        """Return the rows of a real Series at these positions."""
        values, mask = values_of(table)
        missing = None if mask is None else functions.asarray(mask)[positions]
        return self._result(table, operand_of(values)[positions], missing)

    def _chosen(self, sample: Any, keeps: Tensor, other: Operand) -> Self:
        """Return our own values where `keeps` holds, and the other's elsewhere."""
        dtype, own = type_of(sample).dtype, self._values
        if dtype is None or (dtype.kind != own.dtype.kind and codec.is_coded(dtype)):
            self._refuse(f"choosing values of {sample.dtype}")
        if isinstance(own, TimeTensor | StringTensor) and not isinstance(other.values, type(own)):
            if other.sample == other.sample:
                self._refuse(f"filling in {other.sample!r}")
            other = Operand(other.sample, own, functions.asarray(True), is_nothing=True)  # a NaN
        missing = other.missing
        if type_of(sample).has_mask and (missing is not None or self._content.mask is not None):
            missing = functions.where(keeps, self._is_missing(), False if missing is None else missing)
        elif missing is not None:
            is_kept_as_it_is = sample.dtype == object and not other.is_nothing
            missing = None if is_kept_as_it_is else ~keeps & missing
        if isinstance(other.values, StringTensor) != isinstance(own, StringTensor):
            self._refuse("mixing strings and numbers")
        values = functions.where(keeps, own.astype(dtype), functions.asarray(other.values).astype(dtype))
        return self._result(sample, values, missing)

    def _without_mask(self, dtype: Any = None) -> Tensor:
        """Return the values as NumPy has them, in which a missing number makes floats."""
        values, mask = self._values, self._content.mask
        if self._type.zone or (self._type.kind in "mM" and not codec.is_coded(np.dtype(dtype or object))):
            self._refuse("a conversion to numbers, or without the time zone,")
        if mask is None:
            return values.copy() if dtype is None else values.astype(dtype)
        if values.dtype.kind == "f" or (dtype is not None and np.dtype(dtype).kind == "f"):
            return functions.where(mask, np.nan, values.astype(dtype or values.dtype))
        if values.dtype.kind == "b" or dtype is not None:
            return self._unless_missing(
                values.astype(dtype or values.dtype), "become an array of bools or integers"
            )
        is_wide, check = self._rows.guesses.widens(mask)
        return check(
            functions.where(mask, np.nan, values.astype(self._wide_dtype())) if is_wide else values.copy()
        )

    def _wide_dtype(self) -> np.dtype:
        with on_samples():
            return np.asarray(self._sample(is_missing=True)).dtype

    def _unless_missing(self, x: Tensor, action: str) -> Tensor:
        missing = self._missing()
        message = f"the column {self._name!r} has missing values, so it cannot {action}"
        return x if missing is None else checked(x, ~missing, message)

    def _on_values(self, function: Function, inputs: tuple[Any, ...]) -> tuple[Any, list[Operand]]:
        """Return the sample that a function of NumPy's gives, and its operands."""
        operands = list(map(self._operand, inputs))
        with on_samples():
            return function(*(operand.sample for operand in operands)), operands

    def _present(self) -> tuple[Tensor, Tensor]:
        """Return which values a reduction counts, and how many those are."""
        if self._type.kind not in "biuf" or self._type.categories is not None:
            self._refuse("this reduction")
        is_present = ~self._is_missing()
        return is_present, is_present.sum()

    def _statistic(self, name: str, dtype: np.dtype, ddof: int = 0) -> Tensor:
        """Reduce the values that are present. Without enough of them, the result is NaN or an error."""
        is_present, count = self._present()
        values = self._values.astype(dtype if name in ("sum", "min", "max") else np.float64)
        if name == "sum":
            return functions.where(is_present, values, dtype.type(0)).sum(dtype=dtype)
        if name in ("min", "max"):
            loser = p.identity(p.minimum if name == "min" else p.maximum, dtype)
            result = getattr(values, name)(where=is_present, initial=dtype.type(loser))
        elif name == "median":
            result = functions.nanmedian(
                functions.append(functions.where(is_present, values, np.nan), np.nan)
            )
        else:
            result = functions.where(is_present, values, 0).sum() / count
            if name != "mean":
                result = functions.where(is_present, (values - result) ** 2, 0).sum() / (count - ddof)
                result = functions.sqrt(result) if name == "std" else result
        if dtype.kind == "f" and not self._type.has_mask:
            return functions.where(count > ddof, result, np.nan).astype(dtype)[()]
        message = f"the column {self._name!r} has too few values for its {name} to be a number"
        return checked(result.astype(dtype), count > ddof, message)

    def __iter__(self) -> NoReturn:
        self._refuse("iterating")

    def __contains__(self, item: Any) -> NoReturn:
        self._refuse("`in`")

    def __getitem__(self, key: Any) -> NoReturn:
        self._refuse("selecting rows")


def _as_numpy_time(value: Any) -> np.datetime64 | np.timedelta64:
    if isinstance(value, np.datetime64 | np.timedelta64):
        return value
    if hasattr(value, "asm8"):  # pandas' own, which may have nanoseconds
        return value.asm8
    if isinstance(value, datetime.timedelta):
        return np.timedelta64(value)
    is_aware = isinstance(value, datetime.datetime) and value.tzinfo is not None
    return np.datetime64(value.astimezone(datetime.UTC).replace(tzinfo=None) if is_aware else value)


def three_valued(
    name: str, a: Tensor, a_missing: Tensor | None, b: Tensor, b_missing: Tensor | None
) -> tuple[Tensor, Tensor | None]:
    """Return `a & b`, `a | b` or `a ^ b` and its mask. Among bools, one operand may settle the answer."""
    result, missing = python_operator(name)(a, b), any_of([a_missing, b_missing])
    if missing is None or name == "xor" or result.dtype != bool:
        return result, missing
    settles = [
        (x == (name == "or")) & (True if gap is None else ~gap) for x, gap in ((a, a_missing), (b, b_missing))
    ]
    return result, missing & ~(settles[0] | settles[1])


def family_of(value: Any) -> str:
    """Return which values this one can be compared with."""
    if isinstance(value, StringTensor):
        return "string"
    return value.dtype.kind if isinstance(value, TimeTensor) else "number"


def without_missing(x: Any) -> Any:
    """Treat the markers of missing strings as ordinary strings, for a result that a mask will cover there."""
    return StringTensor(x.codes, np.dtype("U1"), x.pool) if isinstance(x, StringTensor) else x
