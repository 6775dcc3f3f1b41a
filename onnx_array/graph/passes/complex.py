"""Split complex values into real pairs.

Inside a graph the two parts are separate nodes, which fuse like any others. Where a value crosses into or
out of a graph or a routine, it is packed: one real array with a last axis of 2, as NumPy stores it. A loop or
a branch takes the parts apart, so that a write into one stays a write in place.
"""

from __future__ import annotations

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from .. import primitives as p
from ..decompositions.complex import RULES, Pair, pack, unpack
from ..graph import Graph, bodies_of, rebuild_with_bodies
from ..node import ArrayType, Node, standing_for

Value = Node | Pair


def split_complex(graph: Graph) -> Graph:
    """Return the graph on real numbers. A complex parameter or output gains a last axis of 2."""
    if not any(map(_gives_complex, (*graph.parameters, *graph.nested_nodes()))):
        return graph
    return _Splitter().split(graph)


def _is_complex(x: Node | ArrayType) -> bool:
    return x.dtype.kind == "c"


def _gives_complex(node: Node) -> bool:
    return any(map(_is_complex, node.types))


def _packed_type(type_: ArrayType) -> ArrayType:
    return ArrayType(p.real_dtype(type_.dtype), (*type_.shape, 2)) if _is_complex(type_) else type_


def _parts(values: Iterable[Value]) -> tuple[Node, ...]:
    return tuple(part for value in values for part in (value if isinstance(value, Pair) else [value]))


def _first_parts(control: Node) -> list[int]:
    """Return where each result of a loop or a branch stands once they are split, and then their number."""
    return list(itertools.accumulate((1 + _is_complex(type_) for type_ in control.types), initial=0))


def _split_control(node: Node, inputs: Sequence[Value]) -> Node:
    at = _first_parts(node)
    changed: dict[str, Any] = {name: _Splitter().split_body(body) for name, body in bodies_of(node).items()}
    changed["varying"] = tuple(
        p.Varying(part, axis, at[length])
        for result, axis, length in node.params["varying"]
        for part in range(at[result], at[result + 1])
    )
    if node.op.is_loop:
        changed["carried"] = at[node.params["carried"]]
    return node.rebuild(_parts(inputs), **changed)


class _Splitter:
    def __init__(self) -> None:
        self._values: dict[Node, Value] = {}
        self._arrived_packed: dict[Node, Node] = {}

    def split(self, graph: Graph) -> Graph:
        return self._converted(graph, lambda nodes: tuple(map(self._packed, nodes)))

    def split_body(self, graph: Graph) -> Graph:
        for x in filter(_is_complex, graph.parameters):
            self._values[x] = Pair(*(p.parameter(p.real_dtype(x.dtype), x.shape) for _ in range(2)))
        return self._converted(graph, lambda nodes: _parts(self._values[node] for node in nodes))

    def _converted(self, graph: Graph, crossing: Callable[[Sequence[Node]], tuple[Node, ...]]) -> Graph:
        for node in (node for node in (*graph.parameters, *graph.nodes) if node not in self._values):
            with standing_for(node):
                self._values[node] = self._convert(node, [self._values[operand] for operand in node.inputs])
        return Graph(
            crossing(graph.parameters),
            crossing(graph.outputs),
            {s: self._packed(node) for s, node in graph.definitions.items() if node in self._values},
            graph.assumptions,
        )

    def _packed(self, node: Node) -> Node:
        if node in self._arrived_packed:
            return self._arrived_packed[node]
        value = self._values[node]
        return pack(value) if isinstance(value, Pair) else value

    def _arriving(self, node: Node, packed: Node) -> Pair:
        self._arrived_packed[node] = packed
        return unpack(packed)

    def _convert(self, node: Node, inputs: list[Any]) -> Value:
        if node.op is p.routine:
            return _packed_routine_node(node, [*map(self._packed, node.inputs)])
        if node.op in p.CONTROL:
            return _split_control(node, inputs)
        if node.op is p.pick and node.inputs[0].op in p.CONTROL:
            at, index = _first_parts(node.inputs[0]), node.params["index"]
            first, *rest = (node.rebuild(inputs, index=part) for part in range(at[index], at[index + 1]))
            return Pair(first, *rest) if rest else first
        if bodies_of(node):
            return rebuild_with_bodies(node, [*map(self._packed, node.inputs)], split_complex)
        if not any(map(_gives_complex, (node, *node.inputs))):
            return node.rebuild(inputs)
        if node.op is p.parameter:
            return self._arriving(node, p.parameter(*_packed_type(node.type), **node.params))
        if node.op is p.pick:
            return self._arriving(node, node.rebuild(inputs)) if _is_complex(node) else node.rebuild(inputs)
        if node.value is not None:
            return Pair(p.constant(node.value.real), p.constant(node.value.imag))
        if not node.op.kinds:  # it only moves elements
            reals, imags = zip(*(x if isinstance(x, Pair) else (x, x) for x in inputs))
            return Pair(node.rebuild(reals), node.rebuild(imags))
        return (
            _apply_elementwise(node, inputs)
            if node.op.is_elementwise
            else RULES[node.op](*inputs, **node.params)
        )


def _apply_elementwise(node: Node, inputs: Sequence[Value]) -> Value:
    """Compute before broadcasting, since a part is often one number: the zero of a real operand."""

    result = RULES[node.op](
        *(x.map(p.before_broadcast) if isinstance(x, Pair) else x for x in inputs), **node.params
    )
    return (
        result.map(p.broadcast, node.shape) if isinstance(result, Pair) else p.broadcast(result, node.shape)
    )


def _packed_routine_node(node: Node, inputs: list[Node]) -> Node:
    types = node.types
    operands, results = tuple(map(_is_complex, node.inputs)), tuple(map(_is_complex, types))
    if not any(operands + results):
        return node.rebuild(inputs)
    routine = _packed_routine(node.params["algorithm"], operands, results)
    return node.rebuild(inputs, algorithm=routine, types=tuple(map(_packed_type, types)))


@functools.lru_cache(maxsize=256)
def _packed_routine(
    routine: p.Routine, complex_operands: tuple[bool, ...], complex_results: tuple[bool, ...]
) -> p.Routine:
    """Return a routine on packed arrays, inside which `routine` still sees complex ones."""
    portable = functools.partial(_portable_on_pairs, routine.portable, complex_operands)
    native = routine.native and functools.partial(
        _native_on_pairs, routine.native, complex_operands, complex_results
    )
    return dataclasses.replace(routine, portable=portable, native=native)


def _portable_on_pairs(
    portable: Callable[..., Sequence[Node]], are_complex: Sequence[bool], *inputs: Node, **options: Any
) -> list[Node]:
    operands = (p.complex_(*unpack(x)) if packed else x for x, packed in zip(inputs, are_complex))
    return [pack(Pair(p.real(y), p.imag(y))) if _is_complex(y) else y for y in portable(*operands, **options)]


def _native_on_pairs(
    native: Callable[..., None],
    complex_operands: Sequence[bool],
    complex_results: Sequence[bool],
    inputs: Sequence[np.ndarray],
    results: Sequence[np.ndarray],
    **options: Any,
) -> None:
    native(_views(inputs, complex_operands), _views(results, complex_results), **options)


def _views(arrays: Sequence[np.ndarray], are_complex: Sequence[bool]) -> list[np.ndarray]:
    return [
        array.view(p.complex_dtype(array.dtype))[..., 0] if is_complex else array
        for array, is_complex in zip(arrays, are_complex, strict=True)
    ]
