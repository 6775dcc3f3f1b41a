"""`cdist` against SciPy."""

import numpy as np
import pytest
from scipy.spatial import distance
from support.paths import PATHS, assert_same

from onnx_array import cdist

metrics = pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cityblock", "chebyshev", "cosine"])


def check(a, b, metric, expected=None, paths=("eager", "jit", "onnx"), **tolerance):
    expected = distance.cdist(a, b, metric) if expected is None else expected
    for name in paths:
        assert_same(PATHS[name](lambda x, y: cdist(x, y, metric), a, b), expected, label=name, **tolerance)


@metrics
@pytest.mark.parametrize("dtype", ["f8", "f4", "u1"])
def test_like_scipy(metric, dtype):
    a, b = (np.random.default_rng(rows).uniform(0, 200, (rows, 7)).astype(dtype) for rows in (5, 19))
    check(a, b, metric, paths=PATHS, ulps=8, scaled=metric == "cosine")  # SciPy's 1 - cos cancels


@metrics
def test_nan_infinity_and_zero(metric):
    check(np.array([[np.nan, 1], [1, np.nan], [np.inf, 1], [0, 0]]), np.array([[3, 4], [np.inf, 1]]), metric)


@metrics
@pytest.mark.parametrize(("rows", "columns"), [(0, 3), (2, 0)])
def test_empty(metric, rows, columns):
    check(np.ones((rows, columns)), np.ones((4, columns)), metric)


@pytest.mark.parametrize(("dtype", "far"), [("f4", 1e4), ("f8", 1e15)])
def test_close_points_far_from_the_origin(dtype, far):
    points = np.array([[far, far], [far + 3, far - 4]], dtype)
    check(points, points, "euclidean", np.array([[0.0, 5], [5, 0]]), ulps=0)


def test_cosine_of_a_tiny_angle():
    check(np.array([[1.0, 0]]), np.array([[1, 1e-10], [2, 0]]), "cosine", np.array([[5e-21, 0]]))


@pytest.mark.parametrize(
    ("a", "metric", "error", "message"),
    [
        (np.ones(2), "euclidean", ValueError, "XA must be a 2-dimensional"),
        (np.ones((2, 1)), "euclidean", ValueError, "same number of columns"),
        (np.ones((2, 2)), "jaccard", ValueError, "unknown metric"),
        (np.ones((2, 2), complex), "euclidean", TypeError, "real numbers"),
    ],
)
def test_bad_arguments(a, metric, error, message):
    with pytest.raises(error, match=message):
        cdist(a, np.ones((3, 2)), metric)
