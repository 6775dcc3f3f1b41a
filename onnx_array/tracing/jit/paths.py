"""Finding the trace whose specialised branches go the way that a call does."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, TypeVar

from ... import settings
from ...frontend.control.decisions import Choice
from ...functions.host.journal import current_journal, next_token
from ...graph import primitives as p
from ...graph.graph import Graph
from ...graph.node import Node
from ...runtime.devices import on_host

Result = TypeVar("Result")

known_path: ContextVar[Sequence[Choice]] = ContextVar("onnx_array.path", default=())
"""The ways that the first specialised branches of the present call are known to go."""


class OtherPath(Exception):
    """A run has shown that its trace does not hold for the call, and how far it did."""

    def __init__(self, choices: Sequence[Choice], number: int) -> None:
        self.path = (*choices[:number], choices[number]._replace(is_taken=not choices[number].is_taken))


def along_its_path(call: Callable[[], Result]) -> Result:
    """Repeat a call until it finds or makes its trace. A run that fails has written nothing."""
    path: Sequence[Choice] = ()
    while True:  # each repeat knows more of the path
        reset = known_path.set(path)
        try:
            return call()
        except OtherPath as found:
            path = found.path
        finally:
            known_path.reset(reset)


class Checks:
    """A function's own checks. A run may do other work first, which may fail because a check would."""

    def __init__(self, graph: Graph, passed: Node) -> None:
        self._graph, self._chain = graph, [passed]
        while self._chain[-1].op is p.check:
            self._chain.append(self._chain[-1].inputs[0])
        self._runs: dict[Node, Any] = {}

    def first_error(self, error: Exception, inputs: Sequence[Any], calls_the_host: bool) -> Exception:
        """Return the error that Python would have met first, given that a run has raised `error`."""
        from ...runtime.executable import build_executable  # onnx takes long to import

        failures = [node.params["failure"] for node in self._chain if node.op is p.check]
        if any(type(error) is x.kind and getattr(error, "location", None) == x.location for x in failures):
            return error
        for node in (node for node in reversed(self._chain) if node.value is None):
            if calls_the_host:
                if not current_journal().is_whole:  # a repeat would make a host call twice
                    break
                next_token()
            if node not in self._runs:
                part = Graph(self._graph.parameters, (node,), self._graph.definitions)
                self._runs[node] = build_executable(
                    part, fuse=settings.current().fusion, threads=1, arena=False
                )
            try:
                self._runs[node].run(list(map(on_host, inputs)))
            except Exception as earlier:
                return earlier
        return error
