"""No loop reads or writes out of bounds. `support.random_programs --guard-pages` is the long form."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from onnx_array.loops import target

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")
needs_valgrind = pytest.mark.skipif(
    not (os.environ.get("ONNX_ARRAY_LARGE_TESTS") and shutil.which("valgrind")), reason="slow; needs valgrind"
)


def run(*options, under=()):
    command = [*under, sys.executable, str(Path(__file__).with_name("odd_sizes.py")), *options]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("processor", ["host", "avx2", "baseline"])
def test_loops_stay_between_guard_pages(processor):
    if processor == "avx2" and target.vector_bytes() < 32:
        pytest.skip("this processor cannot run AVX2")
    done = run("--guard-pages", "--processor", processor)
    assert (done.returncode, done.stdout, done.stderr) == (0, "all right\n", "")


@pytest.mark.parametrize("bug", ["read", "write", "scratch"])
def test_guard_pages_catch_a_planted_bug(bug):
    assert -run("--guard-pages", "--bug", bug).returncode in (signal.SIGSEGV, signal.SIGBUS)


def invalid_accesses(*options):
    """Return valgrind's reports that name the shim, or code without a name, which is ours."""
    done = run("--dtypes", "f4", *options, under=["valgrind", "-q", "--undef-value-errors=no"])
    reports = re.split(r"==\d+== \n", done.stderr)
    return done, [text for text in reports if re.search(r"_shim|at 0x\w+: \?\?\?\n", text)]


@needs_valgrind
def test_valgrind_finds_nothing_in_the_shim_or_the_loops():
    done, reports = invalid_accesses()
    assert (done.returncode, done.stdout, reports) == (0, "all right\n", [])


@needs_valgrind
def test_valgrind_catches_a_planted_bug():
    assert invalid_accesses("--bug", "read")[1]
