"""First calls of NPBench's kernels with an empty cache of machine code, and in a second process.

    python second_process.py NPBENCH_FOLDER [--only atax,gemm]

The folder is a checkout of https://github.com/spcl/npbench. Kernels run unchanged, at its size S.
"""

import argparse
import concurrent.futures
import importlib
import json
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import numpy as np

import onnx_array as ox
from onnx_array.runtime import linker

KERNELS = """
    arc_distance,atax,azimint_hist,bicg,cholesky2,compute,covariance2,doitgen,fdtd_2d,gemm,gemver,gesummv,
    hdiff,heat_3d,jacobi_2d,k2mm,k3mm,mandelbrot1,mlp,mvt,softmax,stockham_fft
"""


def kernel_and_arguments(root, name):
    info = json.loads((root / "bench_info" / f"{name}.json").read_text())["benchmark"]
    module = f"npbench.benchmarks.{info['relative_path'].replace('/', '.')}.{info['module_name']}"
    values = dict(info["parameters"]["S"])
    if setup := info.get("init"):
        make = getattr(importlib.import_module(module), setup["func_name"])
        made, names = make(*(values[key] for key in setup["input_args"])), setup["output_args"]
        values |= zip(names, made if len(names) > 1 else [made])
    kernel = getattr(importlib.import_module(f"{module}_numpy"), info["func_name"])
    return kernel, [values[key] for key in info["input_args"]]


def first_calls(root, names, folder):
    """Return for each kernel the seconds of its first call, and LLVM's compilations."""
    sys.path.insert(0, str(root))
    ox.config(disk_cache=folder)
    compiled, emit, rows = [], linker._emit, []
    linker._emit = lambda source: compiled.append(source) or emit(source)
    ox.jit(lambda x: x + 1)(np.ones(3))  # the imports are no kernel's cost
    for name in names:
        kernel, arguments = kernel_and_arguments(root, name)
        compiled.clear()
        start = time.perf_counter()
        ox.jit(kernel)(*arguments)
        rows.append((time.perf_counter() - start, len(compiled)))
    return rows


def in_new_process(*arguments):
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(first_calls, *arguments).result()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("npbench", type=Path)
    parser.add_argument("--only", default="".join(KERNELS.split()))
    options = parser.parse_args()
    names = options.only.split(",")
    with tempfile.TemporaryDirectory() as cache:
        first, second = (in_new_process(options.npbench, names, cache) for _ in range(2))
    print(f"{'':14}{'first, ms':>12}{'compiled':>10}{'second, ms':>12}{'compiled':>10}")
    for name, *rows in zip(names, first, second):
        print(f"{name:14}" + "".join(f"{seconds * 1e3:12.0f}{count:10}" for seconds, count in rows))
    gain = statistics.geometric_mean(a / b for (a, _), (b, _) in zip(first, second))
    print(f"The first call is {gain:.1f} times as fast in the second process, by the geometric mean.")
