"""Time every public function on 10^6 elements under `jit`, and list the slowest beside NumPy and SciPy.

    python sweep.py [--only REGEX] [--slowest 10] [--all]

A jitted function returns arrays of its own, with every element written. So where NumPy returns a view or
memory that it has not touched, its time includes a copy of that. A call that is behind gets more rounds,
and each side keeps its best. It exits with 1 if any is below 0.8.
"""

import argparse
import ast
import os
import re
import sys
import time
import types
import warnings

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import numpy as np
import scipy.spatial.distance
import scipy.special
from sweep_calls import NOT_TIMED, OTHER_CALLS, SHARED_OPERANDS, SPECIAL_OPERANDS, UFUNC_OPERANDS, arrays

import onnx_array as ox

LEAST_SPEED, EXTRA_ROUNDS = 0.8, 3
SECONDS, SETTLE_SECONDS = 0.02, 0.11  # OpenBLAS's threads spin for 0.1 s
USES_BLAS = re.compile(r"linalg|dot|mat|einsum|inner|cov|corrcoef|polyfit|roots")
UNTOUCHED = re.compile(r"np\.(empty|zeros|eye|identity|diagflat)(_like)?\(")

REFERENCE = types.SimpleNamespace(**vars(np))
REFERENCE.fft, REFERENCE.special, REFERENCE.cdist = np.fft, scipy.special, scipy.spatial.distance.cdist
REFERENCE.as_strided = np.lib.stride_tricks.as_strided
REFERENCE.sliding_window_view = np.lib.stride_tricks.sliding_window_view


def functions_of(module):
    values = {name: getattr(module, name) for name in module.__all__}
    return [name for name, value in values.items() if callable(value) and not isinstance(value, type)]


def all_calls():
    operands = {name: text for text, names in UFUNC_OPERANDS.items() for name in names.split()}
    for name in functions_of(ox):
        if isinstance(ufunc := getattr(np, name, None), np.ufunc) and name not in NOT_TIMED:
            yield f"np.{name}({operands.get(name, 'x' if ufunc.nin == 1 else 'x, y')})"
    operands = {name: text for text, names in SPECIAL_OPERANDS.items() for name in names.split()}
    yield from (f"np.special.{name}({operands.get(name, 'x')})" for name in functions_of(ox.special))
    yield from (f"np.{name}({text})" for text, names in SHARED_OPERANDS.items() for name in names.split())
    yield from OTHER_CALLS


def left_out(calls):
    modules = {"np": ox, "np.linalg": ox.linalg, "np.fft": ox.fft}
    names = (f"{prefix}.{name}" for prefix, module in modules.items() for name in functions_of(module))
    return [name for name in names if name[3:] not in NOT_TIMED and not any(f"{name}(" in x for x in calls)]


def function_of(source, library):
    used = {node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)}
    names = [name for name in arrays() if name in used]
    *statements, result = source.split("; ")
    scope = {"__name__": "sweep", "np": library}
    exec(f"def call({', '.join(names)}): {'; '.join([*statements, f'return {result}'])}", scope)
    return scope["call"], [arrays()[name] for name in names]


def leaves(result):
    return (
        [leaf for item in result for leaf in leaves(item)] if isinstance(result, tuple | list) else [result]
    )


def best_seconds(call, settles):
    times, start = [], time.perf_counter()
    while len(times) < 2 or time.perf_counter() - start < SECONDS:
        before = time.perf_counter()
        call()
        times.append(time.perf_counter() - before)
    time.sleep(SETTLE_SECONDS * settles)
    return min(times)


def measure(source):
    """Return the seconds that NumPy and we take. A result that differs from NumPy's stops the run."""
    (plain, args), jitted = function_of(source, REFERENCE), ox.jit(function_of(source, ox)[0])
    got, settles = leaves(jitted(*args)), bool(USES_BLAS.search(source))
    ours = best_seconds(lambda: jitted(*args), settles)
    expected = leaves(plain(*args))
    for g, e in zip(got, expected, strict=True) if "empty" not in source else ():
        scale = np.abs(np.nan_to_num(e, posinf=0, neginf=0) * 1.0).max(initial=0)
        np.testing.assert_allclose(g, e, rtol=1e-6, atol=1e-9 * scale, err_msg=source)
    is_lazy = [
        bool(UNTOUCHED.match(source)) or any(np.may_share_memory(e, x) for x in (*args, *expected[:at]))
        for at, e in enumerate(expected)
    ]

    def written():
        return [np.array(y, order="C") if lazy else y for y, lazy in zip(leaves(plain(*args)), is_lazy)]

    return best_seconds(written, settles), ours


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", default="")
    parser.add_argument("--slowest", type=int, default=10)
    parser.add_argument("--all", action="store_true", help="print each call as it is timed")
    options, calls, rows = parser.parse_args(), list(all_calls()), []
    warnings.simplefilter("ignore")
    for source in filter(re.compile(options.only).search, calls):
        theirs, ours = measure(source)
        for _ in range(EXTRA_ROUNDS):  # another process can halve the speed of one round
            if ours > theirs:
                theirs, ours = map(min, (theirs, ours), measure(source))
        rows.append((theirs / ours, f"{theirs / ours:7.2f}{theirs * 1e3:10.3f}{ours * 1e3:10.3f}  {source}"))
        if options.all:
            print(rows[-1][1], flush=True)
    speeds = [speed for speed, _ in rows]
    print(f"{len(rows)} calls, with a median of {np.median(speeds):.2f} times NumPy's speed. The slowest:")
    print("  speed  NumPy ms    jit ms", *(line for _, line in sorted(rows)[: options.slowest]), sep="\n")
    if missing := left_out(calls):
        print("No call of", ", ".join(missing))
    sys.exit(min(speeds) < LEAST_SPEED)


if __name__ == "__main__":
    main()
