"""Matrix products that are too large to fuse."""

from __future__ import annotations

import sys

from ...codegen.native.node import Writer, call
from ...codegen.native.numpy_loops import NumpyLoop
from ...codegen.native.product import Product
from ...codegen.native.stacks import Axes
from ...fusion.rewrites import suits_loops
from ...graph import primitives as p
from ...graph import sizes
from ...graph.node import BOOL, ArrayType, Node
from .registry import FORMS

_LEAST_FOR_BLAS, _HUGE = 1 << 20, 1 << 29  # multiplications for each matrix


@FORMS.register(p.matmul)
def _product(node: Node, is_in_loop: bool) -> Node | None:
    if node.dtype == BOOL or suits_loops(node):
        return None
    rank = max(node.ndim, 3)
    (a, left), (b, right) = (_where_it_lies(x, rank) for x in node.inputs)
    axes = left, right, tuple(range(rank))
    writer: Writer = Product("matmul", axes)
    if _suits_blas(node, is_symmetric=a is b and left != right):
        code = node.dtype.char
        writer = NumpyLoop("matmul(BLAS)", "matmul", f"{code}{code}->{code}", axes, 8, None)
    (product,) = call(writer, [a, b], ArrayType(node.dtype, _of_rank(node, rank).shape))
    return p.reshape(product, node.shape)


def _suits_blas(node: Node, is_symmetric: bool) -> bool:
    """BLAS halves a matrix's product with its own transpose. Else it gains little, and its threads spin."""
    multiplications = sizes.estimate(sizes.product(node.shape[-2:]) * node.inputs[0].shape[-1])
    is_far_better = is_symmetric or sys.platform == "darwin"  # where it has matrix units
    return node.dtype.kind == "f" and multiplications >= (_LEAST_FOR_BLAS if is_far_better else _HUGE)


def _of_rank(x: Node, rank: int) -> Node:
    return p.reshape(x, (1,) * (rank - x.ndim) + x.shape)


def _where_it_lies(x: Node, rank: int) -> tuple[Node, Axes]:
    """Return the array that `x` is a transposition of, if the rows or columns of its matrices stay whole."""
    added = rank - x.ndim
    if x.op is p.transpose and x.ndim - 1 in x.params["axes"][-2:]:
        return _of_rank(x.inputs[0], rank), (*range(added), *(added + axis for axis in x.params["axes"]))
    return _of_rank(x, rank), tuple(range(rank))
