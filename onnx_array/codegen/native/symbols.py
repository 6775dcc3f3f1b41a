"""What native code may use of the shim and of NumPy, by names that `runtime/symbols.py` resolves."""

from __future__ import annotations

import numpy as np

from ...graph.node import INT64
from ..ir_builder import IRBuilder, Register

UFUNCS: dict[str, tuple[tuple[str, ...], str]] = {
    "matmul": (("nk", "km", "nm"), "ff->f dd->d"),
    "solve": (("mm", "mn", "mn"), "dd->d DD->D"),
    "det": (("mm", ""), "d->d D->D"),
    "slogdet": (("mm", "", ""), "d->dd D->Dd"),
    **dict.fromkeys(("cholesky_lo", "cholesky_up"), (("mm", "mm"), "d->d D->D")),
    **dict.fromkeys(("eigh_lo", "eigh_up"), (("mm", "m", "mm"), "d->dd D->dD")),
    **dict.fromkeys(("eigvalsh_lo", "eigvalsh_up"), (("mm", "m"), "d->d D->d")),
    "eig": (("mm", "m", "mm"), "d->DD D->DD"),
    "eigvals": (("mm", "m"), "d->D D->D"),
    "svd": (("mn", "p"), "d->d D->d"),
    "svd_s": (("mn", "mp", "p", "pn"), "d->ddd D->DdD"),
    "svd_f": (("mn", "mm", "p", "nn"), "d->ddd D->DdD"),
    "qr_r_raw": (("mn", "p"), "d->d D->D"),
    "qr_reduced": (("mn", "k", "mk"), "dd->d DD->D"),
    "qr_complete": (("mn", "n", "mm"), "dd->d DD->D"),
    "fft": (("n", "", "m"), "Dd->D"),
    "ifft": (("m", "", "n"), "Dd->D"),
    **dict.fromkeys(("rfft_n_even", "rfft_n_odd"), (("n", "", "m"), "dd->D")),
    "irfft": (("m", "", "n"), "Dd->d"),
}
"""The ufuncs whose loops may be called: a letter for each axis of each operand, and the dtypes."""


def call_shim(f: IRBuilder, name: str, *arguments: Register | str) -> Register:
    """Call the C function `onnx_array_<name>`. An argument that is no register is an address."""
    typed = (x if isinstance(x, Register) else f"ptr {x}" for x in arguments)
    return Register(f.call(f"onnx_array.{name}", "i64", *typed), INT64)


def loop_of(f: IRBuilder, ufunc: str, codes: str) -> str:
    """Return the address of a `Loop` of numpy_loops.h, for dtypes that are written as in "dd->d"."""
    return _declared(f, f"numpy.loop.{ufunc}.{codes.replace('->', '.')}")


def functions_of(f: IRBuilder, dtype: np.dtype) -> str:
    """Return the address of a `Dtype` of numpy_loops.h."""
    return _declared(f, f"numpy.dtype.{dtype.name}")


def sampler_named(f: IRBuilder, name: str) -> str:
    """Return the address of one of NumPy's functions for random numbers."""
    return _declared(f, f"numpy.sampler.{name}")


def _declared(f: IRBuilder, name: str) -> str:
    f.declarations[f"@{name} = external global i8"] = None
    return f"@{name}"
