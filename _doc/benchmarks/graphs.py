"""Seconds that `to_dot`, `to_text` and `diff_graphs` take, for graphs of several kinds and two sizes."""

import time

import numpy as np
from onnx import TensorProto, helper, numpy_helper

import onnx_array as ox

SIZES = (10_000, 20_000)
REPEATS = 3


def value(name, dtype=TensorProto.FLOAT, shape=("batch", 4)):
    return helper.make_tensor_value_info(name, dtype, shape)


def model_of(nodes, initializers=()):
    inputs = [value("v0"), value("c", TensorProto.BOOL, ())]
    graph = helper.make_graph(nodes, "g", inputs, [value(nodes[-1].output[0])], initializers)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)])


def chain(count):
    return model_of([helper.make_node("Elu", [f"v{at}"], [f"v{at + 1}"], alpha=0.5) for at in range(count)])


def weights(count):
    nodes = [helper.make_node("Add", [f"v{at}", f"w{at}"], [f"v{at + 1}"], f"n{at}") for at in range(count)]
    return model_of(nodes, [numpy_helper.from_array(np.full(4, at, "f4"), f"w{at}") for at in range(count)])


def fan(count):
    nodes = [helper.make_node("Neg", ["v0"], [f"v{at}"]) for at in range(1, count)]
    return model_of([*nodes, helper.make_node("Sum", [node.output[0] for node in nodes], ["y"])])


def branches(count):
    def body(name, at):
        return helper.make_graph([helper.make_node("Neg", [f"v{at}"], [name])], name, [], [value(name)])

    def branch(at):
        bodies = {"then_branch": body(f"a{at}", at), "else_branch": body(f"b{at}", at)}
        return helper.make_node("If", ["c"], [f"v{at + 1}"], **bodies)

    return model_of([branch(at) for at in range(count // 3)])


def edited(model):
    """Return a copy in which every hundredth node is another operator."""
    copy = type(model).FromString(model.SerializeToString())
    for node in copy.graph.node[::100]:
        node.op_type = "Identity"
    return copy


def seconds(function, *arguments):
    """Return the least processor time, which other programs on the machine do not add to."""
    times = []
    for _ in range(REPEATS):
        start = time.process_time()
        function(*arguments)
        times.append(time.process_time() - start)
    return min(times)


if __name__ == "__main__":
    print(f"{'graph':10}{'nodes':>7}{'to_dot':>9}{'to_text':>9}{'diff':>9}")
    for build in (chain, weights, fan, branches):
        for size in SIZES:
            model = build(size)
            times = seconds(ox.to_dot, model), seconds(ox.to_text, model)
            times += (seconds(ox.diff_graphs, model, edited(model)),)
            print(f"{build.__name__:10}{size:7}" + "".join(f"{each:9.2f}" for each in times))
