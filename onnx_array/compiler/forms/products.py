"""Matrix products that are too large to fuse."""

from __future__ import annotations

import sys

from ...codegen.native.matrix_vector import BLOCK_LENGTH, BLOCK_ROWS, BlockDots, ColumnSums, RowSums
from ...codegen.native.node import Writer, call
from ...codegen.native.numpy_loops import NumpyLoop
from ...codegen.native.product import Product
from ...codegen.native.stacks import Axes
from ...fusion.rewrites import suits_loops
from ...graph import primitives as p
from ...graph import sizes
from ...graph.node import BOOL, ArrayType, Node
from .registry import FORMS, Context
from .views import is_in_memory

_LEAST_FOR_BLAS, _HUGE = 1 << 20, 1 << 28  # multiplications for each matrix
_SHORTEST_SIDE, _LEAST_ELEMENTS = 64, 1 << 15  # of a matrix that has a kernel for its product with a vector


@FORMS.register(p.matmul)
def _product(node: Node, context: Context) -> Node | None:
    if node.dtype == BOOL:
        return None
    if suits_loops(node):
        return None if context.is_in_loop else _with_vector(node)
    rank = max(node.ndim, 3)
    (a, left), (b, right) = (_untransposed(x, rank) for x in node.inputs)
    axes = left, right, tuple(range(rank))
    writer: Writer = Product("matmul", axes)
    if context.has_all_cores and _suits_blas(node, is_symmetric=a is b and left != right):
        code = node.dtype.char
        writer = NumpyLoop("matmul(BLAS)", "matmul", f"{code}{code}->{code}", axes, 8, None)
    (product,) = call(writer, [a, b], ArrayType(node.dtype, p.with_rank(node, rank).shape))
    return p.reshape(product, node.shape)


def _with_vector(node: Node) -> Node | None:
    """Only for a large matrix that is already in memory. Any other is fused with the work that makes it."""
    a, b = node.inputs
    if node.ndim != 2 or node.dtype.kind != "f" or 1 not in node.shape:
        return None
    if node.shape == (1, 1):
        return _dot(node, a, b)
    is_left = node.shape[1] == 1
    matrix, vector = (a, b) if is_left else (b, a)
    if matrix.op is p.transpose:
        matrix, is_left = matrix.inputs[0], not is_left
    height, width = map(sizes.estimate, matrix.shape)
    if not is_in_memory(matrix) or min(height, width) < _SHORTEST_SIDE or height * width < _LEAST_ELEMENTS:
        return None
    operands = [matrix, p.reshape(vector, (vector.size,))]
    if is_left:
        return p.reshape(
            call(RowSums("matmul"), operands, ArrayType(node.dtype, matrix.shape[:1]))[0], node.shape
        )
    blocks = sizes.divide_up(matrix.shape[0], BLOCK_ROWS)
    (sums,) = call(ColumnSums("matmul"), operands, ArrayType(node.dtype, (blocks, matrix.shape[1])))
    return p.reshape(p.reduce(sums, p.add, [0]), node.shape)


@FORMS.register(p.reduce)
def _sum_of_products(node: Node, context: Context) -> Node | None:
    (terms,) = node.inputs
    is_dot = node.params["combine"] is p.add and node.size == 1 and terms.op is p.multiply
    return _dot(node, *terms.inputs) if is_dot and node.dtype.kind == "f" and not context.is_in_loop else None


def _dot(node: Node, a: Node, b: Node) -> Node | None:
    is_aligned = a.shape == b.shape or (node.op is p.matmul and a.size == b.size)
    if not (is_aligned and is_in_memory(a) and is_in_memory(b)) or sizes.estimate(a.size) < _LEAST_ELEMENTS:
        return None
    blocks = ArrayType(node.dtype, (sizes.divide_up(a.size, BLOCK_LENGTH),))
    (sums,) = call(BlockDots("dot"), [p.reshape(x, (x.size,)) for x in (a, b)], blocks)
    return p.reshape(p.reduce(sums, p.add, [0]), node.shape)


def _suits_blas(node: Node, is_symmetric: bool) -> bool:
    """BLAS does half the work for `x.T @ x`. Otherwise it gains little, and its idle threads spin."""
    multiplications = sizes.estimate(sizes.product(node.shape[-2:]) * node.inputs[0].shape[-1])
    is_far_better = is_symmetric or sys.platform == "darwin"  # where it has matrix units
    return node.dtype.kind == "f" and multiplications >= (_LEAST_FOR_BLAS if is_far_better else _HUGE)


def _untransposed(x: Node, rank: int) -> tuple[Node, Axes]:
    """Return the array that `x` is a transposition of, if the rows or columns of its matrices stay whole."""
    added = rank - x.ndim
    if x.op is p.transpose and x.ndim - 1 in x.params["axes"][-2:]:
        return p.with_rank(x.inputs[0], rank), (*range(added), *(added + axis for axis in x.params["axes"]))
    return p.with_rank(x, rank), tuple(range(rank))
