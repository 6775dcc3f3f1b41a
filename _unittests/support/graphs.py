"""Small models for the tests of plots, listings and differences, and ways to read a picture."""

import copy
import xml.etree.ElementTree as ET
from random import Random

import onnx.parser
import pygraphviz
from onnx import TensorProto, helper

from onnx_array.reading.protos import graphs_in

HOSTILE_NAMES = [
    'a"]; evil [label="b', "back\\slash\\N\\G\\l\\", "<b>&amp;&#60;</b>", "<script>alert(1)</script>",
    "名前 שם 😀", "{a|<p> b}", "]]>--><!--", "digraph", "'$(x)` %s",
]  # fmt: skip


def parse(graph, functions=""):
    imports = '["" : 21, "local" : 1]' if functions else '["" : 21]'
    return onnx.parser.parse_model(f"<ir_version: 10, opset_import: {imports}>\n{graph}\n{functions}")


def value(name, shape=(1,), dtype=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, dtype, shape)


def model_of_nodes(nodes, inputs, outputs, **graph):
    graph = helper.make_graph(nodes, "g", inputs, outputs, **graph)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)


def chain(length, name=lambda at: ""):
    nodes = [helper.make_node("Neg", [f"v{at}"], [f"v{at + 1}"], name(at)) for at in range(length)]
    return model_of_nodes(nodes, [value("v0")], [value(f"v{length}")])


def named_all_over(name):
    """Return a model with `name` on an input, a size, nodes, an operator, an attribute and a body."""
    body = helper.make_graph([helper.make_node("Neg", [name], ["inner"], name)], name, [], [value("inner")])
    nodes = [
        helper.make_node("Neg", [name], ["t"], name),
        helper.make_node(name, ["t"], ["y"], name, s=name, **{name: body}),
    ]
    return model_of_nodes(nodes, [value(name, [name])], [value("y")])


def texts_in(svg):
    return [(text.text or "").strip() for text in ET.fromstring(svg).findall(".//{*}text")]


def svg_of(dot):
    return pygraphviz.AGraph(string=dot).draw(format="svg", prog="dot")


def disguised(model, seed=0):
    """Return a copy with other names inside, and its nodes in another valid order."""
    model, random, names = copy.deepcopy(model), Random(seed), {"": ""}
    graph = model.graph
    names |= {info.name: info.name for info in (*graph.input, *graph.output)}
    for inner in graphs_in(graph):
        for named in (*inner.input, *inner.output, *inner.initializer, *inner.value_info):
            named.name = names.setdefault(named.name, f"_{len(names)}")
        for node in inner.node:
            node.name = ""
            for field in (node.input, node.output):
                field[:] = [names.setdefault(name, f"_{len(names)}") for name in field]
    times, order = {}, []
    for node in graph.node:
        bodies = [body for a in node.attribute if a.HasField("g") for body in graphs_in(a.g)]
        read = [*node.input, *(name for body in bodies for step in body.node for name in step.input)]
        time = max((times.get(name, 0) for name in read if name), default=0) + random.random()
        times |= dict.fromkeys(node.output, time)
        order.append((time, copy.deepcopy(node)))
    del graph.node[:]
    graph.node.extend(node for _, node in sorted(order, key=lambda entry: entry[0]))
    return model
