"""Einstein summation, as diagonals, sums and matrix products."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ....graph import primitives as p
from ....graph import sizes
from ....graph.node import FLOAT16, FLOAT32, Node
from ....graph.sizes import Shape, Size, to_shape
from ....tensors import Tensor
from ....tensors.broadcasting import broadcast_shape, is_stretched, with_unit_axes
from ....tensors.host_arrays import supported
from ....tensors.numbers import require_equal
from ....tensors.promotion import result_dtype
from ....tensors.views import ViewStep
from ...creation.diagonals import diagonal_node
from ...machinery.axes import read_order
from ...machinery.definition import Array, Raw, array_function, as_tensor, store, view_function
from ...manipulation.shapes import moveaxis, permute_dims
from .order import Planner, taken
from .subscripts import Equation, Labels, parse, split_arguments

__all__ = ["einsum", "einsum_path"]


@dataclasses.dataclass(frozen=True)
class _Diagonal(ViewStep):
    """The diagonal of the last two axes, which are equally long. Unlike `diagonal`, it is writable."""

    def on_node(self, x: Node) -> Node:
        return diagonal_node(p.reshape(x, (*x.shape[:-1], x.shape[-2])))

    def on_array(self, x: np.ndarray) -> np.ndarray:
        return np.lib.stride_tricks.as_strided(x, x.shape[:-1], (*x.strides[:-2], sum(x.strides[-2:])))

    def back(self, x: Node, view: Node) -> Node:
        on_diagonal = p.equal(p.along(p.iota(x.shape[-2]), 0, 2), p.iota(x.shape[-1]))
        return p.where(on_diagonal, p.reshape(view, (*view.shape, 1)), x)


def _without_repeats(x: Tensor, labels: Labels) -> tuple[Tensor, Labels]:
    """Take diagonals until each label names one axis."""
    for second, label in enumerate(labels):
        if (first := labels.index(label)) < second:
            message = f"einsum: the dimensions for collapsing index {label!r} don't match"
            require_equal(x.shape[first], x.shape[second], message)
            others = (other for axis, other in enumerate(labels) if axis not in (first, second))
            return _without_repeats(
                moveaxis(x, (first, second), (-2, -1))._view(_Diagonal()), (*others, label)
            )
    return x, labels


class _Term(NamedTuple):
    node: Node
    labels: Labels

    def length(self, label: str) -> Size:
        return self.node.shape[self.labels.index(label)]

    def lengths(self, labels: Iterable[str]) -> Shape:
        return tuple(map(self.length, labels))

    def grouped(self, *groups: Sequence[str]) -> Node:
        """Return an array with one axis for each group of labels."""
        order = [self.labels.index(label) for group in groups for label in group]
        return p.reshape(p.transpose(self.node, order), [sizes.product(self.lengths(g)) for g in groups])

    def aligned(self, labels: Sequence[str]) -> Node:
        """Return an array with an axis for each label, of size 1 for those that this term lacks."""
        return self.grouped(*([label] if label in self.labels else [] for label in labels))

    def summed_to(self, needed: Collection[str]) -> _Term:
        axes = [axis for axis, label in enumerate(self.labels) if label not in needed]
        kept = tuple(label for label in self.labels if label in needed)
        return _Term(p.reshape(p.reduce(self.node, p.add, axes), self.lengths(kept)), kept) if axes else self


def _product(a: _Term, b: _Term, needed: set[str]) -> _Term:
    a, b = a.summed_to(needed | set(b.labels)), b.summed_to(needed | set(a.labels))
    shared = [label for label in a.labels if label in b.labels]
    stack, summed = [x for x in shared if x in needed], [x for x in shared if x not in needed]
    rows, columns = ([label for label in term.labels if label not in shared] for term in (a, b))
    if summed and (rows or columns):
        singles = [[label] for label in stack]
        product = p.matmul(a.grouped(*singles, rows, summed), b.grouped(*singles, summed, columns))
        return _Term(
            p.reshape(product, a.lengths(stack + rows) + b.lengths(columns)), (*stack, *rows, *columns)
        )
    labels = (*a.labels, *columns)
    multiply = p.bitwise_and if a.node.dtype.kind == "b" else p.multiply
    return _Term(multiply(a.aligned(labels), b.aligned(labels)), labels).summed_to(needed)


def _label_lengths(operands: Iterable[tuple[Tensor, Labels]]) -> dict[str, Size]:
    found: dict[str, list[Shape]] = {}
    for x, labels in operands:
        for label, size in zip(labels, to_shape(x.shape)):
            found.setdefault(label, []).append((size,))
    return {label: broadcast_shape(shapes)[0] for label, shapes in found.items()}


def _term(x: Tensor, labels: Labels, lengths: dict[str, Size]) -> _Term:
    """Drop the axes along which `x` is broadcast, as it does not vary with their labels."""
    pairs = [(size, lengths[label]) for label, size in zip(labels, x.node.shape)]
    shape = [1 if have == 1 or is_stretched(have, want) else have for have, want in pairs]
    kept = [label for label, size in zip(labels, shape) if size != 1 or sizes.hint(lengths[label]) == 1]
    return _Term(p.reshape(with_unit_axes(x.node, shape), [lengths[label] for label in kept]), tuple(kept))


def _planner(equation: Equation, lengths: dict[str, Size]) -> Planner:
    return Planner(equation, {label: sizes.estimate(size) for label, size in lengths.items()})


@array_function
def _contract(subscripts: str, operands: Sequence[Array], dtype: Any, casting: Any, optimize: Any) -> Node:
    equation = parse(subscripts, [x.ndim for x in operands])
    work = FLOAT32 if dtype == FLOAT16 else dtype
    cast = (x.astype(dtype, casting=casting).astype(work) for x in operands)
    simplified = list(map(_without_repeats, cast, equation.inputs))
    lengths = _label_lengths(simplified)
    terms = [_term(x, labels, lengths) for x, labels in simplified]
    actual = Equation(tuple(term.labels for term in terms), equation.output)
    for step in _planner(actual, lengths).path(optimize):
        product, *factors = taken(terms, step)
        while factors:
            factor = factors.pop(0)
            product = _product(
                product, factor, set(equation.output).union(*(t.labels for t in terms + factors))
            )
        terms.append(product)
    result = terms[0].summed_to(equation.output).aligned(equation.output)
    if len(operands) > 1 and len(lengths) == len(equation.output):
        result = p.reduce(result, p.add, ())  # NumPy adds even a lone product to 0, which clears a -0.0
    return p.cast(result, dtype)


@view_function
def einsum(
    *arguments: Raw,
    out: Raw = None,
    dtype: Any = None,
    order: str = "K",
    casting: str = "safe",
    optimize: Any = False,
) -> Tensor:
    """Multiply the operands along axes with equal labels, and sum over the labels that the output lacks.

    Operands are contracted in a good order whatever `optimize` says, unless it is a path from `einsum_path`.
    As in NumPy, the result is a view if there is one operand and nothing to sum.
    """
    order = read_order(order, "K")
    subscripts, given = split_arguments(arguments)
    operands = [as_tensor(x) for x in given]
    if len(operands) == 1 and out is None and optimize in (False, True, "greedy", "optimal"):
        (labels,), output = parse(subscripts, [operands[0].ndim])
        if output and len(output) == len(set(labels)):
            view, labels = _without_repeats(operands[0], labels)
            return permute_dims(view, [labels.index(label) for label in output])
    dtype = result_dtype(*operands, *([] if out is None else [out])) if dtype is None else supported(dtype)
    result = _contract(subscripts, operands, dtype, casting, optimize)
    result = result.copy(order) if order in "CF" else result
    return result if out is None else store(out, result, casting)


@view_function
def einsum_path(*arguments: Raw, optimize: Any = "greedy") -> tuple[list[Any], str]:
    """The order in which `einsum` would contract the operands, for its `optimize`, and a report."""
    subscripts, given = split_arguments(arguments)
    operands = [as_tensor(x) for x in given]
    equation = parse(subscripts, [x.ndim for x in operands])
    lengths = _label_lengths(zip(operands, equation.inputs))
    planner = _planner(equation, lengths)
    path, pending = planner.path(optimize), planner.singles()
    report = [f"{subscripts}: {planner.volume(lengths):.3e} terms if summed all at once"]
    for step in path:
        groups = taken(pending, step)
        pending.append(frozenset().union(*groups))
        elements = planner.volume(planner.labels(pending[-1]))
        report.append(f"{step}: {planner.work(groups):.3e} terms into {elements:.3e} elements")
    return ["einsum_path", *path], "\n".join(report)
