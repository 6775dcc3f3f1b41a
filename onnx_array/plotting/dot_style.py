"""How the boxes of a picture look, and how text gets into them as it is."""

from __future__ import annotations

import html
from collections.abc import Sequence

from ..reading.ir import Node
from .formatting import printable, shortened

INK = "#57606a"
"""The colour of all that is drawn straight on the background."""

_LONGEST_LINE = 60
PREAMBLE = f"""digraph {{
graph [fontname="Helvetica", fontsize=10, fontcolor="{INK}", compound=true];
graph [newrank=true, ranksep=0.25, nodesep=0.25, pad=0.15];
node [fontname="Helvetica", fontsize=10, fontcolor="#1f2328"];
node [shape=box, style="rounded,filled", height=0.3, margin="0.12,0.05"];
edge [fontname="Helvetica", fontsize=8, fontcolor="{INK}", color="{INK}", penwidth=0.8, arrowsize=0.6];"""
CLUSTER = 'style="rounded,filled"; color="#8c959f"; fillcolor="#8c959f18"; labeljust=l; labelloc=t;'
BOXES = {
    "input": 'shape=ellipse, style=filled, margin=0.03, fillcolor="#cfe6fb", color="#4a90cf"',
    "output": 'shape=ellipse, style=filled, margin=0.03, peripheries=2, fillcolor="#d2f0d9", color="#47a05f"',
    "initializer": 'shape=note, style=filled, fontsize=9, fillcolor="#f0f1f3", color="#a5acb4"',
    "elsewhere": 'style="dashed,filled", fontsize=9, fillcolor="#ffffff", color="#8c959f"',
    "undefined": 'shape=octagon, style=filled, fillcolor="#ffd7d5", color="#cf222e"',
    "group": 'shape=box3d, style=filled, margin="0.16,0.1", fillcolor="#dcefee", color="#4d9994"',
    "check": 'shape=box, style=filled, fillcolor="#ffffff", color="#cf222e"',
    "operator": 'fillcolor="#fff1d6", color="#d4a04a"',
    "layout": 'fillcolor="#f8f6f1", color="#b8b09c"',
    "product": 'fillcolor="#ffd9c2", color="#d97d45"',
    "control": 'fillcolor="#fcdcec", color="#c9699b"',
    "fused": 'fillcolor="#e8ddfb", color="#8e6ccf"',
}
_KINDS = {
    operator: kind
    for kind, operators in {
        "layout": "Cast Concat Constant Expand Flatten Identity Reshape Shape Slice Split Squeeze Transpose "
        "Unsqueeze",
        "product": "Attention Conv ConvTranspose Einsum FusedConv FusedGemm FusedMatMul Gemm GRU LSTM MatMul",
    }.items()
    for operator in operators.split()
}


def kind_of(node: Node) -> str:
    if node.computes:
        return "fused"
    return "control" if node.bodies or node.function else _KINDS.get(node.op_type, "operator")


def literal(line: str) -> str:
    """Graphviz reads backslashes in every kind of label."""
    return printable(line).replace("\\", "\\\\")


def _brief(line: str) -> str:
    return literal(shortened(line, _LONGEST_LINE))


def plain_label(lines: Sequence[str]) -> str:
    quoted = (_brief(line).replace('"', '\\"').replace("&", "&amp;") for line in lines)
    return '"' + "\\n".join(quoted) + '"'


def rich_label(lines: Sequence[str]) -> str:
    """Return a label with its first line in bold."""
    title, *details = (html.escape(_brief(line)) for line in lines)
    cells = [f"<b>{title}</b>", *(f'<font point-size="8" color="#424a53">{line}</font>' for line in details)]
    rows = "".join(f"<tr><td>{cell}</td></tr>" for cell in cells)
    return f'<<table border="0" cellpadding="0" cellspacing="1">{rows}</table>>'
