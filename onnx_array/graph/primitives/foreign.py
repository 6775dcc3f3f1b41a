"""Nodes that passes do not look into: those of loaded ONNX models, and calls of custom operators.

These nodes list no types, as a result may be no array or have sizes that only the node itself can tell:
`size_of` reads such a size, and `result_of` then states the result's type. They are not interned, as two runs
of a random operator differ.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from ...errors import Failure
from ..graph import Graph
from ..node import (
    INT64,
    ArrayType,
    Node,
    TupleNode,
    make,
    primitive,
)
from ..sizes import Shape
from .layout import reshape

__all__ = ["OperatorName", "call", "foreign", "relabelled", "result_of", "size_of"]


class OperatorName(NamedTuple):
    domain: str
    name: str
    version: int = 1

    def __str__(self) -> str:
        return f"{self.domain}.{self.name}" if self.domain else self.name


@primitive(kinds="", can_fail=True)
def foreign(
    *operands: Node,
    fragment: Any,
    inputs: tuple[str, ...],
    libraries: tuple[str, ...] = (),
    doubted_ranks: tuple[tuple[int, ArrayType, Failure], ...] = (),
) -> Node:
    """Run a `lowering.fragments.Fragment`, with `operands` as those of its inputs that `inputs` names.

    `libraries` hold its custom kernels. The rank of each result in `doubted_ranks` is checked when it runs.
    """
    params = {"fragment": fragment, "inputs": inputs, "libraries": libraries, "doubted_ranks": doubted_ranks}
    return TupleNode(foreign, operands, (), params)


@primitive(kinds="", can_fail=True)
def call(*operands: Node, body: Graph, operator: OperatorName, attributes: Any) -> Node:
    """Run `body`, which has symbols of its own. A portable model has it as a function named `operator`."""
    return TupleNode(call, operands, (), {"body": body, "operator": operator, "attributes": attributes})


@primitive(kinds="", can_fail=True)
def result_of(results: Node, index: int, type: ArrayType) -> Node:
    return make(result_of, (results,), *type, index=index, type=type)


@primitive(kinds="", can_fail=False)
def size_of(results: Node, index: int, axis: int) -> Node:
    return make(size_of, (results,), INT64, (), index=index, axis=axis)


def relabelled(x: Node, shape: Shape) -> Node:
    """Return `x` with other names for its sizes, each of which is already assumed to be equal."""
    return x if x.shape == shape else make(reshape, (x,), x.dtype, shape, shape=shape)
