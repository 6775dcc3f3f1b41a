"""The shape environment: what a trace knows and relies on about its sizes.

A question is proved, or else answered from the actual call and kept as a guard, or else refused.
An operation's own precondition is never refused: it is assumed, and checked when the graph runs.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Literal

from ..errors import Failure, TracingError, located
from . import sizes
from .sizes import Size, Symbol


@dataclasses.dataclass(frozen=True)
class Condition:
    """`size == 0`, `size != 0` or `size >= 0`."""

    size: Size
    relation: Literal["==", "!=", ">="]

    def negated(self) -> Condition:
        if self.relation == ">=":
            return Condition(-self.size - 1, ">=")
        return Condition(self.size, "==" if self.relation == "!=" else "!=")

    def substitute(self, values: Mapping[Symbol, Size]) -> Condition:
        return Condition(sizes.substitute(self.size, values), self.relation)

    def verdict(self) -> bool | None:
        """Return whether the condition always holds or never does; None if the bounds do not say."""
        low, high = sizes.bounds(self.size)
        if self.relation == ">=":
            return True if low >= 0 else False if high < 0 else None
        is_zero = True if low == high == 0 else False if low > 0 or high < 0 else None
        return None if is_zero is None else is_zero == (self.relation == "==")

    @property
    def is_about_overflow(self) -> bool:
        """Whether it only says that a Python int fits 64 bits."""
        return abs(sizes.terms_of(self.size).get((), 0)) >= 2**62

    def sides(self) -> tuple[Size, Size]:
        """Return two sizes between which the relation holds, as a rule without negative terms."""
        terms = sizes.terms_of(self.size)
        if self.is_about_overflow:  # the constant stands alone, as a sum with it might not fit
            left = terms[()] if 0 < terms[()] < 2**63 else self.size - terms[()]
        else:
            left = sum(k * sizes.product(a.expr for a in m) for m, k in terms.items() if k > 0)
        return left, left - self.size

    def __str__(self) -> str:
        left, right = self.sides()
        return f"{left} {self.relation} {right}"


Assumption = tuple[Condition, Failure]


class ShapeEnv:
    def __init__(self) -> None:
        self.guards: dict[Condition, Failure] = {}
        self.float_guards: list[Callable[[Mapping[Any, Any]], bool]] = []
        self.sizes_in_float_guards: set[Symbol] = set()
        self.assumptions: dict[Condition, Failure] = {}
        self.replacements: dict[Symbol, Size] = {}
        self.data_sizes: dict[Any, Symbol] = {}
        self.input_shapes: list[sizes.Shape] = []

    @property
    def has_guards(self) -> bool:
        return bool(self.guards or self.float_guards)

    def verdict(self, condition: Condition) -> bool | None:
        for form in (condition, condition.substitute(self.replacements)):
            for candidate, answer in ((form, True), (form.negated(), False)):
                if candidate in self.guards or candidate in self.assumptions:
                    return answer
            if (verdict := form.verdict()) is not None:
                return verdict
        # What holds for a counter's worst value may follow from a guard.
        if condition.relation == ">=" and (ends := sizes.extremes(condition.size)):
            return self.verdict(Condition(ends[0], ">=")) or None
        return None

    def guard(self, condition: Condition, failure: Failure) -> None:
        self.guards[condition] = failure
        if condition.relation == "==":
            self._learn_equality(sizes.substitute(condition.size, self.replacements))

    def _learn_equality(self, zero: Size) -> None:
        """Solve `zero == 0` for an axis's symbol, where that gives a constant or another such symbol."""
        for symbol in reversed(sizes.in_order(sizes.symbols_of([zero]))):
            factor = sizes.linear_factor(zero, symbol)
            if factor in (1, -1) and symbol.origin is None:
                value = symbol.expr - zero * factor
                other = sizes.as_symbol(value)
                if isinstance(value, int) or (other is not None and other.origin is None):
                    solved = {symbol: value}
                    known = {s: sizes.substitute(v, solved) for s, v in self.replacements.items()}
                    self.replacements = known | solved
                    return


_current: ContextVar[ShapeEnv | None] = ContextVar("onnx_array.shape_env", default=None)
current = _current.get


@contextmanager
def recording(env: ShapeEnv | None) -> Iterator[None]:
    token = _current.set(env)
    try:
        yield
    finally:
        _current.reset(token)


def active() -> ShapeEnv:
    env = current()
    if env is None:
        message = "a traced size or number was used after its trace ended; return it from the function"
        raise located(TracingError(message))
    return env


def verdict(condition: Condition) -> bool | None:
    env = current()
    return env.verdict(condition) if env else condition.verdict()


def _in_this_call(condition: Condition) -> bool | None:
    value = sizes.hint(condition.size)
    return None if value is None else Condition(value, condition.relation).verdict()


def _unknowable(question: str) -> TracingError:
    return located(
        TracingError(
            f"cannot tell {question} while tracing: that size is known only when the graph runs. "
            "Fix the size, give it bounds, or use it only in arithmetic, in your own conditions, "
            "and in the indices and shapes of arrays"
        )
    )


def decide(condition: Condition) -> bool:
    """Answer a question about sizes."""
    if (answer := verdict(condition)) is not None:
        return answer
    if (answer := _in_this_call(condition)) is None:
        raise _unknowable(f"whether {condition}")
    relied_on = condition if answer else condition.negated()
    active().guard(relied_on, Failure(ValueError, f"the graph was traced for {relied_on}"))
    return answer


def specialise(size: Size) -> int:
    """Return the value of `size`, on which the trace then relies."""
    value = sizes.hint(size)
    if value is None:
        raise _unknowable(f"the value of {size}")
    decide(Condition(size - value, "=="))
    return value


def _is_about_a_counter(condition: Condition) -> bool:
    return any(symbol.limit is not None for symbol in sizes.symbols_of([condition.size]))


def assume(condition: Condition, kind: type[Exception], message: str) -> None:
    """State a precondition: raise now if it is known to fail, and otherwise have it checked later."""
    holds, env = verdict(condition), current()
    if holds is False and env is not None and _is_about_a_counter(condition):  # the step may never be taken
        env.assumptions[condition] = Failure(kind, message)
        return
    if holds is None and env is not None:  # with no trace, a pass is rebuilding what was assumed before
        holds = _in_this_call(condition)
        if holds is None:
            env.assumptions[condition] = Failure(kind, message)
        elif holds:
            env.guard(condition, Failure(kind, message))
    if holds is False:
        raise located(kind(message))


def agree(a: Size, b: Size, message: Callable[[], str]) -> Size:
    """Assume that two sizes are equal, and return the simpler."""
    if a != b:
        assume(Condition(a - b, "=="), ValueError, message())
    return b if isinstance(b, int) else a


def shown(size: Size) -> Size:
    """Return a size for a message: that of the actual call where there is one."""
    return size if (value := sizes.hint(size)) is None else value


def describe(shape: sizes.Shape) -> str:
    return str(tuple(map(shown, shape)))
