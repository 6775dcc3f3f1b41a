"""The public methods of the distributions in `scipy.stats`.

SciPy's own formulas, such as `_pdf`, trace. Its public methods give them only the valid elements, which would
take a branch and a copy. These apply them to all elements, and then choose.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...tensors import Tensor
from ..creation.arrays import asarray
from ..manipulation.shapes import broadcast_shapes, broadcast_to, reshape
from ..mathematics import elementwise as ew
from ..searching import where

Call = Callable[..., Any]

_BEYOND_THE_SUPPORT = {
    "pdf": (0.0, 0.0),
    "logpdf": (-math.inf, -math.inf),
    "pmf": (0.0, 0.0),
    "logpmf": (-math.inf, -math.inf),
    "cdf": (0.0, 1.0),
    "logcdf": (-math.inf, 0.0),
    "sf": (1.0, 0.0),
    "logsf": (0.0, -math.inf),
}
"""Each function's value below and above."""


class Distribution:
    """One of SciPy's with its parameters. `call` runs a method of it in the trace."""

    def __init__(self, call: Call, model: Any, args: Any, kwargs: dict[str, Any]) -> None:
        self._call, self._model = call, model
        shapes, location, scale = model._parse_args(*args, **kwargs)
        self.location, self.scale, *self.shapes = map(asarray, (location, scale, *shapes))
        self.low, self.high = call(model._get_support, *self.shapes)
        self.is_valid = asarray(call(model._argcheck, *self.shapes)).astype(bool) & (self.scale > 0)

    def formula(self, name: str, x: Tensor) -> Tensor:
        """Each argument has one element or all of them, and at least one axis, as SciPy's formulas expect."""
        shape = broadcast_shapes(x.shape, *(value.shape for value in self.shapes))
        filled = (
            reshape(value, 1) if value is not x and not value.ndim else broadcast_to(value, shape or 1)
            for value in (x, *self.shapes)
        )
        values = asarray(self._call(getattr(self._model, f"_{name}"), *filled), np.float64)
        return values if shape else reshape(values, ())

    def test(self, name: str, x: Tensor) -> Any:
        return self._call(getattr(self._model, name), x, *self.shapes)

    def chosen(self, name: str, x: Tensor, is_inside: Any, is_above: Any, values: Tensor) -> Tensor:
        below, above = _BEYOND_THE_SUPPORT[name]
        result = where(is_inside, values, where(is_above, above, below) if above != below else below)
        return where(self.is_valid & ~ew.isnan(x), result, self._model.badvalue)[()]


def _continuous(name: str, distribution: Distribution, x: Any) -> Tensor:
    d = distribution
    z = ((asarray(x) - d.location) / d.scale).astype(np.float64)
    values = d.formula(name, z)
    if name.endswith("pdf"):
        values = values / d.scale if name == "pdf" else values - ew.log(d.scale)
    is_inside = d.test("_support_mask" if name.endswith("pdf") else "_open_support_mask", z)
    return d.chosen(name, z, is_inside, z >= d.high, values)


def _discrete(name: str, distribution: Distribution, k: Any) -> Tensor:
    d, is_mass = distribution, name.endswith("pmf")
    z = asarray(k) - d.location
    values = d.formula(name, z)
    is_inside = (z >= d.low) & ((z <= d.high) & d.test("_nonzero", z) if is_mass else z < d.high)
    return d.chosen(name, z, is_inside, z >= d.high, values if name.startswith("log") else values.clip(0, 1))


def _quantile(name: str, distribution: Distribution, q: Any) -> Tensor:
    d, q = distribution, asarray(q)
    first, last = (d.low, d.high) if name == "ppf" else (d.high, d.low)
    z = where(q == 0, first, where(q == 1, last, d.formula(name, q)))
    is_valid = d.is_valid & (q >= 0) & (q <= 1)
    return where(is_valid, z * d.scale + d.location, math.nan)[()]


def method(name: str, is_discrete: bool) -> Callable[[Distribution, Any], Tensor] | None:
    if name in _BEYOND_THE_SUPPORT:
        return functools.partial(_discrete if is_discrete else _continuous, name)
    return functools.partial(_quantile, name) if name in ("ppf", "isf") and not is_discrete else None


def statistics(call: Call, model: Any, /, *args: Any, **kwargs: Any) -> Any:
    """`stats`: the mean, variance, skew and kurtosis, where SciPy has a formula for each that is wanted."""
    shapes, location, scale, wanted = model._parse_args_stats(*args, **kwargs)
    location, scale, *shapes = map(asarray, (location, scale, *shapes))
    is_valid = asarray(call(model._argcheck, *shapes)).astype(bool) & (scale > 0) & ~ew.isnan(location)
    shape = broadcast_shapes(location.shape, scale.shape, *(x.shape for x in shapes))
    options = {"moments": wanted} if model._stats_has_moments else {}
    found = dict(zip("mvsk", call(model._stats, *(broadcast_to(x, shape or 1) for x in shapes), **options)))
    if any(found[letter] is None for letter in wanted):
        raise NotImplementedError(f"SciPy has no formula for these moments of {model.name}")
    moved = {"m": lambda x: x * scale + location, "v": lambda x: x * scale * scale}
    values = (moved.get(letter, asarray)(asarray(found[letter])) for letter in "mvsk" if letter in wanted)
    results = [reshape(where(is_valid, x, math.nan).astype(np.float64), shape)[()] for x in values]
    return results[0] if len(results) == 1 else tuple(results)
