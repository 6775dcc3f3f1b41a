import numpy as np
import pytest
from support.paths import assert_same, run_model

from onnx_array.npx import absolute, eager_onnx, jit_onnx
from onnx_array.ort.ort_optimizers import ort_optimized_model
from onnx_array.ort.ort_tensors import EagerOrtTensor, JitOrtTensor, OrtTensor
from onnx_array.plotting.dot_plot import to_dot

X, Y = np.random.default_rng(0).random((2, 2, 2), "f4")


def myloss(x, y):
    return absolute(x[:, 0] - y[:, 0]).sum() + ((x[:, 1] - y[:, 1]) ** 2).sum()


def expected(x, y):
    return np.abs(x[:, 0] - y[:, 0]).sum() + ((x[:, 1] - y[:, 1]) ** 2).sum()


def test_undecorated():
    assert_same(myloss(X, Y), expected(X, Y))


@pytest.mark.parametrize("opset", [17, 18, 21])
def test_jit_onnx_gives_a_model_for_other_sizes(opset):
    f = jit_onnx(myloss, JitOrtTensor, target_opsets={"": opset}, ir_version=8)
    assert_same(f(OrtTensor.from_array(X), OrtTensor.from_array(Y)).numpy(), expected(X, Y))
    model = f.get_onnx()
    assert (model.ir_version, model.opset_import[0].version) == (8, opset)
    for shape in [(5, 2), (1, 3), (0, 2)]:
        x, y = np.random.default_rng(1).random((2, *shape), "f4")
        assert_same(run_model(model, x, y), expected(x, y))
    assert "Sub" in to_dot(ort_optimized_model(model))


def test_eager_onnx_runs_the_function_every_time():
    seen = []
    f = eager_onnx(lambda x, y: seen.append(x.numpy()) or myloss(x, y), EagerOrtTensor)
    assert type(f(X, Y)) is np.float32 and isinstance(f(OrtTensor.from_array(X), Y), OrtTensor)
    assert_same(seen, [X, X])


def test_opsets():
    with pytest.raises(ValueError, match="oldest is 17"):
        jit_onnx(myloss, target_opsets={"": 16})
    f = jit_onnx(lambda x: (x & 3) + 1, target_opsets={"": 17})
    with pytest.raises(ValueError, match=r"needs opset 18.*test_npx\.py"):
        f(np.arange(4))
        f.get_onnx()
