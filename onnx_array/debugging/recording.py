"""Listens while a function is traced, to learn what each of the user's expressions gave.

The graph alone cannot tell: one call becomes many nodes, equal work is shared, and unused work is dropped.
"""

from __future__ import annotations

import bisect
import cProfile
import dis
import functools
import linecache
import sys
from types import CodeType, FrameType
from typing import Any, NamedTuple

from ..errors import Location, TracingError, is_users_frame
from ..graph.node import Node, walk
from ..graph.sizes import next_serial
from ..tensors import JitTensor
from ..tensors.scope import current_scope

_STORES = ("STORE_FAST", "STORE_DEREF", "STORE_GLOBAL", "STORE_NAME")


class Expression(NamedTuple):
    location: Location
    text: str
    variable: str
    """The name that its value was assigned to, if any."""
    serial: int


class Recording:
    """Enter it inside the trace, around the call of the user's function.

    Loop bodies are rebuilt from new nodes, which inherit the very `source` object of the old ones. So
    that object's identity is what this remembers a node by.
    """

    def __init__(self) -> None:
        self.outermost: list[tuple[Expression, Node]] = []
        """What the expressions outside all loops and branches gave, in order."""
        self._results: dict[int, list[Expression]] = {}
        self._work: dict[int, tuple[Location | None, Expression]] = {}

    def giving(self, node: Node) -> list[Expression]:
        """Return the expressions whose value `node` is."""
        return self._results.get(id(node.source), [])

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

    def _on_event(self, frame: FrameType, event: str, result: Any) -> None:
        if event != "return" or (caller := frame.f_back) is None or not is_users_frame(caller):
            return
        if is_write := result is None and caller.f_code.co_code[caller.f_lasti] == dis.opmap["STORE_SUBSCR"]:
            result = frame.f_locals.get("args", [None])[0]  # every method of a tensor is such a wrapper
        tensors = result if isinstance(result, tuple | list) else [result]
        if not any(type(tensor) is JitTensor for tensor in tensors):
            return
        text, variables = _read(caller.f_code, caller.f_lasti)
        if is_write:
            text, variables = f"{text} = ...", (text.partition("[")[0],)
        location = Location(caller.f_code.co_filename, caller.f_lineno)
        for index, tensor in enumerate(tensors):
            variable = variables[index] if len(variables) == len(tensors) else ""
            if type(tensor) is JitTensor and (variable or not is_users_frame(frame)):
                self._note(Expression(location, text, variable, next_serial()), tensor)

    def _note(self, expression: Expression, tensor: JitTensor) -> None:
        try:
            node = tensor.node
        except TracingError:  # the trace itself will say so, if the tensor is used
            return
        for part in walk([node], lambda x: () if id(x.source) in self._work else x.inputs):
            self._work.setdefault(id(part.source), (part.source, expression))
        self._results.setdefault(id(node.source), []).append(expression)
        if current_scope() is self._scope:
            self.outermost.append((expression, node))


@functools.lru_cache(maxsize=64)
def _instructions(code: CodeType, file: str, line: int) -> list[dis.Instruction]:
    return [x for x in dis.get_instructions(code) if x.opname not in ("EXTENDED_ARG", "PRECALL", "NOP")]


def _read(code: CodeType, offset: int) -> tuple[str, tuple[str, ...]]:
    """Return the text of the expression that is being evaluated, and the variables that will take it."""
    instructions = _instructions(code, code.co_filename, code.co_firstlineno)
    index = bisect.bisect_right(instructions, offset, key=lambda x: x.offset) - 1
    if "PRECALL" in dis.opmap and code.co_code[offset] == dis.opmap["PRECALL"]:
        index += 1  # Python 3.11 may call from the instruction before CALL
    following, count = instructions[index + 1 :], 1
    if following and following[0].opname == "UNPACK_SEQUENCE":
        following, count = following[1:], following[0].argval
    variables: list[str] = []
    for store in following[:count]:
        if not store.opname.startswith(_STORES):
            break
        names = store.argval if isinstance(store.argval, tuple) else (store.argval,)  # two in one, from 3.13
        variables += names[: store.opname.count("STORE")]
    return _text(code.co_filename, instructions[index].positions), tuple(variables[:count])


def _text(file: str, span: dis.Positions | None) -> str:
    if span is None or span.lineno is None or span.end_lineno is None or span.col_offset is None:
        return ""
    lines = [linecache.getline(file, number).encode() for number in range(span.lineno, span.end_lineno + 1)]
    lines[-1] = lines[-1][: span.end_col_offset]
    lines[0] = lines[0][span.col_offset :]
    return " ".join(b" ".join(lines).decode(errors="replace").split())
