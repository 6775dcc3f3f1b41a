"""Tables as the arguments and results of jitted functions and of models."""

import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import polars as pl
import pytest
from support.frames import assert_alike

import onnx_array as ox

TABLE = pd.DataFrame(
    {
        "price": [10.0, np.nan, 30.0, 5.0],
        "count": [1, 2, 3, 4],
        "rooms": pd.array([1, None, 3, 2], "Int64"),
        "town": ["Oslo", None, "東京", ""],
        "sold": pd.to_datetime(["2020-01-31", None, "2021-06-01", "1969-12-31"]),
        "tags": [[1], [], [2], [3]],
    },
    index=pd.Index(list("wxyz"), name="key"),
)


def features(df):
    return df[["town"]].assign(
        total=df["price"].fillna(0) * df["count"],
        more=df.rooms + 1,
        size=np.where(df["count"] > 2, "large", "small"),
        due=df.sold + pd.Timedelta(days=30),
    )


def test_a_frame_comes_back_with_its_index_and_the_columns_that_were_not_read():
    def function(df):
        return features(df), df.drop(columns="town").rename(columns=str.upper), df.sold.dt.month

    jitted = ox.jit(function)
    for table in (TABLE, TABLE.iloc[::2, ::-1], TABLE.iloc[1:], TABLE[:0], TABLE.reset_index()):
        assert_alike(jitted(table), function(table))


def test_other_rows_do_not_compile_again():
    jitted = ox.jit(lambda df: df.price * 2, dynamic=True)
    for table in (TABLE, TABLE[:2], pd.concat([TABLE] * 3)):
        assert_alike(jitted(table), table.price * 2)
    assert jitted.cache_info().misses == 1
    assert [value.name for value in jitted.get_onnx().graph.input] == ["price"]


def test_whole_frames_of_numbers():
    means = TABLE[["price", "count"]].mean()

    def function(df):
        x = df[["price", "count"]]
        scaled = (x - x.mean()) / x.std()
        return (
            scaled,
            x - means,
            np.log1p(x).sum(axis=1),
            x.fillna(means).clip(2, 20).to_numpy(),
            x.where(x > 2, 0),
        )

    assert_alike(ox.jit(function)(TABLE), function(TABLE))


def test_changes_to_an_argument_reach_the_caller():
    def function(df):
        df["price"] *= 2
        df.loc[df["count"] > 2, "town"] = "far"
        df["first"] = df.pop("count") == 1
        return df

    got, expected = TABLE.copy(), TABLE.copy()
    assert ox.jit(function)(got) is got
    assert_alike(got, function(expected))
    ox.export(function, untouched := TABLE.drop(columns="tags"))
    assert_alike(untouched, TABLE.drop(columns="tags"))


@pytest.mark.filterwarnings("ignore")
def test_a_column_is_a_view_of_its_frame_only_before_pandas_3():
    def change(df):
        price, count = df["price"], df["count"]
        del df["rooms"]
        price += 1
        df.loc[df.price > 20, "count"] = 0
        return price, count, df.price, df.price.to_numpy(copy=True).__iadd__(1)

    ours, theirs = TABLE.copy(), TABLE.copy()
    assert_alike([ox.jit(change)(ours), ours], [change(theirs), theirs])
    if pd.__version__.startswith("2."):
        with pytest.raises(ValueError, match="read-only"):
            ox.jit(lambda df: df.price.values.__iadd__(1))(ours)


def test_series_are_combined_only_if_their_indexes_are_the_same():
    add = ox.jit(lambda a, b: a + b)
    assert_alike(add(TABLE.price, TABLE["count"]), TABLE.price + TABLE["count"])
    with pytest.raises(ox.TracingError, match="indexes or lengths differ"):
        add(TABLE.price, TABLE["count"][::-1])


def test_the_librarys_own_functions():
    def function(df):
        assert isinstance(df, pd.DataFrame)
        made = pd.DataFrame({"half": df.price / 2, "gap": pd.isna(df.town), "rank": np.arange(len(df))})
        year = pd.to_datetime(df.sold).dt.year
        return pd.concat([made, year, pd.Series(np.asarray(df["count"]), index=df.index, name="n")], axis=1)

    assert_alike(ox.jit(function)(TABLE), function(TABLE))
    assert_alike(ox.load_model(ox.export(function, TABLE))(TABLE[:3]), function(TABLE[:3]))


