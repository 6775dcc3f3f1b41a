"""The miscompiles here are real, in onnxruntime 1.32. A test skips once its bug is mended there."""

import numpy as np
import onnx.parser
import onnxruntime as ort
import pytest
from onnx.reference import ReferenceEvaluator
from support.second_device import webgpu
from support.versions import has

import onnx_array as ox

MISCOMPILES = {
    "transposed product": (
        "g (float[2,2] x, float[2] v) => (float[2] y) { a = Abs(x)  t = Transpose(a)  wrong = MatMul(t, v)  "
        "e = Exp(wrong)  y = Neg(e) }",
        [np.array([[1, 2], [3, 4]], "f4"), np.array([1, 0], "f4")],
    ),
    "a factor near one": (
        "g (double[2] x) => (double[2] y) <double c = {1.00000001}> { a = Abs(x)  wrong = Mul(a, c)  "
        "n = Neg(wrong)  y = Abs(n) }",
        [np.ones(2)],
    ),
    "integer reciprocal": (
        "g (int64[1] a, int64[1] b) => (int64[1] y) <int64 one = {1}> { c = Abs(b)  r = Div(one, a)  "
        "wrong = Mul(r, c)  y = Neg(wrong) }",
        [np.array([2]), np.array([10])],
    ),
    "expanding to nothing": (
        "g (float[1] x) => (float[?] y) <int64[1] none = {0}> { a = Abs(x)  wrong = Expand(a, none)  "
        "y = Neg(wrong) }",
        [np.array([8], "f4")],
    ),
    "reversed range": (
        "g (float[3] x, int64 a, int64 b, int64 c) => (float[?] y) { i = Range(a, b, c)  "
        "wrong = Gather(x, i)  y = Neg(wrong) }",
        [np.array([10, 11, 12], "f4"), np.array(2), np.array(-1), np.array(-1)],
    ),
    "layer norm with a fourth power": (
        "g (float[1,3] x) => (float[1,3] y) <float p = {4}, float eps = {1e-5}, float[3] w = {1,1,1}, "
        "float[3] b = {0,0,0}> { m = ReduceMean<axes=[-1]>(x)  d = Sub(x, m)  q = Pow(d, p)  "
        "v = ReduceMean<axes=[-1]>(q)  u = Add(v, eps)  s = Sqrt(u)  n = Div(d, s)  k = Mul(n, w)  "
        "wrong = Add(k, b)  y = Neg(wrong) }",
        [np.array([[1, 2, 6]], "f4")],
    ),
    "in a loop": (
        "g (float[2,2] x, float[2] v, int64 n, bool go) => (float[2] y) { y = Loop(n, go, v) <body = b "
        "(int64 i, bool c, float[2] s) => (bool c, float[2] z) { t = Transpose(x)  wrong = MatMul(t, s)  "
        "z = Neg(wrong) }> }",
        [np.array([[1, 2], [3, 4]], "f4"), np.array([1, 0], "f4"), np.array(3), np.array(True)],
    ),
}


def parsed(text):
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {text}')


@pytest.mark.parametrize("text, inputs", MISCOMPILES.values(), ids=MISCOMPILES)
def test_an_optimisers_mistake(text, inputs):
    model = parsed(text)
    values = ox.intermediates(model, *inputs)
    feed = {x.name: array for x, array in zip(model.graph.input, inputs)}
    if np.array_equal(ort.InferenceSession(model.SerializeToString()).run(None, feed)[0], values["y"]):
        pytest.skip("this onnxruntime gets it right")
    # Older releases fuse a layer norm without its bias too, so the mistake shows one node sooner.
    culprits = {"wrong"} if has("onnxruntime", "1.32") else {"wrong", "k"}
    assert values.first_difference("ORT_ENABLE_ALL").name in culprits
    assert values.first_difference("onnxruntime", "reference").name in culprits
    assert values.first_difference(ReferenceEvaluator) is None


def test_the_level_matters():
    text, inputs = MISCOMPILES["transposed product"]
    values = ox.intermediates(parsed(text), *inputs)
    assert values.first_difference(ort.GraphOptimizationLevel.ORT_ENABLE_BASIC) is None
    assert values.first_difference("live") is None  # our own sessions leave that pass out
    if found := values.first_difference(
        "basic", {"providers": ["CPUExecutionProvider"], "level": "extended"}
    ):
        assert found.op_type == "MatMul" and found.values[0].tolist() == [1, 2] != found.values[1].tolist()


def with_wrong_cosine(model, feed):
    class Cos(onnx.reference.op_run.OpRun):
        def _run(self, x):
            return (np.cos(x) + (x > 2) * x.dtype.type(0.01),)

    return ReferenceEvaluator(model, new_ops=[Cos]).run(None, feed)


def function(x):
    z = np.exp(x * 1j)[:1]
    y = np.cos(x + 1)
    return y * 2, z


def test_a_functions_line_under_any_runtime():
    values = ox.intermediates(function, np.array([0, 1.5], "f4"))
    found = values.first_difference(with_wrong_cosine)
    assert (found.code, found.name, found.index) == ("np.cos(x + 1)", "y", (1,))
    assert found.line == function.__code__.co_firstlineno + 2
    assert values.first_difference(with_wrong_cosine, atol=0.1) is None
    for runtime in ("live", "all", "reference", "CPUExecutionProvider"):
        assert values.first_difference(runtime) is None


def test_the_step_of_a_loop():
    values = ox.intermediates(
        lambda x: ox.scan(lambda c, v: (c + np.cos(v), c), x[0], x), np.arange(5, dtype="f4")
    )
    found = values.first_difference(with_wrong_cosine)
    assert found.code == "np.cos(v)" and found.inside[0].startswith("step 3 ")


def test_a_difference_that_dies_out_is_passed_over():
    model = parsed(
        "g (float[1] x) => (float[1] y) { early = Cos(x)  s = Sign(early)  late = Cos(x)  y = Add(s, late) }"
    )
    assert ox.intermediates(model, [3]).first_difference(with_wrong_cosine).name == "late"


def test_another_provider():
    values = ox.intermediates(lambda x: np.exp(x + 1) * 2, np.linspace(0, 9, 99, dtype="f4"))
    assert values.first_difference(webgpu()) is None
    assert values.first_difference(webgpu(), rtol=0).code == "np.exp(x + 1)"
