"""The run-time checks of an exported model, each of which takes several nodes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection

from ..lowering.checks import message_in
from ..reading.ir import Model, Node, Value


def checks_among(model: Model, nodes: Collection[Node]) -> dict[Node, Node]:
    """Map each of `nodes` that only serves a check to the node that is named after its message."""
    readers: dict[Value, list[Node | None]] = defaultdict(list)
    for graph in model.all_graphs():
        for value in graph.outputs:
            readers[value].append(None)
        for node in graph.nodes:
            for value in node.operands:
                readers[value].append(node)
    owners = {node: node for node in nodes if message_in(node.name)}
    carriers: dict[Node, Node] = {}  # they hand on the checked value
    for check in owners:
        for carrier in filter(None, readers[check.results[0]] if check.results else ()):
            if check.op_type == "Gather" and carrier.op_type == "Slice" and carrier in nodes:
                carriers[carrier] = check
    for node in reversed(list(model.all_nodes())):
        uses = [(y, reader) for y in node.results for reader in readers[y]]
        served = [None if reader is None or _carries(reader, y) else owners.get(reader) for y, reader in uses]
        if node in nodes and node not in owners and not node.bodies and served and all(served):
            owners[node] = served[0]  # type: ignore[assignment]
    return owners | carriers


def _carries(reader: Node, value: Value) -> bool:
    """A Reshape that checks is handed the value too, as its first operand."""
    return reader.op_type == "Reshape" and bool(message_in(reader.name)) and reader.inputs[0] is value
