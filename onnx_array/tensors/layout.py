"""The strides and flags that NumPy's array would have.

A graph has no layout. A traced tensor's follows from its view steps, if its buffer is in C order.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ..errors import TracingError, located
from ..graph import primitives as p
from ..graph import shape_env
from ..graph.node import Node
from ..graph.sizes import Shape, Size, to_size
from . import aliasing
from .numbers import to_dim
from .scope import current_scope
from .tensor import Tensor
from .traced import JitTensor
from .views import Part, Pick, Reshape, Slice, Transpose, ViewStep


def _dense(shape: Shape, itemsize: int) -> list[Size]:
    return [stride * itemsize for stride in p.strides_of(shape)]


def _after(step: ViewStep, x: Node, strides: Sequence[Size]) -> Sequence[Size]:
    if isinstance(step, Slice):
        return [stride * skip for stride, skip in zip(strides, step.steps)]
    if isinstance(step, Pick):
        return p.replaced(strides, step.axis)
    if isinstance(step, Transpose):
        return [strides[axis] for axis in step.axes]
    if isinstance(step, Part):
        return strides
    if isinstance(step, Reshape) and list(strides) == _dense(x.shape, x.dtype.itemsize):
        return _dense(step.shape, x.dtype.itemsize)
    shape, exact = ([shape_env.specialise(size) for size in sizes] for sizes in (x.shape, strides))
    return step.on_array(as_strided(np.empty(1, x.dtype), shape, exact)).strides  # no element is ever read


def strides(x: Tensor) -> tuple[Any, ...]:
    """Return the bytes between neighbours along each axis."""
    if not isinstance(x, JitTensor):
        return x.numpy().strides
    try:
        aliasing.require_c_order(x._buffer.first, True)
    except TracingError:
        message = "the layout in memory of this array is not known here. Call .copy() on it first"
        raise located(TracingError(message)) from None
    node = x._buffer.node
    result: Sequence[Size] = _dense(node.shape, node.dtype.itemsize)
    for step in x._steps:
        result, node = _after(step, node, result), step.on_node(node)
    return tuple(map(to_dim, result))


def is_contiguous(x: Tensor, order: str = "C") -> bool:
    expected = x.itemsize
    for size, stride in list(zip(x.shape, strides(x)))[:: -1 if order == "C" else 1]:
        if to_size(stride) != to_size(expected) and size != 1 and stride != expected:
            return bool(x.size == 0)
        expected = expected * size
    return True


def order_of(x: Tensor) -> str:
    """Return what `order="A"` means for `x`."""
    return "F" if x.ndim > 1 and not is_contiguous(x, "C") and is_contiguous(x, "F") else "C"


def axes_in_memory(x: Tensor) -> list[int]:
    """Return the axes from the slowest to the fastest, in which `order="K"` reads `x`."""
    if x.ndim < 2 or is_contiguous(x):
        return list(range(x.ndim))
    steps = [abs(stride) for stride in strides(x)]
    # An axis without a stride, as a broadcast one, keeps its place.
    movable = [axis for axis, step in enumerate(steps) if step != 0 and x.shape[axis] != 1]
    ranked = iter(sorted(movable, key=lambda axis: -steps[axis]))
    return [next(ranked) if axis in movable else axis for axis in range(x.ndim)]


class Flags:
    """`x.flags` of a traced tensor."""

    _SHORT = {"C": "c_contiguous", "F": "f_contiguous", "O": "owndata", "W": "writeable", "A": "aligned"}  # noqa: RUF012
    aligned, writebackifcopy = True, False

    def __init__(self, x: JitTensor) -> None:
        self._x = x

    @property
    def c_contiguous(self) -> bool:
        return is_contiguous(self._x, "C")

    @property
    def f_contiguous(self) -> bool:
        return is_contiguous(self._x, "F")

    @property
    def fnc(self) -> bool:
        return order_of(self._x) == "F"

    @property
    def forc(self) -> bool:
        return self.c_contiguous or self.f_contiguous

    @property
    def writeable(self) -> bool:
        if self._x._is_scalar or not all(step.writable for step in self._x._steps):
            return False
        return self._of_an_argument("writeable")

    @property
    def owndata(self) -> bool:
        return not self._x._steps and self._of_an_argument("owndata")

    contiguous, fortran, behaved = c_contiguous, f_contiguous, writeable

    def _of_an_argument(self, flag: str) -> bool:
        first = self._x._buffer.first
        is_given = first is not None and first.op is p.parameter
        return not is_given or (scope := current_scope()) is None or scope.root.flag_of(self._x._buffer, flag)

    def __getitem__(self, name: str) -> bool:
        return getattr(self, self._SHORT.get(name, name.lower()))

    def __setattr__(self, name: str, value: Any) -> None:
        if name != "_x":
            raise located(TracingError(f"cannot set flags.{name} of a traced array"))
        super().__setattr__(name, value)


def flags(x: Tensor) -> Any:
    return Flags(x) if isinstance(x, JitTensor) else x.numpy().flags


def laid_out_as(model: Tensor, new: Tensor) -> Tensor:
    """Return the new array, whose layout is unknown if it follows that of a transposed `model`."""
    if isinstance(new, JitTensor) and isinstance(model, JitTensor) and model.node.op is p.transpose:
        new._buffer.first = model.node
    return new


def require_view(reshaped: Any, x: JitTensor) -> None:
    """Raise, as `reshape(copy=False)` does, unless `reshaped` shares the memory of `x`."""
    if reshaped._doubts != x._doubts:
        strides(x)  # only a known layout tells
    if reshaped._buffer is not x._buffer:
        raise ValueError("Unable to avoid creating a copy while reshaping.")


def share_memory(a: JitTensor, b: JitTensor) -> bool | None:
    """Return None where that depends on the caller, on a layout, or on which parts two views show."""
    if a._buffer is b._buffer:
        return None if a._steps and b._steps else bool(a.size != 0 and b.size != 0)
    are_given = all(x._buffer.first is not None and x._buffer.first.op is p.parameter for x in (a, b))
    return None if are_given or a._doubts or b._doubts else False
