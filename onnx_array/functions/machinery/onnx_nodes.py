"""Single ONNX operators, for the few jobs that no primitive does: strings, and walking decision trees."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from ...graph import primitives as p
from ...graph.node import ArrayType, Node, make_tuple
from ...runtime.options import DEFAULT_OPSET

ML_DOMAIN = "ai.onnx.ml"
_OPSETS = {"": DEFAULT_OPSET, ML_DOMAIN: 3}


def onnx_node(
    operator: str,
    operands: Sequence[Node],
    result: ArrayType,
    domain: str = "",
    index: int = 0,
    **attributes: Any,
) -> Node:
    """Return the output at `index` of an operator, which has the type `result`."""
    from onnx import helper  # it takes long to import

    def declared(name: str, type_: ArrayType) -> Any:
        element = helper.np_dtype_to_tensor_dtype(type_.dtype)
        return helper.make_tensor_value_info(name, element, [None] * len(type_.shape))

    inputs = tuple(f"input{at}" for at in range(len(operands)))
    outputs = [f"{operator.lower()}{at or ''}" for at in range(index + 1)]
    graph = helper.make_graph(
        [helper.make_node(operator, inputs, outputs, domain=domain, **attributes)],
        operator,
        [declared(name, operand.type) for name, operand in zip(inputs, operands)],
        [declared(outputs[index], result)],
    )
    imports = [helper.make_opsetid(name, _OPSETS[name]) for name in sorted({"", domain})]
    fragment = _fragment(helper.make_model(graph, opset_imports=imports).SerializeToString())
    return p.result_of(_applied(fragment, inputs, tuple(operands)), 0, result)


@functools.lru_cache(maxsize=16)
def _fragment(model: bytes) -> Any:
    import onnx

    from ...lowering.fragments import fragment_of

    proto = onnx.ModelProto.FromString(model)
    return fragment_of(proto, {}, f"the operator {proto.graph.name}")


def _applied(fragment: Any, inputs: tuple[str, ...], operands: tuple[Node, ...]) -> Node:
    """Unlike other people's operators, these are never random, so a repeat shares the first one's node."""
    return make_tuple(
        p.foreign, operands, (), fragment=fragment, inputs=inputs, libraries=(), doubted_ranks=()
    )
