"""Planning to run a graph that is nothing but kernels without its session, which saves some 7 µs a call."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..codegen.fused import fused
from ..codegen.kernel_code import NativeCode
from ..graph import primitives as p
from ..graph import sizes
from ..graph.graph import Graph
from ..graph.node import Node

_MOST_BYTES = 1 << 20  # for larger arrays a session is faster, as it reuses its buffers
_MOST_BYTES_IN_ALL = 1 << 22  # a direct call frees nothing before its end
_MOST_SLOTS = 192  # as in runtime/native/direct.c


class Reshape(NamedTuple):
    slot: int
    shape: tuple[int, ...]


class Launch(NamedTuple):
    code: NativeCode
    slots: tuple[int, ...]


class DirectPlan(NamedTuple):
    """Values lie in numbered slots: the arguments, the constants, and then the results of each step."""

    constants: list[np.ndarray]
    steps: list[Reshape | Launch]
    outputs: list[int]
    is_small: bool
    """Whether every array that it makes is small at every call. If not, a large call goes to the session."""


def _can_run(node: Node) -> bool:
    if node.op is p.reshape:
        return sum(not isinstance(size, int) for size in node.shape) <= 1 and 0 not in node.shape
    if node.op is fused:
        return not node.params["kernel"].calls_python and not any(p.VARIES in t.shape for t in node.types)
    return node.op in (p.parameter, p.constant, p.pick)


def _are_small(byte_counts: list[float]) -> bool:
    return max(byte_counts, default=0) <= _MOST_BYTES and sum(byte_counts) <= _MOST_BYTES_IN_ALL


def direct_plan(graph: Graph) -> DirectPlan | None:
    bases = [p.before_reshape(node) for node in graph.outputs]
    made = [sizes.bounds(node.size * node.dtype.itemsize) for node in graph.nodes if node.op is p.pick]
    if (
        graph.assumptions
        or not all(map(_can_run, graph.nodes))
        or not _are_small([least for least, _ in made])
        or any(node.op is not p.pick for node in bases)
        or len(set(bases)) < len(bases)
    ):
        return None
    constants = [node for node in graph.nodes if node.op is p.constant]
    slots = {node: slot for slot, node in enumerate([*graph.parameters, *constants])}
    steps: list[Reshape | Launch] = []
    for node in graph.nodes:
        if node.op is p.reshape:
            shape = tuple(size if isinstance(size, int) else -1 for size in node.shape)
            steps.append(Reshape(slots[node.inputs[0]], shape))
            slots[node] = len(slots)
        elif node.op is fused:
            steps.append(Launch(node.params["kernel"], tuple(slots[x] for x in node.inputs)))
            slots |= {y: slot for slot, y in enumerate(p.picks(node), len(slots))}
    if len(slots) > _MOST_SLOTS:
        return None
    is_small = _are_small([most for _, most in made])
    values = [node.params["value"] for node in constants]
    return DirectPlan(values, steps, [slots[y] for y in graph.outputs], is_small)
