"""Reading the two ways to write an `einsum`."""

from __future__ import annotations

import collections
import operator
import re
import string
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

Labels = tuple[str, ...]
"""A name for each axis: a letter, or for one under an ellipsis its distance from the ellipsis's end."""

_LETTERS = string.ascii_uppercase + string.ascii_lowercase
_TERM = re.compile(r"([A-Za-z]*)(\.\.\.)?([A-Za-z]*)")


class Equation(NamedTuple):
    inputs: tuple[Labels, ...]
    output: Labels


def _term_of(sublist: Any) -> str:
    def letter(item: Any) -> str:
        if item is ...:
            return "..."
        if isinstance(item, bool | np.bool) or not hasattr(item, "__index__"):
            raise TypeError("each subscript must be either an integer or an ellipsis")
        if not 0 <= operator.index(item) < len(_LETTERS):
            raise ValueError(f"subscript is not within the valid range [0, {len(_LETTERS)})")
        return _LETTERS[item]

    return "".join(map(letter, sublist))


def split_arguments(arguments: Sequence[Any]) -> tuple[str, Sequence[Any]]:
    """Return the subscripts and the operands, also from `operand, sublist, ..., [output sublist]`."""
    if len(arguments) < 2:
        raise ValueError("must specify the subscripts and at least one operand")
    if isinstance(arguments[0], str | bytes):
        return arguments[0] if isinstance(arguments[0], str) else arguments[0].decode(), arguments[1:]
    output = f"->{_term_of(arguments[-1])}" if len(arguments) % 2 else ""
    return ",".join(map(_term_of, arguments[1::2])) + output, arguments[:-1:2]


def _parts(term: str) -> tuple[str, bool, str]:
    match = _TERM.fullmatch(term)
    if match is None:
        raise ValueError(
            f"invalid einsum subscripts {term!r}: only letters and one ellipsis ('...') are allowed"
        )
    return match[1], bool(match[2]), match[3]


def _under_ellipsis(count: int) -> Labels:
    return tuple(map(str, reversed(range(count))))


def _labels(term: str, ndim: int, position: int) -> Labels:
    before, has_ellipsis, after = _parts(term)
    spare = ndim - len(before + after)
    if spare < 0:
        raise ValueError(
            f"einstein sum subscripts string contains too many subscripts for operand {position}"
        )
    if spare and not has_ellipsis:
        raise ValueError(f"operand {position} has more dimensions than subscripts, but no '...' ellipsis")
    return (*before, *_under_ellipsis(spare), *after)


def parse(subscripts: str, ndims: Sequence[int]) -> Equation:
    left, arrow, right = subscripts.replace(" ", "").partition("->")
    terms = left.split(",")
    if len(terms) != len(ndims):
        raise ValueError(
            f"the einstein sum subscripts are for {len(terms)} operands, but {len(ndims)} were given"
        )
    inputs = tuple(_labels(term, ndim, position) for position, (term, ndim) in enumerate(zip(terms, ndims)))
    uses = collections.Counter(label for labels in inputs for label in labels)
    broadcast = _under_ellipsis(sum(map(str.isdigit, uses)))
    if not arrow:
        once = sorted(label for label, count in uses.items() if count == 1 and label.isalpha())
        return Equation(inputs, (*broadcast, *once))
    before, has_ellipsis, after = _parts(right)
    if broadcast and not has_ellipsis:
        raise ValueError("output has more dimensions than subscripts, but no '...' ellipsis")
    for label in before + after:
        if label not in uses:
            raise ValueError(f"output subscript {label!r} never appeared in an input")
        if right.count(label) > 1:
            raise ValueError(f"output subscript {label!r} appears multiple times")
    return Equation(inputs, (*before, *broadcast, *after))
