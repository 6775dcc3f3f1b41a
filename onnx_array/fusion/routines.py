"""Routines, such as LAPACK's, as kernels that call back into Python from a node of the session."""

from __future__ import annotations

import ctypes
import itertools
import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..errors import located
from ..graph import sizes
from ..graph.node import Node
from . import shim
from .operator import Contents, fused, labels, size_operands

FIRST_TOKEN = 1 << 32  # beyond the numbers of a fused loop's failures
_tokens = itertools.count(FIRST_TOKEN)
_raised: dict[int, BaseException] = {}


def take_exception(message: str) -> BaseException | None:
    """Return what a routine raised, if that is what onnxruntime's error `message` reports."""
    match = re.search(r"failure (\d+)", message)
    return _raised.pop(int(match[1]), None) if match else None


def as_kernel_call(node: Node, operands: Sequence[Node]) -> Node:
    extra = size_operands(operands, node.symbols)
    inputs, outputs = [x.type for x in (*operands, *extra)], node.params["types"]
    given = {
        sizes.as_symbol(x.params["value"]): len(operands) + i for i, x in enumerate(extra) if x.op == "size"
    }
    native, options, source = node.params["routine"].native, dict(node.params["options"]), node.source
    input_sizes = [size for type_ in inputs for size in type_.shape]
    output_sizes = [size for type_ in outputs for size in type_.shape]
    count = len(operands)

    def plan(data: Any, actual: Any, result: Any) -> None:
        values: dict[Any, Any] = {sizes.as_symbol(size): actual[i] for i, size in enumerate(input_sizes)}
        values |= {symbol: ctypes.c_int64.from_address(data[i]).value for symbol, i in given.items()}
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
        native(arrays[:count], arrays[len(inputs) :], **options)

    def reporting(function: Any) -> Any:
        def call(*arguments: Any) -> int:
            try:
                function(*arguments)
            except BaseException as error:
                token = next(_tokens)
                # The traceback's frames hold views of memory that is about to be freed.
                _raised[token] = located(error.with_traceback(None), source)
                return token + 1
            return 0

        return call

    callbacks = shim.PlanFunction(reporting(plan)), shim.RunFunction(reporting(run))
    kernel = shim.Kernel(inputs, outputs, *callbacks, grain=1, owner=callbacks, calls_python=True)
    return fused(
        *operands, *extra, kernel=kernel, types=outputs, failures=(), contents=Contents(labels([node]))
    )


def _view(address: int | None, dtype: np.dtype, shape: list[int]) -> np.ndarray:
    length = math.prod(shape) * dtype.itemsize
    if not length or address is None:
        return np.empty(shape, dtype)
    return np.frombuffer(memoryview((ctypes.c_char * length).from_address(address)), dtype).reshape(shape)
