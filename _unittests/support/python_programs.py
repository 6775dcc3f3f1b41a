"""Random Python programs with state, held against plain Python over a series of calls.

    PYTHONPATH=_unittests python -m support.python_programs SEED COUNT [branching]

Each program is loaded twice. One copy runs as it is and one under `jit`, and between calls both get the same
changes from outside. Their results and their states must stay equal.
"""

import collections
import random
import sys
import warnings

import numpy as np

import onnx_array as ox
from support.sources import compiled

PRELUDE = """
import collections, contextlib, contextvars, dataclasses, functools, threading, types
import numpy as np

G, N, FLAG, MODE = 1.5, 2, False, "a"
A, BASE = np.array([1.0, 2.0, 3.0]), np.arange(6.0)
HEAD, EVEN = BASE[:3], BASE[::2]
D, L, ARRAYS = {"a": 0.5, "w": np.ones(3)}, [1.0, 2.0], [np.ones(3), np.full(3, 2.0)]
PAIR, WINDOW = (0.25, np.ones(3)), collections.deque([1.0], maxlen=2)
LOCAL, VARIABLE = threading.local(), contextvars.ContextVar("v", default=1.0)
LOCAL.scale = 2.0

class Base:
    offset = 1.0
    def apply(self, a):
        return a * self.gain + self.offset

class Model(Base):
    def __init__(self):
        self.t, self.gain, self.w, self.inner = 0, 0.5, np.zeros(3), types.SimpleNamespace(k=1.0)
    @property
    def rate(self):
        return self.gain / (self.t + 1)
    def apply(self, a):
        return super().apply(a) - self.w
    def __call__(self, a):
        self.t += 1
        return a + self.t

class Slots:
    __slots__ = ("v",)

@dataclasses.dataclass
class Box:
    item: object

M, S = Model(), Slots()
S.v, OTHER = 1.0, Model()

def counter():
    count = 0
    def step(by=1):
        nonlocal count
        count += by
        return count
    return step

tick = counter()

def shifted(a, by=1.0):
    return a + by

@contextlib.contextmanager
def flagged():
    global FLAG
    before, FLAG = FLAG, True
    try:
        yield
    finally:
        FLAG = before

def state():
    models = [[vars(m), vars(m.inner)] for m in (M, OTHER)]
    shared = [M.w is A, M.w is OTHER.w, D["w"] is A, M is OTHER]
    return [G, N, FLAG, MODE, A, BASE, D, L, ARRAYS, PAIR, list(WINDOW), LOCAL.scale, VARIABLE.get(), models,
            Base.offset, S.v, tick(0), shared]
"""

