"""What each command does with its options."""

from __future__ import annotations

import contextlib
import os
import shutil
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx

import onnx_array as ox

from ..ort.optimize import ERROR_KEY
from ..ort.sources import model_of
from ..plotting.formatting import counted, printable
from ..plotting.text_plot import summary
from ..runtime import files
from . import console, functions, outputs
from .feeds import feed_for

_BYTES_THAT_TAKE_LONG = 20_000_000
_PAGE = """<!DOCTYPE html>
<html lang="en"><meta charset="utf-8"><meta name="color-scheme" content="light dark"><title>Graph diff</title>
<body>{}</body></html>
"""


def show(options: Namespace) -> None:
    if options.summary:
        print(summary(options.model))
    else:
        print(ox.to_text(options.model, around=options.around, depth=options.depth, scope=options.scope))


def plot(options: Namespace) -> None:
    model, is_piped = _read(options, options.model), "-" in (options.output, options.target)
    default = f"{Path(options.model).stem}.{options.format or 'svg'}"
    path = None if is_piped else _output(options, default, options.model)
    part = {"around": options.around, "depth": options.depth, "scope": options.scope}
    with _progress(options, "drawing"), _speaking_of_options():
        picture = ox.plot(model, path, format=options.format, max_nodes=options.max_nodes or None, **part)
        content = picture.render() if is_piped else b""
    if picture.is_collapsed:
        _note(options, "the graph is collapsed; open a box with --scope or --around, or raise --max-nodes")
    if path is None:
        sys.stdout.buffer.write(content)
    else:
        _note(options, f"wrote {path}")


def optimize(options: Namespace) -> None:
    model = _read(options, options.model)
    path = _output(options, f"{Path(options.model).stem}.optimized.onnx", options.model)
    is_checked = options.check or options.size or options.shape or options.input
    settings = {
        "float16": options.float16 or options.float16_io,
        "keep_io_types": not options.float16_io,
        "keep_float32": options.keep_float32,
        "inputs": _feed(options, model) if is_checked else None,
    }
    with _progress(options, "optimising", model):
        result = _saved(path, lambda to: ox.optimize(options.model, options.level, path=to, **settings))
        changes = ox.diff_graphs(model, result)
    print(changes.summary())
    for entry in result.metadata_props:
        if entry.key == ERROR_KEY:
            print(f"largest difference in the outputs: {float(entry.value):.3g}")
    _note(options, f"wrote {path}")


def diff(options: Namespace) -> int:
    if options.other and options.level:
        raise ValueError("--level compares one model with its optimised form, but two are given")
    old = _read(options, options.model)
    page, picture = (
        _side_output(path, options.model, options.other) for path in (options.html, options.picture)
    )
    with _progress(options, "comparing"):
        new = options.other or ox.ort_optimized_model(options.model, options.level or "ORT_ENABLE_ALL")
        changes = ox.diff_graphs(old, new)
    if page:
        files.write_bytes(page, _PAGE.format(changes.to_html(options.context)).encode())
    if picture:
        changes.save(picture, options.context)
    if options.summary:
        print(changes.summary())
    elif options.side_by_side:
        width = options.width or max(shutil.get_terminal_size((160, 0)).columns, 40)
        print(changes.side_by_side(width, options.context))
    else:
        print(console.coloured_diff(changes.to_text(options.context)))
    return int(options.exit_code and bool(changes))


def run(options: Namespace) -> None:
    sources = [entry.rpartition("=")[2] for entry in options.input]
    model, target = _read(options, options.model), _side_output(options.output, options.model, *sources)
    names = [value.name for value in model.graph.output]
    suffixes = (".npz", ".npy") if len(names) == 1 else (".npz",)
    if target and target.suffix not in suffixes:
        raise ValueError(
            f"{options.output} must end in {' or '.join(suffixes)}, for {counted(len(names), 'output')}"
        )
    feed = _feed(options, model)
    with _progress(options, "running", model):
        returned = ox.load_model(options.model)(*(feed[x.name] for x in model.graph.input if x.name in feed))
    results = dict(zip(names, [returned] if len(names) == 1 else returned, strict=True))
    if target:
        files.write_bytes(target, outputs.saved(results, target.suffix))
    print(outputs.shown(results))
    if target:
        _note(options, f"wrote {options.output}")


