"""`grad` and the other derivatives, with the signatures of JAX's."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

from ..errors import located
from ..graph import primitives as p
from ..graph import shape_env
from ..graph.batching import Value
from ..graph.node import Node
from ..graph.primitives.derivatives import variable
from ..graph.shape_env import Condition
from ..tensors.promotion import WEAK_TYPES, to_node
from ..tensors.scope import current_scope
from ..tracing.foreign.transparency import looking_inside
from . import batching_rules, rules  # noqa: F401 - they fill the tables
from .arrays import is_inexact, or_zeros
from .batching import batched
from .forward import Derivative, tangents_of
from .leaves import Leaves, copied, is_data
from .reverse import cotangents_of
from .transformed import Transformed

__all__ = ["grad", "hessian", "jacfwd", "jacrev", "jvp", "value_and_grad", "vjp"]

Function = Callable[..., Any]
ArgNums = int | Sequence[int]


class _Call:
    """A call of `function`, with the arguments at `argnums` made variables."""

    def __init__(
        self,
        name: str,
        function: Function,
        args: Sequence[Any],
        kwargs: dict[str, Any],
        argnums: ArgNums,
        has_aux: bool,
        allow_int: bool = False,
    ) -> None:
        self._name = name
        positions = self._positions(argnums, len(args))
        chosen = tuple(args[at] for at in positions)
        self.inputs = Leaves(chosen[0] if isinstance(argnums, int) else chosen)
        self._require_floats(allow_int)
        self.variables = [variable(x) if is_inexact(x) else None for x in self.inputs.nodes]
        marked = self.inputs.of_same_kinds(
            x if v is None else v for x, v in zip(self.inputs.nodes, self.variables)
        )
        given = dict(zip(positions, [marked] if isinstance(argnums, int) else marked))
        with looking_inside():
            result = function(
                *(given[at] if at in given else copied(x) for at, x in enumerate(args)), **copied(kwargs)
            )
        if has_aux and not (isinstance(result, tuple | list) and len(result) == 2):
            raise located(TypeError(f"with has_aux, the function given to {name} must return a pair"))
        self.outputs, self.aux = map(Leaves, result if has_aux else (result, None))
        self.nodes = [*self.outputs.nodes, *self.aux.nodes]

    def _positions(self, argnums: ArgNums, count: int) -> list[int]:
        wanted = [argnums] if isinstance(argnums, int) else list(argnums)
        if not all(-count <= at < count for at in wanted):
            given = f"{count} positional argument{'s' * (count != 1)}"
            raise located(TypeError(f"{self._name} has argnums={argnums}, but was called with {given}"))
        if len(positions := dict.fromkeys(at % count for at in wanted)) < len(wanted):
            raise located(ValueError(f"argnums names an argument twice: {argnums}"))
        return list(positions)

    def _require_floats(self, allow_int: bool) -> None:
        for other in self.inputs.others:
            if other is not None and not isinstance(other, str):
                kind = other.__class__.__name__
                message = f"{self._name} cannot differentiate by a {kind}; pass arrays, or containers of them"
                raise located(TypeError(message))
        for x in self.inputs.nodes:
            if not is_inexact(x) and not allow_int:
                raise located(
                    TypeError(
                        f"{self._name} cannot differentiate by an integer or a bool, and an argument is "
                        f"{x.dtype}. Pass a float, such as 3.0 or x.astype(float), or change argnums"
                    )
                )

    def require_kinds(self, real: str, holomorphic: bool) -> None:
        """Without `holomorphic`, the `real` side must be so: a pass gives only half of the derivative."""
        sides = {"arguments": [x for x in self.variables if x is not None], "results": self.outputs.nodes}
        for side, nodes in sides.items():
            for x in nodes:
                if not is_inexact(x):
                    problem = f"cannot differentiate an integer or a bool, and a result is {x.dtype}"
                elif holomorphic and x.dtype.kind != "c":
                    problem = f"needs complex {side} with holomorphic=True, not {x.dtype}"
                elif not holomorphic and side == real and x.dtype.kind == "c":
                    problem = (
                        f"needs real {side}, not {x.dtype}. Pass holomorphic=True, or use ox.jvp or ox.vjp"
                    )
                else:
                    continue
                raise located(TypeError(f"{self._name} {problem}"), x.source)

    def pull_back(self, cotangents: Sequence[Derivative]) -> tuple[list[Node], list[Derivative]]:
        nodes, pulled = cotangents_of(self.nodes, self.variables, cotangents)
        return nodes, [None if x is None else or_zeros(y, x) for x, y in zip(self.variables, pulled)]

    def push_forward(self, tangents: Sequence[Derivative]) -> tuple[list[Node], list[Derivative]]:
        seeds = {x: t for x, t in zip(self.variables, tangents) if x is not None and t is not None}
        nodes, pushed = tangents_of(self.nodes, seeds, self.outputs.nodes)
        outputs = nodes[: len(self.outputs.nodes)]
        return nodes, [or_zeros(t, y) if is_inexact(y) else None for y, t in zip(outputs, pushed)]

    def results(self, nodes: Sequence[Node]) -> tuple[Any, Any]:
        """Return the function's value and its auxiliary result."""
        return self.outputs.of_same_kinds(nodes), self.aux.of_same_kinds(nodes[len(self.outputs.nodes) :])


