"""Ways for a user to say what a derivative is: none, or their own."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from types import MethodType
from typing import Any

from ..errors import located
from ..frontend import entry
from ..graph import primitives as p
from ..graph.node import Node
from ..graph.primitives.derivatives import custom_derivative, differentiated_as
from ..introspection import signature_of
from ..tensors.scope import current_scope
from .arrays import is_inexact, or_zeros
from .derivatives import conformed
from .leaves import Leaves, copied

__all__ = ["custom_vjp", "stop_gradient"]


def _held_constant(leaves: Leaves) -> Any:
    return leaves.of_same_kinds(differentiated_as(x) if is_inexact(x) else x for x in leaves.nodes)


def stop_gradient(x: Any) -> Any:
    """Return the value of `x`, an array or a nested container, as a constant to every derivative."""
    return copied(x) if current_scope() is None else _held_constant(Leaves(x))


class custom_vjp:
    """Decorate a function whose derivative you give, with `defvjp(fwd, bwd)`.

    `fwd(*args)` returns the function's value and whatever `bwd` needs of the computation.
    `bwd(residuals, cotangent)` returns a tuple with a cotangent, or None, for each argument.

    The arguments at `nondiff_argnums` may be any objects. They get no cotangents, and `bwd` takes them first.
    """

    def __init__(self, fun: Callable[..., Any], nondiff_argnums: Sequence[int] = ()) -> None:
        if not callable(fun):
            raise located(TypeError(f"custom_vjp needs a function, not {type(fun).__name__}"))
        functools.update_wrapper(self, fun, updated=())
        self.fun, self.nondiff_argnums = fun, tuple(sorted(nondiff_argnums))
        self.fwd: Callable[..., Any] | None = None
        self.bwd: Callable[..., Any] | None = None

    def defvjp(self, fwd: Callable[..., Any], bwd: Callable[..., Any]) -> None:
        """Give the derivative."""
        self.fwd, self.bwd = fwd, bwd

    @property
    def __signature__(self) -> inspect.Signature:
        return signature_of(self.fun)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if current_scope() is None:
            return self.fun(*args, **kwargs)
        args = self._positional(args, kwargs)
        fixed = {at: args[at] for at in self.nondiff_argnums}
        inputs = Leaves(tuple(x for at, x in enumerate(args) if at not in fixed))

        def call(function: Callable[..., Any], others: Sequence[Any]) -> Any:
            rest = iter(others)
            return entry.traced(function)(
                *(fixed[at] if at in fixed else next(rest) for at in range(len(args)))
            )

        outputs = Leaves(call(self.fun, _held_constant(inputs)))

        def pull_back(arguments: Sequence[Node], cotangents: Sequence[Node]) -> list[Node]:
            if self.fwd is None or self.bwd is None:
                raise located(TypeError(f"{self._name} has no derivative yet; give it with defvjp(fwd, bwd)"))
            own = Leaves(inputs.of_same_kinds(arguments))
            answer = call(self.fwd, own.of_same_kinds(arguments))
            if not isinstance(answer, tuple | list) or len(answer) != 2:
                raise located(
                    TypeError(f"the fwd of {self._name} must return a pair: the value and the residuals")
                )
            given = outputs.of_tensors(c if is_inexact(c) else None for c in cotangents)
            pulled = entry.traced(self.bwd)(*fixed.values(), answer[1], given)
            what = f"the tuple that the bwd of {self._name} returns"
            return list(map(or_zeros, conformed(pulled, own, what, "the arguments"), arguments))

        marker = custom_derivative(
            *outputs.nodes, *inputs.nodes, count=len(outputs.nodes), pull_back=pull_back
        )
        return outputs.of_same_kinds(
            new if is_inexact(old) else old for old, new in zip(outputs.nodes, p.picks(marker))
        )

    @property
    def _name(self) -> str:
        return getattr(self, "__name__", "the function")

    def _positional(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        try:
            signature = signature_of(self.fun)
        except ValueError:  # a builtin
            return args
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        if bound.kwargs:
            raise located(
                TypeError(f"{self._name} has a custom_vjp, so it cannot have keyword-only arguments")
            )
        return bound.args
