"""How loops are compiled: what `explain()` says of them, what a step costs, and how they fail."""

import gc
import os
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from support.paths import assert_same, copies

import onnx_array as ox
from onnx_array.codegen.statements import kernel
from onnx_array.graph import sizes
from onnx_array.loops import ir, target, work

N = 301
rng = np.random.default_rng(0)
A, V, K = rng.integers(0, 8, (N, N)) / 4, rng.integers(1, 9, N) / 4, rng.permutation(N)


def each(count, body):
    ox.fori_loop(0, count, lambda i, _: body(i), None)


def compiled(function, *args, dynamic=False, ulps=0):
    """Hold the function against plain Python, and return how each of its loops runs."""
    jitted, ours, theirs = ox.jit(function, dynamic=dynamic), copies(args), copies(args)
    results = [[] if y is None else y for y in (jitted(*ours), function(*theirs))]
    assert_same([results[0], ours], [results[1], theirs], ulps=ulps, scaled=True)
    explanation = jitted.explain()
    assert not re.search(r"nodes: .*\b(Loop|If|Scan)\b", explanation)
    return re.findall(r"loop \(test_native_loops.py:\d+\): (.*)", explanation)


@pytest.fixture
def blocks(monkeypatch):
    """The buffer level of each kernel that is compiled."""
    found, parallelise = [], kernel.parallelise
    monkeypatch.setattr(kernel, "parallelise", lambda block: (found.append(block), parallelise(block)))
    return found


def step_cost(blocks):
    """In cycles of a processor whose vectors have at least 32 bytes."""
    (loop,) = (x for block in blocks for x in block.statements if isinstance(x, ir.For))
    return sizes.estimate(sum(map(work.work_of, loop.body.statements))) * min(target.vector_bytes() / 32, 1)


def looped(statements):
    """Return a function that runs the statements for each `i`."""
    source = f"def function(a, v, k):\n def step(i, _):\n  {statements}\n ox.fori_loop(1, len(a), step, None)"
    namespace = {"np": np, "ox": ox, "__name__": "looped"}
    exec(compile(source, "test_native_loops.py", "exec"), namespace)
    return namespace["function"]


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    "statements",
    [
        "a[i, i - 1] = a[i - 1, i] + v[i]",
        "a[k[i], k[i - 1]] += 1",
        "a.T[i, k[i]] = a[i][k[i]]; a.T[0, i] += 1",
        "a[i, 0] -= 1; a[i, 0] /= a[0, i] + 2",
        "row = a[k[i]]; row[0] = row[1]; row[2] = row[0] + row[i]",
        "a[i, 0], a[0, i] = a[0, i], a[i, 0]",
        "old = a[i, 1]; a[i, 1] = 0; v[i] = old + a[k[i], 1]",
        "a.reshape(-1)[k[i] * 7] = 3; a[::-1, 1:][i, 0] = 2",
        "ox.cond(v[i] > 1, lambda: a.__setitem__((i, 0), 5), lambda: a.__setitem__((0, i), 6))",
        "a[i][k[:2]] = a[:, 1:].T[k[:2] // 2, i]",
        "a[1:].reshape(-1)[i] = a[2:].reshape(-1)[k[i]]; a[1:].reshape(-1)[0] += 1",
        "np.add.at(a, (k[:2], -i), 2); np.maximum.at(a, (i, k[i]), 1)",
        "a.T[i, k[:2]] = 1; np.add.at(a.T, (k[:2], i), 2); a.T[0, i] += a[i, 1]",
    ],
)
def test_an_element_costs_the_same_in_any_array(statements, dynamic, blocks):
    assert compiled(looped(statements), A, V, K, dynamic=dynamic)[0].startswith("native")
    assert step_cost(blocks) < N


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    "statements",
    [
        "a[i, i] = a[i, :i] @ v[:i] % 4",
        "a[:i, k[i]] += a[i, k[i]] * v[:i] % 2",
        "a[i, 1:] = a[i, :-1]",
        "a[i] = a[k[i]][k]",
        "a[i, 0] = a[i - 1, k[i - 1] : k[i]].sum()",
    ],
)
def test_a_slice_costs_its_length(statements, dynamic, blocks):
    assert "array statements use lanes" in compiled(looped(statements), A, V, K, dynamic=dynamic)[0]
    assert step_cost(blocks) < 20 * N


