"""Conversions by skl2onnx, each compared with the estimator before it is used."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..errors import TracingError, located
from ..graph import primitives as p
from ..graph.node import ArrayType
from ..runtime.options import DEFAULT_OPSET
from ..tables.sparse import is_sparse
from ..tensors import JitTensor, Tensor
from . import data
from .context import Context

_ROWS = 256
_TOLERANCES = {np.dtype(np.float64): 1e-9, np.dtype(np.float32): 1e-4}
"""Against the largest result. Work in float32 on float64 data is off by 1e-7, and so does not pass."""


class _Mismatch(Exception):
    pass


def convert(calls: Context, method: Any, x: Any, refusal: Exception, has_options: bool) -> Tensor:
    """Return the result of `method`, whose Python has failed with `refusal`."""
    estimator = method.__self__
    try:
        if has_options or not isinstance(x, Tensor) or x.ndim != 2:
            raise _Mismatch("skl2onnx converts only a method of one matrix")
        x = data.floats(x)
        with calls.as_configured():
            model = _model(estimator, x.dtype, int(x.shape[1]))
            index, got, want = _matching_output(model, method, x.dtype, int(x.shape[1]))
    except _Mismatch as mismatch:
        message = (
            f"{type(estimator).__name__}.{method.__name__} cannot be traced: it runs compiled code, or "
            f"Python that needs the values of its input, and {mismatch}. The cause: {refusal}"
        )
        raise located(TracingError(message)) from None
    result = _inlined(model, f"skl2onnx's {type(estimator).__name__}", x, index, got)
    result = result.reshape((x.shape[0], *want.shape[1:]))
    result = data.labels(estimator.classes_, result) if _gives_labels(method) else result.astype(want.dtype)
    return data.sparse_like_sklearn(result) if is_sparse(want) else result  # type: ignore[return-value]


def _model(estimator: Any, dtype: np.dtype, features: int) -> Any:
    try:
        import skl2onnx
    except ImportError as error:
        problem = "is missing: pip install 'onnx-array[sklearn]'"
        if error.name != "skl2onnx":  # it is often behind scikit-learn
            problem = f"does not import beside the packages that are installed: {error}"
        raise _Mismatch(f"skl2onnx, which may convert it, {problem}") from None
    from sklearn.base import is_classifier

    if is_classifier(estimator):  # with numbers for its labels, which we then look up
        estimator = _numbered(estimator)
    options = {"zipmap": False} if is_classifier(estimator) else None
    opsets = {"": DEFAULT_OPSET, "ai.onnx.ml": 3}
    try:
        return skl2onnx.to_onnx(
            estimator, np.zeros((1, features), dtype), target_opset=opsets, options=options
        )
    except Exception:  # its converters raise all kinds
        raise _Mismatch("skl2onnx cannot convert it") from None


def _made_up_rows(estimator: Any, dtype: np.dtype, features: int) -> Iterator[np.ndarray]:
    """Yield rows of several scales, rows among the estimator's own points, and rows with NaN."""
    random = np.random.default_rng(0)
    noise = random.normal(size=(_ROWS, features))
    batches = [noise, np.abs(noise), np.round(np.abs(noise) * 2), noise * 100]
    for points in vars(estimator).values():
        if (
            type(points) is np.ndarray
            and points.dtype.kind == "f"
            and points.shape[1:] == (features,)
            and len(points)
        ):
            chosen = points[random.integers(len(points), size=_ROWS)]
            batches.append(chosen + noise * points.std(axis=0) * (random.random((_ROWS, 1)) < 0.8))
    batches.append(np.where(random.random(noise.shape) < 0.2, np.nan, batches[-1]))
    return (batch.astype(dtype) for batch in batches)


def _matching_output(model: Any, method: Any, dtype: np.dtype, features: int) -> tuple[int, np.ndarray, Any]:
    """Return the index of the output that is the method's result, a value of it, and the method's own."""
    from ..runtime.starting import quiet_options, start_session

    estimator, found, session = method.__self__, None, None
    candidates = set(range(len(model.graph.output)))
    for rows in _made_up_rows(estimator, dtype, features):
        try:
            want = method(rows)
        except ValueError:  # such as for negative numbers
            continue
        try:
            session = session or start_session(model, quiet_options())
            results = session.run(None, {model.graph.input[0].name: rows})
        except Exception:  # onnxruntime's exceptions share no other base
            raise _Mismatch(f"skl2onnx's conversion does not run on {dtype}") from None
        candidates = {
            at for at in candidates if _matches(results[at], want, estimator, method, _TOLERANCES[dtype])
        }
        if not candidates:
            break
        found = min(candidates), results[min(candidates)], want
    if found is None or not candidates:
        raise _Mismatch("skl2onnx's conversion does not give its answers")
    return found


def _matches(got: Any, want: Any, estimator: Any, method: Any, tolerance: float) -> bool:
    if not isinstance(got, np.ndarray) or isinstance(want, tuple | list) or got.shape[:1] != want.shape[:1]:
        return False
    want = data.array_of(want)
    if got.size != want.size:
        return False
    if _gives_labels(method):
        return got.dtype.kind == "i" and np.array_equal(
            estimator.classes_.take(got.ravel(), mode="clip"), want
        )
    largest = np.abs(want[np.isfinite(want)]).max(initial=0)
    return np.allclose(got.reshape(want.shape), want, 0, tolerance * largest, equal_nan=True)


def _gives_labels(method: Any) -> bool:
    return method.__name__ == "predict" and hasattr(method.__self__, "classes_")


def _numbered(estimator: Any) -> Any:
    twin = copy.copy(estimator)
    if "classes_" in vars(twin):
        twin.classes_ = np.arange(len(twin.classes_))
    return twin


def _inlined(model: Any, label: str, x: Tensor, index: int, example: np.ndarray) -> Tensor:
    from ..lowering.fragments import fragment_of

    fragment = fragment_of(model, {}, label)
    node = p.foreign(x.node, fragment=fragment, inputs=(fragment.scope.inputs[0][0],))
    type_ = ArrayType(np.dtype(example.dtype.str), (x.node.shape[0], *example.shape[1:]))
    return JitTensor(p.result_of(node, index, type_), c_order=True)
