import subprocess
import sys

import numpy as np
import pytest
from support.second_device import device, on  # noqa: F401

import onnx_array as ox

RNG = np.random.default_rng(0)
SIDES = [3, 133]  # the larger is bound; the smaller is copied
W = {side: RNG.normal(size=(side, side)).astype(np.float32) / side for side in SIDES}

UPDATES = {
    "elementwise": lambda x: x * 0.5 + 1,
    "beside a transpose": lambda x: x * 0.5 + W[len(x)].T,
    "after a product": lambda x: np.tanh(x @ W[len(x)]) + x,
    "after a sum": lambda x: x - x.mean(),
    "row by row": lambda x: x / np.abs(x).max(axis=1, keepdims=True),
    "reversed": lambda x: x[::-1] + 1,
    "transposed": lambda x: x.T * 0.5 + x,
    "product": lambda x: x @ W[len(x)],
    "stencil": lambda x: (np.roll(x, 1, 0) + np.roll(x, -1, 1)) / 2,
    "first row": lambda x: x - x[0] / 2,
    "running": lambda x: np.cumsum(x, axis=0) / len(x),
    "gathered": lambda x: x[np.arange(len(x)) // 2] + 1,
    "same": lambda x: x,
}


def square(side):
    return RNG.normal(size=(side, side)).astype(np.float32)


def address(x):
    return x.ctypes.data if isinstance(x, np.ndarray) else x.value.data_ptr()


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("name", UPDATES)
def test_a_donated_state_is_right_and_takes_at_most_two_buffers(name, side):
    step, plain = ox.jit(UPDATES[name], donate_argnames="x"), ox.jit(UPDATES[name])
    expected = square(side)
    state, addresses = expected.copy(), set()
    addresses.add(first := address(state))
    for _ in range(5):
        state, expected = step(state), plain(expected)
        np.testing.assert_array_equal(state, expected)
        addresses.add(address(state))
    assert len(addresses) <= 2
    if name in ("elementwise", "beside a transpose", "after a product", "after a sum"):
        assert addresses == {first}


@pytest.mark.parametrize("name", ["elementwise", "transposed", "product", "same"])
def test_donation_by_io_binding(name, device):  # noqa: F811
    step = ox.jit(UPDATES[name], donate_argnames="x", device=device, use_io_binding=True)
    expected = square(133)
    state, buffers = on(device, expected), []
    for _ in range(5):
        state, donated = step(state), state
        buffers.append(state._data)
        expected = UPDATES[name](expected)
        np.testing.assert_allclose(state.numpy(), expected, atol=1e-5)
        for use in (ox.sum, step, np.asarray):
            with pytest.raises(ValueError, match="was donated"):
                use(donated)
    assert len(set(map(address, buffers))) <= 2


@pytest.mark.parametrize("side", SIDES)
def test_several_donated_arrays(side):
    def leapfrog(state, dt):
        return {"v": state["v"] - state["x"] * dt, "x": state["x"] + state["v"] * dt}, state["x"].sum()

    step, expected = ox.jit(leapfrog, donate_argnames="state"), {"v": square(side), "x": square(side)}
    state = {name: x.copy() for name, x in expected.items()}
    for dt in (0.1, 0.1, 0.2, 0.3, 0.3):
        (state, total), (expected, expected_total) = step(state, dt), leapfrog(expected, dt)
        for name, x in expected.items():
            np.testing.assert_allclose(state[name], x, atol=1e-6)
        np.testing.assert_allclose(total, expected_total, atol=1e-3)


@pytest.mark.parametrize("side", SIDES)
def test_what_is_not_a_whole_free_buffer_is_left_alone(side):
    step = ox.jit(lambda x, y: x + y[::-1], donate_argnames="x")
    shared, larger, frozen = square(side), np.stack([square(side)] * 2), square(side)
    frozen.flags.writeable = False
    for x, y in [(shared, shared), (larger[0], shared), (frozen, shared), (square(side).T, shared)] * 2:
        before = x.copy()
        np.testing.assert_array_equal(step(x, y), before + y[::-1])
        np.testing.assert_array_equal(x, before)


def test_a_spare_buffer_that_comes_back_as_an_argument():
    step, x = ox.jit(UPDATES["transposed"], donate_argnames="x"), square(133)
    expected = UPDATES["transposed"](x)
    first, second = step(x), step(x)
    np.testing.assert_array_equal([first, second], [expected] * 2)


@pytest.mark.parametrize("side", SIDES)
def test_a_failure_leaves_the_donated_array_as_it_was(side):
    step = ox.jit(lambda x, index: x + W[side][index], donate_argnames="x")
    x, index = square(side), np.arange(1, side + 1)
    before = x.copy()
    with pytest.raises(IndexError):
        step(x, index)
    np.testing.assert_array_equal(x, before)


def test_a_donated_state_whose_size_depends_on_its_values():
    step = ox.jit(lambda x: x[x >= 0] - 1, donate_argnames="x", dynamic=True)
    expected = RNG.integers(2, 9, 50_000).astype(np.float32)
    state = expected.copy()
    for _ in range(8):
        state, expected = step(state), expected[expected >= 0] - 1
        np.testing.assert_array_equal(state, expected)


STEPS = """
import resource, numpy as np, onnx_array as ox
peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
step = ox.jit({update}, donate_argnames="x", dynamic=True)
step(np.ones((300, 300), np.float32))
before = peak()
first = state = np.ones((5000, 5000), np.float32)
for _ in range(8):
    state = step(state)
print((peak() - before) / state.nbytes)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the unit of ru_maxrss is Linux's")
@pytest.mark.parametrize(("update", "states"), [("lambda x: x * 0.5 + 1", 1), ("lambda x: x[::-1] + 1", 2)])
def test_memory_of_an_iterated_update(update, states):
    command = [sys.executable, "-c", STEPS.format(update=update)]
    assert float(subprocess.check_output(command)) < states + 0.2


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("name", ["elementwise", "reversed", "transposed", "product", "same"])
def test_out_in_any_layout_and_over_the_input(name, side):
    f, x = ox.jit(UPDATES[name]), square(side)
    expected = f(x)
    for out in (np.empty_like(x), np.empty_like(x).T, np.empty((side, 2 * side), np.float32)[:, ::2], x):
        assert f(x, out=out) is out
        np.testing.assert_array_equal(out, expected)
    assert f.cache_info().misses == 1


@pytest.mark.parametrize("side", SIDES)
def test_out_for_several_results(side):
    f, x = ox.jit(lambda x: {"a": x + 1, "b": (x > 0, x * 1j), "total": x.sum()}), square(side)
    for _ in range(2):
        a, above, turned = np.empty_like(x), np.empty_like(x, bool), np.empty_like(x, np.complex64)
        result = f(x, out={"b": (above, turned), "a": a})
        assert result["a"] is a and result["b"][0] is above and result["b"][1] is turned
        np.testing.assert_array_equal([a, above, turned], [x + 1, x > 0, x * 1j])
        assert isinstance(result["total"], np.float32)


@pytest.mark.parametrize("side", SIDES)
def test_a_bad_out_changes_nothing(side):
    f, x = ox.jit(lambda x: (x + 1, x - 1)), square(side)
    good, frozen = np.zeros_like(x), np.zeros_like(x)
    frozen.flags.writeable = False
    for bad, kind, message in [
        (np.zeros((side, side + 1), np.float32), ValueError, "shape"),
        (np.zeros_like(x, np.float64), TypeError, "dtype"),
        (np.zeros_like(x, ">f4"), TypeError, "dtype"),
        (frozen, ValueError, "read-only"),
        (good[::-1], ValueError, "overlap"),
        ("x", TypeError, "arrays or tensors"),
    ]:
        with pytest.raises(kind, match=rf"{message}.*test_buffers"):
            f(x, out=(good, bad))
        assert not good.any()
    with pytest.raises(ValueError, match="2 results"):
        f(x, out=good)


def test_out_on_and_off_the_device(device):  # noqa: F811
    f, x = ox.jit(lambda x: x.T + 1, device=device), square(133)
    for given in (x, on(device, x)):
        for out in (np.zeros_like(x), on(device, np.zeros_like(x))):
            assert f(given, out=out) is out
            np.testing.assert_array_equal(np.asarray(out), x.T + 1)
    assert f(given, out=given) is given
    np.testing.assert_array_equal(given.numpy(), x.T + 1)


def test_out_belongs_to_a_function_that_takes_it():
    def add(x, out):
        out += x

    total = np.ones(2)
    assert ox.jit(add)(np.ones(2), out=total) is None
    np.testing.assert_array_equal(total, [2, 2])


def test_out_while_tracing():
    double = ox.jit(lambda x: x * 2)

    def outer(x):
        y = np.zeros((2, 2))
        double(x, out=y[1])
        return y

    np.testing.assert_array_equal(ox.jit(outer)(np.ones(2)), [[0, 0], [2, 2]])


def test_data_dependent_sizes_are_bound_afresh(device):  # noqa: F811
    f = ox.jit(lambda x: x[np.nonzero(x > 0)], device=device, use_io_binding=True, dynamic=True)
    for shape in [(3, 4), (5, 6), (5, 6), (3, 4)]:
        x = RNG.normal(size=shape).astype(np.float32)
        np.testing.assert_array_equal(f(on(device, x)).numpy(), x[x > 0])
