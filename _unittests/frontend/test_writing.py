"""What a function assigns outside itself is assigned again after each run."""

import collections
import dataclasses
import functools
import os
import types

import numpy as np
import pytest
from support.paths import assert_same, run_model
from support.python_programs import assert_equal, check
from support.series import X, agrees, refused

import onnx_array as ox


class Adam:
    def __init__(self):
        self.t, self.weights, self.mean, self.square = 0, np.ones(2), None, np.zeros(2)

    def step(self, gradient):
        self.t += 1
        self.mean = gradient * 0.1 if self.mean is None else 0.9 * self.mean + 0.1 * gradient
        self.square *= 0.99
        self.square += 0.01 * gradient**2
        self.weights -= self.mean / (1 - 0.9**self.t) / np.sqrt(self.square / (1 - 0.99**self.t))
        return self.weights.sum()


class Window:
    def __init__(self):
        self.rows, self.pair, self.seen = collections.deque(maxlen=2), (0.0, np.zeros(2)), np.zeros(0)

    def step(self, x):
        self.rows.append(x * 2)
        self.pair = self.pair[0] + x.sum(), self.pair[1] + x
        self.seen = np.concatenate([self.seen, x])
        return sum(self.rows) + self.seen.mean()


class Lazy:
    @functools.cached_property
    def table(self):
        return np.arange(2.0)

    def step(self, x):
        self.table[0] += 1
        self.last = types.SimpleNamespace(x=x + 1, parts=[x.sum(), len(x)])
        return x * self.table


@pytest.mark.parametrize("kind", [Adam, Window, Lazy])
def test_a_stateful_object_is_right_at_every_call(kind):
    def make():
        instance = kind()
        return instance.step, instance

    agrees(make, calls=12, compilations=4)


def test_a_captured_array_is_written_in_place():
    optimiser = Adam()
    weights = optimiser.weights
    ox.jit(Adam.step)(optimiser, X)
    assert optimiser.weights is weights and (weights < 1).all()


def test_the_containers_that_a_function_is_given():
    @dataclasses.dataclass
    class State:
        total: np.ndarray
        log: dict
        count: int = 0

    def step(state, x):
        state.count += 1
        state.total = state.total + x
        state.log["last"] = [x.sum()]
        return state.total / state.count

    jitted, states = ox.jit(step), [State(np.zeros(2), {}) for _ in range(2)]
    for _ in range(6):
        assert_equal([jitted(states[0], X), states[0]], [step(states[1], X), states[1]])
    assert jitted.cache_info().misses == 3


@pytest.mark.parametrize(
    "view", [lambda a: a[1:3], lambda a: a[::-2], lambda a: a.reshape(2, 2).T[0], lambda a: a.reshape(2, 2).T]
)
def test_captured_views_alias_their_base(view):
    def make():
        base = np.arange(4.0)
        part = view(base)

        def function(x):
            base[1:] += x[0]
            part[0] *= 2
            return x * part + base.sum()

        return function, base

    agrees(make, compilations=1)


def test_stored_arrays_share_memory_as_in_python():
    state = types.SimpleNamespace()

    @ox.jit
    def function(x):
        state.flat = np.concatenate([x, x])
        state.head, state.same, state.given = state.flat[:2], state.flat, x

    function(X)
    assert state.same is state.flat and state.given is X and np.shares_memory(state.head, state.flat)


def test_an_argument_that_is_also_captured_and_written_is_refused():
    weights = np.ones(2)

    @ox.jit
    def function(x):
        weights[0] += 1
        return x * 2

    function(X)
    with refused("shares memory with weights"):
        function(weights)
    assert_same(weights, np.array([2.0, 1.0]))


@pytest.mark.parametrize("index", [5, "not an index"])
def test_nothing_is_written_by_a_call_that_fails(index):
    state = types.SimpleNamespace(t=0, w=np.zeros(2), rows=[1], table={"a": 1, "b": 2})

    @ox.jit
    def function(x, i):
        state.t += 1
        state.w += 1
        state.rows.append(x)
        del state.table["a"]
        return x[i]

    with pytest.raises((IndexError, TypeError)):
        function(X, np.array(index) if index == 5 else index)
    assert_equal(vars(state), {"t": 0, "w": np.zeros(2), "rows": [1], "table": {"a": 1, "b": 2}})


def test_the_environment_is_written(monkeypatch):
    monkeypatch.setenv("STAGE", "before")
    jitted = ox.jit(lambda x: os.environ.__setitem__("STAGE", "after") or x)
    for _ in range(2):
        os.environ["STAGE"] = "before"
        jitted(X)
        assert os.environ["STAGE"] == "after"


def test_printing_and_logging_happen_while_tracing(capsys):
    shapes, losses = [], []

    def logging(x):
        print("tracing", x, f"{len(x)} rows")
        shapes.append(x.shape)
        return x

    for function in (ox.jit(logging), ox.jit(lambda x: losses.append(x.sum()))):
        for n in (1, 1, 2, 3, 4):
            function(np.ones(n))
    assert shapes == [(1,), (2,)] and capsys.readouterr().out.count("tracing JitTensor") == 2
    assert_equal(losses, list(np.array([1.0, 1, 2, 3, 4])))


@pytest.mark.parametrize(("kind", "name"), [(Adam, r"self\.t"), (Window, "self.rows"), (Lazy, "self.table")])
def test_export_refuses_state_by_name(kind, name):
    instance = kind()
    with refused(f"changes .*{name}"):
        ox.export(kind.step, instance, ox.Spec((2,), "f8"))
    assert_equal(instance, kind())


def test_export_takes_state_that_changes_no_result():
    state = types.SimpleNamespace(calls=0, table=None, scale=None, last=None, scratch=np.zeros(2))

    def function(x):
        state.calls += 1
        if state.table is None:
            state.table, state.scale = np.arange(2.0), 2.0
        state.last = x
        state.scratch[:] = x
        return state.scratch * state.table * state.scale

    assert_same(run_model(ox.export(function, ox.Spec((2,), "f8")), X), X * [0, 2])
    assert state.calls == 0


def test_export_refuses_a_first_call_that_differs():
    state = types.SimpleNamespace(first=None, is_warm=False)

    def remembering(x):
        state.first = x if state.first is None else state.first
        return x - state.first

    def warming(x):
        y, state.is_warm = x * 2 if state.is_warm else x, True
        return y

    for function in (remembering, warming):
        with refused("changes state"):
            ox.export(function, ox.Spec((2,), "f8"))


@pytest.mark.parametrize("seed", range(24))
def test_random_programs_with_state(seed):
    assert check(seed) == "equal"
