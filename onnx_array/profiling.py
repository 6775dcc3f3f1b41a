"""Where Python itself spends its time. For the time inside onnxruntime, see `onnx_array.profile`."""

from __future__ import annotations

import cProfile
import dataclasses
import io
import os
import pstats
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

from .errors import located

__all__ = ["ProfileNode", "profile", "profile2graph"]

Key = tuple[str, int, str]
"""A function's file, line and name, as in `pstats`."""

_BUILT_IN = "~"  # the file that pstats gives a function written in C
_STOPPING = (_BUILT_IN, 0, "<method 'disable' of '_lsprof.Profiler' objects>")
_ROWS_OF_TEXT = 50


def profile(
    function: Callable[..., Any],
    /,
    *args: Any,
    sort: str | pstats.SortKey = "cumulative",
    return_results: bool = False,
    **kwargs: Any,
) -> tuple[Any, ...]:
    """Call `function(*args, **kwargs)` under cProfile, which follows only the calling thread.

    Return its `pstats.Stats` and their first rows as text, ordered by `sort`. With `return_results`, what
    the function returned comes third.
    """
    if not callable(function):
        raise located(TypeError(f"profile needs a function to call, not {type(function).__name__}"))
    if sort not in pstats.Stats().get_sort_arg_defs():
        raise located(ValueError(f"cannot sort by {sort!r}; try 'cumulative', 'tottime' or 'calls'"))
    profiler = _started_profiler()
    try:
        result = function(*args, **kwargs)
    finally:
        profiler.disable()
    stats, text = pstats.Stats(profiler).sort_stats(sort), io.StringIO()
    pstats.Stats(stream=text).add(stats).sort_stats(sort).print_stats(_ROWS_OF_TEXT)
    return (stats, text.getvalue(), result) if return_results else (stats, text.getvalue())


def _started_profiler() -> cProfile.Profile:
    """Return one that follows the calling thread alone."""
    profiler = cProfile.Profile()
    if sys.version_info >= (3, 12):
        # It sees the return from a pybind11 method, such as onnxruntime's, but not the call, and loses its
        # callers. Without built-ins, their time is the caller's own.
        profiler.enable(builtins=False)
        # It also puts the calls of all threads on one stack.
        for name in "PY_START", "PY_RESUME", "PY_THROW", "PY_RETURN", "PY_YIELD", "PY_UNWIND":
            event = sys.monitoring.PROFILER_ID, getattr(sys.monitoring.events, name)
            if callback := sys.monitoring.register_callback(*event, None):
                sys.monitoring.register_callback(*event, _on_this_thread(callback))
        profiler.clear()
    else:
        profiler.enable()
    return profiler


def _on_this_thread(callback: Callable[..., Any]) -> Callable[..., Any]:
    thread = threading.get_ident()
    return lambda *event: callback(*event) if threading.get_ident() == thread else None


@dataclasses.dataclass(frozen=True)
class _Cost:
    calls: int
    own_time: float
    total_time: float


@dataclasses.dataclass(eq=False, repr=False)
class ProfileNode:
    """One function in a call graph. Times are in seconds; `total_time` includes what the function called."""

    filename: str
    line: int
    name: str
    calls: int
    own_time: float
    total_time: float
    _callees: dict[ProfileNode, _Cost] = dataclasses.field(default_factory=dict)

    @property
    def children(self) -> list[ProfileNode]:
        """The functions that this one called, the costliest first."""
        return sorted(self._callees, key=lambda callee: -self._callees[callee].total_time)

    def __repr__(self) -> str:
        return f"<ProfileNode {self._label()}: {self.calls} calls, {self.total_time:.6f} s>"

    def _label(self) -> str:
        return f"{self.name}  {self.filename}:{self.line}" if self.filename else self.name

    def to_text(self, max_depth: int | None = None, min_share: float = 0.0) -> str:
        """Return the call tree, with what each function cost when called from the one above it.

        A function's own callees are listed once, as cProfile does not tell them apart by caller.
        `min_share` leaves out the calls that took less than that fraction of the whole.
        """
        lines = [f"{'total ms':>10} {'own ms':>10} {'calls':>8}  function"]
        for depth, node, cost, is_repeat in self._walk(max_depth, min_share * self.total_time):
            figures = f"{cost.total_time * 1e3:10.3f} {cost.own_time * 1e3:10.3f} {cost.calls:8}"
            lines.append(f"{figures}  {'  ' * depth}{node._label()}{'  (see above)' * is_repeat}")
        return "\n".join(lines)

    def _walk(self, max_depth: int | None, shortest: float) -> Iterator[tuple[int, ProfileNode, _Cost, bool]]:
        pending = [(0, self, _Cost(self.calls, self.own_time, self.total_time))]
        expanded: set[ProfileNode] = set()
        while pending:
            depth, node, cost = pending.pop()
            callees = [(depth + 1, callee, node._callees[callee]) for callee in node.children]
            callees = [entry for entry in callees if entry[2].total_time >= shortest]
            yield depth, node, cost, bool(callees) and node in expanded
            if node not in expanded and depth != max_depth:
                expanded.add(node)
                pending += reversed(callees)


def profile2graph(
    stats: pstats.Stats | cProfile.Profile, clean_text: Callable[[str], str] | None = None
) -> tuple[ProfileNode, dict[Key, ProfileNode]]:
    """Return the root of the call graph, and every function's node by its key in `stats`.

    `clean_text` shortens file names, as `os.path.basename` would. It gets them with forward slashes.
    """
    if isinstance(stats, cProfile.Profile):
        stats = pstats.Stats(stats)
    if not isinstance(stats, pstats.Stats):
        kind = type(stats).__name__
        raise located(TypeError(f"expected a pstats.Stats, the first result of profile(), not {kind}"))
    table = {key: row for key, row in vars(stats)["stats"].items() if key != _STOPPING}

    nodes: dict[Key, ProfileNode] = {}
    for (file, line, name), (_, calls, own_time, total_time, _) in table.items():
        shown = "" if file == _BUILT_IN else (clean_text or str)(file.replace(os.sep, "/"))
        nodes[file, line, name] = ProfileNode(shown, line, name, calls, own_time, total_time)
    entered = []
    for key, (*_, callers) in table.items():
        known = {nodes[caller]: row for caller, row in callers.items() if caller in nodes}
        for caller, (calls, _, own_time, total_time) in known.items():
            caller._callees[nodes[key]] = _Cost(calls, own_time, total_time)
        if sum(row[0] for row in known.values()) < nodes[key].calls:
            entered.append(nodes[key])  # a recursive function has callers, and yet may be the first
    # pstats keeps only one of two lambdas on a line, which can cut off all that they call.
    reached = {row[1] for root in entered for row in root._walk(None, 0)}
    for node in sorted(nodes.values(), key=lambda node: -node.total_time):
        if node not in reached:
            entered.append(node)
            reached.update(row[1] for row in node._walk(None, 0))
    return (entered[0] if len(entered) == 1 else _above(entered)), nodes


def _above(roots: list[ProfileNode]) -> ProfileNode:
    costs = {root: _Cost(root.calls, root.own_time, root.total_time) for root in roots}
    return ProfileNode("", 0, "(all)", 1, 0.0, sum(root.total_time for root in roots), costs)
