"""Running a snippet in a new interpreter, with `np` and `ox` imported."""

import subprocess
import sys
import textwrap


def run(source):
    script = "import numpy as np, onnx_array as ox\n" + textwrap.dedent(source)
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=120, check=False
    )
    assert done.returncode == 0, done.stderr
    return done