def conformed(given: Any, models: Leaves, what: str, whose: str) -> list[Derivative]:
    """Return the nodes of the derivatives that a user gave for `models`. None stands for zeros."""

    def one(value: Any, model: Node) -> Derivative:
        if value is None or not is_inexact(model):
            return None
        if not is_data(value):
            raise located(TypeError(f"{what} must have the same structure as {whose}"))
        node = to_node(value, model.dtype if type(value) in WEAK_TYPES else None)
        found, wanted = (f"{x.dtype}{shape_env.describe(x.shape)}" for x in (node, model))
        message = f"{what} must have the dtypes and shapes of {whose}, but {found} was given for {wanted}"
        if node.ndim != model.ndim or (node.dtype.kind == "c" and model.dtype.kind != "c"):
            raise located(ValueError(message) if node.ndim != model.ndim else TypeError(message))
        for have, want in zip(node.shape, model.shape):
            shape_env.assume(Condition(have - want, "=="), ValueError, message)
        return p.relabelled(p.cast(node, model.dtype), model.shape)

    return list(map(one, models.matching(given, what, whose), models.nodes))


def _argnums(argnums: Any) -> ArgNums:
    try:
        return (
            tuple(map(operator.index, argnums)) if isinstance(argnums, Sequence) else operator.index(argnums)
        )
    except TypeError:
        raise located(TypeError(f"argnums must be an int or a sequence of ints, not {argnums!r}")) from None


def _gradient(call: _Call, name: str, holomorphic: bool) -> tuple[Any, Any, Any]:
    outputs = call.outputs
    if outputs.structure is not None or not outputs.nodes:
        got = outputs.structure.kind if outputs.structure else type(outputs.others[0])
        hint = "; for further results, return (loss, others) and pass has_aux=True" * (got in (tuple, list))
        raise located(TypeError(f"{name} needs a function that returns a scalar, not a {got.__name__}{hint}"))
    (loss,) = outputs.nodes
    if loss.ndim:
        message = (
            f"{name} needs a function that returns a scalar, not an array of shape "
            f"{shape_env.describe(loss.shape)}. Sum it, or use ox.jacrev or ox.vmap(ox.grad(...))"
        )
        raise located(TypeError(message), loss.source)
    call.require_kinds("results", holomorphic)
    nodes, gradients = call.pull_back([p.constant(1, loss.dtype)])
    return *call.results(nodes), call.inputs.of_tensors(gradients)


def _grad(function: Function, args: Any, kwargs: Any, holomorphic: bool, **options: Any) -> Any:
    _, aux, gradient = _gradient(_Call("grad", function, args, kwargs, **options), "grad", holomorphic)
    return (gradient, aux) if options["has_aux"] else gradient


