"""The polynomial functions against NumPy."""

import functools

import numpy as np
import pytest
from support.paths import PATHS, check, run_model

import onnx_array as ox

TWO_PATHS = ("eager", "onnx_symbolic")
DTYPES = ["i2", "f4", "f8", "c16"]


def sample(*shape, dtype="f8"):
    real, imag = np.random.default_rng(shape).uniform(1, 4, (2, *shape))
    return (real + 1j * imag if np.dtype(dtype).kind == "c" else real).astype(dtype)


@pytest.mark.parametrize("dtype", DTYPES)
def test_vander(dtype):
    def f(xp, x):
        return xp.vander(x), xp.vander(x, 3, increasing=True), xp.vander(x, 0), xp.vander(x[:0], 2)

    check(f, sample(5, dtype=dtype), paths=TWO_PATHS)


@pytest.mark.parametrize("length", [1, 4, 40])
@pytest.mark.parametrize("dtype", ["i2", "f4"])
def test_polyval(length, dtype):
    def f(xp, c, x):
        return xp.polyval(c, x), xp.polyval(c, 2), xp.polyval([1, 2.5], x), xp.polyval(c[:, None, None], x)

    check(f, sample(length, dtype=dtype), sample(2, 3, dtype=dtype))


@pytest.mark.parametrize("dtype", DTYPES)
def test_arithmetic_and_calculus(dtype):
    def f(xp, a, b):
        sums = xp.polyadd(a, b), xp.polysub(b, a), xp.polyadd(a, 2), xp.polymul(a, b)
        derivatives = [xp.polyder(a, m) for m in (0, 1, 2, 7)]
        integrals = xp.polyint(a), xp.polyint(a, 2, 3), xp.polyint(a, 2, k=b), xp.polyint(a, 0)
        return sums, derivatives, integrals

    check(f, sample(5, dtype=dtype), sample(3, dtype="f4"), paths=TWO_PATHS)


@pytest.mark.parametrize("a", [[0, 0, 2, 0], [0, 0], [3]])
def test_polymul_drops_leading_zeros(a):
    check(lambda xp, a, b: xp.polymul(a, b), np.array(a), np.array([0, 1, 5]), ulps=0)


@pytest.mark.parametrize(
    ("u", "v"),
    [([3.0, 5, 2, 7, 1], [2, 1, 4]), ([1, -3, 2], [1, -1]), ([1, 2], [1.0, 2, 3]), ([2j, 1, 4], [2.0])],
)
def test_polydiv(u, v):
    check(lambda xp, u, v: xp.polydiv(u, v), np.array(u), np.array(v))


@pytest.mark.parametrize("dtype", DTYPES)
def test_poly(dtype):
    check(lambda xp, x: xp.poly(x), sample(5, dtype=dtype), paths=TWO_PATHS, ulps=8)


def test_poly_of_conjugates_and_of_a_matrix():
    pairs = np.concatenate([sample(3, dtype="c16"), sample(3, dtype="c16").conj()])
    assert not np.asarray(ox.poly(pairs)).imag.any()
    check(lambda xp, x: xp.poly(x).real, pairs, paths=TWO_PATHS, ulps=8)
    check(lambda xp, a: xp.poly(a), sample(4, 4), paths=TWO_PATHS, ulps=64, scaled=True)
    assert float(ox.poly([])) == np.poly([])


@functools.cache
def roots_model():
    return ox.export(lambda c: ox.roots(c), ox.Spec(("n",), "f8"))


@pytest.mark.parametrize(
    "coefficients", [[1, -6, 11, -6], [0, 0, 2, 1, 3, 0, 0], [1, 0, 0, 0, 0, 2], [1, 1e9, 1], [5], [0, 0], []]
)
def test_roots(coefficients):
    c = np.array(coefficients, float)
    (pairs,) = run_model(roots_model(), c)
    expected = np.sort(np.roots(c).astype("c16"))
    for got in (np.asarray(ox.roots(c)), pairs.view("c16")[..., 0]):
        np.testing.assert_allclose(np.sort(got), expected, rtol=64 * np.finfo(float).eps, strict=True)
        np.testing.assert_array_equal(np.sort(got).imag == 0, expected.imag == 0)


@pytest.mark.parametrize(
    "options", [{}, {"full": True}, {"cov": True}, {"cov": "unscaled"}, {"rcond": 0.5}], ids=str
)
@pytest.mark.parametrize("columns", [(), (2,)])
def test_polyfit(options, columns):
    def f(xp, x, y, w):
        return xp.polyfit(x, y, 2, w=w, **options)

    paths = PATHS if options == {"full": True} and columns else ("eager",)
    check(
        f,
        np.linspace(-1, 1, 9),
        sample(9, *columns),
        sample(9)[::-1].copy(),
        paths=paths,
        ulps=64,
        scaled=True,
    )


@pytest.mark.parametrize(
    "call",
    [
        lambda xp: xp.vander(np.eye(2)),
        lambda xp: xp.polyder([1, 2], -1),
        lambda xp: xp.polyint([1, 2], 3, [1, 2]),
        lambda xp: xp.poly(np.ones((2, 3))),
        lambda xp: xp.roots(np.eye(2)),
        lambda xp: xp.polyfit([1, 2], [1, 2], -1),
        lambda xp: xp.polyfit([1, 2], [1, 2, 3], 1),
        lambda xp: xp.polyfit([1, 2], [1, 2], 1, cov=True),
    ],
)
def test_bad_arguments_raise_as_in_numpy(call):
    with pytest.raises((ValueError, TypeError)) as expected:
        call(np)
    with pytest.raises(expected.type):
        call(ox)
