"""Products, factorisations and Fourier transforms."""

import numpy as np
import pytest
from support.paths import assert_same, check

import onnx_array as ox
from onnx_array.runtime import numpy_loops
from onnx_array.runtime.cores import physical_cores

FUSED = ("jit", "symbolic")


def normal(*shape, dtype="f8"):
    x = np.random.default_rng(sum(shape)).normal(size=(*shape, 2))
    return (x[..., 0] + 1j * x[..., 1] if np.dtype(dtype).kind == "c" else x[..., 0] * 4).astype(dtype)


def test_this_numpy_has_every_loop():
    assert numpy_loops.are_available()


def test_without_numpys_loops_the_answers_are_the_same(monkeypatch):
    monkeypatch.setattr(numpy_loops, "are_available", lambda: False)

    def function(a):
        return np.sort(a), np.linalg.inv(a), np.fft.rfft(a), a @ a, np.searchsorted(np.sort(a[0]), a)

    jitted = ox.jit(function)
    assert_same(jitted(normal(40, 40)), function(normal(40, 40)), ulps=64, scaled=True)
    assert "TopK" in jitted.explain() and "LAPACK" not in jitted.explain()


@pytest.mark.parametrize(
    ("left", "right", "dtype"),
    [
        ((263, 300), (300, 77), "f8"),
        ((7, 70), (70, 531), "f4"),
        ((3, 1, 33, 20), (5, 20, 17), "f8"),
        ((50, 41), (41, 35), "i1"),
        ((50, 41), (41, 35), "i8"),
        ((301, 1100), (1100,), "f4"),
        ((301,), (301, 205), "f8"),
        ((40_003,), (40_003,), "f4"),
    ],
)
def test_products(left, right, dtype):
    a, b = normal(*left, dtype=dtype), normal(*right, dtype=dtype)
    check(lambda xp, a, b: a @ b, a, b, paths=FUSED, ulps=16, scaled=True)
    a, b = (x.mT.copy() if x.ndim > 1 else x for x in (a, b))
    turned = lambda x: x.mT if x.ndim > 1 else x  # noqa: E731
    check(lambda xp, a, b: turned(a) @ turned(b), a, b, paths=["jit"], ulps=16, scaled=True)


def test_one_kernel_multiplies_at_every_size_even_the_empty():
    product = ox.jit(lambda a, b: a @ b, dynamic=True)
    for rows, depth, columns in [(40, 50, 60), (2, 0, 3), (0, 4, 3), (5, 4, 0), (6, 257, 8), (259, 3, 67)]:
        a, b = normal(rows, depth), normal(depth, columns)
        assert_same(product(a, b), a @ b, ulps=16, scaled=True)
    with pytest.raises(ValueError, match=r"not aligned|do not agree"):
        product(normal(40, 50), normal(49, 60))


def test_a_product_keeps_an_infinity_to_its_row_and_column_on_any_threads():
    a, b = normal(61, 300), normal(300, 131)
    a[60, 3], b[5, 130] = np.inf, np.nan
    check(lambda xp, a, b: a @ b, a, b, paths=["jit"], ulps=16, scaled=True)
    with ox.config(threads=1):
        alone = ox.jit(np.matmul)(a, b)
    with ox.config(threads=3):
        np.testing.assert_array_equal(ox.jit(np.matmul)(a, b), alone)


def test_a_matrix_times_its_transpose_goes_to_blas():
    x, gram = normal(300, 100), ox.jit(lambda x: x.T @ x)
    with ox.config(threads=physical_cores()):
        np.testing.assert_array_equal(gram(x), x.T @ x)
    assert "matmul(BLAS)" in gram.explain()


@pytest.mark.skipif(physical_cores() < 2, reason="needs two cores")
def test_blas_is_not_called_where_threads_are_limited():
    x, gram = normal(300, 100), ox.jit(lambda x: x.T @ x)
    with ox.config(threads=1):
        product = gram(x)
    assert_same(product, x.T @ x, ulps=16, scaled=True)
    assert (product == product.T).all() and "BLAS" not in gram.explain()


def test_a_long_sum_of_squares_is_as_accurate_as_numpys():
    x, length = np.full((1000, 1001), 0.1, "f4"), ox.jit(lambda x: (x * x).sum())
    exact = (x * x).sum(dtype="f8")
    assert abs(length(x) - exact) <= max(abs((x * x).sum() - exact), np.spacing(np.float32(exact)))
    assert "dot" in length.explain()


@pytest.mark.parametrize("rank", [4, 3])
def test_least_squares_with_many_rows(rank):
    a, b = normal(2000, rank) @ normal(rank, 4), normal(2000, 2)
    check(lambda xp, a, b: xp.linalg.lstsq(a, b), a, b, paths=["jit"], ulps=256, scaled=True)


