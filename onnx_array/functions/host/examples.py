"""The values that nodes have in the call being traced. In a loop's body they are those of the first step."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from ... import settings
from ...errors import TracingError, located
from ...graph import primitives as p
from ...graph import shape_env, sizes
from ...graph.graph import Graph
from ...graph.node import Node, standing_for, walk
from ...graph.passes.sizes import substitute_sizes
from ...graph.shape_env import Assumption

ValueOf = Callable[[Node], np.ndarray | None]


def evaluated(
    roots: Sequence[Node], first_values: Mapping[Node, Node], value_of: ValueOf, assumed: Sequence[Assumption]
) -> list[np.ndarray]:
    """Run the part of the graph that gives `roots`. `value_of` gives those of its inputs."""
    from ...runtime.executable import build_executable  # onnx takes long to import

    def computed(node: Node) -> list[sizes.Symbol]:
        return [s for s in sizes.in_order(node.symbols) if s.origin is not None and s.hint is None]

    def needs(node: Node) -> list[Node]:
        first = [first_values[node]] if node in first_values else []
        return [*node.inputs, *first, *(symbol.origin for symbol in computed(node))]

    new: dict[Node, Node] = {}
    inputs: dict[Node, np.ndarray] = {}
    with shape_env.recording(None):
        for node in (order := walk(roots, needs)):
            with standing_for(node):
                if node in first_values:
                    new[node] = p.relabelled(new[first_values[node]], node.shape)
                else:
                    new[node] = node.rebuild(new[operand] for operand in node.inputs)
            if node.op is p.parameter and node not in first_values:
                if (value := value_of(node)) is None:
                    raise located(TracingError("the values that this call would get are not known here"))
                inputs[node] = value
        definitions = {symbol: new[symbol.origin] for node in order for symbol in computed(node)}
        used = frozenset().union(*(node.symbols for node in order))
        kept = tuple(item for item in assumed if sizes.symbols_of([item[0].size]) <= used)
        graph = Graph(tuple(inputs), tuple(new[root] for root in roots), definitions, kept)
        graph = substitute_sizes(graph, {symbol: symbol.hint for symbol in used if symbol.hint is not None})
        chosen = settings.current()
        executable = build_executable(graph, fuse=chosen.fusion, threads=chosen.threads, arena=False)
    return executable.run(list(inputs.values()))
