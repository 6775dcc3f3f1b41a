"""Whatever a function reads from outside is followed between calls."""

import collections
import contextvars
import dataclasses
import enum
import functools
import gc
import heapq
import importlib
import itertools
import logging
import operator
import os
import sys
import threading
import types
import weakref

import numpy as np
import pandas as pd
import pytest
import scipy.interpolate
import scipy.linalg
import scipy.signal
from support.paths import assert_same, run_model
from support.series import X, follows

import onnx_array as ox

SCALE = 2.0


def test_a_write_by_one_helper_is_seen_by_the_next():
    def set_scale(value):
        global SCALE
        SCALE = value

    def function(x):
        set_scale(5.0)
        y = (lambda: x * SCALE)()
        set_scale(2.0)
        return y

    assert_same([ox.jit(function)(X), *run_model(ox.export(function, X), X)], [X * 5] * 2)
    assert SCALE == 2.0


def test_absent_attributes_items_and_globals(monkeypatch):
    options, table = types.SimpleNamespace(), {}
    follows(
        lambda x: x * getattr(options, "a", 1) * table.get("b", 1) * abs(-2) + hasattr(options, "c"),
        lambda: setattr(options, "a", 3),
        lambda: table.update(b=5),
        lambda: setattr(options, "c", None),
        lambda: monkeypatch.setitem(globals(), "abs", float),
    )


def test_defaults_and_code():
    def shift(x, by=1, *, times=1):
        return (x + by) * times

    follows(
        lambda x: shift(x),
        lambda: setattr(shift, "__defaults__", (5,)),
        lambda: shift.__kwdefaults__.update(times=2),
        lambda: setattr(shift, "__code__", (lambda x, by, *, times: x - by).__code__),
    )


@pytest.mark.parametrize(
    "read", [os.getenv, lambda name: os.environ[name], lambda name: os.environ.get(name)]
)
def test_the_environment(read, monkeypatch):
    monkeypatch.setenv("GAIN", "2")
    follows(lambda x: x * float(read("GAIN")), lambda: monkeypatch.setenv("GAIN", "5"))


def test_thread_locals_and_context_variables():
    local, variable = threading.local(), contextvars.ContextVar("variable", default=2.0)
    jitted, results = ox.jit(lambda x: x * getattr(local, "gain", 1) * variable.get()), []

    def call(gain):
        local.gain = gain
        variable.set(10.0)
        results.append(jitted(X))

    for gain in (3, 4):
        (thread := threading.Thread(target=call, args=(gain,))).start()
        thread.join()
    assert_same([*results, jitted(X)], [X * 30, X * 40, X * 2])


@pytest.mark.parametrize(
    "read",
    [
        lambda df: df["w"].to_numpy(),
        lambda df: df.w.values,
        lambda df: np.asarray(df["w"]),
        lambda df: (df["w"] - df["w"].mean()).to_numpy(),
        lambda df: df.loc[0, "w"],
        lambda df: df.iloc[:, 0].sum(),
        lambda df: np.sqrt(df[["w"]].values[:, 0]),
    ],
)
def test_the_columns_of_a_data_frame(read):
    df = pd.DataFrame({"w": [2.0, 3.0]})
    changes = [lambda: df.__setitem__("w", [5.0, 9.0]), lambda: df.loc.__setitem__((0, "w"), 7.0)]
    jitted = ox.jit(lambda x: x * read(df))
    for change in (*changes, *changes):
        assert_same(jitted(X), X * read(df))
        change()
    assert jitted.cache_info().misses <= 2


@pytest.mark.parametrize(
    "read",
    [
        lambda items: sum(items),
        lambda items: np.array(items).sum(),
        lambda items: max(items) + min(items, key=operator.neg) + sorted(items)[0],
        lambda items: (lambda a, b, *rest: a + b)(*items),
        lambda items: [b for _, (_, b) in enumerate(zip(items, items))][1],
        lambda items: len(str(items)) + len(f"{items}") + len("{}".format(items)),  # noqa: UP032
        lambda items: (items + [1.0])[1],  # noqa: RUF005
        lambda items: items[::-1][0] + next(reversed(items)),
        lambda items: 1.0 + (items == [1.0, 2.0]) + (2.0 in items) + items.count(2.0),
        lambda items: operator.itemgetter(1)(items),
        lambda items: heapq.nlargest(1, items)[0],
        lambda items: list(itertools.accumulate(itertools.chain.from_iterable([items])))[-1],
        lambda items: eval("items[1]", {"items": list(items)}),
    ],
)
def test_a_list_however_it_is_read(read):
    items = [1.0, 2.0]
    follows(lambda x: x * read(items), lambda: items.__setitem__(1, 30.0))


