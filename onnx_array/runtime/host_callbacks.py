"""Kernels that call back into Python from a node of the session or from a native loop."""

from __future__ import annotations

import ctypes
import functools
import itertools
import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from ..codegen.kernel_code import FIRST_HOST_FAILURE, HostCallback, buffer_types
from ..errors import Location, located
from ..graph import sizes
from ..graph.node import INT64, ArrayType
from . import shim
from .side_thread import Abandoned

_tokens = itertools.count(FIRST_HOST_FAILURE)
_raised: dict[int, BaseException] = {}


def take_exception(message: str) -> BaseException | None:
    """Return what a callback raised, if that is what onnxruntime's error `message` reports."""
    match = re.search(r"failure (\d+)", message)
    return _raised.pop(int(match[1]), None) if match else None


def callback_kernel(callback: HostCallback) -> shim.Kernel:
    count, outputs = len(callback.operands), callback.results
    inputs = [*callback.operands, *(ArrayType(INT64, ()) for _ in callback.size_operands)]
    input_sizes = [size for type_ in inputs for size in type_.shape]
    output_sizes = [size for type_ in outputs for size in type_.shape]

    def plan(data: Any, actual: Any, result: Any) -> int:
        values: dict[Any, Any] = {sizes.as_symbol(size): actual[i] for i, size in enumerate(input_sizes)}
        for position, symbol in enumerate(callback.size_operands, count):
            values[symbol] = ctypes.c_int64.from_address(data[position]).value
        for position, size in enumerate(output_sizes, len(input_sizes)):
            actual[position] = sizes.substitute(size, values)
        result[0], result[1] = 1, 0
        return 0

    def run(data: Any, actual: Any, begin: int, end: int) -> int:
        lengths = iter(actual[: len(input_sizes) + len(output_sizes)])
        arrays = [
            _view(data[index], dtype, [next(lengths) for _ in shape])
            for index, (dtype, shape) in enumerate([*inputs, *outputs])
        ]
        for array in arrays[:count]:
            array.flags.writeable = False
        callback.function(arrays[:count], arrays[len(inputs) :])
        return 0

    def caught(function: Callable[..., int]) -> Callable[..., int]:
        return functools.partial(
            shim.extension().catching, lambda error: _failure(error, callback.source), function
        )

    functions = shim.PlanFunction(caught(plan)), shim.RunFunction(caught(run))
    return shim.Kernel(buffer_types(inputs), buffer_types(outputs), *functions, grain=1, owner=functions)


def _failure(error: BaseException, source: Location | None) -> int:
    """Keep `error` for `take_exception`, and return the number with which the kernel fails."""
    token = next(_tokens)
    if not isinstance(error, Abandoned):
        # The traceback's frames hold views of memory that is about to be freed.
        _raised[token] = located(error.with_traceback(None), source)
    return token + 1


def _view(address: int | None, dtype: np.dtype, shape: list[int]) -> np.ndarray:
    length = math.prod(shape) * dtype.itemsize
    if not length or address is None:
        return np.empty(shape, dtype)
    return np.frombuffer(memoryview((ctypes.c_char * length).from_address(address)), dtype).reshape(shape)
