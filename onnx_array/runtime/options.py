"""The ONNX versions that a function is compiled for."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping

OLDEST_OPSET, DEFAULT_OPSET = 17, 21
_OLDEST_IR_VERSION = 4  # before it, initializers had to be inputs


@dataclasses.dataclass(frozen=True)
class Target:
    opsets: tuple[tuple[str, int], ...] = (("", DEFAULT_OPSET),)
    ir_version: int | None = None

    @classmethod
    def of(cls, opsets: Mapping[str, int] | None, ir_version: int | None) -> Target:
        chosen = {"": DEFAULT_OPSET} | {("" if k == "ai.onnx" else k): v for k, v in (opsets or {}).items()}
        if not isinstance(chosen[""], int) or chosen[""] < OLDEST_OPSET:
            raise ValueError(f"opset {chosen['']!r} is not supported; the oldest is {OLDEST_OPSET}")
        if ir_version is not None and (not isinstance(ir_version, int) or ir_version < _OLDEST_IR_VERSION):
            raise ValueError(
                f"ir_version {ir_version!r} is not supported; the oldest is {_OLDEST_IR_VERSION}"
            )
        return cls(tuple(chosen.items()), ir_version)


DEFAULT_TARGET = Target()
