"""Build the last commit in each way that it ships, install it outside the checkout, and use it there.

    python -m pytest .ci/test_packages.py

This needs `build`, `mypy`, git and a package index, so it is not among the default tests.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
UNFUSED = "onnx_array runs without fused loops"

COUNT_FUSED_NODES = """
import numpy as np, onnx_array as ox
f = ox.jit(lambda x: np.exp(x * x + 1).sum())
f(np.zeros(100_000))
print(sum(node.op_type == "Fused" for node in f.get_optimized_onnx().graph.node))
"""

USE_EVERY_NAME = """
import onnx_array as ox, onnx_array.npx
print("import onnx_array.npx")
for module in ox, ox.fft, ox.linalg, ox.special, ox.npx:
    print(*(f"{module.__name__}.{name}" for name in module.__all__ if name[0] != "_"), sep="\\n")
"""


def run(*command, cwd=None, check=True, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment |= {"ORT_DISABLE_TELEMETRY": "1", **variables}
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=900)
    assert not (check and result.returncode), result.stdout + result.stderr
    return result


class Environment:
    """A virtual environment that gets nothing but the package and what that requires."""

    def __init__(self, folder):
        self.folder = folder
        self.scripts = Path(sysconfig.get_path("scripts", "venv", {"base": folder / "venv"}))
        run(sys.executable, "-m", "venv", folder / "venv")

    def run(self, program, *arguments, **options):
        return run(self.scripts / program, *arguments, cwd=self.folder, **options)

    def install(self, source, **variables):
        self.run("pip", "uninstall", "-y", "onnx-array")
        self.run("pip", "install", "--no-cache-dir", source, **variables)

    def run_first_example(self):
        result = self.run("python", shutil.copy(ROOT / "_doc/examples/first.py", self.folder))
        assert "times NumPy's speed" in result.stdout
        return result

    def fused_nodes(self):
        return int(self.run("python", "-c", COUNT_FUSED_NODES).stdout)


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("build")
    run("git", "clone", ROOT, folder)
    run(sys.executable, "-m", "build", folder)  # which makes the wheel from the sdist
    (sdist,), (wheel,) = folder.glob("dist/*.tar.gz"), folder.glob("dist/*.whl")
    return {"sdist": sdist, "wheel": wheel, "git": f"git+{ROOT.as_uri()}"}


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    return Environment(tmp_path_factory.mktemp("user"))


def test_the_wheel_has_every_file_of_the_package(sources):
    tracked = run("git", "ls-tree", "-r", "--name-only", "HEAD", "onnx_array", cwd=ROOT).stdout.splitlines()
    with zipfile.ZipFile(sources["wheel"]) as wheel:
        assert {*tracked, "onnx_array/py.typed"} <= set(wheel.namelist())
    assert "-cp311-abi3-" in sources["wheel"].name


@pytest.mark.parametrize("kind", ["sdist", "wheel", "git"])
def test_it_installs_and_runs_fused(kind, sources, environment):
    environment.install(sources[kind])
    assert environment.run_first_example().stderr == ""
    assert environment.fused_nodes() > 0


@pytest.mark.skipif(os.name == "nt", reason="CC does not choose the compiler on Windows")
def test_the_sdist_installs_with_no_compiler(sources, environment):
    environment.install(sources["sdist"], CC="no-such-compiler")
    assert environment.run_first_example().stderr.count(UNFUSED) == 1
    assert environment.fused_nodes() == 0


def test_a_type_checker_sees_every_public_name(sources, environment):
    environment.install(sources["wheel"])
    program = environment.run("python", "-c", USE_EVERY_NAME).stdout
    python = f"--python-executable={environment.scripts / 'python'}"
    run(sys.executable, "-m", "mypy", "--strict", python, "-c", program, cwd=environment.folder)


def test_it_is_whole_without_extras(sources, environment):
    environment.install(sources["wheel"])
    environment.run("python", "-c", "from onnx_array import *")
    environment.run("python", "-m", "doctest", shutil.copy(ROOT / "README.rst", environment.folder))
    assert "optimize" in environment.run("onnx-array", "--help").stdout
    plot = "import onnx_array as ox; ox.plot(ox.export(ox.negative, ox.Spec((2,), ox.int8)), 'f.svg')"
    assert "[plot]" in environment.run("python", "-c", plot, check=False).stderr.splitlines()[-1]
