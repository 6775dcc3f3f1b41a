"""`jit`: compile a function once for each signature, and keep the sessions."""

from __future__ import annotations

import functools
import html
import operator
import sys
import types
from collections.abc import Callable, Hashable, Iterable, Mapping
from copy import deepcopy
from typing import TYPE_CHECKING, Any, Unpack, overload

import numpy as np

from ... import settings
from ...errors import located
from ...frontend import entry
from ...frontend.syntax import carrying
from ...functions.host.journal import journalled
from ...runtime.call_keys import describe_arrays
from ...runtime.options import DEFAULT_TARGET, Target
from ...runtime.workers import is_worker
from ...tensors.scope import current_scope
from ..arguments import Parameters, describe_plain, read_call
from ..destinations import stored
from ..placed import Placed, RunOptions
from . import explain, pickling
from .cache import CacheInfo, SignatureCache, tick
from .compiled import Compiled, Recipe
from .paths import along_its_path
from .table_calls import guessing, run_on_tables, with_columns

if TYPE_CHECKING:
    import onnx

    from ...runtime.session import Session

_SHORTCUTS = 4096


class JitFunction(Placed):
    """A function that is traced and compiled at its first call with each signature."""

    __traces_itself__ = True

    def __init__(
        self,
        function: Callable[..., Any],
        static_argnames: str | Iterable[str] = (),
        dynamic: bool | None = None,
        target: Target = DEFAULT_TARGET,
        host_calls: bool = True,
        **options: Unpack[RunOptions],
    ) -> None:
        if not callable(function):
            raise located(TypeError(f"jit needs a function, not {type(function).__name__}"))
        if dynamic not in (None, True, False):
            raise located(TypeError(f"dynamic must be True, False or None, not {dynamic!r}"))
        super().__init__(**options)
        functools.update_wrapper(self, function, updated=())
        self.__wrapped__ = function
        self._parameters = Parameters(function, static_argnames)
        self._parameters.require(self._donated, "donate_argnames")
        self._dynamic, self._target, self._host_calls = dynamic, target, bool(host_calls)
        self._as_decorated = self._placement, self._use_io_binding
        self._forget_sessions()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if current_scope() is not None:
            return self._inline(args, kwargs)
        # A repeat of a call with plain arguments costs a single look-up.
        key = None if kwargs else describe_arrays(np.ndarray, settings.current(), args)
        key, arrays = (key, [*args]) if key else _plain_key(args, kwargs)
        cache = self._cache
        shortcut = cache.shortcuts.get(key)
        if shortcut is None or self._use_io_binding or type(reading := shortcut[0].check_state()) is int:
            return self._slowly(args, kwargs, key, arrays)
        compiled, numbers, scalars = shortcut
        compiled.last_numbers, compiled.last_used = numbers, tick()
        cache.hits += 1
        try:
            return compiled.results(compiled.run_graph(arrays + scalars + reading[0]))
        except Exception:
            if compiled.checks is None:
                raise
        return self._slowly(args, kwargs, key, arrays)  # which tells what the failure means

    def _slowly(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], key: Hashable, arrays: list[np.ndarray]
    ) -> Any:
        def call() -> Any:  # cProfile cannot tell two lambdas on one line apart
            return self._call(args, dict(kwargs), key, arrays)

        return journalled(lambda: along_its_path(call))

    def _call(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], key: Hashable, arrays: list[np.ndarray]
    ) -> Any:
        cache, out = self._cache, self._take_out(kwargs)
        call = read_call(*self._parameters.arrange(args, kwargs))
        if call.tables:
            return run_on_tables(call, cache, out, self.use_io_binding)
        compiled, reading = cache.compiled_for(call)
        is_in_order = len(arrays) == len(call.arrays) and all(map(operator.is_, arrays, call.arrays))
        is_in_order &= not kwargs or len(set(map(id, arrays))) == len(arrays)  # else it could be by chance
        if key and is_in_order and compiled.is_plain and out is None and not self.use_io_binding:
            if len(cache.shortcuts) >= _SHORTCUTS:
                cache.shortcuts.clear()
            cache.shortcuts[key] = compiled, call.numbers, compiled.scalars(call.numbers)
        return compiled.run(call, reading, out, self.use_io_binding)

    def _take_out(self, kwargs: dict[str, Any]) -> Any:
        """`out` is ours, unless the function has a parameter for it."""
        return kwargs.pop("out") if "out" in kwargs and not self._parameters.takes("out") else None

    def _inline(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        out = self._take_out(kwargs)
        result = entry.inlined(self, *args, **kwargs)
        return result if out is None else stored(out, result)

    def cache_info(self) -> CacheInfo:
        """Count the calls that found a compiled signature, those that did not, and the signatures kept."""
        return self._cache.info()

    def cache_clear(self) -> None:
        """Forget every compiled signature, and which sizes have changed."""
        self._cache.clear()

    def explain(self) -> str:
        """Describe each compiled signature: its cause, its guards, and what its Fused nodes hold."""
        return explain.explain(self._name, self._cache, self.device)

    def get_onnx(self) -> onnx.ModelProto:
        """Return the standard ONNX model of the latest call.

        Its inputs are that call's arrays, under their parameters' names; Python numbers are constants.
        """
        return self._latest().model(self._name, self._target)

    @property
    def _name(self) -> str:
        return getattr(self, "__name__", "function")

    def _recipe(self) -> Recipe:
        return Recipe(
            self.__wrapped__,
            self._parameters,
            self._dynamic,
            self._donated,
            self._target,
            self._placement,
            self._host_calls,
        )

    def _forget_sessions(self) -> None:
        self._cache = SignatureCache(self._recipe())

    def _live(self, *args: Any, **kwargs: Any) -> tuple[Session, dict[str, Any]]:
        call = read_call(*self._parameters.arrange(args, kwargs))
        widened = self._cache.widened.get(call.kinds, frozenset())
        compiled, reading = self._cache.compiled_for(guessing(call, widened))
        arrays = with_columns(call, compiled).arrays
        feed = compiled.executable.feed(arrays + compiled.scalars(call.numbers) + reading.inputs)
        return compiled.executable.session, feed

    def _latest(self) -> Compiled:
        if not (members := self._cache.members()):
            raise located(RuntimeError(f"{self!r} has no model yet: call the function first"))
        return members[-1]

    def _latest_session(self) -> Session:
        return self._latest().executable.session

    def _boundary_dtypes(self) -> list[np.dtype]:
        return [
            node.dtype
            for latest in self._cache.members()[-1:]
            for node in (*latest.trace.graph.parameters[: len(latest.names)], *latest.trace.graph.outputs)
        ]

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Pickle by name where a plain function would be, and else by parts."""
        function: Any = self.__wrapped__
        module, name = getattr(self, "__module__", ""), getattr(self, "__qualname__", "")
        is_by_value = pickling.is_by_value(sys._getframe(1))
        if pickling.named(module, name) is self and not (is_by_value and module == "__main__"):
            if self._as_decorated == (self._placement, self._use_io_binding):
                return name
            function = pickling.Undecorated(module, name)
        elif isinstance(function, types.FunctionType) and not is_by_value:
            function = pickling.Packed(function)
        # As a state, since the function may refer to this object.
        sources = carrying.sources_of(self.__wrapped__)
        return (
            _arrival,
            (sources,),
            (
                function,
                self._parameters.static,
                self._dynamic,
                self._target,
                self._host_calls,
                self._options(),
            ),
        )

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        JitFunction.__init__(self, *state[:-1], **state[-1])

    def __copy__(self) -> JitFunction:
        copy = object.__new__(type(self))
        copy.__dict__.update(self.__dict__)
        copy._forget_sessions()
        return copy

    def __deepcopy__(self, memo: dict[int, Any]) -> JitFunction:
        memo[id(self)] = copy = self.__copy__()
        copy.__wrapped__ = deepcopy(self.__wrapped__, memo)
        copy._forget_sessions()
        return copy

    def __repr__(self) -> str:
        return f"<jit of {getattr(self, '__qualname__', None) or self.__wrapped__}>"

    def _repr_html_(self) -> str:
        summary, _, details = self.explain().partition("\n\n")
        title = f"<code>jit {html.escape(summary)}</code>"
        if not details:
            return title
        return f"<details><summary>{title}</summary>{explain.Explanation(details)._repr_html_()}</details>"


def _arrival(sources: Mapping[str, str] | None = None) -> JitFunction:
    carrying.receive(sources or {})
    return object.__new__(_Arrival)


class _Arrival(JitFunction):
    """An unpickled function. In a worker it shares a cache with the functions that pickle the same."""

    def _forget_sessions(self) -> None:
        super()._forget_sessions()
        self._own_cache, self._sharing = self._cache, pickling.Sharing()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if current_scope() is None and is_worker():
            self._cache = self._sharing.cache(self._recipe()) or self._own_cache
        try:
            return super().__call__(*args, **kwargs)
        except pickling.KeepsState:
            self._sharing.stop()
        return self(*args, **kwargs)


def _plain_key(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Hashable, list[np.ndarray]]:
    """Return a key for arguments that are only builtin values and arrays, or else None; and the arrays."""
    key: list[Any] = [settings.current(), len(args)]
    arrays: list[np.ndarray] = []
    is_plain = describe_plain(args, key, arrays) and (not kwargs or describe_plain((kwargs,), key, arrays))
    return tuple(key) if is_plain else None, arrays


# What users of Numba and JAX try first.
_KEYWORDS_OF_OTHERS = {
    "nopython": "it always compiles, and host_calls=False refuses any call that it cannot",
    "parallel": "independent loops are shared among threads without being asked",
    "fastmath": "results are always NumPy's",
    "cache": "machine code is kept on disk by default",
    "nogil": "all but tiny calls release the GIL without being asked",
    "static_argnums": "give the parameters' names as static_argnames",
    "donate_argnums": "give the parameters' names as donate_argnames",
}


@overload
def jit(
    function: Callable[..., Any],
    /,
    *,
    static_argnames: str | Iterable[str] = (),
    dynamic: bool | None = None,
    host_calls: bool = True,
    **options: Unpack[RunOptions],
) -> JitFunction: ...
@overload
def jit(
    *,
    static_argnames: str | Iterable[str] = (),
    dynamic: bool | None = None,
    host_calls: bool = True,
    **options: Unpack[RunOptions],
) -> Callable[[Callable[..., Any]], JitFunction]: ...


def jit(
    function: Any = None,
    /,
    *,
    static_argnames: str | Iterable[str] = (),
    dynamic: bool | None = None,
    host_calls: bool = True,
    **options: Unpack[RunOptions],
) -> Any:
    """Compile `function` for onnxruntime, with its element-wise work and reductions fused into loops.

    static_argnames
        Parameters whose values are part of the signature, and reach the function as they are.
    dynamic
        None compiles for exact shapes first, and makes symbolic the sizes and Python numbers that then
        change. True makes every size symbolic at once, and False none ever.
    host_calls
        False refuses a call that cannot be traced, which otherwise runs on the host with a warning.
    donate_argnames
        Parameters whose arrays may be overwritten with results, in this call or the next.
    device, providers, provider_options, session_options, use_io_binding
        Where and how it runs; see the properties of the same names.

    A call also takes `out=`, the arrays to write the results into, unless `function` has that parameter.
    """
    if isinstance(function, str):
        raise located(TypeError("jit takes no signature: it compiles for the types of each call"))
    for name in sorted(options.keys() & _KEYWORDS_OF_OTHERS.keys()):
        raise located(TypeError(f"jit has no keyword {name!r}: {_KEYWORDS_OF_OTHERS[name]}"))
    if function is None:
        return functools.partial(
            jit, static_argnames=static_argnames, dynamic=dynamic, host_calls=host_calls, **options
        )
    return JitFunction(function, static_argnames, dynamic, host_calls=host_calls, **options)
