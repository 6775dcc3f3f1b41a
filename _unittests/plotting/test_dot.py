import xml.etree.ElementTree as ET

import numpy as np
import pygraphviz
import pytest
from onnx import TensorProto, helper

import onnx_array as ox


def rendered_text(model):
    svg = pygraphviz.AGraph(string=ox.to_dot(model)).draw(format="svg", prog="dot")
    return [element.text for element in ET.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


def test_operators_dtypes_shapes_and_bodies_are_shown():
    jitted = ox.jit(lambda x: ox.cond(x.any(), lambda: np.sqrt(x), lambda: -x).T, dynamic=True)
    jitted(np.ones((2, 3), "f4"))
    assert {"x", "If", "then_branch", "Sqrt", "Transpose", "perm=[1, 0]", "float32[x_1, x_0]"} <= set(
        rendered_text(jitted.get_onnx())
    )


@pytest.mark.parametrize("name", ['a"]; evil [label="b', "back\\slash\\N\\", "<b>&amp;</b>", "名前"])
def test_names_stay_text(name):
    value = helper.make_tensor_value_info
    nodes = [helper.make_node("Neg", [name], ["t"]), helper.make_node("Neg", ["t"], ["y"])]
    graph = helper.make_graph(
        nodes, name, [value(name, TensorProto.FLOAT, [1])], [value("y", TensorProto.FLOAT, [1])]
    )
    text = rendered_text(helper.make_model(graph))
    assert name in text and text.count("Neg") == 2


def test_other_things_are_refused():
    with pytest.raises(TypeError, match="ModelProto"):
        ox.to_dot(3)
