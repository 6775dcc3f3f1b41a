"""
NumPy against onnxruntime, by size
==================================

One function in NumPy, in onnxruntime as standard ONNX nodes, and in onnxruntime as a fused loop.
"""

import timeit

import matplotlib.pyplot as plt
import numpy as np

import onnx_array as ox


def haversine(lat1, lon1, lat2, lon2):
    a = np.sin((lat2 - lat1) / 2) ** 2 + np.cos(lat1) * np.cos(lat2) * np.sin((lon2 - lon1) / 2) ** 2
    return 2 * 6371.0 * np.arcsin(np.sqrt(a))


def seconds(function, arrays):
    np.testing.assert_allclose(function(*arrays), haversine(*arrays), rtol=1e-12)  # this call compiles
    number = max(1, 3000 // len(arrays[0]))
    return min(timeit.repeat(lambda: function(*arrays), number=number, repeat=7)) / number


# %%
# One trace serves every size. The first call is left out of the timings, as it compiles.

compiled = ox.jit(haversine, dynamic=True)
sizes = [10**power for power in range(1, 7)]
times = {"NumPy": [], "standard nodes": [], "fused loops": []}
for size in sizes:
    arrays = list(np.random.default_rng(0).uniform(-1, 1, (4, size)))
    times["NumPy"].append(seconds(haversine, arrays))
    with ox.config(fusion=False):
        times["standard nodes"].append(seconds(compiled, arrays))
    times["fused loops"].append(seconds(compiled, arrays))

# %%
# Standard nodes each make a pass over memory, as NumPy's calls do, and onnxruntime lacks accurate float64
# ``sin``, ``cos`` and ``arcsin``, so each of those takes many nodes. A fused loop makes one pass in all.

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
for label, series in times.items():
    left.loglog(sizes, np.multiply(series, 1e6), marker="o", label=label)
    right.loglog(sizes, np.divide(times["NumPy"], series), marker="o")
left.set(xlabel="points", ylabel="microseconds", title="Time of a call")
right.set(xlabel="points", ylabel="times NumPy's speed", title="Speed")
right.yaxis.set_major_formatter("{x:g}")
left.legend()
plt.show()
