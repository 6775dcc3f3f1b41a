"""What a process that runs for months relies on. `_doc/benchmarks/soak.py` does the long runs."""

import contextvars
import gc
import os
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from support.own_process import run

import onnx_array as ox
from onnx_array.graph.node import Node
from onnx_array.runtime import kernels

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def test_eviction_frees_the_session_its_threads_and_its_machine_code():
    f, x = ox.jit(lambda x, k: np.cos(x * k), static_argnames="k"), np.ones(100_000)
    with ox.config(cache_size=2, threads=3):
        f(x, 12345)
        session = f._latest_session()
        evicted = [weakref.ref(session), *map(weakref.ref, session._kernels)]
        del session
        f(x, 1)
        threads = psutil.Process().num_threads()
        for k in range(2, 8):
            f(x, k)
        deadline = time.monotonic() + 10  # the system may count a thread for a moment after it was joined
        while psutil.Process().num_threads() > threads:
            assert time.monotonic() < deadline
            time.sleep(0.01)
    kernels._recent.clear()
    gc.collect()
    assert [ref() for ref in evicted] == [None] * len(evicted) and len(evicted) > 1


def test_a_dropped_function_leaves_no_node_behind():
    def use(k):
        weights = np.full(300, k)

        def function(x):
            return (x * weights + k).max(), x.T + k, np.roll(x, k).sum(0), x[x > k] + k, np.cumsum(x)[::3] * k

        for dynamic in (False, True):
            ox.jit(function, dynamic=dynamic)(np.ones((500, 300)))
        while gc.collect():
            pass
        return sum(type(value) is Node for value in gc.get_objects())

    use(1)
    assert use(2) >= use(3)


def test_a_function_keeps_no_argument_alive():
    f, x = ox.jit(lambda x: x + 1), np.ones(10)
    f(x)
    argument = weakref.ref(x)
    del x
    assert argument() is None


def test_eight_threads_trace_and_call_at_once(monkeypatch):
    # On a busy machine a thread would tire of waiting for another's trace, and make its own.
    monkeypatch.setattr("onnx_array.tracing.jit.cache._TRACE_WAIT_SECONDS", 600)
    traces, barrier = [], threading.Barrier(8)

    def make(k):
        def function(x):
            traces.append(k)
            return np.sort(x * k)[::-1].cumsum(), ox.fori_loop(0, 3, lambda i, total: total + x, x)

        return ox.jit(function)

    functions = [make(k) for k in range(1, 4)]

    def work(seed):
        rng = np.random.default_rng(seed)
        barrier.wait()
        for _ in range(30):
            k, x = rng.integers(1, 4), rng.integers(0, 9, 70_000).astype(rng.choice(["i8", "f8"]))
            np.testing.assert_array_equal(functions[k - 1](x), (np.sort(x * k)[::-1].cumsum(), 4 * x))
            np.testing.assert_array_equal(ox.asarray(x) + seed, x + seed)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
    assert sorted(traces) == [1, 1, 2, 2, 3, 3]


def test_threads_that_donate_to_one_function_keep_their_own_states():
    step = ox.jit(lambda x: x[::-1] + 1, donate_argnames="x")

    def work(start):
        state = np.full(50_000, float(start))
        for _ in range(200):
            state = step(state)
        return set(state)

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(0, 8000, 1000))) == [{start + 200} for start in range(0, 8000, 1000)]


@posix_only
def test_ctrl_c_at_any_moment_leaves_the_library_usable():
    run("""
        import random, signal, time
        x = np.ones(5000)

        def work(function, k):
            assert function(x) == 5000 * (1 + 3 * k) + 1
            assert (ox.ones(k) * 2).sum() == 2 * k

        def make(k):
            def function(x):
                total = ox.fori_loop(0, 3, lambda i, s: s + k, np.sort(x)).sum()
                return total + np.linalg.det(np.eye(2) * x[0])
            return ox.jit(function)

        work(make(1), 1)
        start = time.process_time()
        work(make(2), 2)
        duration, interrupted = time.process_time() - start, 0
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        random.seed(0)
        for k in range(3, 43):
            function = make(k)
            try:
                signal.setitimer(signal.ITIMER_REAL, 1e-5 + duration * random.random() ** 2)
                work(function, k)
                signal.setitimer(signal.ITIMER_REAL, 0)
            except KeyboardInterrupt:
                interrupted += 1
            work(function, k)
        assert interrupted
    """)


@posix_only
def test_ctrl_c_stops_endless_loops_and_their_threads(tmp_path):
    script = """
        import signal, threading, time

        def endless(step):
            def function(x):
                while x[0] >= 0:
                    x = step(x)
                return x
            return function

        def in_every_lane(x):
            for i in range(len(x)):
                while x[i] >= 0:
                    x[i] = np.sqrt(x[i])
            return x

        signal.signal(signal.SIGALRM, signal.default_int_handler)
        ox.config(threads=3)
        steps = np.sort, lambda x: ox.callback(np.abs, x)
        for function in map(ox.jit, (*map(endless, steps), in_every_lane)):
            function(-np.ones(5000))
            x = np.ones(5000)
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.05)
                function(x)
            except KeyboardInterrupt:
                [thread.join(20) for thread in threading.enumerate() if thread.name == "onnx_array loop"]
                assert threading.active_count() == 1 and (x == 1).all() and (function(-x) == -1).all()
            else:
                raise AssertionError("the loop ended")
    """
    run(script, tmp_path)


