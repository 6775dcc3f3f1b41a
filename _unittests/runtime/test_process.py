"""What needs a process of its own."""

import sys

import pytest
from support.own_process import run


def test_without_the_shim_there_is_one_warning_and_the_same_answers():
    done = run("""
        import sys, warnings
        sys.modules["onnx_array.runtime._shim"] = None
        warnings.simplefilter("always")
        x = np.ones(100_000)
        print(ox.jit(lambda x: (x * 2).sum())(x), ox.jit(lambda x: x.max() + 1)(x))
        print(ox.linalg.det(2 * np.eye(2)))
    """)
    assert done.stdout.split() == ["200000.0", "2.0", "4.0"]
    assert done.stderr.count("Warning") == 1 and "C compiler" in done.stderr


def test_where_code_cannot_be_linked_there_is_one_warning_and_the_same_answers():
    done = run("""
        import llvmlite.binding
        def refuse(**options):
            raise RuntimeError("no executable memory")
        llvmlite.binding.create_lljit_compiler = refuse
        print(ox.jit(lambda x: (x * 2).sum())(np.ones(100_000)), ox.exp(0.0))
    """)
    assert done.stdout.split() == ["200000.0", "1.0"]
    assert done.stderr.count("Warning") == 1 and "no executable memory" in done.stderr


def test_importing_loads_no_back_end():
    done = run("import sys; print(*{'onnx', 'onnxruntime', 'llvmlite', 'scipy'} & set(sys.modules))")
    assert done.stdout.split() == []


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
def test_a_forked_child_can_call_free_and_exit():
    run("""
        import gc, os, sys
        ox.config(threads=4)
        f, x = ox.jit(lambda x: np.exp(x).sum()), np.zeros(10**6)
        f(x), ox.exp(x)
        if not (child := os.fork()):
            assert f(x) == 10**6 and ox.jit(lambda x: np.cos(x).sum())(x) == 10**6
            f.cache_clear(), gc.collect()
            sys.exit(7)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7
    """)
