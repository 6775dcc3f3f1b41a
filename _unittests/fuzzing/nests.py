"""Random nests of loops and branches that write elements and slices of arrays that alias each other.

All values are small whole numbers, so every order of operations gives the same bits.
"""

import itertools
import random
import textwrap
from typing import NamedTuple

import numpy as np
from support.sources import compiled

import onnx_array as ox

_PROLOGUE = """n, m = a.shape
b, w, z = b.copy(), np.zeros(m, a.dtype), np.zeros((n, m), a.dtype)
t, r, f, q, g = a.T, b[::-1], z.reshape(-1), a[0], np.array([1, 0, 2], a.dtype)
s, u, found = a[0, 0], v + 1, v[:0].copy()"""
_MATRICES = {"a": ("n", "m"), "b": ("n", "m"), "z": ("n", "m"), "r": ("n", "m"), "t": ("m", "n")}
_VECTORS = {"v": "m", "w": "m", "q": "m", "u": "m", "f": "n * m", "g": "3"}
_STATE = "s, u, found"
_RETURN = f"return b, w, z, g, {_STATE}"


class _Writer:
    def __init__(self, rng):
        self.rng, self.numbers, self.counters = rng, itertools.count(), []
        self.may_fail = rng.random() < 0.1
        self.is_simple = rng.random() < 0.35
        """Whether to write only single elements, so that the steps are often independent."""

    def index(self, length):
        rng = self.rng
        fitting = [name for name, bound in self.counters if bound == length]
        if fitting and rng.random() < (0.95 if self.is_simple else 0.75):
            i = rng.choice(fitting)
            forms = [i] * (12 if self.is_simple else 4)
            forms += [f"{i} - 1", f"{length} - 1 - {i}", f"-{i}", f"{i} // 2"]
            return rng.choice(forms + [f"{i} + 1"] * self.may_fail)
        forms = ["0", "-1", f"{length} // 2", f"k[0] % ({length})"]
        for name, _ in self.counters:
            forms += [
                f"{name} % ({length})",
                f"k[{name} % len(k)] % ({length})",
                f"-(k[{name} % 2] % ({length}))",
            ]
        return rng.choice(forms + ["k[1]"] * self.may_fail)

    def span(self, length):
        i = self.index(length)
        return self.rng.choice(
            [":", ":", f":{i}", f"{i}:", f"{i}:{i} + 2", "::-1", "1:", ":-1", f"{i}::2", "k[0]:k[1]"]
        )

    def element(self):
        if self.rng.random() < 0.35:
            name = self.rng.choice(list(_VECTORS))
            return f"{name}[{self.index(_VECTORS[name])}]"
        name = self.rng.choice(list(_MATRICES))
        return (self.rng.choice(["{}[{}, {}]"] * 4 + ["{}[{}][{}]"])).format(
            name, *map(self.index, _MATRICES[name])
        )

    def row(self, length):
        """Return a view with that many elements."""
        lines = [name for name, size in _VECTORS.items() if size == length]
        for name, (rows, columns) in _MATRICES.items():
            lines.append(
                f"{name}[{self.index(rows)}]" if columns == length else f"{name}[:, {self.index(columns)}]"
            )
        return self.rng.choice(lines)

    def scalar(self, depth=2):
        rng = self.rng
        if not depth or rng.random() < 0.3:
            return rng.choice([self.element()] * 5 + ["s"])
        x, y, length = self.scalar(depth - 1), self.scalar(depth - 1), rng.choice("nm")
        span, counter = self.span(length), rng.choice([name for name, _ in self.counters] or ["2"])
        of_scalars = [
            f"({x} + {y})",
            f"({x} - {y})",
            f"({x} * {y})",
            f"max({x}, {y})",
            f"({x} + {counter} % 5)",
        ]
        of_rows = [
            f"{self.row(length)}[{span}].sum(dtype=a.dtype)",
            f"{self.row(length)}[{span}] @ {self.row(length)}[{span}]",
            f"{self.row(length)}.argmax().astype(a.dtype)",
            f"np.sort({self.row(length)})[{self.index(length)}]",
            f"{self.row(length)}[k % {length}].min()",
            f"t[k % m, {self.index('n')}].max()",
            f"r[:, ::-1][{self.index('n')}, k % m].min()",
            f"a[a > {self.element()}].sum(dtype=a.dtype)",
            "found[-2:].sum(dtype=a.dtype)",
        ]
        return f"({rng.choice(of_scalars if self.is_simple or rng.random() < 0.75 else of_rows)})"

    def write(self):
        rng, length, x = self.rng, self.rng.choice("nm"), self.scalar()
        first, second, span = self.element(), self.element(), self.span(length)
        if self.is_simple and rng.random() < 0.7:
            first = f"z[{self.index('n')}, {self.index('m')}]"
        target, other, block = self.row(length), self.row(length), f"{self.span('n')}, {self.span('m')}"
        matrix, another, old = *rng.choices("abzr", k=2), f"old{next(self.numbers)}"
        on_elements = [f"{first} = {x} % 7"] * 4 + [f"{first} = ({first} + {x}) % 7", f"s = {x} % 7"]
        others = [
            f"{first}, {second} = {second}, {first}",
            f"{old} = {first}\n{second} = {x} % 7\n{first} = ({old} + {self.element()}) % 7",
            f"{target}[{span}] = ({other}[{span}] + {self.element()}) % 7",
            f"{target}[{span}] = ({target}[{span}] - {other}[{span}] * {self.element()}) % 7",
            f"{target}[1:] = {other}[:-1]",
            f"{rng.choice('abz')}[n // 2 :].reshape(-1)[{self.index('m')}] = {x} % 7",
            f"{target}[...] = np.cumsum({other}) % 7",
            f"{matrix}[{block}] = ({another}[{block}][::-1] + {self.element()}) % 7",
            f"{matrix}[{block}] += 1\n{matrix}[...] %= 7",
            f"{old} = {target}.copy()\n{first} = {x} % 7\n{other}[...] = {old}",
            f"{old} = {target}\n{old}[0] = {x} % 7\n{old}[-1] = {old}[{self.index(length)}] + 0",
            f"{target}[k % {length}] = {self.element()}",
            f"{rng.choice(['t', 'r.T'])}[k % m, {self.index('n')}] = {self.element()}",
            f"np.add.at({target}, k % {length}, 1)\n{target}[...] %= 7",
            f"{old} = {target}\n{old}[{old} > 3] = {self.element()}",
            f"u = ({self.row('m')} + u[::-1]) % 7",
            f"found = np.append(found, {x} % 7)",
            f"found = np.concatenate([found, {other}[{span}]])[-40:]",
            rng.choice(["found = found[:-1].copy()", "found = found[found > 1]"]),
        ]
        return rng.choice(on_elements if self.is_simple or rng.random() < 0.55 else others)

    def function(self, parameters, depth, result=_STATE):
        name = f"body{next(self.numbers)}"
        lines = [f"{_STATE} = state[:3]", self.statements(depth - 1), f"return {result}"]
        return name, f"def {name}({parameters}):\n" + textwrap.indent("\n".join(lines), "    ")

    def test(self):
        counter = self.rng.choice([name for name, _ in self.counters] or ["len(found)"])
        return self.rng.choice(
            [f"{self.scalar(1)} > 2", f"{self.element()} < {self.element()}", f"{counter} % 3 == 1"]
        )

    def branch(self, depth):
        test = self.test()
        (first, one), (second, other) = self.function("state", depth), self.function("state", 1)
        second = self.rng.choice([second, "lambda state: state"])
        return f"{one}\n{other}\n{_STATE} = ox.cond({test}, {first}, {second}, ({_STATE}))"

    def while_loop(self, depth):
        name, text = self.function("state", depth, f"{_STATE}, state[3] + 1")
        test = f"lambda state: state[3] < {self.element()} % 4"
        return f"{text}\n{_STATE}, _ = ox.while_loop({test}, {name}, ({_STATE}, 0))"

    def for_loop(self, counter, bounds, depth):
        name, text = self.function(f"{counter}, state", depth)
        return f"{text}\n{_STATE} = ox.fori_loop({bounds}, {name}, ({_STATE}))"

    def control(self, depth):
        rng = self.rng
        write = rng.choices([None, self.branch, self.while_loop], [6, 2 if self.counters else 0.3, 1])[0]
        if write is not None:
            return write(depth)
        length, counter = rng.choice("nm"), f"i{next(self.numbers)}"
        outer = [name for name, bound in self.counters if bound == length]
        lower = rng.choice(["0", "0", "1", *outer, *(f"{name} + 1" for name in outer)])
        upper = rng.choice([length, length, f"{length} - 1", f"k[2] % {length}", *outer])
        self.counters.append((counter, length))
        text = self.for_loop(counter, f"{lower}, {upper}", depth)
        self.counters.pop()
        return text

    def statements(self, depth):
        count = 1 if self.is_simple else self.rng.choice([1, 1, 1, 2, 3])
        nested = self.rng.randrange(count) if depth and self.rng.random() < 0.75 else None
        return "\n".join(self.control(depth) if at == nested else self.write() for at in range(count))


