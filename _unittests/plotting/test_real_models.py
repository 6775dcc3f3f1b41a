"""Models that others made: MiniLM, and those with which onnx tests its operators."""

import copy
import warnings
from collections import Counter

import numpy as np
import onnx
import onnxruntime
import pygraphviz
import pytest
from support.graphs import disguised, svg_of, texts_in
from support.minilm import minilm_path
from support.versions import has

import onnx_array as ox
from onnx_array.reading.protos import graphs_in
from onnx_array.reading.type_propagation import read_with_types
from onnx_array.reading.value_types import shape_of


@pytest.fixture(scope="module")
def minilm():
    return onnx.load(minilm_path())


@pytest.fixture(scope="module")
def optimised():
    return ox.ort_optimized_model(minilm_path(), "ORT_ENABLE_EXTENDED")


@pytest.fixture(scope="module")
def backend_models():
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(action="ignore"):
        return {case.name: case.model for case in collect_testcases(None)}


def test_every_node_of_minilm_is_drawn_and_listed(minilm):
    graph = pygraphviz.AGraph(string=ox.to_dot(minilm_path()))
    assert len(graph) == 637 + 102 + 3 + 1 and all("[" in edge.attr["label"] for edge in graph.edges())
    assert len(ox.to_text(minilm).splitlines()) == 1 + len(graph)


@pytest.mark.parametrize("which", ["minilm", "optimised"])
def test_the_shapes_shown_for_minilm_are_those_of_a_run(which, request):
    model = copy.deepcopy(request.getfixturevalue(which))
    results = [value for node in read_with_types(model).all_nodes() for value in node.results]
    model.graph.output.extend(onnx.ValueInfoProto(name=value.name) for value in results[:-1])
    session = onnxruntime.InferenceSession(model.SerializeToString())
    feed = {x.name: np.ones((3, 7), np.int64) for x in session.get_inputs()}
    sizes = {"batch_size": 3, "sequence_length": 7, "min(sequence_length, 512)": 7}
    for value, array in zip(results, session.run([value.name for value in results], feed)):
        assert tuple(sizes.get(size, size) for size in shape_of(value.type)) == array.shape, value.name
        assert value.type_text.startswith(f"{array.dtype}[")


def test_minilm_is_collapsed_and_a_layer_can_be_opened(minilm):
    assert {"/encoder/layer.5/attention", "last_hidden_state"} <= set(texts_in(ox.plot(minilm).svg))
    layer = ox.plot(minilm, scope="/encoder/layer.0")
    assert not layer.is_collapsed and texts_in(layer.svg).count("MatMul") == 8


def test_minilm_is_matched_with_its_optimised_form_without_names(minilm, optimised):
    before, after = (Counter(node.op_type for node in model.graph.node) for model in (minilm, optimised))
    diff = ox.diff_graphs(minilm, optimised)
    assert Counter(node.op_type for node in diff.removed) == before - after
    assert Counter(node.op_type for node in diff.added) == after - before
    assert not diff.changed and all(old.name == new.name for old, new in diff.unchanged)
    blind = ox.diff_graphs(minilm, disguised(optimised))
    assert {node.name for node in blind.removed} == {node.name for node in diff.removed} and not blind.changed


def test_backend_models_give_valid_dot_with_every_node(backend_models):
    assert len(backend_models) > 1000
    for name, model in backend_models.items():
        count = sum(len(graph.node) for graph in graphs_in(model.graph))
        dot = ox.to_dot(model)
        assert len(pygraphviz.AGraph(string=dot)) >= count + len(model.graph.output), name
        if "cluster" in dot and count < 30:
            assert model.graph.output[0].name in texts_in(svg_of(dot)), name


def test_backend_models_are_listed_with_the_types_that_they_declare(backend_models):
    for name, model in backend_models.items():
        if "group_normalization" in name and not has("onnx", "1.24"):
            continue  # onnx 1.19 infers no type for it
        bare = copy.deepcopy(model)
        for output in bare.graph.output:
            output.ClearField("type")
        for value, output in zip(read_with_types(bare).graph.outputs, model.graph.output):
            shown, declared = shape_of(value.type), shape_of(output.type)
            assert value.type.tensor_type.elem_type == output.type.tensor_type.elem_type, name
            if shown is not None and declared is not None:
                assert all(a in (None, b) for a, b in zip(shown, declared, strict=True)), name


def test_backend_models_equal_themselves_in_disguise(backend_models):
    for name, model in list(backend_models.items())[::5]:
        assert not ox.diff_graphs(model, disguised(model)), name
        assert ox.to_text(model).startswith(f"graph {model.graph.name} ("), name
