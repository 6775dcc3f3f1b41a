"""The graph that onnxruntime makes of a model."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from ..errors import located

if TYPE_CHECKING:
    import onnx

ModelOrPath: TypeAlias = "onnx.ModelProto | str | os.PathLike[str]"


def ort_optimized_model(model_or_path: ModelOrPath, level: Any = "ORT_ENABLE_ALL") -> onnx.ModelProto:
    """Return the model that onnxruntime runs in place of this one on this machine's CPU, with its weights.

    `level` is a member of `onnxruntime.GraphOptimizationLevel`, or its name. Above ORT_ENABLE_BASIC the
    result may hold operators that only onnxruntime has.
    """
    level = optimization_level(level)
    with tempfile.TemporaryDirectory(prefix="onnx_array.") as folder:
        return optimized(as_file(model_or_path, folder), level)


def optimized(source: Path, level: Any, disabled_passes: Sequence[str] = ()) -> onnx.ModelProto:
    from ..runtime import files  # onnx takes long to import
    from ..runtime.plain import quiet_options, save_optimized, start_session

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
    if not isinstance(level, str) or level not in levels:
        raise located(ValueError(f"unknown optimisation level {level!r}; the levels are {', '.join(levels)}"))
    return levels[level]


def as_file(model_or_path: ModelOrPath, folder: str) -> Path:
    """Return the path of the model, which is written into `folder` if it has none."""
    import onnx

    from ..runtime import files

    if isinstance(model_or_path, str | os.PathLike):
        files.read(model_or_path, with_data=False)
        return Path(model_or_path).absolute()
    if not isinstance(model_or_path, onnx.ModelProto):
        raise located(TypeError(f"expected a ModelProto or a path, not {type(model_or_path).__name__}"))
    if files.has_external_data(model_or_path):
        raise located(ValueError("the model's weights are in a file beside it, so pass the model's path"))
    path = Path(folder, "given.onnx")
    files.write(model_or_path, path, external=files.weight_bytes(model_or_path) > files.LARGEST_INLINE_BYTES)
    return path
