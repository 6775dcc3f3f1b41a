"""Activations, pooling and convolution are ONNX's operators, where those give NumPy's answer."""

import numpy as np
import pytest
import scipy.special
from numpy.lib.stride_tricks import sliding_window_view
from support.exports import export_like, hold_export
from support.paths import assert_same, run_model

RANDOM = np.random.default_rng(0)
SPECIAL = np.float32([np.nan, np.inf, -np.inf, 0, -0.0, 1e-42, -1e30, 1e30, -12, 12])
VALUES = np.r_[SPECIAL, RANDOM.normal(size=30).astype("f4"), SPECIAL].reshape(5, 10)
IMAGES = RANDOM.normal(size=(2, 3, 8, 10)).astype("f4")
KERNELS = RANDOM.normal(size=(4, 3, 3, 2)).astype("f4")


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: np.maximum(x, 0), ["Relu", "Abs"]),
        (lambda x: np.maximum(0, x), ["Relu"]),
        (lambda x: np.clip(x, 0, 6), ["Clip"]),
        (lambda x: np.minimum(np.maximum(x, 0), 6), ["Clip", "Abs"]),
        (lambda x: np.maximum(x + 1, 0), ["Add", "Relu"]),
        (lambda x: np.maximum(x, 0) < 1, ["Relu", "Less"]),
        (lambda x: np.where(x <= 0, 0, x), ["Relu", "Abs"]),
        (lambda x: np.where(x > 0, x, 0.1 * x), ["LeakyRelu"]),
        (lambda x: np.where(x < 0, x * 3, x), ["LeakyRelu"]),
        (lambda x: np.maximum(0.2 * x, x), ["LeakyRelu"]),
        (lambda x: np.clip(x, -1, 6), ["Clip"]),
        (lambda x: np.maximum(np.minimum(x, np.inf), -2), ["Clip"]),
    ],
)
def test_exact_activations(function, expected):
    assert hold_export(function, VALUES, named=[0]) == expected
    hold_export(function, VALUES.astype("f8"), named=[0])


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.where(x > 0, x, 0),
        lambda x: np.where(x < 0, 0, x),
        lambda x: np.where(x > 0, x, -0.5 * x),
        lambda x: np.where(x > 0, 0.5 * x, x),
        lambda x: np.where(x > 1, x, 0.5 * x),
        lambda x: np.clip(x, 2, 1),
        lambda x: 1 / np.where(x > 0, x, x * 0),
    ],
)
def test_near_misses(function):
    assert {"Relu", "LeakyRelu", "Clip"}.isdisjoint(hold_export(function, VALUES, named=[0]))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: 0.5 * x * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x * x * x))),
        lambda x: x * (np.tanh((2 / np.pi) ** 0.5 * x * (1 + 0.044715 * x**2)) + 1) / 2,
        lambda x: x * (0.5 * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3)))),
        lambda x: 0.5 * x * (1 + scipy.special.erf(x / 2**0.5)),
    ],
)
def test_gelu(function):
    model = export_like(function, VALUES, named=[0])
    assert [node.op_type for node in model.graph.node] == ["Gelu"]
    x = np.r_[VALUES, np.linspace(-9, 9, 2000, dtype="f4").reshape(-1, 10)]
    with np.errstate(all="ignore"):
        (got,), expected = run_model(model, x), function(x)
        is_near = abs(got - expected) <= 3 * np.finfo("f4").eps * abs(x)
    assert_same(got[~is_near], expected[~is_near], 1)


def test_other_curves_are_not_gelu():
    def curve(x):
        return 0.5 * x * (1 + np.tanh(0.7978 * (x + 0.044715 * x**3)))

    assert "Gelu" not in hold_export(curve, IMAGES, ulps=4, scaled=True)


def test_sigmoid_only_if_not_strict():
    def silu(x):
        return 1 / (1 + np.exp(-x)), x / (np.exp(-x) + 1)

    assert "Sigmoid" not in hold_export(silu, VALUES, ulps=4)
    assert hold_export(silu, IMAGES, ulps=4, scaled=True, strict=False) == ["Sigmoid", "Mul"]


def log_softmax(x):
    shifted = x - x.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


ROWS = np.float32(
    [[1, np.nan], [np.inf, 0], [-np.inf] * 2, [-np.inf, 1], [0, -100], [0, -1e10], [2, 3]]
).repeat(20, 1)


@pytest.mark.parametrize("function", [log_softmax, lambda x: scipy.special.log_softmax(x, -1)])
def test_log_softmax(function):
    assert "LogSoftmax" in hold_export(function, ROWS, named=[0], ulps=4)
    hold_export(function, ROWS.astype("f8"), named=[0], ulps=4)


@pytest.mark.parametrize(
    "x", [ROWS, ROWS[-1:], ROWS[4:5], RANDOM.normal(size=(2, 5000)).astype("f4")], ids=range(4)
)
def test_softmax_stays_float32_and_keeps_small_results(x):
    assert "Softmax" in hold_export(lambda x: scipy.special.softmax(x, -1), x, named=[0, 1], ulps=8)


def windows(x, shape=(3, 2)):
    return sliding_window_view(x, shape, (-2, -1))


@pytest.mark.parametrize(
    ("function", "operator"),
    [
        (lambda x: x.reshape(len(x), 3, 4, 2, 5, 2).max((3, 5)), "MaxPool"),
        (lambda x: x.reshape(len(x), 3, 4, 2, 2, 5).mean((3, 5)), "AveragePool"),
        (lambda x: windows(x)[:, :, ::2, 1::3].mean((-1, -2)), "AveragePool"),
        (lambda x: windows(x.sum(1)).mean((-1, -2), keepdims=True), "AveragePool"),
        (lambda x: windows(np.tanh(x > 0, dtype="f4"))[:, :, ::2].max((-1, -2)), "MaxPool"),
        (lambda x: np.einsum("nchwij,ocij->nohw", windows(x), KERNELS), "Conv"),
        (lambda x: np.tensordot(windows(x)[:, :, ::2, 1::2], KERNELS, ([1, 4, 5], [1, 2, 3])), "Conv"),
        (lambda x: np.tensordot(KERNELS, windows(x), ([1, 2, 3], [1, 4, 5])), "Conv"),
        (lambda x: np.einsum("nchwij,ij->nchw", windows(x, (5, 3))[..., ::2, ::2], KERNELS[0, 0]), "Conv"),
        (lambda x: sliding_window_view(x, 3, 2)[:, :, ::2] @ KERNELS[0, 0], "Conv"),
    ],
)
def test_pooling_and_convolution(function, operator):
    spoilt = IMAGES.copy()
    spoilt[0, 0, :4], spoilt[1, 1, 3, 3] = -np.inf, np.nan
    for x in IMAGES, spoilt, IMAGES[:0]:
        assert operator in hold_export(function, x, named=[0], ulps=16, scaled=True)
    hold_export(function, IMAGES.astype("f8"), named=[0], ulps=16, scaled=True)
