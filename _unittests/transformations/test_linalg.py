"""Derivatives of linear algebra and of Fourier transforms, against finite differences of NumPy's."""

import numpy as np
import pytest
from support.derivatives import check_derivatives, check_vmap, noise

import onnx_array as ox


def matrix(*shape, dtype="f8", seed=1):
    return noise(np.empty(shape, dtype), seed)


def adjoint(a):
    return a.conj().mT


def positive(a):
    """Positive definite, whichever triangle is read, but with triangles that differ."""
    return 0.3 * a + np.diag(np.arange(3.0, 3 + a.shape[-1]))


def projector(vectors):
    """It does not depend on the vectors' signs or phases."""
    return vectors @ adjoint(vectors)


def eigh(a, triangle):
    values, vectors = np.linalg.eigh(a, triangle)
    return values, projector(vectors[..., :1])


def eig(a):
    values, vectors = np.linalg.eig(a)
    return (vectors * np.tanh(values / 4)) @ np.linalg.inv(vectors), abs(vectors).sum(-1)


def svd(a, full_matrices):
    u, values, vh = np.linalg.svd(a, full_matrices)
    k = values.shape[-1]
    return (
        values,
        u[..., :1] @ vh[..., :1, :],
        projector(u[..., k - 1 :]),
        projector(adjoint(vh)[..., k - 1 :]),
    )


def complete_qr(a):
    q, r = np.linalg.qr(a, "complete")
    return q[..., :2], projector(q[..., 2:]), r


SQUARE = {
    "solve": lambda a: np.linalg.solve(a, a[0].T[:, :2] ** 2),
    "inv": np.linalg.inv,
    "det": np.linalg.det,
    "slogdet": lambda a: tuple(np.linalg.slogdet(a)),
    "cholesky": lambda a: np.linalg.cholesky(positive(a)),
    "upper cholesky": lambda a: np.linalg.cholesky(positive(a), upper=True),
    "eigh": lambda a: eigh(a, "L"),
    "upper eigh": lambda a: eigh(a, "U"),
    "hermitian pinv": lambda a: np.linalg.pinv(a, hermitian=True),
    "eigvalsh": np.linalg.eigvalsh,
    "eig": lambda a: eig(a[0]),
    "eigvals": lambda a: (np.linalg.eigvals(a) ** 3).sum(-1).astype(complex),
}
OF_ANY_SHAPE = {
    "qr": lambda a: tuple(np.linalg.qr(a)),
    "r": lambda a: np.linalg.qr(a, "r"),
    "complete qr": complete_qr,
    "svd": lambda a: svd(a, False),
    "full svd": lambda a: svd(a, True),
    "svdvals": np.linalg.svdvals,
    "pinv": np.linalg.pinv,
    "lstsq": lambda a: np.linalg.lstsq(a[0], a[1, :, 0])[:2],
}


@pytest.mark.parametrize("dtype", ["f8", "c16"])
@pytest.mark.parametrize("name", SQUARE)
def test_square_matrices(name, dtype):
    check_derivatives(SQUARE[name], matrix(2, 3, 3, dtype=dtype))


@pytest.mark.parametrize(("shape", "dtype"), [((4, 2), "f8"), ((3, 3), "c16"), ((2, 4), "c16")])
@pytest.mark.parametrize("name", OF_ANY_SHAPE)
def test_matrices_of_any_shape(name, shape, dtype):
    check_derivatives(OF_ANY_SHAPE[name], matrix(2, *shape, dtype=dtype))


@pytest.mark.parametrize("name", ["solve", "det", "cholesky"])
def test_as_a_model_with_named_sizes(name):
    check_derivatives((SQUARE | OF_ANY_SHAPE)[name], matrix(2, 3, 3), paths=["onnx_symbolic"], order=1)


@pytest.mark.parametrize("name", ["det", "eigh", "pinv"])
def test_second_derivatives(name):
    check_derivatives((SQUARE | OF_ANY_SHAPE)[name], matrix(1, 3, 3), order=2)


@pytest.mark.parametrize("name", ["solve", "slogdet", "svd"])
def test_batches(name):
    check_vmap((SQUARE | OF_ANY_SHAPE)[name], *([matrix(2, 3, 3, seed=seed)] for seed in range(3)))


def test_a_singular_matrix_has_the_gradient_of_its_determinant():
    np.testing.assert_allclose(ox.grad(np.linalg.det)(np.array([[1.0, 2], [2, 4]])), [[4, -2], [-2, 1]])


@pytest.mark.parametrize("name", ["eigvalsh", "svdvals", "pinv", "lstsq"])
def test_repeated_values_do_no_harm_where_the_function_is_smooth(name):
    def function(a):
        result = (SQUARE | OF_ANY_SHAPE)[name](a)
        return result if name in ("pinv", "lstsq") else (result**2).sum(-1)

    check_derivatives(function, np.stack([np.eye(3), 2 * np.eye(3)]), order=1)


def test_partition_is_differentiated_in_the_order_that_it_gives():
    x, weights = matrix(2, 30000), np.arange(30000.0)
    values, pull_back = ox.vjp(lambda x: np.partition(x, 9000), x)
    np.testing.assert_array_equal(values, np.take_along_axis(x, pull_back(0 * x + weights)[0].argsort(), 1))


@pytest.mark.parametrize(
    "function",
    [np.fft.rfft, lambda x: np.fft.irfft(x + 1j * x**2), lambda x: np.fft.ifft2(np.fft.fft(x, 7) * x[:, :1])],
)
@pytest.mark.parametrize("path", ["jit", "onnx_symbolic"])
def test_fourier_transforms(function, path):
    check_derivatives(function, matrix(2, 6), paths=[path], order=1)
    if path == "jit":
        check_derivatives(function, matrix(2, 5))
        check_vmap(function, [matrix(2, 5)], [matrix(2, 5, seed=2)])