SCALARS = """
    G | N | 2.0 | s | M.gain | M.t | M.rate | M.offset | M.inner.k | OTHER.gain | S.v | D["a"]
    D.get("b", 3.0)
    L[0] | L[-1] | len(L) | len(D) | sum(L) | PAIR[0] | sum(WINDOW) | LOCAL.scale | VARIABLE.get() | tick()
    getattr(M, "extra", 4.0) | {a}.sum() | {a}[1] | ({s} + {s}) | ({s} * 0.5) | ({s} if FLAG else {s})
    (1.0 if MODE == "a" else 2.0) | (2.0 if isinstance({s}, np.floating) else 1.0) | (1.0 + ("b" in D))
    (1.0 + (M.w is A)) | (1.0 + (M is OTHER)) | Box({s}).item | max(1.0, len(L))
"""
ARRAYS = """
    x | x | y | y | A | HEAD | EVEN | M.w | OTHER.w | D["w"] | ARRAYS[0] | PAIR[1] | ({a} + {a}) | ({a} * {s})
    ({a} - {s}) | shifted({a}) | shifted({a}, by={s}) | M.apply({a}) | M({a}) | sum(ARRAYS)
    np.stack(ARRAYS)[-1]
    np.full(3, {s}, float) | functools.reduce(shifted, L, {a}) | sum(w * v for w, v in zip(ARRAYS, L))
    list(map(M.apply, [{a}]))[0] | (lambda v: v + G)({a})
"""
# An append reads its list too, since a list that only gets constants is a log, which is written once.
ASSIGNMENTS = """
    y = {a} | y = {a} | s = {s} | G = {s} | N += 1 | FLAG = not FLAG | MODE = "b" | M.t += 1 | M.gain = {s}
    M.w = {a} | M.w -= {a} | OTHER.w += 1 | M.extra = {s} | M.inner.k = {s} | Base.offset = {s} | S.v = {s}
    A[0] = {s} | A *= 0.5 | BASE[2] = {s} | HEAD[:] = {a} | EVEN[1:] += 1 | D["a"] = {s} | D["b"] = {s}
    D["w"] = {a} | D.pop("b", None) | D.setdefault("b", {s}) | D.update(a={s}) | L[0] = {s}
    L.append({s} + len(L))
    L.append(L.pop(0)) | ARRAYS[1] = {a} | ARRAYS[0] += {a} | PAIR = ({s}, {a}) | WINDOW.append({s})
    LOCAL.scale = {s} | VARIABLE.set({s}) | s, y = PAIR | M.gain, G = G, M.gain | vars(M).pop("extra", 0)
"""
CHANGES = """
    G = {n} | G = np.float64({n}) | N += 1 | FLAG = not FLAG | MODE = "c" | A += {n}
    A = A + {n} | BASE[2] = {n}
    M.gain = {n} | M.t = 7 | M.w = A | M.w = M.w + {n} | M.w *= 2 | M.extra = {n} | vars(M).pop("extra", 0)
    M.offset = {n} | Base.offset = {n} | M.inner = types.SimpleNamespace(k={n}) | M = Model() | OTHER = M
    D["a"] = {n} | D["b"] = {n} | D.pop("b", 0) | D = dict(D) | D["w"] = D["w"] * 2
    L[0] = {n} | L.append({n})
    ARRAYS[0] += {n} | ARRAYS = [ARRAYS[1], ARRAYS[0]] | PAIR = ({n}, PAIR[1] + 1) | S.v = {n} | tick(3)
    shifted.__defaults__ = ({n},) | shifted.__code__ = (lambda a, by=0: a - by).__code__ | LOCAL.scale = {n}
    VARIABLE.set({n}) | WINDOW.append({n}) | Model.apply = Base.apply | pass | pass | pass
"""
BRANCHING_SCALARS = """
    float(x[1]) | ({s} if {c} else {s}) | max(x[0], {s}) | sum(v for v in y if v > 0) | box.item | z[2]
    len([v for v in x if {c}]) | abs(round(x[2] * 3)) | (kept[-1] if kept else 0.0) | min(y)
    (s if best is None else best) | next((v for v in y if {c}), 2.0) | pair[0] | twin[1] | sum(queue)
"""
LOCAL_ASSIGNMENTS = """
    y = y * 0.5 + {s} | s = s + x[0] | y, z = z, y | z = y | z[0] = {s} | y += z | box.item = {s} | y = x
    kept.append({s}) | y = y - z | s = {s} | best = {s} | best = None | queue.append({s}) | kept.reverse()
    s = queue.popleft() if queue else s | kept = kept[1:] + [{s}] | box = Box(box.item + {s})
    pair = [{s}, s] | twin = pair | twin = pair = [s, {s}] | twin[0] = {s} | pair[1] += 1
    kept.insert(0, {s})
"""
CONDITIONS = """
    x[0] > 0 | x[1] < x[2] | y.sum() > {n} | s > 1 | -1 < x[2] <= 1 | FLAG | ({c} and {c}) | ({c} or {c})
    (not {c}) | any(v > 1 for v in x) | (z > 0).all() | best is None
    (best is not None and best > 1) | x[0] in (0, 0.5, 1) | x[1] in kept | (x[0], 1) < (x[1], x[2])
"""
GLOBALS = "global G, N, FLAG, MODE, A, PAIR"


def options(table):
    return [option.strip() for line in table.strip().splitlines() for option in line.split(" | ")]