def test_the_cost_of_a_call_does_not_depend_on_what_holds_a_value():
    class Counting(int):
        comparisons = 0

        def __eq__(self, other):
            Counting.comparisons += 1
            return int(self) == other

        __hash__ = int.__hash__

    table, rows = dict.fromkeys(range(100_000), Counting(1)) | {3: 2.0}, [1.0] * 100_000
    jitted = ox.jit(lambda x: x * table[3] * rows[-1] + (7 in table))
    jitted(X)
    table[4], rows[0] = 9.0, 9.0
    assert_same(jitted(X), X * 2 + 1)
    (compiled,) = jitted._cache.members()
    assert jitted.cache_info().misses == 1 and len(compiled.trace.state.guards._labels) < 20


def test_a_number_that_keeps_changing_becomes_an_input():
    options = {"rate": 0.5, "step": 1, "gain": np.float32(1)}
    changes = [functools.partial(options.update, rate=k / 7, step=k, gain=np.float32(k)) for k in range(2, 9)]
    follows(lambda x: x * options["rate"] ** options["step"] * options["gain"], *changes, compilations=2)


class Mode(enum.Enum):
    ONE = 1
    TWO = 2


class Layer:
    __slots__ = ("__gain", "__weakref__")
    mode = Mode.ONE

    def __init__(self, gain):
        self.__gain = gain

    def __matmul__(self, x):
        return np.full(len(x), self.__gain * self.mode.value) * x

    def __getattr__(self, name):
        return SCALE

    def set(self, gain):
        self.__gain = gain


def test_slots_operators_and_fallbacks(monkeypatch):
    layer = Layer(1.0)
    reference = weakref.ref(layer)
    follows(
        lambda x: reference() @ x + layer.anything,
        lambda: layer.set(3.0),
        lambda: monkeypatch.setattr(Layer, "mode", Mode.TWO),
        lambda: monkeypatch.setitem(globals(), "SCALE", 7.0),
    )


def test_state_behind_callbacks_and_wrappers():
    options = collections.ChainMap({}, {"gain": 1.0})

    def scaled(v):
        return v * options["gain"]

    for apply in (
        lambda x: next(map(scaled, [x])),
        lambda x: np.apply_along_axis(scaled, 0, x),
        lambda x: x * np.vectorize(scaled)([1.0, 2.0]),
        lambda x: ox.fori_loop(0, 2, lambda _, v: scaled(v), x),
        ox.jit(scaled),
    ):
        follows(apply, lambda: options.update(gain=options["gain"] + 1))


def test_a_logger_and_a_file(tmp_path):
    logger, path = logging.getLogger("test_reading"), tmp_path / "gain.txt"
    path.write_text("2")
    follows(
        lambda x: x * float(path.read_text()) * np.loadtxt(path) + logger.isEnabledFor(logging.DEBUG),
        lambda: path.write_text("30"),
        lambda: logger.setLevel(logging.DEBUG),
        compilations=3,
    )


def test_an_installed_package_is_followed_as_the_users_code_is(tmp_path, monkeypatch):
    (folder := tmp_path / "site-packages").mkdir()
    (folder / "installed.py").write_text(
        "import numpy as np\n"
        "GAIN, TABLE = 1.0, np.ones(2)\n"
        "def window(n):\n"
        "    out = np.zeros(n)\n"
        "    out[:] = TABLE * GAIN\n"
        "    return out\n"
        "def apply(x):\n"
        "    return np.asarray(x) * window(len(x))\n"
    )
    monkeypatch.syspath_prepend(folder)
    monkeypatch.delitem(sys.modules, "installed", raising=False)
    module = importlib.import_module("installed")

    def function(x):
        from installed import GAIN

        return module.apply(x) + GAIN

    follows(function, lambda: setattr(module, "GAIN", 3.0), lambda: module.TABLE.fill(5))


