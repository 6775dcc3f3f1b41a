"""A random draw while tracing would be frozen into the graph, so only those from a fixed seed are allowed."""

from __future__ import annotations

import functools
import random
import sys
from typing import Any, NoReturn

from ...errors import TracingError, located
from .. import packages
from ..semantics import exposure, native
from ..state.bodies import frozen_by_a_body
from ..tracer import Tracer
from .registry import Function, finder

_MAKERS = frozenset(
    "default_rng Generator RandomState Random SeedSequence MT19937 PCG64 PCG64DXSM Philox SFC64".split()
)


def is_generator(value: Any) -> bool:
    module = sys.modules.get("numpy.random")  # importing it takes a while
    kinds = (module.Generator, module.RandomState, module.BitGenerator, module.SeedSequence) if module else ()
    return issubclass(type(value), (random.Random, *kinds))


def _refuse() -> NoReturn:
    raise located(
        TracingError(
            "the function draws from np.random, from random, or from a generator made outside it, and every "
            "call would repeat that one draw. Draw outside and pass the numbers in as an argument"
        )
    )


def require_seeded(tracer: Tracer, generator: Any) -> None:
    """Refuse a draw that would differ at the next call, or at the next step of a loop."""
    if id(generator) not in tracer.seeded:
        _refuse()
    if tracer.seeded[id(generator)][1] < len(tracer.bodies):
        raise frozen_by_a_body("draws from a generator that was made before it")


@finder
def _random_function(tracer: Tracer, function: Any) -> Function | None:
    if is_generator(receiver := native.receiver_of(function)):
        return functools.partial(_draw, tracer, receiver, function)
    module = packages.module_name(function)
    if module == "random" or module.startswith("numpy.random"):
        is_maker = getattr(function, "__name__", "") in _MAKERS
        return functools.partial(_make, tracer, function) if is_maker else lambda *args, **kwargs: _refuse()
    return None


def _make(tracer: Tracer, maker: Function, /, *args: Any, **kwargs: Any) -> Any:
    """One without a seed may be made, as SciPy makes them in passing, but not drawn from."""
    seeds = [seed for seed in (*args, *kwargs.values()) if seed is not None]
    made = maker(*exposure.known(tracer, args), **exposure.known(tracer, kwargs))
    if seeds and all(id(seed) in tracer.seeded for seed in seeds if is_generator(seed)):
        depth = min([len(tracer.bodies), *(tracer.seeded[id(x)][1] for x in seeds if is_generator(x))])
        tracer.seeded.setdefault(id(made), (made, depth))
    return made


def _draw(tracer: Tracer, generator: Any, method: Function, /, *args: Any, **kwargs: Any) -> Any:
    require_seeded(tracer, generator)
    if method.__name__ == "shuffle" and args and isinstance(args[0], list):
        tracer.outside.take_over(args[0])
        return method(*args, **kwargs)
    result = native.compiled_call(tracer, method, args, kwargs)
    for child in filter(is_generator, result if isinstance(result, list) else [result]):  # as `spawn` gives
        tracer.seeded[id(child)] = child, len(tracer.bodies)
    return result
