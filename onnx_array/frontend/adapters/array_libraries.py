"""The functions of SciPy, einops and array-api-compat that have a counterpart on tensors."""

from __future__ import annotations

import functools
import sys
from typing import Any

import numpy as np

from ... import functions
from ...functions.machinery.catalogue import counterpart
from ...tensors import Tensor
from ...tensors.promotion import holds_tensor
from .. import packages
from ..semantics import native
from ..tracer import Tracer
from .registry import Function, finder

_MODULES = ("array_api_compat", "einops.array_api", "scipy.fft", "scipy.special", "scipy.stats")
_REAL_TRANSFORMS = frozenset(["dct", "idct", "dst", "idst"])
_LONGEST_REAL_TRANSFORM = 4096


@finder
def _library_function(tracer: Tracer, theirs: Any) -> Function | None:
    package = packages.package_of(theirs)
    if package == "einops":
        _einops_backend()
    if package not in ("scipy", "einops", "array_api_compat") or (ours := _counterpart(theirs)) is None:
        return None

    def either(*args: Any, **kwargs: Any) -> Any:
        positional, keywords = native.exposed(tracer, args, kwargs)
        if holds_tensor([positional, list(keywords.values())]):
            return ours(*positional, **keywords)
        return native.adopted(tracer, theirs(*positional, **keywords))

    return either


def _counterpart(theirs: Function) -> Function | None:
    name = getattr(theirs, "__name__", "")
    home = next((m for m in _MODULES if getattr(sys.modules.get(m), "__dict__", {}).get(name) is theirs), "")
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
