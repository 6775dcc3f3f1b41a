"""Copies, scatters and bits, on arrays large enough to have kernels of their own."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from support.paths import assert_same, check

import onnx_array as ox

M = np.random.default_rng(0).normal(size=(301, 250))


@pytest.mark.parametrize(
    "function",
    [
        lambda m: m.copy(),
        lambda m: np.pad(m, ((2, 0), (1, 3)), constant_values=7),
        lambda m: np.pad(m, 3, "reflect"),
        lambda m: np.pad(m, (2, 5), "edge")[::-2, 1:-1],
        lambda m: np.roll(m, (5, -7), (0, 1)),
        lambda m: np.concatenate([m, m[::-1], m[:0]])[7:-9:3],
        lambda m: np.stack([m, m[::-1]], 1),
        lambda m: np.insert(m.ravel(), 5, 0),
        lambda m: np.resize(m, 200_001),
        lambda m: as_strided(m, (400, 100), (800, 8)),
    ],
)
def test_pieces_are_copied_in_rows(function):
    jitted = ox.jit(function)
    assert_same(jitted(M), function(M), ulps=0)
    assert "copy" in jitted.explain().partition("Fused 1")[2]


def test_pieces_at_symbolic_sizes():
    def function(m):
        return np.concatenate([m, m[1:]])[2:-3], np.concatenate([m[:, 200:], m[::-1]], 1)[::-2]

    jitted = ox.jit(function, dynamic=True)
    for rows, columns in [(301, 250), (2, 3), (0, 5), (1, 0), (7, 201)]:
        for m in (M[:rows, :columns].copy(), M[:rows, :columns] > 0):
            assert_same(jitted(m), function(m), ulps=0)


@pytest.mark.parametrize("dtype", ["?", "i2", "f4", "f8"])
def test_masks_of_every_density(dtype):
    def function(m, mask):
        return m[mask], m[mask[:, 0]], m[:, :9].copy()[mask[:, 1]]

    jitted, m = ox.jit(function), (M * 9).astype(dtype)
    for limit in (-9, -2.5, 0, 3, 9):
        assert_same(jitted(m, limit < M), function(m, limit < M), ulps=0)
    assert "compress" in jitted.explain()


@pytest.mark.parametrize("width", [2, 3, 4])
def test_rows_of_a_few_elements(width):
    def function(xp, m):
        columns = [m.ravel() * k for k in range(width)]
        return xp.stack(columns, -1), xp.stack(columns, -1) > 0, m.ravel()[:, None] + m[0, :width]

    check(function, M, paths=("jit", "symbolic"), ulps=0)


def scatters(xp, m, rows, columns):
    written, added, least, along = m.copy(), m.copy(), m[0].copy(), m.copy()
    written[rows] = m[: len(rows)]
    xp.add.at(added, rows, 3)
    xp.minimum.at(least, columns, m)
    xp.put_along_axis(along, columns, m[::-1], 1)
    return written, added, least, along, xp.bincount(abs(columns).ravel())


@pytest.mark.parametrize("dtype", ["f8", "i2"])
def test_scatters_with_repeated_and_negative_indices(dtype):
    rng = np.random.default_rng(1)
    arguments = (M * 9).astype(dtype), rng.integers(-301, 301, 290), rng.integers(-250, 250, M.shape)
    check(scatters, *arguments, paths=("jit", "symbolic") if dtype == "f8" else ["jit"], ulps=0)


@pytest.mark.parametrize("index", [1000, -1001, 2**62])
def test_a_scatter_out_of_bounds_raises_and_writes_nothing(index):
    totals, labels = np.zeros(1000), np.append(np.arange(1000), index)
    with pytest.raises(IndexError, match="out of bounds"):
        ox.jit(lambda totals, labels: np.add.at(totals, labels, 1))(totals, labels)
    assert not totals.any()


def test_all_pairs_of_boxes():
    def function(xp, a, b):
        sides = xp.minimum(a[:, None, 2:], b[None, :, 2:]) - xp.maximum(a[:, None, :2], b[:, :2])
        return xp.prod(xp.maximum(sides, 0), -1), sides[..., 0] * sides[..., 1], sides

    check(function, M[:, :4].copy(), M.T[:, :4].copy(), paths=["jit"], ulps=0)


@pytest.mark.parametrize("bitorder", ["big", "little"])
def test_bits(bitorder):
    def function(xp, m):
        packed = xp.packbits(m > 0, 1, bitorder)
        return packed, xp.unpackbits(packed[:, 1:], 0, bitorder=bitorder)

    check(function, M, paths=["jit"])


def test_common_divisors_of_every_size():
    a, b = (
        np.random.default_rng(seed).integers(-(2**63), 2**63, 9000) >> np.arange(9000) % 64 for seed in (0, 1)
    )
    check(lambda xp, a, b: (xp.gcd(a, b), xp.lcm(a.astype("i1"), b[7].astype("i1"))), a, b, paths=["jit"])


def test_mantissas_and_exponents_of_every_size():
    x = np.concatenate(
        [np.frombuffer(np.random.default_rng(0).bytes(80_000)), [0, -0.0, np.inf, 5e-324, -1e-310]]
    )
    shifts = np.random.default_rng(1).integers(-2200, 2200, len(x))

    def function(xp, x, shifts):
        mantissas, exponents = xp.frexp(x)
        # The exponent of an infinity or a NaN is the C library's choice.
        return mantissas, xp.where(xp.isfinite(x), exponents, 0), xp.ldexp(x, shifts)

    check(function, x, shifts, paths=["jit"], ulps=0)
