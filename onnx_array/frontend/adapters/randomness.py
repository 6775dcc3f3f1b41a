"""Random draws. NumPy's are made by the running graph, unless their seed is fixed and so they are constants.

Python's `random` has no traced form, so it is allowed only from a fixed seed.
"""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import random
import sys
from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np

from ...errors import TracingError, located
from ...functions.host import nesting
from ...functions.machinery.definition import USER_ERRORS
from ...functions.random import methods, portable, states, streams
from ...functions.random.streams import FixedStream, NotFixed, Stream
from ...graph import primitives as p
from ...graph import sizes
from ...graph.node import Node
from ...tensors import JitTensor
from ...tensors.promotion import to_node
from ...tensors.scope import current_scope
from .. import packages
from ..semantics import exposure, native, types
from ..semantics.functions import are_constant
from ..state.bodies import frozen_by_a_body
from ..tracer import Tracer
from .registry import Function, finder

_MAKERS = frozenset(
    "default_rng Generator RandomState Random SeedSequence MT19937 PCG64 PCG64DXSM Philox SFC64".split()
)
_OF_THE_GLOBAL_STATE = {"seed": "seed", "ranf": "random_sample", "sample": "random_sample"}


def is_generator(value: Any) -> bool:
    module = sys.modules.get("numpy.random")  # importing it takes a while
    kinds = (module.Generator, module.RandomState, module.BitGenerator, module.SeedSequence) if module else ()
    return issubclass(type(value), (random.Random, *kinds))


def _refuse(name: str) -> NoReturn:
    raise located(
        TracingError(
            f"{name} cannot be traced, and every call would repeat its one result. Draw with the methods of "
            "a np.random.Generator, or draw outside and pass the numbers in as an argument"
        )
    )


def require_seeded(tracer: Tracer, generator: Any, name: str = "this draw") -> None:
    """Refuse a draw that would differ at the next call, or at the next step of a loop."""
    if id(generator) not in tracer.seeded:
        _refuse(name)
    if tracer.seeded[id(generator)][1] is not current_scope():
        raise frozen_by_a_body("draws from a generator that was made before it")


@finder
def _random_function(tracer: Tracer, function: Any) -> Function | None:
    if is_generator(receiver := native.receiver_of(function)):
        if (watched := tracer.outside.watched(function)) is not None:
            tracer.outside.guards.pin(watched.source, function)
            tracer.outside.root(receiver, watched.source.label)
        elif states.is_generator(receiver) and receiver is np.random.mtrand._rand:
            tracer.outside.root(receiver, "np.random")
        return functools.partial(_call, tracer, receiver, function.__name__)
    module, name = packages.module_name(function), getattr(function, "__name__", "")
    if module != "random" and not module.startswith("numpy.random"):
        return None
    if name in _MAKERS:
        return functools.partial(_make, tracer, function)
    if module != "random" and name in _OF_THE_GLOBAL_STATE:
        generator = tracer.outside.root(np.random.mtrand._rand, "np.random")
        return functools.partial(_call, tracer, generator, _OF_THE_GLOBAL_STATE[name])
    return lambda *args, **kwargs: _refuse(f"{module}.{name}")


@dataclasses.dataclass
class _Recipe:
    """A call that makes a generator or its seed. Its arguments may hold traced values and other recipes."""

    maker: Function
    args: Any
    kwargs: Any

    def seeds(self) -> list[Node]:
        return [to_node(x) for x in nesting.leaves_of(self) if types.is_traced(x)]

    def blank(self) -> _Recipe:
        return nesting.mapped(lambda x: ... if types.is_traced(x) else x, self)

    def __call__(self, *seeds: Any) -> Any:
        """Follow a blank recipe."""
        return self._made(iter(seeds))

    def _made(self, seeds: Iterator[Any]) -> Any:
        def filled(x: Any) -> Any:
            return next(seeds) if x is ... else x._made(seeds) if type(x) is _Recipe else x

        args, kwargs = nesting.mapped(filled, (self.args, self.kwargs), lambda x: type(x) is _Recipe)
        return self.maker(*args, **kwargs)

    def example(self) -> Any:
        ones = (np.ones([sizes.estimate(size) for size in x.shape], x.dtype) for x in self.seeds())
        return self.blank()(*(x if x.ndim else x.item() for x in ones))

    def state(self, is_for_a_model: bool, example: Any) -> Node:
        if not is_for_a_model:
            return streams.seeded_state(self.blank().__call__, self.seeds(), example)
        fixed = p.constant(states.words_of(example)[:4])  # stands for the seeds that are not traced
        return portable.state_from([fixed, *self.seeds()])


