"""The types that onnxruntime's own operators give. onnx has no rules for them, and saved models no types."""

from __future__ import annotations

import onnx
from onnx import helper

from .ir import Node
from .onnx_inference import output_types
from .value_types import shape_of, tensor_type

_LIKE_THE_FIRST_OPERAND = frozenset(
    [
        "LayerNormalization",  # which onnxruntime also writes into opsets that lack it
        "SimplifiedLayerNormalization",
        *(
            f"com.microsoft.{name}"
            for name in "BiasDropout BiasGelu BiasSoftmax FastGelu Gelu Inverse QuickGelu RotaryEmbedding "
            "SkipLayerNormalization SkipSimplifiedLayerNormalization".split()
        ),
    ]
)
_SAME_DTYPE = ("com.microsoft.nchwc.", "com.microsoft.Attention", "com.microsoft.MultiHeadAttention")
_STANDARD_FORMS = {
    "com.microsoft.FusedConv": ("Conv", 3),
    "com.microsoft.FusedGemm": ("Gemm", 3),
    "com.microsoft.FusedMatMul": ("MatMul", 2),
}


def result_type(node: Node) -> onnx.TypeProto | None:
    """Return the type of the node's first result, if it is one of these operators."""
    types = [value.type for value in node.operands if value.type]
    if not types or len(types) != len(node.operands):
        return None
    if node.operator in _LIKE_THE_FIRST_OPERAND:
        return types[0]
    dtype_alone = tensor_type(types[0].tensor_type.elem_type, None)
    if node.operator not in _STANDARD_FORMS:
        return dtype_alone if node.operator.startswith(_SAME_DTYPE) else None
    op_type, most_inputs = _STANDARD_FORMS[node.operator]
    if op_type == "MatMul":
        if node.integer("transBatchA") or node.integer("transBatchB"):
            return dtype_alone
        flags = (node.integer(name) for name in ("transA", "transB"))
        types = [_transposed(type_) if flag else type_ for type_, flag in zip(types, flags)]
    schema, inputs = onnx.defs.get_schema(op_type), dict(zip("abc"[:most_inputs], types))
    standard = helper.make_node(op_type, list(inputs), ["y"])
    standard.attribute.extend(a for a in node.written_attributes.values() if a.name in schema.attributes)
    return output_types(schema, standard, inputs, {}, {})[0]


def _transposed(type_: onnx.TypeProto) -> onnx.TypeProto:
    shape = shape_of(type_)
    return tensor_type(type_.tensor_type.elem_type, shape and shape[:-2] + shape[-2:][::-1])
