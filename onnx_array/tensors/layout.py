"""The strides and flags that NumPy's array would have.

A graph has no layout. A traced tensor's follows from its view steps, and from the layout of its buffer.
"""

from __future__ import annotations

from typing import Any

from ..errors import TracingError, located
from ..graph import primitives as p
from ..graph.sizes import to_size
from . import aliasing
from .eager import DeviceTensor
from .numbers import to_dim
from .scope import current_scope
from .tensor import Tensor
from .traced import JitTensor
from .views import Reshape


def strides(x: Tensor) -> tuple[Any, ...]:
    """Return the bytes between neighbours along each axis."""
    if not isinstance(x, JitTensor):
        return x.numpy().strides
    try:
        aliasing.rely_on_layout(x._buffer)
    except TracingError:
        message = "the layout in memory of this array is not known here. Call .copy() on it first"
        raise located(TracingError(message)) from None
    return tuple(map(to_dim, aliasing.strides_of(x._buffer, x._steps)))


def is_contiguous(x: Tensor, order: str = "C") -> bool:
    expected = x.itemsize
    for size, stride in list(zip(x.shape, strides(x)))[:: -1 if order == "C" else 1]:
        if to_size(stride) != to_size(expected) and size != 1 and stride != expected:
            return bool(x.size == 0)
        expected = expected * size
    return True


def contiguous(x: Tensor, order: str = "C") -> Tensor:
    """Return `x` or a view of all of it if it is contiguous in this order, and else a copy that is."""
    if not x.ndim or type(x) is DeviceTensor:
        return x
    if not isinstance(x, JitTensor):
        flags = x.numpy().flags
        return x if (flags.c_contiguous if order == "C" else flags.f_contiguous) else x.copy(order)
    if order == "F" and x.ndim > 1:
        return contiguous(x.T).T
    buffer, is_vector = x._buffer, aliasing.has_one_axis(x._node.shape)
    if is_vector and not aliasing.is_layout_known(buffer):
        return x._view_or_copy()
    if not aliasing.is_likely_contiguous(buffer, x._steps):
        result = JitTensor(x.node, c_order=True)
    elif (is_vector or not x._steps) and aliasing.is_argument(buffer):
        result = x  # confirming will only leave guards, so it does no harm to other uses of `x`
    elif is_vector and not x._steps and (buffer.first is None or buffer.first.inputs):
        return x  # a computed vector
    else:
        result = x._view(Reshape(x._node.shape))
    if result is not x or not x._assumptions:
        # In a vector, a length that no call tells is taken to be more than 1.
        result._assume_layout(x, is_vector or aliasing.is_contiguity_certain(buffer, x._steps, x._node.shape))
    return result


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
        buffer, scope = self._x._buffer, current_scope()
        return not buffer.is_input or scope is None or scope.root.flag_of(buffer, flag)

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
    if reshaped._assumptions != x._assumptions:
        strides(x)  # only a known layout tells
    if reshaped._buffer is not x._buffer:
        raise ValueError("Unable to avoid creating a copy while reshaping.")


def share_memory(a: JitTensor, b: JitTensor) -> bool | None:
    """Return None where that depends on the caller, on a layout, or on which parts two views show."""
    if a._buffer is b._buffer:
        return None if a._steps and b._steps else bool(a.size != 0 and b.size != 0)
    are_inputs = a._buffer.is_input and b._buffer.is_input
    return None if are_inputs or a._assumptions or b._assumptions else False
