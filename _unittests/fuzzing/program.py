"""A program, its inputs, and the setting in which it runs."""

import dataclasses
import functools
import math
import random
import re
import textwrap

import numpy as np
from support.sources import compiled

from . import reference
from .reference import names_in

DTYPES = [*"? i1 i2 i4 i8 u1 u2 u4 u8 f2 c8 c16".split(), *["f4", "f8"] * 3]
SEEDS_PER_SETTING = 250  # so that eager calls find many of their sessions compiled

_LENGTHS = [1, 2, 2, 3, 3, 4, 5, 7, 8, 9, 16, 17, 33, 70]
_LARGE_LENGTHS = [1, 2, 3, 4, 13, 40, 64, 129, 700, 5001, 70_001, 140_003]
_LARGE_ELEMENTS = range(9_000, 300_000)


@dataclasses.dataclass(frozen=True)
class Setting:
    sizes: tuple
    """For each call, the three lengths from which the inputs take theirs."""
    dtypes: tuple
    dynamic: bool | None
    opset: int | None
    """That for `export`. Without one, the model is the jitted function's `get_onnx()`."""
    also_unfused: bool
    also_transformed: bool = False
    """Whether `vmap` and the derivatives are checked too."""

    @property
    def is_large(self):
        return any(math.prod(lengths) in _LARGE_ELEMENTS for lengths in self.sizes)


@functools.lru_cache(1)
def make_setting(number):
    rng = random.Random(f"setting {number}")
    is_large, dynamic = rng.random() < 0.06, rng.choices([False, True, None], [77, 20, 3])[0]

    def lengths(is_large):
        while True:
            drawn = rng.choices(_LARGE_LENGTHS if is_large else _LENGTHS, k=3)
            if is_large and math.prod(drawn) in _LARGE_ELEMENTS:
                return tuple(drawn)
            if not is_large and math.prod(drawn) < 3000:
                drawn[rng.randrange(3)] *= rng.random() > 0.12
                return tuple(drawn)

    sizes = [lengths(is_large)] + ([] if dynamic is False else [lengths(False), lengths(False)])
    rng.shuffle(sizes)
    opset = rng.choice([18, 19, 21, 21, 23, 26]) if rng.random() < 0.25 and dynamic is not None else None
    dtypes, also_unfused = tuple(rng.choices(DTYPES, k=2)), rng.random() < 0.05
    return Setting(tuple(sizes), dtypes, dynamic, opset, also_unfused, rng.random() < 0.1 and not is_large)


@dataclasses.dataclass(frozen=True)
class Input:
    axes: tuple | None
    """Which of a call's lengths it has. Without any it is a Python number."""
    dtype: str
    seed: int
    layout: str = "C"

    def value(self, lengths):
        if self.axes is None:
            return (sum(lengths) + self.seed) % 7 - (2.5 if self.dtype == "f8" else 2)
        array = _array(tuple(lengths[axis] for axis in self.axes), np.dtype(self.dtype), self.seed)
        if self.layout == "reversed" and array.ndim:
            return array[::-1].copy()[::-1]
        return array.copy("F" if self.layout == "F" else "C")


@functools.lru_cache(256)
def _array(shape, dtype, seed):
    rng = np.random.default_rng(seed)
    if dtype.kind == "c":
        return _array((*shape, 2), np.finfo(dtype).dtype, seed).view(dtype)[..., 0]
    if dtype.kind == "f":
        values, info = rng.standard_normal(shape) * 4, np.finfo(dtype)
        values = values if seed % 4 == 0 else np.rint(values * 2) / 2 + 0.0
        edges = [np.nan, np.inf, -np.inf, -0.0, 0.0]
        edges += [info.max, -info.max, info.tiny, info.smallest_subnormal] if seed % 4 == 0 else []
    elif dtype.kind == "b":
        values, edges = rng.random(shape) < rng.choice([0.05, 0.5, 0.5, 0.95]), [False]
    else:
        values, info = rng.integers(-9 * (dtype.kind == "i"), 10, shape), np.iinfo(dtype)
        edges = [info.min, info.min + 1, info.max, info.max // 2 + 1, info.max // 1000 + 2, info.bits, 0]
    array = np.array(values, dtype)
    if rng.random() < 0.5:
        chosen = np.asarray(rng.random(shape) < min(0.3, 8 / max(array.size, 1)))
        array[chosen] = np.array(edges, dtype)[rng.integers(len(edges), size=chosen.sum())]
    return array


def assigned_by(statement):
    """Return the variables that a statement defines."""
    match = re.match(r"([a-z]\d+(?:, [a-z]\d+)*) = ", statement.splitlines()[-1])
    return names_in(match[1]) if match else []


@dataclasses.dataclass(frozen=True)
class Program:
    """Statements on inputs `x…` and `k…`. They define exact values `v…`, and rounded ones `e…`."""

    setting: Setting
    inputs: dict
    statements: tuple

    @functools.cached_property
    def parameters(self):
        used = set(names_in("\n".join(self.statements)))
        return [name for name in self.inputs if name in used]

    @functools.cached_property
    def results(self):
        """The values that nothing reads, and those that are written into; so no statement is dead."""
        wanted = {}
        for statement in self.statements:
            for name in names_in(statement):
                wanted.pop(name, None)
            wanted |= dict.fromkeys(assigned_by(statement) or names_in(statement)[:1])
        return list(wanted)

    @functools.cached_property
    def source(self):
        body = "\n".join([*self.statements, f"return [{', '.join(self.results)}]"])
        return f"def program({', '.join(self.parameters)}):\n{textwrap.indent(body, '    ')}\n"

    @functools.cached_property
    def _code(self):
        return compiled(self.source, "random program")

    def function(self, numpy, control_flow):
        namespace = {"np": numpy, "ox": control_flow, "__name__": "random_program"}
        exec(self._code, namespace)
        return namespace["program"]

    def arguments(self, lengths):
        return [self.inputs[name].value(lengths) for name in self.parameters]

    def expected(self, lengths):
        """Return NumPy's results, and then the arguments as it leaves them."""
        values = dict(zip(self.parameters, self.arguments(lengths)))
        for statement in self.statements:
            reference.run(statement, values)
        return [values[name] for name in (*self.results, *self.parameters)]

    def __str__(self):
        inputs = "".join(f"# {name}: {self.inputs[name]}\n" for name in self.parameters)
        return f"# {self.setting}\n{inputs}{self.source}"


def joined(programs):
    """Return independent programs of one setting as one, so that they share a trace and a session."""
    inputs = {name: value for program in programs for name, value in program.inputs.items()}
    return Program(programs[0].setting, inputs, sum((program.statements for program in programs), ()))
