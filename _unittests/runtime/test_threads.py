"""Threads are shared between functions."""

import concurrent.futures
import ctypes

import numpy as np
import onnxruntime as ort
import psutil
import pytest

import onnx_array as ox
from onnx_array.runtime import session_threads, shim
from onnx_array.runtime.cores import physical_cores

X = np.linspace(0, 1, 200_000)


def thread_count():
    return psutil.Process().num_threads()


def session_threads_of(function):
    return function._latest_session().inference_session.get_session_options().intra_op_num_threads


@pytest.mark.parametrize("fusion", [True, False])
def test_threads_do_not_grow_with_the_number_of_functions(fusion):
    functions = [ox.jit(lambda x: np.exp(x) + 1) for _ in range(30)]
    with ox.config(threads=3, fusion=fusion):
        for count, function in enumerate(functions, 1):
            function(X)
            if count == session_threads.MOST_POOLS:
                before = thread_count()
        for function in functions:
            np.testing.assert_allclose(function(X), np.exp(X) + 1)
    assert thread_count() <= before


def test_a_session_that_lost_its_pool_takes_one_back_when_that_pays(monkeypatch):
    first, *others = [ox.jit(lambda x: x + 1) for _ in range(session_threads.MOST_POOLS + 1)]
    with ox.config(threads=2, fusion=False):
        for function in (first, *others):
            function(X)
        assert [session_threads_of(f) for f in (first, *others)] == [1] + [2] * len(others)
        monkeypatch.setattr(session_threads, "_RUN_TIME_PER_START", 0)
        np.testing.assert_array_equal(first(X, out=np.empty_like(X)), X + 1)
        assert [session_threads_of(f) for f in (first, *others)][:2] == [2, 1]


def test_the_users_sessions_keep_their_threads():
    f = ox.jit(lambda x: np.exp(x), session_options={"intra_op_num_threads": 2})
    with ox.config(threads=2, fusion=False):
        others = [ox.jit(lambda x: x + 1) for _ in range(session_threads.MOST_POOLS + 1)]
        for function in (f, *others):
            function(X)
    assert session_threads_of(f) == 2
    own = ort.InferenceSession(f.get_onnx().SerializeToString())
    np.testing.assert_allclose(own.run(None, {"x": X})[0], np.exp(X))


def test_callers_on_many_threads_share_the_pool():
    f = ox.jit(lambda x, k: (np.exp(x) * k).sum())

    def calls(k):
        with ox.config(threads=4):
            return {float(f(X, np.float64(k))) for _ in range(50)}

    with concurrent.futures.ThreadPoolExecutor(4) as callers:
        for k, (total,) in enumerate(callers.map(calls, range(8))):
            assert total == pytest.approx(np.exp(X).sum() * k)


def test_cores_are_counted_as_psutil_does():
    assert physical_cores() == psutil.cpu_count(logical=False)


def test_the_flag_that_stops_a_loop_belongs_to_one_thread():
    f = ox.jit(lambda x: ox.while_loop(lambda y: y < 100_000, lambda y: y + x, x))
    x, raised = np.array(0.5), ctypes.c_bool(True)
    with (
        concurrent.futures.ThreadPoolExecutor(1) as stopped,
        concurrent.futures.ThreadPoolExecutor(1) as other,
    ):
        expected = other.submit(f, x).result()
        stopped.submit(shim.stop_when, raised).result()
        assert stopped.submit(f, x).exception() is not None
        assert other.submit(f, x).result() == expected
