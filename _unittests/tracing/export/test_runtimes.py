"""Exported models on runtimes other than onnxruntime."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator
from support.paths import leaves
from support.versions import GatherElements, has

import onnx_array as ox

sys.modules["openvino_telemetry"] = None  # OpenVINO then uses its stub, and reports to nobody

PROGRAMS = runpy.run_path(str(Path(__file__).parents[2] / "cases" / "programs.py"))


def _rows(random, n):
    return (random.normal(size=(n, 4)).astype("f4"),)


def _control_flow(x):
    stacked = ox.scan(lambda total, row: (total + row, total[:, None] * row), x[0], x)[1]
    grown = ox.while_loop(lambda v: v.sum() < 99, lambda v: abs(v) * 2, x)
    return stacked, grown, ox.cond(x.sum() > 0, lambda: x + 1, lambda: x * 2)


def _sizes_from_values(x):
    return x[x > 0], np.unique(x.round()), np.sort(x, 0)


CASES = PROGRAMS["CASES"]
CASES |= {"control_flow": (_control_flow, _rows), "sizes_from_values": (_sizes_from_values, _rows)}


def on_the_reference(model, arrays):
    with np.errstate(all="ignore"):
        evaluator = ReferenceEvaluator(model, new_ops=[] if has("onnx", "1.24") else [GatherElements])
        return evaluator.run(None, {i.name: a for i, a in zip(model.graph.input, arrays)})


def on_openvino(model, arrays):
    import openvino

    core = openvino.Core()
    read = core.read_model(model.SerializeToString())
    return core.compile_model(read, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(list(arrays)).to_tuple()


# OpenVINO cannot load the loop of nms, which grows a list.
@pytest.mark.parametrize(
    ("name", "run"),
    [(name, on_the_reference) for name in CASES] + [(name, on_openvino) for name in CASES if name != "nms"],
)
def test_programs(name, run):
    function, make_arrays = CASES[name]
    sizes = (12, 17)
    examples, arrays = (make_arrays(np.random.default_rng(n), n) for n in sizes)
    specs = [
        ox.Spec([size if size == other else "n" for size, other in zip(a.shape, b.shape)], a.dtype)
        for a, b in zip(examples, arrays)
    ]
    results = run(ox.export(function, *specs), arrays)
    for got, expected in zip(results, leaves(function(*arrays)), strict=True):
        tolerance = 0
        if expected.dtype.kind == "f":  # OpenVINO computes float64 in float32
            tolerance = (
                64 * np.finfo("f4" if run is on_openvino else expected.dtype).eps * abs(expected).max()
            )
        np.testing.assert_allclose(got, expected, rtol=0, atol=tolerance, strict=True)
