"""Calls of a jitted function whose arguments include tables."""

from __future__ import annotations

import dataclasses
from typing import Any

from ...errors import TracingError, located
from ...tables.native import TableKind
from ...tables.widening import WrongGuess
from ..arguments import Call
from .cache import SignatureCache
from .compiled import Compiled


def with_columns(call: Call, compiled: Compiled) -> Call:
    """Return the call with the columns that the graph reads among its arrays."""
    tables = compiled.signature.tables
    return (
        call if tables is None else dataclasses.replace(call, arrays=call.arrays + tables.feed(call.tables))
    )


def guessing(call: Call, widened: frozenset[int]) -> Call:
    kinds = (dataclasses.replace(x, widened=widened) if isinstance(x, TableKind) else x for x in call.kinds)
    return dataclasses.replace(call, kinds=tuple(kinds))


def run_on_tables(call: Call, cache: SignatureCache, out: Any, binds: bool) -> Any:
    """Run the call, and again for as long as it proves a guess about a dtype wrong."""
    if out is not None:
        raise located(TypeError("out is not supported in a call that takes a DataFrame or a Series"))
    tried, widened = set(), cache.widened.get(call.kinds, frozenset())
    if not all(map(len, call.tables)):  # the checks would have no element to fail on
        widened = frozenset()
    while widened not in tried:
        tried.add(widened)
        compiled, reading = cache.compiled_for(guessing(call, widened))
        try:
            outputs = compiled.run(with_columns(call, compiled), reading, None, binds)
        except WrongGuess as guess:
            widened ^= {guess.number}
            continue
        if len(tried) > 1:
            cache.widened = {call.kinds: widened}
        assert compiled.signature.tables is not None
        return compiled.signature.tables.deliver(outputs, call.tables)
    raise located(TracingError("the dtypes of the columns do not settle; fix them with astype"))
