"""
What the optimiser does
=======================

onnxruntime rewrites a model before it runs it. ``ox.ort_optimized_model`` gives the result at each level, and
``ox.diff_graphs`` says what changed.
"""

import collections
import itertools

import matplotlib.pyplot as plt
import numpy as np
import scipy.special

import onnx_array as ox

rng = np.random.default_rng(0)
w1, w2 = rng.standard_normal((2, 64, 64), np.float32)
b1, b2 = rng.standard_normal((2, 64), np.float32)


def network(x):
    hidden = np.maximum(x @ w1 + b1, 0)
    scores = (hidden @ w2 + b2) @ np.swapaxes(hidden, 1, 2) / 8
    return scipy.special.softmax(scores, axis=-1)


model = ox.export(network, ox.Spec((8, 32, 64), np.float32), strict=False)
print(ox.to_text(model))

# %%
# Each level adds passes to the one before.

models = {"exported": model}
for level in ("ORT_ENABLE_BASIC", "ORT_ENABLE_EXTENDED", "ORT_ENABLE_ALL"):
    models[level] = ox.ort_optimized_model(model, level)
for before, after in itertools.pairwise(models):
    changes = ox.diff_graphs(models[before], models[after])
    print(f"{before} to {after}: {changes.summary()}\n")

# %%
# The changes in full. A notebook shows them side by side.

print(ox.diff_graphs(models["ORT_ENABLE_BASIC"], models["ORT_ENABLE_EXTENDED"]))

# %%
# Above ``ORT_ENABLE_BASIC`` the result may hold operators that only onnxruntime has. At every level some
# passes can change answers; to ship a model, use ``ox.optimize``, which leaves those out.

counts = [collections.Counter(node.op_type for node in each.graph.node) for each in models.values()]
operators = list(dict.fromkeys(itertools.chain(*counts)))
table = np.array([[count[operator] for operator in operators] for count in counts])

figure, axes = plt.subplots(figsize=(8, 3.2), layout="constrained")
for operator, widths, ends in zip(operators, table.T, table.cumsum(axis=1).T):
    axes.barh(list(models), widths, left=ends - widths, label=operator, edgecolor="white")
axes.set(xlabel="nodes")
axes.invert_yaxis()
figure.legend(loc="outside right center")
plt.show()
