"""Following named sizes through the nodes that compute a shape, up to the node that uses it."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Sequence

from onnx import TensorProto

from .phrases import Size, shape_of, small_array
from .scopes import Step, Value

_HIGHEST_RANK = 64
_KEEPING_ELEMENTS = frozenset(["Identity", "Reshape", "Squeeze", "Unsqueeze"])


def _elements(value: Value | None) -> list[Size] | None:
    if value is None or value.tensor is None:
        return value.sizes if value else None
    if value.tensor.data_type != TensorProto.INT64 or len(value.tensor.dims) > 1:
        return None
    array = small_array(value.tensor, _HIGHEST_RANK)
    return None if array is None else array.reshape(-1).tolist()


def _integer(step: Step, name: str, default: int) -> int:
    return next((attribute.i for attribute in step.node.attribute if attribute.name == name), default)


def result_elements(step: Step) -> list[Size] | None:
    """Return the elements of the step's result, if it takes a shape apart or puts one together."""
    if not step.inputs or step.inputs[0] is None or "@" in "".join(step.attributes.values()):
        return None
    if step.operator == "Shape":
        shape = shape_of(step.inputs[0].type)
        return shape and shape[_integer(step, "start", 0) : _integer(step, "end", len(shape))]
    if len(shape_of(step.results[0].type) or ()) > 1:
        return None
    if step.operator == "Concat":
        pieces = [_elements(value) for value in step.inputs]
        joined = [size for piece in pieces for size in piece or ()]
        return None if None in pieces or len(joined) > _HIGHEST_RANK else joined
    if step.operator in _KEEPING_ELEMENTS or (step.operator, step.attributes.get("to")) == ("Cast", "int64"):
        return _elements(step.inputs[0])
    if step.operator in ("Gather", "Slice") and (sizes := _elements(step.inputs[0])):
        return _picked(step.operator, sizes, [_elements(value) for value in step.inputs[1:]])
    return None


def _picked(operator: str, sizes: list[Size], operands: Sequence[list[Size] | None]) -> list[Size] | None:
    numbers = [size for operand in operands for size in operand or [None]]
    whole = [number for number in numbers if isinstance(number, int)]
    if not operands or whole != numbers:
        return None
    if operator == "Gather":
        return [sizes[at] for at in whole] if all(-len(sizes) <= at < len(sizes) for at in whole) else None
    return sizes[whole[0] : whole[1]] if len(whole) >= 2 and whole[3:] in ([], [1]) else None


def result_shape(step: Step) -> list[Size] | None:
    """Return the shape of the step's result, where onnx's rule would lose named sizes."""
    if step.operator == "ConstantOfShape" and step.inputs:
        return _elements(step.inputs[0])
    if len(step.operands) < 2:
        return None
    shape = shape_of(step.operands[0].type)
    if step.operator == "Slice":
        return shape and _sliced(shape, step.inputs[1:])
    if step.operator == "Add" and "broadcast" not in step.attributes:
        return _broadcast(shape, shape_of(step.operands[1].type))
    if step.operator == "Expand":
        return _broadcast(shape, _elements(step.operands[1]))
    if step.operator == "Reshape" and (wanted := _elements(step.operands[1])):
        return _reshaped(shape, wanted, copies_zero=not _integer(step, "allowzero", 0))
    return None


def _sliced(shape: list[Size], operands: Sequence[Value | None]) -> list[Size] | None:
    first, last, chosen, strides = [*operands, None, None, None][:4]
    starts, ends = _elements(first), _elements(last)
    axes = _elements(chosen) if chosen else starts and list(range(len(starts)))
    sizes = list(shape)
    for axis in axes or [None]:
        if not isinstance(axis, int) or not -len(shape) <= axis < len(shape):
            return None
        length, is_prefix = shape[axis], starts == [0] and (strides is None or _elements(strides) == [1])
        is_named = is_prefix and ends and isinstance(ends[0], str) and isinstance(length, int) and length > 1
        sizes[axis] = f"min({ends[0]}, {length})" if is_named and ends else None
    return sizes


def _broadcast(a: list[Size] | None, b: list[Size] | None) -> list[Size] | None:
    if a is None or b is None:
        return None
    return [_joined(*pair) for pair in itertools.zip_longest(reversed(a), reversed(b), fillvalue=1)][::-1]


def _joined(a: Size, b: Size) -> Size:
    for size, other in ((a, b), (b, a)):
        # The last case is a table of positions, cut to the sequence: the sum fails unless the two agree.
        if (
            other in (1, size)
            or (isinstance(size, int) and size != 1)
            or str(other).startswith(f"min({size}, ")
        ):
            return size
    return None


def _reshaped(shape: list[Size] | None, wanted: list[Size], copies_zero: bool) -> list[Size]:
    old = [*(shape or ()), *[None] * len(wanted)]
    sizes = [old[axis] if size == 0 and copies_zero else size for axis, size in enumerate(wanted)]
    others = [size for size in sizes if size != -1]
    return [_quotient(shape, others) if size == -1 else size for size in sizes]


def _quotient(shape: list[Size] | None, others: list[Size]) -> Size:
    """Return the size that is left for the -1 of a Reshape."""
    if shape is None or None in shape or None in others:
        return None
    names = Counter(size for size in shape if isinstance(size, str))
    names.subtract(size for size in others if isinstance(size, str))
    above, below = (math.prod(size for size in part if isinstance(size, int)) for part in (shape, others))
    if below <= 0 or above % below or -names or above >= 2**63:
        return None
    factors = [name if name.isidentifier() else f"({name})" for name in names.elements()]
    if not factors:
        return above // below
    if above == below and len(factors) == 1:
        return next(names.elements())
    text = "*".join(factors if above == below else [str(above // below), *factors])
    return text if len(text) <= _HIGHEST_RANK else None
