"""The result of compiling a graph to be run."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable

import numpy as np

from ..lowering import Lowered
from .direct import DirectPlan


@dataclasses.dataclass(frozen=True)
class Program:
    """Everything needed to start a session. Its pickle holds no graph and no address.

    The model takes and gives a complex array as real pairs.
    """

    lowered: Lowered
    input_dtypes: tuple[np.dtype, ...]
    output_dtypes: tuple[np.dtype, ...]
    takes_bools_as_bytes: bool
    libraries: tuple[str, ...]
    """The paths of the custom kernels that it needs."""
    has_foreign_nodes: bool
    may_run_long: bool
    needs_session_threads: bool
    in_place: Iterable[tuple[int, int]]
    """The pairs of an input and an output that may be one buffer, unless an optimiser changes the model."""
    direct: DirectPlan | None
