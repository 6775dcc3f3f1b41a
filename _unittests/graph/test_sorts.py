"""A sort of which only one end is read becomes a selection."""

import numpy as np
import pytest
from support.small_models import assert_same, open_specs, run

import onnx_array as ox

KEYS = [
    np.s_[:1],
    np.s_[:3],
    np.s_[1:6:2],
    np.s_[4::-1],
    np.s_[-1:],
    np.s_[-3:],
    np.s_[:-4:-1],
    np.s_[-6:-1:2],
    0,
    -1,
]


def ends(x):
    order = np.argsort(x, kind="stable")
    return *(order[:, key] for key in KEYS), np.sort(x)[1:, :2], np.argsort(x.T, 0, kind="stable")[-2:]


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "?", "u8"])
def test_ties_and_nan_keep_their_places(dtype):
    random = np.random.default_rng(0)
    values = [np.nan, -np.inf, -0.0, 0.0, 1, np.inf] if dtype[0] == "f" else [0, 1, -1, 2**62 + 1]
    x = random.choice(values, (12, 40)).astype(dtype)
    x[:3], x[0, 0], x[1, -1], x[2, 7] = 1, *np.array(values[:1] * 3).astype(dtype)
    model, jitted = ox.export(ends, *open_specs([x]), verify=False), ox.jit(ends, dynamic=True)
    for length in (40, 30, 2, 1):
        assert_same(run(model, x[:, :length]), ends(x[:, :length]))
        assert_same(jitted(x[:, :length]), ends(x[:, :length]))


def test_only_as_many_are_selected_as_are_read():
    model = ox.export(lambda x: np.argsort(-x)[:, :5], np.ones((2, 100), np.float32), verify=False)
    (without_nan,) = (a.g for a in model.graph.node[-1].attribute if a.name == "else_branch")
    (node,) = without_nan.node
    assert node.input[1] == "int64s_5"


def test_an_empty_axis_and_a_traced_count():
    first = ox.jit(lambda x, k: (np.argsort(x)[:k], np.argsort(x)[-k:]))
    for length, k in ((50, 2), (60, 3), (60, 0), (5, 9), (0, 1), (60, -58)):
        x = np.random.default_rng(0).random(length)
        assert_same(first(x, k), (np.argsort(x)[:k], np.argsort(x)[-k:]))
