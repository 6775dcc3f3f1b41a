"""Arrays of more than 2**31 elements, each run in a process that may take 9 GB.

Set ONNX_ARRAY_LARGE_TESTS=1 to run these. The input is zeros that are never written, and so take no memory,
with marks at both ends and around 2**31.
"""

import mmap
import multiprocessing
import os
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from support.paths import model_runner

import onnx_array as ox

ROWS, COLUMNS = 2**15 + 3, 2**16 + 1
COUNT = ROWS * COLUMNS
MARKS = {0: 1, 77: -3, 2**31 - 1: 5, 2**31: 7, 2**31 + 9: 100, 2**31 + 70_001: -100, COUNT - 1: 2}
FAR = np.array([2**31 + 9, -1, 2**31, 77])
MEMORY = 8.8e9
TOO_LARGE = "needs over 9 GB"


def table(x):
    return x.reshape(ROWS, COLUMNS)


def written(x, key, value):
    y = x.copy()
    y[key] = value
    return y


CASES = {
    "add": lambda x: x + x,
    "scalars": lambda x: x * 3 - 1,
    "compare": lambda x: x > 2,
    "logic": lambda x: ~((x > 2) & (x < 50)),
    "bits": lambda x: x ^ 5,
    "absolute": lambda x: np.abs(x),
    "cast": lambda x: x.astype(np.uint8),
    "maximum": lambda x: np.maximum(x, 1),
    "clip": lambda x: np.clip(x, -1, 6),
    "where": lambda x: np.where(x > 2, x, np.int8(1)),
    "broadcast": lambda x: table(x) + table(x)[-1],
    "sum": lambda x: x.sum(),
    "count": lambda x: (x == 0).sum(),
    "sum of rows": lambda x: table(x).sum(1),
    "sum of columns": lambda x: table(x).sum(0),
    "extremes": lambda x: np.stack([x.max(), x.min()]),
    "extremes of a table": lambda x: np.concatenate([table(x).max(0), table(x).min(1)]),
    "any": lambda x: (x == 100).any(),
    "argmax": lambda x: np.stack([x.argmax(), x.argmin()]),
    "argmax of columns": lambda x: table(x).argmax(0),
    "element": lambda x: x[2**31 + 9] + x[-1],
    "take": lambda x: np.take(x, FAR),
    "rows": lambda x: table(x)[[-1, 32767, 0]],
    "columns": lambda x: table(x)[:, [-1, 32778, 0]],
    "take along": lambda x: np.take_along_axis(x, FAR, 0),
    "tail": lambda x: x[2**31 - 5 :] + 1,
    "head": lambda x: x[: 2**31 - 1].copy(),
    "computed head": lambda x: x[: len(x) // 2 + (2**31 - 1 - COUNT // 2)].copy(),
    "shifted": lambda x: x[1:].copy(),
    "strided": lambda x: x[1::2].copy(),
    "reversed": lambda x: x[::-1].copy(),
    "transposed": lambda x: table(x).T.copy(),
    "joined": lambda x: np.concatenate([x[:99], x]),
    "rolled": lambda x: np.roll(x, 5),
    "repeated": lambda x: np.broadcast_to(table(x)[-1], (ROWS, COLUMNS)).copy(),
    "cumsum": lambda x: np.cumsum(x, dtype=np.int8),
    "cumsum of columns": lambda x: np.cumsum(table(x), 0, dtype=np.int8),
    "mask": lambda x: x[x != 0],
    "nonzero": lambda x: np.flatnonzero(x),
    "write a slice": lambda x: written(x, slice(2**31 + 5, 2**31 + 50), 4),
    "write at indices": lambda x: written(x, FAR, 4),
    "write under a mask": lambda x: written(x, x < 0, 4),
}


def fingerprint(name, path):
    """Describe the result of a case on a path."""
    function, x = CASES[name], np.zeros(COUNT, np.int8)
    x[list(MARKS)] = list(MARKS.values())
    if path == "numpy":
        result = function(x)
    elif path == "eager":
        result = function(ox.asarray(x))
    elif path == "exported":
        (result,) = model_runner(ox.export(function, ox.Spec(("n",), x.dtype)))([x])
    else:
        with ox.config(fusion=path == "jit"):
            result = ox.jit(function)(x)
    array = np.asarray(result)
    return array.dtype, array.shape, zlib.crc32(np.ascontiguousarray(array))


def report(pipe, name, path):
    try:
        pipe.send(fingerprint(name, path))
    except Exception as error:
        is_memory = isinstance(error, MemoryError) or (path == "exported" and "alloc" in str(error))
        pipe.send(TOO_LARGE if is_memory else repr(error))


def outcome(name, path):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["onnx_array", "onnx", "onnxruntime", "pytest"])
    ours, theirs = context.Pipe()
    child = context.Process(target=report, args=(theirs, name, path))
    child.start()
    theirs.close()
    try:
        while not ours.poll(0.02):
            if int(Path(f"/proc/{child.pid}/statm").read_text().split()[1]) * mmap.PAGESIZE > MEMORY:
                return TOO_LARGE
        return ours.recv()
    except (EOFError, FileNotFoundError, ProcessLookupError):
        return "crash"
    finally:
        child.kill()
        child.join()


@pytest.mark.skipif(not os.environ.get("ONNX_ARRAY_LARGE_TESTS"), reason="takes 9 GB and many minutes")
@pytest.mark.skipif(sys.platform != "linux", reason="watches its memory in /proc")
@pytest.mark.parametrize("name", CASES)
def test_the_answer_is_right_unless_memory_runs_out(name):
    expected = outcome(name, "numpy")
    assert isinstance(expected, tuple)
    fared = {path: outcome(name, path) for path in ("eager", "jit", "unfused", "exported")}
    fared = {path: "right" if result == expected else result for path, result in fared.items()}
    print(name, fared)
    assert set(fared.values()) <= {"right", TOO_LARGE}
