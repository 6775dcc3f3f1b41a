"""A model fills no array that is much larger than the largest that NumPy fills."""

import random

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from support.exports import export_like, hold_export
from support.paths import assert_same, model_runner, run_model

import onnx_array as ox
from onnx_array.reading.protos import graphs_in

SLACK = 3  # a model may stack the two arms of a choice, and fills windows that overlap little


def largest_value(model, lengths):
    """Return the most elements of any value, by the types that the model declares."""
    values = (value for graph in graphs_in(model.graph) for value in (*graph.value_info, *graph.output))
    shapes = (value.type.tensor_type.shape.dim for value in values)
    known = (shape for shape in shapes if not any(dim.dim_param.startswith("unk") for dim in shape))
    return max(
        np.prod([dim.dim_value or eval(dim.dim_param or "0", {}, lengths) for dim in shape])
        for shape in known
    )


def random_view(choose, x):
    axis, span = (
        choose.randrange(x.ndim),
        slice(choose.randint(0, 2), choose.choice([None, -1]), choose.randint(1, 9)),
    )
    width, order = choose.randint(1, min(x.shape[axis], 20)), choose.sample(range(x.ndim), x.ndim)
    span = choose.choice([span, span, slice(None, None, -span.step), choose.randrange(x.shape[axis])])
    before = (slice(None),) * axis
    steps = [lambda x: x[(*before, span)], lambda x: x.transpose(order), lambda x: x[(*before, None)]]
    repeats = [lambda x: sliding_window_view(x, width, axis)] * 3 + [
        lambda x: np.broadcast_to(x, (9, *x.shape))
    ]
    return choose.choice(steps + steps[:1] + repeats * (x.ndim < 5))


def random_reader(choose, x):
    axes = tuple(choose.sample(range(x.ndim), choose.randint(1, x.ndim)))
    picks = [np.array([choose.randrange(-n, n) for _ in range(3)]) for n in x.shape]
    before, weights = (slice(None),) * axes[0], np.arange(x.shape[-1]) % 3
    readers = [
        lambda x: x.sum(axes),
        lambda x: x.max(axes, keepdims=True),
        lambda x: x.mean(axes[0]),
        lambda x: x[(*before, picks[axes[0]])],
        lambda x: x[tuple(picks[:2])],
        lambda x: x[::3] * 2,
    ]
    if x.ndim == 2:
        readers += (
            [lambda x: x @ weights[: x.shape[-1]].astype(x.dtype)] if isinstance(x.shape[-1], int) else []
        )
    return choose.choice(readers)


@pytest.mark.parametrize("seed", range(120))
def test_random_views(seed):
    choose, steps = random.Random(seed), []
    shape = choose.choice([(300,), (30, 24), (3, 16, 20)])
    x = view = np.random.default_rng(seed).integers(-9, 9, shape).astype(choose.choice(["f4", "f8", "i2"]))
    for _ in range(choose.randint(2, 5)):
        if (following := (step := random_view(choose, view))(view)).size and following.ndim:
            steps, view = [*steps, step], following
    steps.append(random_reader(choose, view))

    def function(x):
        for step in steps:
            x = step(x)
        return x

    expected = function(x)
    for named in [(), [0]] if seed % 2 else [()]:
        model = export_like(function, x, named=named)
        assert_same(run_model(model, x), expected, 4, scaled=True)
        assert largest_value(model, {f"n{len(x)}": len(x)}) <= SLACK * max(x.size, expected.size)


def test_frames_of_a_long_wave():
    def frames(wave):
        return sliding_window_view(wave, 400)[::160] * np.hanning(400)

    model = ox.export(frames, ox.Spec(("n",), "f4"))
    assert largest_value(model, {"n": 480_000}) == frames(np.zeros(480_000)).size
    assert sum("Error" in node.name for node in model.graph.node) == 1
    run = model_runner(model)
    for length in 400, 559, 560, 1001:
        wave = np.arange(length, dtype="f4")
        assert_same(run([wave]), frames(wave), 0)


def test_a_slice_moves_above_the_work():
    weight = np.random.default_rng(0).normal(size=(8, 50))

    def last_step(x):
        return np.exp(x @ weight + 1)[:, -1]

    x = np.ones((2, 100, 8))
    assert largest_value(export_like(last_step, x), {}) == 100
    hold_export(last_step, x, named=[0, 1], ulps=16)


def test_work_that_is_read_whole_is_not_repeated():
    assert hold_export(lambda x: ((y := np.sqrt(x))[:2], y), np.arange(99.0)).count("Sqrt") == 1


@pytest.mark.parametrize(
    "view", [lambda x: sliding_window_view(x, 9), lambda x: np.broadcast_to(x, (12, 20))]
)
def test_an_index_into_a_view_is_checked(view):
    model = ox.export(lambda x, i: view(x)[i], ox.Spec((20,), "f4"), ox.Spec((1,), "i8"))
    with pytest.raises(Exception, match="IndexError: index out of bounds"):
        run_model(model, np.zeros(20, "f4"), np.array([12]))


def test_work_on_one_element_of_a_window():
    def function(x):
        return np.lib.stride_tricks.sliding_window_view(x, 3)[2, 1] * 2

    x = np.arange(10.0)
    assert ox.load_model(ox.export(function, x))(x) == 6
