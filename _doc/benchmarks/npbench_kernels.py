"""Time the kernels of NPBench under `ox.jit`, beside NumPy and NPBench's ports to Numba.

python _doc/benchmarks/npbench_kernels.py CHECKOUT [--only NAME ...] [--without-numba]

CHECKOUT is a clone of https://github.com/spcl/npbench. Each engine runs in a new process, with no disk cache.
"""

import argparse
import importlib
import json
import multiprocessing
import os
import statistics
import sys
import time
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np

NUMBA_PORTS = ("numba_n", "numba_np", "numba_npr")
PATIENCE, TIMED_FOR = 20, 0.4  # seconds


class Timing(NamedTuple):
    first_call: float
    best_call: float
    results: list


class Kernel:
    def __init__(self, checkout, name):
        self.checkout = checkout
        self.info = json.loads((checkout / "bench_info" / f"{name}.json").read_text())["benchmark"]
        self.stem = Path("npbench", "benchmarks", self.info["relative_path"], self.info["module_name"])

    def module(self, suffix=""):
        sys.path.insert(0, str(self.checkout))
        return importlib.import_module(".".join(self.stem.parts) + suffix)

    def has_port(self, port):
        return (self.checkout / f"{self.stem}_{port}.py").exists()

    def arguments(self):
        values = dict(self.info["parameters"]["S"])
        if setup := self.info.get("init"):
            made = getattr(self.module(), setup["func_name"])(*map(values.get, setup["input_args"]))
            values.update(zip(setup["output_args"], made if len(setup["output_args"]) > 1 else [made]))
        return {name: values[name] for name in self.info["input_args"]}

    def time(self, port, is_jitted, arguments):
        warnings.simplefilter("ignore")
        function = getattr(self.module(f"_{port}"), self.info["func_name"])
        if is_jitted:
            import onnx_array as ox

            ox.jit(np.negative)(np.ones(3))  # importing the compiler is no kernel's cost
            function = ox.jit(function)

        def call():
            given = {name: x.copy() if isinstance(x, np.ndarray) else x for name, x in arguments.items()}
            start = time.perf_counter()
            result = function(*given.values())
            seconds = time.perf_counter() - start
            returned = [] if result is None else result if isinstance(result, tuple | list) else [result]
            return seconds, [*returned, *map(given.get, self.info["output_args"])]

        first, results = call()
        times, end = [], time.perf_counter() + TIMED_FOR
        while len(times) < 3 or time.perf_counter() < end:
            times.append(call()[0])
        return Timing(first, min(times), results)


def in_a_new_process(function, *args):
    """Return None if it raises or takes too long."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        try:
            return pool.apply_async(function, args).get(PATIENCE)
        except Exception:
            return None


def agree(results, expected):
    def is_close(got, wanted):
        error = np.linalg.norm(np.ravel(np.asarray(got, complex) - wanted))
        return (
            not error > 1e-5 * np.linalg.norm(np.ravel(wanted))
            and np.isnan(got).sum() == np.isnan(wanted).sum()
        )

    return len(results) == len(expected) and all(map(is_close, results, expected))


def measure(kernel, ports):
    """Return the timings of NumPy, of onnx_array and of the fastest port. A wrong answer has none."""
    arguments = kernel.arguments()
    engines = [("numpy", False), ("numpy", True), *((port, False) for port in ports if kernel.has_port(port))]
    numpy, *others = (in_a_new_process(kernel.time, *engine, arguments) for engine in engines)
    ours, *theirs = (x if x and agree(x.results, numpy.results) else None for x in others)
    return numpy, ours, min(filter(None, theirs), key=lambda x: x.best_call, default=None)


def print_row(name, *cells):
    print(f"{name:24}" + "".join(f"{cell:>12}" for cell in cells), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--only", nargs="+")
    parser.add_argument("--without-numba", action="store_true")
    options = parser.parse_args()
    os.environ.update(ORT_DISABLE_TELEMETRY="1", ONNX_ARRAY_CACHE="off")
    speeds, first_calls = ([], []), ([], [])
    print_row("Kernel", "NumPy, ms", "onnx_array", "Numba", "First, s")
    for name in options.only or sorted(path.stem for path in options.checkout.glob("bench_info/*.json")):
        numpy, *timings = measure(
            Kernel(options.checkout, name), () if options.without_numba else NUMBA_PORTS
        )
        for timing, its_speeds, its_first_calls in zip(timings, speeds, first_calls):
            its_speeds.append(numpy.best_call / timing.best_call if timing else 1.0)
            its_first_calls += [timing.first_call] if timing else []
        cells = (f"{x[-1]:.2f}" if timing else "-" for timing, x in zip(timings, speeds))
        print_row(
            name,
            f"{numpy.best_call * 1e3:.1f}",
            *cells,
            f"{timings[0].first_call:.2f}" if timings[0] else "-",
        )
    print_row("Geometric mean", "", *(f"{statistics.geometric_mean(x):.2f}" for x in speeds))
    print_row("Median first call, s", "", *(f"{statistics.median(x):.2f}" if x else "-" for x in first_calls))


if __name__ == "__main__":
    main()
