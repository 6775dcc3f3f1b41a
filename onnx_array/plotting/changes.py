"""Two matched graphs as one sequence of rows, in which a replacement follows what it replaces."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .matching import Matching, paired_ends
from .phrases import shape_of
from .scopes import Outline, Scope, Step, Value
from .text_plot import INDENT, step_line, used_opsets, value_line

_FARTHEST_SEARCH = 200  # steps of a rewritten stretch; beyond it a node is reported as changed


class Row(NamedTuple):
    """A line of each listing. One that is in a single graph has None on the other side."""

    old: str | None
    new: str | None
    reasons: str = ""
    """What changed, if the line is in both graphs."""
    steps: tuple[Step | None, Step | None] = (None, None)

    @property
    def mark(self) -> str:
        return "+" if self.old is None else "-" if self.new is None else "~" if self.reasons else " "


def rows_of(old: Outline, new: Outline) -> list[Row]:
    rows, (before, after) = [], map(used_opsets, (old, new))
    for domain in sorted({*before, *after}):
        title = f"opset {domain}".strip()
        a, b = (f"{title} {side[domain]}" if domain in side else None for side in (before, after))
        if a != b:
            rows.append(Row(a, b, "version" if a and b else ""))
    walk = _Walk(Matching(old, new))
    rows += walk.scopes(old.graph, new.graph, "", by_name=True)
    for key in {**old.functions, **new.functions}:
        first, second = old.functions.get(key), new.functions.get(key)
        rows.append(_title(f"function {key}", first, second))
        rows += walk.scopes(first or Scope(""), second or Scope(""), INDENT)
    return rows


class _Walk:
    def __init__(self, matching: Matching) -> None:
        self._matching = matching

    def scopes(self, old: Scope, new: Scope, indent: str, by_name: bool = False) -> Iterator[Row]:
        def line(word: str, value: Value | None) -> str | None:
            return indent + value_line(word, value) if value else None

        for a, b, is_moved in _ends(old.inputs, new.inputs, by_name):
            reasons = _end_changes(a, b, by_name, is_moved) if a and b else []
            yield Row(line("input", a), line("input", b), ", ".join(reasons))
        partners, data = self._matching.values, self._matching.data
        for a in old.initializers:
            b = partners.get(a)
            yield Row(
                line("initializer", a), line("initializer", b), "data" if b and data[a] != data[b] else ""
            )
        yield from (Row(None, line("initializer", b)) for b in new.initializers if b not in partners)
        for first, second in self._in_order(old, new):
            yield from self._steps(first, second, indent)
        for a, b, is_moved in _ends(old.outputs, new.outputs, by_name):
            reasons = _end_changes(a, b, by_name, is_moved) if a and b else []
            reasons += ["source"] if a and b and self._is_rewired(a, b) else []
            yield Row(line("output", a), line("output", b), ", ".join(reasons))

    def _in_order(self, old: Scope, new: Scope) -> Iterator[tuple[Step | None, Step | None]]:
        """Follow the old graph, with each step that only one has just before the first that needs it."""
        partners = self._matching.steps
        places = {
            step: at for scope in (old, new) for at, step in enumerate(scope.steps) if step not in partners
        }

        def due(steps: Iterable[Step | None]) -> list[Step]:
            found, waiting = [], list(steps)
            while waiting:
                if (step := waiting.pop()) and step in places:
                    found.append((places.pop(step), step))
                    waiting += _makers(step)
            return [step for _, step in sorted(found, key=lambda entry: entry[0])]

        for step in old.steps:
            if step in partners:
                yield from ((removed, None) for removed in due(_makers(step)))
                yield from ((None, added) for added in due(_makers(partners[step])))
                yield step, partners[step]
        yield from ((removed, None) for removed in due(old.steps))
        yield from ((None, added) for added in due(new.steps))

    def _steps(self, a: Step | None, b: Step | None, indent: str) -> Iterator[Row]:
        reasons = ", ".join(self._step_changes(a, b)) if a and b else ""
        old, new = (indent + step_line(step) if step else None for step in (a, b))
        yield Row(old, new, reasons, (a, b))
        before, after = (step.bodies if step else {} for step in (a, b))
        for name in {**before, **after}:
            first, second = before.get(name), after.get(name)
            yield _title(f"{indent}{INDENT}{name}:", first, second)
            yield from self.scopes(first or Scope(""), second or Scope(""), indent + 2 * INDENT)

    def _step_changes(self, a: Step, b: Step) -> Iterator[str]:
        before, after = self._matching.attributes[a], self._matching.attributes[b]
        yield from (name for name in {**before, **after} if before.get(name) != after.get(name))
        old, new = _trimmed(a.inputs), _trimmed(b.inputs)
        if len(old) != len(new) or any(map(self._is_rewired, old, new)):
            yield "operands"
        if [y is None for y in _trimmed(a.outputs)] != [y is None for y in _trimmed(b.outputs)]:
            yield "results"
        # A shape follows from the operands, whose change is reported where it is made.
        if any(map(_dtypes_differ, a.results, b.results)):
            yield "dtype"

    def _is_rewired(self, old: Value | None, new: Value | None) -> bool:
        """Whether a place reads something else now, in a way that no other row accounts for."""
        matching = self._matching
        if old is None or new is None:
            return old is not new
        if matching.values.get(old) is new or matching.identity(old) == matching.identity(new):
            return False
        for lone, other in ((old, new), (new, old)):
            if self._is_lone(lone) and not lone.is_constant:
                return not (self._is_lone(other) or other.is_constant or self._comes_from(lone, other))
        return True

    def _is_lone(self, value: Value) -> bool:
        return value.maker is not None and value.maker not in self._matching.steps

    def _comes_from(self, value: Value, origin: Value) -> bool:
        """Whether steps that only one graph has compute `value` from the partner of `origin`."""
        wanted, seen, waiting = self._matching.values.get(origin), {value}, [value]
        while waiting and len(seen) < _FARTHEST_SEARCH:
            maker = waiting.pop().maker
            assert maker is not None
            if wanted in maker.operands:
                return True
            waiting += (fresh := [x for x in maker.operands if x not in seen and self._is_lone(x)])
            seen.update(fresh)
        return False


def _title(text: str, old: Scope | None, new: Scope | None) -> Row:
    return Row(text if old else None, text if new else None)


def _makers(step: Step) -> list[Step | None]:
    return [value.maker for inner in step.nested() for value in inner.operands]


def _trimmed(values: list[Value | None]) -> list[Value | None]:
    """Optional values at the end may be left out, or be given with no name."""
    return values[: max((at + 1 for at, value in enumerate(values) if value), default=0)]


def _ends(
    old: list[Value], new: list[Value], by_name: bool
) -> Iterator[tuple[Value | None, Value | None, bool]]:
    """Yield the inputs or outputs in pairs, and whether a pair has another place among the pairs."""
    pairs = dict(paired_ends(old, new, by_name))
    unmoved = dict(zip(pairs, sorted(pairs.values())))
    for at, value in enumerate(old):
        yield value, new[pairs[at]] if at in pairs else None, pairs.get(at) != unmoved.get(at)
    taken = set(pairs.values())
    yield from ((None, value, False) for at, value in enumerate(new) if at not in taken)


def _end_changes(old: Value, new: Value, is_public: bool, is_moved: bool) -> list[str]:
    """Names and types matter only where callers see them."""
    changes = {"name": old.name != new.name, "type": _types_differ(old, new), "position": is_moved}
    return [what for what, differs in changes.items() if differs and is_public]


def _dtypes_differ(old: Value, new: Value) -> bool:
    dtypes = {value.type_text.partition("[")[0] for value in (old, new)}
    return len(dtypes - {"", "?"}) == 2


def _types_differ(old: Value, new: Value) -> bool:
    """What cannot be inferred for a result in one of the graphs is no difference."""
    if old.role == "input":
        return old.type_text != new.type_text
    before, after = shape_of(old.type), shape_of(new.type)
    if before is None or after is None:
        return _dtypes_differ(old, new)
    sizes_differ = any(a != b and None not in (a, b) for a, b in zip(before, after))
    return sizes_differ or len(before) != len(after) or _dtypes_differ(old, new)
