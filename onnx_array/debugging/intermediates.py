"""`intermediates`: every value that a call computes, and where a wrong one began."""

from __future__ import annotations

import difflib
import itertools
import numbers
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from ..errors import located
from ..plotting.formatting import counted
from . import findings, subjects
from .culprits import Search, is_inexact
from .divergence import Comparison
from .findings import Finding
from .programs import Dependence, Program, Values
from .runtimes import UNOPTIMISED, Runtime
from .tables import Table

_SHOWN_ROWS = 30


def intermediates(source: Any, /, *args: Any, runtime: Any = None, **kwargs: Any) -> Intermediates:
    """Run `source` on the arguments, and keep every value. The arguments stay as they are.

    source
        A function, jitted or not, a loaded model, a ModelProto or a path. A model takes its inputs by
        position, by name, or as one dict.
    runtime
        What computes the values, in any form that `Intermediates.first_difference` takes. By default,
        onnxruntime on the CPU, with nothing fused or optimised.
    """
    chosen = UNOPTIMISED if runtime is None else Runtime.of(runtime)
    return Intermediates(*subjects.program(source, args, kwargs), chosen)


class Intermediates(Mapping[str, Any]):
    """The inputs and then each computed value, by name and in order, as read-only arrays.

    A model's values have their own names. A function's are named after their variables, or else are their
    expressions' text; a name that comes again is `x#2`, `x#3` and so on.
    """

    def __init__(self, program: Program, feed: Values, runtime: Runtime) -> None:
        self._program, self._feed, self._runtime = program, feed, runtime
        self._values = program.all_values(feed, runtime)
        for value in self._values.values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False  # the searches read them later

    def __getitem__(self, name: str) -> Any:
        if name not in self._program.entries:
            alike = difflib.get_close_matches(str(name), self._program.entries)
            hint = f"; did you mean {' or '.join(map(repr, alike))}?" if alike else "; list() gives the names"
            raise KeyError(f"no value is named {name!r}{hint}")
        return self._values[self._program.entries[name].key]

    def __contains__(self, name: object) -> bool:
        return name in self._program.entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._program.entries)

    def __len__(self) -> int:
        return len(self._program.entries)

    def _ipython_key_completions_(self) -> list[str]:
        return list(self)

    def inside(self, name: str, step: int = 0) -> Intermediates:
        """Return the values in one step of the loop, or in the branch, that made the value `name`."""
        self[name]
        key = self._program.entries[name].key
        producer = next(
            (
                x
                for x in self._program.instructions
                if key in x.outputs and x.dependence is Dependence.CONTROL
            ),
            None,
        )
        if producer is None or (body := self._program.body(producer, self._values)) is None:
            raise located(ValueError(f"{name!r} is not the result of a loop or a branch"))
        if not isinstance(step, numbers.Integral) or step < 0:
            raise located(ValueError(f"step must be an integer from 0 on, not {step!r}"))
        for feed, _ in itertools.islice(body.replay(self._values, self._runtime), step, None):
            return Intermediates(body.program, feed, self._runtime)
        raise located(IndexError(f"{producer.name} ended before step {step}"))

    def first_nan(self, *, discarded: bool = False) -> Finding | None:
        """Return where the first NaN that matters is made, or None if none does.

        That is one which reaches a result, or else one that a result depends on, as through a comparison.
        One that `where` or an index discards counts only with `discarded=True`.
        """
        return self._first(np.isnan, "NaN", discarded)

    def first_inf(self, *, discarded: bool = False) -> Finding | None:
        """Like `first_nan`, for an infinity: the overflow or division by zero that a NaN often follows."""
        return self._first(np.isinf, "infinity", discarded)

    def _first(self, test: Callable[[Any], Any], what: str, discarded: bool) -> Finding | None:
        search = Search(test, self._runtime)
        if not discarded and (culprit := search.reaching_outputs(self._program, self._values)):
            return findings.of_culprit(culprit, what)
        culprit = search.affecting_outputs(self._program, self._values, discarded)
        remark = "" if discarded else f"no result holds this {what}, but one depends on it"
        return findings.of_culprit(culprit, what, remark) if culprit else None

    def first_difference(
        self, runtime: Any, other: Any = None, /, *, rtol: float | None = None, atol: float | None = None
    ) -> Finding | None:
        """Return the first node at which two runtimes diverge, or None if their results agree.

        With one runtime, the other is the one that computed these values. A runtime is "reference" for
        onnx's ReferenceEvaluator, an optimisation level, a provider or a list of them, a dict with
        "providers" and "level", "live" for what a call really runs, or a function
        `(model, feed) -> outputs`.

        Floats agree as in `numpy.allclose`. `rtol` is by default 1e-4 for float32 and 1e-10 for float64,
        and `atol` is `rtol` times the array's median magnitude.
        """
        for name, tolerance in (("rtol", rtol), ("atol", atol)):
            if tolerance is not None and not (isinstance(tolerance, numbers.Real) and tolerance >= 0):
                raise located(ValueError(f"{name} must be a number from 0 on, not {tolerance!r}"))
        first = Runtime.of(runtime)
        comparison = Comparison(
            (self._runtime, first) if other is None else (first, Runtime.of(other)), rtol, atol
        )
        divergence = comparison.first(self._program, self._feed)
        return findings.of_divergence(divergence, comparison) if divergence else None

    def table(self, rows: int | None = None) -> str:
        """Return each value's type, range and source as text; with `rows`, only the first and last ones."""
        return self._table(rows).shown()

    def _table(self, most: int | None) -> Table:
        names, title = list(self), counted(len(self), "value")
        if most is not None and (not isinstance(most, numbers.Integral) or most < 1):
            raise located(ValueError(f"rows must be a positive integer or None, not {most!r}"))
        hidden = max(0, len(names) - (most or len(names)))
        head = (len(names) - hidden + 1) // 2
        rows = [self._row(name) for name in (*names[:head], *names[head + hidden :])]
        if hidden:
            rows.insert(head, ["...", *[""] * (len(rows[0]) - 1)])
            title += f", of which {hidden:,} are left out here: table() has all"
        search = Search(np.isnan, self._runtime)
        has_nan = any(search.bad(self._values[key]).any() for key in self._program.outputs)
        footer = "A result holds NaN: first_nan() finds where that began." if has_nan else ""
        headings = ["name", "type", "min", "max", "NaN", "made by", "source"]
        return Table(title, headings, rows, frozenset(["min", "max", "NaN"]), footer)

    def _row(self, name: str) -> list[str]:
        _, made_by, source = self._program.entries[name]
        return [name, *_summary(self[name]), "" if made_by == name else made_by, source]

    def __repr__(self) -> str:
        return self._table(_SHOWN_ROWS).text()

    def _repr_html_(self) -> str:
        return self._table(_SHOWN_ROWS).html()


def _summary(value: Any) -> tuple[str, str, str, str]:
    """Return a value's type, its least and greatest numbers, and its count of NaNs."""
    if not isinstance(value, np.ndarray):
        return "none" if value is None else f"{type(value).__name__} of {len(value)}", "", "", ""
    kind = value.dtype.kind
    type_ = f"{'string' if kind in 'OUS' else value.dtype.name}{list(value.shape)}"
    is_nan = np.isnan(value) if is_inexact(value) else np.zeros(value.shape, bool)
    count, numbers = f"{np.count_nonzero(is_nan):,}" if is_nan.any() else "", value[~is_nan]
    if kind in "OUSc" or not numbers.size:
        return type_, "", "", count
    low, high = (f"{float(x):.4g}" if is_inexact(value) else str(x) for x in (numbers.min(), numbers.max()))
    return type_, low, high, count
