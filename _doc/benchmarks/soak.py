"""Memory and threads of a long-lived process: `python soak.py [--calls N] [--signatures N] [WORKLOAD...]`.

Exits with 1 if either grows after the warm-up, which is the first 30% of each run.
"""

import argparse
import contextlib
import ctypes
import gc
import os
import sys
import tempfile

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import psutil

import onnx_array as ox

MOST_GROWTH = 0.03


def warm_calls():
    small, product = ox.jit(lambda x: np.exp(x).sum()), ox.jit(lambda x: {"y": np.sort(x @ x.T)})
    x, tensor = np.ones((8, 8)), ox.ones(4)
    return lambda step: (small(x), product(x), tensor + 1)


def distinct_signatures():
    """Each has machine code of its own, and every eighth has threads."""
    f = ox.jit(lambda x, k: np.tanh(x * k).sum(), static_argnames="k")
    small, large = np.ones(100), np.ones(200_000)
    return lambda step: f(small if step % 8 else large, step)


def distinct_functions():
    x = np.ones(200_000)
    return lambda step: ox.jit(lambda x: (x + step).max())(x)


def distinct_eager_shapes():
    return lambda step: ox.ones((step + 1, 3)).sum(axis=0)


def donated_state():
    """Two buffers of 100 MB alternate."""
    step, states = ox.jit(lambda x: x[::-1] + 1, donate_argnames="x"), [np.zeros(25_000_000, np.float32)]
    return lambda _: states.append(step(states.pop()))


def halved(x, floor):
    """A loop and a branch as Python writes them, with state that grows and a sort."""
    tops = x[:0]
    while x.max() > floor:
        x = np.sort(x) / 2 if x[0] > 0 else x / 3
        tops = np.concatenate([tops, x[-70:]])
    return tops.sum()


def warm_loops():
    """Every eighth call uses the pool."""
    f, small, large = ox.jit(halved), np.arange(1.0, 100), np.arange(1.0, 40_000)
    return lambda step: f(small, 1.0) if step % 8 else f(large, 10_000.0)


def host_calls_and_draws():
    def walk(x, rng):
        while x[0] < 3:
            x = ox.callback(np.ceil, x + rng.random(4)) + rng.poisson(0.1)
        return ox.callback(np.cumsum, x)

    f, rng = ox.jit(walk), np.random.default_rng(0)
    return lambda step: f(np.zeros(4), rng)


def failing_calls():
    """A loop fails while it holds memory, or a host call raises."""

    def gather(x, k):
        for i in range(len(k)):
            x = np.concatenate([x, x[k[i]][None]])
        return ox.callback(np.linalg.cholesky, x[:4].reshape(2, 2))

    f, x, k = ox.jit(gather), np.ones(1000), np.zeros(100, int)
    f(np.append([1.0, 0, 0], x[3:]), k)

    def call(step):
        k[-1] = step % 2 * 10**6
        with contextlib.suppress(IndexError, np.linalg.LinAlgError):
            f(x, k)
            raise AssertionError("the call did not fail")

    return call


def distinct_loops():
    x = np.arange(1.0, 100)
    return lambda step: ox.jit(lambda x: halved(x, 1 + 1 / (step + 2)))(x)


def distinct_gradients():
    def loss(x, rate):
        for i in range(1, len(x)):
            x = x + rate * np.sin(x[i - 1])
        return (x * x).sum()

    return lambda step: ox.jit(ox.grad(lambda x: loss(x, 1 / (step + 2))))(np.ones(100))


def functions_from_the_disk_cache():
    """There are more than the process keeps, so after the warm-up each one's code is read again."""
    x = np.ones(10_000)
    return lambda step: ox.jit(lambda x: np.tanh(x + step % 150))(x)


def usage():
    gc.collect()
    with contextlib.suppress(AttributeError, OSError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)  # glibc keeps a varying amount of freed memory, up to 50 MB here
    process = psutil.Process()
    return process.memory_info().rss / 1e6, process.num_threads()


def soak(workload, steps):
    call, warm_up = workload(), steps * 3 // 10
    for step in range(warm_up):
        call(step)
    memory, threads = usage()
    for step in range(warm_up, steps):
        call(step)
    memory_after, threads_after = usage()
    print(
        f"{workload.__name__:29} {steps:>9,} steps: {memory:6.1f} to {memory_after:6.1f} MB, "
        f"{threads} to {threads_after} threads",
        flush=True,
    )
    return memory_after <= memory * (1 + MOST_GROWTH) and threads_after <= threads


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=10**6)
    parser.add_argument("--signatures", type=int, default=5000)
    parser.add_argument("workloads", nargs="*", help="names of this file's workloads; by default all")
    options = parser.parse_args()
    runs = {warm_calls: options.calls, donated_state: 1000}
    runs |= dict.fromkeys((warm_loops, host_calls_and_draws, failing_calls), options.calls // 20)
    runs |= dict.fromkeys(
        (distinct_signatures, distinct_functions, distinct_eager_shapes, functions_from_the_disk_cache),
        options.signatures,
    )
    runs |= dict.fromkeys((distinct_loops, distinct_gradients), options.signatures // 4)
    by_name = {workload.__name__: workload for workload in runs}
    if unknown := set(options.workloads) - by_name.keys():
        parser.error(f"there is no workload {min(unknown)}; there are {', '.join(by_name)}")
    with tempfile.TemporaryDirectory() as folder, ox.config(disk_cache=folder):
        passed = [soak(by_name[name], runs[by_name[name]]) for name in options.workloads or by_name]
    sys.exit(not all(passed))
