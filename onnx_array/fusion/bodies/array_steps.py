"""The statements for the steps of a body that are no loops or branches."""

from __future__ import annotations

from ...graph import primitives as p
from ...graph import sizes
from ...graph.node import Node
from ...graph.sizes import Symbol
from ...loops.ir import Block, Buffer, Call, For, Store, View, is_tiny
from ...loops.nest import address_of
from ..stage import Stage
from .arrays import Arrays, without
from .stages import Accesses, copying, leaves_only_margins, margins_of
from .unrolling import position_in, unrolled


def add_stage(arrays: Arrays, stage: Stage) -> None:
    sources = {node: arrays.buffer(node) for node in stage.inputs}
    if stage.overwritten is None:
        targets = {node: _reusable_input(arrays, stage, node) or arrays.new(node) for node in stage.outputs}
    elif _prefers_new_buffer(arrays, stage, sources):
        targets = {stage.outputs[0]: arrays.new(stage.outputs[0])}
        for margin in margins_of(stage.outputs[0]):
            _copy_into(arrays, margin, targets[stage.outputs[0]], arrays.buffer(stage.outputs[0].inputs[0]))
    else:
        targets = {stage.outputs[0]: arrays.writable(stage.outputs[0].inputs[0])}
    arrays.buffers |= targets
    if (block := unrolled(stage, sources, targets)) is not None:
        arrays.block.add(*block.statements)
    elif _needs_temporary(stage, sources, targets):
        _write_via_temporary(arrays, stage, targets)
    else:
        _nest(arrays, stage, targets)


def _needs_temporary(stage: Stage, sources: dict[Node, Buffer], targets: dict[Node, Buffer]) -> bool:
    """A single element needs none, as a nest reads and writes copies of it."""
    is_a_write = stage.overwritten is not None and stage.outputs[0].size != 1
    return is_a_write and Accesses(stage, sources, targets).reads_what_it_overwrites()


def _reusable_input(arrays: Arrays, stage: Stage, node: Node) -> Buffer | None:
    """Return the buffer of an input that `node` can overwrite, element by element, as its last reader."""
    if is_tiny(node.size) or node in arrays.wanted:
        return None
    inputs, output = list(stage.inputs), stage.outputs.index(node)
    for x in (inputs[at] for at, written in sorted(stage.pairs_in_place()) if written == output):
        if (x.dtype, x.size) == (node.dtype, node.size) and arrays.can_take(x, without(inputs, x)):
            return arrays.writable(x)
    return None


def _prefers_new_buffer(arrays: Arrays, stage: Stage, sources: dict[Node, Buffer]) -> bool:
    """Whether a write that cannot be done in place leaves only margins to copy, as a stencil's does."""
    (update,), x = stage.outputs, stage.outputs[0].inputs[0]
    return leaves_only_margins(update) and (
        not arrays.can_take(x, ())
        or Accesses(stage, sources, {update: arrays.buffer(x)}).reads_what_it_overwrites()
    )


def _copy_into(arrays: Arrays, update: Node, target: Buffer, source: Buffer) -> None:
    """Do an `update` whose part is the array in `source`, or a slice of it."""
    stage = copying(update)
    sources = dict.fromkeys(stage.inputs, source)
    block = unrolled(stage, sources, {update: target})
    arrays.block.add(*(block.statements if block else [Accesses(stage, sources, {update: target}).nest()]))


def _nest(arrays: Arrays, stage: Stage, targets: dict[Node, Buffer]) -> None:
    sources = {node: arrays.addressable(node) for node in stage.inputs}
    scalars = {node: arrays.memory.allocate(node.type) for node in targets if node.size == 1}
    for node, buffer in scalars.items() if stage.overwritten is not None else ():
        arrays.memory.copy(buffer, targets[node], 1)  # the part that is written may be empty
    arrays.block.add(Accesses(stage, sources, targets | scalars).nest())
    for node, buffer in scalars.items():
        arrays.memory.copy(targets[node], buffer, 1)


def _write_via_temporary(arrays: Arrays, stage: Stage, targets: dict[Node, Buffer]) -> None:
    (update,), (store,) = stage.outputs, stage.body.stores
    part = update.inputs[1]
    temporary = arrays.memory.allocate(part.type)
    stage.overwritten, store.address = None, address_of(stage.own_index(part.shape), part.shape)
    _nest(arrays, stage, {update: temporary})
    _copy_into(
        arrays, update.rebuild([update.inputs[0], p.parameter(*part.type)]), targets[update], temporary
    )
    arrays.memory.release(temporary)


def add_resize(arrays: Arrays, node: Node) -> None:
    (x,) = node.inputs
    if arrays.can_take(x, ()):
        arrays.memory.resize(buffer := arrays.writable(x), node.type, keeps=True)
    else:
        arrays.memory.copy(buffer := arrays.new(node), arrays.buffer(x), sizes.minimum(x.size, node.size))
    arrays.buffers[node] = buffer


def add_scatter(arrays: Arrays, node: Node) -> None:
    (x, indices, values), axis, combine = node.inputs, node.params["axis"], node.params["combine"]
    sources = [arrays.buffer(indices), arrays.buffer(values)]
    target = arrays.buffers[node] = arrays.writable(x, [indices, values])
    block, index = arrays.block, []
    for count in indices.shape:
        counter = Symbol("k", limit=count)
        block.add(For(counter, count, block := Block(), node.source, is_written_by_user=False))
        index.append(counter.expr)
    at, value = (block.load(View(source, indices.shape, tuple(index))) for source in sources)
    position = position_in(block, at, x.shape[axis], p.out_of_bounds(node))
    element = View(target, x.shape, p.replaced(index, axis, position))
    if combine:
        value = block.let(p.combiner_for(combine, x.dtype), x.dtype, block.load(element), value)
    block.add(Store(element, value))


def add_call(arrays: Arrays, node: Node) -> None:
    results = list(map(arrays.memory.allocate, node.types))
    arrays.block.add(Call(node, list(map(arrays.addressable, node.inputs)), results))
    for index, picked in arrays.picks[node].items():
        is_scalar = picked.size == 1
        arrays.buffers[picked] = (
            arrays.memory.copy_of(results[index], picked.type) if is_scalar else results[index]
        )
