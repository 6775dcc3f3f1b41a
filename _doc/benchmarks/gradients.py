"""Time gradients: those of array code beside JAX's, and those of loops beside the loops themselves.

python _doc/benchmarks/gradients.py [--only NAME ...]

Each is the gradient of the sum of the squared result, by the first argument.
"""

import argparse
import functools
import statistics

import jax
import numpy as np
from loop_programs import PROGRAMS
from loops import best_of
from workloads import WORKLOADS

import onnx_array as ox

jax.config.update("jax_enable_x64", True)


def gradient_of(function, library):
    return library.jit(library.grad(lambda *args: (function(*args) ** 2).sum()))


def is_differentiable(args, result):
    return args[0].dtype.kind == np.asarray(result).dtype.kind == "f"


def beside_jax(names):
    ratios = []
    for name in names:
        function, make_args = WORKLOADS[name]
        args = make_args(np.random.default_rng(0))
        if name.startswith("small_") or not is_differentiable(args, function(np, *args)):
            continue
        ours = gradient_of(functools.partial(function, ox), ox)
        theirs, placed = gradient_of(functools.partial(function, jax.numpy), jax), jax.device_put(args)
        expected = np.asarray(theirs(*placed))
        np.testing.assert_allclose(ours(*args), expected, atol=2e-3 * max(np.abs(expected).max(), 1))
        our_time, their_time = best_of(
            [(ours, args), (lambda f, xs: f(*xs).block_until_ready(), (theirs, placed))]
        )
        ratios.append(their_time / our_time)
        print(f"{name:20}{our_time * 1e3:8.2f} ms{ratios[-1]:7.2f} times JAX's speed", flush=True)
    if ratios:
        print(f"geometric mean {statistics.geometric_mean(ratios):.2f}, worst {min(ratios):.2f}")


def beside_the_loop(names):
    for name in names:
        function, _, make_args, size, tenfold = PROGRAMS[name]
        args, larger = (make_args(np.random.default_rng(0), n) for n in (size, tenfold))
        program = ox.jit(function)
        if is_differentiable(args, program(*args)):
            runs = [(program, args), *((gradient_of(function, ox), given) for given in (args, larger))]
            own, usual, longer = best_of(runs)
            print(
                f"{name:20}{usual * 1e3:8.2f} ms{usual / own:7.1f} times the loop's time;"
                f" ten times the work takes {longer / usual:.1f} times as long",
                flush=True,
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=[*WORKLOADS, *PROGRAMS], default=[*WORKLOADS, *PROGRAMS])
    names = parser.parse_args().only
    beside_jax([name for name in names if name in WORKLOADS])
    beside_the_loop([name for name in names if name in PROGRAMS])


if __name__ == "__main__":
    main()
