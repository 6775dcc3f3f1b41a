"""Sorts and searches, at lengths that reach each of their algorithms."""

import numpy as np
import pytest

import onnx_array as ox

DTYPES = ["?", "i1", "u2", "i4", "u8", "i8", "f2", "f4", "f8"]
LENGTHS = [0, 1, 5, 13, 300, 70_000]


def samples(dtype, length):
    """Yield values that are spread out, repeat, differ only in their last bits, or are in order."""
    rng, dtype = np.random.default_rng(length), np.dtype(dtype)
    bits = np.frombuffer(rng.bytes(length * dtype.itemsize), f"u{dtype.itemsize}")
    spread = bits % 2 == 0 if dtype.kind == "b" else bits.view(dtype).copy()
    if dtype.kind == "f":
        spread[np.isnan(spread)] = np.nan  # a signalling one would be changed by converting float16
        spread[::7] = rng.choice([0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan], len(spread[::7]))
    yield spread
    yield rng.integers(-3, 4, length).astype(dtype)
    if dtype.kind != "b":
        close = (bits % 97 + np.ones(1, dtype).view(bits.dtype)).view(dtype)
        yield np.where(np.arange(length) % 1000 == 1, spread, close)
    yield from (np.sort(spread), np.sort(spread)[::-1].copy())


def assert_same_bits(got, expected):
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    np.testing.assert_array_equal(got.view(f"u{got.itemsize}"), expected.view(f"u{got.itemsize}"))


@pytest.mark.parametrize("dtype", DTYPES)
def test_sorts_are_stable_to_the_last_bit(dtype):
    both = ox.jit(lambda x: (np.sort(x), np.argsort(x)), dynamic=True)
    for threads, length in [*((2, length) for length in LENGTHS), (1, LENGTHS[-1]), (5, LENGTHS[-1])]:
        for x in samples(dtype, length):
            with ox.config(threads=threads):
                values, order = both(x)
            np.testing.assert_array_equal(order, np.argsort(x, kind="stable"), strict=True)
            assert_same_bits(values, x[order])
    assert "sort(NumPy's sort)" in both.explain() and "TopK" not in both.explain()


@pytest.mark.parametrize("count", [3, 40, 5000])
@pytest.mark.parametrize("dtype", ["i2", "f8"])
def test_the_ends_of_an_order(dtype, count):
    ends = ox.jit(lambda x: (np.argsort(x)[:count], np.argsort(x)[-count:]))
    for x in samples(dtype, 30_000):
        order = np.argsort(x, kind="stable")
        np.testing.assert_array_equal(ends(x), [order[:count], order[-count:]])
    assert "top(NumPy's sort)" in ends.explain()


def test_each_axis_of_a_stack():
    x = np.random.default_rng(0).integers(-50, 50, (40, 70, 30)) / 4

    def function(x):
        return [np.sort(x, 0), np.argsort(x, 1, stable=True), np.median(x, 2), np.quantile(x, [0.25, 1], 1)]

    for got, expected in zip(ox.jit(function)(x), function(x)):
        np.testing.assert_array_equal(got, expected, strict=True)


def test_a_quantile_sorts_once():
    quantile = ox.jit(lambda x: np.quantile(x, 0.5))
    quantile(np.arange(1000.0))
    assert quantile.explain().count("NumPy's sort") == 1


def test_a_large_partition_is_numpys_own_but_for_a_few_at_one_end():
    x = np.random.default_rng(0).normal(size=(3, 20_000))
    whole = ox.jit(lambda x: (np.partition(x, 7000), np.argpartition(x, (5, -1))))
    np.testing.assert_array_equal(whole(x), [np.partition(x, 7000), np.argpartition(x, (5, -1))])
    few = ox.jit(lambda x: np.argpartition(x, 5)[:, :5])
    np.testing.assert_array_equal(few(x), np.argsort(x)[:, :5])
    assert "through Python" in whole.explain() and "Python" not in few.explain()


@pytest.mark.parametrize("dtype", DTYPES)
def test_searches(dtype):
    def function(table, x):
        return np.searchsorted(table, x), np.searchsorted(table, x, "right"), np.isin(x, table)

    jitted = ox.jit(function, dynamic=True)
    for length in LENGTHS:
        for x in samples(dtype, length):
            for table in (np.sort(x[::3]), x[:0]):
                np.testing.assert_array_equal(jitted(table, x), function(table, x))


@pytest.mark.parametrize("dtype", DTYPES)
def test_extremes_and_masks(dtype):
    def function(x):
        return np.argmax(x), np.argmin(x), np.flatnonzero(x), np.count_nonzero(x), np.flatnonzero(x == x[5])

    jitted = ox.jit(function, dynamic=True)
    for length in (300_001, 13, 300):
        for x in samples(dtype, length):
            for got, expected in zip(jitted(x), function(x)):
                np.testing.assert_array_equal(got, expected)


def test_a_mask_may_hold_any_byte():
    mask = np.random.default_rng(0).choice(np.array([0, 0, 1, 2, 128, 255], "u1"), 100_003).view(bool)

    def function(mask):
        return np.flatnonzero(mask), np.packbits(mask), np.packbits(mask, bitorder="little"), mask.sum()

    for got, expected in zip(ox.jit(function)(mask), function(mask.view("u1") != 0)):
        np.testing.assert_array_equal(got, expected, strict=True)
