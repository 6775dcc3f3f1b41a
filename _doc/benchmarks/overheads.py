"""Measure what speed.py does not: eager calls, symbolic sizes, loops, import, memory and scaling.

    python overheads.py [eager symbolic scan imports memory scaling bandwidth]

Each figure is a ratio of two things that take turns in this run.
"""

import functools
import os
import statistics
import subprocess
import sys
import time

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ["ONNX_ARRAY_CACHE"] = "off"  # a first call includes its compilation

import numpy as np
from speed import ROUNDS, seconds_per_call
from workloads import WORKLOADS

import onnx_array as ox

rng = np.random.default_rng(0)
LARGE = [name for name in WORKLOADS if not name.startswith("small_")]
OPERATIONS = {
    "add": lambda xp, x: x + x,
    "scale": lambda xp, x: x * 2.5,
    "compare": lambda xp, x: x > 0.5,
    "sqrt": lambda xp, x: xp.sqrt(x),
    "exp": lambda xp, x: xp.exp(x),
    "sin": lambda xp, x: xp.sin(x),
    "maximum": lambda xp, x: xp.maximum(x, 0.5),
    "sum": lambda xp, x: xp.sum(x),
    "max": lambda xp, x: xp.max(x),
    "mean": lambda xp, x: xp.mean(x),
    "clip": lambda xp, x: xp.clip(x, 0.2, 0.8),
}


def best(*calls):
    rounds = [[seconds_per_call(call) for call in calls] for _ in range(ROUNDS)]
    return [min(column) for column in zip(*rounds)]


def report(label, ratios):
    details = ", ".join(f"{name} {ratio:.2f}" for name, ratio in ratios.items())
    print(f"{label}: {statistics.geometric_mean(ratios.values()):.2f}\n    {details}", flush=True)


def workload(name):
    function, make_args = WORKLOADS[name]
    return functools.partial(function, ox), make_args(np.random.default_rng(0))


def eager():
    import jax

    jax.config.update("jax_enable_x64", True)
    small, large, against_jax, against_numpy = rng.random(10), rng.random(10**6), {}, {}
    for name, f in OPERATIONS.items():
        placed = jax.device_put(small)
        theirs, ours = best(
            lambda f=f, x=placed: f(jax.numpy, x).block_until_ready(),
            functools.partial(f, ox, ox.asarray(small)),
        )
        against_jax[name] = theirs / ours
        theirs, ours = best(functools.partial(f, np, large), functools.partial(f, ox, ox.asarray(large)))
        against_numpy[name] = theirs / ours
    report("eager speed on 10 elements, as a multiple of JAX's", against_jax)
    report("eager speed on 10^6 elements, as a multiple of NumPy's", against_numpy)


def symbolic():
    ratios = {}
    for name in LARGE:
        function, args = workload(name)
        fixed, batched = ox.jit(function), ox.jit(function)
        try:
            batched(
                *(
                    x[: len(x) // 2]
                    if len(x) == len(args[0]) and name != "embed"
                    else x[:1]
                    if x.dtype.kind == "i"
                    else x
                    for x in args
                )
            )
        except ValueError:  # it has no batch axis
            continue
        fixed_time, batched_time = best(functools.partial(fixed, *args), functools.partial(batched, *args))
        ratios[name] = fixed_time / batched_time
    report("speed with a symbolic batch size, as a multiple of that with a fixed one", ratios)


def scan():
    decay, xs = rng.random((4, 4)) / 4, rng.random((10_000, 4))

    def looped(step, xs):
        state, ys = np.zeros(4), np.empty_like(xs)
        for index, x in enumerate(xs):
            state = ys[index] = step(state, x)
        return state, ys

    ratios = {}
    for name, step in {
        "smoothing": lambda s, x: 0.9 * s + 0.1 * x,
        "recurrent": lambda s, x: np.tanh(s @ decay + x),
    }.items():
        jitted = ox.jit(lambda xs, step=step: ox.scan(lambda s, x: (step(s, x),) * 2, np.zeros(4), xs))
        np.testing.assert_allclose(jitted(xs)[1], looped(step, xs)[1], rtol=1e-12)
        theirs, ours = best(functools.partial(looped, step, xs), functools.partial(jitted, xs))
        ratios[name] = theirs / ours
    report("speed of a 10,000-step scan, as a multiple of the NumPy loop's", ratios)


def in_new_process(source):
    return float(
        subprocess.check_output(
            [sys.executable, "-c", source], cwd=os.path.dirname(os.path.abspath(__file__))
        )
    )


def imports():
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    script = "import time; start = time.perf_counter(); import {}; print(time.perf_counter() - start)"
    rounds = [[in_new_process(script.format(name)) for name in ("numpy", "onnx_array")] for _ in range(7)]
    theirs, ours = map(min, zip(*rounds))
    print(f"time to import, as a multiple of NumPy's: {ours / theirs:.2f}")


def peak_growth(name):
    """Return the memory that a first run adds beyond its output, in MB. Linux only."""

    def megabytes(field):
        with open("/proc/self/status") as status:
            return next(int(line.split()[1]) / 1024 for line in status if line.startswith(field))

    function, args = workload(name)
    warm = ox.jit(function)
    kept = warm(*args)  # compiles the loops, and keeps its own buffers out of reach
    with open("/proc/self/clear_refs", "w") as peak:
        peak.write("5")
    before = megabytes("VmRSS")
    ox.jit(function)(*args)
    return megabytes("VmHWM") - before - kept.nbytes / 2**20


def memory():
    for name in ("polynomial", "softmax", "standardise", "option_price", "nearest"):
        function, args = workload(name)
        extra = in_new_process(f"import overheads; print(overheads.peak_growth({name!r}))")
        output = ox.jit(function)(*args).nbytes / 2**20
        print(f"peak memory of {name}: {output:.1f} MB of output and {extra:.1f} MB more")


def scaling():
    function, _ = workload("softmax")
    calls = [
        functools.partial(ox.jit(function), rng.random((rows, 1024), np.float32)) for rows in (8192, 81920)
    ]
    less, more = best(*calls)
    print(f"run time for ten times the data: {more / less:.1f}")

    def compile_time(steps):
        def chain(x):
            for step in range(steps):
                x = x * factors[step] + 1
            return x

        factors, start = rng.random(steps).tolist(), time.perf_counter()
        ox.jit(chain)(np.ones(100_000))
        return time.perf_counter() - start

    less, more = (min(compile_time(steps) for _ in range(3)) for steps in (500, 5000))
    print(f"compile time for ten times the graph: {more / less:.1f}")


def bandwidth():
    ratios = {}
    for name in ("loss", "softmax", "layer_norm", "polynomial", "image", "stencil"):
        function, args = workload(name)
        jitted = ox.jit(function)
        moved = sum(x.nbytes for x in args) + jitted(*args).nbytes
        source, target = np.ones((2, moved // 2), np.uint8)
        copy, ours = best(functools.partial(np.copyto, target, source), functools.partial(jitted, *args))
        ratios[name] = copy / ours
    report("bytes read and written each second, as a multiple of a one-thread copy's", ratios)


if __name__ == "__main__":
    measures = {f.__name__: f for f in (eager, symbolic, scan, imports, memory, scaling, bandwidth)}
    for name in sys.argv[1:] or measures:
        measures[name]()
