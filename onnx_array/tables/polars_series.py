"""A traced Series of Polars, where null is not NaN, and NaN is the greatest float and equals itself."""

from __future__ import annotations

import functools
import operator
import sys
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from .. import functions
from ..functions.coded import string_functions
from ..functions.coded.strings import StringTensor
from ..functions.coded.times import TimeTensor
from ..functions.machinery.checks import checked
from ..runtime.codec import STRING
from ..tensors import Tensor
from . import time_fields
from .columns import POLARS, type_of
from .series import Operand, TracedSeries, any_of, family_of, on_samples, three_valued, without_missing
from .traced import COMPARISONS, LOGIC, Function, Proxy, TracedTable, python_operator

_UNITS = {"days": "D", "hours": "h", "minutes": "m", "seconds": "s"}


class PolarsSeries(TracedSeries):
    __slots__ = ()
    _stands_for = "polars.Series"

    @property
    def dt(self) -> Times:
        return Times(self)

    def as_tensor(self) -> Tensor:
        return self.to_numpy()

    def to_numpy(self, *, writable: bool = False) -> Tensor:
        return self._values.copy() if self._type.zone else self._without_mask()

    def len(self) -> Any:
        return self._rows.length

    def alias(self, name: str) -> Self:
        return self._named(name)

    rename = alias

    def clone(self) -> Self:
        return self._named(self._name)

    def _binary(self, name: str, other: Any, is_reflected: bool = False) -> Any:
        if isinstance(other, TracedTable) and not isinstance(other, TracedSeries):
            return NotImplemented
        operand = self._operand(other)
        if isinstance(operand.sample, np.ndarray):
            self._refuse("an array as an operand, unlike a Series,")
        with on_samples():
            sample = python_operator(name, is_reflected)(self._sample(), operand.sample)
        own = self._operand(self)
        return self._apply(sample, name, *((operand, own) if is_reflected else (own, operand)))

    def _apply(self, sample: Any, name: str, left: Operand, right: Operand) -> Self:
        """Apply an operator, one of whose operands we are."""
        a, b, missing = left.values, right.values, any_of([left.missing, right.missing])
        families = {family_of(a), family_of(b)}
        if name in COMPARISONS:
            is_ordered = (
                name not in ("eq", "ne")
                and self._type.kind == "O"
                and self.dtype != sys.modules[POLARS].String
            )
            if len(families) > 1 or is_ordered:
                self._refuse("this comparison")
            return self._result(sample, _compare(name, left, right), missing)
        if name in LOGIC:
            return self._result(
                sample, *three_valued(name, *_cast_like(left, sample), *_cast_like(right, sample))
            )
        if families == {"string"} and name == "add":
            return self._result(sample, string_functions.joined(a, b, STRING), missing)
        if families != {"number"}:
            is_exact = (
                name in ("add", "sub") and families <= {"m", "M"} and a.dtype.name[-4:] == b.dtype.name[-4:]
            )
            if not (
                is_exact
                or (name in ("add", "sub") and families == {"m", "M"} and self._is_whole(left, right))
            ):
                self._refuse(f"the operator {name} with these operands")
            return self._result(sample, python_operator(name)(a, b), missing)
        dtype = type_of(sample).dtype
        if dtype is None or dtype.kind == "b" or (dtype.kind == "f" and name in ("floordiv", "mod")):
            self._refuse(f"the operator {name}")
        a, b = _cast_like(left, sample)[0], _cast_like(right, sample)[0]
        if name in ("floordiv", "mod"):
            missing = any_of([missing, b == 0])
        if name == "pow" and right.missing is not None:
            b = functions.where(right.missing, dtype.type(0), b)
        return self._result(sample, python_operator(name)(a, b), missing)

    def _is_whole(self, left: Operand, right: Operand) -> bool:
        """Whether a constant duration has whole units of our dates, so that no rounding can differ."""
        span = (left if family_of(left.values) == "m" else right).values.known_value()
        unit = np.datetime_data(self._values.dtype)[0]
        return (
            self._type.kind == "M" and span is not None and bool((span.astype(f"m8[{unit}]") == span).all())
        )

    def _is_an_operator(self, ufunc_name: str) -> bool:
        """Polars' own division by 0 gives null, and its bitwise operators promote unlike NumPy's."""
        return self._type.kind not in "iuf" or not ufunc_name.startswith(
            ("floor_divide", "remainder", "bitwise")
        )

    def _ufunc(self, ufunc: Function, inputs: tuple[Any, ...]) -> Self:
        sample, operands = self._on_values(ufunc, inputs)
        values = [operand.values for operand in operands]
        if self._type.kind not in "biuf" and ufunc not in (operator.neg, np.absolute):
            self._refuse(ufunc.__name__)
        if type_of(sample).kind != "b" and self._type.kind in "biuf":
            values = [_cast_like(operand, sample)[0] for operand in operands]
        return self._result(sample, ufunc(*values), any_of(operand.missing for operand in operands))

    def _math_function(self, name: str) -> Self:
        with on_samples():
            sample = getattr(self._sample(), name)()
        if self._type.kind not in "iuf":
            self._refuse(name)
        return self._result(
            sample, getattr(functions, name)(self._values.astype(type_of(sample).dtype)), self._content.mask
        )

    def __abs__(self) -> Self:
        return self._result(self._sample().abs(), abs(self._values), self._content.mask)

    def abs(self) -> Self:
        return self.__abs__()

    def not_(self) -> Self:
        return ~self

    def is_null(self) -> Self:
        return self._result(self._sample().is_null(), self._is_missing())

    def is_not_null(self) -> Self:
        return ~self.is_null()

    def is_nan(self) -> Self:
        return self._result(self._sample().is_nan(), functions.isnan(self._values), self._content.mask)

    def is_not_nan(self) -> Self:
        return ~self.is_nan()

    def is_between(self, lower_bound: Any, upper_bound: Any, closed: str = "both") -> Self:
        if (
            isinstance(lower_bound, str)
            or isinstance(upper_bound, str)
            or closed not in ("both", "left", "right", "none")
        ):
            self._refuse("is_between with these arguments")
        above = self >= lower_bound if closed in ("both", "left") else self > lower_bound
        return above & (self <= upper_bound if closed in ("both", "right") else self < upper_bound)

    def _keys(self, keys: Any, what: str) -> Any:
        if isinstance(keys, TracedTable | Tensor) or any(key != key for key in keys):
            self._refuse(f"{what} with NaN or traced values")
        return self._known(keys)

    def is_in(self, other: Any) -> Self:
        known = self._keys(other, "is_in")
        with on_samples():
            sample, known = self._sample().is_in(other), known.filter(known.is_in(other))
        return self._result(sample, self._positions_in(known) >= 0, self._missing())

    def replace_strict(
        self, old: Any, new: Any = ..., *, default: Any = ..., return_dtype: Any = None
    ) -> Self:
        mapping = old if new is ... else dict(zip(old, new, strict=True))
        if not isinstance(mapping, Mapping) or isinstance(default, TracedTable | Tensor):
            self._refuse("replace_strict with these arguments")
        known = self._keys(mapping, "replace_strict")
        options = {"return_dtype": return_dtype} | ({} if default is ... else {"default": default})
        with on_samples():
            table = known.extend_constant(None, 1).replace_strict(mapping, **options)
            table = table.clone().append(
                sys.modules[POLARS].Series([None if default is ... else default], dtype=table.dtype)
            )
        positions = functions.where(self._is_missing(), len(known), self._positions_in(known))
        if default is ...:
            message = f"replace_strict has no entry for a value of the column {self._name!r}"
            positions = checked(positions, positions >= 0, message)
        return self._taken(table, positions)

    def zip_with(self, mask: Any, other: Any) -> Self:
        condition, operand = self._operand(mask), self._operand(other)
        with on_samples():
            sample = self._sample().zip_with(condition.sample, operand.sample)
        return self._chosen(sample, is_true(condition), operand)

    def fill_null(self, value: Any) -> Self:
        operand = self._operand(value)
        with on_samples():
            sample = self._sample(is_missing=True).fill_null(operand.sample)
        filled = self._chosen(sample, ~self._is_missing(), operand)
        return filled._result(sample, filled._values) if operand.missing is None else filled

    def fill_nan(self, value: Any) -> Self:
        operand = self._operand(value)
        with on_samples():
            sample = self._sample().fill_nan(operand.sample)
        return self._chosen(sample, ~is_true(self._operand(self.is_nan())), operand)

    def clip(self, lower_bound: Any = None, upper_bound: Any = None) -> Self:
        bounds = [x for x in (lower_bound, upper_bound) if x is not None]
        if (
            self._type.kind not in "iuf"
            or not all(isinstance(x, int | float | np.number) and x == x for x in bounds)
            or bounds != sorted(bounds)
        ):
            self._refuse("clip with these bounds")
        with on_samples():
            sample = self._sample().clip(lower_bound, upper_bound)
        ends = (None if x is None else self._values.dtype.type(x) for x in (lower_bound, upper_bound))
        return self._result(sample, functions.clip(self._values, *ends), self._content.mask)

    def cast(self, dtype: Any) -> Self:
        with on_samples():
            sample = self._sample().clear().cast(dtype)
        own, values = self._type, self._values
        new: Any = type_of(sample)
        if new is own or (own.kind == new.kind == "O" and new.categories is None):
            return self._result(sample, values, self._content.mask)
        if not (
            {own.kind, new.kind} <= set("biuf")
            or (own.kind == new.kind == "M" and own.zone == new.zone is None)
        ):
            self._refuse(f"a cast to {dtype}")
        if new.kind in "iu" and not np.can_cast(values.dtype, new.dtype):
            limits = np.iinfo(new.dtype)
            whole = functions.trunc(values).astype(np.float64) if own.kind == "f" else values
            fits = (whole >= limits.min) & (whole < limits.max + 1)
            values = checked(
                values,
                fits | self._is_missing(),
                f"the column {self._name!r} has a value that {dtype} cannot hold",
            )
        return self._result(sample, values, self._content.mask)

    def null_count(self) -> Tensor:
        return self._is_missing().sum()

    def _reduce(self, name: str, ddof: int = 1) -> Tensor:
        """It gives a NumPy scalar of 64 bits, where Polars gives a Python number."""
        if self._type.dtype not in (np.int64, np.float64):
            self._refuse(name)
        series = self.fill_nan(None) if name in ("min", "max") and self._type.kind == "f" else self
        dtype = self._values.dtype if name in ("sum", "min", "max") else np.dtype(np.float64)
        return series._statistic(name, dtype, ddof if name in ("std", "var") else 0)


