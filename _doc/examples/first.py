"""Compile two NumPy functions, check their answers, and time them beside NumPy."""

import os
import timeit

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import numpy as np

import onnx_array as ox


def smooth(x, rate):
    """A moving average that skips gaps, with a loop and a branch."""
    out, level = np.empty_like(x), x[0]
    for i, value in enumerate(x):
        if not np.isnan(value):
            level += rate * (value - level)
        out[i] = level
    return out


def loss(x, y):
    """Array code, which becomes one loop."""
    return np.abs(x[:, 0] - y[:, 0]).sum() + ((x[:, 1] - y[:, 1]) ** 2).sum()


def milliseconds(function, args):
    return 1000 * min(timeit.repeat(lambda: function(*args), number=1, repeat=15))


def compare(function, *args):
    compiled = ox.jit(function)
    np.testing.assert_allclose(compiled(*args), function(*args), rtol=1e-6)
    theirs, ours = milliseconds(function, args), milliseconds(compiled, args)
    print(f"{function.__name__}: {ours:.2f} ms against {theirs:.2f}, {theirs / ours:.1f} times NumPy's speed")


rng = np.random.default_rng(0)
readings = rng.standard_normal(10_000)
readings[1::7] = np.nan
compare(smooth, readings, 0.1)
compare(loss, *rng.standard_normal((2, 1_000_000, 2), np.float32))