def _value_and_grad(function: Function, args: Any, kwargs: Any, holomorphic: bool, **options: Any) -> Any:
    name = "value_and_grad"
    value, aux, gradient = _gradient(_Call(name, function, args, kwargs, **options), name, holomorphic)
    return (value, aux) if options["has_aux"] else value, gradient


def grad(
    fun: Function,
    argnums: ArgNums = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
    allow_int: bool = False,
) -> Function:
    """Return the function that gives the gradient of `fun`, which returns a real scalar.

    argnums
        The positional arguments to differentiate by: one, or a sequence for a tuple of gradients. Each may be
        a nested container of arrays, and its gradient has the same structure.
    has_aux
        Whether `fun` returns a pair `(loss, aux)`. The result is then `(gradient, aux)`.
    holomorphic
        Whether `fun` is holomorphic, so that it may return a complex scalar.
    allow_int
        Whether integers may be among those arguments. Their gradients are None.
    """
    options = {"has_aux": has_aux, "holomorphic": holomorphic, "allow_int": allow_int}
    return Transformed(_grad, fun, argnums=_argnums(argnums), **options)


def value_and_grad(
    fun: Function,
    argnums: ArgNums = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
    allow_int: bool = False,
) -> Function:
    """Like `grad`, but the function returns `(value, gradient)`, or `((value, aux), gradient)`."""
    options = {"has_aux": has_aux, "holomorphic": holomorphic, "allow_int": allow_int}
    return Transformed(_value_and_grad, fun, argnums=_argnums(argnums), **options)


def _jvp(function: Function, args: Any, kwargs: Any, has_aux: bool) -> Any:
    primals, tangents = args
    call = _Call("jvp", function, primals, {}, range(len(primals)), has_aux, allow_int=True)
    for x, tangent in zip(call.inputs.nodes, call.inputs.matching(tangents, "the tangents", "the primals")):
        if not is_inexact(x) and tangent is not None:
            message = f"jvp cannot differentiate by an integer; the tangent of {x.dtype} must be None"
            raise located(TypeError(message))
    nodes, pushed = call.push_forward(conformed(tangents, call.inputs, "the tangents", "the primals"))
    value, aux = call.results(nodes)
    return (value, call.outputs.of_tensors(pushed), aux)[: 2 + has_aux]


def jvp(
    fun: Function, primals: Sequence[Any], tangents: Sequence[Any], has_aux: bool = False
) -> tuple[Any, ...]:
    """Return `fun(*primals)` and its derivative along `tangents`; with `has_aux`, also `aux`."""
    if not isinstance(primals, tuple | list) or not isinstance(tangents, tuple | list):
        raise located(
            TypeError("jvp needs the primals and the tangents as tuples, with one item for each argument")
        )
    return Transformed(_jvp, fun, has_aux=bool(has_aux))(tuple(primals), tuple(tangents))


def _vjp(function: Function, args: Any, kwargs: Any, has_aux: bool) -> Any:
    call = _Call("vjp", function, args, {}, range(len(args)), has_aux)

    def pull_back(cotangent: Any) -> tuple[Any, ...]:
        given = conformed(cotangent, call.outputs, "the cotangent", "the function's result")
        with looking_inside():
            return call.inputs.of_tensors(call.pull_back(given)[1])

    value, aux = call.results(call.nodes)
    return (value, pull_back, aux)[: 2 + has_aux]


def _vjp_forward(function: Function, args: Any, kwargs: Any, has_aux: bool) -> Any:
    value, _, *aux = _vjp(function, args, kwargs, has_aux)
    return value, *aux


def _vjp_backward(function: Function, args: Any, kwargs: Any, has_aux: bool) -> Any:
    primals, cotangent = args
    return _vjp(function, primals, kwargs, has_aux)[1](cotangent)


