"""Run the tests with the oldest and the newest versions that `pyproject.toml` allows.

    python .ci/versions.py [oldest] [newest] [between] [-- PYTEST ARGUMENTS]

oldest   The first Python of the classifiers, with every requirement at its lower bound.
newest   The last Python, with whatever pip chooses.
between  The oldest environment with each later onnxruntime, on the tests that lean on its kernels.

The default is `oldest newest`. A Python that is not on the PATH comes from conda-forge, by micromamba.
The environments are kept in `.runtimes/`.
"""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
HOME = ROOT / ".runtimes"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
REQUIREMENTS = [*PROJECT["dependencies"], *PROJECT["optional-dependencies"]["test"]]
PYTHONS = re.findall(r"Python :: (3\.\d+)", " ".join(PROJECT["classifiers"]))

LATER_RUNTIMES = [f"1.{minor}.*" for minor in range(24, 32)]
ON_KERNELS = [
    "_unittests/cases",
    "_unittests/lowering",
    "_unittests/functions/coded",
    "_unittests/functions/mathematics/test_elementwise.py",
    "_unittests/functions/test_sorting.py",
]


def run(*command, **options):
    return subprocess.run(command, cwd=ROOT, **{"check": True} | options)


def interpreter(version):
    found = shutil.which(f"python{version}")
    if found and run(found, "-V", check=False, capture_output=True).returncode == 0:  # a pyenv shim may fail
        return found
    if not shutil.which("micromamba"):
        sys.exit(f"neither python{version} nor micromamba is on the PATH")
    prefix = HOME / f"python{version}"
    if not prefix.exists():
        channel = "--override-channels", "-c", "conda-forge"
        run("micromamba", "create", "-q", "-y", "-p", prefix, *channel, f"python={version}")
    return prefix / "bin/python"


def environment(name, version, requirements):
    """Return the Python of an environment that has this checkout, installed in place."""
    python = HOME / name / ("Scripts" if os.name == "nt" else "bin") / "python"
    if not python.parent.exists():
        run(interpreter(version), "-m", "venv", HOME / name)
    upgrade = "--upgrade", "--upgrade-strategy=eager"
    run(python, "-m", "pip", "install", "-q", "--no-compile", *upgrade, "-e", ".", *requirements)
    return python


def oldest_environment():
    return environment("oldest", PYTHONS[0], [text.replace(">=", "==") for text in REQUIREMENTS])


def passes(label, python, arguments, path=""):
    print(f"\n== {label}", flush=True)
    variables = os.environ | {"PYTHONPATH": str(path)}
    return run(python, "-m", "pytest", "-q", *arguments, check=False, env=variables).returncode == 0


def oldest(arguments):
    return passes(f"Python {PYTHONS[0]}, the oldest dependencies", oldest_environment(), arguments)


def newest(arguments):
    python = environment("newest", PYTHONS[-1], REQUIREMENTS)
    return passes(f"Python {PYTHONS[-1]}, the newest dependencies", python, arguments)


def between(arguments):
    python, results = oldest_environment(), []
    for version in LATER_RUNTIMES:
        target, wanted = HOME / version.removesuffix(".*"), f"onnxruntime=={version}"
        run(python, "-m", "pip", "install", "-q", "--no-deps", "--upgrade", "--target", target, wanted)
        results.append(passes(wanted, python, arguments or ON_KERNELS, target))
    return all(results)


def main(words):
    cut = words.index("--") if "--" in words else len(words)
    checks = {check.__name__: check for check in (oldest, newest, between)}
    names = words[:cut] or ["oldest", "newest"]
    if not checks.keys() >= set(names):
        return __doc__
    failed = [name for name in names if not checks[name](words[cut + 1 :])]
    return f"failed: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
