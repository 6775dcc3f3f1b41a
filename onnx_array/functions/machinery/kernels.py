"""Steps of a function that have a kernel of their own under `jit`, and are made of primitives elsewhere."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ...graph import primitives as p
from ...graph.node import ArrayType, Node


def with_kernel(name: str) -> Callable[[Callable[..., Sequence[Node]]], p.Routine]:
    """Make the decorated function the portable form of the kernel that `compiler/forms/` has by this name."""
    return lambda portable: p.Routine(name, portable, None, kernel=name, is_optional=True)


def run(routine: p.Routine, operands: Sequence[Node], *types: ArrayType, **options: Any) -> Sequence[Node]:
    if all(x.op is p.constant for x in operands) or any(0 in type_.shape for type_ in types):  # it folds
        return routine.portable(*operands, **options)
    return p.picks(p.routine(*operands, algorithm=routine, types=types, options=tuple(options.items())))
