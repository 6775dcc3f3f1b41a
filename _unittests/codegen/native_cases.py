"""Functions that use each native kernel and native loops, with shapes that reach their algorithms.

A kernel is chosen for the first shape. The others then run it at sizes that it would never be chosen for.
"""

import numpy as np

import onnx_array as ox

ROWS = [(3, 70_001), (5, 301), (2, 13), (1, 1), (0, 3)]
MATRICES = [(263, 301), (67, 259), (7, 3), (1, 1), (0, 2)]


def sorts(x):
    spread = x * np.arange(x.shape[1]) % 100_003
    return np.sort(x), np.sort(spread), np.argsort(x, stable=True), np.argsort(spread, stable=True)


def ends(x):
    return np.argsort(x, stable=True)[:, :3], np.argsort(x, stable=True)[:, -40:]


def searches(x):
    flat = x.ravel()
    table, integers = np.sort(flat[::3]), flat.astype(int)
    near, far = np.isin(integers, integers[::7]), np.isin(integers << 40, integers[::7] << 40)
    return np.searchsorted(table, flat), near, far, np.gcd(integers, integers[::-1]), x.argmax(1)


def masks(x):
    packed = np.packbits(x > 50, 1)
    return np.flatnonzero(x > 90), x[x > 3], x[x[:, 0] > 30], packed, np.unpackbits(packed, 1)


def copies(x):
    return np.pad(x, ((2, 0), (1, 3))), np.concatenate([x, x[::-1]], 1)[::-2]


def scatters(x):
    rows, columns = x[:, 0].astype(int) % len(x), x.astype(int) % x.shape[1]
    added, along = x.copy(), x.copy()
    np.add.at(added, rows, x)
    np.put_along_axis(along, columns, x, 1)
    return added, along


def products(x):
    return x @ x[::-1].T, x.T @ (x + 1), x @ x.sum(0), x.sum(1) @ x, (x * x).sum()


def pairs(x):
    return (np.minimum(x[:, None], x),)


def transforms(x):
    spectrum = np.fft.rfft(x)
    return spectrum, np.fft.irfft(spectrum, x.shape[1]), np.fft.fft(x + 1j), np.fft.fft(x, axis=0)


def factorisations(x):
    la, square = np.linalg, x @ x.mT + 10**4 * np.eye(x.shape[1])
    inlined = la.solve(square, x), la.det(square), la.slogdet(square)[1], la.cholesky(square)
    return *inlined, *la.qr(x), *la.svd(x), *la.eigh(square), la.eig(square + 1j)[0]


def draws(x):
    seed, results = x.sum().astype(np.uint32), []
    for rng in (np.random.default_rng(seed), np.random.RandomState(seed)):
        integers = rng.integers if isinstance(rng, np.random.Generator) else rng.randint
        results += rng.random(x.shape), rng.standard_normal(x.shape), integers(0, 1000, x.shape)
    return results


def nests(x):
    """Lanes with a ragged inner loop, a recurrence, a stencil, and state that grows."""
    counts, y, found = np.zeros(x.shape), x.copy(), x[0, :0]
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            left = x[i, j]
            while left > 1:
                left, counts[i, j] = left // 2, counts[i, j] + 1
    for i in range(1, len(y)):
        for j in range(1, y.shape[1]):
            y[i, j] = (y[i, j - 1] + y[i - 1, j]) % 7
        y[1:-1, 1:] = (y[2:, 1:] + y[:-2, :-1]) % 5
        found = np.concatenate([found, y[i, y[i] > 2]])
    return counts, y, found


def kernels_in_a_loop(x):
    def step(i, y):
        block = y[:, i:]
        y[:, i:] = np.sort(block) + (np.argsort(block, stable=True) @ (block.T @ block)) % 3
        return y + np.rint(np.fft.irfft(np.fft.rfft(y), y.shape[1]))

    return (ox.fori_loop(0, 3, step, x.copy()),)


CASES = [
    (sorts, "f8", ROWS),
    (sorts, "i4", ROWS),
    (ends, "f4", ROWS[:2]),
    (searches, "f8", ROWS),
    (masks, "i2", ROWS),
    (copies, "f4", MATRICES),
    (scatters, "f8", MATRICES[:-1]),
    (products, "f8", MATRICES),
    (pairs, "f4", [(151, 3)]),
    (transforms, "f8", [(2, 16_388), (1, 4099), (3, 646), (1, 2)]),
    (factorisations, "f8", [(67, 3, 5)]),
    (factorisations, "f8", [(3, 9, 2)]),
    (draws, "f8", [(3, 433), (1, 1), (0, 3)]),
    (nests, "f8", [(131, 67), (3, 2), (1, 1)]),
    (kernels_in_a_loop, "f8", [(37, 67), (2, 3)]),
]
