"""Window functions for signal processing, and the functions that they are built from."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..graph import primitives as p
from ..graph.node import FLOAT64, Node
from ..graph.primitives.derivatives import differentiated_as
from ..tensors import JitTensor, Tensor
from ..tensors.numbers import larger
from ..tensors.promotion import result_dtype, to_node
from .creation.arrays import full
from .creation.ranges import arange
from .machinery.axes import as_int
from .machinery.definition import Array, Operand, array_function
from .mathematics import elementwise as ew
from .searching import where

__all__ = ["bartlett", "blackman", "hamming", "hanning", "i0", "kaiser", "sinc"]

# Abramowitz and Stegun 9.6.12 and 9.7.1. Either series is within half an ulp on its side of the switch.
_I0_SWITCH = 20
_I0_POWER_SERIES = [1 / math.factorial(k) ** 2 for k in range(36)]
_I0_ASYMPTOTIC_SERIES = [math.prod(range(1, 2 * k, 2)) ** 2 / (math.factorial(k) * 8**k) for k in range(24)]


@array_function(scalar=False)
def i0(x: Array) -> Node:
    """The modified Bessel function of the first kind and order 0."""
    if x.dtype.kind == "c":
        raise TypeError("i0 not supported for complex values")
    size = abs(to_node(x, FLOAT64))
    near = p.polynomial(size * size / 4, _I0_POWER_SERIES)
    far = p.exp(size) * p.polynomial(1 / size, _I0_ASYMPTOTIC_SERIES) / p.sqrt(size * (2 * math.pi))
    return p.cast(p.where(size < _I0_SWITCH, near, far), result_dtype(x, 1.0))


@array_function
def sinc(x: Array) -> Tensor:
    """`sin(pi * x) / (pi * x)`, and 1 at 0."""
    angle = np.pi * x
    value, square = where(angle == 0, 1, ew.sin(angle) / angle), angle * angle
    # Near 0 the derivatives of the quotient cancel, so they are taken from the series.
    series = 1 - square / 6 * (1 - square / 20 * (1 - square / 42))
    return JitTensor(differentiated_as(value.node, where(abs(angle) < 0.02, series, value).node))


def _window(points: Any, shape: Callable[[Tensor, Any], Tensor]) -> Tensor:
    """Sample `shape(n, edge)` at evenly spaced `n` from `-edge` to `edge`. A single point is 1."""
    count = larger(as_int(points), 0)
    edge = full((), count - 1, FLOAT64)
    return where(edge == 0, 1.0, shape(2 * arange(count, dtype=FLOAT64) - edge, edge))


@array_function
def hanning(M: Any) -> Tensor:
    """The Hann window of `M` points."""
    return _window(M, lambda n, edge: 0.5 + 0.5 * ew.cos(np.pi * n / edge))


@array_function
def hamming(M: Any) -> Tensor:
    """The Hamming window of `M` points."""
    return _window(M, lambda n, edge: 0.54 + 0.46 * ew.cos(np.pi * n / edge))


@array_function
def blackman(M: Any) -> Tensor:
    """The Blackman window of `M` points."""
    return _window(
        M, lambda n, edge: 0.42 + 0.5 * ew.cos(np.pi * n / edge) + 0.08 * ew.cos(2 * np.pi * n / edge)
    )


@array_function
def bartlett(M: Any) -> Tensor:
    """The triangular window of `M` points."""
    return _window(M, lambda n, edge: 1 - abs(n) / edge)


@array_function
def kaiser(M: Any, beta: Operand) -> Tensor:
    """The Kaiser window of `M` points, which narrows as `beta` grows."""
    return _window(M, lambda n, edge: i0(beta * ew.sqrt(1 - (n / edge) ** 2)) / i0(full((), beta, FLOAT64)))
