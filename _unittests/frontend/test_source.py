"""Finding a function's source, and doing without it."""

import importlib
import linecache
import os
import pickle
import runpy
import sys
import textwrap
import types

import cloudpickle
import numpy as np
import pytest
from support.paths import assert_same
from support.series import X, agrees, follows

import onnx_array as ox
from onnx_array.frontend import hooks, packages
from onnx_array.frontend.syntax.source import find_source

PROGRAM = """
import numpy as np
from numpy import zeros

TABLE, ORDER, COUNT = np.arange(4.0), [1, 0], 0

class Base:
    def padded(self, x):
        out = zeros(len(x) + 1, dtype=np.float32)
        out[1:] = x
        return out

class Model(Base):
    gain = 1.0
    def __call__(self, x):
        assert isinstance(self, Model) and isinstance(x, np.ndarray) and x.dtype.type is np.float64
        return super().padded(x[ORDER]) * self.gain + TABLE[x.astype(int)].sum() + float(len(x))

model = Model()

def counting(x):
    global COUNT
    COUNT += 1
    model.last = x * COUNT
    return helper(x)

def helper(x):
    return x + COUNT

def swallowing(x):
    try:
        return x * len(x.tolist())
    except Exception:
        return x

def is_positive_definite(a):
    try:
        return np.linalg.cholesky(a) is not None
    except np.linalg.LinAlgError:
        return False
"""


def executed(text=PROGRAM, name="<string>"):
    exec(compile(text, name, "exec"), space := {"__name__": "__main__"})
    return space


def test_a_function_without_source_follows_what_it_reads():
    space = executed()
    assert not hooks.has_source(space["helper"])
    follows(
        space["model"],
        lambda: setattr(space["model"], "gain", 3.0),
        lambda: space["TABLE"].fill(7),
        lambda: space["ORDER"].reverse(),
    )


def test_a_function_without_source_keeps_state():
    def make():
        space = executed()
        return space["counting"], vars(space["model"])

    agrees(make, compilations=2)


def test_a_function_without_source_hides_no_error():
    space = executed()
    with pytest.raises(ox.TracingError, match="<string>:32"):
        ox.jit(space["swallowing"])(X)
    with pytest.raises(ox.TracingError, match="LinAlgError"):
        ox.jit(space["is_positive_definite"])(-np.eye(2))


