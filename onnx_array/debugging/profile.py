"""`profile`: the time of a call, by node, operator and source line."""

from __future__ import annotations

import dataclasses
import itertools
import json
import os
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from ..errors import located
from ..plotting.formatting import counted
from . import events, subjects
from .chart import Chart, write_text
from .provenance import Origin, Provenance
from .tables import Cell, Share, Table, duration

_VIEWS = {
    "node": "node", "nodes": "node",
    "operator": "operator", "operators": "operator", "op": "operator", "op_type": "operator",
    "line": "line", "lines": "line", "source": "line",
}  # fmt: skip
_NO_LINE = "(no line)"
_SUMMARY_ROWS, _MOST_LINES = 8, 4


def profile(source: Any, /, *args: Any, repeat: int | None = None, warmup: int = 1, **kwargs: Any) -> Profile:
    """Run `source` on the arguments under onnxruntime's profiler. The arguments stay as they are.

    source
        A function, jitted or not, a loaded model, a ModelProto or a path. A model takes its inputs by
        position, by name, or as one dict.
    repeat
        The runs to measure. By default ten, or fewer if they take seconds.
    warmup
        The runs before those, which are not measured.
    """
    for name, count, least in (("repeat", 1 if repeat is None else repeat, 1), ("warmup", warmup, 0)):
        if not hasattr(count, "__index__") or count < least:
            raise located(ValueError(f"{name} must be an integer of at least {least}, not {count!r}"))
    session, feed, locations = subjects.live(source, args, kwargs)
    session.run(feed)  # fails in the user's terms, and lets Ctrl-C stop an endless loop
    provenance = Provenance(session.model(), locations)
    return Profile(events.record(session, provenance.renamed, feed, repeat, warmup), provenance)


@dataclasses.dataclass(frozen=True)
class Row:
    """The cost of a node, of an operator or of a source line in one run."""

    name: str
    seconds: float
    """The median over the runs. A Loop, Scan or If has only what the nodes in its bodies do not."""
    share: float
    """The fraction of the time of all nodes."""
    calls: int
    """The executions of its nodes."""
    op_type: str = ""
    provider: str = ""
    source: str = ""
    """The file and line, or several for a Fused node."""
    code: str = ""
    computes: str = ""
    """The operations in a Fused node."""


class Profile:
    """What `profile` measured.

    `by_node`, `by_operator` and `by_line` are lists of rows, the slowest first, which each add up to
    `node_seconds`. `seconds` is the median time of the `runs`, with the profiler's own work.
    """

    def __init__(self, runs: Sequence[events.Run], provenance: Provenance) -> None:
        self._runs, self._provenance = runs, provenance
        self.runs = len(runs)
        self.seconds = statistics.median(run.duration for run in runs) / 1e6
        self.by_node = _node_rows(runs, provenance)
        self.node_seconds = sum(row.seconds for row in self.by_node)
        self.by_operator = _merged((row.op_type, row) for row in self.by_node)
        self.by_line = _merged((row.source or _NO_LINE, row) for row in self.by_node)

    def table(self, by: str = "node", top: int | None = 20) -> str:
        """Return the `top` slowest rows as text, by "node", "operator" or "line". None means all."""
        return self._table(by, top).shown()

    def chart(self, by: str = "operator", top: int | None = 15) -> Chart:
        """Return a bar chart of the `top` slowest rows, by "node", "operator" or "line"."""
        by, rows, _ = self._slowest(by, top)
        labels = [_with_code(row) if by == "line" else row.name for row in rows]
        return Chart(f"Time by {by}", [(label, row.seconds, row.share) for label, row in zip(labels, rows)])

    def chrome_trace(self) -> dict[str, Any]:
        """Return the measured runs in Chrome's trace format, for Perfetto or chrome://tracing."""
        return {"traceEvents": list(self._trace_events())}

    def save_trace(self, path: str | os.PathLike[str]) -> None:
        """Write `chrome_trace()` to a JSON file."""
        write_text(path, json.dumps(self.chrome_trace()), "a trace")

    def _trace_events(self) -> Iterator[dict[str, Any]]:
        def span(name: str, category: str, timed: events.Run | events.Event, **args: str) -> dict[str, Any]:
            when = {"ts": timed.start - self._runs[0].start, "dur": timed.duration}
            return {"name": name, "cat": category, "ph": "X", "pid": 0, "tid": 0, **when, "args": args}

        for number, run in enumerate(self._runs, 1):
            yield span(f"run {number}", "Session", run)
            for event in run.events:
                origin = self._provenance.origin(event.node)
                yield span(
                    event.node,
                    "Node",
                    event,
                    op_name=event.op_type,
                    provider=event.provider,
                    **origin._asdict(),
                )

    def _slowest(self, by: str, top: int | None) -> tuple[str, list[Row], list[Row]]:
        if not isinstance(by, str) or by not in _VIEWS:
            raise located(ValueError(f"by must be 'node', 'operator' or 'line', not {by!r}"))
        if top is not None and (not hasattr(top, "__index__") or top < 1):
            raise located(ValueError(f"top must be a positive integer or None, not {top!r}"))
        rows = getattr(self, f"by_{_VIEWS[by]}")
        return _VIEWS[by], rows[:top], rows[top or len(rows) :]

    def _table(self, by: str, top: int | None) -> Table:
        by, rows, rest = self._slowest(by, top)
        details = {"node": ["op_type", "source", "computes"], "operator": [], "line": ["code"]}[by]
        if len({row.provider for row in self.by_node}) > 1:
            details.append("provider")
        cells = [line for row in rows for line in _cells(row, details)]
        footer = (
            f"and {len(rest):,} more, {duration(sum(row.seconds for row in rest))} in all" if rest else ""
        )
        headings = [by, "time", "share", "calls", *(name.replace("op_type", "operator") for name in details)]
        return Table("", headings, cells, frozenset(["time", "calls"]), footer)

    def _summary(self) -> list[Table]:
        has_lines = any(row.source for row in self.by_node)
        tables = [self._table(by, _SUMMARY_ROWS) for by in ("line" if has_lines else "node", "operator")]
        title = (
            f"{duration(self.node_seconds)} in {counted(len(self.by_node), 'node')}, "
            f"{duration(self.seconds)} a run under the profiler (median of {counted(self.runs, 'run')})"
        )
        return [dataclasses.replace(tables[0], title=title), tables[1]]

    def __repr__(self) -> str:
        return "\n\n".join(table.text() for table in self._summary())

    def _repr_html_(self) -> str:
        return '<div style="height:8px"></div>'.join(table.html() for table in self._summary())


