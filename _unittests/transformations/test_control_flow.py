"""Derivatives and batches of loops and branches."""

import math

import numpy as np
import pytest
from support import random_gradients
from support.derivatives import USUAL_ORDER, check_derivatives, check_vmap, loss_of

import onnx_array as ox
from onnx_array.graph import primitives as p
from onnx_array.graph import sizes
from onnx_array.graph.passes.markers import drop_markers


def each(start, stop, body):
    ox.fori_loop(start, stop, lambda i, _: (body(i), None)[1], None)


def smaller(a, b):
    return np.where(b < a, b, a)


def smooth(x):
    out = np.empty_like(x)

    def step(t, level):
        out[t] = level = np.where(t == 0, x[t], 0.9 * np.tanh(level) + 0.1 * x[t])[()]
        return level

    ox.fori_loop(0, len(x), step, 0.0)
    return out


def time_warp(a, b):
    cost = np.full((len(a) + 1, len(b) + 1), np.inf)
    cost[0, 0] = 0

    def cell(i, j):
        cost[i, j] = abs(a[i - 1] - b[j - 1]) + smaller(
            smaller(cost[i - 1, j], cost[i, j - 1]), cost[i - 1, j - 1]
        )

    each(1, len(a) + 1, lambda i: each(1, len(b) + 1, lambda j: cell(i, j)))
    return cost[-1, -1]


def forward_substitute(lower, b):
    x = np.zeros_like(b)

    def row(i):
        x[i] = (b[i] - lower[i, :i] @ x[:i]) / (3 + lower[i, i])

    each(0, len(b), row)
    return x


def cholesky(a):
    a, low = a @ a.T + 9 * np.eye(len(a)), np.zeros_like(a)

    def below(i, j):
        low[i, j] = (a[i, j] - low[i, :j] @ low[j, :j]) / low[j, j]

    def row(i):
        each(0, i, lambda j: below(i, j))
        low[i, i] = np.sqrt(a[i, i] - low[i, :i] @ low[i, :i])

    each(0, len(a), row)
    return low


def relax(u):
    def sweep(state):
        new = 0.25 * np.sin(u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])
        change = np.abs(new - u[1:-1, 1:-1]).max()
        u[1:-1, 1:-1] = new
        return state[0] + 1, change

    steps, _ = ox.while_loop(lambda state: (state[1] > 0.1) & (state[0] < 20), sweep, (0, 1.0))
    return u, np.asarray(steps)


def solve_orbits(anomaly, eccentricity):
    out = np.empty(len(anomaly))

    def one(i):
        m, e = anomaly[i], 0.5 * np.tanh(eccentricity[i])

        def improve(state):
            step = (state[0] - e * np.sin(state[0]) - m) / (1 - e * np.cos(state[0]))
            return state[0] - step, step

        out[i] = ox.while_loop(lambda state: abs(state[1]) > 1e-12, improve, (1.0, 1.0))[0]

    each(0, len(anomaly), one)
    return out


def insertion_sort(values):
    def swap(j):
        values[j - 1], values[j] = values[j] * 1.01, np.sin(values[j - 1] / 9) * 9
        return j - 1

    each(1, len(values), lambda i: ox.while_loop(lambda j: (j > 0) & (values[j - 1] > values[j]), swap, i))
    return values


def group_products(groups, values):
    totals = np.ones((40, 30))

    def add(i):
        totals[groups[i], groups[-i]] *= np.cos(values[i] + totals[groups[0], groups[0]]) + 0.5

    each(0, len(values), add)
    return totals


def track(positions):
    move, see = np.eye(4) + np.eye(4, k=2), np.eye(2, 4)

    def step(carry, position):
        state, spread = move @ carry[0], move @ carry[1] @ move.T + position[0] ** 2 * np.eye(4)
        gain = spread @ see.T @ np.linalg.inv(see @ spread @ see.T + 0.5 * np.eye(2))
        state = state + gain @ (position - see @ state)
        return (state, spread - gain @ see @ spread), state

    return ox.scan(step, (np.zeros(4), np.eye(4)), positions)[1]


def integrate(times, start):
    def step(i, path):
        y, h = path[-1], times[i + 1] - times[i]
        return np.concatenate([path, [y + h * np.stack([y[1], -np.sin(y[0]) * path[:, 1].mean()])]])

    return ox.fori_loop(0, len(times) - 1, step, start[None, :2])


def guarded_writes(x):
    def visit(i):
        def mix():
            x[i] = np.sin(x[: i + 1] @ x[: i + 1]) + np.sqrt(x[i])

        def inner():
            each(0, i, lambda j: x.__setitem__(j, x[j] * 0.9 + 0.1 * np.cos(x).mean()))

        ox.cond(x[i] > 0, mix, inner)

    each(0, len(x), visit)
    return x


def sparse_product(pointers, values):
    def row(total, i):
        part = values[pointers[i] : pointers[i + 1]]
        inner = ox.fori_loop(0, len(part), lambda j, s: np.sin(s + part[j]), total)
        return inner, (part**2).sum()

    return ox.scan(row, values[0], np.arange(len(pointers) - 1))


def positive_part(x):
    kept = ox.cond(x[0] > x[1], lambda: np.sin(x[x > 0]), lambda: x[:2] ** 2)
    return (kept**2).sum() * x


def shrinking(x):
    def step(state):
        left, total = state
        return np.sin(left[1:][left[1:] < left[0] + 0.5]), total * left[0] + left.sum()

    return ox.while_loop(lambda state: len(state[0]) > 0, step, (x, x[0]))[1]


