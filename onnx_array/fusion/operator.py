"""The `fused` primitive: a call of a kernel, which becomes a Fused node of the session."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ..graph import primitives as p
from ..graph import sizes
from ..graph.facts import Failure
from ..graph.node import BOOL, ArrayType, Node, make, primitive
from ..graph.sizes import Symbol
from ..lowering.builder import Builder, emits
from . import shim


@primitive()
def fused(
    *operands: Node, kernel: shim.Kernel, types: tuple[ArrayType, ...], failures: tuple[Failure, ...]
) -> Node:
    return make("fused", operands, BOOL, (), kernel=kernel, types=types, failures=failures)


@emits("fused")
def _emit(b: Builder, node: Node, *operands: str) -> Sequence[str]:
    types, name = node.params["types"], b.failing(*node.params["failures"])
    results = b.several("Fused", operands, len(types), name, shim.DOMAIN, key=node.params["kernel"].key)
    b.model.types.update(zip(results, types))  # onnxruntime cannot infer them
    return results


def size_operands(operands: Sequence[Node], needed: Iterable[Symbol]) -> list[Node]:
    """Return scalar operands for the symbols that are the length of no operand's axis."""
    shapes = [size for operand in operands for size in operand.shape]
    missing = sizes.symbols_of(shapes).union(needed).difference(map(sizes.as_symbol, shapes))
    extra = [p.size(symbol.expr) for symbol in sizes.in_order(missing)]
    return extra if extra or operands else [p.size(0)]  # a node must have an input
