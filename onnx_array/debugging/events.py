"""Recording onnxruntime's profile of a session, and reading it."""

from __future__ import annotations

import dataclasses
import json
import os
import re
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote, unquote

import onnx

from ..errors import located
from ..reading.protos import copy_of, graphs_in
from ..runtime.session import Session

_KERNEL = "_kernel_time"
_UNSAFE_IN_JSON = re.compile(r'["\\%\x00-\x1f]')
_WITH_BODIES = frozenset(["If", "Loop", "Scan", "SequenceMap", "BeamSearch", "GreedySearch", "Sampling"])
_USUAL_RUNS, _PATIENCE_SECONDS = 10, 1.5


@dataclasses.dataclass(frozen=True, slots=True)
class Event:
    """One execution of a node. Times are in microseconds."""

    node: str
    op_type: str
    provider: str
    start: int
    duration: int
    own: int
    """The duration without that of the nodes in its bodies."""


@dataclasses.dataclass(frozen=True)
class Run:
    start: int
    duration: int
    events: list[Event]


def record(
    session: Session, model: onnx.ModelProto | None, feed: Mapping[str, Any], repeat: int | None, warmup: int
) -> list[Run]:
    """Profile a copy of `session`, which runs `model` if one is given."""
    with tempfile.TemporaryDirectory(prefix="onnx_array.") as folder:

        def configure(options: Any) -> None:
            options.enable_profiling, options.optimized_model_filepath = True, ""
            options.profile_file_prefix = os.path.join(folder, "profile")

        profiled = session.restarted(configure, _with_quoted_names(model or session.outline()))
        try:
            deadline = time.perf_counter() + _PATIENCE_SECONDS
            for _ in range(warmup + (repeat or _USUAL_RUNS)):
                profiled.run(None, feed)
                if repeat is None and time.perf_counter() > deadline:
                    break
        finally:
            path = profiled.end_profiling()  # or the session would write the file when it is freed
        runs = list(_runs(_records(path)))
    if not runs:
        raise located(
            ValueError(
                "one call runs more nodes than the million that onnxruntime's profiler records; "
                "profile it with fewer steps in its loops"
            )
        )
    return runs[warmup:] or runs[-1:]


def _with_quoted_names(model: onnx.ModelProto) -> onnx.ModelProto:
    """Older onnxruntimes write a node's name into their JSON without escaping it."""
    model = copy_of(model)
    for node in (node for graph in graphs_in(model.graph) for node in graph.node):
        node.name = _UNSAFE_IN_JSON.sub(lambda match: quote(match[0]), node.name)
    return model


def _records(path: str) -> Iterator[dict[str, Any]]:
    """Read a record at a time, as the file of a long loop has hundreds of megabytes."""
    with open(path, "rb") as file:
        if any(b'"model_run"' in line for line in file):  # else no run was recorded to its end
            file.seek(0)
            lines = (line.decode(errors="replace") for line in file if line.startswith(b"{"))
            yield from (json.loads(line.rstrip(",\r\n")) for line in lines)


def _runs(records: Iterator[dict[str, Any]]) -> Iterator[Run]:
    """Yield the runs that were recorded to their end. A node is recorded after those in its bodies."""
    events: list[Event] = []
    outermost: list[Event] = []
    for record in records:
        name, start, duration = record["name"], record["ts"], record["dur"]
        if record["cat"] == "Session" and name == "model_run":
            yield Run(start, duration, events)
            events, outermost = [], []
        elif record["cat"] == "Node" and name.endswith(_KERNEL):
            own, details = duration, record["args"]
            while details["op_name"] in _WITH_BODIES and outermost and outermost[-1].start >= start:
                own -= outermost.pop().duration
            node, op_type = sys.intern(unquote(name.removesuffix(_KERNEL))), sys.intern(details["op_name"])
            events.append(Event(node, op_type, sys.intern(details["provider"]), start, duration, max(own, 0)))
            outermost.append(events[-1])
