import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from support.graphs import chain, model_of_nodes, named_all_over, parse, value

from onnx_array.reading.reader import read_call, read_model
from onnx_array.reading.tensors import to_array


def names(values):
    return [value and value.name for value in values]


def graph_of(nodes):
    return read_model(parse(f"g (float[2] x, bool c) => (y) {{ {nodes} }}")).graph


def branch(then, otherwise="q = Neg(x)"):
    return f"If(c) <then_branch = a () => (p) {{ {then} }}, else_branch = b () => (q) {{ {otherwise} }}>"


def sparse(name, indices):
    values = numpy_helper.from_array(np.float32([4, 5]), name)
    return helper.make_sparse_tensor(values, numpy_helper.from_array(np.array(indices)), [2, 2])


def test_values_link_their_producers_and_consumers():
    graph = graph_of("t, _ = Dropout(x) y = Clip(t, , t)")
    first, second = graph.nodes
    assert first.inputs == graph.inputs[:1] and second.inputs == [first.outputs[0], None, first.outputs[0]]
    assert [y.producer for y in graph.outputs] == [second]


def test_a_repeated_name_stands_for_its_latest_definition():
    graph = graph_of("y = Neg(x) x = Abs(y) y = Add(x, y)")
    first, second, third = graph.nodes
    assert first.inputs == graph.inputs[:1] and graph.outputs == third.outputs
    assert [x.producer for x in third.inputs] == [second, first]


def test_nodes_keep_their_order_and_can_be_sorted_by_what_their_bodies_read():
    graph = graph_of(f"y = {branch('p = Abs(late)')} late = Exp(later) later = Sin(x)")
    assert [node.op_type for node in graph.nodes] == ["If", "Exp", "Sin"]
    assert graph.sorted_nodes() == graph.nodes[::-1]


def test_a_long_unsorted_chain_and_a_cycle_are_sorted():
    model = chain(5000)
    model.graph.node.reverse()
    graph = read_model(model).graph
    assert graph.sorted_nodes() == graph.nodes[::-1]
    assert len(graph_of("t = Neg(y) y = Neg(t)").sorted_nodes()) == 2


def test_captures_come_from_any_depth_and_leave_out_hidden_names():
    inner = branch("p = Add(t, u)", "q = Abs(u)").replace("p", "r")
    graph = graph_of(
        f"t = Exp(x) y = {branch(f'u = Neg(t) p = {inner}', 't = Neg(x) q = Abs(t)')} u = Abs(x)"
    )
    node = graph.nodes[1]
    assert names(node.bodies["then_branch"].captures) == ["t", "c"]
    assert names(node.bodies["else_branch"].captures) == ["x"]
    assert set(node.captures) == {*graph.inputs, *graph.nodes[0].outputs} and graph.captures == []


def test_a_node_that_redefines_an_outer_name_reads_the_outer_value():
    graph = graph_of(f"y = {branch('x = Neg(x) p = Abs(x)')}")
    first, second = graph.nodes[0].bodies["then_branch"].nodes
    assert first.inputs == graph.inputs[:1] and second.inputs == first.outputs


def test_what_nothing_defines_is_one_undefined_value():
    graph = graph_of("t = Add(lost, lost)")
    assert [(x.name, x.role) for x in graph.captures] == [("lost", "undefined"), ("y", "undefined")]


def test_an_input_with_a_default_is_an_initializer():
    graph = read_model(parse("g (float x, float[n] w) => (y) <float[2] w = {1, 2}> { y = Add(x, w) }")).graph
    assert names(graph.required_inputs) == ["x"] and graph.inputs[1:] == graph.initializers
    assert graph.inputs[1].type_text == "float32[2]"
    assert graph.input_types[1].tensor_type.shape.dim[0].dim_param == "n"


@pytest.mark.parametrize("indices", [[1, 2], [[0, 1], [1, 0]]])
def test_sparse_initializers_and_constants(indices):
    nodes = [helper.make_node("Constant", [], ["y"], sparse_value=sparse("", indices))]
    model = model_of_nodes(nodes, [], [value("w"), value("y")], sparse_initializer=[sparse("w", indices)])
    assert [to_array(y.tensor).tolist() for y in read_model(model).graph.outputs] == [[[0, 4], [5, 0]]] * 2


@pytest.mark.parametrize(
    ("attribute", "expected"),
    [
        ("value = double[1] {2}", np.float64([2])),
        ("value_int = 2", np.array(2, np.int64)),
        ("value_floats = [2.0]", np.float32([2])),
    ],
)
def test_a_constant_node_gives_its_result_data(attribute, expected):
    (y,) = graph_of(f"y = Constant<{attribute}>()").outputs
    np.testing.assert_array_equal(to_array(y.tensor), expected, strict=True)


def test_operators_are_named_with_their_domain_and_overload():
    nodes = [
        helper.make_node("Neg", ["x"], ["t"], domain="ai.onnx"),
        helper.make_node("F", ["t"], ["y"], domain="local", overload="fast"),
    ]
    model = model_of_nodes(nodes, [value("x")], [value("y")])
    model.opset_import[0].domain = "ai.onnx"
    graph = read_model(model).graph
    assert [node.operator for node in graph.nodes] == ["Neg", "local.F:fast"] and graph.opsets == {"": 21}


def test_names_that_are_not_utf8_are_spelled_out():
    content = named_all_over("QQ").SerializeToString().replace(b"QQ", b"\xff\xfe")
    graph = read_model(onnx.ModelProto.FromString(content)).graph
    assert names(graph.inputs) == [r"\xff\xfe"] and graph.nodes[1].captures == graph.inputs


def test_a_call_binds_attributes_to_its_own_or_to_the_defaults():
    model = read_model(
        parse(
            "g (float x) => (y) { t = local.F<a = 3.0>(x) y = local.F<b = 4.0>(t) }",
            '<domain: "local", opset_import: ["" : 18]> F <a: float = 2.0, b> (x) => (y) '
            "{ y = Selu<alpha: float = @a, gamma: float = @b>(x) }",
        )
    )
    calls = [read_call(model, node) for node in model.graph.nodes]
    bound = [{name: attribute.f for name, attribute in f.nodes[0].attributes.items()} for f in calls]
    assert bound == [{"alpha": 3}, {"alpha": 2, "gamma": 4}] and calls[0].opsets == {"": 18}
    assert model.functions["local.F"].nodes[0].attributes["alpha"].ref_attr_name == "a"


def test_a_body_that_is_passed_to_a_function_reads_the_values_around_the_call():
    model = read_model(
        parse(
            "g (float x, bool c) => (y) { y = local.F<arm = a () => (p) { p = Neg(x) }>(c) }",
            '<domain: "local", opset_import: ["" : 21]> F <arm> (x) => (y) '
            "{ y = If<then_branch: graph = @arm, else_branch: graph = @arm>(x) }",
        )
    )
    (node,) = read_call(model, model.graph.nodes[0]).nodes
    assert not node.bodies and node.passed_bodies["else_branch"].captures == model.graph.inputs[:1]
