"""`onnx_array.linalg` against `numpy.linalg`, and the portable algorithms on hard matrices."""

import functools

import numpy as np
import onnx.printer
import onnxruntime as ort
import pytest
from scipy.linalg import hilbert
from scipy.optimize import linear_sum_assignment
from support.paths import PATHS, check, run_eager, run_jit, run_model
from support.versions import has

import onnx_array as ox

EPS = np.finfo(float).eps
CLOSE = {"ulps": 64, "scaled": True}
"""For well-conditioned problems, in which two stable algorithms differ by a few roundings per row."""
TWO_PATHS = ("eager", "onnx_symbolic")


def sample(*shape, dtype="f8", seed=0):
    real, imag = np.random.default_rng([seed, *shape]).normal(size=(2, *shape))
    kind = np.dtype(dtype).kind
    return np.asarray(real + 1j * imag if kind == "c" else real if kind == "f" else real * 4).astype(dtype)


def regular(*shape, dtype="f8"):
    """Well conditioned, but with the large elements away from the diagonal, so that pivoting matters."""
    return sample(*shape, dtype=dtype) + 12 * np.eye(*shape[-2:], dtype=dtype)[::-1]


def adjoint(a):
    return a.conj().swapaxes(-1, -2)


def test_has_every_name_of_numpy():
    assert sorted(ox.linalg.__all__) == sorted(np.linalg.__all__)
    assert ox.linalg.LinAlgError is np.linalg.LinAlgError


def test_numpy_dispatches_and_results_have_its_fields():
    a = regular(3, 3)
    a = a @ a.T
    for name in ("qr", "eigh", "eig", "svd", "slogdet"):
        ours = getattr(np.linalg, name)(ox.asarray(a))
        assert ours._fields == getattr(np.linalg, name)(a)._fields
        assert all(isinstance(x, ox.Tensor) for x in ours)


@pytest.mark.parametrize("dtype", ["f4", "f8", "c8", "c16", "i4"])
def test_square_systems(dtype):
    def f(xp, a, b, v):
        la = xp.linalg
        return la.solve(a, b), la.solve(a, v), la.inv(a), la.det(a), *la.slogdet(a)

    arrays = regular(2, 1, 4, 4, dtype=dtype), sample(3, 4, 2, dtype=dtype), sample(4, dtype="f4")
    check(f, *arrays, paths=PATHS if dtype == "f8" else TWO_PATHS, **CLOSE)


def test_determinants_that_are_zero_or_overflow():
    a = np.array([[[1.0, 2], [2, 4]], [[0, 0], [0, 0]], [[0, 1e300], [1e300, 0]], [[1e-300, 0], [0, 1e-300]]])
    check(lambda xp, a: (xp.linalg.det(a), *xp.linalg.slogdet(a)), a)


@pytest.mark.parametrize("dtype", ["f4", "f8", "c16"])
def test_cholesky_reads_one_triangle(dtype):
    a = sample(2, 5, 5, dtype=dtype) + 9 * np.eye(5, dtype=dtype)
    check(lambda xp, a: [xp.linalg.cholesky(a, upper=u) for u in (False, True)], a, paths=TWO_PATHS, **CLOSE)


@pytest.mark.parametrize("shape", [(2, 5, 3), (3, 5), (4, 4)])
@pytest.mark.parametrize("dtype", ["f8", "c8"])
def test_qr_has_lapacks_signs(shape, dtype):
    def f(xp, a):
        return [xp.linalg.qr(a, mode) for mode in ("reduced", "complete", "r", "raw")]

    check(f, sample(*shape, dtype=dtype), paths=TWO_PATHS, **CLOSE)


@pytest.mark.parametrize(("dtype", "triangle"), [("f8", "L"), ("f4", "u"), ("c16", "U")])
def test_eigh(dtype, triangle):
    def f(xp, a):
        values, vectors = xp.linalg.eigh(a, triangle)
        return values, vectors * vectors[..., :1, :].conj(), xp.linalg.eigvalsh(a, UPLO=triangle)

    check(f, sample(2, 5, 5, dtype=dtype), paths=TWO_PATHS, **CLOSE)


