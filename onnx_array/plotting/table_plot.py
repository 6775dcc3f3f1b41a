"""Tables of text and bars as pictures, which Graphviz draws."""

from __future__ import annotations

import html
from collections.abc import Iterable, Sequence

from .dot_style import literal
from .render import Destination, Plot


def text_cell(lines: Sequence[str], colour: str = "#ffffff", align: str = "left", columns: int = 1) -> str:
    shown = "".join(f'{html.escape(literal(line)) or " "}<br align="{align}"/>' for line in lines or [""])
    return f'<td align="{align}" valign="top" bgcolor="{colour}" colspan="{columns}">{shown}</td>'


def bar_cell(length: int, longest: int, colour: str) -> str:
    bar = f'<td width="{length}" bgcolor="{colour}"></td><td width="{longest + 1 - length}"></td>'
    return f'<td><table border="0" cellpadding="0" cellspacing="0"><tr>{bar}</tr></table></td>'


def save_table(rows: Iterable[Sequence[str]], path: Destination) -> None:
    """Write rows of cells, in the format of the path's suffix."""
    body = "".join(f"<tr>{''.join(cells)}</tr>" for cells in rows)
    label = f'<<table border="0" cellpadding="2" cellspacing="0">{body}</table>>'
    dot = f'digraph {{ pad=0.15; table [shape=plain, fontname="monospace", fontsize=9, label={label}]; }}\n'
    Plot(dot, "svg", is_collapsed=False, seconds=None).save(path)
