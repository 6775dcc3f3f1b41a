"""Picking the part of a graph to show, and collapsing what is still too large."""

from __future__ import annotations

import dataclasses
import difflib
import itertools
import numbers
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from ..errors import located
from .phrases import counted, printable
from .scopes import Outline, Scope, Step, Value

DEFAULT_DEPTH = 2

_BOXES_IN_AN_OVERVIEW = 30
_EDGES_PER_BOX = 5
_MOST_LEVELS = 12
_NAMES_SEARCHED = 2000  # for a suggestion, which is slow

Names = str | Iterable[str]


@dataclasses.dataclass(frozen=True)
class Part:
    outline: Outline
    steps: frozenset[Step]
    is_whole: bool
    groups: dict[Step, tuple[Scope, str]] = dataclasses.field(default_factory=dict)
    """Steps with the same entry share a box."""
    opens_bodies: bool = True

    def functions(self) -> Iterator[Scope]:
        for function in self.outline.functions.values() if self.opens_bodies else ():
            if self.is_whole or not self.steps.isdisjoint(function.steps):
                yield function

    def steps_of(self, scope: Scope) -> list[Step]:
        return [step for step in scope.steps if step in self.steps]

    def values_read(self) -> set[Value]:
        """Return what the part's steps read, and what its bodies return."""
        values = {value for step in self.steps for value in step.operands}
        values.update(y for step in self.steps for body in step.bodies.values() for y in body.outputs)
        return values


def whole_number(name: str, value: Any, least: int) -> int:
    if not isinstance(value, numbers.Integral) or isinstance(value, bool):
        raise located(TypeError(f"{name} must be an int, not {type(value).__name__}"))
    if int(value) < least:
        raise located(ValueError(f"{name} must be at least {least}, not {value}"))
    return int(value)


def part_of(outline: Outline, around: Names | None, depth: int, scope: str | None) -> Part:
    depth = whole_number("depth", depth, 0)
    steps = list(outline.steps())
    if around is None and scope is None:
        return Part(outline, frozenset(steps), is_whole=True)
    candidates = steps if scope is None else _in_scope(outline, steps, scope)
    chosen = set(candidates) if around is None else _near(candidates, around, depth)
    chosen.update([inner for step in chosen for inner in step.nested()])
    chosen.update([x.maker for step in chosen for x in step.operands if x.maker and x.is_constant])
    for step in reversed(steps):  # a body is shown with its owner
        if any(not chosen.isdisjoint(body.steps) for body in step.bodies.values()):
            chosen.add(step)
    return Part(outline, frozenset(chosen), is_whole=False)


def _in_scope(outline: Outline, steps: list[Step], scope: str) -> list[Step]:
    if not isinstance(scope, str):
        raise located(TypeError(f"scope must be a str, not {type(scope).__name__}"))
    path = f"/{scope.strip('/')}/"
    found = [step for step in steps if path in f"/{step.name}/" or path == "//" or _is_line(step, scope)]
    for key, function in outline.functions.items():
        found += function.nested() if f".{key}".endswith(f".{scope}") else ()
    if not found:
        known = {*(step.name.rpartition("/")[0] for step in steps), *outline.functions}
        raise located(ValueError(f"no node is in the scope {scope!r}{_suggestion(scope, known)}"))
    return found


def _is_line(step: Step, name: str) -> bool:
    return bool(name) and (name == step.source or name in step.computes)


def _near(steps: list[Step], around: Names, depth: int) -> set[Step]:
    names = [around] if isinstance(around, str) or not isinstance(around, Iterable) else list(around)
    if not names or not all(isinstance(name, str) for name in names):
        raise located(TypeError(f"around must be a name or a list of names, not {around!r}"))
    before: dict[Step, list[Step]] = {step: [] for step in steps}
    after: dict[Step, list[Step]] = {step: [] for step in steps}
    by_name: dict[str, list[Step]] = defaultdict(list)
    for step in steps:
        given = (value.name for value in step.operands if value.maker is None)
        for name in (step.name, step.operator, step.node.op_type, *given, *(y.name for y in step.results)):
            by_name[name].append(step)
        for value in step.operands:
            if value.maker and value.maker in after:
                before[step].append(value.maker)
                after[value.maker].append(step)
    found: set[Step] = set()
    for name in names:
        matches = by_name.get(name) or [step for step in steps if _is_line(step, name)]
        if not matches:
            hint = _suggestion(name, by_name)
            raise located(ValueError(f"no node, value, operator or source line is called {name!r}{hint}"))
        found.update(matches)
    return _reached(found, before, depth) | _reached(found, after, depth)


