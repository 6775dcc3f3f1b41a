"""Sorts, transforms, linear algebra and scatters beside NumPy. It takes the options of speed.py."""

import numpy as np
import speed


def normal(*shapes, dtype=np.float64):
    return lambda rng: tuple(rng.normal(size=shape).astype(dtype) for shape in shapes)


def labels_and_weights(rng):
    return rng.integers(0, 1000, 10**6), rng.normal(size=10**6)


def systems(*stack, n):
    return lambda rng: (rng.normal(size=(*stack, n, n)) + n * np.eye(n), rng.normal(size=(*stack, n, 1)))


def filter_state(rng):
    f, h, noise = rng.normal(size=(3, 6, 6))
    return rng.normal(size=6), np.eye(6), f, h, noise @ noise.T + np.eye(6), rng.normal(size=6)


def boxes(rng):
    corners = rng.uniform(0, 100, (2, 1000, 2)).astype(np.float32)
    return tuple(
        np.concatenate([corners, corners + rng.uniform(1, 30, corners.shape).astype(np.float32)], -1)
    )


def low_pass(xp, x):
    return xp.fft.irfft(xp.fft.rfft(x) * 0.5)


def mlp(xp, x, w1, w2, w3):
    return xp.maximum(xp.maximum(x @ w1, 0) @ w2, 0) @ w3


def kalman_update(xp, x, p, f, h, r, z):
    x, p = f @ x, f @ p @ f.T + r
    gain = p @ h.T @ xp.linalg.inv(h @ p @ h.T + r)
    return xp.concat([(x + gain @ (z - h @ x))[None], (xp.eye(6) - gain @ h) @ p])


def intersections(xp, a, b):
    low, high = xp.maximum(a[:, None, :2], b[None, :, :2]), xp.minimum(a[:, None, 2:], b[None, :, 2:])
    common = xp.prod(xp.maximum(high - low, 0), axis=-1)
    area_a, area_b = (xp.prod(x[:, 2:] - x[:, :2], axis=-1) for x in (a, b))
    return common / (area_a[:, None] + area_b[None] - common)


def add_at(xp, labels, weights):
    totals = xp.zeros(1000)
    xp.add.at(totals, labels, weights)
    return totals


def product(xp, a, b):
    return a @ b


MLP_SHAPES = (8, 784), (784, 512), (512, 512), (512, 10)
WORKLOADS = {
    "sort": (lambda xp, x: xp.sort(x), normal(10**6)),
    "sort_float32": (lambda xp, x: xp.sort(x), normal(10**6, dtype=np.float32)),
    "sort_rows": (lambda xp, x: xp.sort(x, axis=1), normal((1000, 1000))),
    "argsort": (lambda xp, x: xp.argsort(x), normal(10**6)),
    "partition": (lambda xp, x: xp.partition(x, 500_000)[500_000], normal(10**6)),
    "median_rows": (lambda xp, x: xp.median(x, axis=1), normal((1000, 1000))),
    "median_columns": (lambda xp, x: xp.median(x, axis=0), normal((1000, 1000))),
    "quantile": (lambda xp, x: xp.quantile(x, 0.9), normal(10**6)),
    "unique": (lambda xp, labels, _: xp.unique(labels), labels_and_weights),
    "searchsorted": (lambda xp, x, y: xp.searchsorted(xp.sort(x), y), normal(10**4, 10**6)),
    "rfft": (lambda xp, x: xp.fft.rfft(x), normal(131_072)),
    "irfft": (lambda xp, x: xp.fft.irfft(x), lambda rng: (np.fft.rfft(rng.normal(size=131_072)),)),
    "rfft_irfft": (low_pass, normal(131_072)),
    "fft": (lambda xp, x: xp.fft.fft(x), normal(131_072, dtype=np.complex128)),
    "fft2": (lambda xp, x: xp.fft.fft2(x), normal((512, 512))),
    "small_solve": (lambda xp, a, b: xp.linalg.solve(a, b), systems(n=3)),
    "solve_50000": (lambda xp, a, b: xp.linalg.solve(a, b), systems(50_000, n=3)),
    "solve_12x12": (lambda xp, a, b: xp.linalg.solve(a, b), systems(5000, n=12)),
    "solve_500x500": (lambda xp, a, b: xp.linalg.solve(a, b), systems(n=500)),
    "matmul_128": (product, normal((128, 128), (128, 128))),
    "matmul_512": (product, normal((512, 512), (512, 512))),
    "matmul_1500": (product, normal((1500, 1500), (1500, 1500))),
    "matmul_512_float32": (product, normal((512, 512), (512, 512), dtype=np.float32)),
    "matmul_batched": (product, normal((2000, 16, 16), (2000, 16, 16))),
    "gram": (lambda xp, x: x.T @ x, normal((5000, 200))),
    "two_matvecs": (lambda xp, a, x: (a @ x) @ a, normal((2000, 2000), 2000)),
    "mlp_8_rows": (mlp, normal(*MLP_SHAPES)),
    "mlp_8_rows_float32": (mlp, normal(*MLP_SHAPES, dtype=np.float32)),
    "small_kalman": (kalman_update, filter_state),
    "intersections": (intersections, boxes),
    "add_at": (add_at, labels_and_weights),
    "bincount": (lambda xp, labels, weights: xp.bincount(labels, weights), labels_and_weights),
    "mask": (lambda xp, x: x[x > 0], normal(10**6)),
    "argmax": (lambda xp, x: xp.argmax(x), normal(10**6)),
    "argmax_rows": (lambda xp, x: xp.argmax(x, axis=1), normal((1000, 1000))),
}

if __name__ == "__main__":
    speed.main(WORKLOADS)
