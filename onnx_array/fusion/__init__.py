"""Fused loops."""

from typing import Any


def is_available() -> bool:
    return False


def compile_graph(graph: Any, fuse: bool) -> Any:
    raise NotImplementedError
