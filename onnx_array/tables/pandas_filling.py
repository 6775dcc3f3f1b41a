"""The methods of a traced pandas Series that replace some of its values."""

from __future__ import annotations

import operator
import sys
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from .. import functions
from ..functions.machinery.checks import checked
from ..tensors import Tensor
from .columns import PANDAS, library_of, type_of
from .series import Operand, TracedSeries, family_of, on_samples
from .traced import TracedTable


def _downcasts() -> bool:
    """Whether `where` turns a widened result into integers if it has no fraction, as before pandas 3."""
    series = sys.modules[PANDAS].Series
    with on_samples():
        return series([1, 2]).where([True, False], series([0.5, 3.0])).dtype.kind == "i"


class Filling(TracedSeries):
    __slots__ = ()

    def where(self, cond: Any, other: Any = ...) -> Self:
        return self._keep(self._condition(cond, False), other)

    def mask(self, cond: Any, other: Any = ...) -> Self:
        return self._keep(~self._condition(cond, True), other)

    def _condition(self, cond: Any, if_missing: bool) -> Tensor:
        operand = self._operand(cond(self) if callable(cond) else cond)
        if not isinstance(operand.values, Tensor) or operand.values.dtype != bool or not operand.values.ndim:
            self._refuse("a condition that is not a column of bools")
        return (
            operand.values
            if operand.missing is None
            else functions.where(operand.missing, if_missing, operand.values)
        )

    def _keep(self, keeps: Tensor, other: Any) -> Self:
        """`where`. The dtype widens only if a value is replaced by one that it cannot hold."""
        if other is ...:
            other = None if self._type.kind in "mM" else self._type.missing_value
        other = other(self) if callable(other) else other
        if self._type.kind in "mM" and not self._type.zone:
            other = self._parsed(other) if isinstance(other, str) else other
        operand, own = self._operand(other), self._sample()
        is_traced = isinstance(other, TracedTable | Tensor | np.ndarray | list | tuple)
        if is_traced and self._type.kind in "biuf" and family_of(operand.values) == "number":
            return self._keep_numbers(keeps, operand)
        if is_traced and self._type.categories is not None and getattr(other, "dtype", None) != self.dtype:
            self._refuse("filling in from another column")
        with on_samples():
            sample = own.where(np.array([False]), operand.sample)
        if sample.dtype == object and other is None and self.dtype == object:
            operand = self._operand(functions.asarray(None))
        elif isinstance(other, float) and other != other and self._type.has_mask:
            operand = self._operand(None)
        if sample.dtype == own.dtype:
            return self._chosen(own, keeps, operand)
        if sample.dtype == object:
            self._refuse(f"filling in {operand.sample!r}, which gives a column of objects,")
        return self._keep_or_widen(~keeps, sample, keeps, operand)

    def _keep_numbers(self, keeps: Tensor, other: Operand) -> Self:
        own, theirs, sample = self._values.dtype, other.values, self._sample()
        is_plain = not (library_of(other.sample) and type_of(other.sample).has_mask)
        if (
            self._type.categories is not None
            or (own.kind == "b") != (theirs.dtype.kind == "b")
            or not (is_plain or self._type.has_mask)
        ):
            self._refuse(f"filling in values of {theirs.dtype}")
        if theirs.dtype.kind == "f" and self._type.has_mask and is_plain:
            other = other._replace(missing=functions.isnan(theirs))
        elif is_plain:
            other = other._replace(missing=None)
        if np.result_type(own, theirs.dtype) == own:
            return self._chosen(sample, keeps, other)
        is_lost = (theirs.astype(own) != theirs) & ~(functions.isnan(theirs) & (own.kind == "f"))
        if not self._type.has_mask:
            wide = sample.astype(np.result_type(own, theirs.dtype))
            result = self._keep_or_widen(~keeps & is_lost.any(), wide, keeps, other)
            is_widened = result._values.dtype != own and result._type.kind == "f"
            return result._as_integers_if_whole() if is_widened and _downcasts() else result
        if own.kind != "f":
            fits = ~is_lost if other.missing is None else ~is_lost | other.missing
            message = f"a value cannot be filled into the {self.dtype} column {self._name!r}"
            keeps = checked(keeps, keeps | fits, message, TypeError)
        return self._chosen(sample, keeps, other)

    def _as_integers_if_whole(self) -> Self:
        integers = self._values.astype(np.int64)
        is_wide, check = self._rows.guesses.widens(~(abs(self._values - integers) <= 1e-8))
        sample = self._sample() if is_wide else self._sample().astype(np.int64)
        return self._result(sample, check(self._values))

    def _keep_or_widen(self, causes: Tensor, wide: Any, keeps: Tensor, other: Operand) -> Self:
        is_wide, check = self._rows.guesses.widens(causes)
        if not is_wide and self._type.kind in "biu":
            other = other._replace(missing=None)
        return self._chosen(wide if is_wide else self._sample(), check(keeps), other)

    def fillna(self, value: Any) -> Self:
        if isinstance(value, Mapping | list | tuple | np.ndarray) or (
            isinstance(value, Tensor) and value.ndim
        ):
            self._refuse(f"fillna with a {type(value).__name__}")
        missing = self._missing()
        return self.copy() if missing is None else self._keep(~missing, value)

    def clip(self, lower: Any = None, upper: Any = None) -> Self:
        bounds: list[Any] = [None if isinstance(x, float) and x != x else x for x in (lower, upper)]
        if all(x is not None and not getattr(x, "ndim", isinstance(x, list | tuple)) for x in bounds):
            # pandas swaps two scalars that are out of order.
            if any(isinstance(x, Tensor) for x in bounds):
                bounds = [functions.where(upper < lower, *pair)[()] for pair in (bounds[::-1], bounds)]
            else:
                bounds = sorted(bounds)
        result = self.copy()
        for bound, is_beyond in zip(bounds, (operator.lt, operator.gt)):
            if bound is not None:
                result = result._keep(~result._condition(is_beyond(result, bound), False), bound)
        return result

    def __setitem__(self, key: Any, value: Any) -> None:
        self._become(self._assigned(key, value))

    def _assigned(self, rows: Any, value: Any) -> Self:
        """Return the Series with `value` in the rows that a mask selects. That never widens the dtype."""
        if isinstance(value, list | tuple) or (isinstance(value, np.ndarray | Tensor) and value.ndim):
            self._refuse("assigning an array to some rows")
        result = self._keep(~self._condition(rows, False), value)
        if result._type is not self._type and not (np.isscalar(value) and value != value):
            self._refuse("assigning a value of another dtype to some rows")
        return result
