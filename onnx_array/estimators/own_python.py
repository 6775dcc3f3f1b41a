"""Running an estimator's own Python on tensors, through a copy of it whose arrays are tensors too."""

from __future__ import annotations

import contextlib
import copy
import functools
import os
import sys
import traceback
from collections.abc import Iterator
from contextvars import ContextVar
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from ..functions.machinery.dispatch import lift
from ..locks import Lock
from ..tensors import Tensor
from ..tensors.coded import CodedTensor
from . import data
from .context import Context
from .rules import PUBLIC_METHODS, converted_names, is_scikit_learns, plain_function, rule_for

_SCIPY_SWITCH = "SCIPY_ARRAY_API"
_ABOUT_DATA_FRAMES = ("feature_names_in_", "_sklearn_output_config")
_switch_lock = Lock()
_is_dispatching = ContextVar("onnx_array.scikit_learn", default=False)


class Untraceable(Exception):
    """The method runs compiled code, or Python that needs the values of its input."""


def run(calls: Context, method: Any, x: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    estimator = method.__self__
    twin = _twin(calls, estimator, is_called=True)
    classes = vars(estimator).get("classes_")
    has_words = (
        isinstance(classes, np.ndarray) and classes.dtype.kind in "OTU" and method.__name__ == "predict"
    )
    if has_words:
        twin.classes_ = lift(np.arange(len(classes)))
    try:
        with _array_api_dispatch():
            result = method.__func__(twin, x.copy("C") if isinstance(x, Tensor) else x, *args, **kwargs)
    except (TypeError, ValueError, AttributeError, NotImplementedError) as error:
        if _is_about_tracing(error):
            raise Untraceable(str(error)) from None
        raise
    return data.labels(classes, result) if has_words and not isinstance(result, CodedTensor) else result


def _twin(calls: Context, estimator: Any, is_called: bool = False) -> Any:
    """The methods of the estimators inside one, and those that have a conversion, lead back to `calls`."""
    twin = copy.copy(estimator)
    vars(twin).update({name: _converted(calls, value) for name, value in vars(estimator).items()})
    for name in _ABOUT_DATA_FRAMES:
        vars(twin).pop(name, None)
    for name in {*PUBLIC_METHODS, *converted_names()}:
        if isinstance(method := getattr(estimator, name, None), MethodType):
            function = plain_function(method)
            if (
                rule_for(function)
                or not is_scikit_learns(function)
                or (name in PUBLIC_METHODS and not is_called)
            ):
                vars(twin)[name] = functools.wraps(method)(functools.partial(_as_array, calls, method))
    return twin


def _as_array(calls: Context, method: Any, /, *args: Any, **kwargs: Any) -> Any:
    return data.dense(calls.of_method(method, *args, **kwargs))


def _converted(calls: Context, value: Any) -> Any:
    if isinstance(value, sys.modules["sklearn.base"].BaseEstimator):
        return _twin(calls, value)
    if type(value) in (list, tuple):
        return type(value)(_converted(calls, item) for item in value)
    if type(value) is dict:
        return {key: _converted(calls, item) for key, item in value.items()}
    if type(value) is FunctionType and not is_scikit_learns(value):
        return functools.partial(calls.call_users, value)
    return lift(value) if type(value) is np.ndarray else value


@contextlib.contextmanager
def _array_api_dispatch() -> Iterator[None]:
    """scikit-learn insists on SciPy's switch, though SciPy's ufuncs reach us without it."""
    settings = {"array_api_dispatch": True, "assume_finite": True, "transform_output": "default"}
    with contextlib.ExitStack() as stack:
        if not _is_dispatching.get():
            stack.enter_context(_switch_lock.held())  # unlike the settings, threads share the environment
            stack.callback(_is_dispatching.reset, _is_dispatching.set(True))
            if (before := os.environ.get(_SCIPY_SWITCH)) is None:
                stack.callback(os.environ.pop, _SCIPY_SWITCH, None)
            else:
                stack.callback(os.environ.__setitem__, _SCIPY_SWITCH, before)
            os.environ[_SCIPY_SWITCH] = "1"
        with sys.modules["sklearn"].config_context(**settings):
            yield


def _frames_in_sklearn(error: BaseException) -> list[Any]:
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    return [frame for frame in frames if frame.f_globals.get("__name__", "").startswith("sklearn.")]


def asks_for_a_row(error: BaseException) -> bool:
    """Whether scikit-learn failed while asking if its input has any rows."""
    frames = _frames_in_sklearn(error)
    return bool(frames) and frames[-1].f_code.co_name == "check_array" and "cannot tell whether" in str(error)


def _is_about_tracing(error: Exception) -> bool:
    if asks_for_a_row(error) or not (frames := _frames_in_sklearn(error)):
        return False
    location = getattr(error, "location", None)
    is_the_users = location is not None and location.file != frames[-1].f_code.co_filename
    return not is_the_users