def test_a_file_that_has_changed_is_not_believed(tmp_path, monkeypatch):
    path = tmp_path / "edited.py"
    path.write_text("def changed(x):\n    return x + 1\n\ndef moved(x):\n    return x + 2\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "edited", raising=False)
    module = importlib.import_module("edited")
    path.write_text("def changed(x):\n    return x - 1\n\n\n\ndef moved(x):\n    return x + 2\n")
    assert (hooks.has_source(module.changed), hooks.has_source(module.moved)) == (False, True)
    assert_same([ox.jit(module.changed)(X), ox.jit(module.moved)(X)], [X + 1, X + 2])


@pytest.mark.parametrize(
    ("encoding", "header"), [("utf-8", ""), ("utf-8-sig", ""), ("cp1252", "# coding: cp1252")]
)
def test_source_is_found_in_any_encoding_and_under_any_name(tmp_path, encoding, header):
    lines = [
        header,
        "def f(x):",
        "    é = len('€ß'); y = x * é",
        "    if y.sum() > 0:",
        "        y = -y",
        "    return y",
    ]
    path = tmp_path / "données 数据.py"
    path.write_bytes("\r\n".join(lines).encode(encoding))
    function = runpy.run_path(str(path))["f"]
    jitted = ox.jit(function)
    for x in X, -X:
        assert_same(jitted(x), function(x))
    assert find_source(function.__code__, function.__globals__) is not None


def test_the_standard_library_is_known_by_any_path_to_it(tmp_path, monkeypatch):
    assert packages.origin_of(importlib.import_module("unicodedata")) is packages.Origin.NATIVE
    folder, other_name = os.path.dirname(textwrap.__file__), tmp_path / "link"
    if os.name == "nt":
        other_name = folder.swapcase()
    else:
        other_name.symlink_to(folder)
    for place, origin in (other_name, packages.Origin.NATIVE), (tmp_path, packages.Origin.USER):
        monkeypatch.setattr(textwrap, "__file__", os.path.join(place, "textwrap.py"))
        assert packages.origin_of(textwrap) is origin


def test_lambdas_on_one_line_are_told_apart():
    functions = [lambda x: x + 1, lambda x: x - 1, lambda x: (lambda y: y * 2)(x)]
    assert all(map(hooks.has_source, functions))
    assert_same([ox.jit(f)(X) for f in functions], [f(X) for f in functions])


def test_a_pickle_carries_its_source(monkeypatch):
    monkeypatch.setitem(linecache.cache, "<cell>", (0, None, PROGRAM.splitlines(True), "<cell>"))
    payload = cloudpickle.dumps(ox.jit(executed(name="<cell>")["counting"]))
    del linecache.cache["<cell>"]
    arrived = pickle.loads(payload)
    assert hooks.has_source(arrived.__wrapped__.__globals__["helper"])
    assert_same([arrived(X), arrived(X)], [X + 1, X + 2])


SYNTAX = """
import collections, math
G = 1

def function(x, /, *rest, k=2, **more):
    global G
    import os.path as path
    from math import pi as PI
    class Local:
        __scale, size = 3, [n for n in range(k)]
        twice = len(size) * 2 if size and 0 < k < 5 else 0
        def scaled(self, v):
            return v * self.__scale
    def pairs():
        yield from {1: (2, 3)}.items()
        yield (yield 4, (5, 6))
    a = b, (c, *d) = 1, [2, 3, 4]
    total: float = sum(i * j for i, (j, _) in zip(range(2), (p[1] for p in pairs())))
    for key, (first, *others) in {"a": (1, 2)}.items():
        total += first + len(others)
    else:
        total -= (G := G + 1) + (m := 3) + m
    rows = [[1, 2], [3, 4]]
    rows[0][1:] += [5]
    del rows[1][0]
    text = f"{k!r:>{m}}|{PI:.2f}|{'%d %s' % (k, rest)}|{dict(more, **{'z': 1})}"
    counts = collections.Counter("aab") + collections.Counter(a=1)
    try:
        raise ExceptionGroup("g", [KeyError(1)])
    except* KeyError:
        total += 1
    names = sorted(locals())[:3]
    return Local().scaled(x) + total + Local.twice, a, c, d, rows, text, counts["a"], names, not rest, -k, G
"""


def test_syntax_keeps_its_meaning(monkeypatch):
    text = textwrap.dedent(SYNTAX)
    monkeypatch.setitem(linecache.cache, "<syntax>", (0, None, text.splitlines(True), "<syntax>"))

    def make():
        function = executed(text, "<syntax>")["function"]
        assert hooks.has_source(function)
        return function, None

    agrees(make, calls=3)


@pytest.mark.parametrize(
    "text",
    [
        "def f(x):\n match L:\n  case [a, *_]: return x * a\n return x",
        "def f(x):\n match D:\n  case {'a': a}: return x * a\n return x",
        "def f(x):\n with flagged(): return x * L[0] * D['a'] if FLAG else x",
        "def f(x):\n return x * (A is B)",
    ],
    ids=["sequence", "mapping", "generator", "identity"],
)
def test_what_no_proxy_sees_is_still_right(text):
    flagged = "@contextmanager\ndef flagged():\n global FLAG\n FLAG = True\n yield\n FLAG = False\n"
    state = "L, D, FLAG, A, B = [2.0], {'a': 3.0}, False, np.ones(2), np.ones(2)\n"
    space = executed(f"import numpy as np\nfrom contextlib import contextmanager\n{state}{flagged}{text}")
    follows(space["f"], lambda: space.update(L=[5.0], D={"a": 7.0}, A=space["B"]))


def test_a_function_typed_at_the_prompt(monkeypatch):
    typed = [
        "def limit(x):",
        "    return x",
        "@ox.jit",
        "def limit(x):",
        "    return x / 2 if x > 1 else x",
        "limit(1)",
    ]
    history = types.SimpleNamespace(
        get_current_history_length=lambda: len(typed), get_history_item=lambda number: typed[number - 1]
    )
    monkeypatch.setitem(sys.modules, "readline", history)
    exec(compile("\n".join(typed[2:5]), "<stdin>", "exec"), space := {"ox": ox})
    assert [space["limit"](np.float64(x)) for x in (1, 4)] == [1, 2]
