"""Running a Python function on traced values, to get its graph."""

from __future__ import annotations

import dataclasses
import enum
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..errors import TracingError, located, with_short_traceback
from ..graph import shape_env
from ..graph.graph import Graph
from ..graph.node import DTYPES, Node
from ..graph.passes.sizes import substitute_sizes
from ..graph.shape_env import ShapeEnv
from ..tensors import JitTensor, Tensor
from ..tensors.numbers import TracedNumber
from ..tensors.promotion import to_node
from ..tensors.scope import Scope
from . import trees
from .arguments import Static
from .surroundings import estimators
from .surroundings.stand_ins import StandIns
from .surroundings.watching import StateGuards
from .unusable import Unusable


class Form(enum.Enum):
    """How a leaf of the result reaches the caller."""

    ARRAY = enum.auto()
    SCALAR = enum.auto()
    NUMBER = enum.auto()
    ARGUMENT = enum.auto()
    STATIC = enum.auto()


@dataclasses.dataclass(frozen=True)
class Input:
    """An array argument, to be given to the function as a tensor."""

    node: Node
    is_scalar: bool = False


@dataclasses.dataclass
class Trace:
    graph: Graph
    """Its outputs are those of the result, and then the new value of each argument in `written`."""
    structure: trees.Structure
    results: list[tuple[Form, Any]]
    """For each leaf: its form, and its output's index, its array argument's index, or its static value."""
    written: list[int]
    shape_env: ShapeEnv
    state_guards: StateGuards
    relies_on_c_order: bool


def trace(
    function: Callable[..., Any],
    structure: trees.Branch,
    leaves: Sequence[Any],
    numbers: Sequence[Node] = (),
    is_exporting: bool = False,
) -> Trace:
    """Trace `function` on the `(args, kwargs)` with these leaves. `numbers` are its scalar inputs."""
    known, inputs = ShapeEnv(), [leaf for leaf in leaves if isinstance(leaf, Input)]
    leaves = [leaf.value if type(leaf) is Static else leaf for leaf in leaves]
    known.input_shapes = [x.node.shape for x in inputs]
    state_guards = StateGuards([function, *_methods_of(structure)], leaves)
    with shape_env.recording(known), Scope() as scope, state_guards, StandIns(function) as stand_ins:
        scope.is_exporting = is_exporting
        tensors = {id(x): JitTensor(x.node, x.is_scalar) for x in inputs}
        given = [tensors[id(leaf)] if isinstance(leaf, Input) else stand_ins.of(leaf) for leaf in leaves]
        arguments = trees.unflatten(structure, given, stand_ins.adopt)
        before = trees.flattened(arguments)
        returned = _call(stand_ins.of(function), *arguments)
        require_unchanged(before, arguments)

        cells = list(tensors.values())
        written = [index for index, (x, cell) in enumerate(zip(inputs, cells)) if cell.node is not x.node]
        outputs: list[Node] = []
        result_leaves, result_structure = trees.flattened(returned)
        by_cell = {id(cells[index]): index for index in written}
        results = [_result(stand_ins.original(leaf), by_cell, outputs) for leaf in result_leaves]
        outputs += [cells[index].node for index in written]
    graph = Graph.closing([*(x.node for x in inputs), *numbers], outputs, known.assumptions.items())
    graph = substitute_sizes(graph, known.replacements)
    return Trace(graph, result_structure, results, written, known, state_guards, scope.relies_on_c_order)


def _call(function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    try:
        return function(*args, **kwargs)
    except Exception as error:
        if isinstance(error, TracingError) and (refusal := estimators.refusal_outside_export(error)):
            raise refusal from error
        cause = error.__cause__
        if isinstance(error, ValueError) and isinstance(cause, TracingError):  # NumPy hides it in `a[i] = x`
            raise cause.with_traceback(error.__traceback__) from None
        with_short_traceback(error)
        raise


def _methods_of(structure: trees.Structure) -> list[type]:
    """Return the classes of the containers, whose methods the function may call."""
    if structure is None:
        return []
    return [structure.kind, *(kind for child in structure.children for kind in _methods_of(child))]


def require_unchanged(before: tuple[list[Any], trees.Structure], arguments: Any) -> None:
    leaves, structure = trees.flattened(arguments)
    if structure != before[1] or any(now is not then for now, then in zip(leaves, before[0])):
        raise located(
            TracingError(
                "the function changed a list, dict or dataclass that it was given, which the caller would "
                "not see. Write into the arrays, as in `state['w'][...] = new`, or return the new values"
            )
        )


def _result(leaf: Any, written: Mapping[int, int], outputs: list[Node]) -> tuple[Form, Any]:
    if type(leaf) is Unusable:
        leaf.refuse()
    if id(leaf) in written:
        return Form.ARGUMENT, written[id(leaf)]
    if isinstance(leaf, Tensor):
        form = Form.SCALAR if leaf._is_scalar else Form.ARRAY
    elif isinstance(leaf, TracedNumber):
        form = Form.NUMBER
    elif isinstance(leaf, np.ndarray | np.generic) and leaf.dtype.newbyteorder("=") in DTYPES:
        form = Form.SCALAR if isinstance(leaf, np.generic) else Form.ARRAY
    else:
        return Form.STATIC, leaf
    outputs.append(to_node(leaf))
    return form, len(outputs) - 1
