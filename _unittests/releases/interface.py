"""What a program can rely on: the public names, their parameters, and the command line's flags.

`python _unittests/releases/interface.py FILE` records those of the installed package.
"""

import argparse
import importlib
import inspect
import json
import sys
from pathlib import Path

import onnx_array as ox
from onnx_array.cli.parser import command_line

MODULES = ("", ".fft", ".linalg", ".special", ".profiling", ".npx", ".ort.ort_tensors")
DOCUMENTED_PATHS = (
    ".debugging.chart.Chart",
    ".debugging.findings.Finding",
    ".debugging.intermediates.Intermediates",
    ".debugging.profile.Profile",
    ".debugging.profile.Row",
    ".ort.ort_optimizers.ort_optimized_model",
    ".plotting.diff.GraphDiff",
    ".plotting.dot_plot.to_dot",
    ".plotting.render.Plot",
    ".tracing.foreign.custom_operators.CustomOperator",
    ".tracing.jit.function.JitFunction",
)
WITH_MEMBERS = ("jit()", "config", ".EagerTensor", ".Model", ".Pipeline", ".Spec", ".profiling.ProfileNode")


def parameters(value):
    """Return those that can be given by position, in order, and then the keyword-only ones."""
    try:
        found = inspect.signature(value).parameters.values()
    except (TypeError, ValueError):
        return [[], []]
    if getattr(value, "__module__", None) == "numpy":  # a dtype, whose signature is NumPy's affair
        return [[], []]
    return [
        ["/" if p.kind == p.POSITIONAL_ONLY else p.name for p in found if p.kind <= p.POSITIONAL_OR_KEYWORD],
        [p.name for p in found if p.kind == p.KEYWORD_ONLY],
    ]


def _members(path, owner):
    names = (name for name in dir(owner) if not name.startswith("_") and name != "node")
    return {f"{path}.{name}": inspect.getattr_static(owner, name, None) for name in names}


def _commands(parser):
    """Yield each command with its arguments and flags, in the form that `parameters` has."""
    arguments = ["/" for action in parser._actions if not action.option_strings]
    yield parser.prog, [arguments, [flag for action in parser._actions for flag in action.option_strings]]
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                yield from _commands(command)


def interface():
    values = {"jit()": ox.jit(abs), "config": ox.config}
    for suffix in MODULES:
        module = importlib.import_module("onnx_array" + suffix)
        values |= {f"{suffix}.{name}": getattr(module, name) for name in module.__all__}
    for path in WITH_MEMBERS:
        values |= _members(path, values[path])
    found = {path: parameters(value) for path, value in values.items()}
    for path in DOCUMENTED_PATHS:
        module, _, name = path.rpartition(".")
        value = getattr(importlib.import_module("onnx_array" + module), name)
        found[path] = [[], []] if inspect.isclass(value) else parameters(value)  # users make none of these
        found |= {key: parameters(member) for key, member in _members(path, value).items()}
    return dict(sorted(found.items())) | dict(_commands(command_line()))


def broken(released, now):
    """Return the paths at which a call that fitted the `released` interface may not fit any more."""

    def is_kept(path, by_position, by_keyword):
        if path not in now:
            return False
        first, rest = now[path]
        is_in_order = all(old in ("/", new) for old, new in zip(by_position, first))
        return is_in_order and len(first) >= len(by_position) and set(by_keyword) <= {*first, *rest}

    return [path for path, sides in released.items() if not is_kept(path, *sides)]


if __name__ == "__main__":
    rows = (f"{json.dumps(path)}: {json.dumps(found)}" for path, found in interface().items())
    Path(sys.argv[1]).write_text("{\n" + ",\n".join(rows) + "\n}\n")