class _PythonWriter(_Writer):
    """Writes Python's own statements in place of `ox.cond` and its kin."""

    def block(self, header, *statements):
        return f"{header}\n" + textwrap.indent("\n".join(statements), "    ")

    def branch(self, depth):
        test = self.rng.choice(["{}", "{}", "{} and {}", "{} or not {}"]).format(self.test(), self.test())
        arms = [self.block(f"if {test}:", self.statements(depth - 1))]
        for header in (f"elif {self.test()}:", "else:"):
            arms += [self.block(header, self.statements(0))] * (self.rng.random() < 0.3)
        return "\n".join(arms)

    def loop(self, header, first, depth):
        body = [self.statements(depth - 1)]
        if self.rng.random() < 0.35:
            jump = self.rng.choice(["break", "break", "continue", "continue", _RETURN])
            body.insert(self.rng.randrange(2), self.block(f"if {self.test()}:", jump))
        return self.block(header, *first, *body)

    def while_loop(self, depth):
        count = f"count{next(self.numbers)}"
        return f"{count} = 0\n" + self.loop(
            f"while {count} < {self.element()} % 4:", [f"{count} += 1"], depth
        )

    def for_loop(self, counter, bounds, depth):
        steps = self.rng.choice(["range({})", "range({})", "range({}, 2)", "reversed(range({}))"])
        return self.loop(f"for {counter} in {steps.format(bounds)}:", [], depth)


