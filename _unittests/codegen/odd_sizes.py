"""Every kind of access that kernels make, at sizes that leave a tail. `test_bounds.py` runs this script."""

import argparse
import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from native_cases import CASES
from support import guard_pages
from support.processors import PROCESSORS, compile_for

import onnx_array as ox
from onnx_array.codegen import ir_builder, loop_writer
from onnx_array.codegen.native import node, shim_calls
from onnx_array.codegen.statements import storage


def accesses(x):
    y = x.copy()
    y[1:-1, 1:] = x[2:, :-1] + x[:-2, 1:]
    joined = np.concatenate([x[::-1, ::-1] + 1, x * 2], axis=1), np.stack([x, x + 1, x * 2], axis=-1)
    strided = x[:, -1] + x[:, 0], x.T + 1, x.ravel()[::2] + 1, x[:, ::3] + 1
    reduced = x.max(0), x.max(1), x.argmax(), x.cumsum(0, dtype=x.dtype)
    gathered = x[x[:, 0] > 9], x[x[:, 0].astype(int) % len(x)] + 1
    return y, *joined, *strided, *reduced, *gathered


def with_scratch(x):
    costly = np.sqrt(x + 1.0) // 2  # kept on the stack between the passes over its row

    def step(state, row):
        state[0] = row[-1]
        return ox.cond(row[0] > 9, lambda: state[::-1] + 1, lambda: state + row), state[1:] * 2

    return costly - costly.max(1, keepdims=True), *ox.scan(step, x[0], x[:9])


def narrowing(x):
    """With one lane left over, LLVM would write all of the wide element."""
    return (x.astype("i1"),)


def distinct(x):
    """With AVX2, LLVM would read the whole tail of a guarded load."""
    return (np.unique(x),)


def hold_against_numpy(function, dtype, shapes, dynamic):
    jitted = ox.jit(function, dynamic=dynamic)
    for shape in shapes:
        x = (np.arange(np.prod(shape)).reshape(shape) % 97).astype(dtype)
        for got, expected in zip(jitted(x), function(x), strict=True):
            if function.__name__ in ("transforms", "factorisations"):
                np.testing.assert_allclose(got, expected, 0, 1e-13 * abs(expected).max())
            else:
                np.testing.assert_array_equal(got, expected)
    return jitted


def fused_loops(dtypes):
    hold_against_numpy(with_scratch, "f4", [(11, 37), (67, 3)], dynamic=False)
    hold_against_numpy(narrowing, "i4", [(17,), (65,)], dynamic=False)
    hold_against_numpy(distinct, "f8", [(18,)], dynamic=False)
    for dtype in dtypes:
        hold_against_numpy(accesses, dtype, [(67, 35), (3, 2), (1, 1), (33, 129), (1031, 131)], dynamic=True)
        hold_against_numpy(accesses, dtype, [(4099, 3), (131, 133)], dynamic=False)


def native_kernels():
    """Fail too if some kind of writer has no case."""
    used = set()
    node.Writer.__new__ = lambda kind, *args: used.add(kind) or object.__new__(kind)
    for function, dtype, shapes in CASES:
        jitted = hold_against_numpy(function, dtype, shapes, dynamic=len(shapes) > 1)
        assert "not native" not in jitted.explain()
    assert not (missing := set(leaf_classes(node.Writer)) - used), missing
    assert not guard_pages.allocations(), "a loop did not free its memory"


def leaf_classes(kind):
    return [leaf for child in kind.__subclasses__() for leaf in leaf_classes(child)] or [kind]


def plant(bug):
    """Break the compiler, to show that the check would notice."""
    slot = ir_builder.IRBuilder.slot
    if bug == "read":
        load = loop_writer.memory.load
        loop_writer.memory.load = lambda f, place, dtype, mask: load(f, place, dtype, None)
    elif bug == "write":
        store = loop_writer.memory.store
        loop_writer.memory.store = lambda f, place, value, mask: store(f, place, value, None)
    elif bug == "scratch":
        ir_builder.IRBuilder.slot = lambda f, type_, **options: slot(
            f, "[4 x float]" if type_.endswith("x float]") else type_, **options
        )
    elif bug == "row":
        rows = shim_calls._OnRows.rows
        shim_calls._OnRows.rows = lambda self, frame, node, buffers, begin, end: rows(
            self, frame, node, buffers, begin, frame.f.binary("add", end, 1)
        )
    elif bug == "leak":
        storage.Storage.release = lambda self: None


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--processor", choices=PROCESSORS, default="host")
    parser.add_argument("--guard-pages", action="store_true")
    parser.add_argument("--dtypes", nargs="+", default=["u1", "f4"])
    parser.add_argument("--bug", choices=["read", "write", "scratch", "row", "leak"])
    parser.add_argument("--native", action="store_true", help="native kernels and loops, not fused stages")
    options = parser.parse_args()
    compile_for(options.processor)
    if options.guard_pages:
        guard_pages.install()
    plant(options.bug)
    ox.config(threads=2)
    native_kernels() if options.native else fused_loops(options.dtypes)
    print("all right")
