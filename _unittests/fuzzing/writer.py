"""Writes a program a statement at a time, running each on NumPy to learn the shapes and to drop bad ones."""

import copy
import itertools
import math
import random
import string
import textwrap

import numpy as np

from . import expressions, reference
from .program import DTYPES, SEEDS_PER_SETTING, Input, Program, assigned_by, make_setting
from .reference import REJECTIONS, names_in

BATCH = 10
"""So many programs in a row have one setting and distinct names, and can be joined."""
USUAL_LENGTHS = (3, 3, 4, 5)

_LAYOUTS = [(0, 1), (0, 1, 2), (1, 2), (1,), (0,), (2,), (1, 0), ()]
_UNRELATED_LENGTHS = (11, 7, 5), (5, 7, 11)
"""A statement that also runs on these does not broadcast by chance."""
_MOST_ELEMENTS = 700_000
_MULTIPLIES_SIZES = ("None] +", "matmul", "'i4') - 1")
_ATTEMPTS = 8


class Writer:
    def __init__(self, rng, setting, inputs, numbers):
        self.rng, self.setting, self.inputs, self.numbers = rng, setting, inputs, numbers
        self.statements = []
        self.arrays = [name for name, given in inputs.items() if given.axes is not None]
        self.of_unknown_size = set()
        self.depth = 0
        self._replay()

    def _replay(self):
        sizes = self.setting.sizes + (_UNRELATED_LENGTHS if self.setting.dynamic is not False else ())
        self.namespaces = [
            {name: given.value(lengths) for name, given in self.inputs.items()} for lengths in sizes
        ]
        for statement, values in itertools.product(self.statements, self.namespaces):
            reference.run(statement, values)

    def value(self, name):
        return self.namespaces[-1][name]

    def variable(self):
        names = [name for name in self.arrays if name not in self.of_unknown_size]
        return self.rng.choice(names[-2:] if self.rng.random() < 0.5 else names)

    def latest(self):
        """Mostly go on from the last value, as long chains are what gets fused."""
        name = self.arrays[-1]
        return name if self.rng.random() < 0.8 and name not in self.of_unknown_size else self.variable()

    def fill(self, template, a):
        text, drawn = "", {"a": a}
        for literal, field, _, _ in string.Formatter().parse(template):
            if field in ("key", "fancy_key"):
                drawn["same"] = drawn[field] = getattr(self, field)(a)
            text += literal + ("" if not field else drawn.get(field) or self.draw(field, a))
        return text

    def draw(self, field, a):
        rng, rank = self.rng, self.value(a).ndim
        match field:
            case "b":
                return self.variable()
            case "like":
                dtype, names = self.value(a).dtype, [x for x in self.arrays if x not in self.of_unknown_size]
                return rng.choice([name for name in names if self.value(name).dtype == dtype])
            case "operand":
                numbers = [name for name, given in self.inputs.items() if given.axes is None]
                return rng.choice([self.variable(), self.variable(), self.draw("number", a), *numbers])
            case "axis":
                return str(rng.randrange(-1, max(rank, 1)))
            case "options":
                several = tuple(axis for axis in range(rank) if rng.random() < 0.5)
                axis = rng.choice([None, self.draw("axis", a), self.draw("axis", a), several])
                return f"axis={axis}, keepdims={rng.random() < 0.4}"
            case "order":
                return str(tuple(rng.sample(range(rank), rank)))
            case "shape":
                return rng.choice(["-1", "-1", "(2, -1)", "(-1, 3)", f"{a}.shape[::-1]"])
            case "dtype":
                return repr(rng.choice(DTYPES))
        return rng.choice(expressions.WORDS[field])

    def key(self, a):
        rng = self.rng

        def entry():
            start, stop = rng.choices(["", "", "", "0", "1", "2", "-1", "-2", "-9", "40"], k=2)
            sliced = f"{start}:{stop}:{rng.choice(['', '', '', '2', '3', '-1', '-2'])}"
            return rng.choice([sliced, sliced, sliced, ":", ":", "0", "-1", "1", "None"])

        return ", ".join(entry() for _ in range(rng.randint(1, max(self.value(a).ndim, 1))))

    def fancy_key(self, a):
        computed = f"np.astype({self.variable()} > 0, 'i4') - 1"
        entries = [computed, "[0, -1, 0]", "[[0], [1]]", ":", "0", "1:", "..."]
        chosen = [self.rng.choice(entries[:3]), *self.rng.choices(entries, k=self.rng.randrange(3))]
        return ", ".join(self.rng.sample(chosen, len(chosen)))

    def name(self, letter="v"):
        return f"{letter}{next(self.numbers)}"

    def add_statement(self):
        """Try a few statements of one kind, and keep the first that runs."""
        kinds = {
            "arithmetic": (42, expressions.ARITHMETIC),
            "layout": (26, expressions.LAYOUT),
            "reduction": (14, expressions.REDUCTIONS),
            "write": (0 if self.depth else 11, expressions.WRITES),
            "unknown": (0 if self.depth else 1.5, expressions.OF_UNKNOWN_SIZE),
            "on unknown": (30 * bool(self.of_unknown_size) * (not self.depth), expressions.ON_UNKNOWN_SIZE),
            "rounded": (0 if self.depth else 0.7, expressions.ROUNDED),
            "control": (2 * (self.depth < 2), self.control_flow),
            "python": (3 * (self.depth < 2), self.python_control_flow),
        }
        (kind,) = self.rng.choices(list(kinds), [weight for weight, _ in kinds.values()])
        for _ in range(_ATTEMPTS):
            a = self.rng.choice(sorted(self.of_unknown_size)) if kind == "on unknown" else self.latest()
            if kind in ("control", "python"):
                statement = kinds[kind][1](a)
            else:
                statement = self.fill(self.rng.choice(kinds[kind][1]), a)
                if kind != "write":
                    statement = f"{self.name('e' if kind == 'rounded' else 'v')} = {statement}"
            if statement and self.accept(statement):
                if "unknown" in kind:
                    self.of_unknown_size.update(x for x in assigned_by(statement) if self.value(x).ndim)
                return

    def accept(self, statement):
        defined = assigned_by(statement)
        if not all(_is_small_enough(statement, values) for values in self.namespaces):
            return False
        try:
            for values in self.namespaces:
                reference.run(statement, values)
        except REJECTIONS:
            if not defined and not self.depth:  # it may have written at the earlier sizes
                self._replay()
            return False
        self.statements.append(statement)
        self.arrays += [name for name in defined if name.startswith("v")]
        return True

    def body(self, given, write=None):
        """Return a writer for a function's body. `given` has each parameter's value, the state first."""
        inner = copy.copy(self)
        inner.namespaces, inner.arrays = [dict(values) for values in self.namespaces], list(self.arrays)
        inner.statements, inner.depth = [], self.depth + 1
        if not all(inner.accept(f"{name} = {text}") for name, text in given.items()):
            return None
        inner.statements.clear()
        for _ in range(self.rng.randint(1, 2)):
            inner.add_statement()
        state, like = next(iter(given)), inner.arrays[-1]
        dtype = repr(inner.value(state).dtype.name)
        if write:
            inner.accept(inner.fill(write, state))
        candidates = [
            f"np.astype({like}, {dtype})",
            f"np.astype({state} + {like}, {dtype})",
            f"np.where(np.any({like} > 1), {state}, {state} + {state})",
        ]
        for text in candidates:
            result = inner.name()
            if inner.accept(f"{result} = {text}") and all(
                values[result].shape == values[state].shape for values in inner.namespaces
            ):
                return inner, result
        return None

    def control_flow(self, a):
        rng, state, other, function = self.rng, self.name(), self.name(), self.name("f")
        kind, given = rng.choice(["cond", "fori_loop", "while_loop", "scan"]), {state: f"{a}.copy()"}
        write = rng.choice([None, rng.choice(expressions.WRITES)])
        test, rows = f"np.any({self.variable()} > {self.draw('number', a)})", self.variable()
        if kind == "scan":
            given = {state: f"{rng.choice([a, f'{rows}[0]'])}.copy()", other: f"{rows}[0]"}
        elif kind == "fori_loop":
            given[other] = "np.asarray(0)"
            write = rng.choice(
                [write, f"{{a}}[{other}] = {{a}}[{other} - 1] * 2", f"{{a}}[..., {other}] += 1"]
            )
        if not (made := self.body(given, write)):
            return None
        lines, result = made[0].statements, made[1]
        match kind:
            case "cond":
                header, arms = (
                    state,
                    rng.sample([function, rng.choice(["lambda s: s", "lambda s: s * s"])], 2),
                )
                call = f"{self.name()} = ox.cond({test}, {', '.join(arms)}, {a})"
            case "fori_loop":
                header, end = f"i, {state}", rng.choice(["0", "2", "3", f"np.sum({test}) + 1"])
                lines = [f"{other} = np.asarray(i)", *lines]
                call = f"{self.name()} = ox.fori_loop({rng.randrange(2)}, {end}, {function}, {a})"
            case "while_loop":
                header, lines, result = "s", [f"{state} = s[1]", *lines], f"s[0] + 1, {result}"
                proceeds = "lambda s: (s[0] < 3) & np.any(s[1] != 2)"
                call = f"{self.name()} = ox.while_loop({proceeds}, {function}, (np.int32(0), {a}))[1]"
            case _:
                header, result = f"{state}, {other}", f"{result}, {rng.choice(made[0].arrays[-2:])}"
                operands = f"{function}, {given[state]}, {rows}, reverse={rng.random() < 0.3}"
                call = f"{self.name()}, {self.name()} = ox.scan({operands})"
        body = textwrap.indent("\n".join([*lines, f"return {result}"]), "    ")
        return f"def {function}({header}):\n{body}\n{call}"

    def python_control_flow(self, a):
        """Return an `if`, a `for` or a `while` that changes a copy of `a`."""
        rng, state, item, counter = self.rng, self.name(), self.name(), self.name("n")
        kind, rows = rng.choice(["if", "range", "while", "rows"]), self.variable()
        test, stop = (f"np.any({x} > {self.draw('number', a)})" for x in (self.variable(), state))
        given, write = {state: f"{a}.copy()"}, rng.choice([None, rng.choice(expressions.WRITES)])
        if kind == "rows":
            if not all(np.ndim(values[rows]) and 0 < len(values[rows]) <= 20 for values in self.namespaces):
                return None
            given[item] = f"{rows}[0]"
        elif kind == "range":
            given[item] = "np.asarray(0)"
            write = rng.choice([write, f"{{a}}[{item} - 1] = {{a}}[0] * 2", f"{{a}}[..., {item}] += 1"])
        if not (made := self.body(given, write)):
            return None
        lines, before, after = [*made[0].statements, f"{state} = {made[1]}"], [], []
        if kind in ("range", "while") and rng.random() < 0.5:
            lines.insert(rng.choice([0, len(lines)]), f"if {stop}:\n    {rng.choice(['break', 'continue'])}")
        results = f"{self.name()} = {state}"
        match kind:
            case "if":
                header = f"if {rng.choice([test, f'not {test}', f'{test} and {stop}', f'{test} or {stop}'])}:"
                after = rng.choice([[], [f"else:\n    {state} = {state} * {state}"]])
            case "range":
                bounds = rng.choice(["2", "5", "3, 0, -2", f"np.sum({test}) + 1", f"2 * np.sum({test})"])
                header, lines = (
                    f"for {counter} in range({bounds}):",
                    [f"{item} = np.asarray({counter})", *lines],
                )
            case "while":
                before, header = [f"{counter} = 0"], f"while {counter} < 3 and np.any({state} != 2):"
                lines = [f"{counter} += 1", *lines]
            case _:
                before, header = (
                    [f"{counter} = []"],
                    f"for {item} in {rng.choice([rows, f'reversed({rows})'])}:",
                )
                lines.append(f"{counter}.append({rng.choice(made[0].arrays[-2:])}.copy())")
                results = f"{self.name()}, {self.name()} = {state}, np.stack({counter})"
        body = textwrap.indent("\n".join(lines), "    ")
        return "\n".join([f"{state} = {a}.copy()", *before, header, body, *after, results])


