"""What derivatives need of the graph: one product, and markers that compute nothing.

A marker only tells a transformation how to treat a value. The first pass of the compiler drops them all.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..node import Node, make, make_tuple, primitive
from .elementwise import define

PullBack = Callable[[Sequence[Node], Sequence[Node]], Sequence[Node | None]]

absorbing_multiply = define("absorbing_multiply", "fc", lambda a, b: np.where((a == 0) | (b == 0), 0, a * b))
"""`a * b`, but 0 where either is 0, even if the other is infinite or NaN."""


@primitive(kinds="", can_fail=False)
def variable(x: Node) -> Node:
    """A new node with the value of `x`, to differentiate by. No builder looks through it."""
    return Node(variable, (x,), x.dtype, x.shape, {})


@primitive(lambda x, *_: x, kinds="", can_fail=False)
def differentiated_as(x: Node, *model: Node) -> Node:
    """`x`, with the derivatives of `model`: the same function, by a smoother formula. Or with none."""
    return make(differentiated_as, (x, *model), x.dtype, x.shape)


@primitive(kinds="", can_fail=False)
def custom_derivative(*operands: Node, count: int, pull_back: PullBack) -> Node:
    """The first `count` operands, as a function of the others.

    `pull_back(arguments, cotangents)` returns the cotangents of those others.
    """
    types = (x.type for x in operands[:count])
    return make_tuple(custom_derivative, operands, types, count=count, pull_back=pull_back)


MARKERS: tuple[Any, ...] = (variable, differentiated_as, custom_derivative)
