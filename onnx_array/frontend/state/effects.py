"""What a trace wrote outside its function, to be written again after each run that succeeds."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...errors import located
from ...runtime.devices import overlap
from . import spaces
from .guards import Source, same
from .inputs import Captured
from .outside import Outside, Watched
from .rebuilding import Builder, Rebuilder, Run
from .spaces import MISSING

Effect = Callable[[Run], None]


def changed_keys(watched: Watched) -> list[Any]:
    """Return the keys that were written, but for those that hold again what the function read from them."""
    return [
        key
        for key, write in watched.writes.items()
        if write.was_deleted
        or key not in watched.reads
        or not same(write.space.get(watched.owner, key), watched.reads[key][1])
    ]


def has_other_contents(container: Any, before: list[Any]) -> bool:
    now = spaces.contents(container)
    return len(now) != len(before) or not all(map(same, now, before))


def refill(owner: Builder, items: Builder) -> Effect:
    return lambda run: spaces.fill(owner(run), items(run))


def writes_into(watched: Watched, rebuilder: Rebuilder) -> list[Effect]:
    effects: list[Effect] = []
    label, keys = watched.source.label, changed_keys(watched)
    is_refilled = watched.original is not None and has_other_contents(watched.owner, watched.seen or [])
    if not (keys or is_refilled or watched.appended):
        return effects
    owner = rebuilder.outside_object(watched.source)
    for key in keys:
        write = watched.writes[key]
        place, space = f"stores in {write.space.label(label, key)}", write.space
        value = rebuilder.builder(space.get(watched.owner, key), place, write.location)
        if write.was_deleted:  # so that a dict's key moves to the end
            effects.append(_put(owner, space, key, lambda run: MISSING))
        effects.append(_put(owner, space, key, value))
    if is_refilled or watched.appended:
        items = spaces.contents(watched.owner) if is_refilled else watched.appended
        values = rebuilder.builder(tuple(items), f"stores in {label}", watched.location)
        extend = spaces.base_of(watched.owner)
        effects.append(
            refill(owner, values) if is_refilled else lambda run: extend.extend(owner(run), values(run))
        )
    return effects


def _put(owner: Builder, space: spaces.Space, key: Any, value: Builder) -> Effect:
    return lambda run: space.put(owner(run), key, value(run))


def write_into_array(captured: Captured, rebuilder: Rebuilder, outside: Outside) -> Effect:
    source, node = captured.source, captured.tensor._buffer.node
    assert source is not None
    if not captured.array.flags.writeable:
        raise located(ValueError(f"the function writes into {source.label}, which is read-only"), node.source)
    outside.guards.require(source, "{0}.flags.writeable")
    target, value = rebuilder.outside_object(source), rebuilder.output(captured.tensor.node)
    return lambda run: np.copyto(target(run), value(run))


def require_distinct(outside: Outside, objects: Sequence[Watched | Captured]) -> None:
    sources = [x.source for x in objects if x.source is not None and not x.source.is_trusted]
    if len(sources) > 1 and (loose := [source for source in sources if not source.is_fixed]):
        ids = ", ".join(f"id({source.name})" for source in sources)
        outside.guards.require(loose[-1], f"len({{{{{ids}}}}}) == {len(sources)}")


def require_apart(outside: Outside, arrays: Sequence[Captured]) -> None:
    """Guard that what was written and what was read are still different objects, as in the trace."""
    guards = outside.guards
    changed = {type(watched.owner) for watched in outside if watched.is_changed}
    for kind in changed:
        require_distinct(outside, [x for x in outside if type(x.owner) is kind])
    wholes = {id(x.tensor._buffer): x for x in reversed(list(outside.inputs)) if x.source is not None}
    if arrays and len(wholes) > 1:
        written = [x.source for x in arrays if x.source is not None]
        others: list[Source] = [x.source for x in wholes.values() if x.source and x.source not in written]
        lists = (f"[{', '.join(source.name for source in group)}]" for group in (written, others))
        guards.require(written[0], "{1}(" + ", ".join(lists) + ")", _are_apart)


def _are_apart(written: list[np.ndarray], others: list[np.ndarray]) -> bool:
    every = written + others
    if all(x.base is None for x in every):
        return len(set(map(id, written))) == len(written) and set(map(id, written)).isdisjoint(
            map(id, others)
        )
    pairs = itertools.chain(itertools.combinations(written, 2), itertools.product(written, others))
    return not any(itertools.starmap(overlap, pairs))