@pytest.mark.parametrize(("shape", "dtype"), [((2, 5, 3), "f8"), ((3, 5), "c16"), ((4, 4), "f4")])
def test_svd(shape, dtype):
    def f(xp, a):
        u, values, vh = xp.linalg.svd(a, full_matrices=False)
        return values, u * u[..., :1, :].conj(), u * values[..., None, :] @ vh, xp.linalg.svdvals(a)

    check(f, sample(*shape, dtype=dtype), paths=TWO_PATHS, **CLOSE)


def test_hermitian_svd():
    def f(xp, a):
        u, values, vh = xp.linalg.svd(a, hermitian=True)
        la = xp.linalg
        return values, u * values @ vh, la.pinv(a, hermitian=True), la.matrix_rank(a, hermitian=True)

    check(f, regular(4, 4, dtype="c16"), paths=TWO_PATHS, **CLOSE)


@pytest.mark.parametrize("path", TWO_PATHS)
@pytest.mark.parametrize("dtype", ["f8", "c8"])
def test_eig(dtype, path):
    a = sample(3, 6, 6, dtype=dtype)
    values, vectors, alone = PATHS[path](lambda a: (*ox.linalg.eig(a), ox.linalg.eigvals(a)), a)
    assert values.dtype == vectors.dtype == alone.dtype == np.result_type(dtype, "c8")
    tolerance = 64 * np.finfo(dtype).eps
    np.testing.assert_allclose(a @ vectors, vectors * values[:, None], atol=tolerance)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=tolerance)
    for got in (values, alone):
        np.testing.assert_allclose(np.sort(got), np.sort(np.linalg.eigvals(a)), atol=tolerance)


def test_eigenvalues_are_complex_even_if_real():
    assert ox.linalg.eigvals(np.eye(2, dtype="f4")).dtype == np.complex64


def test_rank_and_pseudo_inverse():
    def f(xp, a, levels):
        la = xp.linalg
        ranks = la.matrix_rank(a), la.matrix_rank(a, tol=4.0), la.matrix_rank(a, rtol=levels)
        return *ranks, la.pinv(a, rtol=None), la.pinv(a, levels), la.pinv(a[..., :2])

    check(f, regular(2, 5, 2) @ regular(2, 4) / 50, np.array([1e-9, 0.999]), paths=TWO_PATHS, **CLOSE)
    assert [int(ox.linalg.matrix_rank(v)) for v in ([0.0, 0.0], [0, 3])] == [0, 1]


@pytest.mark.parametrize(
    ("a", "b", "rcond"),
    [
        (regular(6, 3), sample(6), None),
        (regular(6, 3, dtype="f4"), sample(6, 2, dtype="c8"), -1),
        (regular(3, 6), sample(3, 2), None),
        (sample(6, 2) @ sample(2, 4), sample(6), 1e-9),
    ],
    ids=["tall", "mixed", "wide", "deficient"],
)
def test_lstsq(a, b, rcond):
    check(lambda xp, a, b: xp.linalg.lstsq(a, b, rcond), a, b, paths=(*TWO_PATHS, "jit"), **CLOSE)


@pytest.mark.parametrize("dtype", ["f4", "c16", "i2"])
def test_norms(dtype):
    def f(xp, x):
        la, orders = xp.linalg, (None, 1, -1, 2, -2, np.inf, -np.inf)
        return [
            *(la.norm(x, order, 1) for order in (*orders, 0, 3, 0.5)),
            *(la.norm(x, order, (2, 0), True) for order in (*orders, "fro", "nuc")),
            la.norm(x, keepdims=True),
            la.norm(x[0, 0], 2),
            la.vector_norm(x, axis=(2, 0), keepdims=True, ord=3),
            la.vector_norm(x),
            la.matrix_norm(x, ord=1),
            la.matrix_norm(x, keepdims=True),
        ]

    check(f, sample(2, 3, 4, dtype=dtype), paths=TWO_PATHS, ulps=16)


def test_cond():
    a = np.concatenate([regular(2, 3, 3), np.zeros((1, 3, 3))])
    orders = (None, -2, 1, -1, np.inf, "fro")
    check(lambda xp, a: [xp.linalg.cond(a, order) for order in orders], a, paths=TWO_PATHS, **CLOSE)