class Writer:
    scalars, arrays, assignments = map(options, (SCALARS, ARRAYS, ASSIGNMENTS))
    opening = ("y, s = x * 1, 1.0",)

    def __init__(self, seed):
        self.random = random.Random(seed)

    def filled(self, template, depth):
        while (
            at := min((i for i in map(template.find, ("{a}", "{s}", "{n}", "{c}")) if i >= 0), default=-1)
        ) >= 0:
            template = template[:at] + self.expression(template[at + 1], depth) + template[at + 3 :]
        return template

    def expression(self, kind, depth):
        if kind == "n":
            return str(self.random.randrange(1, 40) / 4)
        choices = self.scalars if kind == "s" else self.arrays
        return self.filled(self.random.choice([x for x in choices if depth > 0 or "{" not in x]), depth - 1)

    def block(self, depth, helpers):
        return [line for _ in range(self.random.randint(1, 3)) for line in self.statement(depth, helpers)]

    def compounds(self):
        return [
            ["if FLAG:", "else:"],
            ['if "b" in D or N > 2:'],
            ["for s in L[:2]:"],
            ["with flagged():"],
            ["with contextlib.suppress(KeyError):", '+s = D["b"]'],
            ["try:", '+s = D["b"] + M.extra', "except (KeyError, AttributeError):", "else:", "finally:"],
            ["try:", "+if FLAG: raise ValueError(G)", "except ValueError:"],
            ["match MODE, L:", '+case "a", [s, *_]:', "+case _:"],
        ]

    def statement(self, depth, helpers):
        roll = self.random.random()
        if helpers and roll < 0.15:
            return [self.filled(f"y = {self.random.choice(helpers)}({{a}})", 1)]
        if not depth or roll < 0.7:
            return [self.filled(self.random.choice(self.assignments), 2)]
        lines, parts = [], self.random.choice(self.compounds())
        for part in parts:
            indent = "    " * part.startswith("+")
            lines.append(indent + self.filled(part.lstrip("+"), 1))
            if part.endswith(":") and not part.startswith("match"):
                lines += [f"{indent}    {line}" for line in self.block(depth - 1, helpers)]
        return lines

    def function(self, name, helpers, result):
        lines = [GLOBALS, *self.opening, *self.block(2, helpers), self.filled(f"return {result}", 2)]
        return "\n    ".join([f"def {name}(x):", *lines]) + "\n"

    def program(self):
        helpers = [f"helper{index}" for index in range(self.random.randrange(3))]
        functions = [self.function(name, helpers[:at], "y + {a}") for at, name in enumerate(helpers)]
        return "\n".join([*functions, self.function("main", helpers, "y + {a}, {s}")])

    def change(self):
        return self.filled(self.random.choice(options(CHANGES)), 0)


class BranchingWriter(Writer):
    """Its branches and loops depend on the argument's values."""

    scalars = (*Writer.scalars, *options(BRANCHING_SCALARS) * 4)
    assignments = (*Writer.assignments, *options(LOCAL_ASSIGNMENTS) * 4)
    opening = (
        "y, z, s, best, kept, box = x * 1, x * 2, 1.0, None, [], Box(0.5)",
        "queue, pair, twin = collections.deque(maxlen=4), [1.0, 2.0], [3.0, 4.0]",
    )

    def __init__(self, seed):
        super().__init__(seed)
        self.loops = 0

    def expression(self, kind, depth):
        if kind == "c":
            return self.filled(
                self.random.choice([x for x in options(CONDITIONS) if depth > 0 or "{c}" not in x]), depth - 1
            )
        return super().expression(kind, depth)

    def compounds(self):
        self.loops += 1
        i, count = f"i{self.loops}", self.random.choice(["3", "6", "int(x[0] * 2) + 2"])
        return [
            *super().compounds()[:4],
            ["if {c}:"],
            ["if {c}:", "elif {c}:", "else:"],
            ["if {c}:", "+return y + {a}, {s}" if self.is_main else "+return {a}"],
            ["if {c}:", "+raise ValueError('no')"],
            ["try:", "+if {c}: raise KeyError(1)", "except KeyError:"],
            [f"for {i} in range({count}):", f"+y[{i} % 3] += {i}"],
            [f"for {i} in range({count}):", "+if {c}: break", "else:"],
            [f"for {i}, s in enumerate(reversed(x)):", "+if {c}: continue", f"+kept.append({i} + {{s}})"],
            [f"for s, {i} in zip(y, range(5, 0, -2)):", "+if {c}:"],
            [f"{i} = 0", f"while {i} < 4 and {{c}}:", f"+{i} += 1"],
            [f"{i} = 0", "while True:", f"+{i} += 1", f"+if {i} > 2 or {{c}}: break"],
        ]

    def function(self, name, helpers, result):
        self.is_main = name == "main"
        summary = (
            "y + len(kept) + sum(kept[:1]) + box.item + sum(queue) + pair[0] + twin[1] + (best is None) +"
        )
        return super().function(name, helpers, result.replace("y +", summary))


