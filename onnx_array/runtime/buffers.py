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
        self._spares: dict[int, Array] = {}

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
        near = (session.device, CPU) if binds else (CPU,)
        feed = {
            k: on_host(x) if isinstance(x, DeviceArray) and x.device not in near else x
            for k, x in feed.items()
        }
        free = [name for name in donated if _is_free(name, feed, out, device)]
        targets = [*out.values(), *(feed[name] for name in free)]
        can_bind = session.can_bind and (binds or session.device == CPU)
        if can_bind and (binds or any(_bytes(target) >= _WORTH_BINDING for target in targets)):
            results = self._run_bound(feed, out, free, device)
        else:
            results = session.run(
                {k: on_host(x) if isinstance(x, DeviceArray) else x for k, x in feed.items()}
            )
            out = {index: feed[name] for index, name in _matches(feed, free, results, out).items()} | dict(
                out
            )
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
        into = {
            index: target
            for index, target in out.items()
            # One that does not fit stops the run, perhaps after another has been written.
            if (_type(target) == likely[index] if likely else len(session.output_names) == 1)
            and _is_dense(target)
            and self._is_apart(index, target, feed)
        }
        for name, index in self._in_place:
            if name in free and index not in into and not out:
                into[index] = feed[name]
                free = [other for other in free if other != name]
        for index in list(self._spares):
            spare = self._spares.pop(index, None)  # another thread may have been first
            fits = spare is not None and likely and _type(spare) == likely[index] and spare.device == device
            if fits and spare is not None and index not in into and index not in out:
                others = {**feed, **{f"\0{i}": x for i, x in (*into.items(), *out.items())}}
                if self._is_apart(index, spare, others):
                    into[index] = spare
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
        self._spares = {index: feed[name] for index, name in _matches(feed, free, results, out).items()}
        return results

    def _is_apart(self, index: int, target: Array, others: Mapping[str, Array]) -> bool:
        is_computed = self._session.output_names[index] not in others
        is_near = target.device in (CPU, self._session.device)
        return is_computed and is_near and not any(overlap(target, other) for other in others.values())


def _type(array: Any) -> Hashable:
    return getattr(array, "dtype", None), getattr(array, "shape", None)


def _bytes(array: Array) -> int:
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


def _matches(
    feed: Mapping[str, Array], free: Sequence[str], results: Sequence[Any], taken: Collection[int]
) -> dict[int, str]:
    """Give each free input to the first result of its type."""
    found: dict[int, str] = {}
    for name in free:
        for index, result in enumerate(results):
            if index not in found and index not in taken and _type(result) == _type(feed[name]):
                found[index] = name
                break
    return found


def _require_fit(target: Array, result: Any) -> None:
    if target.dtype != result.dtype:
        raise located(TypeError(f"out has the dtype {target.dtype}, but the result has {result.dtype}"))
    if target.shape != result.shape:
        raise located(ValueError(f"out has the shape {target.shape}, but the result has {result.shape}"))
