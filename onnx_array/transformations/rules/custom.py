"""Derivatives that the user gave as a pull-back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...graph import primitives as p
from ...graph.node import Node
from ...graph.primitives.derivatives import custom_derivative
from ...tensors.scope import Scope
from ..arrays import is_inexact, or_zeros, total
from ..forward import TANGENTS, Derivative
from ..reverse import COTANGENTS, Sweep, transposed

# The results were computed from arguments that were held constant. So their own derivatives are only those by
# what the function closes over, and add to the user's.


@COTANGENTS.register(custom_derivative)
def _pull_back(sweep: Sweep, node: Node, cotangents: Sequence[Derivative]) -> None:
    arguments = node.inputs[node.params["count"] :]
    given = []
    if not sweep.active.isdisjoint(arguments):
        given = node.params["pull_back"](arguments, list(map(or_zeros, cotangents, node.types)))
    for x, cotangent in zip(node.inputs, [*cotangents, *given]):
        sweep.add(x, cotangent)


@TANGENTS.register(custom_derivative)
def _transposed_pull_back(node: Node, tangents: Sequence[Derivative], wanted: set[int]) -> Any:
    count = node.params["count"]
    probes = [p.parameter(*type_) for type_ in node.types]
    with Scope(nested=True):  # nothing that follows from the probes may leave
        pulled = node.params["pull_back"](node.inputs[count:], probes)
    pushed = transposed(pulled, [x if is_inexact(x) else None for x in probes], tangents[count:])
    return p.picks(node), list(map(total, zip(tangents, pushed)))
