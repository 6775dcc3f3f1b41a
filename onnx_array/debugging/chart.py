"""A bar chart. As SVG it takes its text colour from the page around it."""

from __future__ import annotations

import html
import os
from collections.abc import Sequence
from pathlib import Path

from ..errors import located
from ..plotting.table_plot import bar_cell, save_table, text_cell
from ..runtime import files
from .tables import BAR_COLOUR, duration, shortened

_ROW, _CHARACTER, _LONGEST_BAR, _GAP = 22, 7.3, 320, 8  # pixels
_FIGURES = len("999.99 ms (100%)")


class Chart:
    """A bar chart of a profile. A notebook shows it, and `svg` is its text."""

    def __init__(self, title: str, bars: Sequence[tuple[str, float, float]]) -> None:
        """Each bar is a label, a time in seconds and a share of the whole."""
        self._title, self._bars, self.svg = title, bars, _draw(title, bars)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the chart as SVG, PNG or PDF, by the suffix. The last two need the plot extra."""
        suffix = Path(path).suffix.lower()
        if suffix == ".svg":
            write_text(path, self.svg, "a chart")
        elif suffix in (".png", ".pdf"):
            rows = (
                [
                    text_cell([label], align="right"),
                    bar_cell(length, _LONGEST_BAR, BAR_COLOUR),
                    text_cell([figures]),
                ]
                for label, length, figures in _rows(self._bars)
            )
            save_table([[text_cell([self._title], columns=3)], *rows], path)
        else:
            raise located(ValueError(f"{os.fspath(path)!r} must end in .svg, .png or .pdf, to hold a chart"))

    def _repr_html_(self) -> str:
        return self.svg  # as an image it could not see the notebook's theme

    def __repr__(self) -> str:
        return f"<Chart: {self._title}>"


def _rows(bars: Sequence[tuple[str, float, float]]) -> list[tuple[str, int, str]]:
    """Return the label, the length and the figures of each bar."""
    longest = max((seconds for _, seconds, _ in bars), default=0) or 1
    return [
        (
            shortened(label),
            max(1, round(_LONGEST_BAR * seconds / longest)),
            f"{duration(seconds)} ({share:.0%})",
        )
        for label, seconds, share in bars
    ]


def _draw(title: str, bars: Sequence[tuple[str, float, float]]) -> str:
    rows = _rows(bars)
    left = round(_CHARACTER * max((len(label) for label, _, _ in rows), default=0)) + 2 * _GAP
    parts = [_text(_GAP, 0, title, 'font-weight="bold"')]
    for row, (label, length, figures) in enumerate(rows, 1):
        parts += [
            _text(left - _GAP, row, label, 'text-anchor="end"'),
            f'<rect x="{left}" y="{row * _ROW + 5}" width="{length}" height="15" fill="{BAR_COLOUR}"/>',
            _text(left + length + _GAP, row, figures),
        ]
    width = round(max(left + _LONGEST_BAR + _CHARACTER * _FIGURES, _CHARACTER * len(title))) + 2 * _GAP
    height = (len(bars) + 1) * _ROW + _GAP
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" role="img" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="monospace" font-size="12" fill="currentColor" '
        f'style="max-width:100%;height:auto">{"".join(parts)}</svg>'
    )


def _text(x: int, row: int, text: str, attributes: str = "") -> str:
    return f'<text x="{x}" y="{row * _ROW + 17}" {attributes}>{html.escape(text)}</text>'


def write_text(path: str | os.PathLike[str], text: str, what: str) -> None:
    """Replace the file whole, or not at all."""
    try:
        files.write_bytes(files.destination(path, what), text.encode())
    except (OSError, TypeError, ValueError) as error:
        raise located(error) from None
