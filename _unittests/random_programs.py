"""Seeded random NumPy programs, and the check that every path gives NumPy's answers for them.

    python _unittests/random_programs.py FIRST_SEED COUNT

Every step is exact, so results must match to the last bit, NaN's sign aside. Sums are taken of small whole
numbers, for which the order does not matter, and inexact functions come only at the end.
"""

import dataclasses
import functools
import math
import re
import sys
import traceback
import warnings

import numpy as np
from paths import assert_same, copies, leaves, run_eager, run_model

import onnx_array as ox

DTYPES = [*"? i1 i2 i4 i8 u1 u2 u4 u8 f2".split(), *["f4", "f8"] * 4]
LENGTHS = [0, 1, 1, 2, 2, 3, 3, 3, 4, 5, 7, 16, 17, 33, 70]
LARGE_LENGTHS = [1, 2, 3, 40, 129, 700, 5001, 70_001]
MOST_ELEMENTS = 600_000
EDGES = [np.nan, np.inf, -np.inf, -0.0, 0.0, 1e-40, 6e4]

BINARY = ["+", "-", "*", "+", "-", "*", "/", "//", "%", "<", ">=", "==", "!=", "&", "|", "^", "<<", ">>"]
UNARY = [
    "abs",
    "negative",
    "sqrt",
    "floor",
    "ceil",
    "trunc",
    "sign",
    "square",
    "isnan",
    "logical_not",
    "rint",
]
INEXACT = ["exp", "log", "sin", "tanh", "arctan", "log1p"]


