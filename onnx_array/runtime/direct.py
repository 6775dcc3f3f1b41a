"""Running kernels without a session."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..codegen.kernel_code import KernelCode
from ..compiler.direct import DirectPlan, Launch, Reshape
from . import shim

Runner = Callable[[Sequence[np.ndarray]], list[np.ndarray] | None]


def direct_runner(plan: DirectPlan, kernels: Mapping[KernelCode, shim.Kernel], threads: int) -> Runner:
    """Return a function that gives the outputs, or None when the session must run after all."""
    steps = tuple(_for_the_shim(step, kernels, threads, plan.is_small) for step in plan.steps)
    constants, wanted, run_steps, empty = plan.constants, plan.outputs, shim.extension().run_steps, np.empty
    first = wanted[0]
    adjacent = (
        slice(first, first + len(wanted)) if wanted == list(range(first, first + len(wanted))) else None
    )

    def run(arrays: Sequence[np.ndarray]) -> list[np.ndarray] | None:
        values = [*arrays, *constants]
        if not run_steps(steps, values, empty):
            return None
        return values[adjacent] if adjacent else [values[slot] for slot in wanted]

    return run


def _for_the_shim(
    step: Reshape | Launch, kernels: Mapping[KernelCode, shim.Kernel], threads: int, is_small: bool
) -> Any:
    if isinstance(step, Launch):
        item_sizes = bytes(x.dtype.itemsize for x in step.code.inputs)
        dtypes = tuple(y.dtype for y in step.code.outputs)
        return kernels[step.code].key, step.slots, dtypes, item_sizes, threads, is_small
    slot, shape = step
    return lambda values: values.append(values[slot].reshape(shape))
