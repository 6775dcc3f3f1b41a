"""Running a graph on large arguments in Fortran order, without copying them into C order first.

The transpose of such an array is in C order. So a second graph takes that and transposes it back, which the
fused loops that read it do at little or no cost. The results are in C order either way.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ...graph import primitives as p
from ...graph import sizes
from ...graph.graph import Graph
from ...runtime.cache import LruCache

if TYPE_CHECKING:
    from ...runtime.executable import Executable

Runner = Callable[[Sequence[np.ndarray]], list[np.ndarray]]

_LARGE = 1 << 16  # elements; copying fewer is too quick to be worth a second compilation
_MOST_VARIANTS = 8


def in_either_order(graph: Graph, usual: Executable, build: Callable[[Graph], Executable]) -> Runner:
    """Return what runs `graph`. `usual` is its executable, and `build` makes another one like it."""
    matrices = [
        at for at, x in enumerate(graph.parameters) if x.ndim > 1 and sizes.bounds(x.size)[1] >= _LARGE
    ]
    if not matrices or any(node.op is p.foreign for node in graph.nested_nodes()):
        return usual.run  # a loaded model would keep its weights twice, and still need the copy
    variants: LruCache[Executable] = LruCache()

    def run(arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        flipped = tuple([at for at in matrices if arrays[at].size >= _LARGE and arrays[at].flags.fnc])
        if not flipped:
            return usual.run(arrays)
        if (variant := variants.get(flipped)) is None:
            variants.put(flipped, variant := build(_taking_transposes(graph, flipped)), _MOST_VARIANTS)
        return variant.run([x.T if at in flipped else x for at, x in enumerate(arrays)])

    return run


def _taking_transposes(graph: Graph, positions: Sequence[int]) -> Graph:
    new = {x: p.parameter(x.dtype, x.shape[::-1]) for x in (graph.parameters[at] for at in positions)}
    back = {x: p.transpose(flipped, range(x.ndim)[::-1]) for x, flipped in new.items()}
    rewritten = graph.rewritten(lambda node, inputs: back[node] if node in back else node.rebuild(inputs))
    return dataclasses.replace(rewritten, parameters=tuple(new.get(x, x) for x in graph.parameters))
