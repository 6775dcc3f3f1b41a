"""
A first example
===============

A loss function in plain NumPy is compiled, exported, and drawn.
"""

import io

import matplotlib.pyplot as plt
import numpy as np
import onnxruntime

import onnx_array as ox


def loss(x, y):
    error = x - y
    absolute = np.abs(error[:, 0]).sum()
    squared = (error[:, 1] ** 2).sum()
    return absolute + squared


# %%
# ``ox.jit`` compiles it at the first call. All of its work becomes one loop.

x, y = np.random.default_rng(0).standard_normal((2, 1000, 2))
fast = ox.jit(loss)
print(f"NumPy gives {loss(x, y):.6f}, and onnx_array {fast(x, y):.6f}")
print(fast.explain())

# %%
# ``ox.export`` makes standard ONNX of it, here for any number of rows. Running that needs only onnxruntime.

rows = ox.Spec(("n", 2), np.float64)
model = ox.export(loss, rows, rows)
session = onnxruntime.InferenceSession(model.SerializeToString())
(result,) = session.run(None, {"x": x, "y": y})
print(f"The model gives {result:.6f}")

# %%
# ``ox.plot(model, "loss.svg")`` would write its picture to a file. The first nodes check that ``x`` and ``y``
# have the same number of rows, as onnxruntime does not check that itself.

picture = plt.imread(io.BytesIO(ox.plot(model).render("png")))
plt.figure(figsize=np.divide(picture.shape[1::-1], 150)).add_axes((0, 0, 1, 1)).imshow(picture)
plt.axis("off")
plt.show()
