"""Tracing through other people's array code."""

import array_api_compat
import array_api_extra as xpx
import einops
import einops.array_api
import numpy as np
import pytest
import scipy.fft
import scipy.special
import scipy.stats
from scipy.special import log_softmax
from support.paths import assert_same, run_model

import onnx_array as ox

FUNCTIONS = {
    "rearrange": lambda x: einops.rearrange(x, "b (h d) -> h b d", h=2),
    "rearrange a list": lambda x: einops.rearrange([x, -x], "k b d -> (b k) d"),
    "reduce": lambda x: einops.reduce(x, "b (h d) -> h", "mean", h=2),
    "repeat": lambda x: einops.repeat(x, "b d -> (b r) d", r=2),
    "einsum": lambda x: einops.einsum(x, x, "b d, c d -> b c"),
    "pack": lambda x: einops.pack([x, x[:, 0]], "b *")[0],
    "einops by the standard": lambda x: einops.array_api.rearrange(x, "b (h d) -> (h b) d", h=2),
    "at": lambda x: xpx.at(x, (slice(None), 0)).set(1.0, copy=True),
    "kron": lambda x: xpx.kron(x, x),
    "pad": lambda x: xpx.pad(x, 1),
    "sinc": lambda x: xpx.sinc(x),
    "apply_where": lambda x: xpx.apply_where(x > 0, x, lambda y: y * 2, fill_value=0.0),
    "one_hot": lambda x: xpx.one_hot(x.argmax(1), 4),
    "size": lambda x: x * array_api_compat.size(x),
    "expit": scipy.special.expit,
    "softmax": lambda x: scipy.special.softmax(x, axis=1),
    "log_softmax": lambda x: log_softmax(x, axis=-1),
    "logsumexp": lambda x: scipy.special.logsumexp(x, axis=0),
    "rfft": lambda x: abs(scipy.fft.rfft(x, 8, -1, "ortho", True)),
    "fft2": lambda x: scipy.fft.fftshift(scipy.fft.fft2(x, workers=2)).real,
    "dct": lambda x: scipy.fft.dct(x, norm="ortho"),
    "idst": lambda x: scipy.fft.idst(x.T.astype("f4"), 3, 6, 0),
    "zscore": scipy.stats.zscore,
    "zscore of rows": lambda x: scipy.stats.zscore(x, axis=1, ddof=1),
    "zscore without NaN": lambda x: scipy.stats.zscore(np.where(x > 1, np.nan, x), None, nan_policy="omit"),
}


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=list(FUNCTIONS))
def test_one_model_serves_two_batch_sizes(function):
    model, jitted = ox.export(function, ox.Spec(("n", 4), np.float64)), ox.jit(function)
    for rows in (3, 7):
        x = np.random.default_rng(rows).normal(size=(rows, 4))
        assert_same(run_model(model, x), function(x), 16, scaled=True)
    assert_same(jitted(x), function(x), 16, scaled=True)


def test_einops_keeps_no_size_of_a_trace():
    def heads(x):
        return einops.array_api.rearrange(x, "b (h d) -> (d b) h", h=2)

    jitted = ox.jit(heads)
    for x in (np.arange(rows * 4).reshape(rows, 4) for rows in (3, 4, 5)):
        assert_same(jitted(x), heads(x))


def test_zscore_of_a_constant_is_nan():
    x = np.full((3, 2), 0.1)
    assert np.isnan(run_model(ox.export(scipy.stats.zscore, x, verify=False), x)).all()
