"""A sample of onnx's operator cases. `support/node_cases.py` says how to run them all."""

import collections

from support.node_cases import cases, check


def test_a_sample_of_the_operator_cases():
    outcomes = collections.Counter(check(case) for case in cases()[::40])
    assert outcomes["inlined"] >= 25
