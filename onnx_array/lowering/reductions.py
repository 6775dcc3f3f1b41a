"""Reductions, sorting and matrix products in ONNX."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..graph import primitives as p
from ..graph import sizes
from ..graph.node import BOOL, FLOAT32, FLOAT64, INT64, Node
from ..graph.primitives import identity
from ..graph.ranges import may_be_nan, may_be_negative_zero
from .builder import Builder
from .elementwise import counted_truth, select
from .emit import emits
from .operators import carrier

_UINT8, _UINT64 = np.dtype("u1"), np.dtype("u8")
_EXTREMES = {p.maximum: "Max", p.minimum: "Min"}
_LONGEST_FLOAT32_SUM = 8  # NumPy adds this many in sequence too
_LONGEST_SUM_OF_MAGNITUDES = 32  # nothing cancels, so the error stays near one ULP
_NUMPYS_BLOCK = 128
_TALL = 1024  # rows


def _reduce(b: Builder, operator: str, x: str, axes: Sequence[int], keepdims: bool) -> str:
    if operator == "ReduceSum" or b.model.opset >= 18:
        return b.op(operator, x, b.constant(axes), keepdims=int(keepdims))
    return b.op(operator, x, axes=tuple(axes), keepdims=int(keepdims))


def _ordered(b: Builder, x: str, dtype: np.dtype, wide: np.dtype) -> str:
    """Convert to the carrier `wide`, keeping the order of values."""
    x = b.cast(x, dtype, wide)
    return b.op("Add", x, b.constant(-(2**63))) if dtype == _UINT64 else x


def _nan_flags(b: Builder, x: str) -> str:
    return b.cast(b.op("IsNaN", x), BOOL, _UINT8)


def _has_nan(b: Builder, x: str, axes: Sequence[int], keepdims: bool) -> str:
    return b.cast(_reduce(b, "ReduceMax", _nan_flags(b, x), axes, keepdims), _UINT8, BOOL)


def _term_bounds(node: Node) -> sizes.Interval:
    return sizes.bounds(p.term_count(node))


def _sum(b: Builder, node: Node, x: str, keepdims: bool) -> str:
    (terms,), dtype, axes = node.inputs, node.dtype, node.params["axes"]
    # ReduceSum adds in sequence, and in float32 stalls altogether at 2**24 terms.
    is_long = b.strict and dtype == FLOAT32 and _term_bounds(node)[1] > _LONGEST_FLOAT32_SUM
    wide = FLOAT64 if is_long else dtype
    operator, operand = _summing_operator(b, node, x)
    if b.model.style.portable and dtype.kind == "f" and _is_tall(node):
        total = b.cast(_sum_of_columns(b, node, b.cast(x, dtype, wide), wide, keepdims), wide, dtype)
    elif b.model.style.portable and is_long and (block := _block_length(terms, axes[-1], operator)):
        total = _sum_of_blocks(b, node, operator, operand, block, keepdims)
    else:
        total = b.cast(_reduce(b, operator, b.cast(operand, dtype, wide), axes, keepdims), wide, dtype)
    if b.shows_sign_of_zero(node) and may_be_negative_zero(terms):
        return b.op("Sum", total, b.constant(0, dtype))  # NumPy's sum of -0.0 is 0.0
    return total


def _summing_operator(b: Builder, node: Node, x: str) -> tuple[str, str]:
    """Return the operator that gives the sum in the fewest passes, and its operand."""
    (terms,) = node.inputs
    if b.model.style.portable and node.dtype.kind == "f" and b.uses[terms] == 1:
        if terms.op is p.absolute:
            return "ReduceL1", b.names[terms.inputs[0]]
        if terms.op is p.multiply and terms.inputs[0] is terms.inputs[1]:
            return "ReduceSumSquare", b.names[terms.inputs[0]]
    return "ReduceSum", x


def _is_tall(node: Node) -> bool:
    """Whether this sums the columns of a table that may have many rows."""
    (terms,) = node.inputs
    if terms.ndim != 2 or node.params["axes"] != (0,) or not isinstance(node.size, int):
        return False
    return node.size > 1 and _term_bounds(node)[1] >= max(_TALL, 4 * node.size)


def _sum_of_columns(b: Builder, node: Node, x: str, dtype: np.dtype, keepdims: bool) -> str:
    """The threads of ReduceSum would share out the columns, and each read all of the memory."""
    ones = b.op("Expand", b.constant([[1]], dtype), b.shape(node.inputs[0].shape[:1]))
    total = b.op("MatMul", ones, x)
    return total if keepdims else b.op("Squeeze", total, b.constant([0]))


def _block_length(terms: Node, axis: int, operator: str) -> int | None:
    """Return a divisor of the axis's length, for which float32 sums are as accurate as NumPy's."""
    if not isinstance(length := terms.shape[axis], int):
        return None
    if operator != "ReduceSum":
        longest = _LONGEST_SUM_OF_MAGNITUDES
    else:  # along the last axis the kernel keeps eight sums, as NumPy does in each of its blocks
        longest = _NUMPYS_BLOCK if axis == terms.ndim - 1 else _LONGEST_FLOAT32_SUM
    return next((block for block in range(longest, 3, -1) if length % block == 0), None)


def _sum_of_blocks(b: Builder, node: Node, operator: str, x: str, block: int, keepdims: bool) -> str:
    (terms,), axes = node.inputs, node.params["axes"]
    axis, blocks = axes[-1], terms.shape[axes[-1]] // block
    if blocks == 1 and len(axes) == 1:
        return _reduce(b, operator, x, axes, keepdims)
    if blocks != 1:
        x = b.reshape(x, p.replaced(terms.shape, axis, blocks, block))
    sums = _reduce(b, operator, x, [axis + (blocks != 1)], keepdims=blocks == 1)
    wide = FLOAT64 if _term_bounds(node)[1] > block * _LONGEST_FLOAT32_SUM else FLOAT32
    return b.cast(_reduce(b, "ReduceSum", b.cast(sums, FLOAT32, wide), axes, keepdims), wide, FLOAT32)


@emits(p.reduce)
def emit_reduce(b: Builder, node: Node, x: str, keepdims: bool = True) -> str:
    combine, axes, dtype = node.params["combine"], node.params["axes"], node.dtype
    if combine is p.multiply:
        return _reduce(b, "ReduceProd", x, axes, keepdims)
    if combine is p.add:
        return _sum(b, node, x, keepdims)
    if dtype == BOOL and b.model.style.avoids_old_kernels and not _term_bounds(node)[0]:
        return counted_truth(b, x, combine is p.maximum, axes, keepdims)
    wide = carrier("ReduceMax", dtype)
    result = _reduce(b, "Reduce" + _EXTREMES[combine], _ordered(b, x, dtype, wide), axes, keepdims)
    if b.strict and may_be_nan(node.inputs[0]):  # ReduceMax skips NaN
        return b.op("Where", _has_nan(b, x, axes, keepdims), b.constant(np.nan, dtype), result)
    if not _term_bounds(node)[0] and wide.itemsize > dtype.itemsize:
        # An empty axis gave the carrier's identity.
        result = b.op(_EXTREMES[combine], result, b.constant(identity(combine, dtype), wide))
    return b.cast(b.op("Add", result, b.constant(-(2**63))) if dtype == _UINT64 else result, wide, dtype)


@emits(p.arg_reduce)
def _arg_reduce(b: Builder, node: Node, x: str) -> str:
    axis, dtype = node.params["axis"], node.inputs[0].dtype
    operator = "Arg" + _EXTREMES[node.params["combine"]]
    best = b.op(operator, _ordered(b, x, dtype, carrier("ReduceMax", dtype)), axis=axis)
    if not b.strict or not may_be_nan(node.inputs[0]):
        return best
    first_nan = b.op("ArgMax", _nan_flags(b, x), axis=axis)  # ArgMax skips NaN
    return select(b, _has_nan(b, x, [axis], True), first_nan, best, INT64)


@emits(p.cumulative)
def _cumulative_sum(b: Builder, node: Node, x: str) -> str:
    wide = carrier("CumSum", node.dtype)
    total = b.op("CumSum", b.cast(x, node.dtype, wide), b.constant(node.params["axis"]))
    return b.cast(total, wide, node.dtype)


@emits(p.argsort, p.top)
def _argsort(b: Builder, node: Node, x: str) -> str:
    axis, dtype, largest = node.params["axis"], node.inputs[0].dtype, node.params.get("largest", False)
    keys, count = _ordered(b, x, dtype, carrier("TopK", dtype)), b.shape((node.shape[axis],))
    lanes = sizes.product(p.replaced(node.shape, axis))
    may_have_none = b.model.style.avoids_old_kernels and not (b.context and b.context.is_positive(lanes))
    if may_have_none:  # up to onnxruntime 1.23, TopK then crashes unless it is asked for no element
        count = b.op("Mul", count, b.op("Sign", b.shape((lanes,))))
    positions = b.several("TopK", (keys, count), 2, axis=axis, largest=int(largest))[1]
    return b.op("Reshape", positions, b.shape(node.shape), allowzero=1) if may_have_none else positions


def gemm(b: Builder, product: Node, *addend: str) -> str:
    """Multiply two float matrices, leaving it to the operator to transpose them."""
    names = zip(("transA", "transB"), product.inputs)
    flags: dict[str, Any] = {name: 1 for name, x in names if x.op is p.transpose}
    bases = (b.names[x.inputs[0] if x.op is p.transpose else x] for x in product.inputs)
    return b.op("Gemm", *bases, *addend, **flags)


def _is_scaled(x: Node) -> bool:
    while x.op in (p.transpose, p.reshape):
        (x,) = x.inputs
    return (
        x.dtype == FLOAT32 and x.op in (p.multiply, p.divide) and any(y.scalar is not None for y in x.inputs)
    )


def _is_transposed(x: Node, depth: int = 4) -> bool:
    """Whether a Transpose makes `x`, or may once onnxruntime has moved it past element-wise nodes."""
    is_passed = depth > 0 and (x.op.is_elementwise or x.op in (p.reshape, p.without_nan))
    return x.op is p.transpose or (is_passed and any(_is_transposed(y, depth - 1) for y in x.inputs))


@emits(p.matmul)
def _matmul(b: Builder, node: Node, *operands: str) -> str:
    if node.ndim == 2 and node.dtype.kind == "f" and any(x.op is p.transpose for x in node.inputs):
        return gemm(b, node)
    if b.model.style.avoids_old_kernels and node.dtype == FLOAT64:
        # Up to onnxruntime 1.23, MatmulTransposeFusion would make a node that has no float64 kernel.
        if node.ndim == 2 and any(map(_is_transposed, node.inputs)):
            return gemm(b, node)
        operands = tuple(
            b.op("Sum", name) if _is_transposed(x) else name for x, name in zip(node.inputs, operands)
        )
    if b.model.style.portable and b.strict:
        # MatMulScaleFusion would move a scalar factor past the product, which can then overflow.
        operands = tuple(
            b.op("Sum", name) if _is_scaled(x) else name for x, name in zip(node.inputs, operands)
        )
    # Both operands are matrices: MatmulTransposeFusion miscompiles a product with a vector.
    wide = carrier("MatMul", node.dtype)
    return b.cast(b.op("MatMul", *(b.cast(x, node.dtype, wide) for x in operands)), wide, node.dtype)
