"""Running a snippet in a new interpreter, with `np` and `ox` imported."""

import subprocess
import sys
import textwrap


def run(source, folder=None):
    """With a `folder` it runs from a file there, as `jit` needs the source of branches and loops."""
    script = "import numpy as np, onnx_array as ox\n" + textwrap.dedent(source)
    arguments = ["-c", script]
    if folder is not None:
        (folder / "script.py").write_text(script)
        arguments = [folder / "script.py"]
    done = subprocess.run(
        [sys.executable, *arguments], capture_output=True, text=True, timeout=120, check=False
    )
    assert done.returncode == 0, done.stderr
    return done
