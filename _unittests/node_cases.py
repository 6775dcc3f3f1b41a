"""Holds loaded models against onnxruntime itself, on the operator cases that onnx ships.

`python _unittests/node_cases.py [PATTERN]` runs them all, or those whose names match.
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
from small_models import assert_same, open_specs, run

import onnx_array as ox
from onnx_array.graph.node import DTYPES
from onnx_array.lowering.protos import dtype_in

RANDOM = re.compile("bernoulli|training_dropout|random")


@functools.cache
def cases():
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        return collect_testcases()


def plain(value):
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    return np.asarray(value) if isinstance(value, np.generic) else value


def check(case):
    """Compare every way to run a case's model. Return the hardest way that applies to it."""
    inputs = list(map(plain, case.data_sets[0][0]))
    try:
        expected = run(case.model, *inputs)
    except Exception:
        return "not run by onnxruntime"
    if RANDOM.search(case.name):
        return "random"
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
    for opset in (17, 24):
        try:
            exported = ox.export(with_shapes, *inputs, opset=opset, verify=False)
        except ValueError as error:
            assert opset < case.model.opset_import[0].version and f"{opset}" in str(error)
        else:
            assert_same(run(exported, *inputs), expected)
    return "inlined"


if __name__ == "__main__":
    outcomes = collections.Counter()
    for case in cases():
        if re.search(sys.argv[1] if sys.argv[1:] else "", case.name):
            try:
                outcomes[check(case)] += 1
            except Exception as error:
                outcomes["FAILED"] += 1
                print(case.name, type(error).__name__, " ".join(str(error).split())[:250], flush=True)
    print(dict(outcomes))
    sys.exit("FAILED" in outcomes)