@posix_only
def test_ctrl_c_just_before_a_host_call_is_not_lost():
    done = run("""
        import signal
        f, x = ox.jit(lambda x: ox.callback(np.cumsum, np.sort(np.sin(x))[::10**6])), np.arange(4e6)
        f(x)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.003)
            for _ in range(20):
                f(x)
        except KeyboardInterrupt:
            print("stopped")
    """)
    assert (done.stdout, done.stderr) == ("stopped\n", "")


def test_a_host_call_in_a_loop_runs_on_the_callers_thread_and_in_its_context():
    rate, threads = contextvars.ContextVar("rate", default=1.0), set()

    def grown(x):
        threads.add(threading.current_thread())
        return x + rate.get()

    def function(x):
        while x[0] < 20:
            x = ox.callback(grown, x)
        return x

    jitted = ox.jit(function)
    jitted(np.zeros(2))
    rate.set(7.0)
    np.testing.assert_array_equal(jitted(np.zeros(2)), [21, 21])
    assert threads == {threading.current_thread()} and "native" in jitted.explain()


def test_a_loop_runs_where_no_thread_can_be_started(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't create new thread at interpreter shutdown")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert ox.jit(lambda x: ox.while_loop(lambda y: y < 77, lambda y: y * 3, x))(np.float64(1)) == 81


def test_threads_share_branches_loops_gradients_and_host_calls():
    def halvings(x):
        while x.max() > 1:
            x = x / 2 if x[0] > 0 else x / 4
        return np.sort(x * x).sum()

    value, gradient = ox.jit(lambda x: ox.callback(float, halvings(x))), ox.jit(ox.grad(halvings))
    barrier = threading.Barrier(6)

    def work(seed):
        barrier.wait()
        for x in np.random.default_rng(seed).normal(size=(10, 40_000)):
            assert value(x) == pytest.approx(halvings(x))
            np.testing.assert_allclose(gradient(x), 2 * x * halvings(x) / (x * x).sum())

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(6)))


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork, and counts threads in /proc")
def test_a_child_forked_while_the_pool_is_busy_has_a_pool_of_its_own(tmp_path):
    script = """
        import os, sys, threading, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        ox.config(threads=3)

        def halved(x):
            while x[0] > 1:
                x = np.sort(x) / 2
            return x

        f, x, busy = ox.jit(halved), np.arange(64.0, 10**5), True
        f(x)

        def churn():
            with ox.config(threads=3):
                while busy:
                    f(x)

        threading.Thread(target=churn).start()
        try:
            for _ in range(4):
                if not (child := os.fork()):
                    assert (f(x) == x / 64).all() and len(os.listdir("/proc/self/task")) >= 3
                    sys.exit(7)
                assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7
        finally:
            busy = False
    """
    run(script, tmp_path)


@posix_only
def test_a_child_forked_while_other_threads_compile_can_work_and_exit():
    run("""
        import gc, os, sys, threading, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        ox.config(threads=3)
        x, busy = np.zeros(10**5), True
        shared = ox.jit(lambda x, k: np.exp(x).sum() + k, static_argnames="k")
        model = ox.load_model(ox.export(lambda x: x + 1, x))
        model(x), shared(x, 0)

        def churn(k):
            while busy:
                shared(x, k := k + 2)

        threads = [threading.Thread(target=churn, args=(k,)) for k in range(2)]
        [thread.start() for thread in threads]
        for k in range(1, 9):
            if not (child := os.fork()):
                assert shared(x, -k) == 10**5 - k and model(x).sum() == ox.cos(x).sum() == 10**5
                shared.cache_clear()
                del model
                gc.collect()
                sys.exit(7)
            assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7
        busy = False
    """)


@pytest.mark.parametrize(
    "work", ["np.exp(x).sum()", "ox.while_loop(lambda y: y[0] < 3, lambda y: ox.callback(np.exp, y), x)"]
)
def test_the_interpreter_exits_while_a_daemon_thread_calls(work):
    run(f"""
        import threading
        f, x, called = ox.jit(lambda x: {work}), np.zeros(10**6), threading.Event()

        def forever():
            while True:
                f(x)
                called.set()

        threading.Thread(target=forever, daemon=True).start()
        called.wait()
    """)


def test_nothing_global_changes_and_no_socket_opens():
    run("""
        import os, sys, onnxruntime as ort
        sockets = []
        sys.addaudithook(lambda event, _: sockets.append(event) if event.startswith("socket.") else None)
        state = lambda: (dict(os.environ), ort.get_available_providers(), np.geterr())
        before, x = state(), np.ones(10**6)
        f = ox.jit(lambda x: np.linalg.norm(np.exp(x)))
        f(x), ox.sum(x)
        model = ox.export(f, x)
        ox.load_model(model)(x), ox.optimize(model), ox.to_dot(model), f.get_optimized_onnx()
        assert state() == before and not sockets
        theirs = ort.InferenceSession(model.SerializeToString())
        np.testing.assert_allclose(theirs.run(None, {"x": x})[0], f(x))
        assert np.float32(1e-40) * np.float32(0.5) > 0
    """)