def _with_code(row: Row) -> str:
    return f"{row.name}: {row.code}" if row.code and "\n" not in row.code else row.name


def _cells(row: Row, details: list[str]) -> Iterator[list[Cell]]:
    """Yield the row, and one more for each further line of its code."""
    first, *others = row.code.splitlines() if "code" in details and row.code else [""]
    figures: list[Cell] = [row.name, duration(row.seconds), Share(row.share), f"{row.calls:,}"]
    yield figures + [first if detail == "code" else getattr(row, detail) for detail in details]
    for line in others if len(others) <= _MOST_LINES else [*others[: _MOST_LINES - 1], "..."]:
        yield [*[""] * len(figures), *(line if detail == "code" else "" for detail in details)]


def _node_rows(runs: Sequence[events.Run], provenance: Provenance) -> list[Row]:
    times: defaultdict[tuple[str, str, str], list[int]] = defaultdict(lambda: [0] * len(runs))
    calls: Counter[tuple[str, str, str]] = Counter()
    for index, run in enumerate(runs):
        for event in run.events:
            key = event.node, event.op_type, event.provider
            times[key][index] += event.own
            calls[key] += 1
    medians = {key: statistics.median(values) / 1e6 for key, values in times.items()}
    total, rows = sum(medians.values()), []
    for key, seconds in medians.items():
        node, op_type, provider = key
        figures = seconds, seconds / total if total else 0.0, round(calls[key] / len(runs))
        rows.append(Row(node, *figures, op_type, provider, *provenance.origin(node)))
    return sorted(rows, key=lambda row: -row.seconds)


def _merged(named_rows: Iterable[tuple[str, Row]]) -> list[Row]:
    groups: Mapping[str, list[Row]] = defaultdict(list)
    for name, row in named_rows:
        groups[name].append(row)

    def merge(name: str, rows: list[Row]) -> Row:
        totals: Any = {
            field: sum(getattr(row, field) for row in rows) for field in ("seconds", "share", "calls")
        }
        texts = {f: {getattr(row, f) for row in rows} for f in ("op_type", "provider", *Origin._fields)}
        return Row(
            name, **totals, **{field: found.pop() for field, found in texts.items() if len(found) == 1}
        )

    return sorted(itertools.starmap(merge, groups.items()), key=lambda row: -row.seconds)
