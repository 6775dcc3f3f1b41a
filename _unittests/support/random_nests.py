"""Hold seeded random nests of loops against plain Python on NumPy.

PYTHONPATH=_unittests python -m support.random_nests FIRST_SEED COUNT [--guard-pages] [--onnx]
"""

import argparse
import collections
import faulthandler
import os
import sys
import traceback

import numpy as np
from fuzzing.nests import make_nest

import onnx_array as ox
from support import guard_pages
from support.paths import copies, run_model
from support.processors import PROCESSORS, compile_for


def outcome(function, args):
    """Return the results and then the arguments as the call leaves them, or the IndexError."""
    given = copies(args)
    try:
        return [*function(*given), *given]
    except IndexError as error:
        return error, given


def check(seed, also_as_onnx=False):
    """Raise unless the nest agrees with Python. Return words for what it exercised."""
    nest = make_nest(seed)
    program, args = nest.function(), nest.arguments
    jitted = ox.jit(program, dynamic=nest.is_symbolic)
    expected, got = outcome(program, args), outcome(jitted, args)
    if isinstance(expected, tuple):
        if isinstance(got, list):  # a value that nothing uses is never computed
            return ["dropped a bad index"]
        np.testing.assert_equal(got[1], args)
        return ["raised"]
    assert isinstance(got, list), got[0]
    for actual, wanted in zip(got, expected, strict=True):
        np.testing.assert_array_equal(actual, wanted, strict=True)
    if also_as_onnx:
        for actual, wanted in zip(run_model(jitted.get_onnx(), *args), expected[:7]):
            np.testing.assert_array_equal(actual, wanted, strict=True)
    explanation = jitted.explain()
    assert "not native" not in explanation, explanation
    words = "vectorised", "threaded", "array statements", "specialised", "unrolled"
    return [word for word in words if word in explanation]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("--processor", choices=PROCESSORS, default="host", help="to generate code for")
    parser.add_argument("--guard-pages", action="store_true", help="crash on any access out of bounds")
    parser.add_argument("--onnx", action="store_true", help="also run the standard model")
    options = parser.parse_args()
    faulthandler.enable()
    compile_for(options.processor)
    if options.guard_pages:
        guard_pages.install()
        ox.config(threads=1)
    counts = collections.Counter()
    for seed in range(options.first, options.first + options.count):
        if sys.stderr.isatty():
            print(seed, end="\r", file=sys.stderr)
        try:
            counts.update(["passed", *check(seed, options.onnx)])
            assert not guard_pages.allocations(), "a loop did not free its memory"
        except Exception:
            counts["failed"] += 1
            print(f"FAILED {seed}\n{make_nest(seed).source}\n{traceback.format_exc(-3)}", flush=True)
    print(", ".join(f"{count} {word}" for word, count in counts.items()))
    return bool(counts["failed"])


if __name__ == "__main__":
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    sys.exit(main())
