"""Running kernels without a session, as a program that native/direct.c describes."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from ..codegen.kernel_code import KernelCode
from ..compiler.direct import DirectPlan, Launch, Reshape
from . import shim

Runner = Callable[[Sequence[np.ndarray]], list[np.ndarray] | None]

_RESHAPE = _TEMPORARY = _AS_PLANNED = -1


def direct_runner(
    plan: DirectPlan, argument_count: int, kernels: Mapping[KernelCode, shim.Kernel], threads: int
) -> Runner:
    """Return a function that gives the outputs, or None when the session must run after all."""
    steps = list(_with_first_slots(plan, argument_count + len(plan.constants)))
    reshapes = {slot: step for slot, step in steps if not isinstance(step, Launch)}
    returned: dict[int, tuple[int, ...]] = {}
    for index, slot in enumerate(plan.outputs):
        source, shape = reshapes.get(slot, (slot, None))
        returned[source] = (index, _AS_PLANNED) if shape is None else (index, len(shape), *shape)

    words, dtypes = [threads, plan.is_small, argument_count, len(steps)], {}
    for first, step in steps:
        if not isinstance(step, Launch):
            words += _RESHAPE, step.slot, len(step.shape), *step.shape
            continue
        words += kernels[step.code].key, *step.slots
        for slot, y in enumerate(step.code.outputs, first):
            words += returned.get(slot, [_TEMPORARY])
            dtypes[slot] = y.dtype
    program, result_dtypes = np.array(words, np.int64).tobytes(), tuple(dtypes[slot] for slot in returned)
    return functools.partial(shim.extension().run_directly, program, plan.constants, result_dtypes, np.empty)


def _with_first_slots(plan: DirectPlan, slot: int) -> Iterator[tuple[int, Launch | Reshape]]:
    for step in plan.steps:
        yield slot, step
        slot += len(step.code.outputs) if isinstance(step, Launch) else 1
