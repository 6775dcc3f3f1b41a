"""Comparing an exported model with the Python function, on example inputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnxruntime as ort

from ...errors import located
from ...runtime import codec
from ...tables.sparse import is_sparse
from ...tensors import Tensor

_ROUNDING_ERRORS = 16


def verify(
    session: ort.InferenceSession,
    examples: Mapping[str, np.ndarray],
    expected: Sequence[Any],
    epsilon: float,
    may_be_wider: bool = False,
) -> None:
    """Raise unless the model gives `expected`. `epsilon` is that of the coarsest float that it computes in.

    A float may differ by `sqrt(epsilon)` times the largest of its array. All else must be equal.
    With `may_be_wider`, the model may have float64 where these examples need less.
    """
    results = _run(session, examples)
    if len(results) != len(expected):
        raise _mismatch(f"the model has {len(results)} outputs, but the function returned {len(expected)}")
    for index, (output, got, value) in enumerate(zip(session.get_outputs(), results, expected)):
        value = value.toarray() if is_sparse(value) else value
        is_encoded = isinstance(value, Tensor) and value.dtype == codec.STRING  # an eager tensor's carrier
        want = np.asarray(value) if is_encoded else codec.encode(np.asarray(value))
        if may_be_wider and got.dtype == np.float64 and want.dtype.kind in "iuf":
            want = want.astype(np.float64)
        if (got.shape, got.dtype) != (want.shape, want.dtype):
            raise _mismatch(f"{output.name} is {got.dtype}{got.shape} and should be {want.dtype}{want.shape}")
        wrong = got != want
        if want.dtype.kind == "f":
            wrong = _differs(got, want, epsilon**0.5 * _largest(want))
            if wrong.any():
                wrong = _differs(got, want, _noise(session, examples, index, got, epsilon)) & wrong
        if np.any(wrong):
            at = tuple(map(int, np.argwhere(wrong)[0]))
            raise _mismatch(
                f"{np.sum(wrong)} of the {want.size} elements of {output.name} differ; "
                f"the one at {at} is {got[at]} and should be {want[at]}"
            )


def _mismatch(detail: str) -> ValueError:
    return located(
        ValueError(
            f"the model does not match the function on the examples: {detail}. A function that keeps state, "
            "or that treats tensors and NumPy arrays differently, cannot be exported faithfully. "
            "verify=False skips this comparison"
        )
    )


def _run(session: ort.InferenceSession, examples: Mapping[str, np.ndarray]) -> list[np.ndarray]:
    try:
        return session.run(
            None, {k: x if x.dtype == codec.STRING else codec.encode(x) for k, x in examples.items()}
        )
    except Exception as error:  # onnxruntime's exceptions share no other base
        raise located(ValueError(f"the model fails on the examples: {error}")) from None


def _largest(array: np.ndarray) -> float:
    return float(np.abs(array[np.isfinite(array)]).max(initial=0))


def _differs(got: np.ndarray, want: np.ndarray, tolerance: float) -> np.ndarray:
    with np.errstate(all="ignore"):
        return ~np.isclose(got.astype(np.float64), want.astype(np.float64), 0, tolerance, equal_nan=True)


def _noise(
    session: ort.InferenceSession,
    examples: Mapping[str, np.ndarray],
    index: int,
    got: np.ndarray,
    epsilon: float,
) -> float:
    """Estimate the rounding error of an output, which is all of it if its terms cancel to nearly 0."""
    floats = {name: array for name, array in examples.items() if array.dtype.kind in "fc"}
    random, spread = np.random.default_rng(0), 0.0
    with np.errstate(all="ignore"):
        for _ in range(4):
            nudged = {
                k: (v * random.normal(1, 4 * epsilon, v.shape)).astype(v.dtype) for k, v in floats.items()
            }
            moved = _run(session, {**examples, **nudged})[index]
            spread = max(spread, _largest(moved - got) if moved.shape == got.shape else 0)
    most = epsilon**0.5 * max(map(_largest, floats.values()), default=0)  # more would be a discontinuity
    return min(_ROUNDING_ERRORS * spread, most)
