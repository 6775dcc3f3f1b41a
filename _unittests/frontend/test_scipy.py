"""Everyday SciPy, called by its own names, traces and exports with no call on the host."""

import warnings

import numpy as np
import pytest
from scipy import fft, fftpack, linalg, ndimage, signal, special, stats
from scipy.spatial import distance
from support.paths import assert_same, leaves, model_runner
from support.selection import slow, slow_case, with_slow

import onnx_array as ox

RNG = np.random.default_rng(0)
MATRIX, SIGNAL, IMAGE = (
    RNG.normal(size=(4, 4)) + 5 * np.eye(4),
    RNG.normal(size=300),
    RNG.normal(size=(21, 9)),
)
BYTES = RNG.integers(0, 256, (9, 8), dtype="u1")
POINTS = np.array([-np.inf, -3, -0.5, 0, 0.25, 1, 2, 7.5, np.inf, np.nan])
BUTTERWORTH, SECTIONS = signal.butter(4, 0.2), signal.butter(5, 0.2, output="sos")


def check(function, *args, ulps=2000, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        expected = leaves(function(*args))
    jitted = ox.jit(function, host_calls=False, **options)
    assert_same(jitted(*args), expected, ulps, scaled=True, label="jit")
    exported = model_runner(jitted.get_onnx())(args, like=expected)
    assert_same(exported, expected, ulps, scaled=True, label="model")


@pytest.mark.parametrize(
    "a", [MATRIX, slow_case(MATRIX + 0.3j * np.triu(MATRIX, 1)), slow_case(MATRIX.astype("f4"))], ids="dDf"
)
def test_linalg(a):
    def function(a):
        b = a[0]
        return (
            linalg.solve(a, b),
            linalg.solve(a, a, assume_a="pos"),
            linalg.solve(a, b, True, assume_a="sym"),
            linalg.solve_triangular(a, b, "C", lower=True),
            linalg.solve_triangular(a, a, unit_diagonal=True),
            linalg.cholesky(a),
            linalg.cho_solve(linalg.cho_factor(a, True), b),
            linalg.inv(a),
        )

    check(function, a, ulps=200)
    check(lambda a: linalg.expm(a), a)


def test_expm_scales_each_matrix_by_what_it_needs():
    stack = np.array([[[1, 1e8], [0, -1]], [[0, 50], [-50, 0]], [[0, 0], [0, 0]]])
    check(lambda a: [*linalg.expm(a)], stack)


@pytest.mark.parametrize(
    ("error", "function"),
    [
        (ValueError, lambda a: linalg.inv(a * np.inf)),
        (ValueError, lambda a: linalg.cholesky(a[:3])),
        (np.linalg.LinAlgError, lambda a: linalg.cholesky(-a)),
        (np.linalg.LinAlgError, lambda a: linalg.solve_triangular(a * 0, a)),
        (ValueError, lambda a: signal.sosfilt(SECTIONS * a[0, 0], a)),
        (ValueError, lambda a: signal.convolve(a[:2], a[:, :2], "valid")),
        (RuntimeError, lambda a: ndimage.convolve(a, a, mode="other")),
    ],
)
def test_errors_are_scipys(error, function):
    for call in function, ox.jit(function, host_calls=False):
        with pytest.raises(error):
            call(MATRIX)


@pytest.mark.parametrize("dynamic", [slow_case(False), True])
def test_recursive_filters(dynamic):
    def function(x, rows):
        return (
            signal.lfilter(*BUTTERWORTH, x),
            signal.lfilter([1, 2.0], [2, 0.5, 0.1], rows, 0, zi=rows[:2]),
            signal.lfilter([1, 2.0, 3], 2, rows, zi=rows[:, :2]),
            signal.sosfilt(SECTIONS, x),
            signal.sosfilt(SECTIONS, rows, 0, zi=np.ones((3, 1, 1)) * rows[:2]),
        )

    check(function, SIGNAL, IMAGE, dynamic=dynamic)


@pytest.mark.parametrize("mode", with_slow(["full", "same", "valid"], "full valid"))
def test_convolutions(mode):
    def function(x, image):
        small = image[:2, :3]
        return (
            signal.convolve(x, x[:6], mode),
            signal.correlate(small, image, mode),
            signal.fftconvolve(x[:40], x, mode),
            signal.fftconvolve(image, image[:1, :4] + 1j, mode, axes=1),
            signal.convolve2d(image, small, mode, "symm"),
            signal.correlate2d(image, small, mode, fillvalue=2),
        )

    check(function, SIGNAL, IMAGE)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: signal.stft(x, 8000, nperseg=64),
        lambda x: signal.stft(x.astype("f4").reshape(2, -1), nperseg=32, noverlap=8, nfft=64, boundary=None),
        lambda x: signal.filtfilt(*BUTTERWORTH, x),
        slow_case(lambda x: signal.sosfiltfilt(SECTIONS, x)),
    ],
)
def test_scipys_own_python_traces(function):
    check(function, SIGNAL)


