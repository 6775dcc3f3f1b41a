"""What lies past a limit is refused, and an allocation that cannot succeed raises MemoryError."""

import threading

import numpy as np
import pytest
from support.paths import assert_same, check, run_eager, run_jit, run_symbolic
from support.versions import has

import onnx_array as ox

X = np.ones(1 << 16, "f4")


def run_unfused(function, *args):
    with ox.config(fusion=False):
        return run_jit(function, *args)


def run_exported(function, *args):
    return ox.load_model(ox.export(function, *args, verify=False))(*args)


# Each is at least 256 TB, which is beyond the address space even where memory is overcommitted.
IMPOSSIBLE = {
    "broadcast": lambda x: ox.broadcast_to(x, (len(x),) * 3) + 1,
    "zeros": lambda x: ox.zeros(len(x) ** 3) + x[0],
    "bytes beyond 2**64": lambda x: ox.zeros(len(x) ** 3 * 2**14) + x[0],
    "size from values": lambda x: ox.bincount((x * 2**48).astype(int)),
    "matrix product": lambda x: ox.tile(x, 128)[:, None] @ ox.tile(x, 128)[None],
}


@pytest.mark.parametrize("run", [run_eager, run_jit, run_symbolic, run_unfused, run_exported])
@pytest.mark.parametrize("name", IMPOSSIBLE)
def test_an_impossible_allocation_raises_memory_error(name, run):
    with pytest.raises(MemoryError):
        run(IMPOSSIBLE[name], X)
    assert_same(run(lambda x: x + 1, X), X + 1)


@pytest.mark.parametrize("run", [run_eager, run_jit, ox.export])
def test_an_array_has_at_most_64_axes(run):
    run(lambda x: x[(None,) * 63] + 1, X[:2])
    with pytest.raises((ValueError, IndexError), match=r"64.*test_limits"):
        run(lambda x: x[(None,) * 64].sum(), X[:2])


def nested(wrap, depth):
    return lambda x: wrap(nested(wrap, depth - 1), x) if depth else x + 1


def in_branch(inner, x):
    return ox.cond(x[0] > 0, lambda: inner(x), lambda: x)


def in_loop_with_a_number(inner, x):
    """The body is traced twice, to settle the number's dtype."""
    return ox.fori_loop(0, 1, lambda _, state: (inner(state[0]), state[1] + 1), (x, 0))[0]


DEEPEST = 24 if has("onnxruntime", "1.29") else 12


def test_branches_nest_deeply():
    check(lambda xp, x: nested(in_branch, DEEPEST)(x), X[:2])


@pytest.mark.parametrize("run", [run_jit, ox.export])
@pytest.mark.parametrize("wrap", [in_branch, in_loop_with_a_number])
@pytest.mark.parametrize("depth", [DEEPEST + 1, 10_000])
def test_deeper_nesting_is_refused(depth, wrap, run):
    with pytest.raises(ox.TracingError, match=f"nested more than {DEEPEST} deep"):
        run(nested(wrap, depth), X[:2])


def endlessly(step):
    def function(x):
        while True:
            x = step(x)

    return function


@pytest.mark.parametrize(
    "function",
    [endlessly(lambda x: x + 1), endlessly(lambda x: x[::-1]), list, lambda x: np.array_split(x, len(x))],
    ids=["arithmetic", "views", "iteration", "split"],
)
def test_a_trace_that_is_too_long_is_refused(function):
    with ox.config(max_nodes=500), pytest.raises(ox.TracingError, match="more than 500 operations"):
        ox.jit(function)(np.zeros(10**8, "i1"))


def test_views_of_views_are_bounded():
    with pytest.raises(ox.TracingError, match="more than 10000 deep"):
        ox.jit(endlessly(lambda x: x[::-1]))(X)


def test_a_loop_that_keeps_many_rows_fits_a_small_stack():
    def function(x):
        rows = [np.sqrt(x + k) for k in range(14)]
        return sum(row / row.max(1, keepdims=True) for row in rows)

    x, results = np.arange(2.0 * 8192).reshape(2, -1), []
    jitted = ox.jit(function)
    jitted(x)
    usual = threading.stack_size(512 << 10)
    try:
        thread = threading.Thread(target=lambda: results.append(jitted(x)))
        thread.start()
    finally:
        threading.stack_size(usual)
    thread.join()
    assert_same(results, function(x), ulps=0)
