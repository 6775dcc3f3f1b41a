"""Reductions, sorting and matrix products in ONNX."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..graph import sizes
from ..graph.node import BOOL, FLOAT32, FLOAT64, INT64, Node
from ..graph.primitives import identity
from .builder import Builder, emits
from .elementwise import select
from .kernels import carrier

_UINT8, _UINT64 = np.dtype("u1"), np.dtype("u8")
_LONGEST_FLOAT32_SUM = 8  # NumPy adds this many in sequence too


def _reduce(b: Builder, operator: str, x: str, axes: Sequence[int], keepdims: bool) -> str:
    if operator == "ReduceSum" or b.model.opset >= 18:
        return b.op(operator, x, b.constant(axes), keepdims=int(keepdims))
    return b.op(operator, x, axes=tuple(axes), keepdims=int(keepdims))


def _ordered(b: Builder, x: str, dtype: np.dtype, wide: np.dtype) -> str:
    """Convert to the carrier `wide`, keeping the order of values."""
    return b.cast(b.op("Add", x, b.constant(2**63, dtype)) if dtype == _UINT64 else x, dtype, wide)


def _nan_flags(b: Builder, x: str) -> str:
    return b.cast(b.op("IsNaN", x), BOOL, _UINT8)


def _has_nan(b: Builder, x: str, axes: Sequence[int], keepdims: bool) -> str:
    return b.cast(_reduce(b, "ReduceMax", _nan_flags(b, x), axes, keepdims), _UINT8, BOOL)


@emits("reduce")
def emit_reduce(b: Builder, node: Node, x: str, keepdims: bool = True) -> str:
    combine, axes, dtype = node.params["combine"], node.params["axes"], node.dtype
    fewest, most = sizes.bounds(sizes.product(node.inputs[0].shape[axis] for axis in axes))
    if combine == "multiply":
        return _reduce(b, "ReduceProd", x, axes, keepdims)
    if combine == "add":
        # ReduceSum adds in sequence, and in float32 stalls altogether at 2**24 terms.
        wide = FLOAT64 if dtype == FLOAT32 and most > _LONGEST_FLOAT32_SUM else dtype
        total = b.cast(_reduce(b, "ReduceSum", b.cast(x, dtype, wide), axes, keepdims), wide, dtype)
        return b.op("Sum", total, b.constant(0, dtype)) if dtype.kind == "f" else total  # -0.0 becomes 0.0
    wide = carrier("ReduceMax", dtype)
    result = _reduce(b, "Reduce" + combine[:3].title(), _ordered(b, x, dtype, wide), axes, keepdims)
    if dtype.kind == "f":  # ReduceMax skips NaN
        return b.op("Where", _has_nan(b, x, axes, keepdims), b.constant(np.nan, dtype), result)
    if not fewest and wide.itemsize > dtype.itemsize:  # an empty axis gave the carrier's identity
        result = b.op(combine[:3].title(), result, b.constant(identity(combine, dtype), wide))
    result = b.cast(result, wide, dtype)
    return b.op("Add", result, b.constant(2**63, dtype)) if dtype == _UINT64 else result


@emits("arg_reduce")
def _arg_reduce(b: Builder, node: Node, x: str) -> str:
    axis, dtype = node.params["axis"], node.inputs[0].dtype
    operator = "Arg" + node.params["combine"][:3].title()
    best = b.op(operator, _ordered(b, x, dtype, carrier("ReduceMax", dtype)), axis=axis)
    if dtype.kind != "f":
        return best
    first_nan = b.op("ArgMax", _nan_flags(b, x), axis=axis)  # ArgMax skips NaN
    return select(b, _has_nan(b, x, [axis], True), first_nan, best, INT64)


@emits("cumulative")
def _cumulative_sum(b: Builder, node: Node, x: str) -> str:
    wide = carrier("CumSum", node.dtype)
    total = b.op("CumSum", b.cast(x, node.dtype, wide), b.constant(node.params["axis"]))
    return b.cast(total, wide, node.dtype)


@emits("argsort")
def _argsort(b: Builder, node: Node, x: str) -> str:
    axis, dtype = node.params["axis"], node.inputs[0].dtype
    operands = _ordered(b, x, dtype, carrier("TopK", dtype)), b.shape((node.shape[axis],))
    return b.several("TopK", operands, 2, axis=axis, largest=0)[1]


@emits("matmul")
def _matmul(b: Builder, node: Node, *operands: str) -> str:
    flipped = [x.op == "transpose" for x in node.inputs]
    if node.ndim == 2 and node.dtype.kind == "f" and any(flipped):
        bases = (b.names[x.inputs[0] if flip else x] for x, flip in zip(node.inputs, flipped))
        return b.op("Gemm", *bases, transA=int(flipped[0]), transB=int(flipped[1]))
    # Both operands are matrices: MatmulTransposeFusion miscompiles a product with a vector.
    wide = carrier("MatMul", node.dtype)
    return b.cast(b.op("MatMul", *(b.cast(x, node.dtype, wide) for x in operands)), wide, node.dtype)
