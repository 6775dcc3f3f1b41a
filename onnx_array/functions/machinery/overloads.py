"""The forms of array functions for strings, times and traced tables.

A function is first tried on numbers, and looks here only once it has refused an operand, so numbers pay
nothing for this.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from ...errors import UnsupportedTypeError, located
from ...tensors import JitTensor, Tensor
from ...tensors.coded import ArrayLike, CodedTensor
from ...tensors.scope import current_scope
from .eager import map_tensors

Function = Callable[..., Any]

_OVERLOADS: dict[str, Function] = {}
_MAKING = ("asarray", "_filled")
"""What these make of constants must be a tensor, for traced values to index and fill."""


def overloads(names: str) -> Callable[[Function], Function]:
    """Register `overload(function, *args, **kwargs)` for these functions. It may return NotImplemented."""

    def register(overload: Function) -> Function:
        _OVERLOADS.update(dict.fromkeys(names.split(), overload))
        return overload

    return register


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple | list):
        for item in value:
            yield from _leaves(item)
    else:
        yield value


def _is_known(value: Any) -> bool:
    return not isinstance(value, Tensor) or (type(value) is JitTensor and value.known_value() is not None)


def _folded(x: CodedTensor) -> Any:
    """Constant strings and times stay NumPy's, with which Python can do anything."""
    return x if (value := x.known_value()) is None else value[()] if x._is_scalar else value


def call_overload(function: Function, args: Any, kwargs: dict[str, Any], refusal: Exception) -> Any:
    """Return the result of `function`, which has raised `refusal` for these arguments, or else raise."""
    leaves = list(_leaves([args, list(kwargs.values())]))
    if any(isinstance(leaf, ArrayLike) for leaf in leaves):
        args, items = map_tensors(lambda x: x.as_tensor(), [args, list(kwargs.items())], ArrayLike)
        return function(*args, **dict(items))
    name = function.__name__
    is_constant = current_scope() is not None and all(map(_is_known, leaves))
    if name in _OVERLOADS:
        try:
            result = _OVERLOADS[name](function, *args, **kwargs)
        except (ValueError, TypeError, IndexError, OverflowError) as error:
            raise located(error) from None
        if result is not NotImplemented:
            return (
                map_tensors(_folded, result, CodedTensor) if is_constant and name not in _MAKING else result
            )
    coded = next((leaf for leaf in leaves if isinstance(leaf, CodedTensor)), None)
    if coded is not None:
        refusal = UnsupportedTypeError(
            f"{name.lstrip('_')} is not supported here on a tensor of {coded.dtype}"
        )
    raise located(refusal) from None
