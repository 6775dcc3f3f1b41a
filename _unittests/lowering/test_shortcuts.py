"""The faster forms that large arrays get in a model give the same answers."""

import numpy as np
import pytest
from support.exports import export_like, hold_export
from support.paths import assert_same, run_model

RANDOM = np.random.default_rng(0)
SPECIAL = [np.nan, np.inf, -np.inf, 0, -0.0, 1, -2]


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1", "i8", "u8"])
def test_choosing_without_branches(dtype):
    def choices(x, y):
        small = (x > 0).astype(x.dtype)
        return (
            np.where(x > y, x, y),
            np.where(x < 1, y[0], 3),
            np.where(y < 1, 0, x),
            np.where(y < 1, small, 0),
        )

    x, y = RANDOM.choice(SPECIAL if dtype[0] == "f" else [0, 1, -128, 127], (2, 30, 4)).astype(dtype)
    assert "Where" not in hold_export(lambda x, y: np.where(x > y, x, y), x, y, named=[0])
    hold_export(choices, x, y, named=[0])


@pytest.mark.parametrize("fillings", [[1, 2], [np.inf, -np.inf], [np.nan, 5]])
def test_looking_for_nan_once(fillings):
    def extremes(x):
        filled = np.where(np.isnan(x), 0.5, x)
        return x.max(1), x.min(0), x.argmax(1), x.argmin(1), x.argmax(0), filled, filled.max(1)

    x = RANDOM.integers(0, 300, (5, 1000)).astype("f4")
    x[1, [700, 30]] = fillings
    hold_export(extremes, x, named=[0])


def test_a_squared_magnitude_needs_no_root():
    def power(x, y):
        return np.hypot(x, y) ** 2

    for values in SPECIAL, [3, 4, 1e-30, 1e30]:
        x, y = np.meshgrid(*[np.float32(values)] * 2)
        assert "Sqrt" not in hold_export(power, x, y, ulps=2)


def test_channels_are_moved_first():
    mean = np.float32([0.4, 0.5, 0.6])
    pixels = RANDOM.integers(0, 256, (2, 5, 6, 3), "u1")
    operators = hold_export(
        lambda x: ((x.astype("f4") / 255 - mean) / mean).transpose(0, 3, 1, 2), pixels, named=[0]
    )
    assert operators == ["Transpose", "Cast", "Div", "Sub", "Div"]
    assert "Expand" in hold_export(lambda x: x - mean, pixels, named=[1, 2])


def test_columns():
    x, y = RANDOM.normal(size=(2, 9, 4))
    operators = hold_export(lambda x, y: [x[:, i] - y[:, i] for i in range(4)], x, y, named=[0])
    assert operators.count("Sub") == 1
    hold_export(lambda x, y: (x[:, 1] * y[:, 2], x[1:, 0] + y[:-1, 0], x[:, :1] / y[:, 0]), x, y, named=[0])


@pytest.mark.parametrize("shape", [(3, 128), (3, 4096), (3, 1031), (4096, 3), (16, 96, 5)])
def test_float32_sums_are_as_accurate_as_numpys(shape):
    def sums(x):
        axis = int(np.argmax(shape))
        return x.sum(axis), (x * x).sum(axis), abs(x - 1).sum(axis, keepdims=True), x.sum()

    for x in np.full(shape, 0.1, "f4"), RANDOM.random(shape, "f4"):
        exact = [total.astype("f4") for total in sums(x.astype("f8"))]
        assert_same(run_model(export_like(sums, x), x), exact, 4)


def test_a_sum_of_short_rows_stays_float32():
    assert "Cast" not in hold_export(lambda x: x.sum(1), RANDOM.random((4, 512), "f4"), named=[0], ulps=4)


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_searching_a_constant_table(side, dtype):
    tables = (
        np.linspace(-3, 3, 50),
        np.sort(RANDOM.normal(size=99)).round(1),
        np.logspace(-9, 9, 20),
        SPECIAL[:4][::-1],
    )
    for table, most in zip(tables, [12, 60, 60, 30]):
        table = np.sort(np.array(table, dtype))
        x = np.r_[table, np.nextafter(table, 99), np.nextafter(table, -99), SPECIAL].astype(dtype)
        assert len(hold_export(lambda x, table=table: np.searchsorted(table, x, side), x)) <= most


def test_a_sine_and_a_cosine_share_their_work():
    for x in np.array([0, -0.0, np.pi, -2, 1e5]), np.array([-0.0, -1e22, 1e300, np.inf, np.nan, 3]):
        assert hold_export(lambda x: (np.sin(x), np.cos(x)), x, ulps=4).count("If") == 1
    assert "If" not in hold_export(lambda x: np.sin(x / 255.0), np.arange(9, dtype="u1"), ulps=4)
    hold_export(lambda x: (np.sin(x), np.tan(x), np.cos(x), np.arcsin(x), np.arctan(x)), np.array([0, -0.0]))


def test_many_columns_and_long_filters():
    x, taps = RANDOM.normal(size=(60, 20)), RANDOM.normal(size=(7, 6))
    assert "Gather" not in hold_export(lambda x, i: x[:, i], x, RANDOM.integers(-20, 20, 11), named=[0])

    def filtered(x):
        windows = np.lib.stride_tricks.sliding_window_view
        return windows(x[:, 0], 42)[::-2] @ taps.ravel(), np.einsum(
            "ijkl,kl->ij", windows(x, (7, 6))[::2], taps
        )

    assert hold_export(filtered, x, named=[0], ulps=16, scaled=True).count("Loop") == 2


@pytest.mark.parametrize("length", [33, 35, 64, 127, 400, 402, 2048])
def test_frames_are_transformed_by_two_products(length):
    def spectrum(frames):
        terms = np.fft.rfft(frames)
        return np.stack([terms.real, terms.imag])

    for frames in (
        RANDOM.normal(size=(3, length)),
        np.ones((0, length), "f4"),
        RANDOM.random((1, length), "f4"),
    ):
        assert hold_export(spectrum, frames, named=[0], ulps=8, scaled=True).count("MatMul") <= 2