def test_a_captured_array_is_live():
    weights, holder = np.ones((2, 300)), {"bias": np.zeros(300)}

    def rebind():
        nonlocal weights, holder
        weights, holder = weights * 2, {"bias": holder["bias"] + 1}

    follows(lambda x: x @ weights + holder["bias"], lambda: weights.fill(3), rebind, rebind, compilations=1)


def test_a_rebound_array_is_freed():
    weights = np.ones(2)
    jitted, first = ox.jit(lambda x: x * weights), weakref.ref(weights)
    jitted(X)
    weights = weights + 1
    gc.collect()
    assert first() is None


@pytest.mark.parametrize(
    "make",
    [
        lambda: np.ones((2, 2), order="F"),
        lambda: np.ones((4, 4))[::2, ::-2],
        lambda: np.ones((2, 2), ">f8"),
        lambda: np.ones((2, 2), bool),
        lambda: np.ones((2, 2), complex),
        lambda: ox.ones((2, 2)),
    ],
)
def test_a_captured_array_of_any_layout(make):
    weights = make()
    jitted = ox.jit(lambda x: x @ weights)
    for position in ((0, 1), (1, 1), (0, 0)):
        weights[position] = 0
        assert_same(jitted(X), X @ np.asarray(weights))


def test_a_read_only_array_is_a_constant_unless_its_base_can_change():
    base, frozen = np.ones(2), np.ones(2)
    frozen.flags.writeable = False
    view = np.broadcast_to(base, (2,))
    jitted = ox.jit(lambda x: x * view + frozen)
    jitted(X)
    base += 1
    assert_same(jitted(X), X * 2 + 1)
    assert "read at each call: view: float64[2]\n" in jitted.explain()


@pytest.mark.parametrize(
    "function",
    [
        lambda x, a: x * float(a[0, 0]),
        lambda x, a: x @ scipy.linalg.cholesky(a),
        lambda x, a: x * scipy.signal.butter(1, 1 / a[0, 0])[0],
        lambda x, a: x * scipy.interpolate.CubicSpline([0, 1], a[0])(0.5),
        lambda x, a: x * len(a[a > 3]),
        lambda x, a: sum(x * k for k in range(int(a[0, 0]))),
    ],
)
def test_code_that_needs_the_values_of_a_captured_array_gets_them(function):
    matrix = np.array([[3.0, 1.0], [1.0, 3.0]])
    jitted = ox.jit(lambda x: function(x, matrix))
    for _ in range(2):
        assert_same(jitted(X), function(X, matrix))
        matrix[0, 0] += 1


def test_a_model_has_the_present_values_under_their_names():
    @dataclasses.dataclass
    class Scaler:
        coef_: np.ndarray

    scaler = Scaler(np.array([2.0, 3.0]))
    jitted = ox.jit(lambda x: x * scaler.coef_)
    jitted(X)
    scaler.coef_ += 1
    model = jitted.get_onnx()
    assert [x.name for x in (*model.graph.input, *model.graph.initializer)] == ["x", "scaler_coef_"]
    assert_same(run_model(model, X), X * [3, 4])


def test_a_change_by_another_thread_during_the_trace_is_seen():
    options, started, go = {"gain": 1.0}, threading.Event(), threading.Event()

    @ox.jit
    def function(x):
        y = x * options["gain"]
        started.set()
        go.wait()
        return y

    (thread := threading.Thread(target=function, args=(X,))).start()
    started.wait()
    options["gain"] = 2.0
    go.set()
    thread.join()
    assert_same(function(X), X * 2)


def test_a_trace_that_starts_again_has_set_no_context_variable():
    variable, base = contextvars.ContextVar("variable", default=1.0), np.zeros(4)
    head = base[:2]

    def function(x):
        before = variable.get()
        variable.set(5.0)
        head[:] = x  # as it shares memory with `base`, the function is traced twice
        return base * before

    assert ox.jit(function)(X).tolist() == [1, 2, 0, 0] and variable.get() == 5.0
