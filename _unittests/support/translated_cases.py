"""Holds the translation of ONNX operators against onnxruntime, on the cases that onnx ships.

`PYTHONPATH=_unittests python -m support.translated_cases [PATTERN]` runs all, or those whose names match.
"""

import numpy as np

import onnx_array as ox
from onnx_array.graph import primitives as p
from onnx_array.graph.node import DTYPES, walk
from onnx_array.tracing.foreign.transparency import looking_inside
from support import node_cases
from support.derivatives import run_unfused
from support.small_models import run

NEWEST_OPSET = 26


def check(case):
    """Run a case with all its inputs but the first as constants, and say how that went."""
    for imported in case.model.opset_import:
        imported.version = min(imported.version, NEWEST_OPSET)
    inputs, standard = ([node_cases.plain(x) for x in side] for side in case.data_sets[0])
    if not inputs or not all(isinstance(x, np.ndarray) and x.dtype in DTYPES for x in (*inputs, *standard)):
        return "not on arrays"
    try:
        expected = run(case.model, *inputs)
        agree(expected, standard)
    except Exception:
        return "onnxruntime does not give the standard's answer"
    model, kept = ox.load_model(case.model), []
    try:
        run_unfused(lambda first: model(first, *inputs[1:]), inputs[0])
    except (TypeError, ValueError):
        return "not traced even without translation"

    def function(first):
        with looking_inside():
            results = model(first, *inputs[1:])
        results = list(results) if len(model.output_names) > 1 else [results]
        kept.extend(node for node in walk(y.node for y in results) if node.op is p.foreign)
        return results

    agree(run_unfused(function, inputs[0]), expected)
    return "kept as ONNX" if kept else "translated"


def agree(results, expected):
    for got, want in zip(results, expected, strict=True):
        tolerance = 1e-2 if want.dtype == "f2" else 1e-3
        np.testing.assert_allclose(got, want, tolerance, tolerance / 10, strict=True)


if __name__ == "__main__":
    node_cases.report(check, (x for x in node_cases.cases() if not node_cases.NO_ONE_ANSWER.search(x.name)))
