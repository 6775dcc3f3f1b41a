"""Inputs on which onnxruntime's kernels or optimisers, used plainly, crash or differ from NumPy."""

import functools
import re
import warnings

import numpy as np
import onnx
import pytest
import scipy.special
from support.paths import PATHS, assert_same, copies, leaves, run_model

import onnx_array as ox
from onnx_array.loops.target import is_arm

nan, inf, B = np.nan, np.inf, 2**53 + 1
INTEGERS = ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"]
REALS = ["?", *INTEGERS, "f2", "f4", "f8"]


def _maker(dtype):
    return lambda *values: np.array(values, dtype)


f16, f32, f64, i32, i64, b8 = map(_maker, ["f2", "f4", "f8", "i4", "i8", "?"])
# On Arm, onnxruntime's Max chooses between zeros as NumPy does only in whole vectors; see _doc/platforms.rst.
ZEROS = np.tile(f32(0, -0.0), 2 if is_arm() else 1)


def run_exported(function, *args, named):
    specs = [ox.Spec([None if named and size != 1 else size for size in a.shape], a.dtype) for a in args]
    model = ox.export(function, *specs)
    onnx.checker.check_model(model, full_check=True)
    return run_model(model, *args)


EXPORTS = {
    "fixed": functools.partial(run_exported, named=False),
    "named": functools.partial(run_exported, named=True),
}
EVERYWHERE = EXPORTS | {name: PATHS[name] for name in ("eager", "jit")}


def long_sums(xp, x):
    """The exact ones are expected, as the float32 sum of NumPy 2.2 is itself 170 ULP off."""
    terms = x.astype("f8") if xp is np else x
    return [xp.sum(terms).astype(x.dtype), xp.mean(terms).astype(x.dtype)]


def hold(function, *args, ulps=0, paths=EVERYWHERE, **tolerance):
    with warnings.catch_warnings(action="ignore"):
        expected = function(np, *copies(args))
        for name, run in paths.items():
            assert_same(run(functools.partial(function, ox), *args), expected, ulps, label=name, **tolerance)


def cases(**named):
    return pytest.mark.parametrize("case", named.values(), ids=list(named))


def assigned(xp, x, where, values):
    x = xp.asarray(x, copy=True)
    x[where] = values
    return x


def combined_at(xp, name, x, where, values):
    x = xp.asarray(x, copy=True)
    getattr(xp, name).at(x, where, values)
    return x


