"""`export`: trace a function once, with named sizes, into a portable model."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..graph.node import parameter
from ..runtime.options import DEFAULT_OPSET, Target
from . import trees
from .arguments import Call, Parameters, _data
from .jit import JitFunction
from .models import model_of
from .specs import DynamicAxes, NamedSizes, Spec, with_dynamic_axes
from .trace import Input, trace

if TYPE_CHECKING:
    import onnx


def export(
    function: Callable[..., Any],
    /,
    *args: Any,
    dynamic_axes: DynamicAxes | None = None,
    output_names: Sequence[str] | None = None,
    opset: int = DEFAULT_OPSET,
) -> onnx.ModelProto:
    """Return `function` as a standard ONNX model. Each argument is a `Spec` or an example array."""
    while isinstance(function, JitFunction):
        function = function.__wrapped__
    leaves, structure = trees.flattened((args, {}))
    assert structure is not None
    names = Call(structure, leaves, (), (), [], False).names(Parameters(function))
    specs = {}
    for name, leaf in zip(names, leaves):
        if isinstance(leaf, Spec):
            specs[name] = leaf
        elif (array := _data(leaf)) is not None:
            specs[name] = Spec(array.shape, array.dtype)
    for name, axes in (dynamic_axes or {}).items():
        specs[name] = with_dynamic_axes(specs[name], name, axes)
    shapes = NamedSizes(specs).shapes
    inputs = [
        Input(parameter(specs[name].dtype, shapes[name], name), isinstance(leaf, np.generic))
        if name in specs
        else leaf
        for name, leaf in zip(names, leaves)
    ]
    traced, title = trace(function, structure, inputs), getattr(function, "__name__", "function")
    return model_of(traced, title, list(specs), Target.of({"": opset}, None), output_names=output_names)
