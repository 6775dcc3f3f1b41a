"""Export every estimator of scikit-learn that fits with its defaults, and hold the model against it.

    python _unittests/estimators/sweep.py [--jit] [NAME ...]

It exits with 1 if a model gives another answer than its estimator.
"""

import collections
import sys
import warnings

import numpy as np
import scipy.sparse
from sklearn.base import is_classifier
from sklearn.utils import all_estimators

import onnx_array as ox

METHODS = "predict transform predict_proba decision_function score_samples".split()
RANDOM = np.random.default_rng(0)
X, NEW = (np.abs(RANDOM.normal(size=(rows, 4))) + 0.1 for rows in (120, 50))
VALUES = X @ [1, 2, 0.5, 0] + RANDOM.random(120)
CLASSES = np.array(["low", "middling", "très haut"])[np.digitize(VALUES, np.quantile(VALUES, [0.33, 0.66]))]


def fitted(kind):
    """Return the estimator and rows that it takes, or None unless it fits and then predicts or transforms."""
    try:
        estimator = kind()
        x = np.round(X) if kind.__name__.endswith("Encoder") else X
        estimator.fit(x, CLASSES if is_classifier(estimator) else VALUES)
        method = getattr(estimator, "predict", None) or estimator.transform
    except Exception:
        return None
    for rows in (NEW, x[:50]):
        try:
            method(rows)
        except Exception:
            continue
        return estimator, rows
    return None


def agrees(got, want):
    got, want = (x.toarray() if scipy.sparse.issparse(x) else np.asarray(x) for x in (got, want))
    if want.dtype.kind in "OU":
        return got.tolist() == want.tolist()
    scale = np.abs(want[np.isfinite(want)].astype(float)).max(initial=0)
    is_alike = (got.shape, got.dtype) == (want.shape, want.dtype)
    return is_alike and np.allclose(got, want, 0, 1e-9 * scale, equal_nan=True)


def verdict(method, rows, is_jitted):
    try:
        function = (
            ox.jit(method, dynamic=True)
            if is_jitted
            else ox.load_model(ox.export(method, ox.Spec(("n", 4), float)))
        )
        function(rows)
    except ox.TracingError as error:
        return "refused", str(error)
    with_nan = np.where(np.arange(4) == 1, np.nan, rows[:3])
    for batch in (rows, rows[:1], with_nan):
        try:
            want = method(batch)
        except ValueError:
            continue
        if len(batch) == 1 and "SparsePCA" in repr(method) and not is_jitted:
            want = want[None]  # scikit-learn drops the axis of a lone row, which no model can
        if not agrees(function(batch), want):
            return "WRONG", f"on {len(batch)} rows"
    return "right", ""


def main(arguments):
    warnings.simplefilter("ignore")
    names, counts = [name for name in arguments if name != "--jit"], collections.Counter()
    for name, kind in all_estimators():
        if (not names or name in names) and (found := fitted(kind)):
            estimator, rows = found
            for at, method in enumerate(method for method in METHODS if hasattr(estimator, method)):
                outcome, detail = verdict(getattr(estimator, method), rows, "--jit" in arguments)
                counts["other methods" if at else "estimators", outcome] += 1
                if detail:
                    print(f"{outcome}: {name}.{method}: {detail[-170:]}")
    for (what, outcome), count in sorted(counts.items()):
        print(f"{count} {what} {outcome}")
    return any(outcome == "WRONG" for _, outcome in counts)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
