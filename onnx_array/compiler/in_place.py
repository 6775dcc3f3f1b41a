"""The proof that a compiled graph may write an output over an input."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ..codegen.fused import fused
from ..graph import primitives as p
from ..graph.graph import Graph
from ..graph.node import Node, walk

_MAKE_FRESH_ARRAYS = (fused, p.matmul)  # another operator's result may be a view of its operand


class InPlacePairs:
    """The result of `pairs_in_place`, worked out when read or pickled, as few calls give buffers to reuse."""

    def __init__(self, traced: Graph, compiled: Graph) -> None:
        self._graphs = traced, compiled

    def __iter__(self) -> Iterator[tuple[int, int]]:
        return iter(pairs_in_place(*self._graphs))

    def __reduce__(self) -> tuple[Any, ...]:
        return frozenset, (sorted(self),)


def pairs_in_place(traced: Graph, compiled: Graph) -> frozenset[tuple[int, int]]:
    """Return the pairs of a parameter and an output that may be one buffer.

    A graph that can fail has none, as a failure must leave the arguments as they were.
    """
    if traced.assumptions or any(node.op.can_fail for node in traced.nodes):
        return frozenset()
    readers: dict[Node, list[Node]] = {parameter: [] for parameter in compiled.parameters}
    for node in compiled.nodes:
        for parameter in readers.keys() & node.inputs:
            readers[parameter].append(node)
    for returned in readers.keys() & compiled.outputs:
        del readers[returned]
    positions = {parameter: position for position, parameter in enumerate(compiled.parameters)}
    unread = [parameter for parameter in readers if not readers[parameter]]
    writers = {output.inputs[0] for output in compiled.outputs if output.op is p.pick}
    free = {writer: unread + _last_read_by(writer, readers) for writer in writers}
    return frozenset(
        (positions[parameter], position)
        for position, output in enumerate(compiled.outputs)
        if output.op is p.pick
        for parameter in free[output.inputs[0]]
        if parameter.type == output.type and _reads_before_writing(parameter, output)
    )


def _last_read_by(writer: Node, readers: Mapping[Node, list[Node]]) -> list[Node]:
    """Return the parameters that lead to `writer`, and that nothing else needs once it starts."""
    finished = set(walk(writer.inputs))
    done = {writer, *(node for node in finished if node.op in _MAKE_FRESH_ARRAYS)}
    return [node for node in finished if node in readers and done.issuperset(readers[node])]


def _reads_before_writing(parameter: Node, output: Node) -> bool:
    (writer,) = output.inputs
    pairs = [(at, output.params["index"]) for at, node in enumerate(writer.inputs) if node is parameter]
    return writer.params["contents"].in_place.issuperset(pairs)