def _is_small_enough(statement, values):
    """Whether the statement's operands are small, or at least cannot multiply their sizes."""
    used = [values[name] for name in names_in(statement) if isinstance(values.get(name), np.ndarray)]
    largest, rank = max((x.size for x in used), default=0), max((x.ndim for x in used), default=0)
    may_multiply = any(mark in statement for mark in _MULTIPLIES_SIZES) or ("tril" in statement and rank == 1)
    if rank > 4 or (may_multiply and largest**2 > _MOST_ELEMENTS):
        return False
    lengths = [max(x.shape[axis] for x in used if x.ndim >= -axis) for axis in range(-rank, 0)]
    return math.prod(lengths) <= _MOST_ELEMENTS


def make_program(seed, usual_lengths=USUAL_LENGTHS):
    """One program in fifty has 8 to 24 statements, and the rest one of `usual_lengths`."""
    setting, rng = make_setting(seed // SEEDS_PER_SETTING), random.Random(seed)
    numbers, inputs = itertools.count(seed % BATCH * 10_000), {}
    for position in range(rng.randint(1, 3)):
        axes = rng.choice(_LAYOUTS if position else _LAYOUTS[1:2] if setting.is_large else _LAYOUTS[:4])
        layout = rng.choices(["C", "F", "reversed"], [10, 1, 1])[0]
        inputs[f"x{next(numbers)}"] = Input(axes, rng.choice(setting.dtypes), rng.randrange(1 << 30), layout)
    if setting.dynamic is None and rng.random() < 0.5:
        inputs[f"k{next(numbers)}"] = Input(None, rng.choice(["i8", "f8"]), seed)
    writer = Writer(rng, setting, inputs, numbers)
    length = rng.randint(8, 24) if rng.random() < 0.02 else rng.choice(usual_lengths)
    while len(writer.statements) < length:
        writer.add_statement()
    return Program(setting, inputs, tuple(writer.statements))
