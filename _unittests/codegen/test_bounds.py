"""No kernel reads or writes out of bounds. `_doc/testing.rst` has the long forms."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support.selection import slow_case

from onnx_array.loops import target

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")
needs_valgrind = pytest.mark.skipif(
    not (os.environ.get("ONNX_ARRAY_LARGE_TESTS") and shutil.which("valgrind")), reason="slow; needs valgrind"
)


def run(*options, under=()):
    command = [*under, sys.executable, str(Path(__file__).with_name("odd_sizes.py")), *options]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("processor", "options"),
    [
        *((processor, []) for processor in ("host", "avx2", "baseline")),
        ("host", ["--native"]),
        *(slow_case(processor, ["--native"]) for processor in ("avx2", "baseline")),
    ],
)
def test_kernels_stay_between_guard_pages(processor, options):
    if processor == "avx2" and target.vector_bytes() < 32:
        pytest.skip("this processor cannot run AVX2")
    done = run("--guard-pages", "--processor", processor, *options)
    assert (done.returncode, done.stdout, done.stderr) == (0, "all right\n", "")


@pytest.mark.parametrize("bug", ["read", "write", "scratch", "row --native"])
def test_guard_pages_catch_a_planted_bug(bug):
    assert -run("--guard-pages", "--bug", *bug.split()).returncode in (signal.SIGSEGV, signal.SIGBUS)


def under_valgrind(*options):
    """Return valgrind's reports about the shim, or about code without a name, which is ours."""
    flags = (
        "-q",
        "--undef-value-errors=no",
        "--leak-check=full",
        "--show-leak-kinds=definite",
        "--fair-sched=yes",
        "--fullpath-after=",  # with debug information, a frame names its source and not its library
    )
    done = run("--dtypes", "f4", *options, under=["valgrind", *flags])
    shim = "onnx_array/runtime/"
    ours = rf"0x\w+: (\?\?\?\n|.*{shim})"
    reports = re.split(r"==\d+== \n", done.stderr)
    leaks = [text for text in reports if re.search(rf"definitely lost.*\n.*\n.* by {ours}", text)]
    errors = [
        text for text in reports if "definitely lost" not in text and re.search(f"{shim}|at {ours}", text)
    ]
    return done, errors + leaks


@needs_valgrind
@pytest.mark.parametrize("options", [[], ["--native"]])
def test_valgrind_finds_nothing_in_the_shim_or_the_kernels(options):
    done, reports = under_valgrind(*options)
    assert (done.returncode, done.stdout, reports) == (0, "all right\n", [])


@needs_valgrind
@pytest.mark.parametrize(
    ("bug", "report"),
    [("read", "Invalid read"), ("row --native", "Invalid"), ("leak --native", "definitely lost")],
)
def test_valgrind_catches_a_planted_bug(bug, report):
    assert report in "".join(under_valgrind("--bug", *bug.split())[1])