def test_each_column_that_is_read_is_an_input_with_one_named_size():
    model = ox.export(features, TABLE, dynamic_axes={"df": {0: "batch"}})
    onnx.checker.check_model(model, full_check=True)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    kinds = {"price": "double", "count": "int64", "rooms": "double", "town": "string", "sold": "int64"}
    assert [(x.name, x.type, x.shape) for x in session.get_inputs()] == [
        (name, f"tensor({kind})", ["batch"]) for name, kind in kinds.items()
    ]
    for table in (TABLE, TABLE.iloc[:1, ::-1]):
        assert_alike(ox.load_model(model)(table), features(table))
    assert_alike(ox.jit(ox.load_model(model))(TABLE), features(TABLE))


@pytest.mark.parametrize(
    ("table", "error", "message"),
    [
        (TABLE.drop(columns="price"), KeyError, "needs the column 'price'"),
        (TABLE.rename(columns={"town": "Town"}), KeyError, "needs the column 'town'"),
        (TABLE.astype({"count": float}), TypeError, "column 'count' has the dtype float64"),
        (TABLE.astype({"sold": str}), TypeError, "column 'sold' has the dtype (str|object)"),
        (TABLE.assign(sold=TABLE.sold.dt.tz_localize("UTC")), TypeError, "column 'sold'"),
        (TABLE.assign(count=TABLE.rooms), ValueError, "column 'count' has missing values"),
    ],
)
def test_a_wrong_column_is_named(table, error, message):
    with pytest.raises(error, match=message):
        ox.load_model(ox.export(features, TABLE))(table)


def test_a_model_serves_rows_with_missing_values_that_its_example_had_not():
    def function(df):
        return df.sold.dt.year + df.town.map({"Oslo": 1, "東京": 2, "": 3})

    assert_alike(ox.load_model(ox.export(function, TABLE.dropna()))(TABLE), function(TABLE))


def test_a_model_of_polars():
    def function(df):
        return df.select(
            "town", total=pl.col("price").fill_null(0) * pl.col("rooms"), year=pl.col("sold").dt.year()
        )

    table = pl.from_pandas(TABLE)
    assert_alike(ox.load_model(ox.export(function, table))(table[::-1]), function(table[::-1]))


def test_no_library_of_tables_is_imported_with_ours():
    code = "import sys, onnx_array; assert not {'narwhals', 'pandas', 'polars', 'sklearn'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_captured_table_keeps_its_labels_and_is_followed():
    rates, other = pd.Series({"Oslo": 2.0, "東京": 3.0}), TABLE.price[::-1]
    rate = ox.jit(lambda df: df.town.map(rates))
    for value in (2.0, 5.0):
        rates["Oslo"] = value
        assert_alike(rate(TABLE), TABLE.town.map(rates))

    def assign(df):
        df = df.copy()
        df["other"] = other
        return df

    for function in (
        lambda df: df.price + other,
        lambda df: other + df.price,
        lambda df: np.add(df.price, other),
        assign,
    ):
        with pytest.raises(ox.TracingError, match="aligning"):
            ox.jit(function)(TABLE)


def test_a_captured_expression():
    double = pl.col("count") * 2
    table = pl.from_pandas(TABLE)
    assert_alike(ox.jit(lambda df: df.with_columns(double))(table), table.with_columns(double))


def test_numpys_functions_treat_a_series_as_they_do_a_real_one():
    labels = np.array(["a", "b", "c", "d", "e"])

    def function(df):
        return (
            np.sum(df.price),
            np.nanmean(df.price),
            labels[df["count"]],
            np.column_stack([df.price, df.rooms]),
        )

    assert_alike(ox.jit(function)(TABLE), function(TABLE))
    with pytest.raises(ox.TracingError, match=r"numpy\.clip on a Series"):
        ox.jit(lambda df: np.clip(df.price.to_numpy(), 0, df["count"]))(TABLE)


@pytest.mark.parametrize("columns", [None, ("a", "b")])
def test_a_frame_made_of_a_matrix_can_be_returned(columns):
    def function(x):
        return pd.DataFrame(x * 2, columns=columns)

    jitted = ox.jit(function, host_calls=False)
    for rows in (3, 4, 5):
        x = np.arange(2.0 * rows).reshape(rows, 2)
        pd.testing.assert_frame_equal(jitted(x), function(x))
    assert len(ox.export(function, x).graph.output) == 1
    with pytest.raises(ox.TracingError, match="not supported"):
        ox.jit(lambda x: function(x).describe(), host_calls=False)(x)