@pytest.mark.parametrize("dtype", ["f8", "i8"])
def test_matrix_power(dtype):
    a = regular(2, 3, 3, dtype=dtype)
    check(
        lambda xp, a: [xp.linalg.matrix_power(a, n) for n in (0, 1, 2, 11, -3)], a, paths=TWO_PATHS, **CLOSE
    )


def test_tensor_systems():
    def f(xp, a, b):
        la = xp.linalg
        return (
            la.tensorinv(a, ind=2),
            la.tensorsolve(a, b),
            la.tensorsolve(xp.moveaxis(a, 2, 0), b, axes=(0,)),
        )

    check(f, regular(6, 6).reshape(2, 3, 6), sample(2, 3), **CLOSE)


def test_products():
    def f(xp, a, b, v):
        la = xp.linalg
        chains = la.multi_dot([a[0], b, b.T, b]), la.multi_dot([v, b, b.T, v]), la.multi_dot([v, b])
        diagonals = la.diagonal(a, offset=-1), la.trace(a, offset=1, dtype="f4")
        return *chains, *diagonals, la.cross(a, v), la.outer(v, b[0]), la.tensordot(a, b, axes=1)

    check(f, sample(2, 4, 3), sample(3, 5), sample(3), **CLOSE)


def test_multi_dot_takes_the_cheap_order():
    ends = np.ones((2, 10**6), "i1")  # left to right would make a matrix of 10**12 elements
    assert ox.linalg.multi_dot([ends.T, ends, ends.T]).shape == (10**6, 2)


@pytest.mark.parametrize("shape", [(0, 0), (0, 3, 3), (2, 0, 0)])
@pytest.mark.parametrize("dtype", ["f8", "c16"])
def test_empty_square_matrices(shape, dtype):
    def f(xp, a):
        la = xp.linalg
        eig = [x.astype("c16") for x in la.eig(a)]
        return la.inv(a), la.det(a), la.slogdet(a), la.cholesky(a), la.eigh(a), eig, la.matrix_power(a, -2)

    check(f, np.zeros(shape, dtype), paths=("eager", "onnx"))


@pytest.mark.parametrize("shape", [(0, 3), (3, 0)])
def test_empty_rectangular_matrices(shape):
    def f(xp, a):
        la = xp.linalg
        fit = la.lstsq(a, xp.zeros(shape[0]))
        measures = (la.matrix_rank(a), la.norm(a, 2)) if has("numpy", "2.4.5") else ()  # earlier ones raise
        return la.qr(a, "complete"), la.svd(a), la.pinv(a), fit, measures

    check(f, np.zeros(shape), paths=("eager", "onnx"))


def with_corner(value):
    a = np.eye(3) + 0.1
    a[2, 0] = value
    return a


@pytest.mark.parametrize(
    ("name", "a", "message"),
    [
        ("inv", np.array([np.eye(2), [[1, 2], [2, 4]]]), "Singular matrix"),
        ("cholesky", np.array([[1.0, 2], [2, 1]]), "not positive definite"),
        ("svdvals", with_corner(np.nan), "SVD did not converge"),
        ("eigvalsh", with_corner(np.nan), "did not converge"),
        ("eigvals", with_corner(np.inf), "must not contain infs or NaNs"),
    ],
)
def test_bad_values_fail_the_run(name, a, message):
    function = getattr(ox.linalg, name)
    for run in (lambda _, a: getattr(np.linalg, name)(a), run_eager, run_jit):
        with pytest.raises(np.linalg.LinAlgError, match=message):
            run(lambda a: function(a), a)
    with pytest.raises(Exception, match="ONNXRuntimeError"):
        run_model(ox.export(lambda a: function(a), a, verify=False), a)


def test_values_that_are_not_finite_propagate():
    def f(xp, nan, inf):
        la = xp.linalg
        return la.inv(nan), la.det(nan), la.cholesky(nan), la.cond(inf)

    check(f, with_corner(np.nan), with_corner(np.inf), paths=TWO_PATHS, **CLOSE)
    for run in (run_eager, run_jit):  # NumPy gives NaN or raises, by the version of its LAPACK
        assert np.isnan(run(lambda a: np.linalg.svdvals(a), with_corner(np.inf))).all()


