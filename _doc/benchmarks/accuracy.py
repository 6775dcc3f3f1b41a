"""Print the tables of _doc/accuracy.rst: the largest error of each function on each path, in ULP."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from types import ModuleType

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[2] / "_unittests"))

from support.paths import PATHS
from support.ulps import FURTHER, SPECIAL, STANDARD, Function, Reference

import onnx_array
import onnx_array.special

DTYPES = (np.dtype("float32"), np.dtype("float64"))
MEASURED_PATHS = ("eager", "jit", "onnx")


def largest_errors(module: ModuleType, function: Function, dtype: np.dtype, count: int) -> list[float]:
    reference, subject = Reference(function, dtype, count), getattr(module, function.name)
    results = (PATHS[path](lambda *xs: subject(*xs), *reference.operands)[0] for path in MEASURED_PATHS)
    return [reference.errors(result).max() for result in results]


def print_table(module: ModuleType, functions: list[Function], count: int) -> None:
    def line(cells: list[str]) -> None:
        print(" ".join(cell.ljust(9) for cell in cells).rstrip(), flush=True)

    header = ["Function", *(f"f{8 * dtype.itemsize} {path}" for dtype in DTYPES for path in MEASURED_PATHS)]
    rule = ["=" * 9] * len(header)
    for cells in rule, header, rule:
        line(cells)
    for function in functions:
        errors = [error for dtype in DTYPES for error in largest_errors(module, function, dtype, count)]
        line([function.name, *(f"{error:.1f}" for error in errors)])
    line(rule)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=4000, help="arguments from each of a function's ranges")
    count = parser.parse_args().count
    print_table(onnx_array, STANDARD, count)
    print()
    print_table(onnx_array.special, SPECIAL, count // 4)  # mpmath is slower at these
    print()
    print_table(onnx_array.special, FURTHER, count // 16)
