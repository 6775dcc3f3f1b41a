import gc
import signal
import threading

import numpy as np
import pytest
from support.paths import PATHS, assert_same

import onnx_array as ox

X = np.array([[1, -2], [3, 4], [-5, 6]], "f4")


def check(function, *args, expected):
    assert_same(function(*args), expected)
    for name, run in PATHS.items():
        assert_same(run(function, *args), expected, label=name)


def operators(function, *args):
    jitted = ox.jit(function)
    jitted(*args)
    return {node.op_type for node in jitted.get_onnx().graph.node}


@pytest.mark.parametrize("sign", [1, -1])
def test_cond(sign):
    def function(x):
        doubled = x * 2
        return ox.cond(x.sum() > 0, lambda v: (v + doubled, v.max()), lambda v: (-v, v.min()), x)

    x = X * sign
    check(function, x, expected=(x * 3, x.max()) if sign > 0 else (-x, x.min()))


def test_only_the_chosen_branch_runs():
    def function(x, at):
        return ox.cond(at < len(x), lambda: np.exp(x[at]), lambda: x[0])

    check(function, X, np.array(99), expected=X[0])
    assert "If" in operators(function, X, np.array(0)) and "Exp" not in operators(function, X, np.array(0))


def test_python_scalars_take_the_dtype_that_they_meet():
    for flag in (True, False):
        result = ox.jit(lambda x, p: ox.cond(p, lambda: (0.0, x.sum()), lambda: (x.sum(), 1)))(
            X, np.bool(flag)
        )
        assert_same(result, tuple(np.float32([0, 7] if flag else [7, 1])))
    check(lambda x: ox.fori_loop(0, len(x), lambda i, total: total + x[i, 0], 0), X, expected=X[:, 0].sum())


def test_while_loop():
    def function(x):
        def halve(state):
            return {"x": state["x"] / 2, "steps": state["steps"] + 1}

        final = ox.while_loop(lambda state: abs(state["x"]).max() > 1, halve, {"x": x, "steps": 0})
        return final["x"], final["steps"]

    check(function, X, expected=(X / 8, np.int64(3)))
    check(function, X / 9, expected=(X / 9, np.int64(0)))
    assert "Loop" in operators(function, X)


def test_nested_loops_write_into_their_state():
    def function(x, stop):
        def fill_row(i, out):
            def fill(j, out):
                out[i, j] = ox.cond(x[i, j] > 0, lambda: x[i, j], lambda: x[:i, j].sum())
                return out

            return ox.fori_loop(0, x.shape[1], fill, out)

        return ox.fori_loop(1, stop, fill_row, np.zeros_like(x))

    check(function, X, np.array(3), expected=np.array([[0, 0], [3, 4], [4, 6]], "f4"))
    check(function, X, np.array(-1), expected=np.zeros_like(X))


@pytest.mark.parametrize("length", [3, 1, 0])
@pytest.mark.parametrize("reverse", [False, True])
def test_scan(length, reverse):
    def function(x):
        return ox.scan(
            lambda total, row: (total + row, (total + row, row.sum())), np.zeros(2, "f4"), x, reverse=reverse
        )

    x = X[:length]
    totals = x[::-1].cumsum(0)[::-1] if reverse else x.cumsum(0)
    check(function, x, expected=(x.sum(0), totals, x.sum(1)))


def test_scan_without_inputs():
    check(lambda x: ox.scan(lambda c, _: (c * 2, None), x, None, length=3)[0], X, expected=X * 8)


def test_sizes_that_depend_on_values_inside_a_body():
    def function(x):
        return ox.fori_loop(0, 3, lambda i, total: total + x[x > i].sum(), np.float32(0))

    check(function, X, expected=np.float32(14 + 13 + 13))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: ox.cond(x > 0, lambda: x, lambda: x), "scalar"),
        (lambda x: ox.cond(x.any(), lambda: x, lambda: x[0]), "branches differ"),
        (lambda x: ox.cond(x.any(), lambda: x, lambda: (x, x)), "structure"),
        (lambda x: ox.scan(lambda c, row: (c, row[row > 0]), 0.0, x), "cannot be stacked"),
        (lambda x: ox.fori_loop(0, 2, lambda i, v: v.astype("f8"), x), "before and after"),
        (lambda x: ox.scan(lambda c, row: c, 0.0, x), "pair"),
    ],
)
def test_misuse_is_explained(function, message):
    with pytest.raises(TypeError, match=rf"{message}.*test_control_flow\.py"):
        ox.jit(function)(X.copy())


def test_ctrl_c_stops_an_endless_loop():
    jitted = ox.jit(lambda x: ox.while_loop(lambda v: v > 0, lambda v: v * 1.0, x))
    assert jitted(np.float64(-1)) == -1
    gc.collect()  # Python drops a KeyboardInterrupt that lands in a finaliser
    timer = threading.Timer(0.2, signal.raise_signal, (signal.SIGINT,))  # it lands in the timer's thread
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        jitted(np.float64(1))
    assert jitted(np.float64(-2)) == -2


def rows_in_turn(i, state):
    a, total = state
    before = a[i].sum() + a[0, 0]
    a[i] = a[i - 1] * 0.5 + a[i]
    a[0, :3] += 1
    return a, total + before + a[i, 1]


def old_and_new(i, state):
    a, _ = state
    old = a.copy()
    a[i, ::-2] = -a[i, ::-2]
    np.add.at(a, (np.array([0, 0, 1]), i % 5), 1.0)
    return a, (a - old).sum() + old[i, 4]


def with_branches(i, state):
    a, total = state

    def negate(row):
        row[1] = -row[1]
        return row, total

    a[i], total = ox.cond(a[i, 0] > 0.5, negate, lambda row: (row * 2, total + len(a)), a[i])
    return a, total


@pytest.mark.parametrize("body", [rows_in_turn, old_and_new, with_branches])
@pytest.mark.parametrize("shape", [(6, 5), (40, 50), (90, 700)])
def test_a_loop_that_writes_into_its_state(body, shape):
    def function(a):
        return ox.fori_loop(1, len(a), body, (a, np.float64(0)))

    a = np.random.default_rng(0).integers(0, 64, shape) / 64
    original, expected = a.copy(), function(a)
    for name in ("jit", "symbolic", "onnx"):
        assert_same(PATHS[name](function, a), expected, ulps=64, label=name)
    assert_same(ox.jit(function)(a), expected, ulps=64)
    assert np.array_equal(a, original)


@pytest.mark.parametrize("length", [5, 5000])
def test_a_write_out_of_range_in_a_loop_raises(length):
    def body(i, a):
        a[i] = 1
        return a

    with pytest.raises(IndexError, match=r"test_control_flow\.py"):
        ox.jit(lambda a: ox.fori_loop(0, len(a) + 1, body, a))(np.zeros(length))


def test_parts_of_a_state_can_trade_places():
    check(lambda x: ox.fori_loop(0, 3, lambda i, s: (s[1], s[0] + 1), (x, -x)), X, expected=(1 - X, X + 2))


def test_a_branch_reads_a_result_that_was_left_unread_outside():
    def f(a):
        lowest = np.linalg.eigh(a)[0][0]
        return ox.cond(lowest > 0, lambda: abs(np.linalg.eigh(a)[1]), lambda: a * lowest)

    a = np.array([[2.0, 1.0], [1.0, 3.0]])
    np.testing.assert_allclose(ox.jit(f)(a), abs(np.linalg.eigh(a)[1]), rtol=1e-12)
    np.testing.assert_allclose(ox.jit(f)(-a), -a * np.linalg.eigvalsh(-a)[0], rtol=1e-12)
