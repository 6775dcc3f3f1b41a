"""Draw _doc/graph.svg, the picture in the README."""

import runpy
from pathlib import Path

import numpy as np

import onnx_array as ox

MANUAL = Path(__file__).parent.parent

if __name__ == "__main__":
    classify = runpy.run_path(str(MANUAL / "examples" / "scoring.py"))["classify"]
    ox.plot(ox.export(classify, ox.Spec(("batch", 3), np.float32), strict=False), MANUAL / "graph.svg")
