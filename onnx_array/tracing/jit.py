"""`jit`: compile a function once for each signature, and keep the sessions."""

from __future__ import annotations

import copy
import dataclasses
import functools
import itertools
import operator
import os
import sys
import threading
import types
import weakref
from collections.abc import Callable, Hashable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack, overload

import numpy as np

from .. import settings
from ..errors import located
from ..runtime.options import DEFAULT_TARGET, Target
from ..tensors.scope import TraceTooLong, current_scope
from .arguments import Call, Parameters, describe_plain, read_call
from .compiled import Compiled
from .placed import Placed, RunOptions, stored
from .signatures import History, Signature, trace_call
from .stand_ins import stand_in

if TYPE_CHECKING:
    import onnx

    from ..runtime.session import Session

_SHORTCUTS = 4096
_tick = itertools.count(1).__next__


class CacheInfo(NamedTuple):
    hits: int
    misses: int
    """The number of compilations."""
    maxsize: int
    currsize: int


@dataclasses.dataclass
class _Family:
    """The signatures that differ only in sizes, in numbers, or in the outside values that they read."""

    history: History
    members: list[Compiled] = dataclasses.field(default_factory=list)


class JitFunction(Placed):
    """A function that is traced and compiled at its first call with each signature."""

    def __init__(
        self,
        function: Callable[..., Any],
        static_argnames: str | Iterable[str] = (),
        dynamic: bool | None = None,
        target: Target = DEFAULT_TARGET,
        **options: Unpack[RunOptions],
    ) -> None:
        super().__init__(**options)
        if not callable(function):
            raise located(TypeError(f"jit needs a function, not {type(function).__name__}"))
        if dynamic not in (None, True, False):
            raise located(TypeError(f"dynamic must be True, False or None, not {dynamic!r}"))
        functools.update_wrapper(self, function, updated=())
        self.__wrapped__ = function
        self._parameters = Parameters(function, static_argnames)
        self._parameters.require(self._donated, "donate_argnames")
        self._dynamic, self._target = dynamic, target
        self._lock = threading.RLock()
        self.cache_clear()
        _all_functions.add(self)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if current_scope() is not None:
            return self._inline(args, kwargs)
        # A repeat of a call with plain arguments costs a single look-up.
        key: list[Any] = [settings.current(), len(args)]
        arrays: list[np.ndarray] = []
        is_plain = describe_plain(args, key, arrays) and (
            not kwargs or describe_plain((kwargs,), key, arrays)
        )
        shortcut = self._shortcuts.get(tuple(key)) if is_plain else None
        if shortcut is None or not shortcut[0].is_current() or self._use_io_binding:
            return self._call(args, kwargs, tuple(key) if is_plain else None, arrays)
        compiled, numbers, scalars = shortcut
        compiled.last_numbers, compiled.last_used = numbers, _tick()
        self._hits += 1
        return compiled.results(compiled.executable.run(arrays + scalars))

    def _call(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], key: Hashable, arrays: list[np.ndarray]
    ) -> Any:
        out = self._take_out(kwargs)
        call = read_call(*self._parameters.arrange(args, kwargs))
        compiled = self._compiled_for(call)
        is_in_order = len(arrays) == len(call.arrays) and all(map(operator.is_, arrays, call.arrays))
        is_in_order &= not kwargs or len(set(map(id, arrays))) == len(arrays)  # else it could be by chance
        if key and is_in_order and compiled.only_reads and out is None and not self.use_io_binding:
            if len(self._shortcuts) >= _SHORTCUTS:
                self._shortcuts.clear()
            self._shortcuts[key] = compiled, call.numbers, compiled.scalars(call.numbers)
        return compiled.run(call, out, self.use_io_binding)

    def _take_out(self, kwargs: dict[str, Any]) -> Any:
        """`out` is ours, unless the function has a parameter for it."""
        return kwargs.pop("out") if "out" in kwargs and not self._parameters.takes("out") else None

    def _inline(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        out = self._take_out(kwargs)
        result = stand_in(self.__wrapped__)(*args, **kwargs)
        return result if out is None else stored(out, result)

    def _live(self, *args: Any, **kwargs: Any) -> tuple[Session, dict[str, Any]]:
        call = read_call(*self._parameters.arrange(args, kwargs))
        compiled = self._compiled_for(call)
        compiled.last_numbers = call.numbers
        return compiled.executable.session, compiled.executable.feed(
            call.arrays + compiled.scalars(call.numbers)
        )

    def _compiled_for(self, call: Call) -> Compiled:
        key = settings.current(), call.structure, call.kinds
        if (compiled := self._find(key, call)) is None:
            with self._lock:
                compiled = self._find(key, call) or self._compile(key, call)
        compiled.last_used = _tick()
        return compiled

    def _find(self, key: Hashable, call: Call) -> Compiled | None:
        family = self._families.get(key)
        for compiled in family.members if family else ():
            if compiled.signature.bind(call.numbers) is not None and compiled.is_current():
                self._hits += 1
                return compiled
        return None

    def _compile(self, key: Hashable, call: Call) -> Compiled:
        family = self._families.get(key) or _Family(History(call.numbers))
        names = call.names(self._parameters)
        history = copy.copy(family.history)  # a call that fails must leave no mark
        history.add(call.numbers)
        signature = self._trace(call, names, history)
        owners = call.of_arrays(call.owners(self._parameters))
        donated = [index for index, owner in enumerate(owners) if owner in self._donated]
        compiled = Compiled(
            signature, call.of_arrays(names), donated, settings.current(), self._target, self._placement
        )
        compiled.last_used = _tick()
        self._families[key] = _Family(history, [*family.members, compiled])
        self._misses += 1
        self._evict()
        return compiled

    def _trace(self, call: Call, names: list[str], history: History) -> Signature:
        is_exact = (
            self._dynamic is False or history.must_be_exact or not (self._dynamic or any(history.has_changed))
        )
        if not is_exact:
            try:
                return trace_call(self.__wrapped__, call, names, history, self._dynamic)
            except TraceTooLong:
                raise
            except Exception:
                # Some code accepts only real ints and floats. Any other error comes again, in plainer words.
                history.must_be_exact = True
        return trace_call(self.__wrapped__, call, names, history, False)

    def _members(self) -> list[Compiled]:
        return [compiled for family in list(self._families.values()) for compiled in family.members]

    def _evict(self) -> None:
        by_age = sorted(self._members(), key=lambda compiled: compiled.last_used)
        if dropped := by_age[: -settings.current().cache_size]:
            for key, family in list(self._families.items()):
                family.members = [compiled for compiled in family.members if compiled not in dropped]
                if not family.members:
                    del self._families[key]
            self._shortcuts.clear()

    def cache_info(self) -> CacheInfo:
        """Count the calls that found a compiled signature, those that did not, and the signatures kept."""
        return CacheInfo(self._hits, self._misses, settings.current().cache_size, len(self._members()))

    def cache_clear(self) -> None:
        """Forget every compiled signature, and which sizes have changed."""
        with self._lock:
            self._families: dict[Hashable, _Family] = {}
            self._shortcuts: dict[Hashable, tuple[Compiled, tuple[int | float, ...], list[np.ndarray]]] = {}
            self._hits = self._misses = 0

    def get_onnx(self) -> onnx.ModelProto:
        """Return the standard ONNX model of the latest call.

        Its inputs are that call's arrays, under their parameters' names; Python numbers are constants.
        """
        return self._latest().model(getattr(self, "__name__", "function"), self._target)

    def _latest(self) -> Compiled:
        latest = max(self._members(), key=lambda compiled: compiled.last_used, default=None)
        if latest is None:
            raise located(RuntimeError(f"{self!r} has no model yet: call the function first"))
        return latest

    def _latest_session(self) -> Session:
        return self._latest().executable.session

    def _boundary_dtypes(self) -> list[np.dtype]:
        if not self._members():
            return []
        graph, arrays = self._latest().trace.graph, len(self._latest().names)
        return [node.dtype for node in (*graph.parameters[:arrays], *graph.outputs)]

    def _forget_sessions(self) -> None:
        self.cache_clear()

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> Any:
        """Pickle by name where that finds this object, as for a decorated function, and else by parts."""
        found: Any = sys.modules.get(getattr(self, "__module__", ""))
        for name in getattr(self, "__qualname__", "").split("."):
            found = getattr(found, name, None)
        if found is self:
            return self.__qualname__
        return JitFunction, (self.__wrapped__, self._parameters.static, self._dynamic, self._target)

    def __repr__(self) -> str:
        return f"<jit of {getattr(self, '__qualname__', None) or self.__wrapped__}>"


_all_functions: weakref.WeakSet[JitFunction] = weakref.WeakSet()


def _release_locks() -> None:
    """The thread that held a lock does not exist in a forked child."""
    for function in _all_functions:
        function._lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_release_locks)