@pytest.mark.parametrize("dtype", REALS)
def test_missing_kernels(dtype):
    def everything(xp, x, y):
        where = xp.asarray([0, 2, 0])
        results = [xp.where(x > y, x, y), xp.minimum(x, y), xp.maximum(x, y), xp.clip(x, y[0, 0], y[1, 1])]
        results += [xp.sum(x, 0), xp.sum(x, dtype=x.dtype), xp.prod(x, 1, dtype=x.dtype), xp.mean(x, 1)]
        results += [xp.cumsum(x, 1, dtype=x.dtype), xp.cumprod(x, 0, dtype=x.dtype), xp.max(x, 0), xp.min(x)]
        results += [xp.argmax(x, 1), xp.argmin(x, 0), xp.sort(x), xp.argsort(x, stable=True), xp.unique(x)]
        results += [*xp.nonzero(x), xp.tril(x), xp.triu(x, 1), xp.pad(x, 1), xp.einsum("ij,kj->ik", x, y)]
        results += [x @ y, x.T @ y + x, x + y, x * y, x < y, x <= y, xp.isnan(x), xp.isinf(x), xp.floor(x)]
        results += [
            combined_at(xp, name, x[0], where, y[0]) for name in ("add", "multiply", "maximum", "minimum")
        ]
        if x.dtype != bool:
            results += [x**y, -x, x % y, xp.round(x), xp.maximum(x, 0), xp.arange(4, dtype=x.dtype) + x[0, 0]]
        if x.dtype.kind != "f":
            results += [x & y, x | y, x ^ y, ~x]
        return results

    x, y = np.array([[[3, 0, 2], [1, 4, 1], [2, 2, 5]], [[1, 2, 2], [4, 3, 1], [2, 1, 1]]]).astype(dtype)
    hold(everything, x, y, ulps=1, paths=EXPORTS)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_carriers_keep_the_ends_of_the_range(dtype):
    info = np.iinfo(dtype)
    x = np.array([info.max, info.min, 1, info.max - 1, info.max // 2 + 1], dtype)

    def extremes(xp, x):
        y = x[::-1]
        ordered = [xp.max(x), xp.min(x), xp.argmax(x), xp.argmin(x), xp.sort(x), xp.maximum(x, y)]
        return [*ordered, x @ x, xp.cumsum(x, dtype=x.dtype), xp.where(x > 1, x, y), x >> 1, x << 1, x // y]

    hold(extremes, x, paths=EXPORTS)


@pytest.mark.parametrize("name", "tan arcsin arccos arctan sinh cosh arcsinh arccosh arctanh".split())
def test_float64_functions_without_a_kernel(name):
    x = f64(-0.9, -1e-9, 0.3, 0.999, 1.5, 20)
    hold(lambda xp, x: getattr(xp, name)(x), x, ulps=4, paths=EXPORTS)


def test_other_float64_operators_without_a_kernel():
    x = f64([2, -0.5], [0.25, 3])
    hold(lambda xp, x: [scipy.special.erf(x), xp.logaddexp(x, 0), xp.convolve(x[0], x[1])], x, ulps=4)
    hold(lambda xp, x: xp.linalg.det(x), x, ulps=4, paths={"fixed": EXPORTS["fixed"]})


def test_complex_values_cross_as_pairs():
    z = np.array([1 + 2j, -3j])
    (pairs,) = run_exported(lambda z: z * z, z, named=True)
    assert_same(pairs, np.stack([(z * z).real, (z * z).imag], -1), 0)


@cases(
    least_over_minus_one_32=(lambda xp, a, b: [a // b, a % b], i32(-(2**31)), i32(-1)),
    least_over_minus_one_64=(lambda xp, a, b: [a // b, a % b], i64(-(2**63)), i64(-1)),
    least_over_constant=(lambda xp, a: [a // -1, a + xp.asarray([-(2**63)]) // -1], i64(-(2**63))),
    max_nan=(lambda xp, x: [xp.max(x), xp.min(x), xp.argmax(x), xp.argmin(x)], f32(1, nan)),
    unique_nan_first=(lambda xp, x: xp.unique(x), f64(nan, 1, 2)),
    unique_nan_inside=(lambda xp, x: xp.unique(x), f32(3, nan, 1)),
    clip_infinity=(lambda xp, x: [xp.clip(x, 0, None), xp.clip(x, None, 0)], f32(inf, -inf)),
    clip_nan_bound=(lambda xp, x: xp.clip(x, nan, 5), f32(1, 2)),
    sign_nan=(lambda xp, x: xp.sign(x), f16(nan, -2)),
    scatter_onto_nan=(lambda xp, *a: combined_at(xp, "maximum", *a), f32(nan, 0), i64(0, 1), f32(1, nan)),
    scatter_of_nan=(lambda xp, *a: combined_at(xp, "maximum", xp.zeros(2), *a), i64(0, 0, 1), f64(nan, 1, 2)),
    product_of_nothing_plus_bias=(
        lambda xp, a, b, c: a @ b + c,
        np.ones((2, 0)),
        np.ones((0, 3)),
        f64(1, 2, 3),
    ),
    where_negative_zero=(lambda xp, c, x, y: xp.where(c, x, y), b8(1, 0), f32(-0.0, 1), f32(1, -0.0)),
    where_constant_zeros=(
        lambda xp, c, x: [xp.where(c, -0.0, x), xp.where(c, x, 0.0), x * -0.0, x * 0.0],
        b8(1, 0),
        f32(1, 1),
    ),
    sum_negative_zero=(lambda xp, x: [xp.sum(x), xp.sum(x[:1])], f32(-0.0, -0.0)),
    maximum_of_zeros=(lambda xp, a, b: xp.maximum(a, b), ZEROS, -ZEROS),
    sum_beyond_floats=(lambda xp, x: [xp.sum(x), xp.einsum("i->", x), xp.prod(x + xp.arange(2))], i64(B, 0)),
    sum_wraps=(lambda xp, x: [xp.sum(x, dtype=xp.int32), xp.prod(x, dtype=xp.int32)], i32(2**31 - 1, 2)),
    power_exact=(lambda xp, a, b: a**b, i64(3, 2), i64(39, 64)),
    divide_by_zero=(lambda xp, a, b: [a // b, a % b, a // 0], i64(5, -7), i64(0, 2)),
    integer_mean=(lambda xp, x: xp.mean(x), i64(1, 2)),
    empty_mean=(lambda xp, x: xp.mean(x, 1), np.zeros((2, 0), "f4")),
    empty_any_all=(lambda xp, x: [xp.any(x), xp.all(x), xp.any(x, 1), xp.all(x, 1)], np.zeros((2, 0), "?")),
    no_axes=(lambda xp, x: [xp.sum(x, ()), xp.squeeze(x, ())], f32([1, 1])),
    reshape_to_zeros=(lambda xp, x: xp.reshape(x, (0, 0)), np.zeros((3, 0))),
    backward_slices=(lambda xp, x: [x[-5::-1], x[3 : 2**31 - 1 : -1], x[3 : 2**63 - 1 : -1]], np.arange(4)),
    take_along_broadcasts=(lambda xp, x, i: xp.take_along_axis(x, i, 1), i64([1, 2], [3, 4]), i64([1])),
    wide_reflection=(lambda xp, x: xp.pad(x, 4, "reflect"), f32(1, 2, 3)),
    einsum_ellipses=(lambda xp, a, b: xp.einsum("...i,...i", a, b), f32([1, 2], [3, 4]), f32(5, 6)),
    einsum_capitals=(lambda xp, a, b: xp.einsum("Ba,aA", a, b), f32([1, 2], [3, 4]), f32([5, 6], [7, 9])),
    negative_permutation=(lambda xp, x: xp.transpose(x, (-1, 0)), f32([1, 2], [3, 4])),
    rank_zero=(lambda xp, x: [xp.argmax(x), xp.cumsum(x), x[...], xp.pad(x, 1)], np.array(2.0)),
    long_range=(lambda xp, x: xp.arange(0, 2e7, 1, dtype=xp.float32)[-2:] + x, f32(0)),
    tenths=(lambda xp, x: xp.arange(0, 1, 0.1) + x, f64(0)),
    half_rounds_each_step=(lambda xp, a, b: (a + b) - a, f16(2048), f16(1)),
    half_overflows=(lambda xp, x: xp.sqrt(x.astype(xp.float16)).astype(xp.float32), f32(1e6)),
    double_to_half=(lambda xp, x: x.astype(xp.float16), f64(65519.999, 65520)),
    transpose_times_vector_32=(lambda xp, a, v: a.T @ v, f32([1, 2], [3, 4]), f32(1, 0)),
    transpose_times_vector_64=(lambda xp, a, v: [a.T @ v, v @ a.T], f64([1, 2], [3, 4]), f64(1, 0)),
    stacked_transpose_times_vector=(lambda xp, a, v: a.mT @ v, np.arange(8.0).reshape(2, 2, 2), f64(1, 0)),
    nearly_one=(lambda xp, x: [-(-x * (1 + 1e-8)), -(-x / (1 + 1e-8))], f64(1)),
    nearly_zero=(lambda xp, x: [-(-x + 1e-300), -(-x - 1e-300), -(-x + 0)], f64(0)),
    integer_reciprocal=(lambda xp, a, b: (1 // a) * b, i64(2), i64(10)),
    reciprocal_32=(lambda xp, x: [1 / x, 1 / -x * x], f32(1e-45, -1e-45, 1e-39, *range(3, 40))),
    float_reciprocal=(lambda xp, a, b: (1 / a) * b, f32(3, 41, 1e-39), f32(5, 41, 1e-39)),
    backward_range=(lambda xp, x: x[xp.arange(x.shape[0] - 1, -1, -1)], i64(10, 11, 12)),
    negative_range=(lambda xp, x: x[xp.arange(-x.shape[0], 0)], i64(10, 11, 12)),
    expand_to_nothing=(lambda xp, x: -xp.broadcast_to(-x, (0,)), f32(8)),
    scaled_product=(lambda xp, a, b: [(a * 1e-30) @ b, b @ (a / 1e30)], f32([1e30]), f32([1e30])),
    scaled_vectors=(lambda xp, a, b: (a * 1e-30) @ b, f32(1e30, 0), f32(1e30, 0)),
    relu_then_clip_64=(lambda xp, x: xp.clip(xp.maximum(x, 0), 1, 5), f64(-1, 3, 9)),
    relu_then_clip_32=(lambda xp, x: xp.clip(xp.maximum(x, 0), 1, 5), i32(-1, 3, 9)),
    where_not=(lambda xp, c, x, y: xp.where(~c, x, y), b8(1, 0), f32(1, -0.0), f32(-0.0, 1)),
)
def test_exact_answers(case):
    hold(*case)


def test_unique_rows_of_nothing():
    paths = {name: run for name, run in EVERYWHERE.items() if name != "named"}
    hold(lambda xp, x: xp.unique(x, axis=0), np.zeros((2, 0)), paths=paths)


def fourth_moment_norm(xp, x):
    centred = x - xp.mean(x, -1, keepdims=True)
    return centred / xp.sqrt(xp.mean(centred**4, -1, keepdims=True) + 1e-5)


def softmax(xp, x):
    weights = xp.exp(x - xp.max(x, -1, keepdims=True))
    return weights / xp.sum(weights, -1, keepdims=True)


@cases(
    long_sum=(long_sums, np.full(10**7, 0.1, "f4")),
    long_range=(lambda xp, x: xp.arange(0, 1e6, 0.1, dtype=xp.float32)[-2:] + x, f32(0)),
    sine_near_zeros=(lambda xp, x: [xp.sin(x), xp.cos(x / 2)], f64(*[np.pi] * 4, *[-6.283167745357341] * 4)),
    sigmoid_32=(lambda xp, x: [scipy.special.expit(x), 1 / (1 + xp.exp(-x))], f32(-17, -20, 17)),
    sigmoid_64=(lambda xp, x: scipy.special.expit(x), f64(-40)),
    tiny_tanh=(lambda xp, x: xp.tanh(x), f32(2.05e-38, 0.3)),
    tiny_softmax=(softmax, f32(0, -10, -80, -100, *[-200] * 12)),
    fourth_moment=(fourth_moment_norm, f32([1, 2, 6])),
)
def test_accuracy(case):
    hold(*case, ulps=4)


def test_tanh_and_sigmoid_stay_below_one():
    x = np.linspace(8, 18, 1001, dtype="f4")
    for run in EVERYWHERE.values():
        assert np.max(run(lambda x: [ox.tanh(x), scipy.special.expit(x)], np.append(x, f32(8.47554)))) <= 1


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("length", [6, 1000, 1024, 10007])
def test_fourier_accuracy(dtype, length):
    def transforms(xp, x):
        return [part for y in (xp.fft.fft(x), xp.fft.ifft(x)) for part in (y.real, y.imag)]

    x = np.random.default_rng(length).normal(size=length).astype(dtype)
    hold(transforms, x, ulps=16, scaled=True, paths=EXPORTS)


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cityblock", "cosine"])
def test_distances_do_not_cancel(metric):
    from scipy.spatial.distance import cdist

    near_100 = 100 + np.random.default_rng(0).normal(size=(3, 8)).astype("f4")
    for a, b in [
        (f32([1e4, 1e4]), f32([10001, 1e4])),
        (f64([1e8, 1e8]), f64([1e8 + 1, 1e8])),
        (near_100, near_100),
    ]:
        for run in EVERYWHERE.values():
            (got,) = run(lambda a, b: ox.cdist(a, b, metric=metric), a, b)
            eps = np.finfo(a.dtype).eps
            np.testing.assert_allclose(
                got, cdist(a, b, metric), rtol=4 * eps, atol=4 * eps * (metric == "cosine")
            )


def test_a_million_writes_into_one_cell():
    where, values = np.zeros(10**6, "i8"), np.arange(10**6)
    hold(lambda xp, *a: [assigned(xp, *a), combined_at(xp, "add", *a)], i64(0, 0), where, values)


@cases(
    negative_power=(ValueError, "negative integer powers", lambda a, b: a**b, i64(0), i64(-1)),
    empty_max=(ValueError, "zero-size", lambda x: ox.max(x, 1), np.zeros((2, 0))),
    empty_argmax=(ValueError, "empty", lambda x: ox.argmax(x, 1), np.zeros((2, 0))),
    empty_selection=(ValueError, "empty", lambda x: ox.argmax(x[x > 5]), f32(1, 2)),
    concat=(ValueError, "must match", lambda a, b: ox.concat([a, b]), np.zeros((2, 0)), np.zeros((2, 3))),
    expand=(ValueError, "broadcast", lambda x: ox.broadcast_to(x, (1,)), f32(1, 2, 3)),
    short_mask=(IndexError, "boolean index", lambda x, mask: x[mask], f32(1, 2, 3), b8(1)),
    range_too_long=(
        IndexError,
        "out of (data )?bounds",
        lambda x, y: x[ox.arange(y.shape[0])],
        f32(1, 2),
        f32(1, 2, 3),
    ),
    singular=(np.linalg.LinAlgError, "Singular", ox.linalg.inv, f64([1, 2], [2, 4])),
    not_square=(np.linalg.LinAlgError, "square", ox.linalg.inv, np.ones((2, 3))),
    to_string=(TypeError, "cannot convert", lambda x: x.astype(str), f64(1 / 3)),
)
def test_refusals(case):
    """Our own paths raise NumPy's exception; an exported model fails with a check that is named after it."""
    kind, words, function, *args = case
    for name, run in EVERYWHERE.items():
        with pytest.raises(Exception, match=words) as caught:
            leaves(run(function, *args))
        assert isinstance(caught.value, kind) or (
            name in EXPORTS and re.search(rf"{kind.__name__}|Gather node", str(caught.value))
        ), name
