"""Listens while a function is traced, to learn what each of the user's expressions gave.

The graph alone cannot tell: one call becomes many nodes, equal work is shared, and unused work is dropped.
"""

from __future__ import annotations

import cProfile
import dataclasses
import dis
import inspect
import linecache
import sys
import weakref
from collections.abc import Iterable, Iterator
from types import CodeType, FrameType
from typing import Any, NamedTuple

from ..errors import Location, TracingError, is_users_frame
from ..frontend import hooks
from ..graph.node import Node, walk
from ..graph.sizes import next_serial
from ..tensors import JitTensor
from ..tensors.scope import current_scope

_MOST_UNPACKED = 32
_HOOKS = hooks.__name__, hooks.if_.__module__, hooks.returning.__module__
_OPERATIONS = frozenset(
    "binary unary _Operand.apply attributes.__getitem__ items.__getitem__ items.__setitem__".split()
) | {"updating.__setitem__"}
"""The hooks that compute something. The others pass values on."""


@dataclasses.dataclass(eq=False)
class Expression:
    location: Location
    text: str
    is_helper_call: bool
    """Whether it calls a function of the user's, in which its value has been seen already."""
    variable: str = ""
    consumers: list[Expression] = dataclasses.field(default_factory=list)
    """The expressions that were given its very tensor, which an equal expression's consumers were not."""
    serial: int = dataclasses.field(default_factory=next_serial)


class _Unnamed(NamedTuple):
    """A value that the frame may be about to assign to a variable."""

    expression: Expression
    tensor: JitTensor
    offset: int
    earlier_names: list[str]


