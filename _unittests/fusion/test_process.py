"""What needs a process of its own."""

import subprocess
import sys
import textwrap

import pytest


def run(source):
    script = "import numpy as np, onnx_array as ox\n" + textwrap.dedent(source)
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=120, check=False
    )
    assert done.returncode == 0, done.stderr
    return done


def test_without_the_shim_there_is_one_warning_and_the_same_answers():
    done = run("""
        import sys, warnings
        sys.modules["onnx_array.fusion._shim"] = None
        warnings.simplefilter("always")
        x = np.ones(100_000)
        print(ox.jit(lambda x: (x * 2).sum())(x), ox.jit(lambda x: x.max() + 1)(x))
        print(ox.linalg.det(2 * np.eye(2)))
    """)
    assert done.stdout.split() == ["200000.0", "2.0", "4.0"]
    assert done.stderr.count("Warning") == 1 and "C compiler" in done.stderr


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


@pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")
@pytest.mark.parametrize("processor", ["host", "baseline"])
def test_loops_stay_inside_their_buffers(processor):
    """Inputs lie against unreadable pages. The baseline processor has no masked loads of its own."""
    run(f"""
        import ctypes, mmap
        from onnx_array.fusion import host
        if {processor!r} == "baseline":
            host.processor = lambda: ("generic", "")

        def fenced(array, at_end):
            pages = -(-array.nbytes // mmap.PAGESIZE)
            memory = np.frombuffer(mmap.mmap(-1, (pages + 2) * mmap.PAGESIZE), "u1")
            for page in (0, pages + 1):
                address = ctypes.c_void_p(memory.ctypes.data + page * mmap.PAGESIZE)
                assert ctypes.CDLL(None).mprotect(address, mmap.PAGESIZE, 0) == 0
            start = (pages + 1) * mmap.PAGESIZE - array.nbytes if at_end else mmap.PAGESIZE
            copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
            copy[...] = array
            return copy

        def function(x):
            y = x.copy()
            y[1:-1, 1:] = x[2:, :-1] + x[:-2, 1:]
            joined = np.concatenate([x[::-1, ::-1] + 1, x * 2], axis=1)
            strided = x[:, -1] + x[:, 0], x.T + 1, x.ravel()[::2] + 1
            return y, joined, *strided, x.max(0), x.max(1), x[x[:, 0] > 9]

        for dtype in ("u1", "f4"):
            symbolic, fixed = [(67, 35), (3, 2), (1, 1), (33, 129)], [(4099, 3), (4096, 2), (131, 133)]
            for dynamic, shapes in ((True, symbolic), (False, fixed)):
                jitted = ox.jit(function, dynamic=dynamic)
                for shape in shapes:
                    x = (np.arange(np.prod(shape)).reshape(shape) % 97).astype(dtype)
                    for at_end in (False, True):
                        for got, expected in zip(jitted(fenced(x, at_end)), function(x)):
                            np.testing.assert_array_equal(got, expected)
    """)
