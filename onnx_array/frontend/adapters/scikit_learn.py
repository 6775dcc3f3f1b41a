"""Tracing fitted scikit-learn estimators, through copies that hold tensors."""

from __future__ import annotations

import contextlib
import copy
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from types import MethodType
from typing import Any

import numpy as np

from ...errors import TracingError, located
from ...functions import asarray
from ...locks import Lock
from .. import packages
from ..semantics import attributes, exposure, native
from ..tracer import Tracer
from .registry import Function, finder

_SCIPY_SWITCH = "SCIPY_ARRAY_API"
_ABOUT_DATA_FRAMES = ("feature_names_in_", "_sklearn_output_config")
_switch_lock = Lock()
_current: ContextVar[EstimatorSupport | None] = ContextVar("onnx_array.estimators", default=None)


def is_estimator(value: Any) -> bool:
    base = getattr(sys.modules.get("sklearn.base"), "BaseEstimator", None)
    return base is not None and issubclass(type(value), base)


def owner_of(value: Any) -> Any:
    """Return the estimator that `value` is, or is a method of; None if there is none."""
    owner = value.__self__ if type(value) is MethodType else value
    return owner if is_estimator(owner) else None


@finder
def _estimators_method(tracer: Tracer, method: Any) -> Function | None:
    support, owner = _current.get(), owner_of(method)
    if support is None or owner is None or owner is method or packages.is_rewritten(method.__func__):
        return None

    def call(*args: Any, **kwargs: Any) -> Any:
        twin = _as_seen(tracer, support, owner)
        bound = twin.predict if method.__name__ == "predict" else MethodType(method.__func__, twin)
        return native.array_call(tracer, bound, *args, **kwargs)

    return call


def _as_seen(tracer: Tracer, support: EstimatorSupport, value: Any) -> Any:
    """Return `value` for scikit-learn's code, with a copy that holds tensors in place of each estimator."""

    def convert(leaf: Any) -> Any:
        if not is_estimator(leaf):
            return exposure.values(tracer, leaf)
        space = exposure.mapping(tracer, attributes.get(tracer, leaf, "__dict__"))
        return support.copy_of(leaf, space, lambda part: _as_seen(tracer, support, part))

    return exposure.mapped(tracer, value, convert)


class EstimatorSupport(contextlib.ExitStack):
    """While one is entered, a trace sees estimators as copies. The first sets scikit-learn up for tensors."""

    def __init__(self) -> None:
        super().__init__()
        self.is_used = False

    def __enter__(self) -> EstimatorSupport:
        self.callback(_current.reset, _current.set(self))
        return self

    def copy_of(self, estimator: Any, space: dict[str, Any], convert: Callable[[Any], Any]) -> Any:
        if not self.is_used:
            self.is_used = True
            self.enter_context(_array_api_dispatch())
            self.enter_context(_explaining_compiled_code())
        twin = copy.copy(estimator)
        vars(twin).update({name: convert(value) for name, value in space.items()})
        for name in _ABOUT_DATA_FRAMES:
            vars(twin).pop(name, None)
        classes = vars(estimator).get("classes_")
        if isinstance(classes, np.ndarray) and all(isinstance(label, str) for label in classes):
            numbered = copy.copy(twin)
            numbered.classes_ = convert(np.arange(len(classes)))
            twin.predict = lambda X, **options: asarray(classes)[numbered.predict(X, **options)]
        return twin


@contextlib.contextmanager
def _array_api_dispatch() -> Iterator[None]:
    """scikit-learn insists on SciPy's switch, though SciPy's ufuncs reach us without it."""
    settings = {"array_api_dispatch": True, "assume_finite": True, "transform_output": "default"}
    with contextlib.ExitStack() as stack:
        stack.enter_context(_switch_lock.held())  # unlike the settings, threads share the environment
        before = os.environ.get(_SCIPY_SWITCH)
        if before is None:
            stack.callback(os.environ.pop, _SCIPY_SWITCH, None)
        else:
            stack.callback(os.environ.__setitem__, _SCIPY_SWITCH, before)
        restore = sys.modules["sklearn"].config_context(**settings)
        os.environ[_SCIPY_SWITCH] = "1"
        with restore:
            yield


def _frames_in_sklearn(error: BaseException) -> list[Any]:
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    return [frame for frame in frames if frame.f_globals.get("__name__", "").startswith("sklearn.")]


def asks_for_a_row(error: BaseException) -> bool:
    """Whether scikit-learn failed while asking if its input has any rows."""
    frames = _frames_in_sklearn(error)
    return bool(frames) and frames[-1].f_code.co_name == "check_array" and "cannot tell whether" in str(error)


def refusal_outside_export(error: BaseException) -> TracingError | None:
    """Return what to raise instead if scikit-learn met a traced value without having been set up for it."""
    if _current.get() is not None or not _frames_in_sklearn(error):
        return None
    message = "scikit-learn can be traced only by export; under jit, call ox.load_model(ox.export(...)) of it"
    return located(TracingError(message))


@contextlib.contextmanager
def _explaining_compiled_code() -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError, AttributeError, NotImplementedError) as error:
        frames = _frames_in_sklearn(error)
        owners = [frame.f_locals["self"] for frame in frames if is_estimator(frame.f_locals.get("self"))]
        is_compiled = bool(frames) and frames[-1].f_code.co_filename.endswith(".pyx")
        is_about_the_data = isinstance(error, ValueError) and not is_compiled  # as with NumPy arrays
        if not owners or is_about_the_data or asks_for_a_row(error):
            raise
        if isinstance(error, AttributeError):
            sys.modules["sklearn.utils.validation"].check_is_fitted(owners[-1])
        if hasattr(error, "location") and error.location.file != frames[-1].f_code.co_filename:
            raise  # the user's own code failed, inside a pipeline
        message = (
            f"{type(owners[-1]).__name__} cannot be traced: it runs compiled code, or Python that needs the "
            f"values of its input. Convert it with a library such as skl2onnx. The cause: {error}"
        )
        raise TracingError(message) from error
