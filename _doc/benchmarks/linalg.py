"""The size, time and backward error of the exported factorisations, on one thread of onnxruntime."""

import timeit

import numpy as np
import onnxruntime as ort

import onnx_array as ox

N = 100
RESIDUALS = {
    "inv": lambda a, x: (a @ x - np.eye(N)) / np.linalg.norm(x, 2),
    "cholesky": lambda a, lower: lower @ lower.T - a,
    "qr": lambda a, q, r: q @ r - a,
    "eigh": lambda a, values, vectors: a @ vectors - vectors * values,
    "svd": lambda a, u, values, vh: u * values @ vh - a,
    "eig": lambda a, values, vectors: a @ vectors - vectors * values,
}


def measure(name):
    a = np.random.default_rng(0).normal(size=(N, N))
    a = a @ a.T if name in ("cholesky", "eigh") else a
    model = ox.export(lambda a: getattr(ox.linalg, name)(a), ox.Spec(("n", "n"), "float64"))
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    session = ort.InferenceSession(model.SerializeToString(), options)

    def error(results):
        return np.linalg.norm(RESIDUALS[name](a, *results), 2) / np.linalg.norm(a, 2) / np.finfo(float).eps

    ours, theirs = session.run(None, {"a": a}), getattr(np.linalg, name)(a)
    ours = [pairs.view(complex)[..., 0] for pairs in ours] if name == "eig" else ours
    theirs = theirs if isinstance(theirs, tuple) else [theirs]
    runs = (
        lambda: session.run(None, {"a": a}),
        lambda: getattr(ox.linalg, name)(a),
        lambda: getattr(np.linalg, name)(a),
    )
    times = "".join(f"{min(timeit.repeat(run, number=1, repeat=5)) * 1e3:12.2f}" for run in runs)
    print(f"{name:9}{model.ByteSize() / 1e3:9.0f}{times}{error(ours):8.1f}{error(theirs):8.1f}")


if __name__ == "__main__":
    print("          model kB exported ms    eager ms    NumPy ms   error   NumPy")
    for name in RESIDUALS:
        measure(name)
