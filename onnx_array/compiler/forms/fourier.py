"""Fourier transforms along one axis."""

from __future__ import annotations

from ...codegen.native.node import call
from ...codegen.native.numpy_loops import NumpyLoop
from ...codegen.native.shim_calls import LongTransform
from ...graph import primitives as p
from ...graph import sizes
from ...graph.node import FLOAT64, ArrayType, Node
from ...graph.sizes import Size
from .registry import routine_form

_SHORTEST_LONG, _MOST_LONG_ROWS = 1 << 12, 8
_ROWS_PER_TASK = 16  # each call makes its plan anew
_CYCLES_PER_ELEMENT = 6


@routine_form("fft")
def _transform(
    node: Node, axis: int, length: Size, is_real: bool, is_inverse: bool, divisor: str | None
) -> list[Node]:
    """It computes in double precision and then rounds, as NumPy does."""
    x, ((dtype, shape),) = p.cast(node.inputs[0], FLOAT64), node.types
    parts = [() if is_real and is_signal else (2,) for is_signal in (not is_inverse, is_inverse)]
    outer, inner = sizes.product(x.shape[:axis]), sizes.product(x.shape[axis + 1 : x.ndim - len(parts[0])])
    count = p.cast(p.size(length), FLOAT64)
    scale = p.constant(1.0) if divisor is None else 1 / (p.sqrt(count) if divisor == "root" else count)
    name = "i" * is_inverse + "r" * is_real + "fft"
    label = f"{name}(pocketfft)"

    is_long = (
        inner == 1 and sizes.estimate(length) >= _SHORTEST_LONG and sizes.estimate(outer) <= _MOST_LONG_ROWS
    )
    if is_long or (
        name == "rfft" and not isinstance(length, int)
    ):  # an odd or even length picks the loop at run time
        moved = p.move_axis(p.reshape(x, (outer, x.shape[axis], inner, *parts[0])), 1, 2)
        rows = p.reshape(moved, (outer * inner, x.shape[axis], *parts[0]))
        result = ArrayType(FLOAT64, (outer * inner, shape[axis], *parts[1]))
        (y,) = call(LongTransform(label, is_real, is_inverse), [rows, scale], result)
        return [p.move_axis(p.reshape(p.cast(y, dtype), (outer, inner, shape[axis], *parts[1])), 2, 1)]

    ufunc = f"rfft_n_{'odd' if length % 2 else 'even'}" if name == "rfft" else name
    # pocketfft vectorises along the last axis of the stack.
    lanes = (2, 0, 1) if inner == 1 else (0, 2, 1)
    codes = "{}d->{}".format(*("D" if part else "d" for part in parts))
    writer = NumpyLoop(label, ufunc, codes, (lanes, (0, 1), lanes), _CYCLES_PER_ELEMENT, _ROWS_PER_TASK)
    operands = p.reshape(x, (outer, x.shape[axis], inner, *parts[0])), p.reshape(scale, (1, 1))
    (y,) = call(writer, operands, ArrayType(FLOAT64, (outer, shape[axis], inner, *parts[1])))
    return [p.cast(y, dtype)]