def test_complex_elements_are_written_in_place(blocks):
    compiled(looped("a[i, k[i]] = a[i - 1, 0] * 1j; a.real[0, i] = 1"), A + 1j, V, K)
    assert step_cost(blocks) < N


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_appending_does_not_copy_what_is_there(axis, blocks):
    def function(a):
        def step(i, cache):
            new = np.moveaxis(a[i, :6].reshape(1, 2, 3), 0, axis)
            return ox.cond(a[i, 0] > 0.5, lambda: np.concatenate([cache, new], axis), lambda: cache)

        return ox.fori_loop(0, len(a), step, np.moveaxis(np.zeros((0, 2, 3)), 0, axis))

    compiled(function, A)
    (loop,) = (x for x in blocks[0].statements if isinstance(x, ir.For))
    assert not any(isinstance(x, ir.Copy | ir.Nest | ir.Swap) for x in ir.statements_in(loop.body))


def test_proofs_remove_index_checks(blocks):
    def function(a):
        def row(i):
            each(i, lambda j: a.__setitem__((i, j + 1), a[i - 1 - j, j] + a[len(a) - 1 - i, 0]))

        each(len(a), row)

    compiled(function, A[:40, :40])
    assert not any(isinstance(x, ir.Check) for x in ir.statements_in(*blocks))


def test_scalars_and_tiny_arrays_have_no_memory(blocks):
    def function(a):
        turn = np.array([[0.0, 1], [-1, 0]])
        return ox.fori_loop(0, N, lambda i, s: (turn @ s[0] + a[i, :2], s[1] + s[0].max()), (np.ones(2), 0.0))

    compiled(function, A)
    assert set(ir.buffers_in(*blocks)) == ir.register_buffers(blocks[0])


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    "expression",
    [
        "np.linalg.solve(a[:3, i : i + 1] * 0 + np.eye(3) * v[i], v[:3])[1]",
        "np.linalg.inv(a[:20, :20] + np.eye(20) * (50 + i)).sum()",
        "np.linalg.cholesky(np.eye(2) * v[i] + 1)[1, 0]",
        "(a[:i, :40].T @ a[:i, :40])[3, 5]",
        "a[i].argmax() + np.argsort(a[i], kind='stable')[i] + np.sort(a[i])[-2] + np.median(a[i])",
        "a[i][a[i] > 1][::2].sum() + len(np.unique(a[i])) + np.searchsorted(np.sort(v), v[i])",
        "np.fft.rfft(a[i])[2].real + np.convolve(a[i], v[:5])[i]",
    ],
)
def test_library_calls_stay_native(expression, dynamic):
    function = looped(f"v[0] = v[0] / 2 + {expression}")
    assert all(
        x.startswith("native") for x in compiled(function, A[:41, :41], V[:41], K, dynamic=dynamic, ulps=4096)
    )
    jitted = ox.jit(function)
    jitted(*copies([A[:41, :41], V[:41], K]))
    (executable,) = (x.executable for x in jitted._cache.members())
    assert executable._directly is not None  # no kernel that calls Python runs without its session


def test_a_custom_operator_is_inlined():
    @ox.custom_op("test.loops", "Positive")
    def positive(x):
        return x[x > 1] * 2

    def function(a):
        return ox.fori_loop(0, 9, lambda i, total: total + positive(a[i, :i]).sum() + positive(a[0])[0], 0.0)

    assert compiled(function, A)[0].startswith("native")


def test_a_loop_that_cannot_be_native_says_why():
    jitted = ox.jit(lambda v: ox.fori_loop(0, 3, lambda i, x: ox.op("Softsign", x), v))
    jitted(V.astype("f4"))
    assert re.search(r"not native, as only onnxruntime can run .*test_native_loops.py", jitted.explain())
    with ox.config(fusion=False):
        jitted = ox.jit(lambda v: ox.fori_loop(0, 3, lambda i, x: x * x, v))
        jitted(V)
    assert "not native, as fused code is switched off" in jitted.explain()


def escape_times(a):
    out = np.zeros(a.shape, "i4")

    def element(i, j):
        def step(state):
            return ox.cond(state[0] > 2, lambda: state[0] + a[i, j], lambda: state[0] * 2 + 0.25), state[
                1
            ] + 1

        out[i, j] = ox.while_loop(lambda state: (state[0] < 9) & (state[1] < 12), step, (a[j, i], 0))[1]

    each(len(a), lambda i: each(len(a), lambda j: element(i, j)))
    return out


@pytest.mark.parametrize("dynamic", [False, True])
def test_independent_steps_get_lanes_and_threads(dynamic):
    outer, inner, innermost = compiled(escape_times, A[:53, :53], dynamic=dynamic)
    assert outer.endswith("; threaded") and "; vectorised in" in inner and "in the lanes" in innermost