def loaded(text, has_source):
    space = {"__name__": "program"}
    for name, part in (("prelude", PRELUDE), ("program", text)):
        exec(compiled(part, name) if has_source else part, space)
    return space


def assert_equal(got, expected, is_strict=True):
    """Unless `is_strict`, a Python number may have taken the type of what it met in a loop or a branch."""
    if not is_strict and all(isinstance(x, int | float | np.number) for x in (got, expected)):
        return np.testing.assert_allclose(got, expected, 1e-9, 1e-9)
    assert type(got) is type(expected), (got, expected)
    if isinstance(expected, dict):
        assert_equal(list(got.items()), list(expected.items()), is_strict)
    elif isinstance(expected, list | tuple | collections.deque):
        assert len(got) == len(expected), (got, expected)
        for pair in zip(got, expected):
            assert_equal(*pair, is_strict)
    elif isinstance(expected, np.ndarray | np.generic | float):
        np.testing.assert_allclose(got, expected, 1e-9, 1e-9, strict=True)
    elif hasattr(expected, "__dict__"):
        assert_equal(vars(got), vars(expected), is_strict)
    else:
        assert got == expected, (got, expected)


def outcome(function, x):
    try:
        return function(x.copy())
    except Exception as error:
        return error


def check(seed, writer=Writer, calls=5):
    """Return "equal", or "refused" if `jit` raised TracingError. Raise AssertionError for any third thing."""
    writer, is_strict = writer(seed), writer is Writer
    text, log = writer.program(), []
    plain, traced = loaded(text, True), loaded(text, seed % 8 != 7 or not is_strict)
    jitted = ox.jit(traced["main"])
    try:
        for call in range(calls):
            x = np.random.default_rng([seed, call]).integers(-8, 9, 3) / 4
            with (
                ox.config(fusion=seed % (16 if is_strict else 2) == 0),
                warnings.catch_warnings(action="ignore"),
            ):
                got = outcome(jitted, x)
            if isinstance(got, ox.TracingError):
                assert hasattr(got, "location"), got
                assert_equal(traced["state"](), plain["state"](), is_strict)
                return "refused"
            expected = outcome(plain["main"], x)
            if isinstance(got, Exception) and not isinstance(expected, Exception):
                raise got
            if isinstance(expected, Exception):
                assert type(got) is type(expected), (got, expected)
                break
            assert_equal([got, traced["state"]()], [expected, plain["state"]()], is_strict)
            log.append(change := writer.change())
            for space in (plain, traced):
                exec(change, space)
    except Exception as error:
        raise AssertionError(f"seed {seed}, after the changes {log}:\n{text}") from error
    return "equal"


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:3])
    tally = collections.Counter()
    for seed in range(first, first + count):
        try:
            tally[check(seed, BranchingWriter if sys.argv[3:] == ["branching"] else Writer)] += 1
        except AssertionError as error:
            tally["wrong"] += 1
            print(error, repr(error.__cause__)[:600], sep="\n", flush=True)
    print(dict(tally))
    sys.exit("wrong" in tally)
