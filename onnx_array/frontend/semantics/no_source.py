"""Running a function that has no source, as one from `exec` or a prompt has none.

Its code cannot be rewritten. So it gets a proxy for each object, through which its operations reach the same
hooks, and its globals read through to the real ones.
"""

from __future__ import annotations

import builtins
import dis
import enum
import functools
import inspect
import itertools
import operator
import sys
from collections.abc import Callable, Generator, Mapping, Sequence
from types import CellType, CodeType, FunctionType
from typing import Any

import numpy as np

from ...errors import error_observer
from ...tensors import Tensor
from ...tensors.numbers import TracedNumber
from .. import packages
from ..state.guards import is_atom
from ..state.spaces import CELL, ITEMS, MISSING
from ..taints import PLAIN_TYPES
from ..tracer import Disguise, Tracer, active, undisguised
from . import operators, statements

_NEVER_DISGUISED: tuple[Any, ...] = (
    Tensor,
    TracedNumber,
    np.ndarray,
    BaseException,
    enum.Enum,
    slice,
    Disguise,
    *PLAIN_TYPES,
)
_BOOKKEEPING = frozenset(["PUSH_NULL", "PRECALL", "KW_NAMES", "LOAD_CONST", "EXTENDED_ARG", "NOP"])
_PASSED_ON = "len iter next reversed bool int float complex abs round hash repr str format".split()


def made(function: FunctionType) -> bool:
    """Whether code without source defined `function` during a trace."""
    return type(_builtins_of(function)) is _Surroundings


def runner(tracer: Tracer, function: FunctionType, defaults: Any, keywords: Any) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        tracer.compares_unseen |= _compares_identities(function.__code__)
        around = _Surroundings(tracer, function)
        twin = FunctionType(function.__code__, around.globals, function.__name__, None, around.cells or None)
        twin.__defaults__ = defaults and tuple(_disguised(tracer, x) for x in defaults)
        twin.__kwdefaults__ = keywords and {name: _disguised(tracer, x) for name, x in keywords.items()}
        errors: list[BaseException] = []
        token = error_observer.set(errors.append)
        tracer.without_source.append(around)
        try:
            with statements.Attempt(tracer, lambda: ((_caught_by(function), None),)):
                result = twin(
                    *(_disguised(tracer, x) for x in args),
                    **{k: _disguised(tracer, x) for k, x in kwargs.items()},
                )
        finally:
            error_observer.reset(token)
            tracer.without_source.remove(around)
            around.store()
            for error in errors:
                if (
                    error.__traceback__
                    and error.__traceback__.tb_frame.f_builtins is around
                    and error is not sys.exception()
                ):
                    tracer.handlers.caught(error)
        is_generator = function.__code__.co_flags & inspect.CO_GENERATOR
        return _resumed(tracer, around, result) if is_generator else _revealed(result)

    return call


def _resumed(tracer: Tracer, around: _Surroundings, generator: Any) -> Generator[Any, Any, Any]:
    """Run a generator's steps so that what each assigns is seen before it is resumed."""
    resume, value = generator.send, None
    while True:
        if tracer.is_open:
            around.load()
        tracer.without_source.append(around)
        try:
            item = resume(value)
        except StopIteration as stop:
            return _revealed(stop.value)
        finally:
            tracer.without_source.remove(around)
            around.store()
        try:
            resume, value = generator.send, (yield _revealed(item))
        except BaseException as error:
            resume, value = generator.throw, error


