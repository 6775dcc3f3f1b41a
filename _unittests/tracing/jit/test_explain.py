import numpy as np
import pytest

import onnx_array as ox

SCALE = 2


def reasons(f):
    return [line.strip().removeprefix("why: ") for line in f.explain().splitlines() if "why: " in line]


def test_each_compilation_has_its_reason(monkeypatch):
    @ox.jit(static_argnames="mode")
    def f(x, y, factor, mode="sum"):
        z = (x + y.sum()) * factor * SCALE
        return getattr(z, mode)() if len(x) > 2 else z

    ones = np.ones
    f(ones(3), ones(3), 1.0)
    f(ones(4), ones(4), 1.0)
    f(ones(5), ones(6), 1.0)
    f(ones(2), ones(6), 1.0)
    f(ones(2), ones(6), 2.5)
    f(ones(2, "f4"), ones(6), 2.5)
    f(ones((2, 1), "f4"), ones(6), 2.5)
    f(ones((2, 1), "f4"), ones(6), 2.5, mode="max")
    f(ones((2, 1), "f4"), ones(6), 2.5, mode="min")
    monkeypatch.setitem(globals(), "SCALE", 3)
    f(ones((2, 1), "f4"), ones(6), 2.5, mode="min")
    with ox.config(fusion=False):
        f(ones((2, 1), "f4"), ones(6), 2.5, mode="min")
    line = f.__wrapped__.__code__.co_firstlineno + 3
    assert reasons(f) == [
        "first call",
        "x.shape[0] changed from 3 to 4; y.shape[0] changed from 3 to 4",
        "y.shape[0] no longer equals x.shape[0]",
        f"the guard x_0 >= 3 (test_explain.py:{line}) does not hold",
        "factor changed from 1.0 to 2.5",
        "the dtype of x changed from float64[2] to float32[2]",
        "the rank of x changed from float32[2] to float32[2, 1]",
        "mode was given",
        "mode changed from 'max' to 'min'",
        "the outside value SCALE, which the function reads, has changed",
        "the setting fusion changed from True to False",
    ]
    assert "5. f(x: float64[x_0], y: float64[y_0], factor: any float)" in f.explain()
    assert f"guard: x_0 >= 3 (test_explain.py:{line})" in f.explain()


def test_eviction_is_a_reason():
    f = ox.jit(lambda x: x + 1)
    with ox.config(cache_size=1):
        for dtype in ("f4", "f8", "f4"):
            f(np.ones(1, dtype))
    assert "dropped from the cache; raise" in reasons(f)[2]
    assert f.explain().count(", dropped from the cache") == 2


def test_fused_nodes_list_their_operations_and_lines():
    def softmax(x):
        e = np.exp(x - x.max(axis=1, keepdims=True))
        return e / e.sum(axis=1, keepdims=True)

    f, first = ox.jit(softmax), softmax.__code__.co_firstlineno
    f(np.ones((4, 64), np.float32))
    lines = [line.strip() for line in f.explain().splitlines()]
    assert "nodes: 1 Fused" in lines
    assert any("exp" in line and line.endswith(f"(test_explain.py:{first + 1})") for line in lines)
    assert any("reduce(add)" in line and line.endswith(f"(test_explain.py:{first + 2})") for line in lines)
    assert [node.op_type for node in f.get_optimized_onnx().graph.node] == ["Fused"]


def test_before_any_call():
    f = ox.jit(np.negative)
    assert repr(f.explain()) == "negative on cpu: 0 signatures, 0 compilations, 0 cache hits"
    with pytest.raises(RuntimeError, match="call the function first"):
        f.get_optimized_onnx()


def test_users_text_stays_text_in_a_notebook():
    f = ox.jit(lambda x, label: x)
    f(np.ones(1), "<script>")
    assert "<script>" not in f._repr_html_()
    assert "&lt;script&gt;" in f._repr_html_()