def _reached(start: set[Step], following: dict[Step, list[Step]], depth: int) -> set[Step]:
    found, frontier = set(start), start
    for _ in range(min(depth, len(following))):
        frontier = {other for step in frontier for other in following[step]} - found
        found |= frontier
    return found


def _suggestion(name: str, known: Iterable[str]) -> str:
    names = sorted(entry for entry in known if entry and isinstance(entry, str))
    close = [entry for entry in names if name.lower() in entry.lower()]
    close = close or difflib.get_close_matches(name, names[:_NAMES_SEARCHED], 1)
    return f"; did you mean {min(close, key=len)!r}?" if close else ""


def fitted(part: Part, most_boxes: int) -> Part:
    """Return `part`, collapsed if that is what it takes to draw it in `most_boxes`."""
    if _fits(part, most_boxes):
        return part
    paths = {step: _path(step) for step in part.steps}
    levels = range(min(max(map(len, paths.values()), default=0), _MOST_LEVELS), 0, -1)
    collapsed = [dataclasses.replace(part, groups=_groups(part, paths, level)) for level in levels]
    closed = [dataclasses.replace(option, opens_bodies=False) for option in (part, *collapsed)]
    for limit, options in itertools.product(
        (min(_BOXES_IN_AN_OVERVIEW, most_boxes), most_boxes), (collapsed, closed)
    ):
        for option in options:
            # One box for all would say nothing, unless it is the model's only node.
            if _fits(option, limit) and (len(set(_boxes(option).values())) > 1 or not option.groups):
                return option
    middle = [y for step in part.outline.steps() if step in part.steps for y in step.results]
    example = printable(middle[len(middle) // 2].name) if middle else "name"
    edges = sum(len(step.inputs) for step in part.steps)
    raise located(
        ValueError(
            f"a picture of {counted(len(part.steps), 'node')} and {counted(edges, 'edge')} is too large to "
            f"read; pick a part, as with around={example!r} or scope=..., or raise max_nodes={most_boxes}"
        )
    )


def _path(step: Step) -> list[str]:
    """Return the nested groups of a step: the modules in its name, as exporters write them, or its line."""
    if "/" in step.name.lstrip("/") and not step.source:
        first, *others = step.name.lstrip("/").split("/")[:-1]
        return [step.name[: step.name.index(first) + len(first)], *others]
    return [step.source] if step.source else []


def _groups(part: Part, paths: dict[Step, list[str]], level: int) -> dict[Step, tuple[Scope, str]]:
    members: dict[tuple[Scope, str], list[Step]] = defaultdict(list)
    for scope in part.outline.scopes():
        steps = part.steps_of(scope)
        # A constant belongs with the step that reads it, whatever it is called.
        readers = {x.maker: step for step in steps for x in step.operands if x.is_constant}
        for step in steps:
            path = paths[readers.get(step, step)]
            if path and not step.bodies:
                members[scope, "/".join(path[:level])].append(step)
    return {step: key for key, steps in members.items() if len(steps) > 1 for step in steps}


def _boxes(part: Part) -> dict[Step, object]:
    steps = part.steps if part.opens_bodies else part.steps_of(part.outline.graph)
    return {step: part.groups.get(step, step) for step in steps}


def _fits(part: Part, most_boxes: int) -> bool:
    boxes = _boxes(part)
    if len(set(boxes.values())) > most_boxes:
        return False
    edges = {
        (boxes.get(x.maker, x) if x.maker else x, box)
        for step, box in boxes.items()
        for x in step.operands
        if step not in part.groups or not x.is_constant
    }
    graph = part.outline.graph
    ends = len(graph.inputs) + len(graph.outputs) if part.is_whole else 0
    unread = len(set(graph.initializers) - part.values_read()) if part.is_whole and not part.groups else 0
    return len(edges) + ends + unread <= _EDGES_PER_BOX * max(most_boxes, _BOXES_IN_AN_OVERVIEW)
