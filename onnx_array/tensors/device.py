"""Eager operations on data that is not in the host's memory."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

import numpy as np

from ..errors import located
from ..graph import shape_env
from ..graph.graph import Graph
from ..graph.node import parameter
from ..runtime.devices import Array
from ..runtime.placement import ON_CPU
from .views import ViewStep

Runner = Callable[[Sequence[Array]], list[Array]]


def read_only(device: str) -> ValueError:
    message = f"a tensor on {device!r} is read-only; compute a new one, as in x = x + 1"
    return located(ValueError(f"{message}, or write into a copy of it inside a jitted function"))


@functools.lru_cache(maxsize=64)
def viewer(step: ViewStep, dtype: np.dtype, shape: tuple[int, ...], device: str) -> Runner:
    with shape_env.recording(shape_env.ShapeEnv()):
        source = parameter(dtype, shape)
        return on_device(Graph((source,), (step.on_node(source),)), device)


def on_device(graph: Graph, device: str) -> Runner:
    """Compile `graph` for one eager operation, whose results stay on the device."""
    from ..runtime.executable import build_executable  # onnx takes long to import

    executable = build_executable(graph, fuse=False, threads=1, arena=False, placement=ON_CPU.changed(device))
    return functools.partial(executable.run_with_buffers, out={}, donated=(), binds=True, on_device=True)
