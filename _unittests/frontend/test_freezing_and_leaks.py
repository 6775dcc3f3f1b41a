"""Nothing that changes is frozen by accident, and no traced value outlives its trace."""

import datetime
import functools
import itertools
import queue
import threading
import time
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.stats
from support.paths import assert_same, run_model
from support.python_programs import assert_equal
from support.series import X, refused

import onnx_array as ox

NAMED = ox.Spec(("n",), "f8")


@pytest.mark.parametrize(
    "clock", [time.perf_counter, time.time_ns, lambda: datetime.datetime.now().timestamp()]
)
def test_a_clock_is_not_frozen(clock):
    def function(x):
        return x * 0 + clock()

    jitted = ox.jit(function)
    with pytest.warns(RuntimeWarning, match="compiled at every call"):
        assert jitted(X)[0] < jitted(X)[0] < jitted(X)[0]
    assert jitted.cache_info().currsize == 1
    with refused("depends on"):
        ox.export(function, NAMED)


def test_a_clock_that_is_only_shown_costs_nothing(capsys):
    def function(x):
        start = time.perf_counter()
        print(f"{datetime.datetime.now():%Y} took {1e3 * (time.perf_counter() - start):.1f} ms for", len(x))
        return x

    jitted = ox.jit(function)
    jitted(X), jitted(X), ox.export(function, NAMED)
    assert capsys.readouterr().out.count(" ms for ") == 2


def test_an_iterator_from_outside_is_refused_and_keeps_its_items():
    counter, items = itertools.count(), (k for k in range(3))
    for function in (lambda x: x + next(counter), lambda x: x + sum(items), lambda x: x + items.send(None)):
        with refused("an iterator from outside"):
            ox.jit(function)(X)
    assert (next(counter), list(items)) == (0, [0, 1, 2])


def test_a_queue_gives_each_item_once():
    waiting = queue.Queue()
    for item in (1.0, 2.0):
        waiting.put(item)
    jitted = ox.jit(lambda x: x * waiting.get())
    with pytest.warns(RuntimeWarning, match="waiting.get"):
        assert_same([jitted(X), jitted(X)], [X, X * 2])
    with refused("changes a Queue"):
        ox.jit(lambda x: waiting.put(x))(X)


@pytest.fixture
def another_thread():
    done = threading.Event()
    (thread := threading.Thread(target=done.wait)).start()
    yield
    done.set()
    thread.join()


def test_a_librarys_draw_is_not_frozen_while_another_thread_exists(another_thread):
    def function(x):
        return x + scipy.stats.norm.rvs(size=2)

    results = []
    for each in ox.jit(function), function:
        np.random.seed(5)
        results.append([each(X) for _ in range(3)])
    assert_same(*results)


def test_an_unseeded_sampler_is_not_frozen(another_thread):
    with refused("traced value"):
        ox.jit(lambda x: x + scipy.stats.qmc.LatinHypercube(2).random(1)[0])(X)


def test_a_librarys_draw_from_a_seed_is_a_constant():
    def function(x):
        return x + scipy.stats.norm.rvs(size=2, random_state=3)

    assert_same(ox.jit(function)(X), function(X))


def test_a_body_may_not_change_python_state():
    outside = types.SimpleNamespace(count=0)

    def function(x, which):
        rng, items, made, count = np.random.default_rng(0), iter(range(9)), [], 0

        def body(i, total):
            nonlocal count
            count += which == "cell"
            outside.count += which == "attribute"
            made.extend([1] * (which == "list"))
            return total + (rng.random() if which == "draw" else next(items) if which == "iterator" else 1)

        return ox.fori_loop(0, 3, body, x)

    jitted = ox.jit(function)
    assert_same(jitted(X, "nothing"), X + 3)
    assert_same(jitted(X, "draw"), function(X, "draw"))
    for which in ("cell", "attribute", "list", "iterator"):
        with refused("traced once"):
            jitted(X, which)


class Result:
    __slots__ = ("itself", "values")


def test_returned_objects_are_made_anew():
    def function(x):
        result = Result()
        result.values, result.itself = {"sum": x.sum(), "rows": len(x), "seen": {1}}, result
        return types.SimpleNamespace(a=x * 2, inner=result)

    jitted = ox.jit(function)
    for x in (X, np.ones(3), np.ones(4)):
        got, expected = jitted(x), function(x)
        assert_equal([got.a, got.inner.values], [expected.a, expected.inner.values])
        assert got.inner.itself is got.inner is not jitted(x).inner


@pytest.mark.parametrize(
    "function",
    [
        lambda x: f"{x}",
        lambda x: {"text": "sum %s" % x.sum()},  # noqa: UP031
        lambda x: ", ".join([str(x), "more"]).upper(),
        lambda x: x * len(repr([x])),
        lambda x: (row for row in x),
        lambda x: lambda: x,
        lambda x: x * len(f"{len(x[x > 0])}"),
        lambda x: x * (str(len(np.unique(x))) == "2"),
    ],
)
def test_a_traced_value_does_not_leak(function):
    with refused(""):
        ox.jit(function)(X)


def test_the_text_of_a_size_is_exact():
    jitted = ox.jit(lambda x, rate: f"{len(x):03d} at {rate}")
    assert [jitted(np.ones(n), n / 2) for n in (1, 2, 3)] == ["001 at 0.5", "002 at 1.0", "003 at 1.5"]
    with refused("text of a traced value"):
        ox.export(lambda x: x * len(str(len(x))), NAMED)


def test_a_cache_sees_only_real_values():
    @functools.lru_cache
    def ramp(n, gain):
        return np.arange(n) * gain

    def function(x, gain):
        return x * ramp(len(x), gain)

    jitted = ox.jit(function)
    for n in (2, 3, 4):
        assert_same(jitted(np.ones(n), n / 2), np.arange(n) * n / 2)
        assert type(ramp(n, n / 2)) is np.ndarray
    assert_same(run_model(ox.export(function, NAMED, 2.0), X), X * [0, 2])
    assert ramp.cache_info().currsize == 3


def test_a_closure_that_is_returned_works_after_the_trace():
    assert ox.jit(lambda x: lambda v: [v + 1 for _ in "a" if 0 < v < 3])(X)(1) == [2]


def test_a_pool_of_threads_takes_part_in_the_trace():
    @ox.jit
    def function(x, depth):
        with ThreadPoolExecutor(1) as pool:
            return x + pool.submit(function, x, depth - 1).result() if depth else x

    assert_same(function(X, 2), X * 3)


def test_a_thread_that_the_trace_waits_for_may_call_the_function(monkeypatch):
    monkeypatch.setattr("onnx_array.tracing.jit.cache._TRACE_WAIT_SECONDS", 0.01)
    asked, answered = threading.Event(), threading.Event()

    @ox.jit
    def function(x, waits):
        if waits:
            asked.set()
            answered.wait(60)
        return x + 1

    (thread := threading.Thread(target=lambda: (asked.wait(), function(X, False), answered.set()))).start()
    assert_same(function(X, True), X + 1)
    assert answered.is_set()
    thread.join()
