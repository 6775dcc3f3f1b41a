"""Products and diagonals against NumPy."""

import numpy as np
import pytest
from support.paths import check, run_eager, run_jit

import onnx_array as ox

DTYPES = ["?", "i1", "u8", "f2", "f4", "c16"]
TWO_PATHS = ("eager", "onnx_symbolic")


def integers(*shapes, dtype="f8"):
    """Small whole numbers, whose sums of products are exact in any order."""
    rng, is_complex = np.random.default_rng(0), np.dtype(dtype).kind == "c"
    parts = (rng.integers(0, 9, (2, *shape)) for shape in shapes)
    return [np.asarray(real + 1j * imag if is_complex else real).astype(dtype) for real, imag in parts]


@pytest.mark.parametrize(
    ("name", "shapes"),
    [
        ("matmul", [(2, 1, 3, 4), (5, 4, 2)]),
        ("matmul", [(4,), (2, 4, 3)]),
        ("matmul", [(3, 0), (0, 2)]),
        ("dot", [(2, 3, 4), (5, 4, 2)]),
        ("dot", [(), (3,)]),
        ("inner", [(2, 3, 4), (5, 4)]),
        ("inner", [(3,), ()]),
        ("outer", [(2, 2), (3,)]),
        ("tensordot", [(2, 3, 4), (3, 4, 5)]),
        ("vdot", [(2, 3), (3, 2)]),
        ("vecdot", [(2, 1, 3), (4, 3)]),
        ("matvec", [(2, 1, 3, 4), (5, 4)]),
        ("vecmat", [(5, 3), (2, 1, 3, 4)]),
        ("kron", [(2, 3), (4, 2, 2)]),
        ("kron", [(), (2,)]),
        ("kron", [(0, 2), (3,)]),
        ("cross", [(2, 1, 3), (4, 3)]),
    ],
)
def test_shapes(name, shapes):
    check(lambda xp, a, b: getattr(xp, name)(a, b), *integers(*shapes))


@pytest.mark.parametrize("dtype", DTYPES)
def test_dtypes(dtype):
    def f(xp, a, v):
        names = ("matmul", "dot", "inner", "outer", "vecdot", "matvec", "kron")
        return *(getattr(xp, name)(a, v) for name in names), xp.vdot(a, a), xp.vecmat(v, a), xp.trace(a)

    check(f, *integers((6, 6), (6,), dtype=dtype), paths=TWO_PATHS, ulps=0)


def test_keywords():
    def f(xp, a, b):
        return [
            xp.tensordot(a, b, ([2, 0], [0, 1])),
            xp.tensordot(a, b, 0),
            xp.vecdot(a, a, axis=1, keepdims=True, dtype="f4"),
            xp.matvec(a, b.T, dtype="i8"),
            xp.cross(a, b, axisb=0, axisc=0),
            xp.cross(b, b[::-1], axis=0),
        ]

    check(f, *integers((2, 2, 3), (3, 2), dtype="i1"), ulps=0)


@pytest.mark.parametrize("lengths", [(2, 2), (2, 3), (3, 2)])
def test_cross_in_the_plane(lengths):
    a, b = integers(*((4, length) for length in lengths))
    if np.lib.NumpyVersion(np.__version__) < "2.5.0":  # which dropped this
        check(lambda xp, a, b: xp.cross(a, b), a, b, ulps=0)
    with pytest.warns(DeprecationWarning, match="2-dimensional"):
        result = ox.cross(a, b).numpy()
    in_space = np.cross(*(np.pad(x, [(0, 0), (0, 3 - x.shape[1])]) for x in (a, b)))
    np.testing.assert_array_equal(result, in_space[:, 2] if lengths == (2, 2) else in_space, strict=True)


@pytest.mark.parametrize("offset", [0, 1, -2, 7])
def test_diagonals(offset):
    def f(xp, x):
        views = xp.diagonal(x, offset), x.diagonal(offset, -1, 0), xp.diag(x[0], offset)
        traces = xp.trace(x, offset, 1, 2), x.trace(offset, dtype="f4")
        return *views, *traces, xp.diag(x[0, 0], offset), xp.diagflat(x[0], offset)

    check(f, *integers((3, 4, 2), dtype="i2"), ulps=0)


def test_diag_keeps_special_values_on_the_diagonal():
    check(lambda xp, v: xp.diag(v), np.array([np.inf, np.nan, -0.0]), ulps=0)


def test_diagonal_is_a_read_only_view():
    def follows(xp, a):
        a = a.copy()
        view = xp.diagonal(a)
        a[1, 1] = -1
        return view

    def writes(a):
        ox.diagonal(a)[0] = 1

    check(follows, np.eye(3), ulps=0)
    for run in (run_eager, run_jit):
        with pytest.raises(ValueError, match="read-only"):
            run(writes, np.eye(3))


@pytest.mark.parametrize(
    "call",
    [
        lambda xp: xp.inner(np.ones(2), np.ones(3)),
        lambda xp: xp.vdot(np.ones(1), np.ones(3)),
        lambda xp: xp.matvec(np.ones(2), np.ones(2)),
        lambda xp: xp.vecmat(np.ones(2), np.ones((3, 2))),
        lambda xp: xp.matmul(np.eye(2), np.eye(2), dtype="i8"),
        lambda xp: xp.cross(np.ones(4), np.ones(4)),
        lambda xp: xp.diagonal(np.ones(3)),
        lambda xp: xp.diagonal(np.eye(3), 0, 1, -1),
        lambda xp: xp.diag(np.ones((2, 2, 2))),
    ],
)
def test_bad_arguments_raise_as_in_numpy(call):
    with pytest.raises((ValueError, TypeError)) as expected:
        call(np)
    with pytest.raises(ValueError if issubclass(expected.type, ValueError) else TypeError):
        call(ox)