class Nest(NamedTuple):
    source: str
    """That of `program(a, b, v, k)`."""
    is_symbolic: bool
    arguments: list

    def function(self):
        namespace = {"np": np, "ox": ox, "__name__": "random_nest"}
        exec(compiled(self.source, "random nest"), namespace)
        return namespace["program"]


def make_nest(seed):
    """An odd seed gives Python's own control flow, and an even one the explicit forms."""
    rng = random.Random(f"nest {seed}")
    depth, writer = rng.choice([1, 2, 2, 3]), _PythonWriter if seed % 2 else _Writer
    body = "\n".join([_PROLOGUE, writer(rng).control(depth), _RETURN])
    lengths = [1, 2, 3, 4, 5, 9] + [17, 21] * (depth < 3) + [70, 131] * (depth < 2)
    (n, m), dtype = rng.choices(lengths, k=2), rng.choice(["f8", "f8", "f4", "i8", "i4"])
    values = np.random.default_rng(seed)
    arrays = [values.integers(0, 7, shape).astype(dtype) for shape in ((n, m), (n, m), m)]
    source = "def program(a, b, v, k):\n" + textwrap.indent(body, "    ")
    return Nest(source, rng.random() < 0.4, [*arrays, values.integers(0, 9, rng.choice([3, 19]))])
