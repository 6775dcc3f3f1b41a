import cProfile
import sys

import numpy as np
import onnx
import onnx.parser
import onnxruntime as ort
import pytest
from support.minilm import minilm_path

import onnx_array as ox

X = np.array([4.0, -1.0, 0.0, 2.5])


def parsed(text, opset=21):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]> {text}')


def scale(v):
    return v / v.max()


def program(x, shift):
    h = scale(x + shift)
    h[0] = 7
    whole, part = np.divmod(h, 1)
    unused = np.fft.fft(part)  # noqa: F841
    for _ in range(2):
        h = np.sin(h)
    return h.std() * whole


def test_a_function_has_the_users_values_by_the_users_names():
    values = ox.intermediates(program, X, 2.0)
    h = scale(X + 2)
    written = np.array([7, *h[1:]])
    expected = {
        "x": X,
        "shift": 2,
        "x + shift": X + 2,
        "v.max()": 6,
        "h": h,
        "h#2": written,
        "whole": written // 1,
        "part": written % 1,
        "unused": np.fft.fft(written % 1),
        "h#3": np.sin(written),
        "h#4": np.sin(np.sin(written)),
        "h.std()": np.sin(np.sin(written)).std(),
        "output": program(X, 2.0),
    }
    assert list(values) == list(expected)
    for name, value in expected.items():
        np.testing.assert_allclose(values[name], value, rtol=1e-14, atol=1e-15, err_msg=name)
    assert f"test_intermediates.py:{scale.__code__.co_firstlineno + 1}" in values.table()


def test_an_instruction_that_gives_several_values():
    def f(points):
        x, y = points
        total = sum([x, y, x * y])
        total.sort()
        return total

    values = ox.intermediates(f, X.reshape(2, 2))
    assert [name for name in values if values[name].ndim == 2] == ["points"]
    assert [values[name].tolist() for name in ("x", "y", "total", "total#2")] == [
        [4, -1],
        [0, 2.5],
        [4, -1],
        [-1, 4],
    ]


def test_nothing_of_the_callers_changes():
    @ox.jit
    def shift(x):
        x += 1

    x = X.copy()
    values = ox.intermediates(shift, x)
    np.testing.assert_array_equal(x, X)
    x[:] = 0
    np.testing.assert_array_equal([values["x"], values["x#2"]], [X, X + 1])
    assert shift.cache_info().misses == 0 and sys.getprofile() is None and x.flags.writeable


def test_a_running_python_profiler_goes_on():
    with cProfile.Profile() as profiler:
        ox.intermediates(scale, X)
        scale(X)
    assert any(getattr(entry.code, "co_name", "") == "_amax" for entry in profiler.getstats())


def test_methods_containers_and_library_functions():
    class Layer:
        def __init__(self):
            self.weights = X

        @ox.jit
        def apply(self, batch):
            return {"total": batch["a"] @ self.weights}

    assert ox.intermediates(Layer().apply, {"a": X})["output_total"] == X @ X
    np.testing.assert_array_equal(ox.intermediates(np.abs, X)["output"], abs(X))


def test_inside_a_loop():
    def f(x):
        def step(i, v):
            doubled = v * 2
            return doubled + i

        y = ox.fori_loop(0, 3, step, x)
        return y

    for values in (ox.intermediates(f, X), ox.intermediates(ox.export(f, X, output_names=["y"]), X)):
        np.testing.assert_array_equal(values.inside("y", 2)["doubled"], 8 * X + 2)
        with pytest.raises(IndexError, match="ended before step 3"):
            values.inside("y", 3)
        with pytest.raises(ValueError, match="not the result of a loop"):
            values.inside("x")


def test_local_functions_sequences_and_narrow_floats():
    model = parsed("""
        g (float[2] x) => (float[2] y) {
            a = local.twice(x)  s = SequenceConstruct(a, x)  half = Cast<to=16>(a)  tiny = Cast<to=17>(a)
            y = Cast<to=1>(half)
        }
        <domain: "local", opset_import: ["": 21]> twice (p) => (q) { r = Neg(p)  q = Sub(p, r) }""")
    values = ox.intermediates(model, [1.5, np.nan])
    assert len(values) == 7 and len(values["s"]) == 2 and "list of 2" in str(values)
    assert (values["half"].dtype.name, values["tiny"].dtype.name) == ("bfloat16", "float8_e4m3fn")
    assert values["half"][0] == values["tiny"][0] == 3
    assert values.first_nan().name == "x"


def test_a_path_with_external_weights(tmp_path):
    weights = np.ones((4, 300))
    weights[1, 2] = np.nan
    onnx.save(ox.export(lambda x: x @ weights, X), tmp_path / "m.onnx", save_as_external_data=True)
    values = ox.intermediates(tmp_path / "m.onnx", x=X)
    assert values.first_nan().index == (1, 2)
    assert values.first_difference("reference") is None


def test_minilm():
    model, ids = onnx.load(minilm_path()), np.arange(8).reshape(1, 8)
    feed = {"input_ids": ids, "attention_mask": ids**0, "token_type_ids": 0 * ids}
    values = ox.intermediates(model, feed)
    assert set(values) == {*feed, *(name for node in model.graph.node for name in node.output)}
    (expected,) = ort.InferenceSession(minilm_path()).run(None, feed)
    np.testing.assert_allclose(values["last_hidden_state"], expected, atol=1e-4)
    assert values.first_nan() is None and values.first_difference("ORT_ENABLE_ALL") is None
    assert len(str(values).splitlines()) < 40

    (epsilon,) = (x for x in model.graph.node if x.name == "/encoder/layer.3/output/LayerNorm/Constant_1")
    epsilon.attribute[0].t.CopyFrom(onnx.numpy_helper.from_array(np.float32(-1e9)))
    assert ox.intermediates(model, feed).first_nan().node == "/encoder/layer.3/output/LayerNorm/Sqrt"


def test_bad_input():
    values = ox.intermediates(program, X, 2.0)
    with pytest.raises(KeyError, match="did you mean 'whole'"):
        values["hole"]
    with pytest.raises(ValueError, match="unknown runtime 'fast'"):
        values.first_difference("fast")
    with pytest.raises((ValueError, RuntimeError), match="NoSuchExecutionProvider"):
        values.first_difference(["NoSuchExecutionProvider"])
    with pytest.raises(ValueError, match="rtol"):
        values.first_difference("all", rtol=-1)
    with pytest.raises(IndexError, match=r"test_intermediates\.py"):
        ox.intermediates(lambda x, i: x[i], X, np.array([9]))
    with pytest.raises(RuntimeError, match=r"onnxruntime cannot load the model.*Unheard"):
        ox.intermediates(parsed("g (float[1] x) => (float[1] y) { y = local.Unheard(x) }"), [1])