def test_lanes_may_take_different_numbers_of_steps():
    def function(v, k):
        return ox.scan(
            lambda _, n: (None, ox.fori_loop(0, n % 9, lambda j, s: s * 0.5 + v[j], 1.0)), None, k
        )[1]

    assert "vectorised" in compiled(function, V, K)[0]


@pytest.mark.parametrize(
    ("statements", "is_independent"),
    [
        ("a[0, i] = a[1, i - 1] + a[0, i]", True),
        ("v[i] = a[i, :i].sum()", True),
        ("a.reshape(-1)[2 * i] = a.reshape(-1)[2 * i + 1]", True),
        ("a[i] -= a[0] * a[i, 0]", True),
        ("v[i] = v[i - 1] / 2", False),
        ("v[i - 1] = v[i]", False),
        ("v[k[i] // 2] += 1", False),
        ("v[i // 2] = i", False),
        ("a.reshape(-1)[2 * i] = a.reshape(-1)[2 * i - 2] + 1", False),
        ("a[i, :i] = a[:i, i - 1]", False),
    ],
)
def test_only_provably_independent_steps_run_side_by_side(statements, is_independent):
    (how,) = compiled(looped(statements), A, V, K)
    assert ("sequential, as a step may use" not in how) == is_independent


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    "statements",
    ["v[i + 1] = 1", "a[0, i] = v[k[i] + 1]", "v[-2 * i] = 1", "a[i][k + i] = 0", "a[i, :i][i // 2 + 1] = 3"],
)
def test_an_index_out_of_range_raises_and_changes_nothing(statements, dynamic):
    args = copies([A, V, K])
    with pytest.raises(IndexError, match=r"test_native_loops\.py:3"):
        ox.jit(looped(statements), dynamic=dynamic)(*args)
    assert_same(args, [A, V, K], ulps=0)


def test_an_error_of_an_early_step_comes_before_a_bad_index_of_a_late_one():
    def function(x, y):
        for i in range(len(x)):
            if x[i] < 0:
                raise ValueError("negative")
            y[i] = x[i]

    with pytest.raises(ValueError, match="negative"):
        ox.jit(function)(-np.ones(200), np.ones(100))


def test_an_index_that_no_step_reaches_does_not_raise():
    compiled(looped("ox.cond(v[i] < 0, lambda: v.__setitem__(i + 1000, 1), lambda: None)"), A, V, K)
    compiled(looped("v[i] = ox.cond(k[i] < 9, lambda: a[0, :9][k[i]], lambda: v[i])"), A, V, K)


def test_an_array_that_is_too_large_raises():
    def function(k):
        return ox.fori_loop(0, 2, lambda i, s: s + np.sort(np.arange(k[i]) * s)[0], 1)

    with pytest.raises(MemoryError, match=r"test_native_loops\.py"):
        ox.jit(function)(np.array([1, 2**61]))


@pytest.mark.parametrize(
    "function",
    [
        lambda v: ox.fori_loop(0, 10**18, lambda i, s: s * 0.5 + v[0], 1.0),
        lambda v: ox.scan(lambda _, x: (None, ox.while_loop(lambda y: y > 0, np.sqrt, x)), None, v)[1],
    ],
)
def test_ctrl_c_stops_a_long_loop(function):
    jitted = ox.jit(function)
    gc.collect()  # Python drops a KeyboardInterrupt that lands in a finaliser
    timer = threading.Timer(0.5, signal.raise_signal, (signal.SIGINT,))
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        jitted(np.ones(5000))
    for thread in threading.enumerate():
        if thread.name == "onnx_array loop":
            thread.join(10)
            assert not thread.is_alive()


@pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")
@pytest.mark.parametrize("options", [["0", "25", "--onnx"], ["25", "40", "--guard-pages"]])
def test_random_nests(options):
    paths = os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])
    command = [sys.executable, "-m", "support.random_nests", *options]
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": paths}, check=False
    )
    assert done.returncode == 0 and f"{options[1]} passed" in done.stdout, done.stdout + done.stderr


def test_a_loop_with_symbolic_bounds_is_the_only_node():
    jitted = ox.jit(lambda v, k, n: ox.fori_loop(n, len(k), lambda i, s: s * 0.5 + i, v), dynamic=True)
    assert_same(jitted(V, K[:9], 3), jitted.__wrapped__(V, K[:9], 3))
    assert "nodes: 1 Fused\n" in jitted.explain()
