"""Fused loops against NumPy, at sizes that reach vector tails, blocks and threads."""

import numpy as np
import onnxruntime as ort
import pytest
from support.paths import assert_same, check

import onnx_array as ox

FUSED = ("jit", "symbolic")
rng = np.random.default_rng(0)


def softmax(xp, x, axis=-1):
    e = xp.exp(x - xp.max(x, axis=axis, keepdims=True))
    return e / xp.sum(e, axis=axis, keepdims=True)


def stencil(xp, u):
    u = u.copy()
    for _ in range(2):
        u[1:-1, 1:-1] = 0.25 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])
    return u


PATTERNS = {
    "softmax": softmax,
    "softmax down columns": lambda xp, x: softmax(xp, x, 0),
    "standardise": lambda xp, x: (x - x.mean(0)) / (x.std(0) + 1),
    "totals": lambda xp, x: (x.sum(), (x * x).sum(0), abs(x).max(1), x.argmax(), x.argmin(0), x.argmax(1)),
    "nearest": lambda xp, x: ((x[:, None] - x[:5]) ** 2).sum(-1).min(1),
    "strides": lambda xp, x: (
        x[:, ::2] * 2,
        x[::-1, ::-1] + x,
        x[:, ::3].sum(1),
        x.T * 2,
        x[:, 0] + x[:, -1],
    ),
    "joins": lambda xp, x: (xp.concat([x[:, :1] * 2, x + 1], axis=1), xp.stack([x, -x, x * x], axis=-1)),
    "gathers": lambda xp, x: x[xp.argmax(x, 1) % len(x)] * 2 + x[:, -1:],
    "stencil": stencil,
}


@pytest.mark.parametrize("shape", [(1, 1), (7, 3), (37, 67), (2, 70_001), (30_011, 3), (515, 257)])
@pytest.mark.parametrize("pattern", PATTERNS)
def test_pattern(pattern, shape):
    x = rng.random(shape) + 1
    check(PATTERNS[pattern], x, paths=FUSED, ulps=256, scaled=True)


@pytest.mark.parametrize("dtype", ["i2", "f4", "i8"])
@pytest.mark.parametrize("shape", [(2, 128, 128), (3, 131, 147), (1, 17, 1001), (40, 33, 18)])
def test_transposed_tiles(shape, dtype):
    def turned(xp, x, y):
        return x.mT + y, x.mT[:, ::-1, ::-1] * 2.0, x.transpose(2, 0, 1) - 1, x[:, ::2].mT > 50

    x = rng.integers(0, 100, shape).astype(dtype)
    check(turned, x, x.mT.astype("u1", order="C"), paths=FUSED, ulps=0)


def live_operators(function, *args, monkeypatch):
    """Return the operators of the session that a jitted call creates."""
    import onnx

    models, create = [], ort.InferenceSession
    monkeypatch.setattr(
        ort, "InferenceSession", lambda model, *a, **k: models.append(model) or create(model, *a, **k)
    )
    jitted = ox.jit(function)
    jitted(*args), jitted(*args)
    (model,) = models
    return [node.op_type for node in onnx.load_from_string(model).graph.node]


@pytest.mark.parametrize("pattern", ["softmax", "nearest"])
def test_chains_and_row_reductions_become_one_node(pattern, monkeypatch):
    x = np.ones((300, 200), "f4")
    assert live_operators(lambda x: PATTERNS[pattern](np, x), x, monkeypatch=monkeypatch) == ["Fused"]


def test_fusion_can_be_turned_off(monkeypatch):
    with ox.config(fusion=False):
        assert "Fused" not in live_operators(
            lambda x: softmax(np, x), np.ones((300, 200)), monkeypatch=monkeypatch
        )


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_long_sums_are_as_accurate_as_numpys(dtype):
    x = np.full(10**7, 0.1, dtype)
    exact = np.longdouble(x[0]) * len(x)
    for total in (
        ox.jit(np.sum)(x),
        ox.sum(x).numpy(),
        ox.jit(lambda x: x.reshape(-1, 1000).sum(0).sum())(x),
    ):
        assert abs(total - exact) <= max(abs(x.sum() - exact), np.spacing(x.sum()))


@pytest.mark.parametrize("special", [np.nan, np.inf, -np.inf])
def test_a_special_value_anywhere_reaches_the_result(special):
    x = np.ones((131, 131), "f4")
    np.fill_diagonal(x, special)
    check(
        lambda xp, x: [f(x, axis=a) for f in (xp.max, xp.min, xp.sum, xp.argmax) for a in (0, 1)],
        x,
        paths=FUSED,
    )


def test_arithmetic_is_not_contracted_or_reordered():
    a, b = rng.random((2, 10_000))
    check(
        lambda xp, a, b, c: (a * b - c * b, (a + 1e16) - 1e16, a * b + b), a, b, a.copy(), paths=FUSED, ulps=0
    )
    assert_same(ox.jit(np.prod)(np.tile(np.float32([2.0**100, 2.0**-100]), 50_000)), np.float32(1))


@pytest.mark.parametrize("threads", [1, 3])
def test_the_number_of_threads_does_not_change_a_result(threads):
    x = rng.standard_normal((1001, 333))
    jitted = ox.jit(lambda x: (softmax(np, x), x.sum(), x.sum(0)))
    expected = jitted(x)
    with ox.config(threads=threads):
        assert_same(jitted(x), expected, ulps=0)


@pytest.mark.parametrize("shape", [(3, 5), (301, 259)])
def test_products_with_vectors_and_running_totals(shape):
    def function(xp, a, v):
        running = [xp.cumsum(a, 0), xp.cumprod(a / 1.5, 1), np.maximum.accumulate(a * 2), xp.cumsum(a > 1.5)]
        return a @ v, (a @ v) @ a, a.T @ a[:, :1], a[:, :3] @ a[:3, :3], a[a > 1.5].mean(), *running

    check(function, rng.random(shape) + 1, rng.random(shape[1]), paths=FUSED, ulps=64)


def test_a_small_loop_is_one_node(monkeypatch):
    def function(xs):
        return ox.scan(lambda state, x: (state[::-1] * 0.5 + x, state.sum()), np.zeros(3), xs)

    xs = rng.random((1000, 3))
    assert set(live_operators(function, xs, monkeypatch=monkeypatch)) == {"Fused"}
    assert_same(ox.jit(function)(xs), function(xs))
