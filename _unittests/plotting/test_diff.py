import copy
import xml.etree.ElementTree as ET
from random import Random

import numpy as np
import pytest
from onnx import helper, numpy_helper
from support.graphs import HOSTILE_NAMES, chain, disguised, model_of_nodes, named_all_over, parse, value

import onnx_array as ox


def graph(nodes, constants="float[2] w = {1, 2}"):
    return parse(f"g (float[2] x, float[2] k, bool c) => (float[2] y) <{constants}> {{ {nodes} }}")


def operators(diff):
    groups = diff.removed, diff.added, [new for _, new in diff.changed]
    return tuple(" ".join(node.op_type for node in nodes) for nodes in groups)


def branches(then):
    return f"y = If(c) <then_branch = a () => (p) {{ {then} }}, else_branch = b () => (q) {{ q = Neg(x) }}>"


CASES = {
    "inserted": ("a = Abs(x) y = Neg(a)", "a = Abs(x) b = Exp(a) y = Neg(b)", ("", "Exp", "")),
    "removed": ("a = Abs(x) b = Identity(a) y = Neg(b)", "a = Abs(x) y = Neg(a)", ("Identity", "", "")),
    "fused": (
        "a = Abs(x) b = Add(a, k) d = Add(b, w) y = Neg(d)",
        "a = Abs(x) d = Sum(a, k, w) y = Neg(d)",
        ("Add Add", "Sum", ""),
    ),
    "folded": ("a = Neg(w) y = Add(x, a)", "y = Add(x, w)", ("Neg", "", "")),
    "attribute": ("y = Elu<alpha = 0.5>(x)", "y = Elu<alpha = 0.25>(x)", ("", "", "Elu")),
    "past the shown elements": (
        "y = Odd<k = [1,1,1,1,1,1,1,1,1]>(x)", "y = Odd<k = [1,1,1,1,1,1,1,1,2]>(x)", ("", "", "Odd")
    ),
    "swapped": ("y = Sub(x, k)", "y = Sub(k, x)", ("", "", "Sub")),
    "swapped past an edit": ("a = Abs(x) y = Sub(a, k)", "a = Exp(x) y = Sub(k, a)", ("Abs", "Exp", "Sub")),
    "constant": (
        "a = Constant<value_float = 1.0>() y = Add(x, a)",
        "a = Constant<value_float = 2.0>() y = Add(x, a)",
        ("", "", "Constant"),
    ),
    "names that shift": (
        "t1 = Add(x, w) t2 = Add(t1, k) y = Neg(t2)",
        "t1 = Add(x, x) t2 = Add(t1, w) t3 = Add(t2, k) y = Neg(t3)",
        ("", "Add", ""),
    ),
    "between two edits": (
        "a = Abs(x) b = Sin(a) d = Cos(b) y = Neg(d)",
        "a = Exp(x) b = Sin(a) d = Cos(b) y = Tan(d)",
        ("Abs Neg", "Exp Tan", ""),
    ),
    "in a body": (branches("p = Abs(x)"), branches("e = Exp(x) p = Abs(e)"), ("", "Exp", "")),
    "captured": (branches("p = Abs(x)"), branches("p = Abs(k)"), ("", "", "Abs")),
}  # fmt: skip


@pytest.mark.parametrize("disguise", [copy.copy, disguised])
@pytest.mark.parametrize("case", CASES)
def test_an_edit_is_found_and_nothing_else(case, disguise):
    old, new, (removed, added, changed) = CASES[case]
    assert operators(ox.diff_graphs(graph(old), disguise(graph(new)))) == (removed, added, changed)
    assert operators(ox.diff_graphs(disguise(graph(new)), graph(old))) == (added, removed, changed)


def test_spelled_out_defaults_and_storage_are_no_change():
    new = graph("a = Mul(x, w) y = Softmax<axis = -1>(a)")
    new.graph.initializer[0].CopyFrom(numpy_helper.from_array(np.array([1, 2], "f4"), "w"))
    assert str(ox.diff_graphs(graph("a = Mul(x, w) y = Softmax(a)"), new)) == "no differences (2 nodes)"


