"""Our conversions of estimators, each held against the estimator."""

import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from sklearn import (
    base,
    calibration,
    cluster,
    compose,
    decomposition,
    ensemble,
    gaussian_process,
    impute,
    linear_model,
    model_selection,
    multiclass,
    neighbors,
    pipeline,
    preprocessing,
    svm,
    tree,
)
from support.frames import assert_alike

import onnx_array as ox

pytestmark = pytest.mark.filterwarnings("ignore")

RANDOM = np.random.default_rng(0)
X, NEW = RANDOM.normal(size=(2, 90, 4)) * [1, 2, 3, 4] + 1
VALUES = X @ [1, -2, 0.5, 0] + RANDOM.normal(size=90)
WORDS = np.array(["low", "middling", "très haut"])[np.digitize(VALUES, [-3, 2])]
IS_HIGH = VALUES > 0
GAPS, NEW_GAPS = (np.where(RANDOM.random(x.shape) < 0.15, np.nan, x) for x in (X, NEW))
CLASSIFY = "predict predict_proba decision_function"


def check(estimator, methods, x, is_jitted=False):
    for name in methods.split():
        method = getattr(estimator, name)
        expected = method(x)
        if is_jitted:
            assert_alike(ox.jit(method)(x), expected, 1e-10)
            continue
        example = ox.Spec(("n", x.shape[1]), x.dtype) if isinstance(x, np.ndarray) else x[:5]
        got = ox.load_model(ox.export(method, example))(x)
        expected = expected.toarray() if scipy.sparse.issparse(expected) else expected
        is_text = isinstance(expected, np.ndarray) and expected.dtype.kind == "U"
        assert_alike(got, expected.astype(object) if is_text else expected, 1e-10)


def at_thresholds(estimator):
    """Return rows with a feature at each threshold, and at the float64s and float32s beside it."""
    if hasattr(estimator, "_predictors"):
        nodes = np.concatenate([each.nodes for stage in estimator._predictors for each in stage])
        splits = zip(nodes["feature_idx"], nodes["num_threshold"])
    else:
        members = getattr(estimator, "estimators_", [estimator])
        trees = [each.tree_ for each in (members.flat if isinstance(members, np.ndarray) else members)]
        splits = (split for each in trees for split in zip(each.feature, each.threshold))
    rows = []
    for feature, threshold in (split for split in splits if split[0] >= 0 and abs(split[1]) < 1e30):
        for near in (np.float64(threshold), np.float32(threshold)):
            for value in (near, np.nextafter(near, near + 1), np.nextafter(near, near - 1)):
                rows += [
                    np.where(np.arange(4) == feature, value, row) for row in X[RANDOM.integers(90, size=4)]
                ]
    return np.array(rows)


def name_of(value):
    return type(value).__name__ if isinstance(value, base.BaseEstimator) else ""


TREES = [
    (tree.DecisionTreeClassifier(), GAPS, WORDS, "predict predict_proba apply"),
    (tree.ExtraTreeRegressor(), GAPS, np.c_[VALUES, -VALUES], "predict"),
    (ensemble.RandomForestClassifier(6, max_depth=3), GAPS, WORDS, "predict predict_proba"),
    (ensemble.RandomForestClassifier(4), X, np.c_[IS_HIGH, VALUES > 2] + 0, "predict"),
    (ensemble.ExtraTreesRegressor(4), GAPS, VALUES, "predict"),
    (ensemble.GradientBoostingClassifier(n_estimators=3), X, WORDS, CLASSIFY),
    (ensemble.GradientBoostingClassifier(n_estimators=3, loss="exponential"), X, IS_HIGH, CLASSIFY),
    (ensemble.GradientBoostingRegressor(n_estimators=3, loss="huber"), X, VALUES, "predict"),
    (ensemble.HistGradientBoostingClassifier(max_iter=3), GAPS, WORDS, "predict predict_proba"),
    (ensemble.HistGradientBoostingRegressor(max_iter=3, loss="poisson"), GAPS, abs(VALUES), "predict"),
    (ensemble.IsolationForest(n_estimators=3, max_features=3), GAPS, None, "predict decision_function"),
    (ensemble.AdaBoostClassifier(n_estimators=4), X, WORDS, CLASSIFY),
    (ensemble.AdaBoostRegressor(n_estimators=4), X, VALUES, "predict"),
    (ensemble.BaggingClassifier(n_estimators=3, max_samples=5), X, WORDS, "predict predict_proba"),
    (ensemble.RandomTreesEmbedding(3, max_depth=2), X, None, "transform"),
]


@pytest.mark.parametrize(("estimator", "x", "y", "methods"), TREES, ids=name_of)
def test_trees_at_their_thresholds_and_at_nan(estimator, x, y, methods):
    estimator.set_params(random_state=0).fit(x, y)
    check(estimator, methods, np.r_[at_thresholds(estimator), NEW_GAPS if x is GAPS else NEW])


