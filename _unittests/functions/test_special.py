"""`onnx_array.special` against mpmath and SciPy."""

import itertools
import warnings

import numpy as np
import pytest
import scipy.special
from support.paths import PATHS, assert_same
from support.selection import slow, slow_case, with_slow
from support.ulps import FURTHER, SPECIAL, Reference, assert_accurate
from support.versions import has

import onnx_array as ox
from onnx_array import special

THREE_PATHS = {name: PATHS[name] for name in ("eager", "jit", "onnx")}
dtypes = pytest.mark.parametrize("dtype", [np.dtype("f4"), np.dtype("f8")], ids=str)
functions = pytest.mark.parametrize("function", SPECIAL, ids=lambda function: function.name)
inf, nan = np.inf, np.nan

ROWS = np.array([
    [0.5, -2, 3], [1000, 1001, 999], [-1000, -1001, -1000], [0, -40, -60], [-inf, 0, 1], [-inf, -inf, -inf],
    [inf, 0, 1], [inf, inf, -inf], [1, nan, 2],
])  # fmt: skip
# SciPy 1.16 gives NaN as the sign of an infinite sum.
SIGNED_ROWS = ROWS if has("scipy", "1.17") else ROWS[~np.isposinf(ROWS).any(1)]


def check(call, *arrays, paths=THREE_PATHS, **tolerance):
    """Hold `call(special, *arrays)` against `call(scipy.special, *arrays)`."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        expected = call(scipy.special, *arrays)
    for name in paths:
        assert_same(PATHS[name](lambda *xs: call(special, *xs), *arrays), expected, label=name, **tolerance)


@dtypes
@functions
def test_accuracy_with_tails_and_edges(function, dtype):
    assert_accurate(getattr(special, function.name), Reference(function, dtype, 40), THREE_PATHS, ulps=8)


BY_NAME = {function.name: function for function in FURTHER}
AKIN_TO_OTHERS = "gammaincc betaincc y0 k0 k0e k1e i0e chdtr chdtrc fdtr fdtrc stdtr"


@pytest.mark.parametrize("name", with_slow(BY_NAME, AKIN_TO_OTHERS))
def test_accuracy_of_further_functions(name):
    function = BY_NAME[name]
    reference, subject = Reference(function, np.dtype("f8"), 12), getattr(special, function.name)
    for path in "jit", "onnx":
        (results,) = PATHS[path](lambda *arrays: subject(*arrays), *reference.operands)
        assert reference.errors(results).max() <= function.ulps, path


EDGES = [0, -0.0, 0.5, 1, 2, 3, 40.5, -1, -3, -2.5, inf, -inf, nan]
OF_DISTRIBUTIONS = "log_expit log1p expm1 xlog1py entr rel_entr chdtr chdtrc fdtr fdtrc stdtr".split()


@pytest.mark.parametrize("name", with_slow([*BY_NAME, *OF_DISTRIBUTIONS], AKIN_TO_OTHERS))
def test_scipys_own_ufunc_at_the_edges(name):
    ufunc = getattr(scipy.special, name)
    operands = np.array(list(itertools.product(EDGES, repeat=ufunc.nin))).T
    np.testing.assert_allclose(ufunc(*map(ox.asarray, operands)), ufunc(*operands), rtol=1e-12, strict=True)


def test_factorials_are_exact():
    check(lambda module, n: module.gamma(n), np.arange(1, 24), ulps=0)


@slow
def test_further_functions_keep_float32_and_broadcast():
    def call(module, a, x):
        return module.gamma(x), module.j1(x), module.gammaincc(a, x), module.betainc(a, 2.0, x / 4)

    a, x = np.array([[0.25], [50]]), np.array([0.5, 1, 3])
    expected = [result.astype("f4") for result in call(scipy.special, a, x)]
    for path in "symbolic", "onnx_symbolic":
        assert_same(PATHS[path](lambda *xs: call(special, *xs), a.astype("f4"), x.astype("f4")), expected)


@pytest.mark.parametrize(("kind", "k"), [("real", 0), slow_case("real", -1), slow_case("complex", 0)])
def test_lambertw(kind, k):
    rng = np.random.default_rng(0)
    z = np.r_[rng.normal(size=300) * 10 ** rng.uniform(-3, 3, 300), 0, 1e-300, -1e-300, 1e308, inf, -0.3678]
    z = z[:-2] * np.exp(1j * rng.uniform(-4, 4, len(z) - 2)) if kind == "complex" else z
    check(lambda module, z: module.lambertw(z, k, 1e-15), z, paths=["jit", "onnx"], ulps=100)


@functions
@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "i8", "f2"])
def test_other_dtypes(function, dtype):
    operands = [np.array([0, 1, 3], dtype)] * function.model.nin
    check(lambda module, *xs: getattr(module, function.name)(*xs), *operands, paths=["onnx"], ulps=8)


@pytest.mark.parametrize("y", [2.0, np.float32(2), np.array([[2], [3]], "i1")], ids=repr)
def test_xlogy_promotes_and_broadcasts(y):
    check(lambda module, x: module.xlogy(x, y), np.array([0, 1.5, -2], "f4"))


def test_constants_fold():
    check(lambda module, x: x + module.ndtri(0.975) + module.gammaln(5), np.zeros(2))


def test_out():
    out = np.zeros(3)
    assert special.expit(np.zeros(3), out=out) is out
    assert_same(out, np.full(3, 0.5), ulps=0)


@pytest.mark.parametrize("name", ["erf", "logsumexp"])
def test_complex_is_refused(name):
    with pytest.raises(TypeError, match="real numbers only"):
        getattr(special, name)(ox.asarray([1j]))


@dtypes
@pytest.mark.parametrize("name", ["softmax", "log_softmax", "logsumexp"])
def test_normalisers_at_the_edges(name, dtype):
    check(lambda module, x: getattr(module, name)(x, axis=1), ROWS.astype(dtype), paths=PATHS)


@pytest.mark.parametrize("axis", [None, 0, -1, (0, 2)])
def test_axes(axis):
    def call(module, x):
        return module.softmax(x, axis), module.log_softmax(x, axis), module.logsumexp(x, axis, keepdims=True)

    check(call, np.random.default_rng(0).normal(size=(3, 4, 5)), ulps=8, scaled=True)


def test_softmax_of_unsigned_integers_does_not_wrap():
    assert_same(special.softmax(np.array([1, 2, 3], "u4")), scipy.special.softmax([1.0, 2.0, 3.0]))


@pytest.mark.parametrize("path", THREE_PATHS)
def test_logsumexp_with_weights(path):
    def with_and_without_sign(a, b):
        return special.logsumexp(a, -1, b, return_sign=True), special.logsumexp(a, -1, b)

    weights = np.array([[1, 2, 0.5], [1, -9, 1], [0, 1, 1], [0, 0, 0], [1, 0, -1]])[:, None]
    magnitude, sign = scipy.special.logsumexp(SIGNED_ROWS, -1, weights, return_sign=True)
    # Without the sign SciPy documents NaN for a negative sum, but returns -inf if that underflows.
    expected = magnitude, sign, np.where(sign < 0, nan, magnitude)
    assert_same(PATHS[path](with_and_without_sign, SIGNED_ROWS, weights), expected)


def test_logsumexp_sign_without_weights():
    check(lambda module, a: module.logsumexp(a, 1, return_sign=True), SIGNED_ROWS)


@pytest.mark.parametrize("a", [np.array(2.0), np.zeros(0), np.arange(3), np.ones(3, "f2")], ids=repr)
def test_logsumexp_shapes_and_dtypes(a):
    check(lambda module, a: (module.logsumexp(a), module.logsumexp(a, keepdims=True)), a)
