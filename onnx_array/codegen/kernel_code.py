"""What a Fused node runs, as plain data that holds no address of this process."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from ..errors import Location
from ..graph.node import ArrayType
from ..graph.sizes import Symbol

MAX_BUFFERS = 512
"""The most inputs and outputs that the shim hands to one kernel."""
FIRST_HOST_FAILURE = 1 << 32
"""From here on, the number that a kernel fails with stands for an exception of a host callback."""
OPTIMISE = "; optimise"
"""Starts the text of a kernel that needs LLVM's optimiser. Explicit vector code does not."""


class BufferType(NamedTuple):
    dtype: np.dtype
    rank: int


def buffer_types(types: Iterable[ArrayType]) -> tuple[BufferType, ...]:
    return tuple(BufferType(dtype, len(shape)) for dtype, shape in types)


@dataclasses.dataclass(frozen=True)
class NativeCode:
    """LLVM IR with the functions `plan` and `run`, which shim.c describes."""

    text: str
    inputs: tuple[BufferType, ...]
    outputs: tuple[BufferType, ...]
    grain: int
    """A task starts at a multiple of this."""
    callees: tuple[KernelCode, ...] = ()
    """The kernels that it calls, by the names that `callee_name` gives."""

    @property
    def calls_python(self) -> bool:
        return any(callee.calls_python for callee in self.callees)


@dataclasses.dataclass(frozen=True, eq=False)
class HostCallback:
    """A call of `function(operands, results)`, which fills NumPy arrays."""

    function: Callable[..., None]
    operands: tuple[ArrayType, ...]
    size_operands: tuple[Symbol | None, ...]
    """The sizes that follow the operands as int64 scalars."""
    results: tuple[ArrayType, ...]
    source: Location | None

    calls_python = True


KernelCode = NativeCode | HostCallback


def callee_name(index: int) -> str:
    return f"callee{index}.run"
