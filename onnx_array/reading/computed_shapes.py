"""Following named sizes through the nodes that compute a shape, up to the node that uses it."""

from __future__ import annotations

import functools
import itertools
import math
from collections import Counter
from collections.abc import Iterable, Sequence

from onnx import TensorProto

from ..graph import sizes
from ..graph.sizes import Size
from .ir import Node, Value
from .size_names import SizeNames, spelled_with_min
from .tensors import small_array
from .value_types import Dimension, shape_of

Sizes = list["Size | None"]
"""None is a size that is not known."""

_HIGHEST_RANK = 64
# A model must not be able to make expressions grow without end.
_MOST_TERMS = 16
_LONGEST_NAME = 200
_KEEPING_ELEMENTS = frozenset(["Identity", "Reshape", "Squeeze", "Unsqueeze"])
_BROADCASTING = frozenset(
    "Add And BitShift BitwiseAnd BitwiseOr BitwiseXor Div Equal Greater GreaterOrEqual Less LessOrEqual Max "
    "Mean Min Mod Mul Or Pow Sub Sum Where Xor".split()
)


class ComputedShapes:
    """What is known of the values in one model that are shapes, or pieces of one."""

    def __init__(self, dimensions: Iterable[Dimension]) -> None:
        """The order of `dimensions` is that of the factors in a product, whatever the order of the nodes."""
        self._names = SizeNames(spelled_with_min)
        self._elements: dict[Value, Sizes | None] = {}
        for dimension in dimensions:
            self._names.size(dimension)

    def elements(self, value: Value | None) -> Sizes | None:
        if value is None or value.tensor is None:
            return self._elements.get(value) if value else None
        is_shape = isinstance(value.tensor, TensorProto) and value.tensor.data_type == TensorProto.INT64
        array = small_array(value.tensor, _HIGHEST_RANK) if is_shape and len(value.tensor.dims) < 2 else None
        return None if array is None else array.reshape(-1).tolist()

    def follow(self, node: Node) -> None:
        """Record the elements of the node's result, if it takes a shape apart or puts one together."""
        is_unbound = any(attribute.ref_attr_name for attribute in node.attributes.values())
        if node.inputs and node.outputs and (result := node.outputs[0]) and not is_unbound:
            self._elements[result] = self._result_elements(node, result)

    def _result_elements(self, node: Node, result: Value) -> Sizes | None:
        if node.operator == "Shape":
            shape = self._shape(node.inputs[0])
            return shape and shape[node.integer("start") : node.integer("end", len(shape))]
        if len(shape_of(result.type) or ()) > 1:
            return None
        if node.operator == "Concat":
            pieces = [self.elements(value) for value in node.inputs]
            joined = [size for piece in pieces for size in piece or ()]
            return None if None in pieces or len(joined) > _HIGHEST_RANK else joined
        if node.operator in _KEEPING_ELEMENTS or (
            node.operator == "Cast" and node.integer("to") == TensorProto.INT64
        ):
            return self.elements(node.inputs[0])
        if node.operator in ("Gather", "Slice") and (elements := self.elements(node.inputs[0])):
            return _picked(node.operator, elements, [self.elements(value) for value in node.inputs[1:]])
        return None

    def result_shape(self, node: Node) -> list[Dimension] | None:
        """Return the shape of the node's result, where onnx's rule would lose named sizes."""
        shape = self._result_shape(node)
        return None if shape is None else [self._names.dimension(size) for size in shape]

    def _result_shape(self, node: Node) -> Sizes | None:
        if node.operator == "ConstantOfShape" and node.inputs:
            return self.elements(node.inputs[0])
        if len(operands := node.operands) < 2:
            return None
        shape = self._shape(operands[0])
        if node.operator == "Slice":
            return shape and self._sliced(shape, node.inputs[1:])
        if node.operator in _BROADCASTING and "broadcast" not in node.attributes:  # as before opset 7
            return functools.reduce(broadcast, map(self._shape, operands))
        if node.operator == "Expand":
            return broadcast(shape, self.elements(operands[1]))
        if node.operator == "Reshape" and (wanted := self.elements(operands[1])):
            return self._reshaped(shape, wanted, copies_zero=not node.integer("allowzero"))
        return None

    def _shape(self, value: Value | None) -> Sizes | None:
        shape = shape_of(value.type) if value else None
        return None if shape is None else [self._names.size(dimension) for dimension in shape]

    def _sliced(self, shape: Sizes, operands: Sequence[Value | None]) -> Sizes | None:
        first, last, chosen, strides = [*operands, None, None, None][:4]
        starts, ends = self.elements(first), self.elements(last)
        axes = self.elements(chosen) if chosen else starts and list(range(len(starts)))
        is_prefix = starts == [0] and (strides is None or self.elements(strides) == [1])
        end, sliced = ends[0] if ends and is_prefix else None, list(shape)
        for axis in axes or [None]:
            if not isinstance(axis, int) or not -len(shape) <= axis < len(shape):
                return None
            length, sliced[axis] = shape[axis], None
            if isinstance(end, sizes.Expr) and isinstance(length, int) and length > 0:
                sliced[axis] = self._if_brief(sizes.minimum(end, length))
        return sliced

    def _reshaped(self, shape: Sizes | None, wanted: Sizes, copies_zero: bool) -> Sizes:
        old = [*(shape or ()), *[None] * len(wanted)]
        new = [old[axis] if size == 0 and copies_zero else size for axis, size in enumerate(wanted)]
        rest = _quotient(shape, [size for size in new if size != -1]) if -1 in new else None
        return [self._if_brief(rest) if size == -1 else size for size in new]

    def _if_brief(self, size: Size | None) -> Size | None:
        if size is None or len(sizes.terms_of(size)) > _MOST_TERMS:
            return None
        is_brief = sizes.as_symbol(size) or len(str(self._names.dimension(size))) <= _LONGEST_NAME
        return size if is_brief else None


