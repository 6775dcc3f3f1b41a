"""A random draw while tracing would be frozen into the graph, so it is refused."""

from __future__ import annotations

import pickle
import random
import sys
import threading
from collections.abc import Iterable
from typing import Any, NoReturn

from ...errors import TracingError, located
from ...tensors.numbers import plain

REFUSAL = (
    "the function draws from np.random, from random, or from a generator made outside it, and every call "
    "would repeat that one draw. Draw outside and pass the numbers in as an argument"
)
_SEEDED = frozenset(
    "default_rng RandomState Random SeedSequence MT19937 PCG64 PCG64DXSM Philox SFC64".split()
)
_HARMLESS = frozenset(["Generator", "BitGenerator"])


def is_generator(value: Any) -> bool:
    numpy_random = sys.modules.get("numpy.random")  # importing it takes a while
    kinds = (numpy_random.Generator, numpy_random.RandomState) if numpy_random else ()
    return issubclass(type(value), (random.Random, *kinds))


def _refuse(*args: Any, **kwargs: Any) -> NoReturn:
    raise located(TracingError(REFUSAL))


class DrawDetector:
    """Stands in for a module or a generator of random numbers. Only generators with a seed may be made."""

    def __init__(self, source: Any) -> None:
        self._source = source

    def __getattr__(self, name: str) -> Any:
        return guarded(getattr(self._source, name), name)


def guarded(value: Any, name: str) -> Any:
    def make(*args: Any, **kwargs: Any) -> Any:
        seeds = [*args, *kwargs.values()]
        if all(seed is None for seed in seeds) or any(isinstance(seed, DrawDetector) for seed in seeds):
            _refuse()
        return value(*map(plain, args), **{key: plain(seed) for key, seed in kwargs.items()})

    return make if name in _SEEDED else _refuse if callable(value) and name not in _HARMLESS else value


class States:
    """Catches the draws that no DrawDetector sees, such as a library's, by the generators' states."""

    def __init__(self, generators: Iterable[Any]) -> None:
        watched = [generator for generator in generators if not isinstance(generator, random.SystemRandom)]
        if threading.active_count() == 1 and "numpy.random" in sys.modules:  # else others may be drawing
            watched.append(sys.modules["numpy.random"].mtrand._rand)
        self._before = [(generator, pickle.dumps(generator)) for generator in watched]

    def have_changed(self) -> bool:
        return any(pickle.dumps(generator) != state for generator, state in self._before)
