"""`vmap`: a function of one example as a function of a batch."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ..errors import TracingError, located
from ..frontend import trees
from ..frontend.bodies import record_range
from ..frontend.tracer import active
from ..graph import primitives as p
from ..graph import shape_env
from ..graph.batching import Value
from ..graph.node import Node
from ..graph.shape_env import Condition, shown
from ..graph.sizes import Size, to_size
from ..tensors import JitTensor
from ..tensors.numbers import to_dim
from ..tracing.foreign.transparency import looking_inside
from . import batching_rules  # noqa: F401 - it fills the table
from .batching import batched
from .bodies import row_of
from .leaves import Leaves, parts_by_leaf
from .transformed import Transformed

__all__ = ["vmap"]


def vmap(
    fun: Callable[..., Any], in_axes: Any = 0, out_axes: Any = 0, *, axis_size: int | None = None
) -> Callable[..., Any]:
    """Return the function that applies `fun` to each slice along an axis, and stacks the results.

    in_axes
        The axis to map over, or None for an argument that every call gets whole. A tuple has an entry for
        each positional argument, and may follow its containers. Keyword arguments are mapped over axis 0.
    out_axes
        Where the mapped axis goes in each result, in the same form. None is for a result that does not vary.
    axis_size
        The number of slices, which is needed only if no argument is mapped.
    """
    for name, axes in ("in_axes", in_axes), ("out_axes", out_axes):
        if not all(axis is None or type(axis) is int for axis in trees.flattened(axes)[0]):
            raise located(TypeError(f"{name} must be an int, None, or a container of those, not {axes!r}"))
    return Transformed(_vmap, fun, in_axes=in_axes, out_axes=out_axes, axis_size=axis_size)


def _axes_of(leaves: Leaves, axes: Any, complaint: str) -> list[int | None]:
    try:
        return leaves.at_data(parts_by_leaf(axes, leaves.structure, is_prefix=True))
    except ValueError:
        raise located(ValueError(complaint)) from None


def _axis_in(axis: Any, ndim: int, name: str, what: str) -> int:
    if type(axis) is not int:
        raise located(ValueError(f"{name} has a container, {axis}, where {what} is an array"))
    if not -ndim <= axis < ndim:
        hint = "; give None for an argument that is not mapped" * (name == "in_axes")
        raise located(ValueError(f"{name} names axis {axis} of {what} that has {ndim} axes{hint}"))
    return axis % ndim


def _common_length(mapped: Sequence[Node], axis_size: Any) -> Size:
    lengths = [*([] if axis_size is None else [to_size(axis_size)]), *(x.shape[0] for x in mapped)]
    if not lengths:
        raise located(ValueError("vmap needs an argument to map over, or axis_size"))
    message = (
        f"vmap needs one length for all mapped axes, but got {', '.join(str(shown(n)) for n in lengths)}"
    )
    shape_env.assume(Condition(lengths[0], ">="), ValueError, "axis_size must not be negative")
    for length in lengths[1:]:
        shape_env.assume(Condition(length - lengths[0], "=="), ValueError, message)
    return next((length for length in lengths if isinstance(length, int)), lengths[0])


def _vmap(
    function: Callable[..., Any], args: Any, kwargs: Any, in_axes: Any, out_axes: Any, axis_size: Any
) -> Any:
    inputs = Leaves((args, kwargs))
    complaint = f"in_axes={in_axes} does not match the {len(args)} positional arguments and their containers"
    axes = _axes_of(inputs, (in_axes, 0), complaint)
    mapped = {
        at: p.move_axis(x, _axis_in(axis, x.ndim, "in_axes", "an argument"), 0)
        for at, (x, axis) in enumerate(zip(inputs.nodes, axes))
        if axis is not None
    }
    count = _common_length(list(mapped.values()), axis_size)
    batches = [p.relabelled(x, (count, *x.shape[1:])) for x in mapped.values()]
    results: list[Leaves] = []

    def of_one(*examples: Node) -> list[Node]:
        with looking_inside():
            own_args, own_kwargs = inputs.with_examples(dict(zip(mapped, examples)))
            results[:] = [Leaves(function(*own_args, **own_kwargs))]
        return results[0].nodes

    values = _over_batches(of_one, count, batches)
    axes = _axes_of(results[0], out_axes, f"out_axes={out_axes} does not match the containers of the result")
    return results[0].of_tensors(_placed(y, axis, count) for y, axis in zip(values, axes))


def _over_batches(function: Callable[..., list[Node]], count: Size, batches: Sequence[Node]) -> list[Value]:
    """A function that writes outside itself, draws random numbers or calls the host must go one by one."""

    def step(index: Any, _: None) -> tuple[None, list[JitTensor]]:
        return None, list(map(JitTensor, function(*(row_of(x, p.size(index)) for x in batches))))

    try:
        return batched(function, count, [Value(x, True) for x in batches])
    except TracingError as refusal:
        if (tracer := active()) is not None:
            tracer.host_calls.raised = None  # a call that had no example to run on gets one now
        try:
            stacks = record_range((0, to_dim(count), 1), step, None)[1]
        except p.Mismatch:
            raise refusal from None
    return [Value(y.node, True) for y in stacks]


def _placed(y: Value, axis: int | None, count: Size) -> Node:
    if axis is not None:
        stack = y.stacked(count)
        return p.move_axis(stack, 0, _axis_in(axis, stack.ndim, "out_axes", "a result"))
    if y.is_batched:
        raise located(ValueError("out_axes is None for a result that depends on a mapped argument"))
    return y.node
