"""The inputs of an exported model: their dtypes, and their fixed or named sizes."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ...errors import Failure, located
from ...frontend import trees
from ...graph.node import DTYPES
from ...graph.shape_env import Assumption, Condition
from ...graph.sizes import Shape, Symbol
from ...runtime import codec

Bounds = tuple[int, float]
DynamicAxes = Mapping[str, Mapping[int, str] | Sequence[int]]


class Spec:
    """The shape and dtype of one input of `export`.

    shape
        For each axis: an int, which is fixed; a name, which is one size wherever it appears; or None,
        which is a size of its own.
    dtype
        Bool, a number, `str`, or a datetime64 or timedelta64 with its unit.
    bounds
        `{name: (least, most)}`, both included; either may be None. Tracing may rely on them, and the model
        checks them.
    """

    __slots__ = ("bounds", "dtype", "shape")

    def __init__(
        self,
        shape: Iterable[int | str | None],
        dtype: Any,
        bounds: Mapping[str, tuple[int | None, int | None]] | None = None,
    ) -> None:
        if isinstance(shape, str) or not isinstance(shape, Iterable):
            raise located(TypeError(f"a Spec's shape is a tuple, such as ('batch', 3), not {shape!r}"))
        self.shape = tuple(map(_size, shape))
        self.dtype = _dtype(dtype)
        if not isinstance(bounds, Mapping | None):
            raise located(TypeError(f"bounds is a dict, such as {{'batch': (1, 64)}}, not {bounds!r}"))
        self.bounds = {name: _bounds(name, pair) for name, pair in (bounds or {}).items()}
        if unknown := [name for name in self.bounds if not isinstance(name, str) or name not in self.shape]:
            raise located(ValueError(f"bounds names {unknown[0]!r}, which is not a name in {self.shape}"))

    def __eq__(self, other: object) -> bool:
        return type(other) is Spec and all(getattr(self, a) == getattr(other, a) for a in self.__slots__)

    def __hash__(self) -> int:
        return hash((self.shape, self.dtype))

    def __repr__(self) -> str:
        bounds = {
            name: (low, None if math.isinf(high) else high) for name, (low, high) in self.bounds.items()
        }
        return f"Spec({self.shape}, {codec.label_of(self.dtype)!r}{f', bounds={bounds}' if bounds else ''})"


def _dtype(given: Any) -> np.dtype:
    dtype = np.dtype("V" if given is None else given)
    if dtype.kind in codec.STRING_KINDS:
        return codec.STRING  # a model's strings have no width
    if dtype.kind in codec.TIME_KINDS and np.datetime_data(dtype)[0] == "generic":
        raise located(TypeError(f"a Spec's {dtype} needs a unit, as in '{dtype}[s]'"))
    if dtype.kind not in codec.TIME_KINDS and dtype.newbyteorder("=") not in DTYPES:
        raise located(TypeError(f"a Spec's dtype must be bool, numeric, str or a time, not {given!r}"))
    return dtype.newbyteorder("=")


def _is_integer(value: Any) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def _size(size: Any) -> int | str | None:
    if size is None or (isinstance(size, str) and size.strip() and not size.isdigit()):
        return size
    if not _is_integer(size):
        raise located(TypeError(f"a size is an int, a name or None, not {size!r}"))
    if size < 0:
        raise located(ValueError(f"a size cannot be {size}; give a name for one that varies"))
    return operator.index(size)


def _bounds(name: str, pair: Any) -> Bounds:
    is_pair = isinstance(pair, tuple | list) and len(pair) == 2
    if not is_pair or not all(end is None or _is_integer(end) for end in pair):
        raise located(TypeError(f"the bounds of {name!r} must be a pair of ints or None, not {pair!r}"))
    low, high = int(pair[0] or 0), math.inf if pair[1] is None else int(pair[1])
    if not 0 <= low <= high:
        raise located(ValueError(f"the bounds of {name!r} must have 0 <= least <= most, not {pair!r}"))
    return low, high


def with_dynamic_axes(spec: Spec, name: str, axes: Any) -> Spec:
    """Apply one entry of `dynamic_axes`: a dict from axis to name, or a list of axes."""
    if not isinstance(axes, Mapping | list | tuple):
        raise located(TypeError(f"dynamic_axes[{name!r}] must be a dict or a list of axes, not {axes!r}"))
    shape = list(spec.shape)
    for axis, label in (axes if isinstance(axes, Mapping) else dict.fromkeys(axes)).items():
        if not _is_integer(axis) or not -len(shape) <= axis < len(shape):
            raise located(ValueError(f"dynamic_axes names axis {axis!r} of {name!r}, which has {len(shape)}"))
        if not isinstance(label, str | None):
            raise located(TypeError(f"dynamic_axes must name axis {axis} of {name!r} with a string"))
        if isinstance(shape[axis], str) and shape[axis] != label:
            raise located(ValueError(f"axis {axis} of {name!r} is already named {shape[axis]!r}"))
        shape[axis] = label
    changed = Spec(shape, spec.dtype)
    changed.bounds = spec.bounds
    return changed


class NamedSizes:
    """One symbol for each name in the inputs' shapes. None has a value, so no example is baked in."""

    def __init__(self, specs: Mapping[str, Spec], with_rows: bool = False) -> None:
        """`with_rows` bounds the first size of each input to at least 1."""
        given = [size for spec in specs.values() for size in spec.shape if isinstance(size, str)]
        self._bounds: dict[str, Bounds] = {}
        labels = {}
        for name, spec in specs.items():
            spare = trees.unique_names((f"{name}_{axis}" for axis in range(len(spec.shape))), given)
            labels[name] = [own if size is None else size for size, own in zip(spec.shape, spare)]
            for axis, label in enumerate(labels[name]):
                if isinstance(label, str):
                    self._narrow(label, *spec.bounds.get(label, (0, math.inf)))
                    self._narrow(label, int(with_rows and axis == 0), math.inf)
        self._symbols = {label: Symbol(label, *bounds) for label, bounds in self._bounds.items()}
        self.shapes: dict[str, Shape] = {
            name: tuple(self._symbols[size].expr if isinstance(size, str) else size for size in shape)
            for name, shape in labels.items()
        }

    def _narrow(self, label: str, low: int, high: float) -> None:
        known_low, known_high = self._bounds.get(label, (low, high))
        low, high = max(low, known_low), min(high, known_high)
        if low > high:
            raise located(ValueError(f"no size meets all the bounds on {label!r}"))
        self._bounds[label] = low, high

    def assumptions(self) -> list[Assumption]:
        """Return the declared bounds, as conditions for the model to check."""
        conditions = []
        for name, (low, high) in self._bounds.items():
            size = self._symbols[name].expr
            if low:
                conditions.append((size - low, f"{name} must be at least {low}"))
            if not math.isinf(high):
                conditions.append((int(high) - size, f"{name} must be at most {high}"))
        return [(Condition(margin, ">="), Failure(ValueError, text, None)) for margin, text in conditions]
