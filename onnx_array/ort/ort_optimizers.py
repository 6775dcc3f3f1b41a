"""The graph that onnxruntime makes of a model."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import located

if TYPE_CHECKING:
    import onnx

    from .sources import Source


def ort_optimized_model(model_or_path: Source, level: Any = "ORT_ENABLE_ALL") -> onnx.ModelProto:
    """Return the model that onnxruntime runs in place of this one on this machine's CPU, with its weights.

    `level` is a member of `onnxruntime.GraphOptimizationLevel`, or its name, or "basic", "extended" or "all".
    Above ORT_ENABLE_BASIC the result may hold operators that only onnxruntime has.
    """
    level = optimization_level(level)
    with tempfile.TemporaryDirectory(prefix="onnx_array.") as folder:
        return optimized(as_file(model_or_path, folder), level)


def optimized(source: Path, level: Any, disabled_passes: Sequence[str] = ()) -> onnx.ModelProto:
    from ..runtime import files  # onnx takes long to import
    from ..runtime.starting import quiet_options, save_optimized, start_session

    options = quiet_options()
    options.graph_optimization_level = level
    with tempfile.TemporaryDirectory(prefix="onnx_array.") as folder:
        save_optimized(options, os.path.join(folder, "optimized.onnx"))
        start_session(source, options, disabled_passes)
        return files.read(options.optimized_model_filepath, with_data=True)


def optimization_level(level: Any) -> Any:
    from onnxruntime import GraphOptimizationLevel

    levels = GraphOptimizationLevel.__members__
    if isinstance(level, GraphOptimizationLevel):
        return level
    names = {name.lower(): name for name in levels}
    names |= {word.removeprefix("ort_enable_"): name for word, name in names.items()}
    if not isinstance(level, str) or level.lower() not in names:
        raise located(ValueError(f"unknown optimisation level {level!r}; the levels are {', '.join(levels)}"))
    return levels[names[level.lower()]]


def as_file(source: Source, folder: str) -> Path:
    """Return the path of the model, which is written into `folder` unless onnxruntime can load its file."""
    from ..runtime import files
    from .sources import model_of

    model = model_of(source)
    if isinstance(source, str | os.PathLike):
        if not files.is_text(source):
            return Path(source).absolute()
        model = files.read(source, with_data=True)
    if files.has_external_data(model):
        raise located(ValueError("the model's weights are in a file beside it, so pass the model's path"))
    path = Path(folder, "given.onnx")
    files.write(model, path, external=files.weight_bytes(model) > files.LARGEST_INLINE_BYTES)
    return path
