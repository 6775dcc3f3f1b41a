"""What the tests need for older releases of the dependencies."""

import importlib

import numpy as np
import pytest
from onnx.reference.op_run import OpRun
from packaging.version import Version


def has(package, version):
    return Version(importlib.import_module(package).__version__) >= Version(version)


def needs(package, version):
    return pytest.mark.skipif(not has(package, version), reason=f"needs {package} {version}")


class GatherElements(OpRun):
    """For onnx's reference evaluator, whose own fails in 1.19 on an axis of more than 64 elements."""

    def _run(self, x, indices, axis=0):
        lanes = (slice(None if at == axis % x.ndim else size) for at, size in enumerate(indices.shape))
        return (np.take_along_axis(x[tuple(lanes)], indices, axis),)
