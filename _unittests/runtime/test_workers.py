"""Jitted functions, models and tensors in other processes."""

import pickle
import subprocess
import sys
import textwrap

import numpy as np
import pytest

import onnx_array as ox

SCRIPT = """
import functools, multiprocessing, os, sys
import numpy as np, onnxruntime as ort, onnx_array as ox
from onnx_array.runtime.workers import default_threads

SHIFT = 0

@ox.jit
def decorated(x):
    return np.tanh(x) + SHIFT

def scaled(x, by):
    return x * by

def started_sessions():
    '''Count, from the first call on, the threads of each session that this process starts.'''
    if not hasattr(ort, "started"):
        ort.started, start = [], ort.InferenceSession.__init__
        def counting(self, model, options, *args, **kwargs):
            ort.started.append(options.intra_op_num_threads)
            start(self, model, options, *args, **kwargs)
        ort.InferenceSession.__init__ = counting
    return list(ort.started)

def task(function, x):
    started_sessions()
    return np.asarray(function(x)), started_sessions()

def verify(run_tasks, shift=0):
    x = np.linspace(0, 1, 100_000)
    weights = x[::-1].copy()
    cases = [
        (decorated, np.tanh(x) + shift),
        (ox.jit(functools.partial(scaled, by=3)), x * 3),
        (ox.jit(lambda x: x * weights), x * weights),
        (ox.jit(lambda x: x * weights + 1), x * weights + 1),
        (ox.load_model(ox.export(lambda x: x - 1, ox.Spec(("n",), np.float64))), x - 1),
    ]
    for count, (function, expected) in enumerate(cases, 1):
        for result, sessions in run_tasks([(function, x), (function, ox.asarray(x)), (function, x)]):
            np.testing.assert_allclose(result, expected)
        assert sessions == [1] * count, sessions

def verify_pool(context):
    with context.Pool(1) as pool:
        if sys.platform == "linux":
            assert pool.apply(default_threads) == default_threads()
        with context.Pool(os.cpu_count() // 2 or 1):
            verify(lambda tasks: pool.starmap(task, tasks, chunksize=1))

if __name__ == "__main__":
"""

DRIVERS = {
    "fork": """
        decorated(np.ones(10**6))
        verify_pool(multiprocessing.get_context("fork"))
    """,
    "spawn": """
        verify_pool(multiprocessing.get_context("spawn"))
    """,
    "joblib": """
        from joblib import Parallel, delayed
        from joblib.externals.loky import get_reusable_executor
        SHIFT = 5
        x = np.ones(3)
        np.testing.assert_allclose(Parallel(2)(delayed(decorated)(x) for _ in "ab"), [np.tanh(x) + 5] * 2)
        pool = get_reusable_executor(1, reuse=False, env={"OMP_NUM_THREADS": "1"})
        verify(lambda tasks: list(pool.map(task, *zip(*tasks))), shift=5)
    """,
    "dask": """
        import dask.array as da, distributed
        SHIFT = 5
        cluster = distributed.LocalCluster(
            n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None
        )
        with cluster, distributed.Client(cluster) as client:
            verify(lambda tasks: [client.submit(task, *t, pure=False).result() for t in tasks], shift=5)
            x, before = np.ones((800, 1000)), len(*client.run(started_sessions).values())
            blocks = da.map_blocks(ox.jit(lambda x: np.exp(x) + SHIFT), da.from_array(x, (100, 1000)))
            np.testing.assert_allclose(blocks.compute(), np.exp(x) + 5)
            assert [sessions[before:] for sessions in client.run(started_sessions).values()] == [[1]]
    """,
}


@pytest.mark.parametrize("driver", DRIVERS)
def test_each_worker_compiles_once_with_one_thread(driver, tmp_path):
    if driver == "fork" and sys.platform == "win32":
        pytest.skip("needs fork")
    if driver == "dask":
        pytest.importorskip("distributed")
    script = tmp_path / "job.py"
    script.write_text(SCRIPT + textwrap.indent(textwrap.dedent(DRIVERS[driver]), "    "))
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=240, check=False)
    assert done.returncode == 0, done.stderr


@ox.jit
def decorated(x):
    return x + 1


class Scaler:
    def __init__(self):
        self.factor, self.apply = 2, ox.jit(self._apply)

    def _apply(self, x):
        return x * self.factor


def test_a_decorated_function_keeps_options_that_were_set_later(monkeypatch):
    assert pickle.loads(pickle.dumps(decorated)) is decorated
    monkeypatch.setattr(decorated, "_use_io_binding", True)
    arrived = pickle.loads(pickle.dumps(decorated))
    assert arrived is not decorated and arrived.use_io_binding
    assert arrived(np.ones(1)) == 2


def test_copies_in_a_worker_share_a_cache_until_they_differ(monkeypatch):
    monkeypatch.setattr("multiprocessing.parent_process", object)
    first, second = (pickle.loads(pickle.dumps(Scaler())) for _ in "ab")
    assert first.apply(np.ones(1)) == second.apply(np.ones(1)) == 2
    assert second.apply.cache_info()[:2] == (1, 1)
    first.factor = 3
    assert (first.apply(np.ones(1)), second.apply(np.ones(1))) == (3, 2)


def test_a_recursive_local_function_pickles():
    @ox.jit(static_argnames="n", donate_argnames="x", session_options={"intra_op_num_threads": 1})
    def power(x, n):
        return x if n == 1 else x * power(x, n - 1)

    arrived = pickle.loads(pickle.dumps(power))
    assert arrived(np.array([2.0]), 3) == 8
    assert arrived.session_options == {"intra_op_num_threads": 1}
