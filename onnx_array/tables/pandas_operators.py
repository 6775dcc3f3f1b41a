"""The operators and ufuncs of a traced pandas Series."""

from __future__ import annotations

import operator
from typing import Any, Self

import numpy as np

from .. import functions
from ..functions.coded import string_functions
from ..functions.coded.strings import StringTensor
from ..functions.coded.times import TimeTensor
from ..runtime.codec import STRING
from ..tensors import Tensor
from .columns import type_of
from .series import Operand, TracedSeries, any_of, family_of, on_samples, three_valued, without_missing
from .traced import COMPARISONS, LOGIC, Function, TracedTable, python_operator


class Operators(TracedSeries):
    __slots__ = ()

    def _binary(self, name: str, other: Any, is_reflected: bool = False) -> Any:
        if isinstance(other, TracedTable) and not isinstance(other, TracedSeries):
            return NotImplemented
        operand, function = self._operand(other), python_operator(name, is_reflected)
        is_categorical = self._type.categories is not None
        if is_categorical and name not in ("eq", "ne") and np.isscalar(other):
            return self._by_category(lambda series: function(series, other))
        with on_samples():
            sample = function(self._sample(), operand.sample)
        if is_categorical and name not in ("eq", "ne"):
            self._refuse(f"the operator {name}")
        if name in COMPARISONS:
            return self._compare(sample, function, operand, is_true_if_missing=name == "ne")
        if name in LOGIC:
            return self._combine(sample, name, operand)
        if self._type.kind == "O":
            return self._add_strings(sample, name, operand, is_reflected)
        return self._calculate(sample, name, operand, is_reflected)

    def _compare(self, sample: Any, function: Function, other: Operand, is_true_if_missing: bool) -> Self:
        own, theirs = self._values, other.values
        missing = any_of([self._missing(), other.missing])
        is_with_nothing = other.is_nothing or (type(other.sample) is float and other.sample != other.sample)
        if isinstance(own, TimeTensor) and isinstance(other.sample, str) and not self._type.zone:
            theirs = self._parsed(other.sample).asm8
        elif family_of(own) != family_of(theirs) or (is_with_nothing and type_of(sample).has_mask):
            self._refuse(f"a comparison with {other.sample!r}")
        result = function(without_missing(own), without_missing(theirs))
        if type_of(sample).has_mask:
            return self._result(sample, result, missing)
        return self._result(
            sample, result if missing is None else functions.where(missing, is_true_if_missing, result)
        )

    def _combine(self, sample: Any, name: str, other: Operand) -> Self:
        theirs = functions.asarray(other.values)
        if self._type.kind != theirs.dtype.kind or self._type.kind not in "biu":
            self._refuse(f"`{name}` with {theirs.dtype}")
        result, missing = three_valued(name, self._values, self._missing(), theirs, other.missing)
        if missing is not None and not type_of(sample).has_mask:
            self._refuse(f"`{name}` with missing values")
        return self._result(sample, result, missing)

    def _add_strings(self, sample: Any, name: str, other: Operand, is_reflected: bool) -> Self:
        if name != "add" or not isinstance(other.values, StringTensor):
            self._refuse(f"the operator {name}")
        a, b = (other.values, self._values) if is_reflected else (self._values, other.values)
        return self._result(
            sample, string_functions.joined(a, b, STRING), any_of([self._missing(), other.missing])
        )

    def _calculate(self, sample: Any, name: str, other: Operand, is_reflected: bool) -> Self:
        type_, own = type_of(sample), self._operand(self)
        is_arrow = type(sample.dtype).__name__ == "ArrowDtype"
        if type_.kind in ("", "O") or (is_arrow and name in ("floordiv", "mod", "pow")):
            self._refuse(f"the operator {name}")
        left, right = (other, own) if is_reflected else (own, other)
        a, b, function = left.values, right.values, python_operator(name)
        missing = any_of([left.missing, right.missing])
        if isinstance(a, TimeTensor) or isinstance(b, TimeTensor):
            if name in ("mod", "pow") or is_arrow or self._type.has_mask:
                self._refuse(f"the operator {name}")
            return (self._widened if type_.kind == "i" else self._result)(sample, function(a, b), missing)
        if not type_.has_mask:  # NaN spreads by itself, but for 1 ** NaN
            a, b = (np.nan if x.is_nothing else x.values for x in (left, right))
            missing = None
        if name in ("floordiv", "mod"):
            return self._divide(sample, name, left, right, missing)
        a, b = (x.astype(type_.dtype) if isinstance(x, Tensor | np.generic) else x for x in (a, b))
        if name == "pow" and type_.has_mask:
            missing = _missing_power(left, right)
            b = b if right.missing is None else functions.where(right.missing, 0, b)
        return self._masked(sample, function(a, b), missing)

    def _divide(self, sample: Any, name: str, left: Operand, right: Operand, missing: Tensor | None) -> Self:
        """For `//` and `%`, a divisor of 0 may turn the whole result into float64."""
        function, dtype = python_operator(name), type_of(sample).dtype
        with on_samples():
            zero = right.sample ^ right.sample if np.asarray(right.sample).dtype == bool else right.sample * 0
            wide = function(left.sample, zero)
        a, b = (
            x.astype(dtype) if isinstance(x, Tensor | np.generic) else x for x in (left.values, right.values)
        )
        if left.is_nothing or right.is_nothing:
            self._refuse(f"the operator {name} with a missing value")
        if wide.dtype == sample.dtype:
            return self._masked(sample, function(a, b), missing)
        is_zero = self._along_rows(functions.asarray(b) == 0)
        is_wide, check = self._rows.guesses.widens(
            is_zero if right.missing is None else is_zero & ~right.missing
        )
        if not is_wide:
            return self._masked(sample, check(function(a, b)), missing)
        by_zero = functions.asarray(a).astype(float) / b if name == "floordiv" else np.nan
        return self._masked(wide, check(functions.where(is_zero, by_zero, function(a, b))), missing)

    def _masked(self, sample: Any, values: Tensor, missing: Tensor | None) -> Self:
        if values.dtype.kind == "f" and type_of(sample).has_mask and _takes_nan_for_missing(sample):
            missing = any_of([missing, functions.isnan(values)])
        return self._result(sample, values, missing)

    def _widened(self, sample: Any, integers: Tensor, missing: Tensor | None) -> Self:
        """Return integers, or floats if some are missing and `sample` has no other way to say so."""
        if missing is None or type_of(sample).has_mask:
            return self._result(sample, integers, missing)
        is_wide, check = self._rows.guesses.widens(self._along_rows(missing))
        return (
            self._result(sample.astype(float), check(integers), missing)
            if is_wide
            else self._result(sample, check(integers))
        )

    def _ufunc(self, ufunc: Function, inputs: tuple[Any, ...]) -> Self:
        is_about_gaps = ufunc.__name__ in ("isnan", "isinf", "isfinite") and self._is_arrow()
        if self._type.kind == "O" or self._type.categories is not None or is_about_gaps:
            self._refuse(ufunc.__name__)
        sample, operands = self._on_values(ufunc, inputs)
        if ufunc is operator.neg and self._type.kind == "b":
            ufunc = operator.invert
        values = ufunc(*(operand.values for operand in operands))
        missing = any_of(operand.missing for operand in operands)
        if type_of(sample).has_mask:
            return self._masked(sample, values, missing)
        if not all(isinstance(x.dtype, np.dtype) for x in inputs if isinstance(x, TracedSeries)):
            self._refuse(ufunc.__name__)
        return self._result(sample, values)


def _missing_power(base: Operand, exponent: Operand) -> Tensor | None:
    """1 to any power is 1, and so is anything to the power 0, even a missing value."""
    if (missing := any_of([base.missing, exponent.missing])) is None:
        return None
    for operand, value in ((base, 1), (exponent, 0)):
        settles = functions.asarray(operand.values) == value
        missing = missing & ~(settles if operand.missing is None else settles & ~operand.missing)
    return missing


def _takes_nan_for_missing(sample: Any) -> bool:
    with on_samples():
        return bool(((sample * 0) / 0.0).isna().iloc[0])
