"""One compiled signature of a jitted function."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import TracingError, located
from ..runtime.options import Target
from ..settings import Settings
from ..tensors import Tensor
from ..tensors.eager import wrap
from . import trees
from .arguments import ArrayKind, Call
from .models import model_of
from .signatures import Signature
from .trace import Form

if TYPE_CHECKING:
    import onnx

_OVERLAP_EFFORT = 10_000


class Compiled:
    def __init__(self, signature: Signature, names: Sequence[str], chosen: Settings, target: Target) -> None:
        from ..runtime.executable import Executable  # onnx takes long to import

        self.signature, self.trace, self.names = signature, signature.trace, names
        self.executable = Executable(
            self.trace.graph, fuse=chosen.fusion, threads=chosen.threads, target=target
        )
        self.is_current = self.trace.watch.is_current
        self.last_used = 0
        self.last_numbers: Sequence[int | float] = ()
        self.only_reads = not self.trace.written and not self.trace.relies_on_c_order
        self._lone_form = self.trace.results[0][0] if self.trace.structure is None else None

    def scalars(self, numbers: Sequence[int | float]) -> list[np.ndarray]:
        return [np.array(numbers[position], dtype) for position, dtype in self.signature.scalars]

    def run(self, call: Call) -> Any:
        trace, inputs = self.trace, call.arrays
        if trace.relies_on_c_order and not all(array.flags.c_contiguous for array in inputs):
            raise located(
                TracingError(
                    "the function writes through a reshaped array, which it can do only for C-contiguous "
                    "arguments; pass np.ascontiguousarray(x), or copy before reshaping"
                )
            )
        targets = self._targets(call) if trace.written else []
        self.last_numbers = call.numbers
        outputs = self.executable.run(inputs + self.scalars(call.numbers))
        for index, value in zip(trace.written, outputs[len(outputs) - len(trace.written) :]):
            np.copyto(np.asarray(targets[index]), value)
        return self.results(outputs, call.gives_tensors, targets)

    def results(
        self, outputs: list[np.ndarray], as_tensors: bool = False, targets: Sequence[Any] = ()
    ) -> Any:
        if not as_tensors and self._lone_form is Form.ARRAY:
            return outputs[0]
        if not as_tensors and self._lone_form is Form.SCALAR:
            return outputs[0][()]

        def deliver(form: Form, value: Any) -> Any:
            if form is Form.STATIC:
                return value.copy() if isinstance(value, np.ndarray | set | bytearray) else value
            if form is Form.ARGUMENT:
                return targets[value]
            if form is Form.NUMBER:
                return outputs[value].item()
            if as_tensors:
                return wrap(outputs[value], form is Form.SCALAR)
            return outputs[value][()] if form is Form.SCALAR else outputs[value]

        return trees.unflatten(self.trace.structure, [deliver(*result) for result in self.trace.results])

    def _targets(self, call: Call) -> list[Any]:
        """Return the array arguments as they were given, if those to be written can be."""
        given = [leaf for leaf, kind in zip(call.leaves, call.kinds) if isinstance(kind, ArrayKind)]
        arrays = [np.asarray(leaf) for leaf in given]
        for index in self.trace.written:
            is_mutable = isinstance(given[index], np.ndarray) or (
                isinstance(given[index], Tensor) and not given[index]._is_scalar
            )
            if not (is_mutable and arrays[index].flags.writeable):
                raise located(
                    ValueError(f"the function writes into {self.names[index]!r}, which is read-only")
                )
            for other, array in enumerate(arrays):
                if other != index and _overlap(arrays[index], array):
                    pair = f"{self.names[index]!r}, which shares memory with {self.names[other]!r}"
                    raise located(
                        ValueError(f"the function writes into {pair}; they overlap, so pass a copy")
                    )
        return given

    def model(self, name: str, target: Target) -> onnx.ModelProto:
        numbers = {self.signature.slots[at]: self.last_numbers[at] for at, _ in self.signature.scalars}
        return model_of(self.trace, name, self.names, target, numbers)


def _overlap(a: np.ndarray, b: np.ndarray) -> bool:
    try:
        return bool(np.shares_memory(a, b, max_work=_OVERLAP_EFFORT))  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True
