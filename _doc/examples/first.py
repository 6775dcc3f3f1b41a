"""Compile a NumPy function, check its answer, and time it beside NumPy."""

import os
import timeit

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import numpy as np

import onnx_array as ox


def loss(x, y):
    return np.abs(x[:, 0] - y[:, 0]).sum() + ((x[:, 1] - y[:, 1]) ** 2).sum()


def milliseconds(function):
    return 1000 * min(timeit.repeat(lambda: function(x, y), number=1, repeat=30))


x, y = np.random.default_rng(0).standard_normal((2, 1_000_000, 2), np.float32)
fast = ox.jit(loss)
np.testing.assert_allclose(fast(x, y), loss(x, y), rtol=1e-6)

theirs, ours = milliseconds(loss), milliseconds(fast)
print(f"NumPy       {loss(x, y):.1f} in {theirs:.2f} ms")
print(f"onnx_array  {fast(x, y):.1f} in {ours:.2f} ms, {theirs / ours:.1f} times NumPy's speed")
print("As ONNX:   ", " ".join(node.op_type for node in fast.get_onnx().graph.node))
