import copy
import linecache

import numpy as np
import onnx
from support.graphs import chain, parse

import onnx_array as ox


def test_a_listing():
    model = parse(
        """g (float[n, 2] x, int64 steps) => (float[n, 2] y) <float[2] w = {1.5, 2}> {
            h = local.Half(x)
            y = Loop(steps, , x) <body = b (i, go, s) => (again, t) { again = Identity(go) t = Mul(s, w) }>
        }""",
        '<domain: "local", opset_import: ["" : 21]>'
        "Half <d: int = 10> (a) => (b) { b = Cast<to: int = @d>(a) }",
    )
    assert ox.to_text(model).splitlines() == [
        "graph g (5 nodes, opset 21, local 1)",
        "  input x: float32[n, 2]",
        "  input steps: int64[]",
        "  initializer w: float32[2] = [1.5, 2.0]",
        "  h: float16[n, 2] = local.Half(x)",
        "  y: float32[n, 2] = Loop(steps, _, x)",
        "    body:",
        "      input i: int64",
        "      input go: bool",
        "      input s: float32",
        "      again: bool = Identity(go)",
        "      t: float32 = Mul(s, w)",
        "      output again: bool",
        "      output t: float32",
        "  output y: float32[n, 2]",
        "function local.Half",
        "  input a: float32[n, 2]",
        "  b: float16[n, 2] = Cast(a, to=@d)",
        "  output b: float16[n, 2]",
    ]


def test_a_function_with_several_signatures_or_calling_itself_claims_no_types():
    model = parse(
        "g (float[2] x, int64[3] k) => (y, z) { y = local.F(x) z = local.F(k) r = local.R(x) }",
        '<domain: "local", opset_import: ["" : 21]> F (a) => (b) { b = Neg(a) }'
        '<domain: "local", opset_import: ["local" : 1]> R (a) => (b) { b = local.R(a) }',
    )
    lines = {line.strip() for line in ox.to_text(model).splitlines()}
    assert {"y: float32[2] = local.F(x)", "z: int64[3] = local.F(k)", "b = Neg(a)", "r = local.R(x)"} <= lines


def test_a_loaded_model_is_listed_and_a_prompt_shows_the_listing_as_it_is():
    assert repr(ox.to_text(ox.load_model(chain(2)))) == ox.to_text(chain(2))


def softplus(x):
    grown = np.exp(x)
    return np.sqrt(grown + 1)


FIRST = f"test_text.py:{softplus.__code__.co_firstlineno + 1}"


def test_source_lines_are_shown():
    jitted = ox.jit(softplus)
    jitted(np.ones(3, "f4"))
    line = ox.to_text(jitted, around=FIRST, depth=0).splitlines()[2]
    assert " ".join(line.split()) == f"grown: float32[3] = Exp(x) # {FIRST} grown = np.exp(x)"


def test_a_fused_node_shows_what_it_computes():
    jitted = ox.jit(softplus)
    jitted(np.ones(100_000, "f4"))
    model = jitted.get_optimized_onnx()
    assert f"computes exp # {FIRST}" in " ".join(ox.to_text(model).split())
    assert f"exp @ {FIRST}" in ox.to_dot(model) and "key=" not in ox.to_dot(model)
    assert "computes=[exp, add, sqrt]" in str(ox.diff_graphs(jitted, model))


def test_a_model_cannot_have_a_file_printed(tmp_path):
    (tmp_path / "notes.txt").write_text("private\n")
    model = chain(1)
    model.graph.node[0].doc_string = f"{tmp_path / 'notes.txt'}:1"
    assert "private" not in ox.to_text(model) and str(tmp_path / "notes.txt") not in linecache.cache


def test_external_weights_are_not_read(tmp_path):
    path, model = tmp_path / "m.onnx", parse("g (float[2] x) => (y) { y = Mul(x, w) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(2, "f4"), "w"))
    inline = copy.deepcopy(model)
    onnx.save(model, path, save_as_external_data=True, location="weights", size_threshold=0)
    (tmp_path / "weights").unlink()
    assert "initializer w: float32[2] (external)" in ox.to_text(path)
    assert "float32[2]" in ox.plot(path).svg
    assert not (diff := ox.diff_graphs(path, inline)) and "external weights are compared by name" in str(diff)


def test_named_sizes_survive_a_computed_reshape():
    model = parse("""g (float[b, s, 6] x) => (y, z) <int64[1] zero = {0}, int64[2] rest = {-1, 3}> {
        shape = Shape(x) first = Gather(shape, zero) target = Concat<axis = 0>(first, rest)
        y = Reshape(x, target) z = ConstantOfShape(shape)
    }""")
    assert ox.to_text(model).splitlines()[-2:] == [
        "  output y: float32[b, 2*s, 3]",
        "  output z: float32[b, s, 6]",
    ]
