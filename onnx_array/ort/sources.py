"""The things that stand for a model, wherever one is looked at."""

from __future__ import annotations

import os
from typing import Protocol, TypeAlias

import onnx

from ..errors import located
from ..runtime import files


class HasOnnx(Protocol):
    def get_onnx(self) -> onnx.ModelProto: ...


Source: TypeAlias = onnx.ModelProto | str | os.PathLike[str] | HasOnnx


def model_of(source: Source) -> onnx.ModelProto:
    """Return the model of a path, a jitted function or a loaded model, without reading external weights.

    A ModelProto is returned as it is, not copied.
    """
    if isinstance(source, onnx.ModelProto):
        return source
    if isinstance(source, str | os.PathLike):
        try:
            return files.read(source, with_data=False)
        except (OSError, ValueError) as error:
            raise located(error) from None
    if hasattr(source, "get_onnx") and not isinstance(source, type):
        return source.get_onnx()
    hint = "; wrap it in ox.jit and call it once" if callable(source) else ""
    expected = "a ModelProto, a path, a jitted function or a loaded model"
    raise located(TypeError(f"expected {expected}, not {type(source).__name__}{hint}"))
