"""The edges of an inlined model, across which onnxruntime must not optimise."""

from __future__ import annotations

import collections
from collections.abc import Mapping

import numpy as np

from ..graph import primitives as p
from ..graph.node import FLOAT16, FLOAT32, FLOAT64, ArrayType, Node
from ..graph.sizes import Size, Symbol
from ..reading.value_types import sizes_in
from .builder import Builder
from .fragments import Fragment


def rounded(b: Builder, name: str, dtype: np.dtype) -> str:
    """onnxruntime computes float16 in float32, and rounds only where two nodes in a row need no float32."""
    if dtype != FLOAT16 or not b.strict:
        return name
    axes = b.constant([0])
    return b.op("Squeeze", b.op("Unsqueeze", name, axes), axes)


def fragment_inputs(b: Builder, fragment: Fragment, operands: Mapping[str, Node]) -> dict[str, str]:
    """Return the value that stands for each of the fragment's inputs."""
    names = {own: _isolated(b, x, fragment) for own, x in operands.items()}
    an_input = next((name for node, name in b.names.items() if node.op is p.parameter), None)
    if an_input is None or not _is_hurt_by_fixed_sizes(fragment):
        return names
    aliases: dict[Size, Size] = collections.defaultdict(lambda: Symbol("size").expr)
    for own, operand in operands.items():
        declared = sizes_in(fragment.declared(own)) or (None,) * operand.ndim
        shape = tuple(
            aliases[size] if isinstance(size, int) and size != label else size
            for size, label in zip(operand.shape, declared)
        )
        if shape != operand.shape:  # onnxruntime never works out a Size beforehand
            same = b.op("Max", b.shape(operand.shape), b.op("Neg", b.op("Size", an_input)))
            (hidden,) = b.several("Reshape", [names[own], same], 1, allowzero=1)
            names[own] = b.typed(hidden, ArrayType(operand.dtype, shape))
    return names


def _isolated(b: Builder, operand: Node, fragment: Fragment) -> str:
    """Return the operand's value, such that our last step is not merged into the fragment's first."""
    name, source = b.names[operand], operand
    while source.op is p.cast:
        (source,) = source.inputs
    is_transposed = source.op is p.transpose and operand.dtype in (FLOAT32, FLOAT64)
    if b.model.style.portable and is_transposed and "MatMul" in fragment.operators:
        return b.op("Sum", name)  # MatmulTransposeFusion miscompiles a product with a vector
    return rounded(b, name, operand.dtype) if operand.inputs else name


def _is_hurt_by_fixed_sizes(fragment: Fragment) -> bool:
    """With fixed sizes, a branch for other sizes fails to load, and a transformer gets slower fusions."""
    has = fragment.operators
    return "If" in has or (
        {"MatMul", "Add"} <= has and not has.isdisjoint(["LayerNormalization", "ReduceMean"])
    )
