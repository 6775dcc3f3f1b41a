"""Stand-ins for the functions of SciPy, einops and array-api-compat that would not take a traced tensor."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from ... import functions
from ...functions.machinery.catalogue import counterpart
from ...tensors import Tensor
from ...tensors.promotion import holds_tensor

SEEN_AS_USERS = frozenset(["array_api_extra"])
"""Packages that need no more than the user's code gets: a `math` and an `isinstance` that know sizes."""

_MODULES = frozenset(
    ["scipy", "scipy.fft", "scipy.special", "scipy.stats", "array_api_compat", "einops", "einops.array_api"]
)
_REAL_TRANSFORMS = frozenset(["dct", "idct", "dst", "idst"])
_LONGEST_REAL_TRANSFORM = 4096

Function = Callable[..., Any]


def stand_in(value: Any) -> Any:
    """Return the stand-in for a module or function of one of these libraries, or else `value`."""
    if "einops._backends" in sys.modules:
        _einops_backend()
    if type(value) is ModuleType:
        return _Module(value) if value.__name__ in _MODULES else value
    if not callable(value) or isinstance(value, np.ufunc) or not _is_from_a_library(value):
        return value
    ours = _counterpart(value)
    if ours is None:
        return value

    @functools.wraps(value, updated=())
    def either(*args: Any, **kwargs: Any) -> Any:
        return (ours if holds_tensor([args, list(kwargs.values())]) else value)(*args, **kwargs)

    return either


def _is_from_a_library(function: Any) -> bool:
    module = getattr(function, "__module__", None)
    return isinstance(module, str) and module.partition(".")[0] in _MODULES


class _Module(ModuleType):
    def __init__(self, module: ModuleType) -> None:
        super().__init__(module.__name__)
        self.__wrapped__ = module

    def __getattr__(self, name: str) -> Any:
        return stand_in(getattr(self.__wrapped__, name))


def _counterpart(theirs: Function) -> Function | None:
    name = getattr(theirs, "__name__", "")
    home = next(
        (m for m in sorted(_MODULES) if getattr(sys.modules.get(m), "__dict__", {}).get(name) is theirs), ""
    )
    if home == "einops.array_api" and name in ("rearrange", "reduce", "repeat"):
        return getattr(sys.modules["einops"], name)  # the same, but by way of our back end
    if home == "scipy.special":
        return counterpart(home, name)
    if home == "scipy.fft" and name in _REAL_TRANSFORMS:
        return functools.partial(_real_transform, theirs)
    if home == "scipy.fft" and (ours := counterpart("numpy.fft", name)):
        return functools.partial(_without_hints, ours)
    return {("scipy.stats", "zscore"): _zscore, ("array_api_compat", "size"): lambda x: x.size}.get(
        (home, name)
    )


def _without_hints(ours: Function, x: Any, *args: Any, **kwargs: Any) -> Any:
    """Call NumPy's form of a transform. SciPy's further parameters only affect its speed."""
    kept = {name: value for name, value in kwargs.items() if name not in ("overwrite_x", "workers")}
    return ours(x, *args[:3], **kept)


def _real_transform(
    theirs: Function, x: Tensor, type: int = 2, n: Any = None, axis: int = -1, *args: Any, **kwargs: Any
) -> Tensor:
    """A cosine or sine transform, as the product with what it makes of the identity."""
    rows = functions.moveaxis(x, axis, -1)
    length = int(rows.shape[-1])
    if max(length, n or 0) > _LONGEST_REAL_TRANSFORM:
        raise NotImplementedError(
            f"{theirs.__name__} is supported for up to {_LONGEST_REAL_TRANSFORM} points"
        )
    matrix = theirs(np.eye(length), type, n, -1, *args, **kwargs)
    dtype = np.promote_types(x.dtype, np.float32) if x.dtype.kind in "fc" else matrix.dtype
    return functions.moveaxis((rows @ matrix).astype(dtype), -1, axis)


def _zscore(a: Any, axis: int | None = 0, ddof: int = 0, nan_policy: str = "propagate") -> Tensor:
    if nan_policy not in ("propagate", "omit"):
        raise NotImplementedError(f"zscore does not support nan_policy={nan_policy!r} on traced tensors")
    a = functions.asarray(a)
    counted = ~np.isnan(a) if nan_policy == "omit" else True
    mean = functions.mean(a, axis, keepdims=True, where=counted)
    spread = functions.std(a, axis, ddof=ddof, keepdims=True, where=counted)
    is_constant = spread <= abs(np.finfo(mean.dtype).eps * mean)  # but for rounding, as SciPy has it
    return functions.where(is_constant, np.nan, (a - mean) / spread)


@functools.cache
def _einops_backend() -> type:
    """einops finds its back ends among the subclasses of its own, for as long as they live."""

    class TensorBackend(sys.modules["einops._backends"].NumpyBackend):  # type: ignore[misc]
        framework_name = "onnx_array"

        def is_appropriate_type(self, tensor: Any) -> bool:
            return isinstance(tensor, Tensor)

        def shape(self, tensor: Tensor) -> list[Any]:
            return list(tensor.shape)  # unhashable, so that einops keeps no size of this trace in its cache

    return TensorBackend
