"""From a graph to something that runs on arrays."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Mapping, Sequence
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
from ..graph.passes.sorts import shorten_sorts
from ..locks import cached_property
from ..lowering import lower
from .buffers import Buffers
from .devices import Array, DeviceArray, as_pairs, from_pairs, on_host, with_plain_bools
from .off_cpu import check_on_host, with_order_kept
from .options import DEFAULT_TARGET, Target
from .placement import ON_CPU, Placement
from .session import Session

_UINT8 = np.dtype("u1")
_LONG = ("int64", "uint64")
_WORK_WORTH_THREADS = 1 << 16


class Executable:
    """A compiled graph. It takes a native-endian array for each parameter, and returns the outputs."""

    def __init__(
        self,
        graph: Graph,
        *,
        fuse: bool,
        threads: int,
        arena: bool = True,
        target: Target = DEFAULT_TARGET,
        placement: Placement = ON_CPU,
        input_names: Sequence[str] = (),
    ) -> None:
        self._names = list(input_names) or [f"input{index}" for index in range(len(graph.parameters))]
        self._is_cpu = placement.is_cpu
        self._encoded = [i for i, node in enumerate(graph.parameters) if node.dtype.kind in "bc"]
        # onnxruntime also labels int64 as C's `long long`, which NumPy holds equal but not identical.
        self._decoded = [
            (i, node.dtype)
            for i, node in enumerate(graph.outputs)
            if node.dtype.kind == "c" or node.dtype.name in _LONG
        ]
        if not graph.outputs:  # a model must have one
            graph = dataclasses.replace(graph, outputs=(p.constant(False),))

        ops = {node.op for node in graph.nested_nodes()}
        has_kernels = self._is_cpu and (fuse or "routine" in ops) and fusion.is_available()
        graph = shorten_sorts(widen_half(split_complex(graph if has_kernels else inline_routines(graph))))
        graph = _with_bools_as_bytes(graph) if self._is_cpu else graph
        compiled = fusion.compile_graph(graph, fuse) if has_kernels else graph
        nodes = list(compiled.nested_nodes())
        kernels = [node.params["kernel"] for node in nodes if node.op == "fused"]
        foreign = [node for node in nodes if node.op == "foreign"]
        stem = "output"
        while any(name.startswith(stem) for name in self._names):
            stem += "_"
        outputs = [f"{stem}{index}" for index in range(len(graph.outputs))]
        lowered = lower(compiled, self._names, outputs, dict(target.opsets))
        if not self._is_cpu:
            check_on_host(lowered.model)
            placement = with_order_kept(lowered.model, placement)
        self.session = Session(
            lowered.model,
            placement,
            weights=lowered.weights,
            threads=threads if foreign or _is_worth_threads(graph) else 1,
            optimise=bool(foreign),
            arena=arena,
            interruptible=any(map(_may_run_long, graph.nested_nodes())),
            libraries=list(dict.fromkeys(path for node in foreign for path in node.params["libraries"])),
            kernels=kernels,
            failures=lowered.failures,
        )
        has_options = bool(placement.session_options.values)  # an optimiser would void the proof
        self._graphs = (graph, compiled) if kernels and not has_options else None
        self._directly = fusion.direct_runner(compiled) if kernels and not has_options else None

    def run(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        inputs: Any = self._encode(arrays) if self._encoded else arrays
        results = (self._directly and self._directly(inputs)) or self.session.run(
            dict(zip(self._names, inputs))
        )
        return self._decode(results) if self._decoded else results

    def run_with_buffers(
        self,
        arrays: Sequence[Array],
        *,
        out: Mapping[int, Array],
        donated: Collection[int],
        binds: bool,
        on_device: bool,
    ) -> list[Array]:
        """`out` has buffers by their outputs' indices, and `donated` the indices of inputs to reuse."""
        results = self.buffers.run(
            dict(zip(self._names, self._encode(arrays))),
            out={i: as_pairs(array) if array.dtype.kind == "c" else array for i, array in out.items()},
            donated=[self._names[index] for index in donated],
            binds=binds,
            on_device=on_device,
        )
        return self._decode(results)

    def feed(self, arrays: Sequence[Array]) -> dict[str, Any]:
        """Return what the session takes for these arguments, in the host's memory."""
        return dict(zip(self._names, self._encode(list(map(on_host, arrays)))))

    @cached_property
    def buffers(self) -> Buffers:
        pairs = sorted(fusion.pairs_in_place(*self._graphs)) if self._graphs else []
        return Buffers(self.session, [(self._names[source], target) for source, target in pairs])

    def _encode(self, arrays: Sequence[Array]) -> list[Array]:
        encoded = list(arrays)
        for index in self._encoded:
            array = arrays[index]
            if array.dtype != BOOL:
                encoded[index] = as_pairs(array)
            elif self._is_cpu:
                encoded[index] = on_host(array).view(_UINT8)
            elif not isinstance(array, DeviceArray):
                encoded[index] = with_plain_bools(array)
        return encoded

    def _decode(self, results: list[Any]) -> list[Any]:
        for index, dtype in self._decoded:
            if dtype.kind == "c":
                results[index] = from_pairs(results[index], dtype)
            elif type(results[index]) is np.ndarray:
                results[index] = results[index].view(dtype)
        return results


def _may_run_long(node: Node) -> bool:
    return node.op in ("loop", "scan") or (node.op == "foreign" and node.params["fragment"].has_loops)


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
