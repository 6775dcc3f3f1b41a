"""
Where the time goes
===================

``ox.profile`` runs onnxruntime's profiler, and gives the time of a call by source line, operator and node.
"""

import os

import matplotlib.pyplot as plt
import numpy as np

import onnx_array as ox
from onnx_array.profiling import profile, profile2graph


def attention(q, k, v):
    scores = q @ k.T / 8
    shifted = scores - scores.max(axis=1, keepdims=True)
    odds = np.exp(shifted)
    weights = odds / odds.sum(axis=1, keepdims=True)
    return weights @ v


q, k, v = np.random.default_rng(0).standard_normal((3, 1024, 64), np.float32)
fused = ox.profile(ox.jit(attention), q, k, v)
print(fused)

# %%
# A fused loop serves several lines at once. With fusion off, each line has nodes of its own.

with ox.config(fusion=False):
    unfused = ox.profile(ox.jit(attention), q, k, v)
print(unfused.table(by="line"))

# %%
# The rows are plain data. Here they are by operator, on one scale.

figure, panels = plt.subplots(1, 2, figsize=(9, 3.4), sharex=True, layout="constrained")
for axes, title, result in zip(panels, ("Standard nodes", "Fused"), (unfused, fused)):
    rows = result.by_operator[:8]
    axes.barh([row.name for row in rows], [1000 * row.seconds for row in rows])
    axes.set(title=f"{title}: {1000 * result.node_seconds:.1f} ms", xlabel="milliseconds", ylim=(7.6, -0.6))
plt.show()

# %%
# A first call also spends time in Python, tracing and compiling. ``onnx_array.profiling`` shows that as a
# tree of calls.

stats, _ = profile(lambda: ox.jit(attention)(q[:500], k, v))
root, _ = profile2graph(stats, clean_text=os.path.basename)
print(root.to_text(max_depth=7, min_share=0.1))
