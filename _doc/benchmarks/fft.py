"""Print the error of the portable FFT at fixed and symbolic lengths, in units of the dtype's epsilon."""

import numpy as np
import onnxruntime as ort

import onnx_array as ox


def errors(length, dtype):
    x = np.random.default_rng(0).normal(size=(length, 2)).view("c16")[:, 0].astype(dtype)
    exact = np.fft.fft(x.astype(np.clongdouble))
    model = ox.export(ox.fft.fft, ox.Spec(("n",), dtype))
    session = ort.InferenceSession(model.SerializeToString())
    (pairs,) = session.run(None, {model.graph.input[0].name: x[:, None].view(x.real.dtype)})
    with ox.config(fusion=False):
        fixed = ox.jit(ox.fft.fft)(x)
    for got in (np.fft.fft(x), fixed, pairs.view(dtype)[:, 0]):
        yield np.linalg.norm(got - exact) / np.linalg.norm(exact) / np.finfo(dtype).eps


if __name__ == "__main__":
    print("length, then NumPy, fixed and symbolic for complex128 and for complex64")
    for length in (1000, 1024, 10007, 2**20, 1000003):
        print(length, *(f"{error:.1f}" for dtype in ("c16", "c8") for error in errors(length, dtype)))
