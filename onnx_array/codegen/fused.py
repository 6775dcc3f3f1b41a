"""The `fused` primitive: a call of a kernel, which becomes a Fused node of the session."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterable, Sequence
from typing import Any

from ..errors import Failure
from ..graph import primitives as p
from ..graph import sizes
from ..graph.node import FLOAT16, ArrayType, Node, make_tuple, primitive
from ..graph.sizes import Symbol
from ..lowering.builder import Builder
from ..lowering.emit import emits
from .kernel_code import HostCallback, KernelCode, NativeCode, buffer_types

DOMAIN = "onnx_array"
_NO_WORK = (p.parameter, p.constant, p.size, p.pick)


@dataclasses.dataclass(frozen=True)
class Contents:
    """What a call of a kernel stands for."""

    computes: tuple[str, ...]
    """Each operation with its line, as in "exp @ model.py:12"."""
    in_place: frozenset[tuple[int, int]] = frozenset()
    """The pairs of an input and an output that may be one buffer."""
    loops: tuple[str, ...] = ()
    """How each loop in it runs."""


def labels(nodes: Iterable[Node]) -> tuple[str, ...]:
    found: list[str] = []
    for node in nodes:
        if node.op is fused:
            found += node.params["contents"].computes
        elif node.op not in _NO_WORK:
            name = node.params["algorithm"].name if node.op is p.routine else node.op.name
            name = node.params["writer"].label if "writer" in node.params else name
            name += f"({node.params['combine']})" if node.params.get("combine") else ""
            found.append(f"{name} @ {node.source.brief()}" if node.source else name)
    return tuple(dict.fromkeys(found))


@primitive(kinds="", can_fail=True)
def fused(
    *operands: Node,
    kernel: KernelCode,
    types: tuple[ArrayType, ...],
    failures: tuple[Failure, ...],
    contents: Contents,
) -> Node:
    return make_tuple(
        fused, operands, types, kernel=kernel, types=types, failures=failures, contents=contents
    )


@emits(fused)
def _emit(b: Builder, node: Node, *operands: str) -> Sequence[str]:
    types, name = node.types, b.failing(*node.params["failures"], text="Fused")
    key = b.model.kernels.setdefault(node.params["kernel"], len(b.model.kernels))
    computes = node.params["contents"].computes or ["copy"]
    if node.inputs[0].dtype == FLOAT16:  # onnxruntime might otherwise run the node in float32
        operands = (b.constant(0), *operands)
    results = b.several(
        "Fused",
        operands,
        len(types),
        name,
        DOMAIN,
        key=key,
        computes=computes,
        loops=node.params["contents"].loops or None,
    )
    for result, (dtype, shape) in zip(results, types):  # onnxruntime cannot infer them
        named = tuple(Symbol("length").expr if size == p.VARIES else size for size in shape)
        b.model.types[result] = ArrayType(dtype, named)
    return results


@dataclasses.dataclass
class KernelCall:
    """The parts of a `fused` node, before its operands are final."""

    code: KernelCode
    inputs: list[Node]
    outputs: tuple[ArrayType, ...]
    failures: tuple[Failure, ...]
    contents: Contents

    @classmethod
    def of(
        cls,
        parts: Iterable[str],
        inputs: list[Node],
        outputs: tuple[ArrayType, ...],
        failures: Iterable[Failure],
        contents: Contents,
        **options: Any,
    ) -> KernelCall:
        """`parts` are the declarations and functions of its LLVM IR, and `options` go to NativeCode."""
        signature = buffer_types(x.type for x in inputs), buffer_types(outputs)
        return cls(
            NativeCode("\n".join(parts), *signature, **options), inputs, outputs, tuple(failures), contents
        )

    def on(self, operands: Sequence[Node]) -> Node:
        return fused(
            *operands, kernel=self.code, types=self.outputs, failures=self.failures, contents=self.contents
        )


def host_callback(node: Node, operands: Sequence[Node]) -> Node:
    """Return the node that runs the native form of a routine, such as a host call, by calling Python."""
    extra = size_operands(operands, node.symbols)
    symbols = tuple(sizes.as_symbol(x.params["value"]) if x.op is p.size else None for x in extra)
    function = functools.partial(node.params["algorithm"].native, **dict(node.params["options"]))
    types = node.types
    code = HostCallback(function, tuple(x.type for x in operands), symbols, types, node.source)
    return fused(*operands, *extra, kernel=code, types=types, failures=(), contents=Contents(labels([node])))


def size_operands(operands: Sequence[Node], needed: Iterable[Symbol]) -> list[Node]:
    """Return scalar operands for the symbols that are the length of no operand's axis."""
    shapes = [size for operand in operands for size in operand.shape]
    missing = sizes.symbols_of(shapes).union(needed).difference(map(sizes.as_symbol, shapes))
    extra = [p.size(symbol.expr) for symbol in sizes.in_order(missing)]
    return extra if extra or operands else [p.size(0)]  # a node must have an input