def _picked(operator: str, elements: Sizes, operands: Sequence[Sizes | None]) -> Sizes | None:
    given = [size for operand in operands for size in operand or [None]]
    numbers = [size for size in given if isinstance(size, int)]
    if not operands or numbers != given:
        return None
    if operator == "Gather":
        is_inside = all(-len(elements) <= at < len(elements) for at in numbers)
        return [elements[at] for at in numbers] if is_inside else None
    return elements[numbers[0] : numbers[1]] if len(numbers) >= 2 and numbers[3:] in ([], [1]) else None


def broadcast(a: Sizes | None, b: Sizes | None) -> Sizes | None:
    if a is None or b is None:
        return None
    pairs = itertools.zip_longest(reversed(a), reversed(b), fillvalue=1)
    return [x if _prevails(x, y) else y if _prevails(y, x) else None for x, y in pairs][::-1]


def _prevails(size: Size | None, other: Size | None) -> bool:
    """Whether a broadcast of the two, if it succeeds, gives `size`.

    It gives something else only where `size` is 1 and `other` is not; and a product of symbols can be 1 only
    where they all are.
    """
    if other in (1, size):
        return True
    if size is None or not _is_product_of_symbols(size):
        return False
    ones = dict.fromkeys(sizes.symbols_of([size]), 1)
    return sizes.substitute(size, ones) != 1 or (other is not None and sizes.substitute(other, ones) == 1)


def _is_product_of_symbols(size: Size) -> bool:
    terms = sizes.terms_of(size)
    return len(terms) <= 1 and all(isinstance(atom, sizes.Symbol) for atoms in terms for atom in atoms)


def _quotient(shape: Sizes | None, others: Sizes) -> Size | None:
    """Return the size that is left for the -1 of a Reshape."""
    if shape is None or None in shape + others or any(isinstance(size, int) and size <= 0 for size in others):
        return None
    above, below = _product(Counter(shape) - Counter(others)), _product(Counter(others) - Counter(shape))
    if above is None or below is None or len(sizes.terms_of(below)) > 1:
        return None
    quotient = above // below
    fits = all(abs(factor) < 2**63 for factor in sizes.terms_of(quotient).values())
    return quotient if fits and quotient * below == above else None


def _product(counts: Counter[Size | None]) -> Size | None:
    """Return None if it would be too large to work with."""
    factors = [size for size in counts.elements() if size is not None]
    if len(factors) > _HIGHEST_RANK or math.prod(len(sizes.terms_of(x)) or 1 for x in factors) > _MOST_TERMS:
        return None
    return sizes.product(factors)
