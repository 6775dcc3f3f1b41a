"""The data that estimators pass each other, and scikit-learn's rules for reading it."""

from __future__ import annotations

import dataclasses
import functools
import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .. import functions
from ..errors import TracingError, located
from ..functions.coded.conversion import operand_of
from ..functions.coded.strings import StringTensor
from ..tables.columns import PANDAS, library_of
from ..tables.frames import TracedFrame
from ..tables.series import TracedSeries
from ..tables.sparse import TracedSparse, is_sparse
from ..tensors import Tensor
from ..tensors.coded import CodedTensor


@dataclasses.dataclass
class Mixed:
    """An array of objects, of which some columns are strings and some numbers. No tensor can hold it."""

    columns: list[Tensor]

    @property
    def shape(self) -> tuple[Any, int]:
        return self.columns[0].shape[0], len(self.columns)


def unsupported(estimator: Any, what: str) -> TracingError:
    return located(TracingError(f"{type(estimator).__name__} cannot be traced {what}"))


def as_data(X: Any) -> Any:
    if isinstance(X, TracedFrame | TracedSeries | TracedSparse | Mixed):
        return X
    if library_of(X):
        raise located(
            TracingError("an estimator got a real table among traced values; pass it as an argument")
        )
    return operand_of(X)


def column_of(series: TracedSeries) -> Tensor:
    """Numbers that may be missing are floats, as `check_array` makes them."""
    is_masked = series._content.mask is not None
    is_nullable = series._type.has_mask and series._type.library == PANDAS and series._type.categories is None
    return series._without_mask(np.float64 if is_masked or is_nullable else None)


def columns_of(X: Any) -> list[Tensor]:
    if isinstance(X, TracedFrame):
        return list(map(column_of, X._columns.values()))
    return list(X.columns) if isinstance(X, Mixed) else list(functions.unstack(dense(X), axis=1))


def dense(X: Any) -> Any:
    """Return an array as a tensor, and a table as one if its columns are all numbers or all strings."""
    if isinstance(X, TracedSparse):
        return X.dense
    if isinstance(X, TracedSeries):
        return column_of(X)
    return side_by_side(columns_of(X), X.shape[0]) if isinstance(X, TracedFrame) else X


def side_by_side(columns: Sequence[Tensor], length: Any) -> Tensor | Mixed:
    if not columns:
        return functions.zeros((length, 0))
    families = {
        x.dtype.kind if isinstance(x, CodedTensor) and not isinstance(x, StringTensor) else type(x)
        for x in columns
    }
    return functions.stack(columns, axis=1) if len(families) == 1 else Mixed(list(columns))


def numbers(estimator: Any, X: Any) -> Tensor:
    if isinstance(X, TracedFrame):
        for name, series in X._columns.items():
            if isinstance(series._values, CodedTensor):
                message = (
                    f"{type(estimator).__name__} needs numbers, but the column {name!r} is {series.dtype}"
                )
                raise located(TypeError(message))
    if isinstance(x := dense(X), Mixed | CodedTensor):
        raise located(TypeError(f"{type(estimator).__name__} needs numbers, not strings or times"))
    return x


def floats(x: Tensor) -> Tensor:
    return x if x.dtype in (np.float32, np.float64) else x.astype(np.float64)


def array_of(matrix: Any) -> np.ndarray:
    """Return an attribute that is sparse if the estimator was fitted on sparse data."""
    return matrix.toarray() if is_sparse(matrix) else np.asarray(matrix)


def labels(classes: Any, positions: Tensor) -> Tensor:
    classes = np.asarray(classes)
    if classes.dtype == object and not all(isinstance(label, str) for label in classes):
        classes = np.array(classes.tolist())
    return functions.asarray(classes)[positions.astype(np.int64)]


def likeliest(classes: Any, scores: Any) -> Tensor:
    """Return the first class with the highest score, for one output or for a list of them."""
    if not isinstance(scores, list):
        return labels(classes, scores.argmax(axis=1))
    return functions.stack(list(map(likeliest, classes, scores)), axis=1).astype(classes[0].dtype)


def sparse_like_sklearn(x: Tensor) -> TracedSparse:
    import sklearn
    from scipy import sparse

    is_array = sklearn.get_config().get("sparse_interface") == "sparray"
    return TracedSparse(x, sparse.csr_array if is_array else sparse.csr_matrix)


def require_features(estimator: Any, X: Any) -> None:
    """Check the columns against those that the estimator was fitted on."""
    name, fitted = type(estimator).__name__, getattr(estimator, "feature_names_in_", None)
    if len(X.shape) != 2:
        raise located(ValueError(f"{name} expects a 2-D array, but got one with {len(X.shape)} axes"))
    given = list(X._columns) if isinstance(X, TracedFrame) else []
    if fitted is not None and given and all(isinstance(x, str) for x in given) and given != list(fitted):
        missing, unseen = [x for x in fitted if x not in given], [x for x in given if x not in fitted]
        problem = f"has {unseen[:30]} too" if unseen else "has another order"
        problem = f"lacks {missing[:30]}" if missing else problem
        raise located(
            ValueError(f"{name} was fitted on the columns {list(fitted)[:30]}, but the table {problem}")
        )
    if X.shape[1] != (count := getattr(estimator, "n_features_in_", X.shape[1])):
        raise located(
            ValueError(f"X has {X.shape[1]} features, but {name} is expecting {count} features as input")
        )


def total(terms: Iterable[Tensor]) -> Tensor:
    """Add tensors one by one, in their order."""
    return functools.reduce(operator.add, terms)
