"""What changed between two graphs."""

from __future__ import annotations

import html
import itertools
import textwrap
from collections.abc import Iterator

import onnx

from ..ort.sources import Source, model_of
from ..reading.type_propagation import read_with_types
from ..runtime import files
from ..tracing.jit.explain import Explanation
from .changes import Row, rows_of
from .formatting import counted, printable, tallied
from .parts import whole_number
from .render import Destination
from .table_plot import save_table, text_cell

__all__ = ["GraphDiff", "diff_graphs"]

DEFAULT_CONTEXT = 2

_MOST_ROWS_IN_A_NOTEBOOK = 2000
_CELL = (
    "text-align:left;vertical-align:top;white-space:pre-wrap;overflow-wrap:anywhere;border:0;"
    "padding:1px 6px 1px 4ch;text-indent:-3ch"
)
# Translucent, so that the page's own colours stay readable on any theme.
_TINTS = {"-": "rgba(248,81,73,.2)", "+": "rgba(46,160,67,.22)", "~": "rgba(210,153,34,.24)"}
_PAINTS = {"-": "#fedcdb", "+": "#d1ead6", "~": "#f4e6ca"}  # the same, on white
_MOST_DRAWN_ROWS, _DRAWN_WIDTH = 500, 80


def diff_graphs(a: Source, b: Source) -> GraphDiff:
    """Return what changed from one model to another. Each is a ModelProto, path, jitted function or model.

    Nodes are matched by what they compute, whatever their names and their order.
    """
    return GraphDiff(model_of(a), model_of(b))


