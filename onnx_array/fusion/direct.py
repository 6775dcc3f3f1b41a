"""Running a graph that is nothing but kernels without its session, which saves some 7 µs a call."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..graph import primitives as p
from ..graph import sizes
from ..graph.graph import Graph
from ..graph.node import Node
from . import shim

Runner = Callable[[Sequence[np.ndarray]], list[np.ndarray] | None]

_LARGEST = 1 << 17  # elements; beyond it the session's threads and reused buffers win


def _base(node: Node) -> Node:
    return node.inputs[0] if node.op == "reshape" else node


def _can_run(node: Node) -> bool:
    if node.op == "reshape":
        return sum(not isinstance(size, int) for size in node.shape) <= 1 and 0 not in node.shape
    if node.op == "fused":
        return not node.params["kernel"].calls_python
    return node.op in ("parameter", "constant", "pick")


def direct_runner(graph: Graph) -> Runner | None:
    """Return a function that gives the outputs, or None when the session must run after all."""
    bases = [_base(node) for node in graph.outputs]
    if (
        graph.assumptions
        or not all(map(_can_run, graph.nodes))
        or any(sizes.is_static(node.shape) and sizes.estimate(node.size) > _LARGEST for node in graph.nodes)
        or any(node.op != "pick" for node in bases)
        or len(set(bases)) < len(bases)
    ):
        return None
    constants = [node for node in graph.nodes if node.op == "constant"]
    slots = {node: slot for slot, node in enumerate([*graph.parameters, *constants])}
    steps: list[Any] = []
    for node in graph.nodes:
        if node.op == "reshape":
            steps.append(
                _reshaping(slots[node.inputs[0]], [s if isinstance(s, int) else -1 for s in node.shape])
            )
            slots[node] = len(slots)
        elif node.op == "fused":
            results = p.picks(node)
            item_sizes = bytes(x.dtype.itemsize for x in node.inputs)
            positions, dtypes = tuple(slots[x] for x in node.inputs), tuple(y.dtype for y in results)
            steps.append((node.params["kernel"].key, positions, dtypes, item_sizes))
            slots |= {y: slot for slot, y in enumerate(results, len(slots))}
    program, fixed = tuple(steps), [node.params["value"] for node in constants]
    wanted, run_steps, empty = [slots[node] for node in graph.outputs], shim.extension().run_steps, np.empty
    last = slice(-len(wanted), None) if wanted == list(range(len(slots) - len(wanted), len(slots))) else None

    def run(arrays: Sequence[np.ndarray]) -> list[np.ndarray] | None:
        values = [*arrays, *fixed]
        if not run_steps(program, values, empty):
            return None
        return values[last] if last else [values[slot] for slot in wanted]

    return run


def _reshaping(slot: int, shape: list[int]) -> Callable[[list[np.ndarray]], None]:
    return lambda values: values.append(values[slot].reshape(shape))
