"""The state of a Generator or a RandomState as a vector of 64-bit words."""

from __future__ import annotations

import dataclasses
import struct
import sys
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

WORD = np.dtype(np.uint64)
_scratch = threading.local()


def is_generator(value: Any) -> bool:
    module = sys.modules.get("numpy.random")  # importing it takes a while
    return module is not None and type(value) in (module.Generator, module.RandomState)


def bit_generator_of(generator: Any) -> Any:
    return generator.bit_generator if isinstance(generator, np.random.Generator) else generator._bit_generator


@dataclasses.dataclass(frozen=True)
class Kind:
    """The classes of a generator and of its source of bits."""

    front: type
    bits: type

    @classmethod
    def of(cls, generator: Any) -> Kind:
        return cls(type(generator), type(bit_generator_of(generator)))

    @property
    def is_legacy(self) -> bool:
        return issubclass(self.front, np.random.RandomState)

    def made(self, words: np.ndarray) -> Any:
        """Return a new generator in this state."""
        restore(generator := self.front(self.bits(0)), words)
        return generator

    def holding(self, words: np.ndarray) -> Any:
        """Return a generator in this state, which the thread's next such call will reuse."""
        kept: dict[Any, Any] = vars(_scratch)
        if self not in kept:
            kept[self] = self.made(words)
        restore(kept[self], words)
        return kept[self]


def _state(generator: Any) -> dict[str, Any]:
    is_new = isinstance(generator, np.random.Generator)
    return generator.bit_generator.state if is_new else generator.get_state(legacy=False)


def _fields(state: dict[str, Any]) -> Iterator[tuple[dict[str, Any], str, Any]]:
    for name, value in state.items():
        if isinstance(value, dict):
            yield from _fields(value)
        elif not isinstance(value, str):
            yield state, name, value


def _bytes_of(field: Any) -> bytes:
    if isinstance(field, np.ndarray):
        return field.astype("<u8").tobytes()
    return struct.pack("<d", field) if isinstance(field, float) else int(field).to_bytes(16, "little")


def words_of(generator: Any) -> np.ndarray:
    """Return the fields of the state in order. An int takes two words, of which the low one comes first."""
    parts = [_bytes_of(value) for _, _, value in _fields(_state(generator))]
    return np.frombuffer(b"".join(parts), "<u8").astype(WORD)


def restore(generator: Any, words: np.ndarray) -> None:
    state, data, start = _state(generator), words.astype("<u8").tobytes(), 0
    for fields, name, value in _fields(state):
        if isinstance(value, np.ndarray):
            fields[name] = words[start // 8 : start // 8 + value.size].astype(value.dtype)
            start += 8 * value.size
        elif isinstance(value, float):
            (fields[name],), start = struct.unpack_from("<d", data, start), start + 8
        else:
            fields[name], start = int.from_bytes(data[start : start + 16], "little"), start + 16
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    else:
        generator.set_state(state)