def recurrent(weights, xs):
    def step(h, x):
        return np.tanh(weights @ h + x * 1j**2).real, h.sum() * np.exp(1j * x[0])

    return ox.scan(step, xs[0], xs, reverse=True)


def never_runs(x):
    return ox.while_loop(
        lambda y: y.sum() > 99, lambda y: np.sqrt(y - 99), ox.fori_loop(0, np.int64(0), lambda i, y: y * y, x)
    )


def normal(*shapes):
    return lambda random: [random.standard_normal(shape) for shape in shapes]


PROGRAMS = {
    smooth: normal(20),
    time_warp: normal(5, 6),
    forward_substitute: normal((20, 20), 20),
    cholesky: normal((6, 6)),
    relax: normal((7, 7)),
    solve_orbits: normal(5, 5),
    insertion_sort: normal(18),
    group_products: lambda random: [random.integers(0, 2, 9), random.standard_normal(9)],
    track: normal((5, 2)),
    integrate: lambda random: [np.sort(random.random(6)), random.standard_normal(3)],
    guarded_writes: normal(18),
    sparse_product: lambda random: [np.sort(random.integers(0, 9, 5)), random.standard_normal(9)],
    positive_part: normal(20),
    shrinking: normal(6),
    recurrent: normal((5, 5), (4, 5)),
    never_runs: normal(3),
}
programs = pytest.mark.parametrize("function", PROGRAMS, ids=lambda function: function.__name__)


def arguments(function, seed=0):
    return PROGRAMS[function](np.random.default_rng(seed))


@programs
def test_first_derivatives(function):
    check_derivatives(function, *arguments(function), paths=["jit"], order=1)


@pytest.mark.parametrize("function", PROGRAMS if USUAL_ORDER == 2 else [forward_substitute, never_runs])
def test_second_derivatives(function):
    check_derivatives(function, *arguments(function, 1), order=2)


@programs
def test_gradient_as_a_model_with_named_sizes(function):
    check_derivatives(function, *arguments(function, 2), paths=["exported"], order=1)


@programs
def test_batches(function):
    check_vmap(function, *(arguments(function, seed) for seed in range(3)))


def work_in_bodies(function, *args):
    """Return the elements that the gradient's loops stack, and the most that one step makes afresh."""
    gradient = ox.jit(ox.grad(loss_of(function), [at for at, x in enumerate(args) if x.dtype.kind == "f"]))
    gradient(*args)
    assert all("native" in line for line in gradient.explain().splitlines() if "loop (" in line)
    loops = [node for node in drop_markers(gradient._latest().trace.graph).nodes if node.op.is_loop]
    stacked = sum(math.prod(t.shape) for loop in loops for t in loop.types[loop.params["carried"] :])
    inside = (node for loop in loops for node in loop.params["body"].nested_arrays())
    free = (p.parameter, p.constant, p.pick, p.slice_, p.reshape, p.update, p.scatter, p.concat)
    made = (node for node in inside if node.op not in free)
    return stacked, max(sizes.estimate(node.size) for node in made if not sizes.is_computed(node.size))


@pytest.mark.parametrize(
    ("function", "shapes", "writes"),
    [
        (time_warp, [40, 50], 40 * 50),
        (forward_substitute, [(60, 60), 60], 60),
        (insertion_sort, [60], 60 * 60 // 4),
        (lambda x: group_products(np.arange(60) % 7, x), [60], 60),
    ],
)
def test_element_writes_cost_and_record_only_elements(function, shapes, writes):
    stacked, made = work_in_bodies(function, *normal(*shapes)(np.random.default_rng(0)))
    assert stacked <= 4 * writes and made == 1


def test_a_step_that_reads_all_its_state_records_only_what_it_overwrites():
    def function(x):
        each(0, len(x), lambda i: x.__setitem__(i, np.sin(x @ x)))
        return x

    assert work_in_bodies(function, np.ones(60))[0] == 60


def test_random_nests():
    assert "passed" in [random_gradients.check(seed) for seed in range(1, 5)]


def reads_a_table(x):
    product = x[0]
    for i in range(40):
        if np.tanh(x[i % 4]) / 4 + i < 2.5:
            product = product * np.sin(x[1] * np.array([1.0, 2, 3])[i])
    return product


def writes_backwards(x):
    y = x.copy()
    for i in range(40):
        for j in range(int(2.5 - np.tanh(x[0]) / 4 - i)):
            y[2 - i] *= x[0] + j
        if np.tanh(x[i % 4]) / 4 + i < 2.5:
            y[1 - i] *= x[1]
    return y


@pytest.mark.parametrize("function", [reads_a_table, writes_backwards])
def test_an_index_from_a_counter_is_used_only_in_the_steps_that_reach_it(function):
    check_derivatives(function, np.array([0.1, 0.35, 0.6, 0.85]), paths=["jit", "exported"], order=2)


def test_a_body_that_is_never_entered_cannot_fail():
    def function(x, places):
        def step(i, y):
            y[places[0]] = np.sin(y[i] * x[places[0]])
            return y

        y = ox.fori_loop(0, places[1], step, x)
        return ox.cond(places[0] < len(x), lambda: step(0, y.copy()), lambda: y * y)

    check_derivatives(function, np.linspace(0, 1, 20), np.array([99, 0]), paths=["jit", "unfused"])