class _Surroundings(dict[str, Any]):
    """The builtins of such a function, in which Python finds every global, as its own are empty."""

    __eq__, __hash__ = object.__eq__, object.__hash__  # type: ignore[assignment]

    def __init__(self, tracer: Tracer, function: FunctionType) -> None:
        super().__init__(__import__=self._import, super=self._super)
        self._tracer, self._real, self.real_globals = tracer, function, function.__globals__
        self.globals = {"__builtins__": self, "__name__": function.__globals__.get("__name__") or ""}
        self.globals["__package__"] = function.__globals__.get("__package__")
        self._own = frozenset(self.globals)
        self.cells = tuple(CellType() for _ in function.__closure__ or ())
        self._loaded: list[Any] = []
        self.load()

    def __missing__(self, name: str) -> Any:
        self.store()
        if not self._tracer.is_open:
            return self._real.__globals__[name] if name in self._real.__globals__ else vars(builtins)[name]
        value = self._tracer.get(self._real.__globals__, ITEMS, name)
        return _disguised(
            self._tracer, _builtins_of(self._real)[name] if value is MISSING else value, sys._getframe(1)
        )

    def load(self) -> None:
        real = zip(self._real.__code__.co_freevars, self._real.__closure__ or ())
        seen = ((name, self._tracer.get(cell, CELL, None)) for name, cell in real)
        self._loaded = [
            x if name == "__class__" or x is MISSING else _disguised(self._tracer, x) for name, x in seen
        ]
        for cell, value in zip(self.cells, self._loaded):
            if value is not MISSING:
                cell.cell_contents = value

    def store(self) -> None:
        """Pass on what the function has assigned to its globals and cells."""
        put = (
            self._tracer.outside.put
            if self._tracer.is_open
            else lambda owner, space, *item: space.put(owner, *item)
        )
        for name in self.globals.keys() - self._own:
            put(self._real.__globals__, ITEMS, name, _revealed(self.globals.pop(name)))
        for at, (cell, real) in enumerate(zip(self.cells, self._real.__closure__ or ())):
            if (value := CELL.get(cell, None)) is not self._loaded[at]:
                put(real, CELL, None, _revealed(value))
                self._loaded[at] = value

    def _import(self, name: str, _: Any = None, local: Any = None, names: Any = (), level: int = 0) -> Any:
        return _disguised(self._tracer, builtins.__import__(name, self._real.__globals__, None, names, level))

    def _super(self, *args: Any) -> Any:
        if not args:
            caller = sys._getframe(1)
            args = caller.f_locals["__class__"], caller.f_locals[caller.f_code.co_varnames[0]]
        return _disguised(self._tracer, super(*map(undisguised, args)))


def _disguised(tracer: Tracer, value: Any, frame: Any = None) -> Any:
    kind = type(value)
    if is_atom(value) or value is NotImplemented or issubclass(kind, _NEVER_DISGUISED):
        return value
    if kind is tuple:
        return tuple(_disguised(tracer, item) for item in tracer.outside.contents(value))
    if kind is FunctionType and made(value):
        return value
    if issubclass(kind, type):  # only the real class will do as a dtype, or after `except`
        is_users = value is object or packages.origin_of(value) is not packages.Origin.NATIVE
        is_called = frame is not None and frame.f_lasti in _callee_offsets(frame.f_code)
        if not is_called and (not is_users or issubclass(value, BaseException | enum.Enum)):
            return value
    elif callable(value) and tracer.hooks.needs_callers_frame(value):
        return value
    protocols = () if issubclass(kind, str | bytes | bytearray) else (Sequence, Mapping)
    protocol = next((x for x in protocols if issubclass(kind, x)), None)
    return tracer.proxies.setdefault(id(value), _proxy_class(tracer.hooks, protocol)(value))


def _revealed(value: Any) -> Any:
    return tuple(map(_revealed, value)) if type(value) is tuple else undisguised(value)


def _through(hooks: Any, operation: Callable[..., Any]) -> Callable[..., Any]:
    def method(*args: Any, _frame: Any = None, **kwargs: Any) -> Any:
        tracer = active()
        running = list(tracer.without_source) if tracer else []
        for around in running:
            around.store()
        try:
            result = operation(hooks, *map(_revealed, args), **{k: _revealed(x) for k, x in kwargs.items()})
        finally:
            for around in running:
                around.load()
        return _disguised(tracer, result, _frame) if tracer else result

    return method


def _call(hooks: Any, target: Any, /, *args: Any, **kwargs: Any) -> Any:
    return hooks.callee(target)(*args, **kwargs)


def _calling(function: Any) -> Callable[..., Any]:
    return lambda hooks, *args: hooks.callee(function)(*args)


def _reflected(name: str) -> Callable[..., Any]:
    return lambda hooks, target, other: hooks.binary(name, other, target)


