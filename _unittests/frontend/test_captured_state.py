"""Plain NumPy code: creating arrays, and what a function reads from outside its arguments."""

import collections
import dataclasses
import functools
import types
from typing import ClassVar

import numpy as np
import pytest
from numpy import zeros
from support.paths import assert_same

import onnx_array as ox

X = np.arange(6.0).reshape(3, 2)
TOKENS = np.array([2, 0])
SCALE = 2.0
TABLE = np.arange(4.0)
PARAMS = {"layers": [{"table": np.arange(4.0)}]}
GENERATOR = np.random.default_rng(0)


def padded(x):
    out = zeros((len(x), 5))
    out[:, :2] = x
    return out


def scaled(x):
    return x * SCALE


class Base:
    offset: ClassVar = 1.0

    def shift(self, x):
        out = np.empty((len(x), 2))
        out[:] = x + self.offset
        return out


class Model(Base):
    def __init__(self):
        self.table, self.options = np.arange(4.0), types.SimpleNamespace(gain=1.0)

    @property
    def gain(self):
        return self.options.gain

    def shift(self, x):
        return super().shift(x)

    def __call__(self, x, tokens):
        assert isinstance(self, Model) and isinstance(self.table, np.ndarray)
        return self.shift(x) * self.gain + self.table[tokens]

    @ox.jit
    def jitted(self, x, tokens):
        return self(x, tokens)


class Buffer:
    def __init__(self, rows):
        super().__init__()
        self.data = np.zeros((rows, 2))

    def add(self, x):
        self.data += x
        return self


@dataclasses.dataclass(frozen=True)
class State:
    total: np.ndarray

    def plus(self, x):
        scratch = np.zeros(x.shape)
        scratch += x
        return dataclasses.replace(self, total=self.total + scratch)


def with_inner_import(x):
    import numpy

    out = numpy.ones(len(x), dtype=numpy.float32)
    out += x[:, 0]
    return out


def with_constants_in_python(x):
    order = np.argsort(np.array([3, 1, 2]))
    weights = [10, 20, 30]
    for i in range(int(np.arange(3).sum())):
        if order[i] > 0:
            x = x + weights[order[i]]
    return x * np.prod(x.shape[1:]) * np.blackman(2)


@pytest.mark.parametrize(
    "function",
    [
        padded,
        lambda x: State(x).plus(x).total,
        lambda x: np.exp([x[0, 0], 1.0]),
        lambda x: Buffer(len(x)).add(x).add(1).data,
        with_inner_import,
        with_constants_in_python,
        lambda x: padded(x * 2) + np.arange(len(x))[:, None],
        lambda x: np.array([[x[0, 0], 1], [len(x), x.sum()]]),
        lambda x: np.uint8(x * 3) + np.float32(len(x)) / float(len(x)),
        lambda x: x[: min(len(x), 4)] * max(x[0, 1], 0.5),
        lambda x: x * (x.dtype.type is np.float64) * (x.dtype == np.float64) * isinstance(x.shape[0], int),
        lambda x: x + np.random.default_rng(7).normal(size=2),
    ],
)
def test_numpy_code_runs_unchanged_and_keeps_sizes_symbolic(function):
    jitted = ox.jit(function)
    for n in (3, 5, 6, 9):
        x = np.arange(2.0 * n).reshape(n, 2)
        assert_same(jitted(x), function(x))
    assert jitted.cache_info().misses == 2


def test_methods_of_a_dataclass_argument_are_traced():
    result = ox.jit(State.plus)(State(X), X)
    assert type(result) is State
    assert_same([result.total, ox.jit(lambda state: state.plus(X).total)(result)], [2 * X, 3 * X])


def test_numpy_itself_is_not_patched():
    seen = []
    ox.jit(lambda x: seen.append(eval("__import__('sys').modules['numpy'].zeros(1)")) or x)(X)
    assert type(seen[0]) is np.ndarray


def test_captured_arrays_take_traced_indices():
    function = lambda i: TABLE[i] + PARAMS["layers"][0]["table"][i]  # noqa: E731
    assert_same(ox.jit(function)(TOKENS), function(TOKENS))


def test_rebinding_a_global_traces_again(monkeypatch):
    inner = ox.jit(scaled)
    jitted = [
        ox.jit(scaled),
        ox.jit(lambda x: scaled(x)),
        ox.jit(lambda x: inner(x)),
        ox.jit(functools.partial(scaled)),
    ]
    for value in (2.0, 3.0, np.array([1.0, 5.0]), 2.0):
        monkeypatch.setitem(globals(), "SCALE", value)
        assert_same([f(X) for f in jitted], [X * value] * 4)
    monkeypatch.setitem(globals(), "scaled", lambda x: -x)
    assert_same(jitted[1](X), -X)


def test_rebinding_a_closure_variable_or_an_item_traces_again():
    factor, options = 2, {"offsets": [1]}
    jitted = ox.jit(lambda x: x * factor + sum(options["offsets"]))
    assert_same(jitted(X), X * 2 + 1)
    factor = 3
    assert_same(jitted(X), X * 3 + 1)
    options["offsets"].append(4)
    assert_same(jitted(X), X * 3 + 5)


def test_rebinding_an_attribute_traces_again(monkeypatch):
    model = Model()
    calls = [ox.jit(model), ox.jit(model.__call__), model.jitted, ox.jit(lambda x, i: model(x, i))]
    changes = [
        (model, "table", -TABLE),
        (model.options, "gain", 3.0),
        (Base, "offset", 5.0),
        (model, "offset", 7.0),
    ]
    for change in [(model, "table", TABLE), *changes]:
        monkeypatch.setattr(*change)
        assert_same([call(X, TOKENS) for call in calls], [model(X, TOKENS)] * 4)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x + np.random.rand(2),
        lambda x: x + GENERATOR.normal(),
        lambda x: x + np.random.default_rng().normal(),
        lambda x, rng=GENERATOR: x + rng.random(2),
        lambda x, draw=np.random.normal: x + draw(),
    ],
)
def test_a_random_draw_is_not_frozen(function):
    jitted = ox.jit(function)
    assert (jitted(X) != jitted(X)).all()
    assert jitted.cache_info().misses == 1


@pytest.mark.parametrize("wrap", [collections.UserDict, collections.ChainMap, types.MappingProxyType])
def test_the_standard_librarys_mappings_are_watched(wrap):
    items = {"k": 2}
    table = wrap(items)
    jitted = ox.jit(lambda x: x * table["k"])
    assert jitted(np.ones(1)) == 2
    getattr(table, "data", items)["k"] = 3
    assert jitted(np.ones(1)) == 3
