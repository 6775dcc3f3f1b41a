"""The exact element-wise functions, for every real dtype, on every pair of edge values."""

import itertools
import operator
import warnings

import numpy as np
import pytest
from support.paths import assert_same, check, run_model

import onnx_array as ox
from onnx_array.runtime.versions import newest_opset

DTYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
PATHS = ("eager", "jit", "onnx")
UNARY = """abs negative positive sign square sqrt floor ceil trunc rint round isnan isinf isfinite
    logical_not bitwise_invert conj real imag"""
BINARY = """add subtract multiply divide floor_divide remainder fmod equal not_equal less less_equal greater
    greater_equal logical_and logical_or logical_xor bitwise_and bitwise_or bitwise_xor
    left_shift right_shift"""


def edge_values(dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        info = np.finfo(dtype)
        return np.array([0, 1, 0.5, 2.5, 7, info.max, info.smallest_subnormal, np.inf], dtype) * [[1], [-1]]
    if dtype.kind == "b":
        return np.array([False, True])
    info = np.iinfo(dtype)
    return np.array([info.min, info.max, info.max // 2 + 1, 0, 1, 2, 7, info.bits, -1, -7], object)


def values_of(dtype):
    values = edge_values(dtype).ravel()
    if np.dtype(dtype).kind == "f":
        return np.append(values, np.nan).astype(dtype)
    return np.array([v for v in values if np.dtype(dtype).kind != "u" or v >= 0], dtype)


def accepted(names, *args):
    def works(name):
        try:
            with warnings.catch_warnings(action="ignore"):
                return getattr(np, name)(*args) is not None
        except TypeError:
            return False

    return [name for name in names.split() if works(name)]


@pytest.mark.parametrize("dtype", DTYPES)
def test_unary(dtype):
    x = values_of(dtype)
    names = accepted(UNARY, x)
    check(lambda xp, x: [getattr(xp, name)(x) for name in names], x, paths=PATHS, ulps=0)


@pytest.mark.parametrize("dtype", DTYPES)
def test_binary(dtype):
    a, b = values_of(dtype)[:, None], values_of(dtype)
    names = accepted(BINARY, a, b)
    check(lambda xp, a, b: [getattr(xp, name)(a, b) for name in names], a, b, paths=PATHS, ulps=0)
    # Which zero is the larger of two depends on the processor, in NumPy too.
    extremes = ("maximum", "minimum", "fmax", "fmin")
    check(lambda xp, a, b: [getattr(xp, name)(a, b) + 0 for name in extremes], a, b, paths=PATHS, ulps=0)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_signs_and_neighbours(dtype):
    def function(xp, a, b):
        return xp.copysign(a, b), xp.signbit(b), xp.nextafter(a, b), xp.where(a < b, a, b)

    check(function, values_of(dtype)[:, None], values_of(dtype), paths=PATHS, ulps=0)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_model_reads_the_sign_of_nan_from_opset_26(dtype):
    if newest_opset() < 26:
        pytest.skip("onnx or onnxruntime lacks opset 26")
    x = np.array([np.nan, -np.nan, -0.0, 1], dtype)
    model = ox.export(lambda x: (np.signbit(x), np.copysign(2, x)), x, opset=26)
    assert_same(run_model(model, x), [np.signbit(x), np.copysign(2, x)])


def test_float16_steps_to_every_neighbour():
    every = np.arange(2**16, dtype="u2").view("f2")
    check(lambda xp, x: (xp.nextafter(x, np.inf), xp.nextafter(x, -np.inf)), every, paths=PATHS, ulps=0)


@pytest.mark.parametrize("decimals", [400, -400])
def test_round_to_more_decimals_than_a_float_has(decimals):
    check(lambda xp, x: xp.round(x, decimals), np.arange(3.0))


def test_float64_rounds_to_float16_once():
    halves = np.arange(0x7C00, dtype="u2").view("f2").astype("f8")
    ties = (halves[1:] + halves[:-1]) / 2
    x = np.concatenate([ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), [65519.999, 65520, 1e300]])
    check(lambda xp, x: (x.astype("f2"), (-x).astype("f2")), x, paths=PATHS, ulps=0)


@pytest.mark.parametrize("source", DTYPES)
def test_casts(source):
    x = values_of(source)
    small = np.array([0, 0.9, 1.5, 100.7]).astype(source)
    check(
        lambda xp, x, small: [(small if source[0] == "f" and d[0] in "iu" else x).astype(d) for d in DTYPES],
        x,
        small,
        paths=PATHS,
        ulps=0,
    )


@pytest.mark.parametrize("dtype", DTYPES[1:9])
def test_integer_power_wraps(dtype):
    base, exponent = values_of(dtype)[:, None], np.array([0, 1, 2, 5, 39, 64, 127], dtype)
    check(lambda xp, a, b: (a**b, a**3, a**0, 2**b), base, exponent, paths=PATHS)


@pytest.mark.parametrize("exponent", [0, 1, 2, 3, -1, 0.5, 1.7, -2])
def test_scalar_exponents(exponent):
    check(lambda xp, x: x**exponent, values_of("f8"), paths=PATHS)


def test_negative_integer_power_is_refused():
    for call in (operator.pow, ox.jit(operator.pow)):
        with pytest.raises(ValueError, match="negative integer powers"):
            call(ox.asarray([2, 3]), ox.asarray([1, -1]))


def test_promotion_is_numpys():
    scalars = [True, 3, 2.5, np.int8(3), np.float32(2), np.float64(2)]
    for dtype, other in itertools.product(DTYPES, [*scalars, *(np.ones(2, d) for d in DTYPES)]):
        x = np.ones(2, dtype)
        assert (ox.asarray(x) * other).dtype == (other * ox.asarray(x)).dtype == (x * other).dtype


def test_integers_compare_exactly():
    signed, unsigned = np.array([-1, 2**62 + 1, 2**63 - 1]), np.array([2**64 - 1, 2**62, 2**63 - 1], "u8")
    check(
        lambda xp, a, b: (a < b, a == b, b <= a, b > -1, a.astype("u1") < 300, a != 2**70), signed, unsigned
    )


def test_python_int_that_does_not_fit_is_refused():
    for call in (operator.add, ox.jit(operator.add)):
        with pytest.raises(OverflowError):
            call(ox.asarray([1], "u1"), 300)


def test_out_where_and_dtype():
    def function(xp, x, y):
        out = xp.zeros_like(x)
        returned = np.divide(x, y, out=out, where=y != 0)
        np.add(out, 1, out)
        return returned, out, np.add(x, y, dtype="f8"), *np.divmod(x, 2)

    check(function, np.array([1, 2, 3], "f4"), np.array([2, 0, 4], "f4"))


def test_in_place_operators_follow_the_casting_rule():
    x = ox.asarray([1, 2])
    with pytest.raises(TypeError, match="same_kind"):
        x += 0.5
    assert x.tolist() == [1, 2]
