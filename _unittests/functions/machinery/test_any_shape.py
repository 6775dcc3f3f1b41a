"""Eager reductions share their programs between shapes."""

import numpy as np
import pytest

import onnx_array as ox
from onnx_array.functions.machinery import eager

SHAPES = [(2, 3), (1, 1), (3, 3), (17, 1), (5, 70), (90, 2)], [(300, 301), (1000, 40), (41, 900)]


@pytest.fixture
def compiled(monkeypatch):
    graphs, compile_eager = [], eager.compile_eager
    monkeypatch.setattr(eager, "compile_eager", lambda *a, **k: graphs.append(a[0]) or compile_eager(*a, **k))
    return graphs


@pytest.mark.parametrize(
    "reduce",
    [
        lambda xp, x: xp.sum(x),
        lambda xp, x: xp.std(x, axis=0, keepdims=True),
        lambda xp, x: xp.argmax(x, axis=1),
        lambda xp, x: xp.nanmean(x, axis=-1),
        lambda xp, x: xp.linalg.norm(x),
    ],
)
def test_new_shapes_compile_nothing(reduce, compiled):
    for shapes in SHAPES:
        compiled.clear()
        for shape in shapes:
            x = np.random.default_rng(0).random(shape)
            np.testing.assert_allclose(reduce(ox, ox.asarray(x)), reduce(np, x), rtol=1e-13, strict=True)
        assert len(compiled) <= 1


def test_what_depends_on_a_shape_is_still_decided_for_each():
    assert ox.max(np.ones((2, 3)), axis=0).shape == (3,)
    with pytest.raises(ValueError, match="zero-size"):
        ox.max(np.ones((0, 3)), axis=0)
    assert [float(ox.var(np.arange(n * 1.0), ddof=3)) for n in (5, 3, 2)] == [5, np.inf, np.inf]
    assert float(ox.average(np.arange(3.0), weights=np.ones(3))) == 1
    with pytest.raises((ValueError, TypeError)):
        ox.average(np.arange(3.0), weights=np.ones(4))
    assert ox.sum(np.ones((4, 3)), where=np.ones((1, 3), bool)) == 12
    with pytest.raises(ValueError, match=r"\(2, 3\)"):
        ox.sum(np.ones((4, 3)), where=np.ones((2, 3), bool))
