"""`vmap`: its axes, when it vectorises, and when it loops."""

import numpy as np
import pytest
from support.derivatives import check_derivatives, check_vmap
from support.paths import assert_same, run_model

import onnx_array as ox

X = np.random.default_rng(0).standard_normal((3, 4, 5))


def test_axes_follow_the_containers():
    def function(tree, scale, *, shift):
        return {"sum": tree["a"] + tree["b"][0] * scale + shift, "same": (tree["b"][1], "text")}

    mapped = ox.vmap(function, ({"a": -1, "b": (0, None)}, None), {"sum": 1, "same": None})
    got = mapped({"b": (X[0].T, X[1]), "a": X[2]}, 2, shift=np.arange(5))
    assert_same(got["sum"], X[2] + 2 * X[0] + np.arange(5))
    assert_same(got["same"][0], X[1])


def test_nested_maps_constants_and_empty_batches():
    outer = ox.vmap(ox.vmap(np.dot, (None, 0)), (0, None))
    assert_same(outer(X[0], X[1]), X[0] @ X[1].T, scaled=True)
    assert_same(ox.vmap(lambda: (1.5, X[0]), axis_size=2)(), (np.full(2, 1.5), X[[0, 0]]))
    assert_same(ox.vmap(lambda x: x[x > 0].sum())(X[:0]), np.zeros(0))


def writes(x):
    x[1:, ::2] *= x[0, 0]
    x[x > 0] = np.sqrt(x[x > 0])
    return x[np.argsort(x[:, 0])]


def in_step(x):
    step = lambda state: (state[0] + 1, np.tanh(state[1] @ X[0].T @ X[1]))  # noqa: E731
    count, y = ox.while_loop(lambda state: state[0] < 3, step, (0, x))
    return y[:count]


def out_of_step(x):
    return ox.while_loop(lambda y: abs(y).sum() > 1, lambda y: y / 2, x)


def harmless_branch(x):
    return ox.cond(x[0, 0] > 0, np.sqrt, np.sin, x * x[0, 0] ** -1 * x)


def branch_that_may_fail(x):
    index = (x[0, 0] > 0) * 9
    return ox.cond(index < 4, lambda: x[index], lambda: x[0] * 2)


def sizes_from_values(x):
    return np.sort(x[x > 0])[:2], x[: x.argmax() % 3 + 1].mean(0)


@pytest.mark.parametrize(
    ("function", "loops"),
    [
        (writes, 0),
        (harmless_branch, 0),
        (in_step, 1),
        (out_of_step, 2),
        (branch_that_may_fail, 1),
        (lambda x: sizes_from_values(x)[1], 1),
    ],
)
def test_it_loops_only_where_it_must(function, loops):
    with np.errstate(invalid="ignore"):
        expected = np.stack([function(x) for x in X.copy()])
    model = ox.export(ox.vmap(function), ox.Spec(("n", 4, 5), "f8"), verify=False)
    assert sum(str(model).count(f'op_type: "{name}"') for name in ("Loop", "Scan")) == loops
    np.testing.assert_allclose(run_model(model, X)[0], expected)
    np.testing.assert_allclose(ox.vmap(function)(X), expected)


@pytest.mark.parametrize("function", [writes, in_step, out_of_step, branch_that_may_fail])
def test_it_composes_with_derivatives(function):
    check_derivatives(ox.vmap(function), X, plain=lambda xs: np.stack([function(x) for x in xs]), order=1)
    with ox.config(fusion=False):
        check_vmap(ox.grad(lambda x: function(x).sum()), *zip(X))


def test_writes_outside_draws_and_host_calls_go_in_order():
    def function(xs, each):
        total, random = np.zeros(5), np.random.default_rng(0)

        def one(row):
            total[...] = 2 * total + row
            return ox.callback(np.sinh, total) + random.normal()

        return each(one)(xs), total

    expected = function(X[0], lambda one: lambda xs: np.stack(list(map(one, xs))))
    assert_same(ox.jit(lambda xs: function(xs, ox.vmap))(X[0]), expected)
    assert_same(ox.vmap(lambda row: ox.callback(np.cumsum, row))(X[0]), X[0].cumsum(1))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: ox.vmap(np.add)(X, X[0]), ValueError, "one length for all mapped axes, but got 3, 4"),
        (lambda: ox.vmap(np.add)(X, 1.0), ValueError, "axis 0 of an argument that has 0 axes; give None"),
        (lambda: ox.vmap(np.add, (0,))(X, X), ValueError, "does not match the 2 positional arguments"),
        (lambda: ox.vmap(np.sin, ((0, 0),))(X), ValueError, "has a container"),
        (lambda: ox.vmap(np.sin, None)(X), ValueError, "needs an argument to map over"),
        (lambda: ox.vmap(np.sin, 0, None)(X), ValueError, "out_axes is None for a result that depends"),
        (lambda: ox.vmap(np.sin, 0, 3)(X), ValueError, "out_axes names axis 3"),
        (lambda: ox.vmap(np.sin, "0"), TypeError, "in_axes must be an int"),
        (lambda: ox.vmap(lambda x: x[x > 0])(X), TypeError, "size depends on the values of each example"),
    ],
)
def test_errors_name_the_cause_and_the_line(call, error, message):
    with pytest.raises(error, match=rf"{message}.*test_vmap\.py:\d+"):
        call()
