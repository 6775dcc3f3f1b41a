"""The functions of einops and array-api-compat that have a counterpart on tensors."""

from __future__ import annotations

import functools
import sys
from types import FunctionType
from typing import Any

from ...functions.machinery.catalogue import counterpart
from ...tensors import Tensor
from ...tensors.promotion import holds_tensor
from .. import packages
from ..semantics import native
from ..tracer import Tracer
from .registry import Function, finder


@finder
def _library_function(tracer: Tracer, theirs: Any) -> Function | None:
    if packages.package_of(theirs) == "einops":
        _einops_backend()
    if (ours := _counterpart(theirs)) is None:
        return None
    return functools.partial(_either, tracer, ours, theirs)


@finder
def _wrapper_of_numpy(tracer: Tracer, theirs: Any) -> Function | None:
    """array-api-compat's namespace for NumPy, in which SciPy computes, has a few functions of its own."""
    module, name = packages.module_name(theirs), getattr(theirs, "__name__", "")
    namespace = sys.modules.get(f"{module.partition('array_api_compat')[0]}array_api_compat.numpy")
    ours = counterpart("numpy", name) if namespace and vars(namespace).get(name) is theirs else None
    return ours and functools.partial(_either, tracer, ours, theirs)


def _either(tracer: Tracer, ours: Function, theirs: Function, /, *args: Any, **kwargs: Any) -> Any:
    positional, keywords = native.exposed(tracer, args, kwargs)
    if holds_tensor([positional, list(keywords.values())]):
        return ours(*positional, **keywords)
    return native.adopted(tracer, theirs(*positional, **keywords))


def _counterpart(theirs: Function) -> Function | None:
    if type(theirs) is not FunctionType:
        return None
    module, name = packages.module_name(theirs), theirs.__name__
    if module == "einops.array_api" and name in ("rearrange", "reduce", "repeat"):
        return getattr(sys.modules["einops"], name)  # the same, but by way of our back end
    # Its own gives None for a size that only a run can tell. SciPy and scikit-learn have copies of it.
    return (lambda x: x.size) if "array_api_compat" in module and name == "size" else None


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