@pytest.mark.parametrize("mode", with_slow(["reflect", "constant", "mirror"], "reflect mirror"))
def test_image_filters(mode):
    def function(image):
        weights = np.arange(12.0).reshape(3, 4) / 70
        return (
            ndimage.gaussian_filter(image, (1, 0.6), mode=mode),
            ndimage.uniform_filter(image, (3, 18), mode=mode),
            ndimage.convolve(image, weights, mode=mode, cval=2, origin=(1, -1)),
            ndimage.maximum_filter(image, 2),
        )

    check(function, BYTES if mode == "reflect" else IMAGE, dynamic=mode == "mirror")


@pytest.mark.parametrize(
    ("order", "mode", "grid_mode"),
    [
        (0, "nearest", True),
        (1, "constant", False),
        (3, "constant", False),
        slow_case(3, "reflect", True),
        slow_case(4, "nearest", True),
    ],
)
def test_zoom(order, mode, grid_mode):
    def function(image):
        return ndimage.zoom(image, (1.5, 0.75), order=order, mode=mode, grid_mode=grid_mode)

    check(function, BYTES if order == 1 else IMAGE, dynamic=order == 1)


@pytest.mark.parametrize("type", [1, 2, 3, 4])
def test_cosine_and_sine_transforms(type):
    def function(x, image):
        return (
            fft.dct(x, type, 700, norm="ortho"),
            fft.idst(image, type, axis=0),
            fft.dstn(image, type, norm="ortho"),
            fftpack.dct(image, type),
            fftpack.idct(image.astype("f4"), type, 5),
        )

    check(function, SIGNAL, IMAGE)


def test_distances():
    metrics = "euclidean cityblock correlation hamming canberra braycurtis".split()
    check(lambda x: [distance.cdist(x, x[:4] + 1, metric) for metric in metrics], IMAGE)
    check(lambda x: distance.cdist(x, x[:4], "minkowski", p=3), IMAGE)


@slow
def test_special_functions():
    check(lambda x: (special.psi(x), special.lambertw(abs(x)).real, special.logsumexp(x)), SIGNAL)


CONTINUOUS = {
    "norm": (), "lognorm": (0.7,), "expon": (), "gamma": (2.5,), "beta": (2.0, 3.0), "t": (4.0,),
    "chi2": (3.0,), "f": (5.0, 7.0), "uniform": (), "laplace": (), "logistic": (), "cauchy": (),
    "weibull_min": (1.5,), "pareto": (2.0,), "rayleigh": (), "gumbel_r": (),
}  # fmt: skip


@pytest.mark.parametrize("name", with_slow(CONTINUOUS, "beta t chi2 f"))
def test_continuous_distributions(name):
    def function(x, scale, *shapes):
        model = getattr(stats, name)
        return [
            method(x, *shapes, loc=-0.1, scale=scale)
            for method in (model.pdf, model.logpdf, model.cdf, model.sf)
        ]

    check(function, POINTS, np.array([[2.0], [-1]]), *map(np.float64, CONTINUOUS[name]))


@pytest.mark.parametrize(
    ("name", "shapes"), [("poisson", (2.5,)), slow_case("binom", (7, 0.3)), slow_case("nbinom", (3, 0.4))]
)
def test_discrete_distributions(name, shapes):
    def function(k, *shapes):
        model = getattr(stats, name)(*shapes)
        return model.pmf(k), model.logpmf(k), model.cdf(k), model.sf(k)

    check(function, np.delete(POINTS, -2), *map(np.asarray, shapes))


def test_quantiles_and_moments_of_distributions():
    def function(q, a):
        return (
            stats.norm.ppf(q, 1, a),
            stats.norm(2).isf(q),
            stats.gamma.stats(a, 1, moments="mvsk"),
            stats.beta.std(a, 2),
        )

    check(function, POINTS, np.float64(3))


@pytest.mark.parametrize("nan_policy", ["propagate", "omit"])
def test_sample_moments(nan_policy):
    def function(x):
        options = {"nan_policy": nan_policy}
        return (
            stats.skew(x, bias=False, **options),
            stats.kurtosis(x, 1, **options),
            stats.moment(x, [1, 3], **options),
            stats.zscore(x, ddof=1, **options),
            stats.sem(x, None, **options),
            stats.variation(x, keepdims=True, **options),
        )

    check(function, np.where(IMAGE > 2, np.nan, IMAGE))


def test_scipys_own_size_of_an_array_is_a_number_when_values_decide_it():
    from scipy._lib._array_api import xp_size

    def halvings(x):
        count = 0
        while xp_size(x):
            x, count = x[x > 1] / 2, count + 1
        return count

    x = np.array([1.0, 40.0, 3.0])
    assert ox.jit(halvings)(x) == ox.load_model(ox.export(halvings, x))(x) == halvings(x) == 7
