"""Time the programs of loop_programs.py beside Numba, and at ten times the work.

python _doc/benchmarks/loops.py [--only NAME ...] [--symbolic] [--explain]

It needs `pip install numba`.
"""

import argparse
import statistics
import time

import numba
import numpy as np
from loop_programs import PROGRAMS

import onnx_array as ox


def seconds(function, args):
    start = time.perf_counter()
    function(*args)
    return time.perf_counter() - start


def best_of(runs, rounds=3, repeats=5):
    """The runs take turns, so that a busy moment does not favour one."""
    best = [float("inf")] * len(runs)
    for _ in range(rounds):
        for index, run in enumerate(runs):
            best[index] = min(best[index], *(seconds(*run) for _ in range(repeats)))
    return best


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=PROGRAMS, default=list(PROGRAMS))
    parser.add_argument("--symbolic", action="store_true", help="compile once for all sizes")
    parser.add_argument("--explain", action="store_true", help="say how each loop runs")
    options = parser.parse_args()
    for jit in (numba.njit, ox.jit):  # importing a compiler is no program's cost
        jit(lambda x: x + 1)(np.ones(3))
    print(f"{'':18}", "    Numba      ours  ratio  first call   Numba  10 x work  Numba")
    ratios = []
    for name in options.only:
        function, make_args, size, tenfold = PROGRAMS[name]
        args, larger = (make_args(np.random.default_rng(0), n) for n in (size, tenfold))
        theirs = numba.njit(function)
        ours, ours_larger = (ox.jit(function, dynamic=options.symbolic) for _ in range(2))
        their_first, our_first = seconds(theirs, args), seconds(ours, args)
        for engine, given in ((ours, args), (ours_larger, larger)):
            np.testing.assert_allclose(engine(*given), theirs(*given), rtol=1e-7, atol=1e-9)
        runs = [(theirs, args), (ours, args), (theirs, larger), (ours_larger, larger)]
        their_time, our_time, their_longer, longer = best_of(runs)
        ratios.append(their_time / our_time)
        print(
            f"{name:18}{their_time * 1e3:7.2f} ms{our_time * 1e3:7.2f} ms{ratios[-1]:7.2f}"
            f"{our_first:10.2f} s{their_first:6.2f} s"
            f"{longer / our_time:11.1f}{their_longer / their_time:7.1f}",
            flush=True,
        )
        if options.explain:
            print(*(line for line in ours.explain().splitlines() if "loop (" in line), sep="\n")
    print(f"geometric mean {statistics.geometric_mean(ratios):.2f}, worst {min(ratios):.2f}")


if __name__ == "__main__":
    main()
