"""Holds loaded models against onnxruntime itself, on the operator cases that onnx ships.

`PYTHONPATH=_unittests python -m support.node_cases [PATTERN]` runs them all, or those whose names match.
"""

import collections
import functools
import re
import sys
import warnings

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases

import onnx_array as ox
from onnx_array.graph.node import DTYPES
from onnx_array.reading.value_types import dtype_in
from onnx_array.runtime.narrow import is_narrow
from onnx_array.runtime.versions import newest_opset
from support.small_models import assert_same, open_specs, run

NO_ONE_ANSWER = re.compile(
    "bernoulli|training_dropout|random|FLOAT(16)?_to_U?INT[24]"
)  # those are out of range


@functools.cache
def cases():
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        return collect_testcases(None)


def plain(value):
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    return np.asarray(value) if isinstance(value, np.generic) else value


def check_narrow(case, inputs):
    """onnxruntime cannot hand these types to Python, so the case's own answers serve."""
    model = ox.load_model(case.model)
    try:
        results = model(*inputs)
    except ValueError as error:
        assert "cannot load the model" in str(error)
        return "not run by onnxruntime"
    for got, expected in zip(
        results if len(model.output_names) > 1 else [results], map(plain, case.data_sets[0][1])
    ):
        assert got.dtype == expected.dtype
        np.testing.assert_allclose(
            got.astype(float), expected.astype(float), max(case.rtol, 2**-6), case.atol
        )
    return "direct"


def check(case):
    """Compare every way to run a case's model. Return the hardest way that applies to it."""
    if NO_ONE_ANSWER.search(case.name):
        return "random or undefined"
    inputs = list(map(plain, case.data_sets[0][0]))
    if any(is_narrow(dtype_in(value.type)) for value in (*case.model.graph.input, *case.model.graph.output)):
        return check_narrow(case, inputs)
    try:
        expected = run(case.model, *inputs)
    except Exception:
        return "not run by onnxruntime"
    model = ox.load_model(case.model)

    def listed(*arrays):
        results = model(*arrays)
        return list(results) if len(model.output_names) > 1 else [results]

    def with_shapes(*arrays):
        results = listed(*arrays)
        return results + [np.zeros(y.shape, bool) for y in results]  # shows a size that was inferred wrongly

    assert_same(listed(*inputs), expected)
    if any(
        dtype_in(value.type) not in DTYPES for value in (*case.model.graph.input, *case.model.graph.output)
    ):
        return "direct"
    if [y.shape for y in expected] != [plain(y).shape for y in case.data_sets[0][1]]:
        return "direct, in another shape than the standard's"
    expected += [np.zeros(y.shape, bool) for y in expected]
    assert_same(ox.jit(with_shapes)(*inputs), expected)
    exported = ox.export(with_shapes, *open_specs(inputs))
    onnx.checker.check_model(exported, full_check=True)
    assert_same(run(exported, *inputs), expected)
    for opset in (17, min(24, newest_opset())):
        try:
            exported = ox.export(with_shapes, *inputs, opset=opset, verify=False)
        except ValueError as error:
            assert opset < case.model.opset_import[0].version and f"{opset}" in str(error)
        else:
            assert_same(run(exported, *inputs), expected)
    return "inlined"


def report(check, selected):
    """Check the cases whose names match the command's argument, print the counts, and exit."""
    outcomes = collections.Counter()
    for case in selected:
        if re.search(sys.argv[1] if sys.argv[1:] else "", case.name):
            try:
                outcomes[check(case)] += 1
            except Exception as error:
                outcomes["FAILED"] += 1
                print(case.name, type(error).__name__, " ".join(str(error).split())[:250], flush=True)
    print(dict(outcomes))
    sys.exit("FAILED" in outcomes)


if __name__ == "__main__":
    report(check, cases())
