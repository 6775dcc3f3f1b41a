"""The factorisations as nodes, each with a portable algorithm and the LAPACK driver that NumPy uses."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...graph import primitives as p
from ...graph.node import ArrayType, Node
from ...graph.numbers import to_shape
from ...tensors import JitTensor, Tensor
from .portable import elimination


def _routine(portable: Callable[..., Sequence[Node]], lapack: Callable[..., Any]) -> p.Routine:
    def native(inputs: Sequence[np.ndarray], results: Sequence[np.ndarray], **options: Any) -> None:
        with np.errstate(all="ignore"):
            values = lapack(*inputs, **options)
        for result, value in zip(results, values if isinstance(values, tuple) else [values], strict=True):
            result[...] = value

    return p.Routine(portable.__name__, portable, native)


SOLVE = _routine(elimination.solve, np.linalg.solve)
DET = _routine(elimination.det, np.linalg.det)
SLOGDET = _routine(elimination.slogdet, np.linalg.slogdet)
CHOLESKY = _routine(elimination.cholesky, np.linalg.cholesky)


def run(
    routine: p.Routine, operands: Sequence[Tensor], results: Sequence[tuple[Any, Any]], **options: Any
) -> list[Tensor]:
    """Apply `routine` to stacks of one shape. `results` has each result's dtype and shape for one matrix."""
    stack = operands[0].shape[:-2]
    count = math.prod(stack)
    node = p.routine(
        *(p.reshape(x.node, (count, *x.shape[-2:])) for x in operands),
        routine=routine,
        types=[ArrayType(dtype, to_shape((count, *shape))) for dtype, shape in results],
        options=tuple(options.items()),
    )
    return [JitTensor(p.reshape(y, (*stack, *y.shape[1:]))) for y in p.picks(node)]
