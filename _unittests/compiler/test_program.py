"""What the pipeline gives is plain data: another process can run it without tracing or lowering anything."""

import pickle

import numpy as np
import pytest
from support import own_process

import onnx_array as ox
from onnx_array.codegen.kernel_code import HostCallback
from onnx_array.compiler import in_place
from onnx_array.compiler.pipeline import compile_program


def small_chain(x):
    return np.tanh(x[1:] * 2).sum(0)


def loop_with_lapack(x):
    return ox.fori_loop(0, 3, lambda _, m: np.linalg.inv(m @ m.T + 1) * 0.5, x)


def complex_routine_on_derived_sizes(x):
    half = x[: len(x) // 2 + 1] * 1j
    return np.linalg.svd(half, compute_uv=False)


def large_partition(x):
    return np.partition(x, 3)


def program_of(function, x, dynamic):
    jitted = ox.jit(function, dynamic=dynamic)
    jitted(x)
    graph = jitted._latest().trace.graph
    return compile_program(graph, ["x"], {"": 21}, on_cpu=True, has_kernels=True, fuse=True)


def square(size):
    return np.random.default_rng(size).normal(size=(size, size))


@pytest.mark.parametrize(
    ("function", "dynamic"),
    [(small_chain, False), (loop_with_lapack, False), (complex_routine_on_derived_sizes, True)],
)
def test_a_stored_program_runs_in_another_process(function, dynamic, tmp_path):
    program = program_of(function, square(6), dynamic)
    assert program.lowered.kernels
    x = square(9 if dynamic else 6)
    (tmp_path / "stored").write_bytes(pickle.dumps((program, x)))
    own_process.run(f"""
        import pathlib, pickle
        from onnx_array.runtime.executable import Executable
        folder = pathlib.Path({str(tmp_path)!r})
        program, x = pickle.loads((folder / "stored").read_bytes())
        np.save(folder / "result.npy", *Executable(program, threads=1).run([x]))
    """)
    np.testing.assert_allclose(np.load(tmp_path / "result.npy"), np.asarray(function(x)), rtol=1e-9)


def test_the_cases_reach_each_kind_of_kernel():
    assert program_of(small_chain, square(6), False).direct is not None
    (whole_loop,) = program_of(loop_with_lapack, square(6), False).lowered.kernels
    assert not whole_loop.calls_python
    (callback,) = program_of(large_partition, square(200), False).lowered.kernels
    assert isinstance(callback, HostCallback)


@pytest.mark.parametrize(("length", "steps"), [(100_000, 8), (2000, 200)], ids=["bytes", "slots"])
def test_a_long_chain_of_kernels_runs_in_its_session(length, steps):
    def chain(x, steps):
        for _ in [None] * steps:
            x = np.sort(x)[::-1]
        return x

    x = np.arange(length, dtype=float)
    assert program_of(lambda x: chain(x, 1), x, False).direct is not None
    assert program_of(lambda x: chain(x, steps), x, False).direct is None


def test_buffers_to_share_are_proved_only_when_asked_for_and_survive_a_pickle(monkeypatch):
    proofs, prove = [], in_place.pairs_in_place
    monkeypatch.setattr(in_place, "pairs_in_place", lambda *graphs: proofs.append(graphs) or prove(*graphs))
    program = program_of(lambda x: np.tanh(x) + 1, square(6), False)
    assert proofs == []
    assert pickle.loads(pickle.dumps(program)).in_place == {(0, 0)}