def test_a_tree_that_is_one_leaf():
    check(tree.DecisionTreeRegressor(min_samples_leaf=99).fit(X, VALUES), "predict", NEW_GAPS)


STUMP = tree.DecisionTreeClassifier(max_depth=2, random_state=0)
OTHERS = [
    (svm.SVC(probability=True, random_state=0), X, WORDS, CLASSIFY),
    (svm.SVC(kernel="poly", probability=True, random_state=0), X, IS_HIGH, CLASSIFY),
    (svm.NuSVC(kernel="sigmoid", decision_function_shape="ovo"), X, WORDS, "predict decision_function"),
    (svm.SVR(kernel="linear"), X, VALUES, "predict"),
    (svm.OneClassSVM(), X, None, "predict score_samples"),
    (cluster.KMeans(3, random_state=0), X, None, "predict transform"),
    (cluster.BisectingKMeans(4, random_state=0), X, None, "predict"),
    (neighbors.KNeighborsClassifier(weights="distance", p=1), X, WORDS, "predict predict_proba"),
    (neighbors.KNeighborsRegressor(metric="cosine"), X, VALUES, "predict"),
    (neighbors.RadiusNeighborsClassifier(2, outlier_label="most_frequent"), X, WORDS, "predict"),
    (neighbors.RadiusNeighborsRegressor(3, weights="distance"), X, VALUES, "predict"),
    (impute.SimpleImputer(strategy="median", add_indicator=True), GAPS, None, "transform"),
    (impute.KNNImputer(weights="distance"), GAPS, None, "transform"),
    (preprocessing.KBinsDiscretizer(3), X, None, "transform"),
    (preprocessing.PowerTransformer(), GAPS, None, "transform"),
    (preprocessing.SplineTransformer(extrapolation="linear"), X, None, "transform"),
    (preprocessing.SplineTransformer(extrapolation="periodic"), X, None, "transform"),
    (calibration.CalibratedClassifierCV(STUMP, method="isotonic", cv=2), X, WORDS, "predict_proba"),
    (model_selection.GridSearchCV(svm.SVC(), {"C": [1, 2]}, cv=2), X, WORDS, "predict"),
    (multiclass.OneVsRestClassifier(svm.SVC()), X, WORDS, "predict"),
    (ensemble.VotingClassifier([("a", STUMP), ("b", linear_model.RidgeClassifier())]), X, WORDS, "predict"),
    (ensemble.StackingClassifier([("a", svm.SVC()), ("b", STUMP)], cv=2), X, WORDS, "predict"),
    (compose.TransformedTargetRegressor(svm.SVR(), func=np.cbrt, inverse_func=np.sinh), X, VALUES, "predict"),
]


@pytest.mark.parametrize(("estimator", "x", "y", "methods"), OTHERS, ids=name_of)
def test_in_float64(estimator, x, y, methods):
    check(estimator.fit(x, y), methods, NEW_GAPS if x is GAPS else NEW)


def test_a_tie_among_neighbours_fails_only_where_it_matters():
    points, row = np.array([[0.0], [1], [2], [-2]]), np.zeros((1, 1))
    for labels, name in (("aabb", "predict_proba"), ("aaab", "predict")):
        check(neighbors.KNeighborsClassifier(3).fit(points, list(labels)), name, row)
    with pytest.raises(ValueError, match="which of several equally near points"):
        check(neighbors.KNeighborsClassifier(3).fit(points, list("abab")), "predict", row)


def table(rows, towns):
    random = np.random.default_rng(rows)
    return pd.DataFrame(
        {
            "town": random.choice(np.array([*towns, None], object), rows),
            "grade": pd.Categorical(random.choice([f"g{at}" for at in range(70)], rows)),
            "rooms": pd.array(random.choice([1, 2, 3, None], rows), "Int64"),
            "area": np.where(random.random(rows) < 0.1, np.nan, random.random(rows)),
            "note": "unused",
        },
        index=np.arange(rows)[::-1],
    )


TRAIN, TEST = table(600, ["Oslo", "東京", "", "Oslo", "nan"]), table(50, ["Oslo", "東京", "unseen", "nan"])
TARGET = np.where((TRAIN.grade.cat.codes % 3 == 0) ^ (TRAIN.town == "Oslo"), "yes", "no")
ONE_HOT, ORDINAL = preprocessing.OneHotEncoder, preprocessing.OrdinalEncoder
ENCODERS = [
    ONE_HOT(handle_unknown="ignore"),
    ONE_HOT(handle_unknown="infrequent_if_exist", max_categories=3, drop="first", sparse_output=False),
    ORDINAL(handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-2),
    ORDINAL(handle_unknown="use_encoded_value", unknown_value=np.nan, max_categories=3),
    preprocessing.TargetEncoder(),
]


