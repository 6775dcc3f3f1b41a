"""Assemble a ModelProto."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ..errors import Failure
from ..graph import primitives as p
from ..graph.graph import Graph
from ..graph.node import DTYPES
from ..graph.passes.expand import expand
from ..reading.onnx_inference import with_every_type
from ..reading.protos import LARGE_WEIGHT_BYTES, SMALLEST_WEIGHT_BYTES, declare_without_data, every, graphs_in
from ..reading.value_types import sizes_in
from . import naming
from .bounds import state_bounds
from .builder import Builder, ModelParts, Style
from .emit import emit
from .legalise import legalise
from .operations import keep_only, needed_names
from .outlining import outline
from .round_trips import shield_casts
from .tuning import tuned
from .writer import Writer

_FOR_THIS_PROCESS = Style()


@dataclasses.dataclass
class Lowered:
    model: onnx.ModelProto
    failures: list[tuple[Failure, ...]]
    """What it means when the node whose name ends in `[check <index>]` fails."""
    weights: dict[str, np.ndarray]
    """The data of large initializers, which may be too much for a ModelProto to hold."""
    kernels: list[Any]
    """The code of the Fused nodes, each of which has an index into this as its `key`."""


def lower(
    graph: Graph,
    input_names: Sequence[str],
    output_names: Sequence[str],
    opsets: Mapping[str, int],
    ir_version: int | None = None,
    name: str = "graph",
    style: Style = _FOR_THIS_PROCESS,
) -> Lowered:
    """Turn a graph without complex values, float16 arithmetic or routines into a model."""
    opsets = _opsets_for(graph, opsets, style)
    graph = prepared(graph, style, opsets[""])
    parts = ModelParts(opsets, frozenset([*input_names, *output_names]), style)
    proto, constants = graph_proto(graph, parts, input_names, output_names, name)

    imports = imports_for(proto, opsets, parts.functions.values())
    model = helper.make_model(
        proto,
        opset_imports=imports,
        ir_version=ir_version or helper.find_min_ir_version_for(imports, ignore_unknown=True),
        producer_name="onnx_array",
        functions=parts.functions.values(),
    )
    least = SMALLEST_WEIGHT_BYTES if style.portable else LARGE_WEIGHT_BYTES
    # ONNX packs the types of a few bits, which only an inlined model can have, and NumPy does not.
    weights = {k: v for k, v in constants.items() if v.nbytes >= least and v.dtype in DTYPES}
    model.graph.initializer.extend(
        numpy_helper.from_array(v, k) for k, v in constants.items() if k not in weights
    )
    if style.portable:
        state_bounds(model.graph.input, graph)
        model = _with_inferred_types(model, weights, has_foreign=bool(parts.given_names))
    declare_without_data(model.graph, weights)
    return Lowered(model, parts.failures, weights, list(parts.kernels))


def prepared(graph: Graph, style: Style, opset: int) -> Graph:
    """Return an equal graph, of nodes that can be emitted."""
    rule = functools.partial(legalise, style=style, opset=opset)

    def legal(graph: Graph) -> Graph:
        return expand(tuned(graph, style, opset) if style.portable or style.faults else graph, rule)

    return legal(outline(graph, legal) if style.portable else graph)


def _with_inferred_types(
    model: onnx.ModelProto, weights: Mapping[str, np.ndarray], has_foreign: bool
) -> onnx.ModelProto:
    """Add types for the values that stand for no node of our graph."""
    own = {value.name: value.type for value in every(onnx.ValueInfoProto, model) if sizes_in(value.type)}
    model = with_every_type(model, weights)
    for value in every(onnx.ValueInfoProto, model):
        for axis, dim in enumerate(value.type.tensor_type.shape.dim):
            is_misread = dim.HasField("dim_value") and dim.dim_value <= 0  # some rules take a name for 0
            # Such names would make onnxruntime optimise an inlined model differently, and not for the better.
            if is_misread or (has_foreign and dim.dim_param.startswith("unk__")):
                dim.Clear()
                if value.name in own:
                    dim.CopyFrom(own[value.name].tensor_type.shape.dim[axis])
    return model


def _opsets_for(graph: Graph, asked: Mapping[str, int], style: Style) -> dict[str, int]:
    """Return the newest version of each domain that any part wants, as converting upwards loses nothing."""
    opsets = dict(asked)
    for node in graph.nested_nodes():
        wanted = node.params["fragment"].opsets if node.op is p.foreign else {}
        if node.op is p.call:
            wanted = {node.params["operator"].domain: node.params["operator"].version}
        opsets |= {domain: max(version, opsets.get(domain, 1)) for domain, version in wanted.items()}
    return opsets | dict(asked) if style.keeps_opsets else opsets


def graph_proto(
    graph: Graph,
    parts: ModelParts,
    input_names: Sequence[str],
    output_names: Sequence[str],
    name: str,
    is_function: bool = False,
) -> tuple[onnx.GraphProto, dict[str, np.ndarray]]:
    """Return the nodes of a model or a function, and the constants that they read."""
    builder, style = Builder(parts), parts.style
    emitted = emit(builder, graph, input_names, checks_names=style.portable and not is_function)
    scope = builder.close(
        [(label, node.type) for label, node in zip(input_names, graph.parameters)],
        [(label, node.type) for label, node in zip(emitted, graph.outputs)],
    )
    shield_casts(scope, set(parts.initializers.values()), builder.fresh)
    results = [result for result, _ in scope.outputs]
    needed = needed_names(scope.operations, results)
    keep_only(needed, scope)
    constants = {label: node for node, label in parts.initializers.items() if label in needed}

    renamed = {}
    if style.portable:
        namer = naming.Namer(parts.reserved)
        naming.drop_unstable_sources(scope, constants, style.call_site)
        name_of = naming.ConstantNames(style.arrays, scope)
        renamed = {
            label: namer(parts.given_names.get(label) or name_of(label, node))
            for label, node in constants.items()
        }
        renamed |= naming.value_names(scope, namer, parts.given_names)
    renamed |= zip(results, output_names, strict=True)
    values = {renamed.get(label, label): node.params["value"] for label, node in constants.items()}
    return Writer({**parts.loose_types, **parts.types}, renamed).graph(scope, name), values


def imports_for(
    graph: onnx.GraphProto, opsets: Mapping[str, int], functions: Iterable[onnx.FunctionProto] = ()
) -> list[onnx.OperatorSetIdProto]:
    domains = {"", *(node.domain for body in graphs_in(graph) for node in body.node)}
    domains.update(entry.domain for function in functions for entry in function.opset_import)
    return [helper.make_opsetid(domain, opsets.get(domain, 1)) for domain in sorted(domains)]
