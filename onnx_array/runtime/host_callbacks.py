"""Kernels that call back into Python from a node of the session, as LAPACK's routines do."""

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

    def plan(data: Any, actual: Any, result: Any) -> None:
        values: dict[Any, Any] = {sizes.as_symbol(size): actual[i] for i, size in enumerate(input_sizes)}
        for position, symbol in enumerate(callback.size_operands, count):
            values[symbol] = ctypes.c_int64.from_address(data[position]).value
        for position, size in enumerate(output_sizes, len(input_sizes)):
            actual[position] = sizes.substitute(size, values)
        result[0], result[1] = 1, 0

    def run(data: Any, actual: Any, begin: int, end: int) -> None:
        lengths = iter(actual[: len(input_sizes) + len(output_sizes)])
        arrays = [
            _view(data[index], dtype, [next(lengths) for _ in shape])
            for index, (dtype, shape) in enumerate([*inputs, *outputs])
        ]
        for array in arrays[:count]:
            array.flags.writeable = False
        callback.function(arrays[:count], arrays[len(inputs) :])

    functions = (
        shim.PlanFunction(functools.partial(_reporting, plan, callback.source)),
        shim.RunFunction(functools.partial(_reporting, run, callback.source)),
    )
    return shim.Kernel(buffer_types(inputs), buffer_types(outputs), *functions, grain=1, owner=functions)


def _reporting(function: Callable[..., None], source: Location | None, *arguments: Any) -> int:
    try:
        function(*arguments)
    except BaseException as error:
        token = next(_tokens)
        # The traceback's frames hold views of memory that is about to be freed.
        _raised[token] = located(error.with_traceback(None), source)
        return token + 1
    return 0


def _view(address: int | None, dtype: np.dtype, shape: list[int]) -> np.ndarray:
    length = math.prod(shape) * dtype.itemsize
    if not length or address is None:
        return np.empty(shape, dtype)
    return np.frombuffer(memoryview((ctypes.c_char * length).from_address(address)), dtype).reshape(shape)
