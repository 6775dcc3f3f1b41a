"""Operations on columns of every dtype, held against pandas and Polars."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support.frames import assert_alike

import onnx_array as ox

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def pandas_table(has_gaps):
    def column(values, dtype):
        return pd.Series(
            [values[0] if value is None and not has_gaps else value for value in values], dtype=dtype
        )

    numbers, words = [1, 0, None, -3, 2], ["a", "", None, "東", "b"]
    dates = column(
        ["2020-02-29T13:00", "1969-12-31T23:59", None, "2024-12-31T00:00", "2001-01-01T01:01"], "M8[us]"
    )
    kinds = {
        "real": "f8",
        "single": "f4",
        "nullable": "Int64",
        "nullable_real": "Float64",
        "arrow": "int64[pyarrow]",
    }
    columns = {name: column(numbers, dtype) for name, dtype in kinds.items()}
    kinds = {"text": "str", "object": object, "string": "string", "arrow_text": pd.ArrowDtype(pa.string())}
    columns |= {name: column(words, dtype) for name, dtype in (kinds | {"category": "category"}).items()}
    columns |= {"integer": [1, 0, 5, -3, 2], "flag": column([True, False, None, True, False], "boolean")}
    columns |= {"date": dates, "utc": dates.dt.tz_localize("UTC"), "span": dates - dates[0]}
    return pd.DataFrame(columns).set_axis([5, 3, 3, 9, 1])


NUMBERS, WORDS = "real single nullable nullable_real integer", "text object string arrow_text category"
PANDAS = {
    "arithmetic": (
        NUMBERS,
        lambda s, df: (2.5 - s, s * df.real, s / s, 7 // s, s % 2, s**2, -abs(s), np.sqrt(s)),
    ),
    "comparison": (
        NUMBERS + " arrow",
        lambda s, df: (s == 1, s != df.real, s.between(0, 1), (s > 0) & df.flag),
    ),
    "filling": (
        NUMBERS,
        lambda s, df: (s.fillna(0), s.where(df.flag), s.mask(s > 0, df.integer), s.clip(2, -1)),
    ),
    "widening": (
        "integer single",
        lambda s, df: (s.clip(0.5), s.where(s < 9, 0.1), s.where(s > 0, df.real / 3)),
    ),
    "statistics": (
        "real integer nullable",
        lambda s, df: ((s - s.mean()) / s.std(), s + np.std(s), s - s.max()),
    ),
    "lookup": (NUMBERS, lambda s, df: (s.isin([1, 2.0]), s.map({1: 10, 0: 20, -3: 30, 2: 40, 5: 50}))),
    "arrays": (
        NUMBERS + " arrow text category",
        lambda s, df: (s.to_numpy(), s.isna(), s.notna().astype(int)),
    ),
    "words": (
        WORDS,
        lambda s, df: (s == "a", s != df.text, s.isin(["", None]), s.fillna("b"), s.where(df.flag)),
    ),
    "mapping": (WORDS, lambda s, df: (s.map({"a": 1, "": 2, "b": 2, "東": 4}), s.map({"a": "x"}))),
    "joining": (
        "text string",
        lambda s, df: (s + "-" + s, s < "b", s.astype(pd.CategoricalDtype(["b"])).cat.codes),
    ),
    "logic": ("flag", lambda s, df: (s | (df.real > 0), s & False, ~s, s.fillna(False).astype(bool))),
    "fields": (
        "date utc",
        lambda s, df: (s.dt.year, s.dt.month, s.dt.day, s.dt.weekday, s.dt.hour, s + df.span),
    ),
    "dates": (
        "date",
        lambda s, df: (s > "2010-01-01", (s - s.min()).dt.days, s.fillna(pd.Timestamp("2000"))),
    ),
    "spans": (
        "span",
        lambda s, df: (s / pd.Timedelta(hours=1), s // pd.Timedelta(days=1), s.dt.total_seconds()),
    ),
}
POLARS = {
    "arithmetic": (
        NUMBERS,
        lambda s, df: (2.5 - s, s * df["real"], s / s, s**2, -abs(s), np.sqrt(s), s.log1p()),
    ),
    "ufuncs": ("nullable integer", lambda s, df: (np.floor_divide(7, s), np.remainder(df["integer"], s))),
    "division": ("nullable", lambda s, df: (7 // s, s % 2, s.cast(pl.Int8), s.clip(0, 1), s.is_in([1, 2]))),
    "nan": ("real", lambda s, df: (s / s > 5, s / s == s / s, (s / s).fill_nan(None), s.fill_null(s.mean()))),
    "arrays": (NUMBERS + " text date", lambda s, df: (s.to_numpy(), s.is_null(), s.zip_with(df["flag"], s))),
    "words": (
        "text category",
        lambda s, df: (s == "a", s.is_in(["", "b"]), s.replace_strict({"a": 1}, default=0)),
    ),
    "logic": ("flag", lambda s, df: (s | (df["real"] > 0), s & False, ~s, s.fill_null(False))),
    "fields": (
        "date utc",
        lambda s, df: (s.dt.year(), s.dt.day(), s.dt.weekday(), s + datetime.timedelta(1)),
    ),
    "expressions": (
        "real nullable",
        lambda s, df: df.select(
            pl.col(s.name, "integer") * 2,
            kind=pl.when(pl.col(s.name) > 0).then(pl.lit("up")).when("flag").then("text"),
            scaled=(pl.col(s.name) - pl.col(s.name).min()).fill_null(0).clip(0, 3) ** 2,
            day=pl.col("date").dt.weekday(),
            is_known=pl.col("text").is_in(["a"]) | pl.col("span").is_null(),
        ),
    ),
}


def check(case, convert):
    names, program = case

    def function(df):
        return [program(df[name], df) for name in names.split()]

    jitted = ox.jit(function)
    with ox.config(fusion=False):
        for table in map(convert, map(pandas_table, (True, False))):
            assert_alike(jitted(table), function(table), 1e-6)


@pytest.mark.parametrize("name", PANDAS)
def test_pandas(name):
    check(PANDAS[name], lambda table: table)


@pytest.mark.parametrize("name", POLARS)
def test_polars(name):
    def convert(table):
        frame = pl.from_pandas(table)  # which leaves NaT under a null, where Polars 1.33 trips on it
        return pl.DataFrame(frame.to_dict(as_series=False), frame.schema)

    check(POLARS[name], convert)


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (lambda df: df.groupby("text"), "DataFrame.groupby"),
        (lambda df: df.real.shift(), "Series.shift"),
        (lambda df: df.text.str.lower(), "Series.str"),
        (lambda df: df.date.dt.is_leap_year, "dt.is_leap_year"),
        (lambda df: df.real.fillna(0, limit=1), "fillna with limit="),
        (lambda df: df.real.map(abs), "map with a"),
        (lambda df: df[df.real > 0], "selecting rows"),
        (lambda df: np.cumsum(df.real), "numpy.cumsum"),
        (lambda df: df.real + pd.Series([1.0]), "aligning"),
        (lambda df: df.to_numpy(), "array of objects"),
        (lambda df: df.text.astype("category"), "astype"),
    ],
)
def test_the_rest_is_refused_by_name(function, name):
    with pytest.raises(ox.TracingError, match=rf"{name}.*not supported.*test_series\.py"):
        ox.jit(function)(pandas_table(True))


def test_values_that_cannot_cross_name_their_column():
    def read(df):
        return df["x"] == df["x"]

    for table, error in [
        (pd.DataFrame({"x": [True, None]}), "bool objects"),
        (pd.DataFrame({"x": pd.array([2**60 + 1, None], "Int64")}), "beyond 2"),
        (pl.DataFrame({"x": [np.nan, None]}), "NaN"),
        (pl.DataFrame({"x": [[1], [2]]}), "List"),
    ]:
        with pytest.raises((TypeError, ValueError), match=f"column 'x'.*{error}"):
            ox.jit(read)(table)
