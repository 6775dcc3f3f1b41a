import numpy as np
import onnx
import pygraphviz
import pytest
from onnx import helper, numpy_helper
from support.graphs import (
    HOSTILE_NAMES,
    chain,
    model_of_nodes,
    named_all_over,
    parse,
    svg_of,
    texts_in,
    value,
)

import onnx_array as ox

BRANCHING = parse(
    """g (float[n, 2] x, bool c) => (float[n, 2] y) <float[2] w = {1, 2}> {
        s = Mul(x, w)
        t = If(c) <then_branch = a () => (float[n, 2] p) { p = Sqrt(s) },
                   else_branch = b () => (float[n, 2] q) { q = local.Twice(x) }>
        y = Relu(t)
    }""",
    '<domain: "local", opset_import: ["" : 21]> Twice (a) => (b) { b = Add(a, a) }',
)


def title(node):
    return node.attr["label"].split("\\n")[0]


def edges_of(model, **part):
    graph = pygraphviz.AGraph(string=ox.to_dot(model, **part))
    return [(title(edge[0]), title(edge[1]), edge.attr["label"]) for edge in graph.edges()]


def test_operators_dtypes_shapes_and_bodies_are_shown():
    jitted = ox.jit(lambda x: ox.cond(x.any(), lambda: np.sqrt(x), lambda: -x).T, dynamic=True)
    jitted(np.ones((2, 3), "f4"))
    wanted = {"x", "If", "then_branch", "Sqrt", "Transpose", "perm=[1, 0]", "float32[x_1, x_0]"}
    assert wanted <= set(texts_in(svg_of(ox.to_dot(jitted))))


def test_inputs_outputs_and_initializers_are_told_apart():
    graph = pygraphviz.AGraph(string=ox.to_dot(BRANCHING))
    nodes = {title(node): node for node in graph.nodes()}
    assert len({nodes[name].attr["fillcolor"] for name in ("x", "y", "w", "Mul")}) == 4
    assert len({(nodes[name].attr["shape"], nodes[name].attr["peripheries"]) for name in "xyw"}) == 3


def test_bodies_and_functions_are_clusters_with_edges_from_outside():
    graph = pygraphviz.AGraph(string=ox.to_dot(BRANCHING))
    clusters = {
        cluster.graph_attr["label"]: set(map(title, cluster.nodes())) for cluster in graph.subgraphs()
    }
    assert clusters == {
        "then_branch": {"Sqrt", "p"},
        "else_branch": {"local.Twice", "q"},
        "function local.Twice": {"a", "Add", "b"},
    }
    edges = edges_of(BRANCHING)
    assert {("Mul", "Sqrt", "float32[n, 2]"), ("p", "If", ""), ("local.Twice", "a", "")} <= set(edges)
    assert edges.count(("a", "Add", "float32[n, 2]")) == 2


@pytest.mark.parametrize("name", HOSTILE_NAMES)
def test_names_stay_text(name):
    dot = ox.to_dot(named_all_over(name))
    texts = texts_in(svg_of(dot))
    assert texts.count(name) == 6 and f"float32[{name}]" in texts and f's="{name}"' in texts
    assert len(pygraphviz.AGraph(string=dot)) == 6


def test_control_characters_and_broken_utf8_are_spelled_out():
    content = named_all_over("a\0\n\x1b\u202eQQ").SerializeToString().replace(b"QQ", b"\xff\xfe")
    model = onnx.ModelProto.FromString(content)
    assert r"a\x00\n\x1b\u202e\xff\xfe" in texts_in(svg_of(ox.to_dot(model)))
    assert ox.to_text(model).replace("\n", "").isprintable()


def test_nodes_with_one_name_stay_apart():
    assert len(edges_of(chain(5, lambda at: "same"))) == 6


def test_long_constants_are_shortened():
    big = numpy_helper.from_array(np.arange(100_000.0), "big")
    nodes = [
        helper.make_node("Constant", [], ["c"], value=big),
        helper.make_node("Odd", ["c", "big"], ["y"], ints=range(100_000), text="x" * 100_000),
    ]
    model = model_of_nodes(nodes, [], [value("y")], initializer=[big])
    for text in (ox.to_dot(model), ox.to_text(model)):
        assert len(text) < 2000 and "value=float64[100000]" in text and "100,000 in all" in text


def test_a_broken_model_is_drawn_as_it_is():
    nodes = [helper.make_node("Add", ["b", "lost"], ["a"]), helper.make_node("Neg", ["a"], ["b"])]
    edges = {edge[:2] for edge in edges_of(model_of_nodes(nodes, [], [value("b")]))}
    assert edges == {("Neg", "Add"), ("Add", "Neg"), ("lost", "Add"), ("Neg", "b")}


def test_a_part_shows_where_it_joins_the_rest():
    edges = [edge[:2] for edge in edges_of(chain(100), around="v50", depth=1)]
    assert sorted(edges) == [("Neg", "Neg"), ("Neg", "Neg"), ("Neg", "v51"), ("v48", "Neg")]


def test_a_part_inside_a_body_is_shown_with_its_owner():
    assert ("Sqrt", "p", "float32[n, 2]") in edges_of(BRANCHING, around="Sqrt", depth=0)
    assert "Twice" not in ox.to_dot(BRANCHING, around="Sqrt", depth=0)
    assert {edge[:2] for edge in edges_of(BRANCHING, scope="Twice")} == {("a", "Add"), ("Add", "b")}


@pytest.mark.parametrize(
    ("part", "error", "message"),
    [
        ({"around": "Sqr"}, ValueError, "did you mean 'Sqrt'"),
        ({"scope": "nowhere"}, ValueError, "no node is in the scope"),
        ({"around": 3}, TypeError, "a name or a list"),
        ({"around": "s", "depth": -1}, ValueError, "at least 0"),
    ],
)
def test_bad_parts_are_refused(part, error, message):
    with pytest.raises(error, match=message):
        ox.to_dot(BRANCHING, **part)


def test_the_model_stays_as_it_was():
    before = BRANCHING.SerializeToString()
    ox.to_dot(BRANCHING), ox.to_text(BRANCHING), ox.diff_graphs(BRANCHING, BRANCHING)
    assert BRANCHING.SerializeToString() == before


def test_other_things_are_refused():
    with pytest.raises(TypeError, match="ModelProto"):
        ox.to_dot(3)