def make_array(rng, shape, dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        values, edges = rng.standard_normal(shape) * 4, EDGES
    else:
        values = rng.integers(-9 * (dtype.kind == "i"), 2 if dtype.kind == "b" else 10, shape)
        edges = [0] if dtype.kind == "b" else [np.iinfo(dtype).min, np.iinfo(dtype).max]
    array = np.array(values, dtype)
    if rng.random() < 0.4:
        chosen = np.asarray(rng.random(shape) < min(0.2, 5 / max(array.size, 1)))
        array[chosen] = np.array(edges, dtype)[rng.integers(len(edges), size=chosen.sum())]
    return array


@dataclasses.dataclass
class Program:
    source: str
    inputs: list
    other_inputs: list
    """The same dtypes at other sizes."""
    inexact_results: int

    def function(self, xp):
        namespace = {"np": np}
        exec(compile(self.source, "<random program>", "exec"), namespace)
        return functools.partial(namespace["program"], xp)


class Writer:
    """Writes a program a line at a time, running each on NumPy to learn the shapes and to drop bad ones."""

    def __init__(self, rng, *input_sets):
        self.rng, self.lines = rng, []
        self.namespaces = [
            {f"x{i}": array for i, array in enumerate(copies(inputs))} for inputs in input_sets
        ]
        self.values = self.namespaces[0]

    def choose(self, options):
        return options[self.rng.integers(len(options))]

    def variable(self):
        names = list(self.values)
        return self.choose(names[-3:] if self.rng.random() < 0.7 else names)

    def operand(self):
        return (
            self.variable()
            if self.rng.random() < 0.75
            else self.choose(["2", "3", "(-1)", "0", "0.5", "1.5", "True"])
        )

    def axis(self, name):
        return int(self.rng.integers(-1, max(self.values[name].ndim, 1)))

    def axes(self, name):
        several = tuple(a for a in range(self.values[name].ndim) if self.rng.random() < 0.5)
        return self.choose([None, self.axis(name), self.axis(name), several])

    def whole(self, name):
        is_float = self.values[name].dtype.kind == "f"
        wide = "f8" if self.values[name].dtype == "f8" else "f4"
        return f"xp.floor(xp.clip(xp.astype({name}, {wide!r}), -3, 3))" if is_float else name

    def key(self, name):
        def entry():
            ends = [self.choose(["", "", "0", "1", "2", "-1", "-2", "-9", "40"]) for _ in range(2)]
            sliced = f"{ends[0]}:{ends[1]}:{self.choose(['', '', '', '2', '3', '-1', '-2'])}"
            return self.choose([sliced, sliced, ":", ":", "0", "-1", "1", "None"])

        return ", ".join([entry() for _ in range(self.rng.integers(1, self.values[name].ndim + 2))])

    def fancy_key(self, name):
        other = self.variable()
        computed = f"xp.astype({other} > 0, 'i4') - 1"
        entries = [computed, "[0, -1, 0]", "[[0], [1]]", ":", "0", "1:", "...", f"{other} > 1"]
        several = ", ".join(self.choose(entries) for _ in range(self.rng.integers(1, 4)))
        return self.choose([f"{name} > 0", several, several])

    def arithmetic(self, a):
        b, c = self.operand(), self.operand()
        return self.choose(
            [
                f"{a} {self.choose(BINARY)} {b}",
                f"{b} {self.choose(BINARY)} {a}",
                f"({a} - {b}) * {c}",
                f"{a} / xp.sqrt(xp.abs({a}) + 1.0)",
                f"xp.{self.choose(UNARY)}({a})",
                f"xp.{self.choose(['maximum', 'minimum'])}({a}, {b}) + 0",
                f"xp.where({self.variable()} > 0, {a}, {b})",
                f"{a} * {a}.shape[0]",
                f"{a} + xp.arange({a}.shape[-1])",
            ]
        )

    def cast(self, a):
        dtype = self.choose(DTYPES)
        if self.values[a].dtype.kind == "f" and np.dtype(dtype).kind in "iu":
            return f"xp.astype(xp.where(xp.abs({a}) < 100, xp.abs({a}), 0), {dtype!r})"
        return f"xp.astype({a}, {dtype!r})"

    def layout(self, a):
        order = tuple(map(int, self.rng.permutation(self.values[a].ndim)))
        return self.choose(
            [
                f"{a}[{self.key(a)}]",
                f"{a}[{self.key(a)}]",
                f"{a}[1:] - {a}[:-1]",
                f"{a}[{self.fancy_key(a)}]",
                f"xp.permute_dims({a}, {order})",
                f"xp.reshape({a}, {self.choose(['-1', '(2, -1)', '(-1, 3)', f'{a}.shape[::-1]'])}).copy()",
                f"xp.concat([{a}, {self.variable()}{self.choose(['', f', {a}[::-1]'])}], {self.axis(a)})",
                f"xp.stack([{a}, {self.variable()}], axis={self.axis(a)})",
                f"xp.roll({a}, {self.choose([1, -2, 5])}, {self.axis(a)})",
                f"xp.repeat({a}, 2, {self.axis(a)})",
                f"{a}[..., None] + {self.variable()}",
            ]
        )

    def reduction(self, a):
        options = f"axis={self.axes(a)}, keepdims={self.choose([True, False])}"
        row = f"axis={self.axis(a)}, keepdims=True"
        extreme = self.choose(["max", "min"])
        return self.choose(
            [
                f"xp.sum({self.whole(a)}, {options})",
                f"xp.sum({self.whole(a)}, {options})",
                f"xp.{extreme}({a}, {options}) + 0",
                f"xp.{self.choose(['any', 'all'])}({a} > 0, {options})",
                f"xp.prod(xp.sign({a}), {options}) + 0",
                f"xp.arg{extreme}({a}, axis={self.axis(a)})",
                f"{a} - (xp.{extreme}({a}, {row}) + 0) + 0",
                f"{a} / xp.sum({self.whole(a)}, {row})",
                f"xp.cumsum({self.whole(a)}, {self.axis(a)}) + 0",
                f"xp.sort({a}, {self.axis(a)}) + 0",
                f"{self.whole(a)} @ {self.whole(a)}.mT + 0",
            ]
        )

    def write(self, a):
        key = self.choose([self.key(a), self.key(a), "...", self.fancy_key(a)])
        b = self.choose([name for name, value in self.values.items() if value.dtype == self.values[a].dtype])
        value = self.choose(["1", b, f"{b}[{key}]", f"{a}[{key}] * 2", f"{a}[::-1][{key}]"])
        return f"{a}[{key}] {self.choose(['=', '=', '+='])} ({value}){'' if value == '1' else '.copy()'}"

    def add_line(self):
        a, name = self.variable(), f"v{len(self.lines)}"
        kind = self.choose(
            [self.arithmetic] * 5 + [self.layout] * 3 + [self.reduction] * 3 + [self.cast, self.write]
        )
        line = kind(a) if kind == self.write else f"{name} = {kind(a)}"
        if not all(is_small_enough(line, namespace) for namespace in self.namespaces):
            return
        for number, namespace in enumerate(self.namespaces):
            try:
                exec(line, {"xp": np}, namespace)
            except (ValueError, TypeError, IndexError, OverflowError, NameError, AttributeError):
                if number == 0:
                    return
        self.lines.append(line)


def is_small_enough(line, namespace):
    """Whether the line's operands are small, or at least cannot multiply their sizes."""
    used = [namespace[name] for name in re.findall(r"[xv]\d+", line) if name in namespace]
    largest = max((value.size for value in used), default=0)
    if largest > MOST_ELEMENTS or any(value.ndim > 4 for value in used):
        return False
    if any(mark in line for mark in ("None] +", ".mT", "'i4') - 1")):
        return largest**2 <= 20 * MOST_ELEMENTS
    lengths = [
        max(value.shape[axis] for value in used if value.ndim >= -axis)
        for axis in range(-max((v.ndim for v in used), default=0), 0)
    ]
    return math.prod(lengths) <= 4 * MOST_ELEMENTS


def make_program(seed):
    rng = np.random.default_rng(seed)
    is_large = seed % 4 == 3

    def lengths():
        while True:
            drawn = rng.choice(LARGE_LENGTHS if is_large else LENGTHS, 3)
            if np.prod(drawn, dtype=float) <= MOST_ELEMENTS / 2:
                return drawn

    layouts = [(0, 1), (0, 1), (0, 1, 2), (1,), (0,), (1, 2), (1, 0), ()]
    specs = [
        (layouts[rng.integers(3 if i == 0 else len(layouts))], rng.choice(DTYPES))
        for i in range(rng.integers(1, 4))
    ]
    inputs, others = (
        [make_array(rng, tuple(drawn[list(axes)]), dtype) for axes, dtype in specs]
        for drawn in (lengths(), lengths())
    )
    writer = Writer(rng, inputs, others)
    for _ in range(rng.integers(4, 24)):
        writer.add_line()
    results = [list(writer.values)[-1], *(writer.variable() for _ in range(rng.integers(3)))]
    inexact = [f"xp.{writer.choose(INEXACT)}({writer.variable()})" for _ in range(rng.integers(2))]
    header = f"def program(xp, {', '.join(f'x{i}' for i in range(len(inputs)))}):"
    source = "\n    ".join([header, *writer.lines, f"return [{', '.join(inexact + results)}]"])
    return Program(source, inputs, others, len(inexact))


def outcome(function, inputs):
    """Return the results and then the arguments, which the function may have written."""
    arguments = copies(inputs)
    return leaves(function(*arguments)) + arguments


def check_program(seed):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = make_program(seed)
        try:
            compare_paths(program)
        except Exception as error:
            if isinstance(error, ValueError) and re.search(r"broadcast.*count\d", str(error)):
                return  # a size that depends on values does not broadcast when it is 1; it is refused
            shapes = [
                [f"{a.dtype}{a.shape}" for a in arrays] for arrays in (program.inputs, program.other_inputs)
            ]
            error.add_note(f"seed {seed}, inputs {shapes}\n{program.source}")
            raise


def compare_paths(program):
    def same(got, expected, label):
        split = program.inexact_results
        assert_same(got[:split], expected[:split], label=label)
        assert_same(got[split:], expected[split : len(got)], ulps=0, label=label)

    reference, ours = program.function(np), program.function(ox)
    expected = outcome(reference, program.inputs)
    same(run_eager(ours, *program.inputs), expected, "eager")
    for dynamic in (None, True):
        jitted = ox.jit(ours, dynamic=dynamic)
        same(outcome(jitted, program.inputs), expected, f"jit, {dynamic=}")
        same(run_model(jitted.get_onnx(), *program.inputs), expected, f"onnx, {dynamic=}")
        try:
            at_other_sizes = outcome(reference, program.other_inputs)
        except (ValueError, IndexError, OverflowError):
            continue
        same(outcome(jitted, program.other_inputs), at_other_sizes, f"jit at other sizes, {dynamic=}")
        same(
            run_model(jitted.get_onnx(), *program.other_inputs),
            at_other_sizes,
            f"onnx at other sizes, {dynamic=}",
        )


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    failures = 0
    for seed in range(first, first + count):
        try:
            check_program(seed)
        except Exception:
            failures += 1
            traceback.print_exc(limit=-3)
    print(f"{count - failures} passed, {failures} failed")
    sys.exit(bool(failures))
