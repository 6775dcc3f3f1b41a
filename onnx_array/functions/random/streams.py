"""NumPy's own stream of random numbers, drawn by a running graph."""

from __future__ import annotations

import abc
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

from ...errors import TracingError, located
from ...graph import primitives as p
from ...graph import sizes
from ...graph.node import ArrayType, Node
from ...graph.sizes import Shape
from ...runtime import samplers
from ...tensors import JitTensor
from .states import WORD, Kind, words_of

Parameters = Mapping[str, Any]
"""A draw's arguments by name. Those that hold numbers are nodes."""


class Stream(abc.ABC):
    def __init__(self, kind: Kind, state: JitTensor) -> None:
        self.kind, self.state = kind, state

    @abc.abstractmethod
    def sample(self, method: str, parameters: Parameters, result: ArrayType, size: Shape | None) -> Node:
        """Return what the generator's `method` would for this `size`, and move the state on."""


def _only_here(*operands: Node, **options: Any) -> NoReturn:
    message = (
        "NumPy's stream of random numbers is drawn only on the CPU, by jit. ox.export gives a model a seed"
    )
    raise located(TracingError(message))


def _as_given(x: np.ndarray) -> Any:
    return x.copy() if x.ndim else x.item()


def _by_python(
    inputs: Sequence[np.ndarray],
    results: Sequence[np.ndarray],
    kind: Kind,
    method: str,
    names: Sequence[str],
    settings: Sequence[tuple[str, Any]],
    rank: int | None,
    sampler: str | None,
) -> None:
    (words, *operands), (state, values) = inputs, results
    generator = kind.holding(words)
    arguments = dict(settings) | {name: _as_given(x) for name, x in zip(names, operands)}
    if rank is not None:
        arguments["size"] = values.shape[:rank]
    values[...] = getattr(generator, method)(**arguments)
    state[...] = words_of(generator)


@functools.cache
def _routine(method: str, kernel: str = "") -> p.Routine:
    return p.Routine(f"{method}(NumPy's generator)", _only_here, _by_python, kernel)


class NumpyStream(Stream):
    def sample(self, method: str, parameters: Parameters, result: ArrayType, size: Shape | None) -> Node:
        if method == "standard_exponential" and self.kind.is_legacy:
            return -p.log(1 - self.sample("random", {}, result, size))
        nodes = {name: value for name, value in parameters.items() if isinstance(value, Node)}
        settings = tuple((name, value) for name, value in parameters.items() if name not in nodes)
        sampler = self._sampler(method, parameters, result)
        options = {"kind": self.kind, "method": method, "names": tuple(nodes), "settings": settings}
        options |= {"rank": None if size is None else len(size), "sampler": sampler}
        operands, algorithm = nodes.values(), _routine(method, "draw" if sampler else "")
        before = self.state.node
        node = p.routine(
            before,
            *operands,
            algorithm=algorithm,
            types=[before.type, result],
            options=tuple(options.items()),
        )
        state, values = p.picks(node)
        self.state._write(JitTensor(state))
        return values

    def _sampler(self, method: str, parameters: Parameters, result: ArrayType) -> str | None:
        """Name the C function of NumPy's that native code can call for this draw, if there is one."""
        if self.kind.bits not in (np.random.PCG64, np.random.MT19937):
            return None
        if method in ("integers", "randint"):
            ends = [parameters["low"], parameters["high"]]
            is_plain = all(isinstance(x, Node) and not x.ndim and x.dtype.kind == "i" for x in ends)
            name = f"{'masked' if self.kind.is_legacy else 'bounded'}_int64"
            return name if is_plain and result.dtype == "i8" and samplers.exists(name) else None
        if self.kind.is_legacy and method != "random":
            return "polar" if method == "standard_normal" else None
        name = f"{method}_{result.dtype}"
        return name if parameters.get("method", "zig") == "zig" and samplers.exists(name) else None


def _seed(inputs: Sequence[np.ndarray], results: Sequence[np.ndarray], make: Callable[..., Any]) -> None:
    results[0][...] = words_of(make(*(_as_given(x) for x in inputs)))


_SEED = p.Routine("seeding(NumPy's generator)", _only_here, _seed)


def seeded_state(make: Callable[..., Any], seeds: Sequence[Node], example: Any) -> Node:
    """Return the state of the generator `make(*seeds)`, which is of the kind of `example`."""
    types = [ArrayType(WORD, words_of(example).shape)]
    return p.pick(p.routine(*seeds, algorithm=_SEED, types=types, options=(("make", make),)), 0)


class NotFixed(Exception):
    """A draw depends on traced values."""


class FixedStream(Stream):
    """A real generator with a fixed seed, whose draws are constants of the trace."""

    def __init__(self, generator: Any) -> None:
        self.kind, self._generator = Kind.of(generator), generator

    def sample(self, method: str, parameters: Parameters, result: ArrayType, size: Shape | None) -> Node:
        arguments = {name: x.value if isinstance(x, Node) else x for name, x in parameters.items()}
        if not sizes.is_static(result.shape) or any(
            isinstance(x, Node) and x.value is None for x in parameters.values()
        ):
            raise NotFixed
        arguments = {name: _as_given(x) if isinstance(x, np.ndarray) else x for name, x in arguments.items()}
        sized = {} if size is None else {"size": size}
        return p.constant(getattr(self._generator, method)(**arguments, **sized), result.dtype)