def is_true(condition: Operand) -> Tensor:
    return condition.values if condition.missing is None else condition.values & ~condition.missing


def _cast_like(operand: Operand, sample: Any) -> tuple[Tensor, Tensor | None]:
    """Return an operand's values in the dtype of the result, and its mask."""
    return functions.asarray(operand.values).astype(type_of(sample).dtype), operand.missing


def _compare(name: str, left: Operand, right: Operand) -> Tensor:
    a, b, function = left.values, right.values, python_operator(name)
    if isinstance(a, StringTensor | TimeTensor):
        return function(without_missing(a), without_missing(b))
    a_is_nan, b_is_nan = functions.asarray(a != a), functions.asarray(b != b)
    return functions.where(a_is_nan | b_is_nan, function(a_is_nan, b_is_nan), function(a, b))


class Times(Proxy):
    __slots__ = ("_series",)
    _stands_for = "polars.Series.dt"

    def __init__(self, series: PolarsSeries) -> None:
        self._series = series

    def _native(self) -> Any:
        return self._series._sample().dt

    def _field(self, name: str) -> PolarsSeries:
        with on_samples():
            series, sample = self._series, getattr(self._native(), name)()
        values = time_fields.date_field(series, name.replace("ordinal_day", "day_of_year"))
        return series._result(sample, values + 1 if name == "weekday" else values, series._missing())

    def _total(self, unit: str) -> PolarsSeries:
        with on_samples():
            series, sample = self._series, getattr(self._native(), f"total_{unit}")()
        whole = time_fields.count(abs(series._values), _UNITS[unit])  # rounded towards zero
        return series._result(sample, functions.sign(series._values.codes) * whole, series._missing())


def _bind() -> None:
    for name in "year quarter month day ordinal_day weekday hour minute second".split():
        setattr(Times, name, functools.partialmethod(Times._field, name))
    for unit in _UNITS:
        setattr(Times, f"total_{unit}", functools.partialmethod(Times._total, unit))
    for name in "ceil cos exp floor log log10 log1p sin sqrt tan tanh".split():
        setattr(PolarsSeries, name, functools.partialmethod(PolarsSeries._math_function, name))
    for name in "max mean min std sum var".split():
        setattr(PolarsSeries, name, functools.partialmethod(PolarsSeries._reduce, name))


_bind()