@pytest.mark.parametrize(
    "call",
    [
        lambda la: la.inv(np.ones(3)),
        lambda la: la.det(np.ones((2, 3))),
        lambda la: la.inv(np.eye(2, dtype="f2")),
        lambda la: la.solve(np.eye(2), np.ones(3)),
        lambda la: la.qr(np.eye(2), "thin"),
        lambda la: la.eigh(np.eye(2), "X"),
        lambda la: la.lstsq(np.eye(2), np.ones(3)),
        lambda la: la.pinv(np.eye(2), 0.1, rtol=0.1),
        lambda la: la.matrix_rank(np.eye(2), 0.1, rtol=0.1),
        lambda la: la.matrix_power(np.eye(2), 1.5),
        lambda la: la.matrix_power(np.ones((2, 3)), 1),
        lambda la: la.norm(np.ones(2), "fro"),
        lambda la: la.norm(np.eye(2), 3),
        lambda la: la.norm(np.eye(2), axis=(0, -2)),
        lambda la: la.cond(np.ones((0, 0))),
        lambda la: la.cross(np.ones(2), np.ones(2)),
        lambda la: la.outer(np.eye(2), np.ones(2)),
        lambda la: la.tensorsolve(np.ones((2, 3)), np.ones(2)),
        lambda la: la.multi_dot([np.eye(2)]),
    ],
)
def test_bad_arguments_raise_as_in_numpy(call):
    with pytest.raises((ValueError, TypeError)) as expected:
        call(np.linalg)
    with pytest.raises(expected.type):
        call(ox.linalg)


@pytest.mark.parametrize("dtype", ["f4", "c16"])
def test_in_process_results_are_numpys_to_the_bit(dtype):
    def f(xp, a):
        la = xp.linalg
        eig = [x.astype("c16") for x in la.eig(a)]
        return la.inv(a), la.det(a), la.slogdet(a), la.cholesky(a), la.qr(a), la.eigh(a), la.svd(a), eig

    check(f, sample(2, 5, 5, dtype=dtype) + 9 * np.eye(5, dtype=dtype), paths=("eager", "symbolic"), ulps=0)


def test_inside_a_loop():
    def inverse_iteration(a, v):
        return ox.fori_loop(0, 3, lambda _, v: ox.linalg.solve(a, v), v)

    a, v = regular(4, 4), sample(4)
    for path in ("jit", "onnx_symbolic"):
        (got,) = PATHS[path](inverse_iteration, a, v)
        np.testing.assert_allclose(np.linalg.matrix_power(a, 3) @ got, v, atol=64 * EPS)


# The portable algorithms: one exported model each, for all sizes and for stacks that mix all kinds.


@functools.cache
def exported(name, dtype):
    def factors(a):
        results = ox.linalg.qr(a, "complete") if name == "qr" else getattr(ox.linalg, name)(a)
        return [x.astype("c16") for x in (results if isinstance(results, tuple) else [results])]

    columns = "m" if name in ("qr", "svd") else "n"
    model = ox.export(factors, ox.Spec(("count", "n", columns), dtype))
    session = ort.InferenceSession(model.SerializeToString())

    def run(a):
        a = np.stack([a.real, a.imag], -1) if a.dtype.kind == "c" else a
        return [pairs.view("c16")[..., 0] for pairs in session.run(None, {"a": a})]

    return run


