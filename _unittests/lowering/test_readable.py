"""Exported graphs are small, typed, named after the user's code, and use the operators that people expect."""

import os
import subprocess
import sys

import numpy as np
import onnx
import pytest
from support.paths import assert_same, run_model

import onnx_array as ox
from onnx_array.reading.protos import graphs_in

RANDOM = np.random.default_rng(0)
WEIGHT, BIAS, GAIN = (RANDOM.normal(size=shape).astype("f4") for shape in [(8, 8), 8, 8])
ROWS = ox.Spec(("n", 8), "f4")
EDGES = np.float32([[1, np.nan] * 4, [np.inf, 0] * 4, [-np.inf] * 8, [-np.inf, 1] * 4, [3] * 8, 1e4 + BIAS])


def operators(function, *specs, **options):
    return [node.op_type for node in ox.export(function, *specs, **options).graph.node]


def loss(x, y):
    return ox.abs(x[:, 0] - y[:, 0]).sum() + ((x[:, 1] - y[:, 1]) ** 2).sum()


def softmax(x):
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def layer_norm(x):
    return GAIN * (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5) + BIAS


def network(x):
    hidden = np.maximum(x @ WEIGHT.T + BIAS, 0)
    return softmax(layer_norm(hidden))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_the_loss_takes_15_nodes_at_most(dtype):
    model = ox.export(loss, *[ox.Spec(("n", 2), dtype)] * 2)
    assert len(model.graph.node) <= 15
    x, y = RANDOM.normal(size=(2, 50, 2)).astype(dtype)
    assert_same(run_model(model, x, y), loss(x, y))


def test_the_expected_operators():
    assert operators(network, ROWS)[:6] == [
        "Gemm",
        "Relu",
        "ReduceMean",
        "Sub",
        "LayerNormalization",
        "Softmax",
    ]
    assert operators(network, ROWS, strict=False) == ["Gemm", "Relu", "LayerNormalization", "Softmax"]


@pytest.mark.parametrize("function", [softmax, layer_norm, network])
def test_they_give_numpys_answers(function):
    model = ox.export(function, ROWS)
    with np.errstate(all="ignore"):
        for x in (EDGES[:0], EDGES[:5], RANDOM.normal(size=(5, 8)).astype("f4")):
            assert_same(run_model(model, x), function(x), 16, scaled=True)


def test_a_residual_layer_norm_survives_a_large_mean():
    def block(x, y):
        return layer_norm(x + y)

    x = (1000 + RANDOM.normal(size=(2, 4, 8))).astype("f4")
    model = ox.export(block, x, x, verify=False)
    np.testing.assert_allclose(run_model(model, x, x)[0], block(x.astype("f8"), x), atol=2e-3)


def test_layer_norm_keeps_a_float64_epsilon():
    x = RANDOM.normal(size=(3, 8)) / 1000
    assert_same(run_model(ox.export(layer_norm, x), x), layer_norm(x), 16, scaled=True)


@pytest.mark.parametrize(
    "function",
    [
        *(lambda x, mode=mode: np.convolve(x, BIAS[:5], mode) for mode in ("full", "same", "valid")),
        lambda x: np.correlate(x, WEIGHT.ravel(), "same"),
        lambda x: np.correlate(x, x[:3], "valid"),
        lambda x: x[1:-2] * x[0] + x[2:-1] * 2 + x[1] * x[3:],
        lambda x: np.lib.stride_tricks.sliding_window_view(x, 8) @ BIAS,
    ],
)
def test_conv(function):
    model = ox.export(function, ox.Spec(("n",), "f4", {"n": (8, None)}))
    assert "Conv" in [node.op_type for node in model.graph.node]
    for x in (GAIN, RANDOM.normal(size=50).astype("f4"), np.r_[GAIN, np.float32(np.nan), GAIN]):
        assert_same(run_model(model, x), function(x), 16, scaled=True)


