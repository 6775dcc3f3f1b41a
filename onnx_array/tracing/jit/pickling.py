"""How the function inside a jitted one travels to another process."""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
import importlib
import pickle
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from ...frontend.state.guards import Reading
from ...runtime.workers import once_per_worker
from ..arguments import Call
from .cache import SignatureCache
from .compiled import Compiled, Recipe

_SHARING_BYTES, _SHARING_CALLS = 1 << 26, 256
_BY_VALUE = ("cloudpickle", "joblib.externals.cloudpickle")


def is_by_value(caller: FrameType) -> bool:
    """Whether the pickler that runs in this frame sends the functions of `__main__` with their globals."""
    return caller.f_globals.get("__name__", "").startswith(_BY_VALUE)


def named(module: str, name: str) -> Any:
    found: Any = sys.modules.get(module)
    for part in name.split("."):
        found = getattr(found, part, None)
    return found


def dumps(function: Callable[..., Any]) -> bytes:
    """Pickle by reference if that works, and else by value if a library for that is installed."""
    try:
        return pickle.dumps(function)
    except (pickle.PicklingError, AttributeError) as error:
        for library in _BY_VALUE:
            with contextlib.suppress(ImportError):
                return importlib.import_module(library).dumps(function)
        raise pickle.PicklingError(f"{error}; install cloudpickle, or define it at a module's top") from None


class Packed:
    """Stands for a lambda or a local function, which the pickle module cannot name."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (dumps(self._function),)


class Undecorated:
    """Stands for a function whose name its jitted form has taken."""

    def __init__(self, module: str, name: str) -> None:
        self._place = module, name

    def __reduce__(self) -> tuple[Any, ...]:
        return _undecorated, self._place


def _undecorated(module: str, name: str) -> Any:
    importlib.import_module(module)
    return named(module, name).__wrapped__


class KeepsState(Exception):
    """A function writes outside itself, so it cannot run as a copy that others share."""


class _SharedCache(SignatureCache):
    def compiled_for(self, call: Call) -> tuple[Compiled, Reading]:
        compiled, reading = super().compiled_for(call)
        if compiled.trace.state.effects:
            raise KeepsState
        return compiled, reading


class Sharing:
    """Finds the cache that a worker keeps for all functions with the same pickle. It traces a private copy.

    The function may change, so it is pickled at each call. Once that has cost about as much as a
    compilation, it stops sharing and compiles for itself.
    """

    def __init__(self) -> None:
        self._budget = _SHARING_BYTES

    def stop(self) -> None:
        self._budget = 0

    def cache(self, recipe: Recipe) -> SignatureCache | None:
        if self._budget <= 0:
            return None
        try:
            payload = dumps(recipe.function)
        except (pickle.PicklingError, TypeError):
            return self.stop()  # type: ignore[func-returns-value]
        self._budget -= max(len(payload), _SHARING_BYTES // _SHARING_CALLS)
        choices = (
            recipe.parameters.static,
            recipe.dynamic,
            recipe.donated,
            recipe.host_calls,
            recipe.target,
            repr(recipe.placement),
        )
        return once_per_worker(
            (hashlib.sha256(payload).digest(), choices),
            lambda: _SharedCache(dataclasses.replace(recipe, function=pickle.loads(payload))),
        )