@pytest.mark.parametrize("encoder", ENCODERS, ids=name_of)
def test_encoders_on_unseen_and_missing_categories(encoder):
    names = ["town", "grade", "rooms"]
    encoder.fit(TRAIN[names], TARGET)
    check(encoder, "transform", TEST[names])
    check(encoder, "transform", TEST[names], is_jitted=True)


def test_an_unseen_category_fails_where_the_encoder_does():
    with pytest.raises(ValueError, match="unknown category in the column 'town'"):
        ox.jit(ONE_HOT().fit(TRAIN[["town"]]).transform)(TEST[["town"]])


def test_boosting_on_categories():
    train, test = (x.astype({"town": "category"}).drop(columns="note") for x in (TRAIN, TEST))
    booster = ensemble.HistGradientBoostingClassifier(max_iter=5, min_samples_leaf=3).fit(train, TARGET)
    check(booster, "predict decision_function", test)
    check(booster, "decision_function", train)


class Density(base.TransformerMixin, base.BaseEstimator):
    def fit(self, X, y=None):
        self.most_ = 0.9
        return self

    def transform(self, X):
        return X.assign(area=X["rooms"].astype(float) / X["area"].clip(upper=self.most_))


def columns():
    filling = impute.SimpleImputer(strategy="constant", fill_value="?")
    words = pipeline.make_pipeline(filling, ONE_HOT(handle_unknown="ignore", sparse_output=False))
    numbers = pipeline.make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler())
    logarithm = preprocessing.FunctionTransformer(np.log1p, feature_names_out="one-to-one")
    return compose.make_column_transformer(
        (words, ["town"]), (numbers, ["rooms", "area"]), (logarithm, ["area"])
    )


@pytest.mark.parametrize("is_jitted", [False, True])
def test_a_pipeline_on_named_columns_in_any_order(is_jitted):
    fitted = pipeline.make_pipeline(Density(), columns(), ensemble.RandomForestClassifier(3)).fit(
        TRAIN, TARGET
    )
    check(fitted, "predict predict_proba", TEST.iloc[:, ::-1], is_jitted)
    with pytest.raises(KeyError, match="no column 'town'"):
        ox.jit(fitted.predict)(TEST.rename(columns={"town": "Town"}))


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_set_output(library):
    train, test = (x if library == "pandas" else pl.from_pandas(x).fill_null("-") for x in (TRAIN, TEST))
    check(columns().set_output(transform=library).fit(train), "transform", test, is_jitted=True)


def test_a_sparse_result_feeds_the_next_step():
    encoder = compose.make_column_transformer((ONE_HOT(handle_unknown="ignore"), ["town", "grade"]))
    fitted = pipeline.make_pipeline(encoder, preprocessing.MaxAbsScaler(), svm.SVC()).fit(TRAIN, TARGET)
    check(fitted, "decision_function", TEST)
    check(fitted[:-1], "transform", TEST, is_jitted=True)


def test_columns_that_differ_from_those_of_the_fit_are_named():
    scaler = preprocessing.StandardScaler().fit(TRAIN[["area", "rooms"]])
    with pytest.raises(ValueError, match=r"lacks \['rooms'\]"):
        ox.jit(scaler.transform)(TEST[["area"]])
    with pytest.raises(TypeError, match="needs numbers, but the column 'rooms'"):
        ox.jit(scaler.transform)(TEST[["area"]].assign(rooms="three"))


@pytest.fixture
def skl2onnx():
    return pytest.importorskip("skl2onnx", exc_type=ImportError)  # 1.20 fails beside scikit-learn 1.10


def test_skl2onnx_converts_what_does_not_trace(skl2onnx):
    check(gaussian_process.GaussianProcessRegressor().fit(X, VALUES), "predict", NEW)


def test_a_conversion_that_does_not_match_is_refused(monkeypatch, skl2onnx):
    fitted, other = (
        gaussian_process.GaussianProcessRegressor().fit(X, y) for y in (VALUES, VALUES * (1 + 1e-7))
    )
    convert = skl2onnx.to_onnx
    monkeypatch.setattr(skl2onnx, "to_onnx", lambda _, *args, **kwargs: convert(other, *args, **kwargs))
    with pytest.raises(ox.TracingError, match="does not give its answers"):
        ox.export(fitted.predict, X)
    monkeypatch.setitem(sys.modules, "skl2onnx", None)
    with pytest.raises(ox.TracingError, match=r"onnx-array\[sklearn\]"):
        ox.export(fitted.predict, X)


def test_what_nothing_converts_is_refused_by_name():
    with pytest.raises(ox.TracingError, match=r"NMF.transform cannot be traced.*test_conversions\.py"):
        ox.export(decomposition.NMF(2, max_iter=5).fit(abs(X)).transform, abs(X))