def _recipe(tracer: Tracer, maker: Function, args: Any, kwargs: dict[str, Any]) -> _Recipe:
    recipes = tracer.generators.recipes
    args, kwargs = native.exposed(tracer, args, kwargs)
    if all(seed is None for seed in (*args, *kwargs.values())):
        bounds = {"low": 0, "high": 2**32, "size": 4}
        args, kwargs = [methods.draw(tracer.generators.entropy(), "integers", (), bounds)], {}
    seeds = nesting.mapped(lambda x: recipes[id(x)][1] if id(x) in recipes else x, (args, kwargs))
    return _Recipe(maker, *seeds)


def _make(tracer: Tracer, maker: Function, /, *args: Any, **kwargs: Any) -> Any:
    seeds = [seed for seed in (*args, *kwargs.values()) if seed is not None]
    sources = [seed for seed in seeds if is_generator(seed)]
    is_fixed = bool(seeds) and are_constant(tracer, seeds)
    is_python = packages.module_name(maker) == "random"
    if is_python or (is_fixed and not any(id(x) in tracer.generators.recipes for x in sources)):
        made = maker(*exposure.known(tracer, args), **exposure.known(tracer, kwargs))
        if seeds and all(id(x) in tracer.seeded for x in sources):
            scope = tracer.seeded[id(sources[0])][1] if sources else current_scope()
            tracer.seeded.setdefault(id(made), (made, scope))
        return made
    if maker is np.random.default_rng and sources and states.is_generator(sources[0]):
        return maker(sources[0])
    recipe = _recipe(tracer, maker, args, kwargs)
    made = recipe.example()
    if states.is_generator(made):
        for source in sources:  # two generators on one bit generator would repeat each other
            if isinstance(source, np.random.BitGenerator) and not tracer.generators.recipes.pop(
                id(source), None
            ):
                _refuse("a second generator on one bit generator")
        tracer.generators.add(made, recipe.state(tracer.is_for_a_model, made), current_scope())
    else:
        tracer.generators.recipes[id(made)] = made, recipe
    return made


def _call(tracer: Tracer, generator: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
    """Call a method of a generator, a bit generator or a seed sequence."""
    if not states.is_generator(generator):
        return _on_constants(tracer, generator, name, args, kwargs)
    scope = current_scope()
    if id(generator) in tracer.seeded and tracer.seeded[id(generator)][1] is scope:
        operands = [*args, *kwargs.values()]
        if are_constant(tracer, operands) or (tracer.is_for_a_model and exposure.is_known(tracer, operands)):
            return _on_constants(tracer, generator, name, args, kwargs)
        if name != "seed":
            with contextlib.suppress(NotFixed):
                return _draw(tracer, FixedStream(generator), name, args, kwargs)
    if (stream := tracer.stream_of(generator)) is None:
        _refuse("a generator that was made by untraced code")
    if scope is not None and not scope.may_write(stream.state._buffer):
        raise located(
            TracingError("cannot draw inside vmap or apply_along_axis; draw before, and map over that")
        )
    tracer.generators.has_drawn = True
    if name == "seed" and stream.kind == states.Kind(np.random.RandomState, np.random.MT19937):
        return _seed(tracer, stream, args, kwargs)
    return _draw(tracer, stream, name, args, kwargs)


def _draw(tracer: Tracer, stream: Stream, name: str, args: Any, kwargs: dict[str, Any]) -> Any:
    try:
        return methods.draw(stream, name, *native.exposed(tracer, args, kwargs))
    except USER_ERRORS as error:
        located(error)
        raise


def _seed(tracer: Tracer, stream: Stream, args: Any, kwargs: dict[str, Any]) -> None:
    recipe = _recipe(tracer, np.random.RandomState, args, kwargs)
    example = recipe.example()
    is_fixed = not (recipe.seeds() or tracer.is_for_a_model)
    stream.state[...] = (
        states.words_of(example) if is_fixed else JitTensor(recipe.state(tracer.is_for_a_model, example))
    )


def _on_constants(tracer: Tracer, generator: Any, name: str, args: Any, kwargs: dict[str, Any]) -> Any:
    require_seeded(tracer, generator, f"{type(generator).__name__}.{name}")
    method = getattr(generator, name)
    if name == "shuffle" and args and isinstance(args[0], list):
        tracer.outside.take_over(args[0])
        return method(*args, **kwargs)
    result = native.compiled_call(tracer, method, args, kwargs)
    for child in filter(is_generator, result if isinstance(result, list) else [result]):  # as `spawn` gives
        tracer.seeded[id(child)] = child, current_scope()
    return result
