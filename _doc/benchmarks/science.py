"""Time SciPy's everyday functions and random draws under jit, beside the plain functions."""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import fft, linalg, ndimage, signal, special, stats

import onnx_array as ox

RNG = np.random.default_rng(0)
VALUES, IMAGE = RNG.uniform(0.1, 8, 500_000), RNG.random((512, 512))
BUTTERWORTH, SECTIONS = signal.butter(4, 0.2), signal.butter(8, 0.2, output="sos")


def european_call(rng, spot, strike, rate, volatility, years, paths=1_000_000):
    drift, width = (rate - volatility**2 / 2) * years, volatility * np.sqrt(years)
    final = spot * np.exp(drift + width * rng.standard_normal(paths))
    return np.exp(-rate * years) * np.maximum(final - strike, 0).mean()


def asian_call(rng, spot, strike, rate, volatility, years, paths=20_000, steps=50):
    step = years / steps
    returns = rng.normal((rate - volatility**2 / 2) * step, volatility * np.sqrt(step), (paths, steps))
    prices = spot * np.exp(returns.cumsum(1))
    return np.exp(-rate * years) * np.maximum(prices.mean(1) - strike, 0).mean()


def metropolis(rng, steps=20_000):
    def step(i, x):
        proposal = x + rng.normal()
        return np.where(np.log(rng.random()) < (x * x - proposal * proposal) / 2, proposal, x)

    return ox.fori_loop(0, steps, step, np.zeros(()))


OPTION = (RNG, 100.0, 105.0, 0.03, 0.2, 1.0)
WORKLOADS: dict[str, tuple[Callable[..., Any], tuple[Any, ...]]] = {
    "European option": (european_call, OPTION),
    "Asian option": (asian_call, OPTION),
    "Metropolis loop": (metropolis, (RNG,)),
    "gamma": (lambda x: special.gamma(x), (VALUES,)),
    "j0": (lambda x: special.j0(x), (VALUES,)),
    "gammainc": (lambda x: special.gammainc(2.5, x), (VALUES,)),
    "lambertw": (lambda x: special.lambertw(x).real, (VALUES,)),
    "norm.logpdf": (lambda x: stats.norm.logpdf(x, 1, 2).sum(), (VALUES,)),
    "t.cdf": (lambda x: stats.t.cdf(x, 5), (VALUES,)),
    "skew": (lambda x: stats.skew(x), (IMAGE,)),
    "expm": (lambda a: linalg.expm(a), (IMAGE[:50, :50].copy(),)),
    "lfilter": (lambda x: signal.lfilter(*BUTTERWORTH, x), (VALUES,)),
    "sosfilt": (lambda x: signal.sosfilt(SECTIONS, x), (VALUES,)),
    "fftconvolve": (lambda x: signal.fftconvolve(x, x[:500]), (VALUES,)),
    "stft": (lambda x: signal.stft(x)[2], (VALUES,)),
    "gaussian_filter": (lambda x: ndimage.gaussian_filter(x, 2), (IMAGE,)),
    "zoom": (lambda x: ndimage.zoom(x, 1.5), (IMAGE,)),
    "dct": (lambda x: fft.dct(x), (IMAGE,)),
}


def seconds(function: Callable[..., Any], args: tuple[Any, ...]) -> float:
    start = time.perf_counter()
    function(*args)
    return time.perf_counter() - start


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(WORKLOADS))
    print(f"{'':16} {'first s':>8} {'plain ms':>9} {'jit ms':>8} {'ratio':>6}")
    for name in parser.parse_args().names:
        function, args = WORKLOADS[name]
        first = seconds(jitted := ox.jit(function, host_calls=False), args)
        plain, ours = np.min([[seconds(call, args) for call in (function, jitted)] for _ in range(5)], 0)
        print(f"{name:16} {first:8.2f} {plain * 1e3:9.2f} {ours * 1e3:8.2f} {plain / ours:6.1f}", flush=True)