@overload
def jit(
    function: Callable[..., Any],
    /,
    *,
    static_argnames: str | Iterable[str] = (),
    dynamic: bool | None = None,
    **options: Unpack[RunOptions],
) -> JitFunction: ...
@overload
def jit(
    *, static_argnames: str | Iterable[str] = (), dynamic: bool | None = None, **options: Unpack[RunOptions]
) -> Callable[[Callable[..., Any]], JitFunction]: ...


def jit(
    function: Any = None,
    /,
    *,
    static_argnames: str | Iterable[str] = (),
    dynamic: bool | None = None,
    **options: Unpack[RunOptions],
) -> Any:
    """Compile `function` for onnxruntime, with its element-wise work and reductions fused into loops.

    static_argnames
        Parameters whose values are part of the signature, and reach the function as they are.
    dynamic
        None compiles for exact shapes first, and makes symbolic the sizes and Python numbers that then
        change. True makes every size symbolic at once, and False none ever.
    donate_argnames
        Parameters whose arrays may be overwritten with results, in this call or the next.
    device, providers, provider_options, session_options, use_io_binding
        Where and how it runs; see the properties of the same names.

    A call also takes `out=`, the arrays to write the results into, unless `function` has that parameter.
    """
    if function is None:
        return functools.partial(jit, static_argnames=static_argnames, dynamic=dynamic, **options)
    return JitFunction(function, static_argnames, dynamic, **options)
