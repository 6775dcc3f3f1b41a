"""From a graph to something that runs on NumPy arrays."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import fusion
from ..graph import primitives as p
from ..graph import sizes
from ..graph.graph import Graph
from ..graph.node import BOOL, Node
from ..graph.passes.complex import split_complex
from ..graph.passes.half import widen_half
from ..graph.passes.routines import inline_routines
from ..lowering import lower
from .options import DEFAULT_TARGET, Target
from .session import Session

_UINT8 = np.dtype("u1")
_WORK_WORTH_THREADS = 1 << 16


class Executable:
    """A compiled graph. Call it with a native-endian array for each parameter."""

    def __init__(
        self, graph: Graph, *, fuse: bool, threads: int, arena: bool = True, target: Target = DEFAULT_TARGET
    ) -> None:
        self._names = [f"input{index}" for index in range(len(graph.parameters))]
        self._encoded = [i for i, node in enumerate(graph.parameters) if node.dtype.kind in "bc"]
        self._complex = [i for i, node in enumerate(graph.outputs) if node.dtype.kind == "c"]
        self.session = None
        if graph.outputs:
            self.session = _compile(graph, self._names, fuse, threads, arena, target)

    def __call__(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        if self.session is None:
            return []
        if self._encoded:
            arrays = list(arrays)
            for index in self._encoded:
                arrays[index] = _encode(arrays[index])
        results = self.session.run(dict(zip(self._names, arrays)))
        for index in self._complex:
            pairs = results[index]
            results[index] = pairs.view(p.complex_dtype(pairs.dtype))[..., 0]
        return results


def _encode(array: np.ndarray) -> np.ndarray:
    return array.view(_UINT8) if array.dtype == BOOL else array[..., None].view(p.real_dtype(array.dtype))


def _compile(
    graph: Graph, names: list[str], fuse: bool, threads: int, arena: bool, target: Target
) -> Session:
    has_routines = any(node.op == "routine" for node in graph.nested_nodes())
    native = (fuse or has_routines) and fusion.is_available()
    if not native:
        graph = inline_routines(graph)
    graph = _with_bools_as_bytes(widen_half(split_complex(graph)))
    interruptible = any(node.op in ("loop", "scan") for node in graph.nested_nodes())
    threads = threads if _is_worth_threads(graph) else 1
    kernels: list[Any] = []
    if native:
        graph, kernels = fusion.compile_graph(graph, fuse)
    outputs = [f"output{index}" for index in range(len(graph.outputs))]
    lowered = lower(graph, names, outputs, dict(target.opsets))
    return Session(lowered, threads, arena, kernels, interruptible)


def _with_bools_as_bytes(graph: Graph) -> Graph:
    """NumPy takes any byte but 0 for true, whereas onnxruntime relies on it being 1."""
    as_bytes = {node: p.parameter(_UINT8, node.shape) for node in graph.parameters if node.dtype == BOOL}
    if not as_bytes:
        return graph

    def replace(node: Node, inputs: list[Node]) -> Node:
        return p.cast(as_bytes[node], BOOL) if node in as_bytes else node.rebuild(inputs)

    parameters = tuple(as_bytes.get(node, node) for node in graph.parameters)
    return dataclasses.replace(graph.rewritten(replace), parameters=parameters)


def _is_worth_threads(graph: Graph) -> bool:
    """Each session has a pool of its own, so one that will only ever see small arrays gets none."""
    work = 0.0
    for node in graph.nested_nodes():
        depth = node.inputs[0].shape[-1] if node.op == "matmul" else 1
        work += sizes.bounds(node.size * depth)[1]
    return work >= _WORK_WORTH_THREADS
