import itertools

import numpy as np
import pytest
from numpy import s_
from support.paths import check

import onnx_array as ox

X = np.arange(60.0).reshape(3, 4, 5)
MASK = np.array([True, False, True, True])
KEYS = [
    s_[1], s_[-1, 2], s_[1, 2, 3], s_[..., 0], s_[None, :, None], s_[::-1, 1:, ::2], s_[5:], s_[()],
    s_[-9::-1], s_[[2, 0, 2]], s_[:, [1, -1]], s_[[0, 1], [1, 2]], s_[[0, 1], :, [1, 2]], s_[0, :, [1, 2]],
    s_[:, 0, [1, 2]], s_[[[0], [2]], [1, 3], 1:], s_[:, [0, 1], ..., [1, 2]], s_[None, [0, 1], None, [1, 2]],
    s_[[]], s_[True], s_[False], s_[:, MASK], s_[1:, MASK, [0, 1, 1]], s_[X[..., 0] > 20], s_[X % 7 == 0],
    s_[np.array(1)], s_[np.array([1, 0], "u1"), ::-1],
]  # fmt: skip


@pytest.mark.parametrize("key", KEYS, ids=range(len(KEYS)))
def test_read_and_write(key):
    def function(xp, x):
        filled, copied, added = x.copy(), x.copy(), x.copy()
        filled[key] = -1
        copied[key] = -x[::-1][key]
        added[key] += 0.5
        return x[key], filled, copied, added

    check(function, X)


def test_slices_at_every_size():
    ends = [None, 0, 2, -1, -3]
    keys = [slice(*parts) for parts in itertools.product(ends, ends, [None, 2, -1, -2])]
    jitted = ox.jit(lambda x: [x[key] for key in keys], dynamic=True)
    for length in (4, 0, 1, 2, 3, 7):
        x = np.arange(length)
        assert [part.tolist() for part in jitted(x)] == [x[key].tolist() for key in keys]
    assert jitted.cache_info().misses == 1


def test_traced_indices_and_bounds():
    def function(xp, x, at):
        i = at[0]
        row = x[i]
        row += 100
        return x[at], x[i, at], x[i : i + 2], x[:i], x[i::-1, 1]

    for at in ([1, -1], [-2, 0], [0, 2]):
        check(function, X, np.array(at))


def test_last_of_repeated_writes_stays():
    def function(xp, x, at):
        x[at] = xp.arange(at.size)
        return x

    check(function, np.zeros(3, int), np.arange(100_000) % 2)


@pytest.mark.parametrize(
    "key", [3, -4, (0, 4), [0, 3], ([0], [5]), (0, 0, 0, 0), 1.0, np.array([True]), (..., ...)]
)
def test_bad_key_raises_index_error(key):
    for function in (lambda x: x[key], ox.jit(lambda x: x[key])):
        with pytest.raises(IndexError, match=r"test_indexing\.py"):
            function(ox.asarray(X))


@pytest.mark.parametrize("length", [2, 100_000])
@pytest.mark.parametrize("bad", [4, -5, 2**40])
def test_traced_index_out_of_range_raises_and_changes_nothing(length, bad):
    def write(x, at):
        x[0, at] = 0

    at, x = np.full(length, bad), X.copy()
    for function in (lambda x, at: x[0, at, 0] * 2 + 1, lambda x, at: x[at * 0, at, at * 0], write):
        with pytest.raises(IndexError, match=r"test_indexing\.py"):
            ox.jit(function)(x, at)
    assert np.array_equal(x, X)


def test_masked_updates_are_selects():
    def function(x, y):
        x = x.copy()
        x[x < 0] = 0
        chosen = y > 0
        x[chosen] += y[chosen] ** 2
        return x

    jitted, (x, y) = ox.jit(function), np.random.default_rng(0).standard_normal((2, 5, 3))
    np.testing.assert_array_equal(jitted(x, y), function(x, y))
    assert not {"NonZero", "ScatterElements"} & {node.op_type for node in jitted.get_onnx().graph.node}
