"""Time exported models, on a default onnxruntime session, beside NumPy.

    python exports.py [--only softmax,gelu]

Prints the table of _doc/deployment.rst. The first argument's first axis is a named size.
"""

import argparse
import functools
import itertools
import statistics

from speed import np, seconds_per_call  # first, as it turns telemetry off

# isort: split
import onnxruntime
from workloads import WORKLOADS, f32, f64, normal, uniform

import onnx_array as ox

WINDOW = np.hanning(400).astype(f32)
BANDS = np.random.default_rng(0).random((201, 80), f32)
EDGES = np.linspace(-3, 3, 50)


def gelu(xp, x):
    return 0.5 * x * (1 + xp.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))


def leaky(xp, x):
    return xp.where(x > 0, x, 0.1 * x)


def sigmoid(xp, x):
    return 1 / (1 + xp.exp(-x))


def frames(xp, wave):
    return xp.lib.stride_tricks.sliding_window_view(wave, 400)[::160] * WINDOW


def log_mel(xp, wave):
    return xp.log10(xp.maximum(xp.abs(xp.fft.rfft(frames(xp, wave))) ** 2 @ BANDS, 1e-10))


def impute(xp, x):
    return xp.clip(xp.where(xp.isnan(x), 0.5, x), -2, 2)


def bucket(xp, x):
    return xp.searchsorted(EDGES, x)


def label(xp, scores):
    return scores.argmax(1)


def time_of_day(xp, angle):
    return xp.stack([xp.sin(angle), xp.cos(angle)], axis=1)


STEPS = {
    "gelu": (gelu, normal(f32, (2000, 512))),
    "leaky": (leaky, normal(f32, (2000, 512))),
    "sigmoid": (sigmoid, normal(f32, (2000, 512))),
    "frames": (frames, normal(f32, 48_000)),
    "log_mel": (log_mel, normal(f32, 48_000)),
    "impute": (impute, normal(f64, (20_000, 30))),
    "bucket": (bucket, normal(f64, 200_000)),
    "label": (label, normal(f32, (2000, 1000))),
    "time_of_day": (time_of_day, uniform(f64, 0, 6.3, 500_000)),
}
"""Steps that people put before and after a model."""

LARGE = (item for item in WORKLOADS.items() if not item[0].startswith("small_"))
MEASURED = dict(itertools.islice(LARGE, 12)) | STEPS


def exported(function, args, strict):
    """Return a call of the model, and the number of its outermost nodes."""
    specs = [ox.Spec(["n" if size == len(args[0]) else size for size in a.shape], a.dtype) for a in args]
    model = ox.export(lambda *arrays: function(np, *arrays), *specs, strict=strict)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    feed = {value.name: a for value, a in zip(session.get_inputs(), args, strict=True)}
    return lambda: session.run(None, feed)[0], len(model.graph.node)


def measure(function, args):
    """Return the multiple of NumPy's speed and the nodes, by default and with `strict=False`."""
    expected, models = function(np, *args), [exported(function, args, strict) for strict in (True, False)]
    for call, _ in models:
        np.testing.assert_allclose(call(), expected, rtol=1e-4, atol=1e-5 * np.abs(expected).max())
    calls = [functools.partial(function, np, *args), *(call for call, _ in models)]
    base, *times = map(min, zip(*([seconds_per_call(call) for call in calls] for _ in range(3))))
    return [(base / time, nodes) for time, (_, nodes) in zip(times, models)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", type=lambda text: text.split(","), default=list(MEASURED))
    rows = []
    for name in parser.parse_args().only:
        function, make_args = MEASURED[name]
        rows.append(measure(function, make_args(np.random.default_rng(0))))
        print(
            f"{name:16}" + "".join(f"{ratio:<9.2f}{nodes:<7}" for ratio, nodes in rows[-1]).rstrip(),
            flush=True,
        )
    means = (statistics.geometric_mean(ratio for ratio, _ in column) for column in zip(*rows))
    print("Geometric mean  " + "".join(f"{mean:<16.2f}" for mean in means).rstrip())


if __name__ == "__main__":
    main()
