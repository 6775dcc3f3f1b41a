"""Tensors of strings.

One holds positions in a pool of strings. Indexing, choosing and joining move only those positions, and so
fuse like any work on integers. A question about the strings is put to the pool, and its answers are read at
the positions.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from ...errors import TracingError, UnsupportedTypeError, located
from ...graph import primitives as p
from ...graph.node import Node
from ...runtime import codec
from ...tensors import EagerTensor, JitTensor, Tensor
from ...tensors.coded import CodedTensor, known_codes
from ...tensors.scope import current_scope
from ..creation.ranges import arange
from ..machinery.definition import as_tensor
from ..manipulation.shapes import concat, ravel, reshape
from . import string_operators

Part = np.ndarray | JitTensor
"""Encoded strings, of any shape."""


@dataclasses.dataclass(eq=False)
class Pool:
    """What a tensor and its views count their positions through. A write may add parts at the end."""

    parts: list[Part]
    is_given: bool = False
    """Whether the tensor stands for the first part itself, as an argument does, and not for a copy."""
    whole_node: Node | None = None
    """The positions that spell out the first part as it is."""

    def offset_of(self, part: Part) -> Any:
        """Return where `part` begins, adding it if it is new."""
        offset = 0
        for own in self.parts:
            if own is part:
                return offset
            offset += own.size
        self.parts.append(part)
        return offset


class StringTensor(CodedTensor):
    """A tensor of strings, some of which may be missing."""

    __slots__ = ("pool",)

    def __init__(self, codes: Tensor, dtype: np.dtype, pool: Pool) -> None:
        super().__init__(codes, dtype)
        self.pool = pool

    @classmethod
    def of(cls, strings: np.ndarray | Tensor, dtype: np.dtype, is_scalar: bool = False) -> StringTensor:
        """Return the tensor of strings that are encoded already."""
        part: Any = strings.numpy() if isinstance(strings, EagerTensor) else strings
        codes = reshape(arange(part.size), part.shape).copy()
        codes = codes[()] if is_scalar else codes
        node = codes.node if isinstance(codes, JitTensor) else None
        return cls(codes, dtype, Pool([part], True, node))

    def with_codes(self, codes: Tensor) -> StringTensor:
        pool = self.pool
        if isinstance(codes, JitTensor) and codes._buffer is not getattr(self.codes, "_buffer", None):
            pool = Pool(list(pool.parts), False, pool.whole_node)  # no view, so writes to it are its own
        return StringTensor(codes, self.dtype, pool)

    def _is_whole(self) -> bool:
        return isinstance(self.codes, JitTensor) and self.codes.node is self.pool.whole_node

    def carrier(self) -> Tensor:
        first = self.pool.parts[0]
        if self._is_whole() and isinstance(first, JitTensor) and first._is_scalar == self._is_scalar:
            return first
        parts = list(map(string_operators.tensor_of_strings, self.pool.parts))
        strings = string_operators.gather(parts, self.codes)
        strings._is_scalar = self._is_scalar
        return strings

    def _known_strings(self) -> np.ndarray | None:
        if any(isinstance(part, Tensor) for part in self.pool.parts):
            return None
        positions = known_codes(self.codes)
        if positions is None:
            return None
        parts: list[Any] = self.pool.parts
        table = parts[0].ravel() if len(parts) == 1 else np.concatenate(parts, axis=None)
        return table[positions.ravel()].reshape(positions.shape)

    def known_value(self) -> np.ndarray | None:
        strings = self._known_strings()
        return None if strings is None else codec.decode(strings, self.dtype)

    def vocabulary(self) -> list[str] | None:
        """Return the distinct encoded strings of the pool, if it is a constant of a trace."""
        if current_scope() is None or any(isinstance(part, Tensor) for part in self.pool.parts):
            return None
        return list(dict.fromkeys(item for part in self.pool.parts for item in part.flat))

    def read(self, answer: Callable[[Part], Tensor]) -> Tensor:
        """Return, for each element, what `answer` gives for it among the elements of its part."""
        if self._is_whole():
            result = answer(self.pool.parts[0])
            return result[()] if self._is_scalar else result
        return concat([ravel(answer(part)) for part in self.pool.parts])[self.codes]

    def positions_in(self, keys: Iterable[str]) -> Tensor:
        """Return the first position of each element among these encoded strings, or -1."""
        table: dict[str, int] = {}
        for position, key in enumerate(keys):
            table.setdefault(key, position)

        def look_up(part: Part) -> Tensor:
            if isinstance(part, np.ndarray) and current_scope() is not None:
                return as_tensor(
                    np.array([table.get(x, -1) for x in part.flat], np.int64).reshape(part.shape)
                )
            strings = string_operators.tensor_of_strings(part)
            return string_operators.look_up(strings, tuple(table), tuple(table.values()))

        return self.read(look_up)

    def is_missing(self, markers: Sequence[str] = codec.MISSING) -> Tensor:
        return self.positions_in(markers if self.dtype.kind != "U" else ()) >= 0

    def codes_in(self, pool: Pool) -> Tensor:
        """Return the positions of these strings in another pool, which gains the parts that it lacks."""
        codes, start = self.codes, 0
        for part in list(self.pool.parts):
            shift = pool.offset_of(part) - start
            if type(shift) is not int or shift:
                is_inside = (self.codes >= start) & (self.codes < start + part.size)
                codes = codes + (shift if len(self.pool.parts) == 1 else is_inside * shift)
            start += part.size
        return codes

    def assign(self, key: Any, value: StringTensor) -> None:
        first = self.pool.parts[0]
        if isinstance(first, JitTensor) and self.pool.is_given and first.node.op is p.parameter:
            raise located(TracingError("cannot write into strings that are an argument; write into a copy"))
        grown = Pool(list(self.pool.parts))
        self.codes[key] = value.converted(self.dtype).codes_in(grown)
        self.pool.parts = grown.parts

    def converted(self, dtype: np.dtype) -> StringTensor:
        """Return these strings under another dtype, which shares their positions."""
        if dtype == self.dtype:
            return self
        is_wide_enough = self.dtype.kind == "U" and (dtype.kind != "U" or dtype.itemsize >= self.itemsize)
        if is_wide_enough or dtype.kind == "O":
            return StringTensor(self.codes, dtype, self.pool)
        if any(isinstance(part, Tensor) for part in self.pool.parts):
            raise located(UnsupportedTypeError(f"cannot convert traced strings of {self.dtype} to {dtype}"))
        parts: list[Any] = self.pool.parts
        cast: list[Part] = [codec.encode(codec.decode(part, codec.STRING).astype(dtype)) for part in parts]
        return StringTensor(self.codes, dtype, Pool(cast, False, self.pool.whole_node))


def in_one_pool(operands: Sequence[StringTensor]) -> tuple[list[Tensor], Pool]:
    pool = Pool([])
    return [operand.codes_in(pool) for operand in operands], pool


def ranks(*operands: StringTensor) -> list[Tensor]:
    """Return integers that compare, within and across the operands, as their encoded strings do."""
    codes, pool = in_one_pool(operands)
    parts: list[Any] = pool.parts
    if current_scope() is not None and not any(isinstance(part, Tensor) for part in parts):
        table = as_tensor(np.unique(np.concatenate(parts, axis=None), return_inverse=True)[1])
    else:
        table = string_operators.ranks(list(map(string_operators.tensor_of_strings, parts)))
    return [table[positions] for positions in codes]
