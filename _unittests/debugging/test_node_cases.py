"""The models that onnx tests its operators with: a sample, or with ONNX_ARRAY_LARGE_TESTS all."""

import os
import re

import numpy as np
from support.node_cases import NO_ONE_ANSWER, cases, plain
from support.small_models import assert_same, run

import onnx_array as ox

UNUSUAL = re.compile("test_(if|loop|scan|sequence_map|optional|split_to|string|ai_onnx_ml_label)")


def test_node_cases():
    every, checked = 1 if os.environ.get("ONNX_ARRAY_LARGE_TESTS") else 40, 0
    for index, case in enumerate(cases()):
        if NO_ONE_ANSWER.search(case.name) or (index % every and not UNUSUAL.match(case.name)):
            continue
        inputs = list(map(plain, case.data_sets[0][0]))
        try:
            expected = run(case.model, *inputs)
        except Exception:  # onnxruntime lacks the opset, a kernel or a dtype
            continue
        if any(getattr(plain(y), "dtype", np.dtype("f4")).kind == "V" for y in case.data_sets[0][1]):
            continue  # it gives the bits of a float8
        values, graph = ox.intermediates(case.model, *inputs), case.model.graph
        assert set(values) >= {name for node in graph.node for name in node.output if name}, case.name
        assert_same([values[y.name] for y in graph.output], expected)
        has_nan = any(isinstance(y, np.ndarray) and np.any(y != y) for y in expected)
        assert values.first_nan() or not has_nan, case.name
        assert values.table().count("\n") > len(values)
        profile = ox.profile(case.model, *inputs, repeat=1)
        assert profile.node_seconds <= profile.seconds + 1e-9, case.name
        checked += 1
    assert checked > 50
