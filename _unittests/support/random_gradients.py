"""Hold the derivatives of random nests of loops against finite differences, and their `vmap` against Python.

PYTHONPATH=_unittests python -m support.random_gradients FIRST_SEED COUNT
"""

import collections
import sys
import traceback
import warnings

import numpy as np
from fuzzing.nests import make_nest

from support.derivatives import STEP, check_derivatives, check_vmap, loss_of, noise


def check(seed):
    """Return what was checked. A nest that raises, or has a jump near its arguments, is left out."""
    nest = make_nest(seed)
    program, (*arrays, indices), random = nest.function(), nest.arguments, np.random.default_rng(seed)
    points = [[*(random.uniform(0, 3, x.shape) for x in arrays), indices] for _ in range(2)]

    def nudged(step):
        return [x + step * noise(x, at) for at, x in enumerate(points[0][:3])]

    try:
        behind, here, ahead = (loss_of(program)(*nudged(step), indices) for step in (-STEP, 0, STEP))
        loss_of(program)(*points[1])
    except (IndexError, ValueError):
        return "raises"
    if not abs(ahead - 2 * here + behind) < 1e-9 < abs(ahead - behind):
        return "not smooth"
    check_derivatives(program, *points[0], paths=["symbolic" if nest.is_symbolic else "jit"], order=1)
    if seed % 3 == 0:
        check_vmap(lambda *args: program(*args)[:-1], *points, in_axes=(0, 0, 0, None))
    return "passed"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    first, count = map(int, sys.argv[1:])
    outcomes = collections.Counter()
    for seed in range(first, first + count):
        try:
            outcomes[check(seed)] += 1
        except Exception:
            outcomes["FAILED"] += 1
            print(f"seed {seed}\n{make_nest(seed).source}\n{traceback.format_exc(-4)}", flush=True)
        if seed % 25 == 24 or seed == first + count - 1:
            print(f"up to seed {seed}: {dict(outcomes)}", flush=True)
    sys.exit("FAILED" in outcomes)