def profile(options: Namespace) -> None:
    model = _read(options, options.model)
    trace, chart = (_side_output(path, options.model) for path in (options.trace, options.chart))
    feed = _feed(options, model)
    with _progress(options, "profiling", model):
        result = ox.profile(options.model, feed, repeat=options.repeat)
    rows = {name: value for name in ("by", "top") if (value := getattr(options, name))}
    if trace:
        result.save_trace(trace)
    if chart:
        result.chart(**rows).save(chart)
    print(result.table(**rows) if rows else result)


def export(options: Namespace) -> None:
    with _progress(options, "importing"):
        function, module = functions.imported(options.function)
    path = _output(options, f"{options.function.rpartition(':')[2]}.onnx", getattr(module, "__file__", None))
    function, arguments = functions.bound(function, [*options.arguments, *options.input])
    settings = {
        "opset": options.opset,
        "output_names": options.output_name,
        "strict": not options.no_strict,
        "checks": not options.no_checks,
        "external_data": options.external_data or None,
    }
    with _progress(options, "exporting"), functions.blaming_the_users_line():
        model = _saved(path, lambda to: ox.export(function, *arguments, path=to, **settings))
    print(summary(model))
    _note(options, f"wrote {path}")


def _note(options: Namespace, text: str) -> None:
    if not options.quiet:
        console.note(printable(text))


def _progress(options: Namespace, work: str, model: onnx.ModelProto | None = None) -> Any:
    if options.quiet:
        return contextlib.nullcontext()
    is_large = model is not None and os.path.getsize(options.model) > _BYTES_THAT_TAKE_LONG
    return console.progress(work, is_large or (model is not None and files.has_external_data(model)))


def _read(options: Namespace, path: str) -> onnx.ModelProto:
    with _progress(options, "reading"):
        return model_of(path)


def _feed(options: Namespace, model: onnx.ModelProto) -> dict[str, np.ndarray]:
    feed, made_up = feed_for(model, options.size, options.shape, options.input)
    if made_up:
        arrays = ", ".join(f"{name}: {feed[name].dtype}{list(feed[name].shape)}" for name in made_up)
        print(printable(f"{counted(len(made_up), 'input')} made up: {arrays}"))
    return feed


@contextlib.contextmanager
def _speaking_of_options() -> Iterator[None]:
    """Put the library's advice in terms of the command line."""
    try:
        yield
    except ValueError as error:
        text = str(error).replace("max_nodes=None", "--max-nodes 0")
        for name in ("around", "scope", "max_nodes"):
            text = text.replace(f" {name}=", f" --{name.replace('_', '-')} ")
        error.args = (text,)
        raise


def _output(options: Namespace, default: str, source: str | None) -> str:
    """Return where to write. Only a file that the user named, and that is not the input, is replaced."""
    named = [path for path in (options.output, getattr(options, "target", None)) if path]
    if len(named) > 1:
        raise ValueError(f"two outputs are given: {' and '.join(named)}")
    path = named[0] if named else default
    files.destination(path, "the output")
    if not options.force and not named and os.path.lexists(path):
        raise ValueError(f"{path} exists; choose a name with -o, or replace it with --force")
    if not options.force and _is_among(path, source):
        raise ValueError(f"{path} is the input; choose another name with -o, or replace it with --force")
    return path


def _side_output(path: str | None, *sources: str | None) -> Path | None:
    if path and _is_among(path, *sources):
        raise ValueError(f"{path} is an input; choose another name")
    return files.destination(path, "the output") if path else None


def _is_among(path: str, *others: str | None) -> bool:
    return os.path.exists(path) and any(x and os.path.exists(x) and os.path.samefile(path, x) for x in others)


def _saved(path: str, make: Callable[[str | None], onnx.ModelProto]) -> onnx.ModelProto:
    """Have a model made, and written in the form that onnx.load expects from the path's suffix."""
    form = onnx.serialization.registry.get_format_from_file_extension(Path(path).suffix)
    if form in (None, "protobuf"):
        return make(path)
    model = make(None)
    files.write_bytes(files.destination(path), onnx.serialization.registry.get(form).serialize_proto(model))
    return model
