"""Every primitive's derivatives against finite differences, and its batching."""

import itertools
from collections.abc import Sequence

import numpy as np
import pytest
from support.derivatives import check_derivatives, check_vmap
from support.primitives import arity_of

from onnx_array.functions.machinery.definition import Array, array_function
from onnx_array.graph import primitives as p
from onnx_array.graph.node import BOOL, PRIMITIVES, apply_with_numpy, walk
from onnx_array.graph.primitives.derivatives import MARKERS

RANDOM = np.random.default_rng(0)
STEPWISE = (p.floor, p.ceil, p.trunc, p.rint, p.floor_divide, p.sign)


def floats(*shape):
    return RANDOM.uniform(0.52, 0.9, shape)


def on_tensors(build):
    @array_function
    def function(xs: "Sequence[Array]"):
        return build(*(x.node for x in xs))

    return lambda *xs: function(xs)


def with_numpy(build):
    """The primitives' own NumPy meanings, which know nothing of the rules."""

    def run(*arrays):
        values = {p.parameter(x.dtype, x.shape): x for x in arrays}
        root = build(*values)
        for node in walk([root]):
            if node not in values:
                known = values[node.inputs[0]] if node.op is p.check else node.value
                values[node] = (
                    apply_with_numpy(node, [values[x] for x in node.inputs]) if known is None else known
                )
        return values[root]

    return run


def elementwise_cases():
    for op in PRIMITIVES.values():
        if not op.is_elementwise or op.only or op in (p.where, p.cast, p.check):
            continue
        shapes = [(2, 3), (3,), (2, 1)][: arity_of(op)]
        for kind in sorted({"f", "c"}.intersection(op.kinds)):
            args = [floats(*shape) + (op is p.arccosh) for shape in shapes]
            if kind == "c" and op is not p.complex_:
                args = [x - 0.5j * floats(*x.shape) for x in args]
            if op(*(p.parameter(x.dtype, x.shape) for x in args)).dtype != BOOL:
                yield pytest.param(op, args, id=f"{op.name}-{kind}")


@pytest.mark.parametrize(("op", "args"), list(elementwise_cases()))
def test_element_wise(op, args):
    build = (lambda *xs: op(*xs) + xs[0]) if op in STEPWISE else op
    check_derivatives(on_tensors(build), *args, plain=with_numpy(build))


@pytest.mark.parametrize(
    "op", [p.absolute, p.cbrt, p.arcsinh, p.gammaln, p.log1p, p.arcsin, p.erfinv, p.sign]
)
def test_negative_arguments(op):
    def build(x):
        return op(x) + 2 * x

    check_derivatives(on_tensors(build), -floats(4), plain=with_numpy(build))


@pytest.mark.parametrize("op", [p.remainder, p.fmod, p.copysign, p.arctan2, p.hypot])
def test_every_pair_of_signs(op):
    signs = np.array([[1, 1, -1, -1], [1, -1, 1, -1]])
    check_derivatives(on_tensors(op), *(floats(2, 4) * signs * [[3], [1]]), plain=with_numpy(op))


