"""Writing a session's outputs into buffers that the caller gives or donates."""

from __future__ import annotations

import math
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from ..errors import located
from .devices import CPU, Array, DeviceArray, copy_into, duplicate, moved, on_host, overlap
from .session import Session

_WORTH_BINDING = 1 << 16  # bytes; fewer are copied sooner than bound


class Buffers:
    """Runs a session. `in_place` has the pairs of an input and an output that may be one buffer.

    Any other donated input is kept as a spare, and takes an output of the next call.
    """

    def __init__(self, session: Session, in_place: Sequence[tuple[str, int]] = ()) -> None:
        self._session, self._in_place = session, in_place
        self._latest: tuple[Hashable, list[Hashable]] = (None, [])
        """The latest call's input types, and its output types, which the next is likely to have too."""
        self.spares: dict[int, Array] = {}

    def run(
        self,
        feed: Mapping[str, Any],
        *,
        out: Mapping[int, Array],
        donated: Collection[str],
        binds: bool,
        on_device: bool,
    ) -> list[Any]:
        """Return the outputs, on the session's device if `binds` and `on_device`, and else on the host."""
        session = self._session
        device = session.device if binds and on_device else CPU
        feed = _fetched(feed, but=session.device if binds else CPU)
        free = [name for name in donated if _is_free(name, feed, out, device)]
        is_large = any(_bytes(x) >= _WORTH_BINDING for x in (*out.values(), *map(feed.get, free)))
        if session.can_bind and (binds or (is_large and session.device == CPU)):
            results = self._run_bound(feed, out, free, device)
        else:
            results = session.run(_fetched(feed))
            out = {**_reused(feed, free, results, out), **out}
        for index, target in out.items():
            _require_fit(target, results[index])
        for index, target in out.items():
            if results[index] is not target:
                copy_into(target, results[index])
                results[index] = target
        return results

    def _run_bound(
        self, feed: Mapping[str, Array], out: Mapping[int, Array], free: list[str], device: str
    ) -> list[Array]:
        session, types = self._session, tuple(map(_type, feed.values()))
        likely = self._latest[1] if self._latest[0] == types else None
        into: dict[int, Array] = {}
        for name, index in () if out else self._in_place:
            if name in free and index not in into:
                into[index], free = feed[name], [other for other in free if other != name]
        for index, target in {**self._take_spares(device), **out}.items():
            # One that does not fit stops the run, perhaps after another has been written.
            fits = (
                _type(target) == likely[index] if likely else len(session.output_names) == 1 and index in out
            )
            others = [*feed.values(), *(x for at, x in out.items() if at != index)]
            if fits and index not in into and self._can_take(index, target, feed, others):
                into[index] = target
        try:
            results = session.run_bound(feed, into, device != CPU)
        except RuntimeError:
            if not into or any(target is x for target in into.values() for x in feed.values()):
                raise
            into = {}  # a size that depends on values has changed, or `out` does not fit
            results = session.run_bound(feed, into, device != CPU)
        for index, name in enumerate(session.output_names):
            if name in feed:
                results[index] = duplicate(results[index])  # binding passes such an input through
            if index not in out:
                results[index] = moved(results[index], device)
        self._latest = types, list(map(_type, results))
        self.spares = _reused(feed, free, results, out)
        return results

    def _take_spares(self, device: str) -> dict[int, Array]:
        spares = self.spares
        taken = {index: spares.pop(index, None) for index in list(spares)}  # another thread may be first
        return {index: x for index, x in taken.items() if x is not None and x.device == device}

    def _can_take(self, index: int, target: Array, inputs: Collection[str], others: Sequence[Array]) -> bool:
        return (
            self._session.output_names[index] not in inputs
            and target.device in (CPU, self._session.device)
            and _is_dense(target)
            and not any(overlap(target, other) for other in others)
        )


def _fetched(feed: Mapping[str, Any], but: str = CPU) -> dict[str, Any]:
    return {k: on_host(x) if isinstance(x, DeviceArray) and x.device != but else x for k, x in feed.items()}


def _type(array: Any) -> Hashable:
    return getattr(array, "dtype", None), getattr(array, "shape", None)


def _bytes(array: Any) -> int:
    return math.prod(array.shape) * array.dtype.itemsize


def _is_dense(array: Array) -> bool:
    if isinstance(array, DeviceArray):
        return 0 not in array.shape
    return array.flags.carray and array.dtype.isnative and array.size > 0


def _is_free(name: str, feed: Mapping[str, Any], out: Mapping[int, Array], device: str) -> bool:
    """Whether a donated input is a whole buffer, where the results go, that no other argument shares."""
    array = feed[name]
    if not isinstance(array, np.ndarray | DeviceArray) or array.device != device or not _is_dense(array):
        return False
    base = getattr(array, "base", None)
    if isinstance(base, np.memmap) or (isinstance(base, np.ndarray) and base.nbytes != _bytes(array)):
        return False
    others = [*(other for key, other in feed.items() if key != name), *out.values()]
    return not any(isinstance(other, np.ndarray | DeviceArray) and overlap(array, other) for other in others)


def _reused(
    feed: Mapping[str, Array], free: Sequence[str], results: Sequence[Any], taken: Collection[int]
) -> dict[int, Array]:
    """Give each free input to the first result of its type."""
    found: dict[int, Array] = {}
    for name in free:
        for index, result in enumerate(results):
            if index not in found and index not in taken and _type(result) == _type(feed[name]):
                found[index] = feed[name]
                break
    return found


def _require_fit(target: Array, result: Any) -> None:
    if target.dtype != result.dtype:
        raise located(TypeError(f"out has the dtype {target.dtype}, but the result has {result.dtype}"))
    if target.shape != result.shape:
        raise located(ValueError(f"out has the shape {target.shape}, but the result has {result.shape}"))
