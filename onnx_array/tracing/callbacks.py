"""Calling Python from inside a compiled function."""

from __future__ import annotations

import string
from collections.abc import Callable
from typing import Any

from ..errors import located
from ..frontend import packages
from ..frontend.semantics import host
from ..frontend.tracer import active
from ..functions.machinery.eager import map_tensors
from ..tensors import Tensor

__all__ = ["callback", "debug_print"]


def _on_arrays(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    args, items = map_tensors(Tensor._as_in_numpy, [args, list(kwargs.items())], Tensor)
    return function(*args, **dict(items))


def callback(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Return `function(*args, **kwargs)`, which gets NumPy arrays in place of tensors.

    Under `jit` it is not traced, but called whenever the compiled function gets here, in program order.
    """
    if not callable(function):
        raise located(TypeError(f"callback needs a function, not {type(function).__name__}"))
    if (tracer := active()) is None:
        return _on_arrays(function, args, kwargs)
    return host.call(tracer, f"ox.callback({packages.name_of(function)})", function, args, kwargs)


def _print(*values: Any, **named: Any) -> None:
    is_template = bool(values) and isinstance(values[0], str)
    if named or (is_template and any(part[1] is not None for part in string.Formatter().parse(values[0]))):
        values = (values[0].format(*values[1:], **named),)
    print(*values, flush=True)


def debug_print(*values: Any, **named: Any) -> None:
    """Print values whenever a compiled function gets here, as at each step of a loop.

    A first argument with fields in braces is filled with the others, as by `str.format`.
    """
    if named and not (values and isinstance(values[0], str)):
        raise located(TypeError("debug_print takes keywords only after a format string"))
    if (tracer := active()) is None:
        return _on_arrays(_print, values, named)
    return host.effect(tracer, "ox.debug_print", _print, values, named)


callback.__traces_itself__ = debug_print.__traces_itself__ = True  # type: ignore[attr-defined]
