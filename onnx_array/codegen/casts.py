"""Casts as LLVM instructions.

C and LLVM leave it undefined which integer a NaN or too large a float becomes. NumPy gives what the processor
does, and so do we. Where its vector loop and its scalar loop disagree, we follow the scalar one.
"""

from __future__ import annotations

import sys

import numpy as np

from ..graph.node import BOOL, FLOAT16, INT64
from ..loops.target import is_arm
from .ir_builder import IRBuilder, Register, suffix, type_of


def cast(f: IRBuilder, x: Register, dtype: np.dtype) -> Register:
    source, target = x.dtype, dtype
    if FLOAT16 in (source, target):  # the other is float32
        half = "half" if x.lanes == 1 else f"<{x.lanes} x half>"
        first, second = ("bitcast", "fpext") if source == FLOAT16 else ("fptrunc", "bitcast")
        middle = f.name(f"{first} {x} to {half}")
        return f.compute(f"{second} {half} {middle} to {type_of(target, x.lanes)}", x, target)
    if target == BOOL:
        return f.binary("fcmp une" if source.kind == "f" else "icmp ne", x, 0)
    widens = target.itemsize > source.itemsize or source == BOOL
    if source.kind != "f":
        if target.kind == "f":
            return f.convert("sitofp" if source.kind == "i" else "uitofp", x, target)
        return f.convert("trunc" if not widens else "sext" if source.kind == "i" else "zext", x, target)
    if target.kind == "f":
        return f.convert("fpext" if widens else "fptrunc", x, target)
    return f.convert("trunc", (_truncate_on_arm if is_arm() else _truncate_on_x86)(f, x, target), target)


def _truncate_on_arm(f: IRBuilder, x: Register, target: np.dtype) -> Register:
    """Saturate at the limits of 32 or 64 bits. NaN becomes 0."""
    wide = np.dtype(f"{target.kind}{max(target.itemsize, 4)}")
    types = f"{suffix(wide, x.lanes)}.{suffix(x.dtype, x.lanes)}"
    name = f"llvm.{'fptosi' if target.kind == 'i' else 'fptoui'}.sat.{types}"
    return Register(f.call(name, type_of(wide, x.lanes), x), wide, x.lanes)


def _truncate_on_x86(f: IRBuilder, x: Register, target: np.dtype) -> Register:
    """Its instructions make only signed integers of 32 and 64 bits, from which C compilers get the rest."""
    if target != np.uint64:
        return _signed_or_least(f, x, INT64 if target in (INT64, np.dtype(np.uint32)) else np.dtype(np.int32))
    is_high = f.binary("fcmp oge", x, 2.0**63)
    if sys.platform == "win32":  # MSVC treats what is too large as it does NaN, where GCC gives 0
        is_high = f.binary("and", is_high, f.binary("fcmp olt", x, 2.0**64))
    low = _signed_or_least(f, f.select(is_high, f.binary("fsub", x, 2.0**63), x), INT64)
    return f.select(is_high, f.binary("xor", low, -(2**63)), low)


def _signed_or_least(f: IRBuilder, x: Register, dtype: np.dtype) -> Register:
    limit = 2.0 ** (8 * dtype.itemsize - 1)
    fits = f.binary("fcmp olt", f.intrinsic("fabs", x), limit)
    return f.select(fits, f.convert("fptosi", x, dtype), int(-limit))
