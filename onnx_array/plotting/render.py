"""Pictures of a model, laid out by Graphviz."""

from __future__ import annotations

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

from ..errors import located
from ..locks import cached_property
from ..ort.sources import Source, model_of
from ..reading.type_propagation import read_with_types
from ..runtime import files
from .dot_plot import Drawing
from .dot_style import INK
from .formatting import counted
from .parts import DEFAULT_DEPTH, Names, Part, fitted, part_of, whole_number

__all__ = ["Plot", "plot"]

FORMATS = ("svg", "png", "pdf", "dot")
DEFAULT_MAX_NODES = 250

_SECONDS_FOR_A_LAYOUT = 30
_SMALLEST_SCALE = 0.6  # in a notebook, which scrolls a picture that is still too wide
# Cairo cannot make a bitmap of more than 32,767 pixels a side, nor PDF readers open more than 200 inches.
_GRAPHVIZ_ARGUMENTS = {"svg": "", "png": "-Gdpi=144 -Gsize=40,200", "pdf": "-Gsize=199,199"}
_PROGRAM = """
import sys
sys.path[:] = sys.argv[3:]
import pygraphviz
graph = pygraphviz.AGraph(string=sys.stdin.buffer.read().decode())
sys.stdout.buffer.write(graph.draw(format=sys.argv[1], prog="dot", args=sys.argv[2]))
"""

Destination = str | os.PathLike[str]


def plot(
    model: Source,
    path: Destination | None = None,
    *,
    format: str | None = None,
    around: Names | None = None,
    depth: int = DEFAULT_DEPTH,
    scope: str | None = None,
    max_nodes: int | None = DEFAULT_MAX_NODES,
) -> Plot:
    """Return a picture of a model, which a notebook displays, and write it to `path` if one is given.

    format
        "svg", "png", "pdf" or "dot"; by default the suffix of `path`.
    around, depth, scope
        Pick a part, as for `to_dot`.
    max_nodes
        A larger graph is collapsed by the paths in its nodes' names, by source line, or to its outermost
        nodes. If none of that is enough, ValueError is raised. None draws all, however long that takes.
    """
    if hasattr(path, "dtype"):
        raise located(TypeError("plot takes a path, not the function's arguments: call f(x), then plot(f)"))
    format = _format(format, path)
    if path is not None:
        _destination(path)
    if format != "dot":
        _require_graphviz()
    whole = part = part_of(read_with_types(model_of(model)), around, depth, scope)
    if max_nodes is not None:
        part = fitted(whole, whole_number("max_nodes", max_nodes, 1))
    is_bounded = max_nodes is not None and max_nodes <= DEFAULT_MAX_NODES
    dot = Drawing(part, "" if part is whole else _caption(part), for_people=True).dot()
    picture = Plot(dot, format, part is not whole, _SECONDS_FOR_A_LAYOUT if is_bounded else None)
    if path is not None:
        picture.save(path, format)
    return picture


class Plot:
    """A picture of a graph. `dot` is its source, and `is_collapsed` whether a box stands for many nodes."""

    def __init__(self, dot: str, format: str, is_collapsed: bool, seconds: float | None) -> None:
        self.dot, self.format, self.is_collapsed = dot, format, is_collapsed
        self._seconds = seconds

    @cached_property
    def svg(self) -> str:
        """The picture as SVG text."""
        return _rendered(self.dot, "svg", self._seconds).decode()

    def render(self, format: str | None = None) -> bytes:
        """Return the content of a file, by default in the format that `plot` was given."""
        format = _format(format or self.format, None)
        if format in ("svg", "dot"):
            return getattr(self, format).encode()
        return _rendered(self.dot, format, self._seconds)

    def save(self, path: Destination, format: str | None = None) -> None:
        """Write the picture, in the format of the path's suffix. A failure leaves an earlier file intact."""
        format, target = _format(format, path), _destination(path)
        files.write_bytes(target, self.render(format))

    def __bytes__(self) -> bytes:
        return self.render()

    def __repr__(self) -> str:
        return f"<Plot{' (collapsed)' * self.is_collapsed}: display it in a notebook, or .save(path)>"

    def _repr_svg_(self) -> str:
        return self.svg

    def _repr_html_(self) -> str:
        """Lines take the colour of the page's text, on the page's background, to suit any theme."""
        svg = self.svg[self.svg.index("<svg") :].replace('<polygon fill="white"', '<polygon fill="none"', 1)
        for attribute in ("fill", "stroke"):
            svg = svg.replace(f'{attribute}="{INK}"', f'{attribute}="currentColor"')
        width = int(svg.partition('width="')[2].partition("pt")[0])
        size = f"max-width:100%;min-width:{width * _SMALLEST_SCALE:.0f}pt;height:auto"
        svg = svg.replace("<svg", f'<svg role="img" aria-label="ONNX graph" style="{size}"', 1)
        return f'<div style="overflow:auto;max-height:60em">{svg}</div>'


def _caption(part: Part) -> str:
    return f"{counted(len(part.nodes), 'node')}, collapsed.\nOpen a box with scope= or around=."


def _format(format: str | None, path: Destination | None) -> str:
    if format is None and isinstance(path, str | os.PathLike):
        format = Path(path).suffix or Path(path).name
    name = "svg" if format is None else str(format).lower().removeprefix(".")
    name = "dot" if name == "gv" else name
    if name not in FORMATS:
        raise located(ValueError(f"cannot draw {format!r}; the formats are {', '.join(FORMATS)}"))
    return name


def _destination(path: Destination) -> Path:
    try:
        return files.destination(path, "a picture")
    except (OSError, TypeError, ValueError) as error:
        raise located(error) from None


def _require_graphviz() -> None:
    if importlib.util.find_spec("pygraphviz") is None:
        message = "plot needs pygraphviz, from the extra onnx-array[plot]: pip install '.[plot]' in a clone"
        raise located(ImportError(message, name="pygraphviz"))


def _rendered(dot: str, format: str, seconds: float | None) -> bytes:
    """Graphviz gets a process of its own: in ours it would block every thread, and ignore Ctrl-C."""
    _require_graphviz()
    command = [sys.executable, "-c", _PROGRAM, format, _GRAPHVIZ_ARGUMENTS[format], *map(str, sys.path)]
    try:
        run = subprocess.run(command, input=dot.encode(), capture_output=True, timeout=seconds)
    except subprocess.TimeoutExpired:
        advice = "pick a part with around= or scope=, or pass max_nodes=None to wait"
        raise located(ValueError(f"the graph is too tangled to lay out in {seconds} s; {advice}")) from None
    if run.returncode or not run.stdout:
        reason = run.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise located(RuntimeError(f"Graphviz failed: {reason or f'exit status {run.returncode}'}"))
    return run.stdout