def test_changes_outside_the_nodes_are_found():
    old = graph("y = Mul(x, w)")
    assert "[1.0, 3.0]  # changed: data" in str(
        ox.diff_graphs(old, graph("y = Mul(x, w)", "float[2] w = {1, 3}"))
    )
    edits = {
        "name": lambda model: setattr(model.graph.input[1], "name", "other"),
        "type": lambda model: setattr(model.graph.input[1].type.tensor_type.shape.dim[0], "dim_param", "n"),
        "position": lambda model: model.graph.input.reverse(),
        "version": lambda model: setattr(model.opset_import[0], "version", 18),
    }
    for reason, edit in edits.items():
        edit(new := copy.deepcopy(old))
        assert (diff := ox.diff_graphs(old, new)) and f"# changed: {reason}" in str(diff)


def test_swapped_outputs_are_found():
    old = parse("g (float x) => (float y, float z) { y = Abs(x) z = Neg(x) }")
    assert "# changed: source" in str(
        ox.diff_graphs(old, parse("g (float x) => (float y, float z) { z = Abs(x) y = Neg(x) }"))
    )


def test_local_functions_are_compared():
    function = '<domain: "local", opset_import: ["" : 21]> F (a) => (b) {{ b = {}(a) }}'
    old, new = (parse("g (float x) => (y) { y = local.F(x) }", function.format(op)) for op in ("Abs", "Neg"))
    assert operators(ox.diff_graphs(old, new)) == ("Abs", "Neg", "")


def random_model(random):
    names, nodes = ["x", "k"], []
    for at in range(random.randint(3, 30)):
        op_type, count = random.choice([("Neg", 1), ("Abs", 1), ("Add", 2), ("Sub", 2)])
        nodes.append(helper.make_node(op_type, random.choices(names[-6:], k=count), [f"v{at}"]))
        names.append(f"v{at}")
    return model_of_nodes(nodes, [value("x"), value("k")], [value(names[-1]), value(names[-2])])


def formulas(model):
    known = {"x": "x", "k": "k"}
    for node in model.graph.node:
        known[node.output[0]] = hash((node.op_type, *map(known.get, node.input)))
    return [known[output.name] for output in model.graph.output]


def test_random_graphs_differ_when_they_compute_something_else_and_not_when_disguised():
    for seed in range(100):
        old = random_model(random := Random(seed))
        assert not ox.diff_graphs(old, disguised(old, seed)), seed
        new = copy.deepcopy(old)
        random.choice(new.graph.node).input[0] = "x"
        diff = ox.diff_graphs(old, disguised(new, seed))
        assert diff or formulas(old) == formulas(new), seed
        assert len(diff.removed) + len(diff.changed) + len(diff.unchanged) == len(old.graph.node)


def edited_chain():
    new = chain(20)
    new.graph.node[10].op_type = "Abs"
    return ox.diff_graphs(chain(20), new)


def test_text():
    assert edited_chain().to_text(context=1).splitlines() == [
        "20 -> 20 nodes",
        "removed: 1 Neg",
        "added: 1 Abs",
        "",
        "  ... 10 unchanged lines",
        "  v10: float32[1] = Neg(v9)",
        "- v11: float32[1] = Neg(v10)",
        "+ v11: float32[1] = Abs(v10)",
        "  v12: float32[1] = Neg(v11)",
        "  ... 9 unchanged lines",
    ]
    assert len(edited_chain().to_text(context=None).splitlines()) == 4 + 23


def test_side_by_side():
    assert "- v11: float32[1] = Neg(v10)   | + v11: float32[1] = Abs(v10)" in edited_chain().side_by_side(63)
    assert max(map(len, edited_chain().side_by_side(40).splitlines())) <= 40
    rows = [[cell.text for cell in row] for row in ET.fromstring(edited_chain()._repr_html_()).iter("tr")]
    assert ["- v11: float32[1] = Neg(v10)", "+ v11: float32[1] = Abs(v10)"] in rows


@pytest.mark.parametrize("name", HOSTILE_NAMES)
def test_names_stay_text(name):
    page = ET.fromstring(ox.diff_graphs(chain(1), named_all_over(name))._repr_html_())
    assert {element.tag for element in page.iter()} == {"div", "table", "tr", "td"}
    assert f"input {name}: float32[{name}]" in "".join(page.itertext())