ROWS, MASK = np.array([[2, 0, -1, 0], [2, 1, 0, -3]]), RANDOM.random((3, 4)) < 0.5
MANY_ROWS = RANDOM.integers(-3, 3, (20, 4))
WITH_ZEROS = floats(3, 4) * [[1, 0, 1, 0], [1, 1, 1, 0], [1, 1, 1, 1]]
CASES = {
    "where": (p.where, MASK, floats(4), floats(3, 1)),
    "cast to complex": (lambda x: p.cast(x, "c16"), floats(3)),
    "cast to real": (lambda z: p.cast(z, "f8"), floats(3) + 1j),
    "check": (lambda x, y: p.require(x, y > 0, ValueError, "negative"), floats(3), floats(3)),
    "reshape": (lambda x: p.reshape(x, (4, 3)), floats(3, 4)),
    "transpose": (lambda x: p.transpose(x, (1, 2, 0)), floats(2, 3, 4)),
    "broadcast": (lambda x: p.broadcast(x, (2, 3, 4)), floats(3, 1)),
    "slice": (lambda x: p.slice_(x, (1, 3), (1, -2), (2, 2)), floats(3, 4)),
    "small slice": (lambda x: p.slice_(p.transpose(x, (1, 0)), (1, 7), (1, -2), (1, 2)), floats(9, 8)),
    "update": (lambda x, y: p.update(x, y, (2, 0), (-1, 2)), floats(3, 4), floats(2, 2)),
    "concat": (lambda x, y: p.concat(x, y, x, axis=1), floats(3, 4), floats(3, 2)),
    "take": (lambda x, i: p.take(x, i, 1), floats(2, 3, 2), ROWS),
    "take one of few": (lambda x, i: p.take(x, i, 1), floats(2, 3), np.array(-1)),
    "take one of many": (lambda x, i: p.take(p.take(x, i, 0), i, 0), floats(20, 20), np.array(-2)),
    "take_along": (lambda x, i: p.take_along(x, i, 0), floats(3, 4), ROWS),
    "scatter often": (lambda x, i, y: p.scatter(x, i, y, 0), floats(3, 4), MANY_ROWS, floats(20, 4)),
    "sort": (lambda x: p.take_along(x, p.argsort(x, 1), 1), floats(3, 4)),
    "arg_reduce": (lambda x: p.take_along(x, p.arg_reduce(x, p.minimum, 1), 1), floats(3, 4)),
    "product with zeros": (lambda x: p.reduce(x, p.multiply, [0]), WITH_ZEROS),
    "running product with zeros": (lambda x: p.cumulative(x, p.multiply, 0), WITH_ZEROS),
    "matmul": (p.matmul, floats(2, 1, 3, 4), floats(5, 4, 2)),
    "matmul by one matrix": (p.matmul, floats(2, 3, 4), floats(4, 2)),
    "matmul by a column": (p.matmul, floats(3, 4), floats(4, 1)),
    "complex matmul": (p.matmul, floats(3, 4) + 1j * floats(3, 4), floats(4, 2) - 1j * floats(4, 2)),
    "dft": (p.dft, floats(3, 4, 2)),
    **{
        f"scatter {op}": (lambda x, i, y, op=op: p.scatter(x, i, y, 0, op), floats(3, 4), ROWS, floats(2, 4))
        for op in (None, *p.COMBINERS)
    },
    **{f"reduce {op}": (lambda x, op=op: p.reduce(x, op, [0, 2]), floats(2, 3, 2)) for op in p.COMBINERS},
    **{f"cumulative {op}": (lambda x, op=op: p.cumulative(x, op, 1), floats(3, 4)) for op in p.COMBINERS},
}


@pytest.mark.parametrize("name", CASES)
def test_derivatives(name):
    build, *args = CASES[name]
    check_derivatives(on_tensors(build), *args, plain=with_numpy(build))


@pytest.mark.parametrize("name", ["product with zeros", "running product with zeros", "scatter multiply"])
def test_second_derivatives(name):
    build, *args = CASES[name]
    check_derivatives(on_tensors(build), *args, plain=with_numpy(build), order=2)


@pytest.mark.parametrize("name", CASES)
def test_batching(name):
    build, *args = CASES[name]
    others = [np.asarray(np.flip(x) if x.ndim else x + 1) for x in args]
    for in_axes in list(itertools.product((0, None), repeat=len(args)))[:-1]:
        check_vmap(on_tensors(build), args, others, args, in_axes=in_axes, plain=with_numpy(build))


def test_every_primitive_has_a_case():
    """Those with several results are in the files on linear algebra, control flow and models."""
    tested = {case.values[0] for case in elementwise_cases()}
    for build, *args in CASES.values():
        tested |= {node.op for node in walk([build(*(p.parameter(x.dtype, x.shape) for x in args))])}
    elsewhere = {p.pick, p.branch, p.loop, p.scan, p.routine, p.foreign, p.call, p.result_of, *MARKERS}
    without_floats = {p.constant, p.size, p.size_of, p.iota, p.nonzero, p.top}
    missing = {op for name, op in PRIMITIVES.items() if name != "fused"} - tested - elsewhere - without_floats
    predicates = {p.equal, p.less, p.less_equal, p.isnan, p.signbit}
    assert {op for op in missing - predicates if not op.only and op.kinds not in ("biu", "iu")} == set()
