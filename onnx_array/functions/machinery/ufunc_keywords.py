"""The keywords that NumPy's ufuncs share, and those of the ones that work on vectors and matrices."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...errors import located
from ...tensors import Tensor
from ...tensors.host_arrays import supported
from ..manipulation.shapes import broadcast_to, expand_dims, moveaxis
from .axes import as_sequence, read_order
from .definition import USER_ERRORS, Function, as_tensor, destination, store


def read_options(order: Any, subok: Any, dtype: Any, signature: Any) -> str:
    """Check these keywords, and return the order's letter."""
    if not isinstance(subok, bool):
        raise TypeError("'subok' must be a boolean")
    if dtype is not None and signature is not None:
        raise TypeError("cannot specify both 'signature' and 'dtype'")
    return read_order(order, "K")


def read_signature(signature: Any, nin: int, nout: int) -> tuple[np.dtype | None, ...]:
    """Return a dtype or None for each operand and result, given those or a string such as "ff->f"."""
    if isinstance(signature, bytes):
        signature = signature.decode()
    if not isinstance(signature, str | tuple):
        raise TypeError("the signature object to ufunc must be a string or a tuple.")
    items = signature.replace("->", "") if isinstance(signature, str) else signature
    if len(items) != nin + nout:
        raise (TypeError if len(items) == 1 else ValueError)(f"a signature must name {nin + nout} dtypes")
    return tuple(None if item is None else supported(getattr(item, "type", item)) for item in items)


def store_broadcast(out: Any, result: Tensor, casting: str = "same_kind", core: int = 0) -> Any:
    """`store`, for a ufunc: `out` may add to all but the last `core` axes of the result."""
    (out,) = out if isinstance(out, tuple) else (out,)
    if out is None:
        return result
    shape = destination(out).shape
    if len(shape) >= result.ndim:
        result = broadcast_to(result, (*shape[: len(shape) - core], *result.shape[result.ndim - core :]))
    return store(out, result, casting)


def _core_axes(axes: Any, ranks: Sequence[int]) -> list[list[int]]:
    if not isinstance(axes, list):
        raise TypeError("axes should be a list.")
    if len(axes) != len(ranks) and (len(axes) != len(ranks) - 1 or ranks[-1]):
        raise ValueError("axes should be a list with an entry for all inputs and outputs")
    chosen = [as_sequence(entry) for entry in (*axes, ())[: len(ranks)]]
    if list(map(len, chosen)) != list(ranks):
        raise np.exceptions.AxisError(f"the operands have {list(ranks)} core dimensions, but axes is {axes}")
    return chosen


def generalised(
    model: np.ufunc, cores: Callable[[int, int], Sequence[int]]
) -> Callable[[Function], Function]:
    """Give a product of two arrays, which works on their last axes, the keywords of the ufunc `model`.

    From the operands' ranks, `cores` tells the number of those axes in each, and in the result.
    """

    def decorate(product: Function) -> Function:
        def with_options(
            x1: Tensor,
            x2: Tensor,
            out: Any = None,
            *,
            axes: Any = None,
            axis: int | None = None,
            keepdims: bool = False,
            dtype: Any = None,
            casting: Any = "same_kind",
            order: Any = "K",
            subok: bool = True,
            signature: Any = None,
        ) -> Any:
            order, ranks = read_options(order, subok, dtype, signature), list(cores(x1.ndim, x2.ndim))
            if (axis is not None or keepdims) and model is not np.vecdot:
                raise TypeError(f"{model.__name__} takes neither axis nor keepdims")
            if axis is not None and axes is not None:
                raise TypeError("cannot specify both 'axis' and 'axes'")
            if dtype is not None or signature is not None or casting != "same_kind":
                fixed = read_signature((None, None, dtype) if signature is None else signature, 2, 1)
                loop = model.resolve_dtypes((x1.dtype, x2.dtype, None), signature=fixed, casting=casting)
                x1, x2 = x1.astype(loop[0]), x2.astype(loop[1])
            ranks[-1] += keepdims
            last = [list(range(-rank, 0)) for rank in ranks]
            chosen = [[axis] * rank for rank in ranks] if axis is not None else last
            chosen = chosen if axes is None else _core_axes(axes, ranks)
            result = product(*(x if a == b else moveaxis(x, a, b) for x, a, b in zip((x1, x2), chosen, last)))
            result = expand_dims(result, -1) if keepdims else result
            (out,) = out if isinstance(out, tuple) else (out,)
            if out is not None:
                store_broadcast(moveaxis(destination(out), chosen[2], last[2]), result, casting, ranks[2])
                return out
            result = result if chosen[2] == last[2] else moveaxis(result, last[2], chosen[2])
            return result.copy("F") if order == "F" else result

        @functools.wraps(product, assigned=("__module__", "__name__", "__qualname__", "__doc__"))
        def call(x1: Any, x2: Any, /, out: Any = None, **options: Any) -> Any:
            if out is None and not options:
                return product(x1, x2)
            try:
                return with_options(as_tensor(x1), as_tensor(x2), out, **options)
            except USER_ERRORS as error:
                located(error)
                raise

        signature = inspect.signature(with_options)
        parameters = [
            x.replace(kind=x.POSITIONAL_ONLY) if i < 2 else x
            for i, x in enumerate(signature.parameters.values())
        ]
        call.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        return call

    return decorate
