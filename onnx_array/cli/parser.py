"""The commands' arguments and help."""

from __future__ import annotations

import argparse
import textwrap
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from .. import __version__
from ..plotting import diff, parts, render
from ..plotting.formatting import printable
from ..runtime.options import DEFAULT_OPSET
from . import commands
from .console import FAILED, PROGRAM

_LEVELS = {
    "none": "ORT_DISABLE_ALL", "basic": "ORT_ENABLE_BASIC", "extended": "ORT_ENABLE_EXTENDED",
    "layout": "ORT_ENABLE_LAYOUT", "all": "ORT_ENABLE_ALL",
}  # fmt: skip
_MODEL = "a .onnx file, or one in ONNX's text, textproto or JSON form"


class _Parser(argparse.ArgumentParser):
    commands: dict[str, _Parser]

    def __init__(self, **options: Any) -> None:
        super().__init__(formatter_class=argparse.RawDescriptionHelpFormatter, **options)

    def error(self, message: str) -> NoReturn:
        self.exit(FAILED, f"{self.prog}: error: {printable(message)}; see {self.prog} --help\n")

    def parse_intermixed(self, arguments: Sequence[str]) -> argparse.Namespace:
        """Let options come between a command's files, which argparse allows only without subcommands."""
        if arguments and arguments[0] in self.commands:
            return self.commands[arguments[0]].parse_intermixed_args(arguments[1:])
        return self.parse_args(arguments or ["--help"])


def _at_least(least: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least {least}")
        return int(text)

    return number


def _level(text: str) -> str:
    level = _LEVELS.get(text.lower(), text.upper())
    if level not in _LEVELS.values():
        raise argparse.ArgumentTypeError(f"{text!r} is none of {', '.join(_LEVELS)}")
    return level


def command_line() -> _Parser:
    parser = _Parser(
        prog=PROGRAM,
        description="Look at, optimise, run and time ONNX models, and make them from NumPy functions.",
        epilog=f"`{PROGRAM} COMMAND --help` has options and examples. An error ends with exit status 2.",
    )
    parser.add_argument("--version", action="version", version=f"{PROGRAM} {__version__}")
    choices = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    parser.commands = {}
    for add_arguments in (_show, _plot, _optimize, _diff, _run, _profile, _export):
        name = add_arguments.__name__.lstrip("_")
        summary, examples = _HELP[name]
        command = parser.commands[name] = choices.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            epilog="examples:\n" + textwrap.indent("\n".join(examples), f"  {PROGRAM} {name} "),
        )
        add_arguments(command)
        command.add_argument("-q", "--quiet", action="store_true", help="no progress or notes")
        command.add_argument("--traceback", action="store_true", help="show where an error came from")
        command.set_defaults(command=getattr(commands, name))
    return parser


_HELP = {
    "show": (
        "list a model's nodes, with dtypes, shapes and source lines",
        ["model.onnx", "model.onnx --summary", "model.onnx --around Softmax --depth 1"],
    ),
    "plot": (
        "draw a model as SVG, PNG, PDF or dot",
        ["model.onnx -o model.png", "model.onnx --scope /encoder/layer.0 -o layer.svg"],
    ),
    "optimize": (
        "write a copy that onnxruntime has optimised, optionally in float16",
        ["model.onnx -o small.onnx", "model.onnx -o half.onnx --float16 --check --size batch=8"],
    ),
    "diff": (
        "show what changed between two models, or what onnxruntime changes in one",
        ["old.onnx new.onnx --side-by-side", "model.onnx --level extended --summary"],
    ),
    "run": (
        "run a model on the CPU, and print or save its outputs",
        ["model.onnx -i x=x.npy -o results.npz", "model.onnx -i 'x=[[1, 2, 3]]'"],
    ),
    "profile": (
        "time a model's nodes on the CPU",
        ["model.onnx --size batch=8 --by operator", "model.onnx --input x=x.npy --trace trace.json"],
    ),
    "export": (
        "turn a Python function on arrays into a model",
        ["scoring:classify 'float32[batch,3]' -o model.onnx", "src/scoring.py:classify -i x=example.npy"],
    ),
}


def _add_part(parser: _Parser) -> None:
    add = parser.add_argument_group("picking a part").add_argument
    add("--around", action="append", metavar="NAME", help="a node, value, operator or file.py:line")
    depth = "how many nodes before and after it (default: %(default)s)"
    add("--depth", type=_at_least(0), default=parts.DEFAULT_DEPTH, metavar="N", help=depth)
    add("--scope", metavar="PATH", help="a path in the nodes' names, or a local function")


def _add_output(parser: _Parser, text: str) -> None:
    parser.add_argument("-o", "--output", metavar="FILE", help=text)
    force = "also replace the input, or a file at the default name"
    parser.add_argument("-f", "--force", action="store_true", help=force)


