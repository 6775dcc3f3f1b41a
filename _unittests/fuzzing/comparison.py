"""Holding one program against NumPy on every path."""

import dataclasses
import traceback
import warnings

import numpy as np
from support.paths import assert_same, model_runner

import onnx_array as ox
from onnx_array.runtime.versions import newest_opset

from . import transformations
from .reference import REJECTIONS


@dataclasses.dataclass
class Problem:
    path: str
    kind: str
    details: str


def problem_in(program, most_threads=3):
    """Return the first way in which a path departs from NumPy, or None."""
    comparison = _Comparison(program)
    with warnings.catch_warnings(), ox.config(threads=most_threads if program.setting.is_large else 1):
        warnings.simplefilter("ignore")
        try:
            expected = {lengths: program.expected(lengths) for lengths in program.setting.sizes}
        except REJECTIONS:
            return Problem("numpy", "not a valid program", traceback.format_exc())
        try:
            comparison.run(expected)
        except Exception as error:
            kind = "mismatch" if isinstance(error, AssertionError) else f"{type(error).__name__}: {error}"
            return Problem(comparison.path, kind, f"at {comparison.lengths}\n{traceback.format_exc(-4)}")
    return None


class _Comparison:
    def __init__(self, program):
        self.program, self.setting = program, program.setting
        self.path, self.lengths, self.expected = "", (), []

    def run(self, expected):
        program, setting = self.program, self.setting
        function = program.function(np, ox)
        jitted, unfused = (ox.jit(function, dynamic=setting.dynamic) for _ in range(2))
        run_model, compilations = None, 0
        for self.lengths, self.expected in expected.items():
            if self.lengths == setting.sizes[0]:
                self.call("eager", program.function(ox, ox), _as_tensor)
            self.call("jit", jitted)
            if setting.also_unfused:
                with ox.config(fusion=False):
                    self.call("unfused", unfused)
            self.path, arguments = "model", program.arguments(self.lengths)
            arrays = [argument for argument in arguments if isinstance(argument, np.ndarray)]
            if setting.opset:
                run_model = run_model or model_runner(self.exported(function))
            elif (
                compilations != jitted.cache_info().misses or compilations > 1 or len(arrays) < len(arguments)
            ):
                run_model, compilations = model_runner(jitted.get_onnx()), jitted.cache_info().misses
            self.compare(program.results, run_model(arrays, like=self.expected))
        if setting.also_transformed:
            self.path = "vmap"
            names, got, self.expected = transformations.mapped(program, self.lengths)
            self.compare(names, got)
            self.path = "derivatives"
            transformations.check_slopes(program, self.lengths)

    def exported(self, function):
        sizes, specs = self.setting.sizes, []
        least = dict(zip("abc", map(min, zip(*sizes))))
        for given in map(self.program.inputs.get, self.program.parameters):
            shape = tuple(("abc" if self.setting.dynamic else sizes[0])[axis] for axis in given.axes)
            bounds = {name: (least[name], None) for name in shape if name in least}
            specs.append(ox.Spec(shape, given.dtype, bounds=bounds))
        return ox.export(
            function, *specs, opset=self.setting.opset and min(self.setting.opset, newest_opset())
        )

    def call(self, path, function, convert=lambda argument: argument):
        self.path, arguments = path, list(map(convert, self.program.arguments(self.lengths)))
        self.compare([*self.program.results, *self.program.parameters], [*function(*arguments), *arguments])

    def compare(self, names, values):
        for name, got, expected in zip(names, values, self.expected[: len(names)], strict=True):
            got, expected = np.asarray(got), np.asarray(expected)
            if (got.dtype, got.shape, got.tobytes()) != (expected.dtype, expected.shape, expected.tobytes()):
                assert_same(got, expected, ulps=4 if name.startswith("e") else 0, label=name)


def _as_tensor(argument):
    return ox.asarray(argument) if isinstance(argument, np.ndarray) else argument
