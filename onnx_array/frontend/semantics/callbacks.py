"""Functions that the user hands to code that runs as it is, such as `map` or a thread pool."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any

from ...graph import shape_env
from ...tensors.scope import current_scope, recording_in
from .. import packages
from ..tracer import Tracer, active


class Callback:
    """Calls a function as rewritten code would, from any thread, for as long as the trace lasts."""

    __traces_itself__ = True

    def __init__(self, tracer: Tracer, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function, updated=())
        self.__wrapped__ = function
        self._context: list[Any] = [tracer, current_scope(), shape_env.current()]
        tracer.on_close.append(self._context.clear)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if (tracer := active()) is not None:
            return tracer.call(self.__wrapped__, *args, **kwargs)
        if not self._context:
            return self.__wrapped__(*args, **kwargs)
        owner, scope, known = self._context
        with owner.activated(), recording_in(scope), shape_env.recording(known):
            return owner.call(self.__wrapped__, *args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("__wrapped__"), name)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __eq__(self, other: object) -> bool:
        return bool(self.__wrapped__ == (other.__wrapped__ if type(other) is Callback else other))

    def __hash__(self) -> int:
        return hash(self.__wrapped__)

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial, (self.__wrapped__,)


def runs_users_code(value: Any) -> bool:
    """Whether calling `value` enters a function that is ours to run."""
    kind = type(value)
    if kind is MethodType or kind is functools.partial:
        return runs_users_code(value.__func__ if kind is MethodType else value.func)
    if kind is FunctionType:
        return packages.is_rewritten(value)
    if kind is Callback or not callable(value) or issubclass(kind, type):
        return False
    return hasattr(kind, "__traces_itself__") or packages.is_rewritten(kind.__call__)
