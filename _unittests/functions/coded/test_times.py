import itertools

import numpy as np
import pytest
from support.coded import check

import onnx_array as ox

RANDOM = np.random.default_rng(0)
EDGES = ["1970-01-01", "1969-12-31T23:59:59", "2000-02-29T12", "1900-03-01", "2100-02-28T23:59:59", "NaT"]
DATES = np.r_[np.array(EDGES, "M8[s]"), RANDOM.integers(-8e9, 8e9, 58).astype("M8[s]")]
SPANS = np.r_[np.array([0, "NaT", 7, -7, 1, 1], "m8[m]"), RANDOM.integers(-1e6, 1e6, 58).astype("m8[m]")]
FACTORS = np.r_[0, np.nan, np.inf, -2.5, RANDOM.normal(size=60) * 9]
COUNTS = np.r_[0, 3, 2, 2, 0, RANDOM.integers(-9, 9, 59)]

PROGRAMS = {
    "dates": lambda xp, d, t: (
        d + t,
        t + d,
        d - t,
        d - d[::-1],
        d + 1,
        d - np.datetime64("2020-01"),
        xp.diff(d),
    ),
    "spans": lambda xp, d, t: (
        -t,
        abs(t),
        t + t[::-1],
        t - np.timedelta64(1, "s"),
        xp.sign(t),
        xp.cumsum(t[::-1]),
    ),
    "ratios": lambda xp, d, t: (
        t / t[::-1],
        t // t[::-1],
        t % t[::-1],
        t / np.timedelta64(1, "h"),
        t[::-1] // t,
    ),
    "comparisons": lambda xp, d, t: (
        d < d[::-1],
        d == d,
        d != d,
        d >= np.datetime64("1970"),
        t <= 0,
        xp.isnat(t),
    ),
    "extremes": lambda xp, d, t: (
        xp.maximum(d, d[::-1]),
        xp.fmin(d, d[::-1]),
        xp.clip(d, d[0], d[2]),
        d.max(),
    ),
    "reductions": lambda xp, d, t: (
        d[6:].max(),
        d.min(),
        d.argmax(),
        d.argmin(),
        t[2:].sum(),
        t[2:].mean(),
        t.sum(),
    ),
    "order": lambda xp, d, t: (xp.sort(d), xp.searchsorted(xp.sort(d), d), xp.isin(d, d[2:9]), xp.unique(t)),
    "moving": lambda xp, d, t: (
        xp.where(t > 0, d, np.datetime64("NaT")),
        xp.concatenate([d, d.astype("M8[ms]")]),
    ),
    "numbers": lambda xp, d, t: (
        d.astype(np.int64),
        t.view("i8"),
        t.astype(float),
        d.astype("i8").astype("M8[h]"),
    ),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_numpys_answers(name):
    check(PROGRAMS[name], DATES, SPANS, paths=("eager", "jit", "exported"))


@pytest.mark.parametrize("numbers", [FACTORS, COUNTS], ids=["floats", "ints"])
def test_scaling_a_span(numbers):
    check(lambda xp, t, x: (t * x, x * t, t / x, t // x, t * 2, t / 2.5), SPANS, numbers)


@pytest.mark.parametrize("values", [DATES, SPANS], ids=["dates", "spans"])
def test_every_change_of_unit(values):
    dtypes = [f"{values.dtype.kind}8[{unit}]" for unit in ("Y", "3M", "M", "W", "D", "15m", "s", "us")]

    def program(xp, x):
        return [x.astype(a).astype(b) for a, b in itertools.permutations(dtypes, 2)]

    with ox.config(fusion=False):
        check(program, values, paths=("jit",))


def test_the_calendar_on_every_day_of_800_years():
    def fields(xp, d):
        months = d.astype("M8[M]")
        return d.astype("M8[Y]").astype(int) + 1970, months.astype(int) % 12 + 1, (d - months).astype(int) + 1

    days = np.arange("-0100", "0300", dtype="M8[D]"), np.arange("1800", "2200", dtype="M8[D]")
    for got, want in zip(ox.jit(fields, static_argnames="xp")(ox, np.r_[days]), fields(np, np.r_[days])):
        np.testing.assert_array_equal(got, want, strict=True)


def test_a_write_reaches_the_caller():
    def postpone(dates):
        dates[dates < np.datetime64("1970")] += np.timedelta64(1, "D")
        dates[0] = "2024-02-29"

    got, want = DATES.copy(), DATES.copy()
    ox.jit(postpone)(got), postpone(want)
    np.testing.assert_array_equal(got, want)


def test_a_model_holds_int64_and_names_the_unit():
    model = ox.export(
        lambda when: {"age": np.datetime64("2030-01-01T00:00") - when}, ox.Spec(("n",), "M8[D]")
    )
    assert [value.type.tensor_type.elem_type for value in (*model.graph.input, *model.graph.output)] == [7, 7]
    assert {entry.key: entry.value for entry in model.metadata_props} == {
        "onnx_array.dtype.when": "datetime64[D]",
        "onnx_array.dtype.age": "timedelta64[m]",
    }
    age = ox.load_model(model)
    assert age(np.array(["2029-12-31T00"], "M8[h]")).tolist() == [np.timedelta64(1, "D").item()]
    with pytest.raises(ValueError, match=r"input 'when'.*this unit cannot hold"):
        age(np.array(["2029-12-31T01"], "M8[h]"))
    check(lambda xp, d: age(d) * 2, DATES.astype("M8[D]"), paths=("jit", "exported"))


def test_complex_numbers_cross_a_model_as_pairs_or_as_they_are():
    z = np.array([1 + 2j, -1j])
    square = ox.load_model(ox.export(lambda z: z * z, z))
    np.testing.assert_array_equal(square(z), z * z, strict=True)
    np.testing.assert_array_equal(ox.jit(lambda z: square(z) + 1)(z), z * z + 1, strict=True)
    np.testing.assert_array_equal(square(np.array([[1.0, 2], [0, -1]])), [[-3, 4], [-1, 0]])


def test_what_numpy_refuses_is_refused():
    for function in (lambda d: d + d, lambda d: d * 2, np.sum, np.sqrt):
        with pytest.raises(TypeError, match=r"test_times\.py"):
            ox.jit(function)(DATES)
