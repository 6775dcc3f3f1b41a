"""The array code of a custom operator, as a graph that stands on its own, like an ONNX function."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ...errors import TracingError, located
from ...frontend import entry, trees
from ...graph import primitives as p
from ...graph import shape_env, sizes
from ...graph.node import Node, parameter
from ...graph.shape_env import Condition
from ...graph.sizes import Size, Symbol
from ...tensors import JitTensor
from ...tensors.scope import current_scope
from ..trace import Form, Input, trace
from .inference import Inferred
from .inlining import results_of
from .transparency import is_looking_inside


def record_body(
    function: Callable[..., Any],
    arguments: inspect.BoundArguments,
    input_names: Sequence[str],
    operator: p.OperatorName,
    attributes: Mapping[str, Any],
    claimed: Sequence[Inferred] | None,
) -> Any:
    """Record a call of `function`, whose inputs are the nodes in `arguments`. Its rule has `claimed`."""
    leaves, structure = trees.flattened((arguments.args, arguments.kwargs))
    if is_looking_inside():
        args, kwargs = trees.unflatten(
            structure, [JitTensor(x) if isinstance(x, Node) else x for x in leaves]
        )
        return entry.traced(function)(*args, **kwargs)
    operands = [leaf for leaf in leaves if isinstance(leaf, Node)]
    open_sizes = dict.fromkeys(size for node in operands for size in node.shape if not isinstance(size, int))
    own: dict[Size, Symbol] = {size: Symbol(str(size), *sizes.bounds(size)) for size in open_sizes}
    outside: dict[Symbol, Size] = {symbol: size for size, symbol in own.items()}

    names = iter(input_names)
    for at, leaf in enumerate(leaves):
        if isinstance(leaf, Node):
            shape = tuple(own[size].expr if size in own else size for size in leaf.shape)
            leaves[at] = Input(parameter(leaf.dtype, shape, next(names)))
    scope = current_scope()
    assert structure is not None and scope is not None
    try:
        traced = trace(function, structure, leaves, is_exporting=scope.root.is_exporting)
    except TracingError as error:
        error.add_note(f"The body of {operator} is traced on its own, and sees traced values only as inputs.")
        raise
    if traced.written:
        raise located(
            TracingError(f"{operator} writes into an input, which no ONNX operator can; copy it first")
        )
    if not traced.results or any(form is Form.STATIC for form, _ in traced.results):
        raise located(TypeError(f"the body of {operator} must return an array, or a tuple of arrays"))
    if any(node.dtype.kind == "c" for node in traced.graph.outputs):
        raise located(TypeError(f"{operator} cannot give complex numbers, as ONNX has none"))

    def translated(size: Size) -> Size | None:
        return sizes.substitute(size, outside) if sizes.symbols_of([size]).issubset(outside) else None

    # What the body needs of its inputs' sizes is for the caller to see to, who may know it already.
    kept = []
    for condition, failure in traced.graph.assumptions:
        if translated(condition.size) is None:
            kept.append((condition, failure))
        else:
            shape_env.assume(condition.substitute(outside), failure.kind, failure.message)
    body = dataclasses.replace(traced.graph, assumptions=tuple(kept))
    actual = [Inferred(node.dtype, tuple(map(translated, node.shape))) for node in body.outputs]
    node = p.call(*operands, body=body, operator=operator, attributes=attributes)
    labels = [f"output {index} of {operator}" for index in range(len(actual))]
    if claimed is not None:
        _require_agreement(operator, actual, claimed)
    completed = [x.completed_by(y) for x, y in zip(actual, claimed or actual)]
    return trees.unflatten(traced.structure, results_of(node, actual, completed, labels))


def _require_agreement(
    operator: p.OperatorName, actual: Sequence[Inferred], claimed: Sequence[Inferred]
) -> None:
    if len(actual) != len(claimed):
        message = (
            f"the body of {operator} gives {len(actual)} outputs, but its infer rule says {len(claimed)}"
        )
        raise located(TypeError(message))
    for (dtype, shape), (claimed_dtype, claimed_shape) in zip(actual, claimed):
        assert shape is not None and claimed_shape is not None
        message = (
            f"the body of {operator} gives {dtype}{shape}, "
            f"but its infer rule says {claimed_dtype}{claimed_shape}"
        )
        if dtype != claimed_dtype or len(shape) != len(claimed_shape):
            raise located(TypeError(message) if dtype != claimed_dtype else ValueError(message))
        for size, claim in zip(shape, claimed_shape):
            if size is not None and claim is not None:
                shape_env.assume(Condition(size - claim, "=="), ValueError, message)
