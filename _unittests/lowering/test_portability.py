"""What older releases of onnxruntime get wrong or lack. `.ci/replay.py` runs these models on them."""

import warnings

import numpy as np
import pytest
import scipy.special
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun
from support.exports import export_like, hold_export
from support.paths import assert_same, copies, run_jit
from support.versions import GatherElements

import onnx_array as ox

RANDOM = np.random.default_rng(0)
INTEGERS = ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"]


def hold(function, *args, ulps=0, scaled=False, **options):
    """Hold the exported model against NumPy, and a session of ours that has only onnxruntime's kernels."""
    with ox.config(fusion=False), warnings.catch_warnings(action="ignore"):
        assert_same(run_jit(function, *args), function(*copies(args)), ulps, scaled, label="session")
    return hold_export(function, *args, ulps=ulps, scaled=scaled, **options)


def awkward_integers(dtype):
    """Return two arrays that pair the ends of the range, and of its halves, in every way."""
    info, bits = np.iinfo(dtype), 8 * np.dtype(dtype).itemsize
    values = {
        info.min,
        info.max,
        info.max // 2 + 1,
        3 * 10**9,
        2**31,
        2**32 + 5,
        bits,
        bits - 1,
        0,
        1,
        7,
        -1,
        -7,
    }
    return np.meshgrid(*[np.array(sorted(v for v in values if info.min <= v <= info.max), dtype)] * 2)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers(dtype):
    def everything(x, y):
        results = [x + y, x - y, x * y, -x, abs(x), (x + y) * y - x, x // y, x % y, x << y, x >> y, x << 3]
        results += [x < y, x <= y, x == y, np.maximum(x, y), np.minimum(x, y), np.clip(x, 0, 50), np.sign(x)]
        results += [np.where(x > 1, x, y), x.max(0), x.min(1), y.max(), y.argmax(0), np.sort(x[:, ::-1])]
        return [
            *results,
            np.maximum.accumulate(x[:, ::-1], 1),
            np.max(x[x > 1], initial=0),
            x.sum(1, x.dtype),
        ]

    hold(everything, *awkward_integers(dtype), named=[0])


def test_booleans():
    x, y = RANDOM.random((2, 9, 9)) < 0.5
    hold(lambda x, y: [x < y, x <= y, np.maximum(x, y), np.minimum(x, y), np.sort(x), x.argmax(0)], x, y)


def with_nan(shape, dtype):
    return RANDOM.choice(np.array([np.nan, np.inf, -np.inf, 0, 1, 2, 3, 4, 5], dtype), shape)


def orderings(x):
    order = np.argsort(x, stable=True)
    return np.sort(x), np.sort(x, 0), order, order[:, :3], order[:, -3:], np.median(x, 1), np.unique(x)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_nan_sorts_last(dtype):
    hold(orderings, with_nan((6, 21), dtype), named=[0])
    hold(np.median, np.array([3, np.nan, 1, 2, 5], dtype))


class TopK(OpRun):
    """Refuses NaN, whose place ONNX leaves open."""

    def _run(self, x, k, axis=-1, largest=1, sorted=1):
        assert not np.isnan(x).any()
        order = np.argsort(-x if largest else x, axis, stable=True).take(range(k[0]), axis)
        return np.take_along_axis(x, order, axis), order


def test_no_nan_reaches_a_sort():
    x = with_nan((6, 21), "f4")
    with np.errstate(invalid="ignore"):
        results = ReferenceEvaluator(export_like(orderings, x), new_ops=[TopK, GatherElements]).run(
            None, {"x": x}
        )
        assert_same(results, orderings(x), 0)


class ScatterElements(OpRun):
    """Writes backwards, which ONNX allows."""

    def _run(self, data, indices, updates, axis=0, reduction="none"):
        result = data.copy()
        for at in reversed(list(np.ndindex(indices.shape))):
            target = (*at[:axis], indices[at], *at[axis + 1 :])
            result[target] = max(result[target], updates[at]) if reduction == "max" else updates[at]
        return (result,)


@pytest.mark.parametrize("opset", [17, 21])
def test_the_last_write_stays_in_any_order(opset):
    def assign(x, i, v):
        rows, columns, fixed = x.copy(), x.copy(), x.copy()
        rows[i], columns[:, i], fixed[[1, -3, 2], 0] = v, v.T, v[:3, 0]
        return rows, columns, fixed

    x, i, v = np.zeros((4, 4)), np.array([2, -1, 2, 0, 3, -2]), RANDOM.normal(size=(6, 4))
    model = export_like(assign, x, i, v, opset=opset)
    assert_same(
        ReferenceEvaluator(model, new_ops=[ScatterElements]).run(None, {"x": x, "i": i, "v": v}),
        assign(x, i, v),
        0,
    )
    hold(assign, x, i, v, named=[0], opset=opset)


def test_writes_that_cannot_collide_are_one_node():
    def assign(x, i):
        x = x.copy()
        x[i] = 1
        x[[0, 2]] = x[:2] * 2
        x[np.argsort(i)] = x[:3] + 1
        return x

    operators = hold(assign, np.arange(8.0), np.array([1, 1, 3]))
    assert operators.count("ScatterElements") == 3 and "GatherElements" not in operators


@pytest.mark.parametrize("strict", [True, False])
def test_float64_without_kernels(strict):
    def functions(x):
        return (
            np.cos(x),
            np.sin(x),
            np.tan(x),
            np.linalg.svd(x, compute_uv=False),
            np.linalg.eigvalsh(x @ x.T),
        )

    assert "Cos" not in hold(functions, RANDOM.normal(size=(3, 4)), ulps=64, scaled=True, strict=strict)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_empty_operands(dtype):
    def reductions(x):
        weights = np.exp(x - x.max(1, keepdims=True))
        return x.sum(0), x.sum(1), x.T @ x, x.argmax(1), np.sort(x), weights / weights.sum(1, keepdims=True)

    hold(reductions, np.zeros((0, 200), dtype), named=[0])


@pytest.mark.parametrize("dtype", ["?", "u1", "i4", "i8", "f4"])
def test_extremes_of_nothing(dtype):
    def extremes(x):
        return x.any(0), x.all(0), x.all(), x.max(0, initial=1), x.min(initial=1), x.astype("f8").max(1)

    hold(extremes, np.zeros((0, 3), dtype), named=[0])


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_functions_at_infinity_and_nan(dtype):
    def functions(x):
        return (
            np.exp(x),
            np.log(np.exp(x)),
            np.sqrt(x),
            scipy.special.erf(x),
            np.tanh(x),
            np.arcsin(x),
            np.cosh(x),
        )

    hold(functions, np.array([np.nan, np.inf, -np.inf, -1000, 0, 1], dtype).repeat(16), ulps=4)


def test_a_stack_of_transposed_float64_matrices():
    hold(
        lambda x: (x.mT @ x, x @ x.mT, (x @ -x.mT).mT, x[0] @ -x[1].T),
        np.arange(24.0).reshape(2, 3, 4),
        named=[0],
    )