def _add_inputs(parser: _Parser) -> None:
    about = "Unless given, floats are random in [0, 1), integers are 1, and sizes are the least allowed."
    add = parser.add_argument_group("inputs", about).add_argument
    repeated: dict[str, Any] = {"action": "append", "default": []}
    add("--size", "--dim", **repeated, metavar="NAME=N", help="a named size, such as batch=8")
    add("--shape", **repeated, metavar="INPUT=N,N", help="the whole shape of an input")
    add(
        "-i", "--input", **repeated, metavar="INPUT=FILE", help="a .npy file, a .npz of many, or a JSON array"
    )


def _show(parser: _Parser) -> None:
    parser.add_argument("model", help=_MODEL)
    parser.add_argument("--summary", action="store_true", help="only inputs, outputs and counts")
    _add_part(parser)


def _plot(parser: _Parser) -> None:
    add = parser.add_argument
    add("model", help=_MODEL)
    add("target", nargs="?", metavar="output", help="the same as -o")
    _add_output(parser, "the picture, or - for standard output (default: MODEL.svg)")
    add("--format", choices=render.FORMATS, type=str.lower, help="(default: the file's suffix)")
    most = "collapse a larger graph; 0 draws all (default: %(default)s)"
    add("--max-nodes", type=_at_least(0), default=render.DEFAULT_MAX_NODES, metavar="N", help=most)
    _add_part(parser)


def _optimize(parser: _Parser) -> None:
    add = parser.add_argument
    add("model", help=_MODEL)
    add("target", nargs="?", metavar="output", help="the same as -o")
    _add_output(parser, "(default: MODEL.optimized.onnx)")
    levels = f"{', '.join(_LEVELS)}; above basic, the default, only onnxruntime can run the result"
    add("--level", type=_level, default="basic", help=levels)
    add("--float16", action="store_true", help="convert float32 weights and arithmetic")
    add("--float16-io", action="store_true", help="convert the inputs and outputs too")
    add("--keep-float32", action="append", default=[], metavar="NAME", help="an operator or a node to leave")
    add("--check", action="store_true", help="run both models, and report their largest difference")
    _add_inputs(parser)


def _diff(parser: _Parser) -> None:
    add = parser.add_argument
    add("model", help=_MODEL)
    add("other", nargs="?", help="the changed model (default: the first, as onnxruntime runs it)")
    add("--level", type=_level, help=f"with one model: {', '.join(_LEVELS)} (the default)")
    add("-y", "--side-by-side", action="store_true", help="in two columns")
    add("--width", type=_at_least(40), metavar="N", help="of both columns (default: the terminal's)")
    context = "unchanged lines around a change (default: %(default)s)"
    add("-U", "--context", type=_at_least(0), default=diff.DEFAULT_CONTEXT, metavar="N", help=context)
    add("--summary", action="store_true", help="only the counts")
    add("--html", metavar="FILE", help="also write the two columns as a page")
    add("--picture", metavar="FILE", help="also draw the two columns, as PNG, SVG or PDF")
    add("--exit-code", action="store_true", help="exit with status 1 if the models differ")


def _run(parser: _Parser) -> None:
    parser.add_argument("model", help=_MODEL)
    parser.add_argument("-o", "--output", metavar="FILE", help="a .npz file, or a .npy for a single output")
    _add_inputs(parser)


def _profile(parser: _Parser) -> None:
    add = parser.add_argument
    add("model", help=_MODEL)
    add("--by", choices=["node", "operator", "line"], help="one table (default: an overview)")
    add("--top", type=_at_least(1), metavar="N", help="how many of the slowest to show")
    add("--repeat", type=_at_least(1), metavar="N", help="timed runs (default: 10, or fewer if slow)")
    add("--trace", metavar="FILE", help="write a Chrome trace, as JSON")
    add("--chart", metavar="FILE", help="write a bar chart, as SVG, PNG or PDF")
    _add_inputs(parser)


def _export(parser: _Parser) -> None:
    add = parser.add_argument
    add("function", metavar="module:function", help="or file.py:function; the module is imported")
    argument = (
        "a type such as 'float32[batch,3]', an example in a .npy file, or a Python literal to fix in the "
        "model; in the parameters' order, or as NAME=..."
    )
    add("arguments", nargs="*", default=[], metavar="argument", help=argument)
    add("-i", "--input", action="append", default=[], metavar="ARGUMENT", help="the same, as an option")
    _add_output(parser, "(default: FUNCTION.onnx)")
    add("--opset", type=_at_least(1), default=DEFAULT_OPSET, metavar="N", help="(default: %(default)s)")
    add("--output-name", action="append", metavar="NAME", help="once for each result")
    add("--no-strict", action="store_true", help="drop the guards for NaN, signed zero and the last digits")
    add("--no-checks", action="store_true", help="drop the run-time checks of sizes and values")
    add("--external-data", action="store_true", help="put the weights in a file beside the model")