@pytest.mark.parametrize("mode", ["full", "same", "valid"])
def test_conv_of_a_signal_that_may_be_shorter_than_the_taps(mode):
    model = ox.export(lambda x: np.convolve(x, BIAS, mode), ox.Spec(("n",), "f4"))
    assert "Conv" in [node.op_type for node in model.graph.node]
    for x in (GAIN[:1], GAIN[:5], WEIGHT.ravel()):
        assert_same(run_model(model, x), np.convolve(x, BIAS, mode), 16, scaled=True)


def test_scan_where_there_is_a_row():
    def running(x):
        return ox.scan(lambda total, row: (total / 2 + row * GAIN, total.sum()), BIAS, x)

    with_rows = ox.export(running, ox.Spec(("n", 8), "f4", {"n": (1, None)}))
    assert with_rows.graph.node[-1].op_type == "Scan" and "Loop" in operators(running, ROWS)
    assert_same(run_model(with_rows, WEIGHT), running(WEIGHT), scaled=True)
    assert_same(run_model(ox.export(running, ROWS), WEIGHT[:0]), [BIAS, BIAS[:0]])


def test_needless_guards_are_left_out():
    pixels = ox.Spec((4, 8), "u1")
    assert "IsNaN" in operators(lambda x: x.max(), ROWS)
    assert "IsNaN" not in operators(lambda x: (x / 255 - 0.5).max(), pixels)
    assert "IsNaN" in operators(lambda x: (x / (x + 0.0)).max(), pixels)
    assert "IsNaN" in operators(lambda x: (x * 1e308 - x * 1e307).max(), pixels)
    assert operators(lambda x: np.exp(x).sum(1), ROWS) == ["Exp", "ReduceSum"]


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: x.max(1), ["ReduceMax"]),
        (lambda x: x.argmin(1, keepdims=True), ["ArgMin"]),
        (lambda x: x.sum(), ["ReduceSum"]),
        (lambda x: np.where(x == 0, x, -x), ["Equal", "Neg", "Where"]),
        (lambda x: np.tanh(x), ["Tanh"]),
        (lambda x: np.sin(x.astype("f8")), ["Cast", "Sin"]),
        (lambda x: x.astype("i8").sum(0), ["Cast", "ReduceSum"]),
    ],
)
def test_guards_that_strict_drops(function, expected):
    assert operators(function, ROWS, strict=False) == expected
    assert_same(run_model(ox.export(function, ROWS, strict=False), WEIGHT), function(WEIGHT), 16, scaled=True)


def tangled(x):
    chosen = x[x[:, 0] > 0]
    looped = ox.while_loop(lambda v: v.sum() < 9, lambda v: abs(v) * 2 + 1, x.sum(0))
    stacked = ox.scan(lambda total, row: (total + row, total), BIAS, x)[1]
    solved = np.linalg.solve(WEIGHT + x[0], x.T)
    return (
        np.sort(chosen, 0),
        np.unique(x),
        looped,
        stacked,
        solved,
        x.astype("i2") // 3,
        abs(np.fft.rfft(x, axis=0)),
    )


def test_every_value_is_typed_and_used():
    model = ox.export(tangled, ROWS)
    onnx.checker.check_model(model, full_check=True)
    graphs = list(graphs_in(model.graph))
    read = {x for graph in graphs for node in graph.node for x in node.input}
    read |= {y.name for graph in graphs for y in graph.output}
    assert {tensor.name for tensor in model.graph.initializer} <= read
    for graph in graphs:
        shaped = {v.name for v in (*graph.value_info, *graph.output) if v.type.tensor_type.HasField("shape")}
        for node in graph.node:
            assert set(node.output) <= shaped and not read.isdisjoint(node.output), node


def test_names_come_from_the_code():
    graph = ox.export(network, ROWS, strict=False).graph
    assert [node.output[0] for node in graph.node][:3] == [
        "hidden_gemm",
        "hidden",
        "layer_norm_layernormalization",
    ]
    assert {"WEIGHT_T", "BIAS"} <= {tensor.name for tensor in graph.initializer}
    assert graph.node[0].doc_string == f"test_readable.py:{network.__code__.co_firstlineno + 1}"


