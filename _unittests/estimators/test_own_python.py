"""Estimators whose own Python runs on tensors."""

import os
import pickle

import numpy as np
import onnx
import pytest
import sklearn
from sklearn import (
    decomposition,
    discriminant_analysis,
    kernel_approximation,
    linear_model,
    mixture,
    naive_bayes,
    neural_network,
    pipeline,
    preprocessing,
    svm,
)
from support.paths import assert_same, run_model
from support.versions import has

import onnx_array as ox

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(90, 4)) * [1, 2, 3, 4] + 1
NUMBERS = X @ [1, -2, 0.5, 0] + RANDOM.normal(size=90)
CLASSES = np.digitize(NUMBERS, [-3, 2])
WORDS = np.array(["low", "middling", "très haut"])[CLASSES]
BATCH = ox.Spec(("n", 4), np.float64)
CLASSIFY = "predict decision_function predict_proba predict_log_proba"
HAS_ARRAY_API_SINCE = {"PolynomialFeatures": "1.8", "Gaussian": "1.8", "Nystroem": "1.9"}

ESTIMATORS = [
    (preprocessing.StandardScaler(), None, "transform inverse_transform"),
    (preprocessing.MinMaxScaler(clip=True), None, "transform inverse_transform"),
    (preprocessing.MaxAbsScaler(), None, "transform inverse_transform"),
    (preprocessing.RobustScaler(), None, "transform inverse_transform"),
    *((preprocessing.Normalizer(norm), None, "transform") for norm in ("l1", "l2", "max")),
    (preprocessing.Binarizer(threshold=0.5), None, "transform"),
    (preprocessing.PolynomialFeatures(3), None, "transform"),
    (preprocessing.PolynomialFeatures(interaction_only=True, include_bias=False), None, "transform"),
    (preprocessing.FunctionTransformer(np.tanh), None, "transform"),
    (
        preprocessing.FunctionTransformer(lambda x: np.c_[x, np.ones(len(x))], validate=True),
        None,
        "transform",
    ),
    (decomposition.PCA(2, whiten=True), None, "transform"),
    (linear_model.Ridge(), NUMBERS, "predict"),
    (linear_model.LinearRegression(), np.c_[NUMBERS, -NUMBERS], "predict"),
    (linear_model.Lasso(0.1), NUMBERS, "predict"),
    (linear_model.RidgeClassifier(), WORDS, "predict decision_function"),
    (svm.LinearSVC(), WORDS, "predict decision_function"),
    (linear_model.LogisticRegression(), WORDS, CLASSIFY),
    (linear_model.LogisticRegression(), CLASSES * 10, "predict"),
    (linear_model.LogisticRegression(), CLASSES > 0, CLASSIFY),
    (linear_model.LogisticRegression(), np.where(CLASSES, "yes", "no").astype(object), "predict"),
    (discriminant_analysis.LinearDiscriminantAnalysis(), WORDS, CLASSIFY + " transform"),
    (naive_bayes.GaussianNB(), WORDS, "predict predict_proba predict_log_proba"),
    *(
        (
            mixture.GaussianMixture(3, covariance_type=kind, random_state=0),
            None,
            "predict predict_proba score_samples",
        )
        for kind in ("full", "tied", "diag", "spherical")
    ),
    *(
        (kernel_approximation.Nystroem(kernel, n_components=8, random_state=0), None, "transform")
        for kernel in ("rbf", "poly")
    ),
    *(
        (
            neural_network.MLPRegressor(
                hidden_layer_sizes=(5, 3), activation=kind, max_iter=5, random_state=0
            ),
            NUMBERS,
            "predict",
        )
        for kind in ("relu", "tanh", "logistic")
    ),
    (
        pipeline.make_pipeline(
            preprocessing.StandardScaler(),
            preprocessing.PolynomialFeatures(),
            decomposition.PCA(5),
            linear_model.LogisticRegression(),
        ),
        WORDS,
        CLASSIFY,
    ),
    (pipeline.make_pipeline(preprocessing.MinMaxScaler(), preprocessing.Normalizer()), None, "transform"),
]


def assert_matches(model, function):
    onnx.checker.check_model(model, full_check=True)
    for rows in (1, 13):
        x = np.random.default_rng(rows).normal(size=(rows, 4)) * 3
        (got,), expected = run_model(model, x), function(x)
        if expected.dtype.kind in "UO":
            assert got.tolist() == expected.tolist()
        else:
            assert_same(got, expected, ulps=256, scaled=True)


@pytest.mark.parametrize(
    ("estimator", "y", "methods"), ESTIMATORS, ids=[type(e[0]).__name__ for e in ESTIMATORS]
)
def test_one_model_matches_at_two_batch_sizes(estimator, y, methods):
    for name, version in HAS_ARRAY_API_SINCE.items():
        if name in repr(estimator) and not has("sklearn", version):
            pytest.skip(f"{name} supports the Array API from scikit-learn {version} on")
    estimator.fit(X, y)
    for method in methods.split():
        assert_matches(ox.export(getattr(estimator, method), BATCH), getattr(estimator, method))


def test_the_estimator_and_the_configuration_are_left_as_they_were():
    fitted = pipeline.make_pipeline(preprocessing.StandardScaler(), linear_model.LogisticRegression()).fit(
        X, WORDS
    )
    before = pickle.dumps(fitted), sklearn.get_config(), dict(os.environ)
    ox.export(fitted.predict, X, dynamic_axes={"X": {0: "n"}})
    with pytest.raises(ValueError, match="3 features"):
        ox.export(fitted.predict, ox.Spec(("n", 3), np.float64))
    assert (pickle.dumps(fitted), sklearn.get_config(), dict(os.environ)) == before


def test_an_estimator_inside_the_users_function():
    fitted = linear_model.LogisticRegression().fit(X, WORDS)

    def score(x):
        return np.where(fitted.predict(x / 2) == "low", 0.0, fitted.predict_proba(x).max(axis=1))

    assert_matches(ox.export(score, BATCH), score)


def test_an_empty_batch_is_refused_as_scikit_learn_does():
    model = ox.export(linear_model.Ridge().fit(X, NUMBERS).predict, BATCH)
    with pytest.raises(Exception, match="Ridge needs at least 1 row"):
        run_model(model, X[:0])


def test_float32_stays_float32():
    scaler = preprocessing.StandardScaler().fit(X.astype("f4"))
    model = ox.export(scaler.transform, ox.Spec((None, 4), "f4"))
    assert_same(run_model(model, X.astype("f4")), scaler.transform(X.astype("f4")))


def test_an_unfitted_estimator_gets_its_own_error():
    with pytest.raises(sklearn.exceptions.NotFittedError):
        ox.export(linear_model.Ridge().predict, BATCH)


def test_under_jit_a_refit_is_seen():
    scaler = preprocessing.StandardScaler().fit(X)
    scaled = ox.jit(lambda x: -scaler.transform(x))
    for change in (
        lambda: None,
        lambda: scaler.fit(X * 2),
        lambda: scaler.partial_fit(X),
        lambda: scaler.mean_.fill(0),
    ):
        change()
        np.testing.assert_allclose(scaled(X), -scaler.transform(X))


def test_nan_is_refused_where_the_estimator_refuses_it():
    x = np.where(np.eye(4), np.nan, 1.0)
    with pytest.raises(ValueError, match="input of LogisticRegression contains NaN"):
        ox.jit(linear_model.LogisticRegression().fit(X, WORDS).predict)(x)
    scaler = preprocessing.StandardScaler().fit(X)
    np.testing.assert_allclose(ox.jit(scaler.transform)(x), scaler.transform(x))