def vjp(fun: Function, *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """Return `fun(*primals)` and its pull-back; with `has_aux`, also `aux`.

    The pull-back takes a cotangent, which is like the result, and returns a tuple with one for each primal.
    Outside a trace, each call of it computes `fun` again, on a copy of the primals as they are now.
    """
    if current_scope() is not None:
        return Transformed(_vjp, fun, has_aux=bool(has_aux))(*primals)
    value, *aux = Transformed(_vjp_forward, fun, has_aux=bool(has_aux))(*primals)
    backward, kept = Transformed(_vjp_backward, fun, has_aux=bool(has_aux)), copied(primals)
    return value, lambda cotangent: backward(kept, cotangent), *aux


def _blocks(
    apply: Callable[[list[Derivative]], Any], sources: Sequence[Node | None]
) -> list[list[Derivative]]:
    """Apply a linear map to every unit vector. For each source, return its images, with its axes in front."""
    blocks: list[list[Derivative]] = []
    for index, x in enumerate(sources):
        if x is None:
            blocks.append([])
            continue
        present: list[bool] = []

        def image(
            position: Node, index: int = index, x: Node = x, present: list[bool] = present
        ) -> list[Node]:
            unit = p.reshape(p.cast(p.equal(p.iota(x.size), position), x.dtype), x.shape)
            images = apply([unit if at == index else None for at in range(len(sources))])[1]
            present[:] = [y is not None for y in images]
            return [y for y in images if y is not None]

        with looking_inside():
            stacks = (y.stacked(x.size) for y in batched(image, x.size, [Value(p.iota(x.size), True)]))
        shaped = (p.reshape(y, (*x.shape, *y.shape[1:])) for y in stacks)
        blocks.append([next(shaped) if is_present else None for is_present in present])
    return blocks


def _jacobian(call: _Call, rows: Sequence[Sequence[Derivative]], has_aux: bool) -> Any:
    jacobian = call.outputs.holding(map(call.inputs.of_tensors, rows))
    return (jacobian, call.results(call.nodes)[1]) if has_aux else jacobian


def _jacfwd(function: Function, args: Any, kwargs: Any, holomorphic: bool, **options: Any) -> Any:
    call = _Call("jacfwd", function, args, kwargs, **options)
    call.require_kinds("arguments", holomorphic)
    columns = _blocks(call.push_forward, call.variables)
    rows = [
        [_with_leading_axes_last(column[at], x.ndim) for column, x in zip(columns, call.inputs.nodes)]
        for at in range(len(call.outputs.nodes))
    ]
    return _jacobian(call, rows, options["has_aux"])


def _with_leading_axes_last(block: Any, count: int) -> Node:
    return p.transpose(block, [*range(count, block.ndim), *range(count)])


def _jacrev(function: Function, args: Any, kwargs: Any, holomorphic: bool, **options: Any) -> Any:
    call = _Call("jacrev", function, args, kwargs, **options)
    call.require_kinds("results", holomorphic)
    return _jacobian(call, _blocks(call.pull_back, call.outputs.nodes), options["has_aux"])


def jacfwd(fun: Function, argnums: ArgNums = 0, has_aux: bool = False, holomorphic: bool = False) -> Function:
    """Return the function that gives the Jacobian of `fun`, column by column. It suits few inputs.

    The Jacobian's shape is that of the result, followed by that of the argument.
    """
    return Transformed(_jacfwd, fun, argnums=_argnums(argnums), has_aux=has_aux, holomorphic=holomorphic)


def jacrev(
    fun: Function,
    argnums: ArgNums = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
    allow_int: bool = False,
) -> Function:
    """Like `jacfwd`, but row by row. It suits few outputs."""
    options = {"has_aux": has_aux, "holomorphic": holomorphic, "allow_int": allow_int}
    return Transformed(_jacrev, fun, argnums=_argnums(argnums), **options)


def hessian(
    fun: Function, argnums: ArgNums = 0, has_aux: bool = False, holomorphic: bool = False
) -> Function:
    """Return the function that gives the second derivatives of `fun`, as `jacfwd(jacrev(fun))`."""
    return jacfwd(jacrev(fun, argnums, has_aux, holomorphic), argnums, has_aux, holomorphic)
