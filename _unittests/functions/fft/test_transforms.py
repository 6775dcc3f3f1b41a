"""`ox.fft` against `numpy.fft`."""

import numpy as np
import pytest
from support.paths import assert_same, check, run_model

import onnx_array as ox

TOLERANCE = {"ulps": 8, "scaled": True}
ONE_AXIS = ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"]
FIXED = ("eager", "onnx")


def signal(shape, dtype="c16"):
    real, imag = np.random.default_rng(0).normal(size=(2, *shape))
    return (real + 1j * imag if np.dtype(dtype).kind == "c" else real * 10).astype(dtype)


def input_for(name, shape):
    return signal(shape, "f8" if name.startswith(("rfft", "ihfft")) else "c16")


def error_in_eps(got, x):
    """The relative error in the 2-norm, against a transform in extended precision."""
    exact = np.fft.fft(x.astype(np.clongdouble))
    return np.linalg.norm(got - exact) / np.linalg.norm(exact) / np.finfo(x.dtype).eps


@pytest.fixture(scope="module")
def of_any_length():
    model = ox.export(ox.fft.fft, ox.Spec(("batch", "n"), "c16"))
    return lambda x: run_model(model, x)[0].view("c16")[..., 0]


@pytest.mark.parametrize("dtype", ["c8", "c16"])
@pytest.mark.parametrize("length", [1, 2, 31, 127, 131, 262, 1000, 4096, 10007])
def test_a_fixed_length_is_accurate(length, dtype):
    x = signal((2, length), dtype)
    assert error_in_eps(np.asarray(ox.fft.fft(x)), x) < 4


@pytest.mark.parametrize("length", [1, 2, 3, 6, 1000, 1024, 10007])
def test_one_model_is_accurate_at_every_length(of_any_length, length):
    x = signal((2, length))
    assert error_in_eps(of_any_length(x), x) < 12


def test_a_model_takes_an_empty_batch_and_refuses_an_empty_signal(of_any_length):
    assert of_any_length(signal((0, 6))).shape == (0, 6)
    assert of_any_length(signal((0, 8))).shape == (0, 8)
    with pytest.raises(Exception, match="Invalid number of FFT data points"):
        of_any_length(signal((2, 0)))


def test_every_path():
    check(lambda xp, x: xp.fft.irfft(xp.fft.rfft(x, axis=0) * 2, axis=0), signal((140, 2), "f8"), **TOLERANCE)


@pytest.mark.parametrize("name", ONE_AXIS)
def test_lengths_axes_and_norms(name):
    cases = [(None, -1, None), (3, 0, "ortho"), (12, 1, "forward"), (1, 2, "backward"), (9, -2, None)]

    def transforms(xp, x):
        return [getattr(xp.fft, name)(x, n=n, axis=axis, norm=norm) for n, axis, norm in cases]

    check(transforms, input_for(name, (4, 5, 6)), paths=FIXED, **TOLERANCE)


@pytest.mark.parametrize("name", [f"{kind}fft{rank}" for kind in ("", "i", "r", "ir") for rank in "2n"])
def test_several_axes(name):
    cases = [{}, {"axes": (2, 0), "norm": "ortho"}, {"s": (7, -1), "axes": (0, 1)}, {"axes": (1, 1)}]

    def transforms(xp, x):
        return [getattr(xp.fft, name)(x, **keywords) for keywords in cases]

    check(transforms, input_for(name, (4, 5, 6)), paths=["eager"], **TOLERANCE)


@pytest.mark.parametrize("dtype", ["?", "i1", "u8", "f2", "f4"])
def test_dtypes(dtype):
    x = abs(signal((4,), "f8")).astype(dtype)
    names = ["fft", "ifft", "rfft", "irfft"]
    check(lambda xp, x: [getattr(xp.fft, name)(x, 4) for name in names], x, paths=["eager"], **TOLERANCE)


def test_what_is_exact_in_numpy_is_exact():
    check(lambda xp, x: [xp.fft.fft(x), xp.fft.ifft(x)], np.array([1.0, 2, 3, 4]), paths=FIXED, ulps=0)
    assert not np.asarray(ox.fft.rfft(signal((262,), "f8"))).imag[[0, -1]].any()


def test_padding_an_empty_signal_and_an_empty_batch():
    check(lambda xp, x: [xp.fft.fft(x, 4), xp.fft.rfft(x, axis=0)], np.zeros((3, 0)), paths=FIXED)


@pytest.mark.parametrize("length", [5, 6])
def test_frequencies_and_shifts(length):
    def helpers(xp, x):
        n = x.shape[1]
        shifts = [xp.fft.fftshift(x), xp.fft.ifftshift(x), xp.fft.fftshift(x, axes=-1)]
        return [xp.fft.fftfreq(n, 0.3), xp.fft.rfftfreq(n), *shifts]

    check(helpers, signal((3, length), "f4"), paths=("eager", "symbolic", "onnx_symbolic"), ulps=0)
    assert ox.fft.fftfreq(length, dtype=ox.float32).dtype == np.float32


def test_numpy_calls_reach_tensors_and_out_is_filled():
    x, out = signal((6,)), ox.zeros(6, dtype="c16")
    assert np.fft.fft(ox.asarray(x), out=out) is out
    assert_same(out, np.fft.fft(x), **TOLERANCE)


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (ValueError, lambda fft, x: fft.fft(x, 0)),
        (ValueError, lambda fft, x: fft.fft(x, norm="unit")),
        (ValueError, lambda fft, x: fft.irfft(x[:1])),
        (ValueError, lambda fft, x: fft.fftn(x, s=(2, 2), axes=(0,))),
        (ValueError, lambda fft, x: fft.fftfreq(2.5)),
        (IndexError, lambda fft, x: fft.fft(x, axis=1)),
        (TypeError, lambda fft, x: fft.rfft(x)),
    ],
)
def test_errors_are_numpys(error, call):
    for fft in (np.fft, ox.fft):
        with pytest.raises(error):
            call(fft, signal((4,)))