def hard_matrices(n, dtype):
    random, shift, grades = sample(n, n, dtype=dtype), np.eye(n, k=1), np.logspace(0, -12, n)
    q = np.linalg.qr(random).Q
    kinds = [
        *(random, random * 2.0**1000, random * 2.0**-1000, np.zeros((n, n)), np.ones((n, n)), q),
        *(hilbert(n), random[:, : n // 2] @ random[: n // 2], grades[:, None] * random * grades),
        *(shift + 2 * np.eye(n), shift.T, q @ shift @ adjoint(q), shift - shift.T, np.roll(np.eye(n), 1, 0)),
        q * (np.arange(n) % 2 + 1) @ adjoint(q),
    ]
    return np.array(kinds, dtype)


def assert_backward_stable(product, a, *unitary):
    tolerance = 8 * max(a.shape[1:]) * EPS
    assert (abs(product - a) <= tolerance * abs(a).max((1, 2), keepdims=True, initial=0)).all()
    for q in unitary:
        assert (abs(adjoint(q) @ q - np.eye(q.shape[-1])) <= tolerance).all()


hard_cases = pytest.mark.parametrize(
    ("n", "dtype"), [(n, d) for d in ("f8", "c16") for n in (0, 1, 2, 5, 16)]
)


@hard_cases
def test_portable_qr_and_svd(n, dtype):
    square = hard_matrices(n, dtype)
    for a in (square, square[:, : n // 2], square[:, :, : n // 2]):
        q, r = exported("qr", dtype)(a)
        assert_backward_stable(q @ np.triu(r), a, q)
        u, values, vh = exported("svd", dtype)(a)
        k = min(a.shape[1:])
        assert_backward_stable(u[..., :k] * values[:, None] @ vh[:, :k], a, u, vh)
        assert_backward_stable(values[:, None], np.linalg.svdvals(a)[:, None])


@hard_cases
def test_portable_eigh(n, dtype):
    a = hard_matrices(n, dtype)
    a = a + adjoint(a)
    values, vectors = exported("eigh", dtype)(a)
    assert_backward_stable(vectors * values[:, None] @ adjoint(vectors), a, vectors)
    assert_backward_stable(values[:, None], np.linalg.eigvalsh(a)[:, None])


@hard_cases
def test_portable_eig(n, dtype):
    a = hard_matrices(n, dtype)
    values, vectors = exported("eig", dtype)(a)
    assert_backward_stable(a + (a @ vectors - vectors * values[:, None]), a)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=4 * EPS)
    if dtype == "f8":
        np.testing.assert_array_equal(np.sort(values), np.sort(values.conj()))


@pytest.mark.parametrize("n", [3, 40])
def test_portable_eig_balances(n):
    """A diagonal similarity leaves the eigenvalues, and a triangle of any orientation shows them exactly."""
    a, grades = sample(n, n), 2.0 ** np.linspace(0, 80, n).round()
    (graded, triangular), _ = exported("eig", "f8")(np.array([grades[:, None] * a / grades, np.tril(a)]))
    distances = abs(graded[:, None] - np.linalg.eigvals(a))
    assert distances[linear_sum_assignment(distances)].max() < 8 * n * EPS * np.linalg.norm(a, 2)
    np.testing.assert_array_equal(np.sort(triangular), np.sort(np.diag(a)))


def test_portable_eig_across_the_range_of_exponents():
    elements = [0, 1, -1, 5e-324, 1e-160, 1e160, 1e300, 2.2e-16]
    a = np.random.default_rng(0).choice(elements, (300, 5, 5))
    values, _ = exported("eig", "f8")(a)
    assert_backward_stable(values.sum(1)[:, None, None] - np.linalg.trace(a)[:, None, None] + a, a)


def test_portable_eigh_ignores_an_imaginary_diagonal():
    a = np.array([[[1e200j, 0], [1e-200, 0]]])
    np.testing.assert_allclose(exported("eigh", "c16")(a)[0], np.linalg.eigvalsh(a), rtol=4 * EPS)


@pytest.mark.parametrize("n", [1, 7, 12, 100])
def test_portable_inverse_is_backward_stable(n):
    a = np.array([sample(n, n), hilbert(n), sample(n, n) * 2.0**500])
    (x,) = exported("inv", "f8")(a)
    sizes = np.linalg.matrix_norm(a, ord=1) * np.linalg.matrix_norm(x, ord=1)
    assert (np.linalg.matrix_norm(a @ x - np.eye(n), ord=1) <= 2 * EPS * sizes).all()


def test_model_does_not_grow_with_the_matrix():
    """Short vectors are folded into constants and get other operators, so both sizes are beyond that."""
    small, large = (ox.export(lambda a: ox.linalg.eigh(a), ox.Spec((n, n), "f8")) for n in (5000, 9000))
    assert len(onnx.printer.to_text(large).splitlines()) == len(onnx.printer.to_text(small).splitlines())
    assert [x.dims for x in large.graph.initializer] == [x.dims for x in small.graph.initializer]
