"""A slice of at most one element broadcasts, even where the trace cannot tell that it has one."""

import numpy as np
import pytest
from support.paths import assert_same, run_model

import onnx_array as ox

SPEC = ox.Spec(("n", 2), "f8")


def rows(count):
    return np.arange(count * 2.0).reshape(count, 2) % 5


def filled(x):
    x = x.copy()
    x[1::2] = x[-1:]
    return x


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x - x[:1],
        lambda x: np.where(x[-1:] > 1, x, x[:1]),
        lambda x: x[x[:, 0] < 9] * x[:1],
        lambda x: np.broadcast_to(x[-1:], x.shape),
        lambda x: np.einsum("ij,ij->i", x, x[-1:]),
        lambda x: x[:, None] @ x[:1, :, None],
        lambda x: x - x[(k := (x[:, 0] > 3).sum()) : k + 1],
        lambda x: x - x[(k := int((x[:, 0] < 3).sum())) - 1 : k],
        lambda x: np.kron(x[:1], x),
        filled,
    ],
)
def test_one_model_serves_every_length(function):
    model, jitted = ox.export(function, SPEC), ox.jit(function, dynamic=True)
    for x in map(rows, (4, 0, 1, 7)):
        assert_same([jitted(x), *run_model(model, x)], [function(x)] * 2)


def test_an_empty_slice_does_not_broadcast():
    model = ox.export(lambda x: x - x[5:6], SPEC)
    assert_same(run_model(model, rows(6)), [rows(6) - rows(6)[5]])
    with pytest.raises(Exception, match="ValueError: an empty axis"):
        run_model(model, rows(3))
