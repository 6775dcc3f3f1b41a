"""Which scope each name belongs to, by Python's rules."""

from __future__ import annotations

import ast
import dataclasses
from collections.abc import Iterable, Iterator
from typing import Literal

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


def own_nodes(roots: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Yield the nodes that run in the frame of `roots`, without what nested scopes bind for themselves."""
    pending = list(roots)
    while pending:
        node = pending.pop()
        yield node
        if isinstance(node, Definition):
            defaults = (*node.args.defaults, *node.args.kw_defaults)
            pending += [*filter(None, defaults), *getattr(node, "decorator_list", ())]
        elif isinstance(node, ast.ClassDef):
            pending += [*node.bases, *node.keywords, *node.decorator_list]
        elif isinstance(node, ast.comprehension):
            pending += [node.iter, *node.ifs]
        else:
            pending += ast.iter_child_nodes(node)


def bound_names(roots: Iterable[ast.AST]) -> set[str]:
    """Return the names that this code assigns or deletes."""
    names: set[str | None] = set()
    for node in own_nodes(roots):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.MatchMapping):
            names.add(node.rest)
        elif isinstance(node, ast.stmt | ast.excepthandler | ast.pattern):
            names.add(getattr(node, "name", None))
    return {name for name in names if isinstance(name, str)}


def parameters_of(definition: Definition) -> list[str]:
    args = definition.args
    every = (*args.posonlyargs, *args.args, args.vararg, *args.kwonlyargs, args.kwarg)
    return [parameter.arg for parameter in every if parameter is not None]


def body_of(definition: Definition | ast.ClassDef) -> list[ast.AST]:
    return [definition.body] if isinstance(definition, ast.Lambda) else [*definition.body]


def _type_parameters(definition: Definition | ast.ClassDef) -> list[str]:
    return [parameter.name for parameter in getattr(definition, "type_params", ())]


@dataclasses.dataclass(frozen=True)
class NameScope:
    """The names of a function or class body. Comprehensions count as part of the scope around them."""

    local: frozenset[str]
    free: frozenset[str]
    """The variables of enclosing functions that are visible here."""
    class_name: str | None
    """That of the innermost class, which mangles private names."""
    is_class_body: bool = False
    primed: tuple[tuple[str, str], ...] = ()
    """The variables of comprehensions that have been given other names."""

    def kind_of(self, name: str) -> Literal["local", "free", "global"]:
        name = self.mangled(name)
        return "local" if name in self.local else "free" if name in self.free else "global"

    def mangled(self, name: str) -> str:
        prefix = (self.class_name or "").lstrip("_")
        return f"_{prefix}{name}" if prefix and name.startswith("__") and not name.endswith("__") else name

    def inside(self, definition: Definition | ast.ClassDef) -> NameScope:
        body, is_class = body_of(definition), isinstance(definition, ast.ClassDef)
        class_name = definition.name if isinstance(definition, ast.ClassDef) else self.class_name
        mangled = dataclasses.replace(self, class_name=class_name).mangled
        declared: dict[type, set[str]] = {ast.Global: set(), ast.Nonlocal: set()}
        for node in own_nodes(body):
            if isinstance(node, ast.Global | ast.Nonlocal):
                declared[type(node)].update(map(mangled, node.names))
        names = bound_names(body).union(
            () if isinstance(definition, ast.ClassDef) else parameters_of(definition)
        )
        local = frozenset(map(mangled, names)) - declared[ast.Global] - declared[ast.Nonlocal]
        visible = self.free if self.is_class_body else self.free | self.local
        visible = visible.union(map(mangled, _type_parameters(definition))) - declared[ast.Global]
        return NameScope(local, visible, class_name, is_class, self._primed_except(names))

    def of_bases(self, definition: ast.ClassDef) -> NameScope:
        names = map(self.mangled, _type_parameters(definition))
        return dataclasses.replace(self, local=self.local.union(names))

    def with_targets(self, comprehension: Comprehension, suffix: str = "") -> NameScope:
        """From Python 3.12 on, a comprehension's variable shares its slot with its namesakes in the frame.
        If rewriting makes a cell of only some of them, writes are lost and `f_locals` may crash. So such a
        variable gets a `suffix`, which starts with a prime.
        """
        targets = bound_names(generator.target for generator in comprehension.generators)
        seen = frozenset() if self.is_class_body else self.local
        primed = tuple((name, name + suffix) for name in sorted(targets) if suffix)
        return dataclasses.replace(
            self,
            local=seen.union(map(self.mangled, [*targets, *dict(primed).values()])),
            primed=self._primed_except(targets) + primed,
        )

    def spelling(self, name: str) -> str:
        return dict(self.primed).get(name, name)

    def _primed_except(self, names: set[str]) -> tuple[tuple[str, str], ...]:
        return tuple(pair for pair in self.primed if pair[0] not in names)
