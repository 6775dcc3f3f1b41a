"""Every primitive has the rules that each transformation needs, and its traits are true."""

import numpy as np
import pytest
from support.paths import check
from support.primitives import arity_of

import onnx_array.compiler.pipeline  # noqa: F401 - it imports every table of rules
from onnx_array.functions.machinery.definition import Array, array_function
from onnx_array.graph import primitives as p
from onnx_array.graph.decompositions.registry import decomposition
from onnx_array.graph.graph import Graph
from onnx_array.graph.node import (
    BOOL,
    DTYPES,
    FLOAT16,
    FLOAT32,
    INT64,
    PRIMITIVES,
    ArrayType,
    Primitive,
    TupleNode,
    make,
    primitive,
)
from onnx_array.graph.rules import RULE_TABLES
from onnx_array.lowering import Style, lower
from onnx_array.lowering.emit import emits


def missing_rules():
    return {(table.name, op.name, kind) for table in RULE_TABLES for op, kind in table.missing()}


def test_no_rule_is_missing():
    assert missing_rules() == set()


@pytest.fixture
def forget_new_primitives():
    before = dict(PRIMITIVES)
    yield
    for name in PRIMITIVES.keys() - before.keys():
        del PRIMITIVES[name]


def test_a_new_element_wise_primitive_is_asked_for_its_rules(forget_new_primitives):
    p.define("square", "fc")
    assert missing_rules() == {
        ("ONNX", "square", "f"),
        ("LLVM", "square", "f"),
        ("complex numbers", "square", "c"),
    }


def test_a_new_view_is_asked_for_its_rules(forget_new_primitives):
    Primitive("diagonal", lambda x: x, kinds="", can_fail=False, copies=slice(1), is_view=True)
    assert missing_rules() == {("ONNX", "diagonal", None), ("fusion", "diagonal", None)}


def run_everywhere(op, expected, *arrays):
    @array_function
    def function(x: "Array"):
        return op(x.node)

    for x in arrays:
        check(lambda xp, x: expected(x) if xp is np else function(x), x)


def test_a_definition_and_a_decomposition_are_all_that_an_element_wise_primitive_needs(forget_new_primitives):
    square = p.define("square", "if")
    decomposition(square, "if")(lambda x: x * x)
    assert missing_rules() == set()
    run_everywhere(square, np.square, *(np.arange(-20, 20, dtype=dtype) for dtype in ("i4", "f2", "f8")))


def test_a_definition_and_an_emitter_are_all_that_a_move_needs(forget_new_primitives):
    @primitive(np.triu, kinds="", can_fail=False)
    def upper(x):
        return make(upper, (x,), x.dtype, x.shape)

    emits(upper)(lambda b, node, x: b.op("Trilu", x))
    assert missing_rules() == set()
    x = np.arange(12.0).reshape(3, 4)
    run_everywhere(upper, np.triu, x, x * (1 + 2j))


def ufunc_like():
    """Yield the element-wise primitives that take operands of one dtype, with how many they take."""
    for op in PRIMITIVES.values():
        if op.is_elementwise and op.only is None and op not in (p.where, p.cast, p.check):
            yield pytest.param(op, arity_of(op), id=op.name)


@pytest.mark.parametrize(("op", "arity"), list(ufunc_like()))
def test_it_lowers_in_every_dtype_of_its_kinds(op, arity):
    """ONNX's kernels differ by dtype, opset and strictness, which the tables' own check cannot see."""
    for dtype in sorted(DTYPES - {FLOAT16}):
        if dtype.kind in op.kinds.replace("c", ""):
            operands = tuple(p.parameter(dtype, (3,)) for _ in range(arity))
            for opset, strict in (18, True), (26, False):
                names = [f"x{index}" for index in range(arity)]
                lowered = lower(
                    Graph(operands, (op(*operands),)), names, ["y"], {"": opset}, style=Style(strict=strict)
                )
                assert [node.output[0] for node in lowered.model.graph.node][-1] == "y"


def moves():
    x, part = (p.parameter(FLOAT32, shape) for shape in [(3, 4), (2, 4)])
    rows, chosen = p.parameter(INT64, (2, 4)), p.parameter(BOOL, (3, 4))
    return [
        p.reshape(x, (4, 3)),
        p.transpose(x, (1, 0)),
        p.broadcast(x, (2, 3, 4)),
        p.slice_(x, (1, 0), (1, 2), (2, 2)),
        p.update(x, part, (1, 0), (1, 1)),
        p.concat(x, part, axis=0),
        p.take(x, rows, 0),
        p.take_along(x, rows, 0),
        p.scatter(x, rows, part, 0),
        p.where(chosen, x, p.parameter(FLOAT32, (3, 4))),
    ]


def test_each_primitive_that_copies_has_a_case():
    assert {node.op for node in moves()} == {op for op in PRIMITIVES.values() if op.copies and op.evaluate}


@pytest.mark.parametrize("node", moves(), ids=lambda node: node.op.name)
def test_copies_names_the_operands_that_the_result_is_made_of(node):
    random = np.random.default_rng(0)
    values = [
        random.uniform(2, 3, x.shape)
        if x.dtype == FLOAT32
        else random.integers(0, 2, x.shape).astype(x.dtype)
        for x in node.inputs
    ]
    result = node.op.evaluate(*values, **node.params)
    assert np.isin(result, np.concatenate(values[node.op.copies], axis=None)).all()
    assert all(np.isin(value, result).any() for value in values[node.op.copies])


def test_a_node_with_several_results_has_their_types_and_no_dtype():
    total, steps = p.for_loop(5, lambda index, total: [total * 2, index], [p.parameter(FLOAT32, (3,))])
    (loop,) = total.inputs
    assert isinstance(loop, TupleNode) and steps.inputs == (loop,)
    assert loop.types == (ArrayType(FLOAT32, (3,)), ArrayType(INT64, (5,)))
    assert not hasattr(loop, "dtype") and not hasattr(loop, "shape")
