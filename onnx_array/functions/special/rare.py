"""Costly methods that only some elements need."""

from __future__ import annotations

from collections.abc import Callable

from ...graph import primitives as p
from ...graph.node import Node


def where_needed(is_needed: Node, compute: Callable[[], Node], otherwise: Node) -> Node:
    """`where(is_needed, compute(), otherwise)`, which computes nothing unless some element needs it."""
    any_needs = p.reduce_all(is_needed, p.maximum)
    if any_needs.scalar is not None:
        return p.where(is_needed, compute(), otherwise) if any_needs.scalar else otherwise
    return p.cond(any_needs, lambda: [p.where(is_needed, compute(), otherwise)], lambda: [otherwise])[0]
