"""Run the official Array API test suite, data-apis/array-api-tests, on onnx_array.

    ARRAY_API_TESTS_DIR=<checkout> python _unittests/conformance {eager,jit,export} [pytest arguments]

The arguments may name the suite's files, as in `array_api_tests/test_fft.py`, and set `--max-examples`.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("mode", choices=["eager", "jit", "export"])
    parser.add_argument("pytest_arguments", nargs=argparse.REMAINDER)
    options = parser.parse_args()

    suite = Path(os.environ.get("ARRAY_API_TESTS_DIR", ""))
    if not (suite / "array_api_tests").is_dir() or not (suite / "array-api" / "src").is_dir():
        parser.error("ARRAY_API_TESTS_DIR must name a checkout of array-api-tests, with its submodule")

    path = [str(HERE), str(HERE.parent), str(HERE.parents[1]), os.environ.get("PYTHONPATH", "")]
    environment = os.environ | {
        "ARRAY_API_TESTS_MODULE": "onnx_array",
        "PYTHONPATH": os.pathsep.join(filter(None, path)),
    }
    command = [sys.executable, "-m", "pytest", "-p", "suite_plugin", f"--mode={options.mode}"]
    # A first call compiles, which Hypothesis would take for a test of erratic speed.
    command += ["--disable-deadline", "-o", "testpaths=array_api_tests", "-p", "no:cacheprovider"]
    return subprocess.call([*command, *options.pytest_arguments], cwd=suite, env=environment)


if __name__ == "__main__":
    sys.exit(main())
