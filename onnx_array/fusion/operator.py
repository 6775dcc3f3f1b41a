"""The `fused` primitive: a call of a kernel, which becomes a Fused node of the session."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Sequence

from ..graph import primitives as p
from ..graph import sizes
from ..graph.facts import Failure
from ..graph.node import BOOL, FLOAT16, ArrayType, Node, make, primitive
from ..graph.sizes import Symbol
from ..lowering.builder import Builder, emits
from . import shim

_NO_WORK = ("parameter", "constant", "size", "pick")


@dataclasses.dataclass(frozen=True)
class Contents:
    """What a call of a kernel stands for."""

    computes: tuple[str, ...]
    """Each operation with its line, as in "exp @ model.py:12"."""
    in_place: frozenset[tuple[int, int]] = frozenset()
    """The pairs of an input and an output that may be one buffer."""


def labels(nodes: Iterable[Node]) -> tuple[str, ...]:
    found: list[str] = []
    for node in nodes:
        if node.op == "fused":
            found += node.params["contents"].computes
        elif node.op not in _NO_WORK:
            name = node.params["routine"].name if node.op == "routine" else node.op
            name += f"({node.params['combine']})" if node.params.get("combine") else ""
            found.append(f"{name} @ {node.source.brief()}" if node.source else name)
    return tuple(dict.fromkeys(found))


@primitive()
def fused(
    *operands: Node,
    kernel: shim.Kernel,
    types: tuple[ArrayType, ...],
    failures: tuple[Failure, ...],
    contents: Contents,
) -> Node:
    return make("fused", operands, BOOL, (), kernel=kernel, types=types, failures=failures, contents=contents)


@emits("fused")
def _emit(b: Builder, node: Node, *operands: str) -> Sequence[str]:
    types, name = node.params["types"], b.failing(*node.params["failures"], text="Fused")
    key, computes = node.params["kernel"].key, node.params["contents"].computes or ["copy"]
    if node.inputs[0].dtype == FLOAT16:  # onnxruntime might take that for leave to run the node in float32
        operands = (b.constant(0), *operands)
    results = b.several("Fused", operands, len(types), name, shim.DOMAIN, key=key, computes=computes)
    b.model.types.update(zip(results, types))  # onnxruntime cannot infer them
    return results


def size_operands(operands: Sequence[Node], needed: Iterable[Symbol]) -> list[Node]:
    """Return scalar operands for the symbols that are the length of no operand's axis."""
    shapes = [size for operand in operands for size in operand.shape]
    missing = sizes.symbols_of(shapes).union(needed).difference(map(sizes.as_symbol, shapes))
    extra = [p.size(symbol.expr) for symbol in sizes.in_order(missing)]
    return extra if extra or operands else [p.size(0)]  # a node must have an input
