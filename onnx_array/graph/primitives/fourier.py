"""The one Fourier transform that is a primitive; all others are built from it or from `matmul`."""

from __future__ import annotations

import numpy as np

from ..node import (
    FLOAT64,
    Node,
    make,
    primitive,
)


def _dft_with_numpy(pairs: np.ndarray) -> np.ndarray:
    spectrum = np.fft.fft(pairs[..., 0] + 1j * pairs[..., 1])
    return np.stack([spectrum.real, spectrum.imag], -1)


@primitive(_dft_with_numpy, kinds="f", can_fail=False)
def dft(pairs: Node) -> Node:
    """The forward transform of float64 rows of shape `(batch, length, 2)`. The length is a power of two."""
    assert pairs.dtype == FLOAT64 and pairs.ndim == 3 and pairs.shape[2] == 2
    return make(dft, (pairs,), FLOAT64, pairs.shape)