def test_the_same_bytes_every_time():
    for function in (tangled, np.max):
        first = ox.export(function, ROWS).SerializeToString()
        ox.jit(function)(WEIGHT)
        assert ox.export(function, ROWS).SerializeToString() == first


def test_the_same_bytes_in_another_process():
    script = (
        f"import runpy, sys; m = runpy.run_path({__file__!r}); "
        "sys.stdout.buffer.write(m['ox'].export(m['tangled'], m['ROWS']).SerializeToString())"
    )
    environment = os.environ | {"PYTHONHASHSEED": "7", "PYTHONPATH": os.pathsep.join(sys.path)}
    other = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, check=True)
    assert other.stdout == ox.export(tangled, ROWS).SerializeToString()


def test_only_checks_are_named_after_errors():
    def look_up(table, i):
        rows = table[i]
        return rows + 1

    model = ox.export(look_up, ox.Spec((4, 8), "f4"), ox.Spec((2,), "i8"))
    assert model.graph.node[0].name == "rows [check 0]"
    loaded, arguments = ox.load_model(model), (WEIGHT[:4], np.array([0, 4]))
    for call in loaded, ox.jit(lambda *args: loaded(*args)):
        with pytest.raises(IndexError, match=r"out of bounds \(rows\)"):
            call(*arguments)


def test_checks_can_be_dropped():
    def function(x, y, k):
        return np.linalg.inv(x[:2, :2] + y.max()), k**k

    specs = ox.Spec(("n", 8), "f4", {"n": (2, 9)}), ROWS, ox.Spec((), "i8")
    checked, unchecked = (ox.export(function, *specs, checks=checks) for checks in (True, False))
    names = [
        [node.name for graph in graphs_in(model.graph) for node in graph.node]
        for model in (checked, unchecked)
    ]
    assert sum("Error" in name for name in names[0]) >= 5 and not any("check" in name for name in names[1])
    arguments = WEIGHT, WEIGHT, np.array(3)
    assert_same(run_model(unchecked, *arguments), run_model(checked, *arguments), 0)
    assert operators(np.add, ROWS, ROWS, checks=False) == ["Add"]


def test_repeated_decompositions_are_functions():
    def series(x, y):
        return sum(np.cos(k * x) for k in range(1, 17)), np.sin(x), np.cos(y[1:]), np.sin(y[1:]), np.sin(y[0])

    specs = ox.Spec(("n",), "f8"), ox.Spec(("m",), "f8", {"m": (1, None)})
    model = ox.export(series, *specs)
    onnx.checker.check_model(model, full_check=True)
    assert len(model.graph.node) < 64 and "cos_float64" in [function.name for function in model.functions]
    x, y = RANDOM.normal(size=5), np.array([1, 1e22, -3.0])
    for results in run_model(model, x, y), ox.load_model(model)(x, y), ox.jit(ox.load_model(model))(x, y):
        assert_same(results, series(x, y), 8, scaled=True)
    assert not ox.export(lambda x: np.cos(x) + np.cos(2 * x), specs[0]).functions


def test_weights_keep_their_names_through_folding():
    layers = {"wide": RANDOM.normal(size=(8, 9))}

    def function(x):
        window = x * np.hanning(8).astype("f4")
        return x @ layers["wide"].astype("f4"), x @ WEIGHT[:, :3], x * (1 / GAIN), window

    names = {tensor.name for tensor in ox.export(function, ROWS).graph.initializer}
    assert names == {"layers_wide", "WEIGHT_derived", "GAIN_derived", "window_constant"}


def test_the_weights_of_estimators_have_their_names():
    from sklearn import decomposition, linear_model, pipeline, preprocessing

    x, y = RANDOM.normal(size=(40, 6)), np.arange(40) % 3
    steps = preprocessing.StandardScaler(), decomposition.PCA(5), linear_model.LogisticRegression()
    model = ox.export(pipeline.make_pipeline(*steps).fit(x, y).predict_proba, ox.Spec(("n", 6), "f8"))
    assert {"mean_", "scale_", "components_T", "coef_T", "intercept_"} <= {
        w.name for w in model.graph.initializer
    }
