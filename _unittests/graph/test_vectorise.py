"""A loop whose steps are independent is exported without a loop, and any other keeps its own."""

import numpy as np
import pytest
from support.exports import export_like
from support.paths import assert_same, model_runner

import onnx_array as ox
from onnx_array.reading.protos import graphs_in

WEIGHT = np.random.default_rng(0).normal(size=(4, 4))


def writing(step, start=0, margin=0):
    """Return a function whose loop calls `step(out, x, i)` for each row."""

    def function(x):
        out = np.ones_like(x)
        ox.fori_loop(start, len(x) - margin, lambda i, _: step(out, x, i), None)
        return out

    return function


def carrying(step, initial=0.0):
    return lambda x: ox.fori_loop(0, len(x), lambda i, total: step(total, x, i), initial)


def rows(out, x, i):
    out[i] = np.exp(x[i] @ WEIGHT) / x[i].max() + i * 0.5
    out[i, 0] += np.sort(x[i])[1]


def neighbours(out, x, i):
    out[i] = x[i - 1] + x[i + 1] - 2 * x[i]


def wrapping(out, x, i):
    out[i, 1:] = x[i - 1, :3] + x[i // 2, i % 4]


def backwards(out, x, i):
    out[len(x) - 1 - i] = x[i]


def nested(out, x, i):
    def cell(j, _):
        out[i, j] = x[i, j] * x[i, 3 - j] + j

    ox.fori_loop(0, 4, cell, None)


def branching(out, x, i):
    def positive():
        out[i] = np.sqrt(x[i, 0])

    ox.cond(x[i, 0] > 0, positive, lambda: None)


def pairs(x):
    flat, out = x.ravel(), np.zeros(x.size)

    def step(i, _):
        out[2 * i : 2 * i + 2] = flat[2 * i : 2 * i + 2][::-1]

    ox.fori_loop(0, 2 * len(x), step, None)
    return out


def recurrence(out, x, i):
    out[i] = out[i - 1] + x[i]


def colliding(out, x, i):
    out[i // 2] += x[i]


def growing(out, x, i):
    out[i] = x[: i + 1].sum(0)


def reading_all(out, x, i):
    out[i] = out.sum(0)


def overwriting(out, x, i):
    out[0] = x[i]


INDEPENDENT = {
    "rows": writing(rows),
    "neighbours": writing(neighbours, 1, 1),
    "wrapping": writing(wrapping),
    "backwards": writing(backwards),
    "nested": writing(nested),
    "branching": writing(branching),
    "pairs": pairs,
    "sum": carrying(lambda total, x, i: total + x[i, 0] * x[i, 1]),
    "difference": carrying(lambda total, x, i: total - x[i, 0], np.ones(4)),
    "maximum": carrying(lambda peak, x, i: np.maximum(x[i], peak), np.full(4, -np.inf)),
    "count": carrying(lambda count, x, i: count + (x[i, 0] > 0), 0),
    "mapped": lambda x: ox.scan(lambda _, row: (None, row / np.sqrt(row @ row)), None, x)[1],
}
DEPENDENT = {
    "recurrence": writing(recurrence, 1),
    "colliding": writing(colliding),
    "growing": writing(growing),
    "reading_all": writing(reading_all),
    "overwriting": writing(overwriting),
    "decaying": carrying(lambda total, x, i: total * 0.5 + x[i, 0]),
    "reflecting": carrying(lambda total, x, i: x[i, 0] - total),
    "running": lambda x: ox.scan(lambda total, row: (total + row, total), np.zeros(4), x)[1],
}


def has_loop(model):
    return any(node.op_type in ("Loop", "Scan") for graph in graphs_in(model.graph) for node in graph.node)


@pytest.mark.parametrize("name", INDEPENDENT | DEPENDENT)
def test_loops(name):
    function, x = (INDEPENDENT | DEPENDENT)[name], np.random.default_rng(0).normal(size=(7, 4))
    for named, lengths in ((), [7]), ([0], [7, 2, 1] + [0] * (name != "mapped")):
        model = export_like(function, x, named=named)
        assert has_loop(model) == (name in DEPENDENT)
        run = model_runner(model)
        for length in lengths:
            assert_same(run([x[:length]]), function(x[:length]), 16, scaled=True)


def test_a_float32_sum_rounds_as_the_loop_does():
    function, x = carrying(lambda total, x, i: total + x[i], np.float32(0)), np.full(3000, 0.1, "f4")
    assert_same(model_runner(export_like(function, x, named=[0]))([x]), function(x), 0)


def test_an_index_beyond_an_array_still_fails():
    def dot(x, y):
        return ox.fori_loop(0, len(x), lambda i, total: total + x[i] * y[i], 0.0)

    model = ox.export(dot, ox.Spec(("n",), "f8"), ox.Spec(("m",), "f8"))
    run = model_runner(model)
    assert (
        not has_loop(model) and run([np.ones(2), np.ones(3)]) == [2] and run([np.ones(0), np.ones(0)]) == [0]
    )
    with pytest.raises(Exception, match="IndexError"):
        run([np.ones(3), np.ones(1)])
    run = model_runner(ox.export(dot, ox.Spec((3,), "f8"), ox.Spec((2,), "f8")))
    with pytest.raises(Exception, match=r"out of (data )?bounds"):
        run([np.ones(3), np.ones(2)])


def test_steps_that_would_need_much_memory_at_once_stay_a_loop():
    def nearest(out, x, i):
        out[i] = ((x - x[i]) ** 2).max(0)

    assert has_loop(export_like(writing(nearest), np.ones((7, 4)), named=[0]))
