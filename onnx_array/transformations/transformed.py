"""What a transformation returns: a function that is part of the trace that calls it, or else compiles itself.

People write `grad(f)(x)` afresh at each step of a loop, often with a new lambda. So compiled functions are
shared, and are found by what a function is made of, not by its identity.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from types import MethodType
from typing import Any

from ..errors import located
from ..frontend import entry
from ..introspection import signature_of
from ..runtime.cache import LruCache
from ..tensors.scope import current_scope
from ..tracing.jit.function import JitFunction
from .closures import Fill, Parts, key_of, parts_of, pattern_of

_KEPT_FUNCTIONS = 64
_compiled: LruCache[JitFunction] = LruCache()
_patterns: LruCache[JitFunction] = LruCache()
"""For a function that is like an earlier one but for the data that it holds, which become arguments."""


class Transformed:
    """Inside a trace, calling it returns `transformation(function, args, kwargs, **options)`."""

    def __init__(
        self, transformation: Callable[..., Any], function: Callable[..., Any], **options: Any
    ) -> None:
        if not callable(function):
            name = transformation.__name__.strip("_")
            raise located(TypeError(f"{name} needs a function, not {type(function).__name__}"))
        functools.update_wrapper(self, function, updated=())
        self.__wrapped__, self._transformation, self._options = function, transformation, options
        self._label = transformation, repr(options)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if current_scope() is not None:
            return self._transformation(entry.traced(self.__wrapped__), args, kwargs, **self._options)
        key = key_of(self)
        if (compiled := _compiled.get(key)) is None:
            data: list[Any] = []
            pattern, fill = pattern_of(self, data)
            if (general := _patterns.get(pattern)) is not None:
                return general(data, args, kwargs)
            _patterns.put(pattern, JitFunction(functools.partial(_call_with_data, fill)), _KEPT_FUNCTIONS)
            _compiled.put(key, compiled := JitFunction(self), _KEPT_FUNCTIONS)
        return compiled(*args, **kwargs)

    def around(self, function: Callable[..., Any]) -> Transformed:
        return Transformed(self._transformation, function, **self._options)

    @property
    def __signature__(self) -> inspect.Signature:
        return signature_of(self.__wrapped__)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(Transformed, **self._options), (self._transformation, self.__wrapped__)

    def __repr__(self) -> str:
        inner = self.__wrapped__
        name = repr(inner) if isinstance(inner, Transformed) else getattr(inner, "__qualname__", inner)
        return f"<{self._transformation.__name__.strip('_')} of {name}>"


def _call_with_data(fill: Fill, data: list[Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return fill(iter(data))(*args, **kwargs)


@parts_of.register
def _parts_of_transformed(function: Transformed) -> Parts:
    return Parts(function._label, [function.__wrapped__], function.around)