def _special(name: str) -> Callable[..., Any]:
    return lambda hooks, target, *args: hooks.callee(hooks.attributes(target)[name])(*args)


def _builtins_of(function: Any) -> dict[str, Any]:
    return function.__builtins__


def _get_attribute(hooks: Any, target: Any, name: str) -> Any:
    return hooks.attributes(target)[name]


def _is_instance(hooks: Any, target: Any, value: Any) -> Any:
    return hooks.callee(isinstance)(value, target)


@functools.cache
def _proxy_class(hooks: Any, protocol: Any) -> type:
    """`match` takes a proxy for a sequence or a mapping only if its class is registered as that."""
    operations: dict[str, Callable[..., Any]] = {
        "call": _call,
        "getattribute": _get_attribute,
        "setattr": _calling(setattr),
        "delattr": _calling(delattr),
        "getitem": _calling(operator.getitem),
        "setitem": _calling(operator.setitem),
        "delitem": _calling(operator.delitem),
        "contains": _calling(operator.contains),
        "index": _calling(operator.index),
        "instancecheck": _is_instance,
        **{name: _calling(vars(builtins)[name]) for name in _PASSED_ON},
        **{name: _special(f"__{name}__") for name in ("enter", "exit")},
    }
    for name in operators.PLAIN.keys() - {"is", "is not", "in", "not in", "not"}:
        operations[name] = _calling(operators.PLAIN[name])
    for name in operators.ARITHMETIC:
        operations[f"r{name}"] = _reflected(name)
    members: dict[str, Any] = {f"__{name}__": _through(hooks, x) for name, x in operations.items()}
    attribute = members["__getattribute__"]

    def get(self: Any, name: str) -> Any:
        if name == "__mro_entries__":
            return lambda bases: (undisguised(self),)
        if name == "__class__" or name.startswith("__array"):  # for native code, which takes no proxies
            return getattr(undisguised(self), name)
        return attribute(self, name, _frame=sys._getframe(1))

    members |= {
        "__getattribute__": get,
        "__init__": lambda self, target: Disguise._target.__set__(self, target),  # type: ignore[attr-defined]
        "__slots__": (),
    }
    proxy = type("Proxy", (Disguise,), members)
    return protocol.register(proxy) if protocol else proxy


@functools.lru_cache(maxsize=1024)
def _callee_offsets(code: CodeType) -> frozenset[int]:
    """Return the offsets of the instructions whose result is then called.

    Such an expression starts where its call does, and no other expression lies between the two. That holds
    in every version of Python, unlike the layout of the stack.
    """
    latest: dict[tuple[Any, Any], dis.Instruction] = {}
    offsets = set()
    for instruction in dis.get_instructions(code):
        span = instruction.positions
        if span is None or span.col_offset is None or instruction.opname in _BOOKKEEPING:
            continue
        start = span.lineno, span.col_offset
        if instruction.opname.startswith("CALL") and start in latest:
            offsets.add(latest[start].offset)
        latest[start] = instruction
    return frozenset(offsets)


@functools.lru_cache(maxsize=1024)
def _compares_identities(code: CodeType) -> bool:
    """Whether it uses `is` on anything but a constant. No proxy can see that operation."""
    pairs = itertools.pairwise(dis.get_instructions(code))
    return any(b.opname == "IS_OP" and a.opname != "LOAD_CONST" for a, b in pairs) or any(
        _compares_identities(x) for x in code.co_consts if type(x) is CodeType
    )


def _caught_by(function: FunctionType) -> tuple[type, ...]:
    """Guess the errors that a function catches, from the names in it."""
    steps = [instruction.opname for instruction in dis.get_instructions(function.__code__)]
    if ("PUSH_EXC_INFO", "POP_TOP") in itertools.pairwise(steps):  # a bare `except`
        return (BaseException,)
    if "CHECK_EXC_MATCH" not in steps:
        return ()
    spaces = vars(np.linalg), function.__globals__, _builtins_of(function)
    named = (space.get(name) for name in function.__code__.co_names for space in spaces)
    return tuple(x for x in named if isinstance(x, type) and issubclass(x, BaseException))
