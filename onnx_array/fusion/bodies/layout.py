"""Keeping an array that grows along some axis with that axis first, so that it can grow in place."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence

from ...graph import primitives as p
from ...graph import sizes
from ...graph.graph import Graph, bodies_of
from ...graph.node import Node, parameter


def with_growing_axes_first(graph: Graph, given: Mapping[Node, Node] | None = None) -> Graph:
    """`given` has views that replace some parameters. The transpositions cancel from step to step."""
    moved_axes: dict[Node, dict[int, int]] = {}

    def replace(node: Node, inputs: list[Node]) -> Node:
        if node.op in p.CONTROL:
            moved_axes[node] = _growing_axes(node)
            return _control(node, inputs, moved_axes[node])
        if node.op is p.pick and (axis := moved_axes.get(node.inputs[0], {}).get(node.params["index"])):
            return p.move_axis(node.rebuild(inputs, lengths=((0, node.shape[axis]),)), 0, axis)
        if node.op in (p.concat, p.update) and _is_transposed(inputs[0]):
            return _before_transposing(node, inputs)
        return given[node] if given and node in given else node.rebuild(inputs)

    is_needed = given or any(node.op in p.CONTROL and _growing_axes(node) for node in graph.nested_nodes())
    return graph.rewritten(replace) if is_needed else graph


def _growing_axes(control: Node) -> dict[int, int]:
    """Return, by result, the only axis that varies, unless it is the first."""
    varying = control.params["varying"]
    return {
        x.result: x.axis for x in varying if x.axis and control.types[x.result].shape.count(p.VARIES) == 1
    }


def _is_transposed(x: Node) -> bool:
    return x.op is p.transpose and sizes.is_computed(x.inputs[0].shape[0])


def _before_transposing(node: Node, inputs: Sequence[Node]) -> Node:
    axes = inputs[0].params["axes"]
    back = p.inverse_permutation(axes)
    if node.op is p.concat:
        changed = {"axis": axes[node.params["axis"]]}
    else:
        changed = {name: tuple(node.params[name][axis] for axis in back) for name in ("starts", "steps")}
    return p.transpose(node.rebuild((p.transpose(x, back) for x in inputs), **changed), axes)


def _control(node: Node, inputs: list[Node], axes: Mapping[int, int]) -> Node:
    first_operand, first_parameter = int(node.op is not p.scan), int(node.op is p.scan)
    carried, views = node.params.get("carried", 0), {}
    for index, x in enumerate(inputs[first_operand:]):
        if index < carried and index in axes:
            order = p.inverse_permutation([axes[index], *p.replaced(range(x.ndim), axes[index])])
        elif index >= carried and _is_transposed(x):
            order = x.params["axes"]
        else:
            continue
        views[first_parameter + index] = order
        inputs[first_operand + index] = p.transpose(x, p.inverse_permutation(order))
    bodies = {name: _body(body, views, axes) for name, body in bodies_of(node).items()}
    varying = tuple(x._replace(axis=0) if x.result in axes else x for x in node.params["varying"])
    return node.rebuild(inputs, varying=varying, **bodies)


def _body(body: Graph, views: Mapping[int, tuple[int, ...]], axes: Mapping[int, int]) -> Graph:
    """`views` has, by parameter, the transposition of its new form that gives the old one."""
    parameters, given = list(body.parameters), {}
    for index, order in views.items():
        old = parameters[index]
        parameters[index] = parameter(
            old.dtype, tuple(old.shape[axis] for axis in p.inverse_permutation(order))
        )
        given[old] = p.transpose(parameters[index], order)
    body = with_growing_axes_first(body, given)
    outputs = (p.move_axis(y, axes[index], 0) if index in axes else y for index, y in enumerate(body.outputs))
    return dataclasses.replace(body, parameters=tuple(parameters), outputs=tuple(outputs))
