"""From a graph to something that runs on NumPy arrays."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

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
_LONG = ("int64", "uint64")
_WORK_WORTH_THREADS = 1 << 16


class Executable:
    """A compiled graph. `run` takes a native-endian array for each parameter, and returns the outputs."""

    def __init__(
        self, graph: Graph, *, fuse: bool, threads: int, arena: bool = True, target: Target = DEFAULT_TARGET
    ) -> None:
        self._names = [f"input{index}" for index in range(len(graph.parameters))]
        self._encoded = [i for i, node in enumerate(graph.parameters) if node.dtype.kind in "bc"]
        # onnxruntime also labels int64 as C's `long long`, which NumPy holds equal but not identical.
        self._decoded = [
            (i, node.dtype)
            for i, node in enumerate(graph.outputs)
            if node.dtype.kind == "c" or node.dtype.name in _LONG
        ]
        if not graph.outputs:  # a model must have one
            graph = dataclasses.replace(graph, outputs=(p.constant(False),))

        has_routines = any(node.op == "routine" for node in graph.nested_nodes())
        has_kernels = (fuse or has_routines) and fusion.is_available()
        graph = _with_bools_as_bytes(
            widen_half(split_complex(graph if has_kernels else inline_routines(graph)))
        )
        threads = threads if _is_worth_threads(graph) else 1
        may_run_long = any(node.op in ("loop", "scan") for node in graph.nested_nodes())
        if has_kernels:
            graph = fusion.compile_graph(graph, fuse)
        kernels = [node.params["kernel"] for node in graph.nested_nodes() if node.op == "fused"]
        outputs = [f"output{index}" for index in range(len(graph.outputs))]
        self.session = Session(
            lower(graph, self._names, outputs, dict(target.opsets)), threads, arena, kernels, may_run_long
        )
        self._directly = fusion.direct_runner(graph) if kernels else None

    def run(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        if self._encoded:
            arrays = list(arrays)
            for index in self._encoded:
                arrays[index] = _encode(arrays[index])
        results = (self._directly and self._directly(arrays)) or self.session.run(
            dict(zip(self._names, arrays))
        )
        for index, dtype in self._decoded:
            results[index] = (
                results[index].view(dtype)[..., 0] if dtype.kind == "c" else results[index].view(dtype)
            )
        return results


def _encode(array: np.ndarray) -> np.ndarray:
    return array.view(_UINT8) if array.dtype == BOOL else array[..., None].view(p.real_dtype(array.dtype))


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
