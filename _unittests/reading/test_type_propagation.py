import itertools

import pytest
from onnx import TensorProto, helper
from support.graphs import HOSTILE_NAMES, parse

from onnx_array.graph import sizes
from onnx_array.reading.computed_shapes import broadcast
from onnx_array.reading.size_names import SizeNames
from onnx_array.reading.type_propagation import read_with_types
from onnx_array.reading.value_types import shape_of

PREFIX = "end = Shape<end = 1>(x) t = Slice(table, zero, end)"


def model_of(inputs, nodes):
    constants = "int64[1] zero = {0}, int64[1] flat = {-1}, int64[2] pairs = {-1, 2}"
    return parse(f"g ({inputs}) => (y) <{constants}> {{ {nodes} }}")


def result_shape(model):
    return shape_of(read_with_types(model).graph.outputs[0].type)


@pytest.mark.parametrize(
    ("inputs", "nodes", "expected"),
    [
        ("float[n] x", "y = Neg(t) t = Abs(x)", ["n"]),
        ("float[n, 6] x", "t = Reshape(x, pairs) y = Reshape(t, flat)", ["6*n"]),
        ("float[n, m] x", "t = Transpose(x) y = Reshape(t, flat)", ["n*m"]),
        ("float[n, 3] x", "y = Reshape(x, pairs)", [None, 2]),
        ("float[n, 4] x", "s = Shape(x) t = Reshape(x, flat) y = Reshape(t, s)", ["n", 4]),
        ("float[n] x, float[9] table", f"{PREFIX} y = Neg(t)", ["min(n, 9)"]),
        ("float[n] x, float[9, 6] table", f"{PREFIX} y = Reshape(t, pairs)", ["3*min(n, 9)", 2]),
        ("float[n] x, float[9] table", f"{PREFIX} y = Add(x, t)", ["n"]),
        ("float[n] x, float[9] table", f"{PREFIX} y = Mul(t, x)", ["n"]),
        ("float[n] x, float[9] table, float[m] z", f"{PREFIX} y = Add(z, t)", [None]),
        ("float[n, 2] z, float[9] table", f"x = Reshape(z, flat) {PREFIX} y = Max(t, x, t)", ["2*n"]),
    ],
)
def test_sizes(inputs, nodes, expected):
    assert result_shape(model_of(inputs, nodes)) == expected


def test_a_broadcast_claims_only_what_holds_for_every_value():
    symbols = sizes.Symbol("n"), sizes.Symbol("m")
    n, m = (symbol.expr for symbol in symbols)
    forms = [0, 1, 3, n, m, 2 * n, n * m, n + 1, sizes.maximum(n, 2), sizes.minimum(n, m)]
    forms += [sizes.minimum(size, limit) for size in (n, n * m) for limit in (1, 3)]
    claims = [(a, b, *broadcast([a], [b])) for a, b in itertools.product(forms, repeat=2)]
    assert (n, sizes.minimum(n, 3), n) in claims
    for claim, numbers in itertools.product(claims, itertools.product(range(5), repeat=2)):
        a, b, result = (sizes.substitute(size, dict(zip(symbols, numbers))) for size in claim)
        if a == b or 1 in (a, b):
            assert result in (None, b if a == 1 else a), (claim, numbers)


@pytest.mark.parametrize(
    "name", [*HOSTILE_NAMES, "batch-size", "9**9**9", "(" * 100_000], ids=lambda x: x[:20]
)
def test_any_name_is_a_size_of_its_own(name):
    model = model_of("float[n, 2] x", "y = Reshape(x, pairs)")
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = name
    assert result_shape(model) == [name, 2]


def test_a_name_that_was_written_for_an_expression_is_read_as_it():
    names = SizeNames()
    size = 2 * names.size("n + 1")
    assert names.dimension(size) == "2*(n + 1)" and names.size("2*(n + 1)") == size
    assert names.dimension(size * sizes.Symbol("other").expr) is None


def test_a_size_that_keeps_growing_becomes_unknown():
    squares = (
        f"s{at} = Shape(t{at}) d{at} = Concat<axis = 0>(s{at}, s{at}) "
        f"e{at} = Expand(t{at}, d{at}) t{at + 1} = Reshape(e{at}, flat)"
        for at in range(60)
    )
    assert result_shape(model_of("float[n] t0", f"{' '.join(squares)} y = Neg(t60)")) == [None]


def test_a_product_of_many_minima_is_not_multiplied_out():
    cuts = (f"s{at} = Shape(x{at}) t{at + 1} = Slice(t{at}, zero, s{at}, axis{at})" for at in range(40))
    model = model_of(", ".join(f"float[n{at}] x{at}" for at in range(40)), " ".join(cuts))
    model.graph.input.append(helper.make_tensor_value_info("t0", TensorProto.FLOAT, [2] * 40))
    model.graph.initializer.extend(
        helper.make_tensor(f"axis{k}", TensorProto.INT64, [1], [k]) for k in range(40)
    )
    model.graph.node.append(helper.make_node("Reshape", ["t40", "flat"], ["y"]))
    reshape = read_with_types(model).graph.nodes[-1]
    assert shape_of(reshape.inputs[0].type) == [f"min(n{at}, 2)" for at in range(40)]
    assert shape_of(reshape.outputs[0].type) == [None]