class GraphDiff:
    """The changes between two graphs. It is false if there are none, and a notebook shows it side by side.

    added, removed
        The NodeProtos that only the second graph has, or only the first, those of bodies included.
    changed, unchanged
        Pairs of NodeProtos: those that differ in attributes, operands or dtype, and the others.
    """

    def __init__(self, a: onnx.ModelProto, b: onnx.ModelProto) -> None:
        self._rows = rows_of(read_with_types(a), read_with_types(b))
        self._skips_weights = files.has_external_data(a) or files.has_external_data(b)
        pairs = [(*row.nodes, row.reasons) for row in self._rows]
        self.added = [new.proto for old, new, _ in pairs if new and not old]
        self.removed = [old.proto for old, new, _ in pairs if old and not new]
        self.changed = [(old.proto, new.proto) for old, new, reasons in pairs if old and new and reasons]
        self.unchanged = [
            (old.proto, new.proto) for old, new, reasons in pairs if old and new and not reasons
        ]

    def __bool__(self) -> bool:
        return any(row.mark != " " for row in self._rows)

    def summary(self) -> str:
        """Return the numbers of nodes, and the operators that went, came and changed."""
        kept = len(self.changed) + len(self.unchanged)
        before, after = kept + len(self.removed), counted(kept + len(self.added), "node")
        lines = [f"{before:,} -> {after}" if self else f"no differences ({after})"]
        changed = [new for _, new in self.changed]
        for word, nodes in (("removed", self.removed), ("added", self.added), ("changed", changed)):
            if nodes:
                lines.append(printable(f"{word}: {tallied(node.op_type for node in nodes)}"))
        if self._skips_weights:
            lines.append("external weights are compared by name, dtype and shape only")
        return Explanation("\n".join(lines))

    def to_text(self, context: int | None = DEFAULT_CONTEXT) -> str:
        """Return the summary, and each change with `context` lines around it; None gives every line.

        "-" marks a line of the first graph, and "+" one of the second.
        """
        lines = []
        for row in self._shown(context):
            if isinstance(row, str) or row.mark == " ":
                lines.append(f"  {row if isinstance(row, str) else row.new}")
            else:
                lines += [f"{mark} {text}" for mark, text in zip("-+", _sides(row)) if text]
        return self._report(lines)

    def side_by_side(self, width: int = 160, context: int | None = DEFAULT_CONTEXT) -> str:
        """Return the summary, and the two graphs in columns that are `width` characters wide together."""
        column, lines = (whole_number("width", width, 40) - 3) // 2, []
        for cells in self._columns(context):
            left, right = (_wrapped(mark, text, column) for mark, text in cells)
            lines += [
                f"{a:{column}} | {b}".rstrip() for a, b in itertools.zip_longest(left, right, fillvalue="")
            ]
        return self._report(lines)

    def to_html(self, context: int | None = DEFAULT_CONTEXT) -> str:
        """Return the two graphs side by side, as HTML that needs no script, style sheet or network."""
        return self._html(list(self._columns(context)))

    def save(self, path: Destination, context: int | None = DEFAULT_CONTEXT) -> None:
        """Draw the two graphs side by side, as PNG, SVG or PDF by the suffix. This needs the plot extra."""
        heading = [
            text for line in self.summary().splitlines() for text in _wrapped("", line, 2 * _DRAWN_WIDTH)
        ]
        rows = _at_most(list(self._columns(context)), _MOST_DRAWN_ROWS)
        cells = (
            [
                text_cell(_wrapped(mark, text, _DRAWN_WIDTH), _PAINTS.get(mark, "#ffffff"))
                for mark, text in row
            ]
            for row in rows
        )
        save_table([[text_cell([*heading, ""], columns=2)], *cells], path)

    def __str__(self) -> str:
        return str(self.to_text())

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return self._html(_at_most(list(self._columns(DEFAULT_CONTEXT)), _MOST_ROWS_IN_A_NOTEBOOK))

    def _report(self, lines: list[str]) -> str:
        return Explanation("\n".join([self.summary(), *[""] * bool(lines), *map(printable, lines)]))

    def _shown(self, context: int | None) -> Iterator[Row | str]:
        """Yield the rows near a change, and a note for each run of the others."""
        if context is None:
            yield from self._rows
            return
        context = whole_number("context", context, 0)
        runs = [list(run) for _, run in itertools.groupby(self._rows, lambda row: row.mark == " ")]
        for at, run in enumerate(runs if self else ()):
            head, tail = context * (at > 0), context * (at < len(runs) - 1)
            if run[0].mark != " " or len(run) <= head + tail + 1:
                yield from run
            else:
                yield from run[:head]
                yield f"... {len(run) - head - tail:,} unchanged lines"
                yield from run[len(run) - tail :]

    def _columns(self, context: int | None) -> Iterator[list[tuple[str, str]]]:
        """Yield a mark and a text for each side, with added lines beside the removed ones before them."""
        for is_one_sided, run in itertools.groupby(self._shown(context), _is_one_sided):
            rows = [Row(row, row) if isinstance(row, str) else row for row in run]
            if is_one_sided:
                removed = [("-", row.old) for row in rows if row.old]
                added = [("+", row.new) for row in rows if row.new]
                yield from map(list, itertools.zip_longest(removed, added, fillvalue=(" ", "")))
            else:
                yield from ([(row.mark, text) for text in _sides(row)] for row in rows)

    def _html(self, rows: list[list[tuple[str, str]]]) -> str:
        def cell(mark: str, text: str) -> str:
            style = f"{_CELL};background:{_TINTS.get(mark, 'none')}"
            return f'<td style="{style}">{mark} {html.escape(printable(text))}</td>'

        body = "".join(f'<tr style="background:none">{cell(*old)}{cell(*new)}</tr>' for old, new in rows)
        table = "width:100%;table-layout:fixed;border-collapse:collapse;font:inherit;color:inherit;margin:0"
        return (
            '<div style="font:12px/1.4 monospace">'
            f'<div style="white-space:pre-wrap;margin-bottom:.5em">{html.escape(self.summary())}</div>'
            f'<div style="overflow:auto;max-height:50em"><table style="{table}">{body}</table></div></div>'
        )


def _at_most(rows: list[list[tuple[str, str]]], count: int) -> list[list[tuple[str, str]]]:
    if len(rows) <= count:
        return rows
    return [
        *rows[:count],
        [(" ", f"... {counted(len(rows) - count, 'more line')}; to_html() gives them all")] * 2,
    ]


def _is_one_sided(row: Row | str) -> bool:
    return isinstance(row, Row) and row.mark in "+-"


def _sides(row: Row) -> tuple[str, str]:
    return row.old or "", f"{row.new}  # changed: {row.reasons}" if row.reasons else row.new or ""


def _wrapped(mark: str, text: str, width: int) -> list[str]:
    indent = " " * min(len(text) - len(text.lstrip()), width // 4)
    first, others = f"{mark} {indent}", f"{indent}      "
    return textwrap.wrap(printable(text.lstrip()), width, initial_indent=first, subsequent_indent=others)
