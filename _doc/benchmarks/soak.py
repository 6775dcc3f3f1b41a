"""Memory and threads of a long-lived process: `python soak.py [--calls N] [--signatures N]`.

Exits with 1 if either grows after the warm-up, which is the first 30% of each run.
"""

import argparse
import gc
import os
import sys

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


def usage():
    gc.collect()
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
        f"{workload.__name__:22} {steps:>9,} steps: {memory:6.1f} to {memory_after:6.1f} MB, "
        f"{threads} to {threads_after} threads",
        flush=True,
    )
    return memory_after <= memory * (1 + MOST_GROWTH) and threads_after <= threads


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=10**6)
    parser.add_argument("--signatures", type=int, default=5000)
    options = parser.parse_args()
    runs = [(warm_calls, options.calls), (donated_state, 1000)] + [
        (workload, options.signatures)
        for workload in (distinct_signatures, distinct_functions, distinct_eager_shapes)
    ]
    sys.exit(not all([soak(*run) for run in runs]))  # noqa: C419
