"""Calls that cannot be traced run on the host: once for each call, in order, and never quietly."""

import warnings

import numpy as np
import pytest
import scipy.interpolate
import scipy.ndimage
import scipy.optimize
import scipy.signal
import scipy.spatial
import scipy.special
import scipy.stats
from support.paths import assert_same

import onnx_array as ox

X = np.sin(np.arange(20.0))
TREE = scipy.spatial.cKDTree(X.reshape(-1, 2))


def smoothed(x):
    return np.exp(scipy.signal.medfilt(x * 2, 3)) + 1


def test_it_warns_once_and_is_explained():
    jitted = ox.jit(smoothed)
    with pytest.warns(ox.HostCallWarning, match=r"scipy\.signal\.medfilt.*test_host_calls\.py:\d+") as caught:
        for x in X, X + 1, X[:9], X[:7], X[:5]:
            assert_same(jitted(x), smoothed(x))
    assert len(caught) == 1 and caught[0].filename == __file__
    assert jitted.cache_info().misses == 2
    assert "on the host: scipy.signal.medfilt (test_host_calls.py:" in jitted.explain()
    assert "exp, add" in jitted.explain() or "add, exp" in jitted.explain()


def test_it_can_be_refused():
    with pytest.raises(ox.TracingError, match=r"medfilt would run on the host.*test_host_calls\.py"):
        ox.jit(smoothed, host_calls=False)(X)
    with pytest.raises(ox.TracingError, match=r"scipy\.signal\.medfilt runs on the host"):
        ox.export(smoothed, X)
    with pytest.raises(ox.TracingError, match=r"ox\.op\.GridSample"):
        ox.export(lambda x: scipy.ndimage.map_coordinates(x, x[None]), X)


def into_an_array(x):
    out = np.zeros_like(x)
    scipy.ndimage.median_filter(x, 3, output=out[::-1])
    return out


@pytest.mark.parametrize(
    "function",
    [
        lambda x: scipy.special.jv(2.5, x + 2),
        lambda x: scipy.special.erf(x * 1j),
        lambda x: scipy.linalg.blas.dnrm2(x) * x.astype("f4"),
        lambda x: x[scipy.signal.find_peaks(x, height=0.5)[0]],
        lambda x: scipy.ndimage.label(x > 0),
        lambda x: scipy.stats.kendalltau(x, x**2).pvalue,
        lambda x: scipy.stats.gamma.ppf(abs(x), 2),
        lambda x: scipy.optimize.brentq(lambda t: np.exp(t) - 2 - x[1], -5, 5),
        lambda x: TREE.query(x.reshape(-1, 2) / 2),
        lambda x: scipy.interpolate.CubicSpline([0, 1, 2], [1, 0, 3])(x),
        lambda x: scipy.interpolate.CubicSpline(np.arange(20), x)(x + 3),
        lambda x: scipy.spatial.distance.cdist(x.reshape(-1, 2), x.reshape(-1, 2), "seuclidean"),
        lambda x: np.vectorize(lambda v: float(str(v)[:3]))(x),
        into_an_array,
    ],
)
def test_scipy_keeps_working(function):
    jitted = ox.jit(function)
    with pytest.warns(ox.HostCallWarning):
        for x in X, np.cos(np.arange(20.0) ** 2):
            assert_same(jitted(x), function(x), ulps=64)


def test_a_fit_that_checks_its_rank_needs_no_host():
    def function(x):
        return np.polynomial.polynomial.polyfit(x, np.exp(x), 1)

    assert_same(ox.jit(function, host_calls=False)(X), function(X), ulps=64)


def test_callbacks_run_once_for_each_call_and_in_program_order():
    log = []

    def note(label, value):
        log.append((label, float(value)))
        return value + 1

    def function(x):
        ox.callback(note, "unused", x[0])
        total = ox.fori_loop(0, 3, lambda i, total: ox.callback(note, "step", total), x[1])
        ox.cond(x[2] > 0, lambda: ox.callback(note, "branch", x[2]), lambda: x[2])
        return ox.callback(note, "last", x[3]) + total

    jitted = ox.jit(function)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for x in np.arange(4.0), -np.arange(4.0):
            log.clear()
            expected, order = function(x), list(log)
            log.clear()
            assert (jitted(x), log) == (expected, order)


def test_results_may_change_their_lengths_and_dtypes():
    calls = []

    def positive(x):
        calls.append(1)
        return x[x > 0].astype("f4" if x[0] > 100 else "f8")

    jitted = ox.jit(lambda x: ox.callback(positive, x) * 2)
    for x in X, -X, X - 0.5, X - 5:
        assert_same(jitted(x), x[x > 0] * 2)
    assert (len(calls), jitted.cache_info().misses) == (4, 2)
    assert jitted(X + 200).dtype == "f4" and len(calls) == 5


def test_a_write_that_the_first_call_did_not_show():
    def function(x):
        y = x + 0
        ox.callback(lambda a: np.clip(a, 0, None, out=a).size, y)
        return y

    jitted = ox.jit(function)
    for x in abs(X), X:
        assert_same(jitted(x), x.clip(0))


def test_a_callback_may_keep_its_arrays_and_reuse_its_results():
    kept, buffer = [], np.zeros(20)

    def keep(x):
        kept.append(x)
        return np.multiply(x, 2, out=buffer)

    jitted = ox.jit(lambda x: ox.callback(keep, x + 1) + ox.callback(keep, x))
    for x in X, -X:
        assert_same(jitted(x), 2 * (x + 1) + 2 * x)
    assert_same(kept, [X + 1, X, 1 - X, -X])


def test_errors_are_the_callbacks_own_and_cannot_be_caught_in_the_trace():
    def check(x):
        if x[0] < 0:
            raise KeyError("negative")
        return x

    def guarded(x):
        try:
            return ox.callback(check, x)
        except KeyError:
            return x * 0

    plain, careful = ox.jit(lambda x: ox.callback(check, x)), ox.jit(guarded)
    for _ in range(2):
        with pytest.raises(KeyError, match="negative"):
            plain(X - 1)
        with pytest.raises(ox.TracingError, match="caught"):
            careful(X - 1)
        assert_same([plain(X), careful(X)], [X, X])


def test_what_cannot_cross_is_refused():
    with pytest.raises(ox.TracingError, match="returns a cKDTree"):
        ox.jit(lambda x: scipy.spatial.cKDTree(x.reshape(-1, 2)).n)(X)
    with pytest.raises(ox.TracingError, match="may change an object"):
        ox.jit(lambda x: ox.callback(lambda items: items.append(1), [x]))(X)


def test_debug_print_shows_each_step(capsys):
    def function(x):
        def step(i, total):
            ox.debug_print("step {}: {total:.1f}", i, total=total)
            return total + x[i]

        ox.debug_print("x is", x)
        return ox.fori_loop(0, 2, step, 0.0)

    jitted = ox.jit(function)
    for call in function, jitted, jitted:
        call(np.array([1.5, 2]))
        assert capsys.readouterr().out == "x is [1.5 2. ]\nstep 0: 0.0\nstep 1: 1.5\n"
