"""The calls into NumPy in which there is no tensor to dispatch on."""

import numpy as np
import pytest
from numpy.polynomial import Chebyshev, Polynomial, chebyshev, hermite_e, legendre, polynomial
from support.paths import PATHS, assert_same

import onnx_array as ox

X = np.linspace(-1, 2, 6).reshape(2, 3)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: (np.float64(x[0, 0]), np.int32(x), x.dtype.type(x.sum()), np.require(x, "f4", "C")),
        lambda x: np.array(x, copy=np._CopyMode.IF_NEEDED),
        lambda x: (
            np.logical_or.reduce((x > 1, x < 0)),
            np.add.accumulate([x, x]),
            np.multiply.outer([x[0]], [1, 2]),
        ),
        lambda x: (np.maximum.reduce([x, -x], axis=0), np.add.reduceat([x, x, x], [0, 2])),
        lambda x: np.vectorize(lambda a, b: (a * b + 1, a > b))(x.astype("f4"), x[0]),
        lambda x: np.vectorize(lambda a, c: a * c[1], excluded=["c"], otypes=[int])(x, c=[1, 2]),
        lambda x: np.vectorize(lambda row, w: row @ w, signature="(n),(n)->()")(x, x[0]),
        lambda x: (polynomial.polyval(x, [1, 2, 3]), polynomial.polyval(0.5, x), polynomial.polyvander(x, 3)),
        lambda x: (
            chebyshev.chebval(x, x[0]),
            legendre.legval(x, [1, 2, 3, 4]),
            hermite_e.hermeval(x, [0, 0, 1]),
        ),
        lambda x: (polynomial.polyval2d(x, x, x), chebyshev.chebder(x.ravel()), polynomial.polyint(x[0])),
        lambda x: (Polynomial([1, 2, 3])(x), Chebyshev([1, 2, 3], domain=[0, 4])(x)),
        lambda x: Polynomial(x[0])(x),
        lambda x: (polynomial.polymul(x[0], x[1]), polynomial.polyadd(x[0], [1])),
    ],
)
def test_as_numpy(function):
    for path in "jit", "onnx":
        assert_same(PATHS[path](function, X), function(X), ulps=64, scaled=True)


def test_a_count_has_the_type_that_the_installed_numpy_gives_it():
    def scaled(x):
        count = np.count_nonzero(x > 0)
        return x * count, x / np.count_nonzero(x, axis=-1), isinstance(count, int)

    x = np.array([[1, -2, 3], [4, 0, -1]], np.float32)
    assert_same(ox.jit(scaled)(x[0]), scaled(x[0]))
    assert_same(ox.vmap(lambda row: scaled(row)[0])(x), np.stack([scaled(row)[0] for row in x]))
