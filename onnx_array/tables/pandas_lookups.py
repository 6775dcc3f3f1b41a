"""`isin` and `map` of a traced pandas Series. pandas itself answers for each key, and we look that up."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from ..functions.machinery.checks import checked
from ..tensors import Tensor
from .columns import PANDAS, library_of, type_of
from .series import TracedSeries, on_samples
from .traced import Function, TracedTable


class Lookups(TracedSeries):
    __slots__ = ()

    def isin(self, values: Any) -> Self:
        if isinstance(values, TracedTable):
            self._refuse("isin among traced values")
        values = values.tolist() if isinstance(values, Tensor) else values
        with on_samples():
            sample, known = self._sample().isin(values), self._known(values)
            known = known[known.isin(values).to_numpy(bool)]
            can_be_missing = self._missing() is not None
            takes_missing = can_be_missing and bool(self._sample(is_missing=True).isin(values).iloc[0])
        found = self._positions_in(known) >= 0
        if self.dtype == object:  # None and NaN are not alike there
            with on_samples():
                gaps = sys.modules[PANDAS].Series([None, np.nan, sys.modules[PANDAS].NA], dtype=object)
            return self._result(sample, found | (self._positions_in(gaps[gaps.isin(values)]) >= 0))
        return self._result(sample, found | self._is_missing() if takes_missing else found)

    def map(self, arg: Any, na_action: Any = None) -> Self:
        is_mapping = isinstance(arg, Mapping) and not hasattr(arg, "__missing__")
        if not (is_mapping or library_of(arg) == PANDAS):
            self._refuse(f"map with a {type(arg).__name__}, unlike a dict,")
        keys = list(arg.keys())
        if any(isinstance(value, Tensor) for _, value in arg.items()):
            self._refuse("map to traced values")
        if sys.modules[PANDAS].Series(keys, dtype=object).isna().any():
            self._refuse("map with a key that is a missing value")
        if self._type.categories is not None:
            return self._with_categories(keys)._by_category(lambda series: series.map(arg, na_action))
        known = self._known(keys)
        positions, with_gap = self._positions_in(known), known.reindex(range(len(known) + 1))
        with on_samples():
            if not self._rows.guesses.is_exporting and self._rows.length == 0:
                return self._taken(known[:0].map(arg, na_action), positions)
            found = known.map(arg, na_action)
            is_alike = with_gap.dtype == known.dtype
            return self._looked_up(
                positions, found, with_gap.map(arg, na_action) if is_alike else found.reindex(with_gap.index)
            )

    def _with_categories(self, keys: list[Any]) -> Self:
        """A model takes any strings for a categorical, and not only the categories of its example."""
        new = [key for key in keys if isinstance(key, str) and key not in self._type.categories]
        if not (new and self._rows.guesses.is_exporting and self._type.kind == "O"):
            return self
        return self._result(self._sample().cat.add_categories(new), self._values)

    def _by_category(self, function: Function) -> Self:
        """Apply the library's own element-wise `function` to the categories, and look its results up."""
        pandas, count = sys.modules[PANDAS], len(self._type.categories)
        each = pandas.Series(
            pandas.Categorical.from_codes([*range(count), -1], dtype=self.dtype), name=self._name
        )
        with on_samples():
            return self._looked_up(self._positions_in(each[:count]), function(each[:count]), function(each))

    def _looked_up(self, positions: Tensor, found: Any, with_missing: Any) -> Self:
        """`with_missing` is the table `found` with one more row, for the position -1."""
        if type_of(found) is type_of(with_missing):
            return self._taken(with_missing, positions)
        if not len(found):
            return self._taken(with_missing, positions)
        if with_missing.dtype == object:
            message = (
                f"a value of the column {self._name!r} has no entry, which would give a column of objects"
            )
            return self._taken(found, checked(positions, positions >= 0, message))
        is_wide, check = self._rows.guesses.widens(positions < 0)
        return self._taken(with_missing if is_wide else found, check(positions))