def factors(xp, a, b):
    definite = a @ a.mT + xp.eye(a.shape[-1])
    la = xp.linalg
    return la.solve(a, b), la.inv(a), la.det(a), *la.slogdet(a), la.cholesky(definite, upper=b.shape[-1] == 1)


@pytest.mark.parametrize(("order", "width"), [(1, 1), (2, 3), (3, 1), (8, 5), (9, 2)])
def test_small_systems(order, width):
    a = np.linalg.qr(normal(3000, order, order)).Q * np.arange(1, order + 1)
    check(factors, a, normal(3000, order, width), paths=["jit"], ulps=128, scaled=True)


def test_a_doubtful_matrix_gets_lapacks_answer_or_error():
    inverse, determinant, factor = map(ox.jit, (np.linalg.inv, np.linalg.det, np.linalg.cholesky))
    rng = np.random.default_rng(0)
    singular = [rng.integers(-9, 9, (3, 2)) @ rng.integers(-9, 9, (2, 3)) / 10 for _ in range(60)]
    extreme = [np.diag([x, 1, 1]) for x in (np.nan, np.inf, 1e-300, 0)] + [
        np.eye(3) * x for x in (1e200, 1e-200)
    ]
    outcomes = set()
    with np.errstate(all="ignore"):
        for a in (*singular, *extreme):
            for ours, theirs, x in (
                (inverse, np.linalg.inv, a),
                (determinant, np.linalg.det, a),
                (factor, np.linalg.cholesky, a @ a.T if any(a is b for b in singular) else -a),
            ):
                try:
                    expected = theirs(x)
                except np.linalg.LinAlgError as error:
                    outcomes.add((theirs, "error"))
                    with pytest.raises(np.linalg.LinAlgError, match=str(error)):
                        ours(x)
                else:
                    outcomes.add((theirs, "answer"))
                    np.testing.assert_array_equal(ours(x), expected)
    assert len(outcomes) == 5 and "solve(inlined or LAPACK)" in inverse.explain()


def test_one_singular_matrix_in_a_large_stack_is_reported():
    for order in (3, 10):
        stack = np.tile(np.eye(order), (4000, 1, 1))
        stack[3777, 1] = 0
        with pytest.raises(np.linalg.LinAlgError, match=r"Singular matrix.*test_algebra.py"):
            ox.jit(lambda a: np.linalg.inv(a))(stack)


@pytest.mark.parametrize("dtype", ["f8", "c16"])
@pytest.mark.parametrize("shape", [(200, 5, 3), (1, 3, 5)])
def test_factorisations_are_numpys_own(shape, dtype):
    def function(xp, a):
        la, square = xp.linalg, a[:, :3, :3]
        qrs = [la.qr(a, mode) for mode in ("reduced", "complete", "r", "raw")]
        return qrs, la.svd(a), la.svd(a, False), la.svdvals(a), la.eigh(square, "U"), la.eigvalsh(square)

    check(function, normal(*shape, dtype=dtype), paths=FUSED if dtype == "f8" else ["jit"], ulps=1)


@pytest.mark.parametrize("norm", [None, "ortho"])
def test_long_transforms_at_lengths_that_split_or_not(norm):
    def function(x, z):
        fft, n = np.fft, len(x)
        return (
            fft.fft(z, norm=norm),
            fft.ifft(z, norm=norm),
            fft.rfft(x, norm=norm),
            fft.irfft(z, n, norm=norm),
        )

    jitted = ox.jit(function, dynamic=True)
    for length in (16384, 10_000, 2 * 17 * 19, 4099, 4098, 3**8, 2, 1):
        x, z = normal(length), normal(length, dtype="c16")
        assert_same(jitted(x, z), function(x, z), ulps=8, scaled=True)
    x, z = normal(4096), normal(4096, dtype="c16")
    x[5], z[7] = np.inf, np.inf
    with np.errstate(all="ignore"):
        for got, expected in zip(jitted(x, z), function(x, z)):
            np.testing.assert_array_equal(np.isnan(got), np.isnan(expected))
    assert "rfft(pocketfft)" in jitted.explain()


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_transforms_along_each_axis(dtype):
    def function(xp, x):
        return (
            xp.fft.fftn(x),
            xp.fft.irfftn(xp.fft.rfftn(x, (9, 50), (2, 0)), (9, 50), (2, 0)),
            xp.fft.hfft(x, axis=1),
        )

    check(function, normal(50, 37, 21, dtype=dtype), paths=FUSED, ulps=16, scaled=True)