class Recording:
    """Enter it inside the trace, around the call of the user's function.

    Loop bodies are rebuilt from new nodes, which inherit the very `source` object of the old ones. So
    that object's identity is what this remembers a node by.
    """

    def __init__(self) -> None:
        self._outermost: list[tuple[Expression, Node]] = []
        self._results: dict[int, list[Expression]] = {}
        self._work: dict[int, tuple[Location | None, Expression]] = {}
        self._unnamed: dict[FrameType | None, list[_Unnamed]] = {}
        self._producers: dict[int, tuple[weakref.ref[JitTensor], Expression]] = {}
        self._operands: dict[FrameType, list[Expression]] = {}
        self._spans: dict[tuple[str, int, CodeType], list[Any]] = {}

    def outermost(self) -> list[tuple[Expression, Node]]:
        """Return what the expressions outside all loops and branches gave, in order."""
        return [pair for pair in self._outermost if _is_worth_showing(pair[0])]

    def giving(self, node: Node) -> list[Expression]:
        """Return the expressions whose value `node` is."""
        return list(filter(_is_worth_showing, self._results.get(id(node.source), [])))

    def making(self, node: Node) -> Expression | None:
        """Return the expression that `node` is part of the work of."""
        source, expression = self._work.get(id(node.source), (None, None))
        return expression if expression and expression.location == source else None

    def __enter__(self) -> None:
        self._scope, self._previous = current_scope(), sys.getprofile()
        sys.setprofile(self._on_event)

    def __exit__(self, *exception: object) -> None:
        if isinstance(self._previous, cProfile.Profile):
            self._previous.enable()
        else:
            sys.setprofile(self._previous)
        self._unnamed.clear()
        self._operands.clear()

    def _on_event(self, frame: FrameType, event: str, result: Any) -> None:
        caller = frame.f_back
        if frame.f_globals.get("__name__") in _HOOKS and frame.f_code.co_qualname not in _OPERATIONS:
            return
        if self._unnamed and (running := caller if event == "call" else frame) in self._unnamed:
            self._look_for_names(running)
        if event not in ("call", "return") or caller is None or not is_users_frame(caller):
            return
        is_helper_call = is_users_frame(frame)
        if event == "call":
            self._operands[frame] = [] if is_helper_call else list(self._made(_arguments(frame)))
            return
        operands = self._operands.pop(frame, [])
        if result is None and not (is_helper_call or frame.f_code.co_flags & inspect.CO_GENERATOR):
            # It works in place, as `x[0] = 1` and `x.sort()` do.
            result = next(iter(_arguments(frame)), None)
        for tensor in result if isinstance(result, tuple | list) else [result]:
            if type(tensor) is JitTensor:
                location = Location(caller.f_code.co_filename, caller.f_lineno)
                expression = Expression(location, self._text(caller), is_helper_call)
                for operand in operands:
                    operand.consumers.append(expression)
                self._note(expression, tensor, caller)

    def _made(self, values: Iterable[Any], depth: int = 3) -> Iterator[Expression]:
        """Yield the expressions that gave the tensors among a call's arguments."""
        for value in values:
            if type(value) is JitTensor:
                reference, producer = self._producers.get(id(value), (None, None))
                if reference and producer and reference() is value:
                    yield producer
            elif type(value) in (tuple, list) and depth:
                yield from self._made(value, depth - 1)

    def _note(self, expression: Expression, tensor: JitTensor, frame: FrameType) -> None:
        try:
            node = tensor.node
        except TracingError:  # the trace itself will say so, if the tensor is used
            return
        for part in walk([node], lambda x: () if id(x.source) in self._work else x.inputs):
            self._work.setdefault(id(part.source), (part.source, expression))
        self._results.setdefault(id(node.source), []).append(expression)
        if not expression.is_helper_call:
            self._producers[id(tensor)] = weakref.ref(tensor), expression
        if current_scope() is self._scope:
            self._outermost.append((expression, node))
        names = _names_in(frame).get(id(tensor), [])
        expression.variable = next(iter(names), "")
        self._unnamed.setdefault(frame, []).append(_Unnamed(expression, tensor, frame.f_lasti, names))

    def _look_for_names(self, frame: Any) -> None:
        """One instruction may give several values before any is assigned, as in `x, y = points`."""
        names, waiting = _names_in(frame), []
        for value in self._unnamed.pop(frame):
            new = [name for name in names.get(id(value.tensor), []) if name not in value.earlier_names]
            if new:
                value.expression.variable = new[0]
            elif value.offset == frame.f_lasti:
                waiting.append(value)
        if waiting:
            self._unnamed[frame] = waiting[-_MOST_UNPACKED:]

    def _text(self, frame: FrameType) -> str:
        """Return the text of the expression that the frame is evaluating."""
        code = frame.f_code
        key = code.co_filename, code.co_firstlineno, code
        if key not in self._spans:
            self._spans[key] = list(code.co_positions())
        first, last, start, end = span = self._spans[key][frame.f_lasti // 2]
        if None in span:
            return ""
        lines = [linecache.getline(code.co_filename, number).encode() for number in range(first, last + 1)]
        lines[-1] = lines[-1][:end]
        lines[0] = lines[0][start:]
        text = " ".join(b" ".join(lines).decode(errors="replace").split())
        is_write = dis.opname[code.co_code[frame.f_lasti]] in ("STORE_SUBSCR", "STORE_SLICE")
        return f"{text} = ..." if text and is_write else text


def _arguments(frame: FrameType) -> list[Any]:
    """Return what a call was given. A hook has the tensor that it works on inside its `self`."""
    given = frame.f_locals
    if "args" in given and "self" not in given:
        receiver = getattr(given.get("function"), "__self__", None)
        return [
            *([receiver] if type(receiver) is JitTensor else []),
            *given["args"],
            *given.get("kwargs", {}).values(),
        ]
    return [hooks.subject_of(value) for value in given.values()]


def _is_worth_showing(expression: Expression) -> bool:
    return bool(expression.variable) or not expression.is_helper_call


def _names_in(frame: FrameType) -> dict[int, list[str]]:
    """Return the frame's variables by the identity of the tensors that they hold."""
    names: dict[int, list[str]] = {}
    for name, value in frame.f_locals.items():
        if type(value) is JitTensor:
            names.setdefault(id(value), []).append(name.partition("'")[0])
    return names
