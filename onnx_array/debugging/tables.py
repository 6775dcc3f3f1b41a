"""Tables for terminals and for notebooks.

The HTML has inline styles only, which survive Jupyter's sanitiser, and takes its text colour from the page.
"""

from __future__ import annotations

import dataclasses
import html
from collections.abc import Sequence
from typing import Any

from ..plotting.formatting import printable

BAR_COLOUR = "#4a90d9"  # stands out on white and on black
_WIDEST_CELL, _WIDEST_UNWRAPPED_CELL, _WIDEST_WRAPPED_CELL = 72, 24, 200
_BAR_CHARACTERS, _BAR_PIXELS = 12, 90
_CELL = "padding:2px 8px;border:none;vertical-align:top;white-space:pre;text-align:"
_CODE_FONT = "font-family:var(--jp-code-font-family,monospace)"


@dataclasses.dataclass(frozen=True)
class Share:
    """A cell that holds a fraction, shown as a percentage and a bar."""

    fraction: float


Cell = str | Share


@dataclasses.dataclass(frozen=True)
class Table:
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    numeric: frozenset[str]
    """The headings of the columns that align to the right."""
    footer: str = ""

    def _columns(self) -> list[tuple[str, list[Cell]]]:
        """Return the columns that hold anything."""
        columns = [(heading, [row[i] for row in self.rows]) for i, heading in enumerate(self.headings)]
        return [(heading, cells) for heading, cells in columns if any(cells)]

    def text(self) -> str:
        padded = []
        for heading, cells in self._columns():
            texts = [heading, *map(_cell_text, cells)]
            justify, width = str.rjust if heading in self.numeric else str.ljust, max(map(len, texts))
            padded.append([justify(text, width) for text in texts])
        lines = ["  ".join(row).rstrip() for row in zip(*padded)]
        return "\n".join(filter(None, [self.title, *lines, self.footer]))

    def shown(self) -> str:
        return _Shown(self)

    def html(self) -> str:
        columns = self._columns()
        styles = [_CELL + ("right" if heading in self.numeric else "left") for heading, _ in columns]
        head = "".join(f'<th style="{s}">{html.escape(h)}</th>' for s, (h, _) in zip(styles, columns))
        body = "".join(
            "<tr>" + "".join(f'<td style="{s}">{_cell_html(c)}</td>' for s, c in zip(styles, row)) + "</tr>"
            for row in zip(*(cells for _, cells in columns))
        )
        style = f"{_CODE_FONT};border-collapse:collapse;table-layout:auto;margin:0"
        table = f'<table style="{style}"><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>'
        return f'{_caption(self.title)}<div style="overflow-x:auto">{table}</div>{_caption(self.footer)}'


class _Shown(str):
    """A table's text, which a prompt or a notebook shows as a table, and not in quotes."""

    _html: str

    def __new__(cls, table: Table) -> _Shown:
        shown = super().__new__(cls, table.text())
        shown._html = table.html()
        return shown

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self._html


def shortened(text: str, width: int = _WIDEST_CELL) -> str:
    """Return `text` on one line, without what a terminal would obey, and keeping both its ends."""
    text = printable(text)
    return text if len(text) <= width else f"{text[: width // 2 - 1]}...{text[2 - width // 2 :]}"


def duration(seconds: float) -> str:
    for unit, length in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= length:
            return f"{seconds / length:.2f} {unit}"
    return f"{seconds * 1e6:.0f} us"


def _cell_text(cell: Cell) -> str:
    if isinstance(cell, Share):
        return f"{cell.fraction:4.0%} {'#' * round(cell.fraction * _BAR_CHARACTERS)}"
    return shortened(cell)


def _cell_html(cell: Cell) -> str:
    if isinstance(cell, Share):
        size = f"width:{cell.fraction * _BAR_PIXELS:.0f}px;height:0.8em"
        bar = f'<span style="display:inline-block;{size};background-color:{BAR_COLOUR}"></span>'
        return f"{cell.fraction:4.0%} {bar}"
    text = html.escape(shortened(cell, _WIDEST_WRAPPED_CELL))
    wrapping = "white-space:pre-wrap;overflow-wrap:anywhere;min-width:20ch"
    return text if len(cell) <= _WIDEST_UNWRAPPED_CELL else f'<div style="{wrapping}">{text}</div>'


def _caption(text: str) -> str:
    return text and f'<div style="margin:6px 0;white-space:pre-wrap">{html.escape(text)}</div>'
