"""The passes, in their order."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from ..graph import primitives as p
from ..graph import sizes
from ..graph.graph import Graph
from ..graph.node import BOOL, Node
from ..graph.passes.complex import split_complex
from ..graph.passes.half import widen_half
from ..graph.passes.markers import drop_markers
from ..graph.passes.routines import inline_routines
from ..graph.passes.sorts import shorten_sorts
from ..graph.passes.vectorise import vectorise_loops
from ..graph.passes.views import compose_views
from ..lowering import Faults, Lowered, Style, lower
from .direct import direct_plan
from .forms import with_native_forms, without_needless_routines
from .forms.registry import Context
from .in_place import InPlacePairs
from .kernel_calls import with_kernel_calls
from .program import Program

_UINT8 = np.dtype("u1")
_WORK_WORTH_THREADS = 1 << 16
_NEVER_THREADED = (p.parameter, p.constant, p.pick, p.reshape, p.iota, p.nonzero)


def _simplified(graph: Graph, *, keeps_routines: bool) -> Graph:
    """Run the passes that exported models and compiled programs share."""
    graph = drop_markers(graph)
    if not keeps_routines:
        graph = inline_routines(graph)
    graph = split_complex(graph)
    graph = widen_half(graph)
    return shorten_sorts(graph)


def portable_model(
    graph: Graph,
    input_names: Sequence[str],
    output_names: Sequence[str],
    opsets: Mapping[str, int],
    ir_version: int | None,
    name: str,
    style: Style,
) -> Lowered:
    """Return `graph` in standard ONNX, which any runtime can load."""
    graph = compose_views(vectorise_loops(_simplified(graph, keeps_routines=False)))
    return lower(graph, input_names, output_names, opsets, ir_version, name, style)


def compile_program(
    traced: Graph,
    input_names: Sequence[str],
    opsets: Mapping[str, int],
    *,
    on_cpu: bool,
    has_kernels: bool,
    fuse: bool,
    has_numpy_loops: bool = True,
    has_all_cores: bool = True,
    faults: Faults = Faults.NONE,
) -> Program:
    """Compile a graph for a session of ours. Unless it `has_kernels`, every node is a standard one."""
    outputs = traced.outputs or (p.constant(False),)  # a model must have one
    graph = traced if traced.outputs else dataclasses.replace(traced, outputs=outputs)
    has_forms = has_kernels and fuse and has_numpy_loops
    graph = without_needless_routines(graph, has_forms)
    graph = _simplified(graph, keeps_routines=has_kernels)
    if on_cpu:
        graph = _with_bools_as_bytes(graph)
    compiled = with_native_forms(graph, Context(has_all_cores)) if has_forms else graph
    compiled = with_kernel_calls(compiled, fuse) if has_kernels else compiled
    lowered = lower(
        compiled, input_names, _output_names(len(outputs), input_names), opsets, style=Style(faults=faults)
    )
    foreign = [node for node in compiled.nested_nodes() if node.op is p.foreign]
    return Program(
        lowered,
        input_dtypes=tuple(node.dtype for node in traced.parameters),
        output_dtypes=tuple(node.dtype for node in traced.outputs),
        takes_bools_as_bytes=on_cpu,
        libraries=tuple(dict.fromkeys(path for node in foreign for path in node.params["libraries"])),
        has_foreign_nodes=bool(foreign),
        may_run_long=any(map(_may_run_long, graph.nested_nodes())),
        needs_session_threads=bool(foreign) or _needs_session_threads(compiled),
        in_place=InPlacePairs(graph, compiled) if lowered.kernels else (),
        direct=direct_plan(compiled) if lowered.kernels else None,
    )


def _output_names(count: int, input_names: Sequence[str]) -> list[str]:
    stem = "output"
    while any(name.startswith(stem) for name in input_names):
        stem += "_"
    return [f"{stem}{index}" for index in range(count)]


def _may_run_long(node: Node) -> bool:
    return node.op.is_loop or (node.op is p.foreign and node.params["fragment"].has_loops)


def _with_bools_as_bytes(graph: Graph) -> Graph:
    """NumPy takes any byte but 0 for true, whereas onnxruntime relies on it being 1."""
    as_bytes = {node: p.parameter(_UINT8, node.shape) for node in graph.parameters if node.dtype == BOOL}
    if not as_bytes:
        return graph

    parameters = tuple(as_bytes.get(node, node) for node in graph.parameters)
    return dataclasses.replace(
        graph.substituted({node: p.cast(x, BOOL) for node, x in as_bytes.items()}), parameters=parameters
    )


def _needs_session_threads(graph: Graph) -> bool:
    """Whether onnxruntime's own operators may have enough work to share out. Kernels have the shim's pool."""
    work = 0.0
    for node in graph.nested_arrays():
        if node.op not in _NEVER_THREADED:
            depth = node.inputs[0].shape[-1] if node.op is p.matmul else 1
            operands = (x.size for x in node.inputs if node.op.kinds)
            work += max(sizes.bounds(size)[1] for size in (node.size * depth, *operands))
    return work >= _WORK_WORTH_THREADS
