"""`jit_onnx`, `eager_onnx` and the array functions: another spelling of the same library."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from . import functions as _functions
from .errors import located
from .frontend import trees
from .functions import *  # noqa: F403
from .runtime.options import Target
from .tensors import EagerTensor, Tensor
from .tracing.jit.function import JitFunction

if not TYPE_CHECKING:  # a checker cannot read a computed list
    __all__ = ["eager_onnx", "jit_onnx", *_functions.__all__]


def _target(tensor_class: Any, opsets: Mapping[str, int] | None, ir_version: int | None) -> Target:
    if tensor_class is not None and not (isinstance(tensor_class, type) and issubclass(tensor_class, Tensor)):
        raise located(
            TypeError(f"tensor_class must be a tensor class such as JitOrtTensor, not {tensor_class!r}")
        )
    try:
        return Target.of(opsets, ir_version)
    except ValueError as error:
        raise located(error) from None


def jit_onnx(
    f: Callable[..., Any],
    tensor_class: type[Tensor] | None = None,
    target_opsets: Mapping[str, int] | None = None,
    ir_version: int | None = None,
) -> JitFunction:
    """`jit(f, dynamic=True)`, whose `get_onnx()` has the given opsets and IR version."""
    return JitFunction(f, dynamic=True, target=_target(tensor_class, target_opsets, ir_version))


def eager_onnx(
    f: Callable[..., Any],
    tensor_class: type[Tensor] | None = None,
    target_opsets: Mapping[str, int] | None = None,
    ir_version: int | None = None,
) -> Callable[..., Any]:
    """Run `f` on eager tensors at every call. NumPy arrays in give NumPy arrays out.

    It makes no model, so the versions are only validated.
    """
    _target(tensor_class, target_opsets, ir_version)

    @functools.wraps(f)
    def call(*args: Any, **kwargs: Any) -> Any:
        leaves, structure = trees.flattened((args, kwargs))
        tensors = [
            EagerTensor(leaf) if isinstance(leaf, np.ndarray | np.number | np.bool) else leaf
            for leaf in leaves
        ]
        positional, keywords = trees.unflatten(structure, tensors)
        result = f(*positional, **keywords)
        if [leaf for leaf in leaves if isinstance(leaf, Tensor)]:  # `any` is the array function here
            return result
        results, structure = trees.flattened(result)
        return trees.unflatten(structure, [x._as_in_numpy() if isinstance(x, Tensor) else x for x in results])

    return call
