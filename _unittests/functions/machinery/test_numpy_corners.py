"""Layouts, the rarer keywords of ufuncs, and calls that NumPy refuses."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from support.paths import PATHS, assert_same, check

import onnx_array as ox

X = np.arange(24.0).reshape(2, 3, 4)
QUICK = ("eager", "jit")
VIEWS = {
    "whole": lambda x: x,
    "computed": lambda x: x + 1,
    "transposed": lambda x: x.T,
    "permuted": lambda x: x.transpose(1, 0, 2),
    "stepped": lambda x: x[:, ::-1, ::2],
    "picked": lambda x: x[:, 1],
    "merged": lambda x: x.reshape(6, 4)[1:],
    "broadcast": lambda x: np.broadcast_to(x[0, 0], (3, 4)),
    "fortran": lambda x: np.copy(x, order="f"),
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_layout_and_orders(view):
    def function(xp, x):
        y = view(x)
        flags = y.flags.c_contiguous, y.flags["F_CONTIGUOUS"], y.flags.forc, y.flags["F"]
        orders = [y.ravel(order) for order in ("K", "a", b"F", None)]
        return xp.asarray([*y.strides, *flags]), y.flatten("k"), y.reshape(-1, 2, order="A"), *orders

    check(function, X, paths=(*QUICK, "symbolic"))


def test_an_unknown_layout_is_refused():
    with pytest.raises(ox.TracingError, match="layout"):
        ox.jit(lambda x: (x.T + 1).strides)(X)
    with pytest.raises(ox.TracingError, match="layout"):
        ox.jit(lambda x: (x + 1).ravel("K"))(X.T)


@pytest.mark.parametrize("x", [X, X.T, X[::-1, ::2]])
def test_an_argument_has_the_callers_layout(x):
    def described(x):
        return x.ravel("K"), x.strides, x.flags.c_contiguous, x.flags.f_contiguous, x[1:].strides

    np.testing.assert_equal(ox.jit(described)(x), described(x))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: as_strided(x, (x.size - 2, 3), (8, 8)),
        lambda x: as_strided(x.T, (3, 2), (16, 0)),
        lambda x: as_strided(y := x[:, 1, ::-2], (2, 2, 1), (*y.strides[::-1], 0)),
        lambda x: as_strided(x[1], (2, 5)),
    ],
)
def test_as_strided(function):
    for path in "jit", "symbolic", "onnx":
        assert_same(PATHS[path](function, X), function(X))


def test_a_write_through_overlapping_strides():
    def function(x):
        as_strided(x, (4, 3), (8, 8))[0, 1:] = -1
        return x

    assert_same(ox.jit(function)(np.arange(6.0)), function(np.arange(6.0)))


@pytest.mark.parametrize(
    ("error", "strides"), [(IndexError, (16,)), (IndexError, (-8,)), (NotImplementedError, (4,))]
)
def test_as_strided_stays_on_the_elements(error, strides):
    with pytest.raises(error, match="as_strided"):
        ox.jit(lambda x: as_strided(x, (3,), strides))(np.arange(3.0))


def written_into(xp, shape, call):
    out = xp.zeros(shape)
    assert call(out) is out
    return out


@pytest.mark.parametrize(
    "function",
    [
        lambda xp, x: xp.require(x.T, "f4", "CAW"),
        lambda xp, x: xp.require(xp.broadcast_to(x, (2, 2, 3, 4)), requirements=["WRITEABLE"]).__iadd__(1),
        lambda xp, x: xp.array(x, copy=np._CopyMode.IF_NEEDED) + xp.asarray(x, copy=np._CopyMode.ALWAYS),
        lambda xp, x: xp.add(x, 1, subok=False, order="f", where=1).ravel("K"),
        lambda xp, x: (xp.add(x, 1, signature="ff->f"), xp.less(x, 2.5, signature=("f4", None, None))),
        lambda xp, x: xp.matmul(x, x, axes=[(0, 1), (1, 0), (2, 0)], subok=True, dtype="f4"),
        lambda xp, x: (xp.vecdot(x, x, axes=[0, 0]), xp.vecdot(x, x, axis=1, keepdims=True)),
        lambda xp, x: xp.matvec(x, x[0], axes=[(0, 1), 0, 0], signature="ff->f"),
        lambda xp, x: written_into(xp, (5, 2, 3, 3), lambda out: xp.matmul(x, x.mT, out=out)),
        lambda xp, x: written_into(xp, (5, 4), lambda out: xp.clip(x[0, 0], 1, 2, out=out)),
        lambda xp, x: written_into(xp, (5, 4), lambda out: xp.isposinf(x[0, 0], out)),
        lambda xp, x: xp.subtract.reduceat(x, [0, 3, 1], axis=2),
        lambda xp, x: xp.hypot.reduce(x, 1, where=x > 5),
        lambda xp, x: xp.divmod.outer(x[0, 0], x[1, 1]),
        lambda xp, x: (xp.ix_(x[0, 0, :0]), xp.ix_([], x[0, 0])),
        lambda xp, x: [xp.quantile(x.astype("i2"), q, method="weibull") for q in (1, [0, 1])],
        lambda xp, x: (xp.quantile(x.astype("i2"), [0, 1]), xp.quantile(x.astype("f4"), 1)),
        lambda xp, x: (xp.eye(2, 3, order="F").ravel("K"), xp.einsum("ijk->ik", x, order="F").ravel("K")),
    ],
)
def test_as_numpy(function):
    check(function, X, paths=QUICK)


@pytest.mark.parametrize(
    ("error", "function"),
    [
        (ValueError, lambda x: np.ravel_multi_index((x.astype(int),), (0,), mode="clip")),
        (ValueError, lambda x: np.sum(x, 0, initial=np.ones(4))),
        (ValueError, lambda x: np.subtract.reduce(x, initial=x[0])),
        (IndexError, lambda x: np.delete(x, np.array([]), 0)),
        (ValueError, lambda x: np.pad(x, 0, "minimum", stat_length=0)),
        (ValueError, lambda x: np.pad(x, 1, "maximum", stat_length=(1, 0))),
        (ValueError, lambda x: x.T.reshape(-1, copy=False)),
        (ValueError, lambda x: x.reshape(-1, order="K")),
        (ValueError, lambda x: x.copy("X")),
        (TypeError, lambda x: np.add(x, x, signature="dd->d", dtype=float)),
        (TypeError, lambda x: np.matmul(x, x.mT, axis=0)),
        (ValueError, lambda x: np.matmul(x, x.mT, out=np.zeros_like(x))),
    ],
)
def test_refused_as_by_numpy(error, function):
    for call in function, ox.jit(function), lambda x: function(ox.asarray(x)):
        with pytest.raises(error):
            call(X)


def test_the_flags_of_an_argument_are_guarded():
    jitted, frozen = ox.jit(lambda x: x + x.flags.writeable), np.broadcast_to(X, X.shape)
    assert_same([jitted(X), jitted(frozen), jitted(X)], [X + 1, X, X + 1])
