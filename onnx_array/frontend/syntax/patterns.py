"""`match`, written as the `if` statements that it means, so that its tests are hooked as any others are."""

from __future__ import annotations

import ast
from typing import Any

from .building import assign, at, constant, hook, load


def as_ifs(match: ast.Match, subject: str) -> list[ast.stmt]:
    """`subject` is a fresh local name."""
    rest: list[ast.stmt] = []
    for case in reversed(match.cases):
        tests = _Tests(subject).of(case.pattern, subject) + ([case.guard] if case.guard else [])
        rest = [at(case.pattern, ast.If(_joined(case.pattern, ast.And(), tests), case.body, rest))]
    return [assign(match.subject, subject, match.subject), *rest]


def _joined(place: ast.AST, how: ast.boolop, tests: list[ast.expr]) -> ast.expr:
    return (
        at(place, ast.BoolOp(how, tests)) if len(tests) > 1 else tests[0] if tests else constant(place, True)
    )


def _bound(place: ast.AST, name: str, value: ast.expr) -> ast.expr:
    return at(place, ast.NamedExpr(at(place, ast.Name(name, ast.Store())), value))


def _is(a: ast.expr, how: ast.cmpop, b: Any) -> ast.expr:
    return at(a, ast.Compare(a, [how], [constant(a, b)]))


def _binding(place: ast.AST, name: str, value: ast.expr) -> ast.expr:
    """Return an assignment that is also a true test."""
    return _is(at(place, ast.Tuple([_bound(place, name, value)], ast.Load())), ast.IsNot(), None)


class _Tests:
    def __init__(self, prefix: str) -> None:
        self._prefix, self._count = prefix, 0

    def _fresh(self) -> str:
        self._count += 1
        return f"{self._prefix}.{self._count}"

    def of(self, pattern: ast.pattern, name: str) -> list[ast.expr]:
        """Return the conditions under which the variable `name` matches."""
        value = load(pattern, name)
        match pattern:
            case ast.MatchValue(expected):
                return [_is(value, ast.Eq(), expected)]
            case ast.MatchSingleton(singleton):
                return [_is(value, ast.Is(), singleton)]
            case ast.MatchOr(options):
                tests = [_joined(option, ast.And(), self.of(option, name)) for option in options]
                return [_joined(pattern, ast.Or(), tests)]
            case ast.MatchAs(inner, target):
                tests = self.of(inner, name) if inner else []
                return [*tests, _binding(pattern, target, value)] if target else tests
            case ast.MatchStar(target):
                return [_binding(pattern, target, value)] if target else []
            case ast.MatchSequence(patterns):
                star = next((i for i, x in enumerate(patterns) if isinstance(x, ast.MatchStar)), None)
                return self._parts(hook(pattern, "match_sequence", value, len(patterns), star), patterns)
            case ast.MatchMapping(keys, patterns, rest):
                parts = hook(pattern, "match_mapping", value, rest is not None, *keys)
                return self._parts(parts, [*patterns, *([at(pattern, ast.MatchStar(rest))] if rest else [])])
            case ast.MatchClass(kind, patterns, names, named):
                parts = hook(pattern, "match_class", value, kind, len(patterns), tuple(names))
                return self._parts(parts, [*patterns, *named])
        raise NotImplementedError(f"a pattern of the kind {type(pattern).__name__}")

    def _parts(self, parts: ast.expr, patterns: list[ast.pattern]) -> list[ast.expr]:
        """`parts` gives a value for each pattern, or None if the subject has another form."""
        whole = self._fresh()
        tests = [_is(_bound(parts, whole, parts), ast.IsNot(), None)]
        for index, pattern in enumerate(patterns):
            part = at(pattern, ast.Subscript(load(pattern, whole), constant(pattern, index), ast.Load()))
            name = self._fresh()
            tests += [_binding(pattern, name, part), *self.of(pattern, name)]
        return tests
