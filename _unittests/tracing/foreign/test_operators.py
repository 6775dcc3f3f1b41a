"""`ox.op`."""

import numpy as np
import onnx
import pytest
import scipy.special
from support.second_device import on, webgpu
from support.small_models import assert_on_every_path, assert_same, floats, operators, parsed, run, shapes

import onnx_array as ox

IMAGE, X = floats(1, 2, 3, 4), floats(4, 6)
DOUBLED = IMAGE.repeat(2, 2).repeat(2, 3)
NEGATED = parsed("g () => (float[2] z) <float[2] c = {1, 2}> { z = Neg(c) }").graph


@pytest.mark.parametrize(
    ("function", "x", "expected"),
    [
        (lambda x: ox.op("Resize", x, None, np.float32([1, 1, 2, 2]), mode="nearest"), IMAGE, DOUBLED),
        (lambda x: ox.op("Resize", x, scales=[1, 1, 2, 2]), IMAGE, DOUBLED),
        (lambda x: ox.op("Resize", x, sizes=[2 * x.shape[2], 2 * x.shape[3]], axes=(2, 3)), IMAGE, DOUBLED),
        (lambda x: ox.op("Upsample", x, [1, 1, 2, 2]), IMAGE, DOUBLED),
        (lambda x: ox.op("Conv", x, np.ones((1, 2, 1, 1), "f4")), IMAGE, IMAGE.sum(1, keepdims=True)),
        (lambda x: ox.op("MaxPool", x, kernel_shape=[3, 4]), IMAGE, IMAGE.max((2, 3), keepdims=True)),
        (lambda x: ox.op("LeakyRelu", x, alpha=2), X, np.where(X > 0, X, 2 * X)),
        (lambda x: ox.op("Clip", x, max=0), X, X.clip(None, 0)),
        (lambda x: ox.op("Add", x, 1.5), X.astype(float), X.astype(float) + 1.5),
        (lambda x: ox.op("Cast", x, to=np.int32), X, X.astype(np.int32)),
        (lambda x: ox.op("Concat", x, -x, x, axis=1), X, np.hstack([X, -X, X])),
        (lambda x: ox.op("ReduceMax", x, axes=[1], keepdims=False), X, X.max(1)),
        (lambda x: ox.op("Reshape", x, [x.shape[1], -1]), X, X.reshape(6, 4)),
        (lambda x: ox.op("Squeeze", x), IMAGE[:, :1, :, :].squeeze(), IMAGE[0, 0]),
        (lambda x: ox.op("Split", x, num_outputs=2), X, np.split(X, 2)),
        (lambda x: ox.op("Split", x, outputs=2), X, np.split(X, 2)),
        (lambda x: ox.op("Split", x, split=[1, 2, 3], axis=1), X, np.split(X, [1, 3], 1)),
        (lambda x: ox.op("TopK", x, k=2), X, (-np.sort(-X)[:, :2], np.argsort(-X)[:, :2])),
        (lambda x: ox.op("NonZero", x > 0) + 1, X, np.array(np.nonzero(X > 0)) + 1),
        (lambda x: ox.op("Unique", x, outputs=2), np.int64([3, 1, 3]), (np.int64([1, 3]), np.int64([1, 0]))),
        (lambda x: ox.op("Softmax", x, opset=11), IMAGE, scipy.special.softmax(IMAGE, (1, 2, 3))),
        (
            lambda x: ox.op("RMSNormalization", x, [1] * 6, epsilon=0),
            X,
            X / np.sqrt((X * X).mean(1))[:, None],
        ),
        (lambda x: ox.op("FusedMatMul", x, x, transB=1, alpha=0.5), X, X @ X.T / 2),
        (lambda x: ox.op("com.microsoft.Gelu", x), X, X * scipy.special.ndtr(X)),
        (lambda x: ox.op("Gelu", x, domain="com.microsoft"), X, X * scipy.special.ndtr(X)),
        (lambda x: ox.op("Binarizer", x, threshold=0.5), X, np.float32(X > 0.5)),
        (lambda x: x + ox.op("ConstantOfShape", x.shape, value=np.float32([2])), X, X + 2),
        (
            lambda x: ox.op("If", x.sum() > 0, then_branch=NEGATED, else_branch=NEGATED),
            X,
            np.float32([-1, -2]),
        ),
    ],
)
def test_an_operator_on_every_path(function, x, expected):
    assert_on_every_path(function, x, expected=expected)


def test_it_is_one_node_of_an_export_and_its_sizes_are_known():
    def enlarged(x):
        y = ox.op("Resize", x, scales=[1, 1, 2, 2])
        assert y.shape[1:] == (2, 6, 8)
        return y

    model = ox.export(enlarged, ox.Spec(("n", 2, 3, 4), np.float32))
    assert operators(model) == ["Resize"] and shapes(model.graph.output)[0][1:] == [2, 6, 8]


def test_an_export_converts_it_to_the_opset_asked_for():
    model = ox.export(lambda x: ox.op("ReduceMean", x, [1]), X, opset=17)
    assert_same(run(model, X), [X.mean(1, keepdims=True)])


def test_eagerly_it_gives_tensors_and_takes_strings():
    assert type(ox.op("Relu", X)) is ox.EagerTensor
    assert ox.op("StringConcat", ["a"], np.array(["b"])).tolist() == ["ab"]


def test_a_tensor_stays_on_its_device():
    result = ox.op("Relu", on(webgpu(), X))
    assert result.device == "webgpu"
    assert_same(result.numpy(), X.clip(0))


def test_a_traced_number_can_be_an_attribute():
    jitted = ox.jit(lambda x, alpha, axis: ox.op("Softmax", ox.op("LeakyRelu", x, alpha=alpha), axis=axis))
    for alpha, axis in ((0.5, 0), (0.25, 1), (0.125, 0)):
        assert_same(jitted(X, alpha, axis), scipy.special.softmax(np.where(X > 0, X, alpha * X), axis))


@pytest.mark.parametrize("way", [lambda f: f, ox.jit], ids=["eager", "jit"])
@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda x: ox.op("Rezise", x), ValueError, "no operator 'Rezise'; did you mean 'Resize'"),
        (lambda x: ox.op(x), TypeError, "name of an operator"),
        (lambda x: ox.op("Gelu", x, opset=17), ValueError, "does not exist in opset 17"),
        (lambda x: ox.op("Relu", x, x), TypeError, r"2 inputs were given to Relu\(X\)"),
        (lambda x: ox.op("Add", x), TypeError, "needs the input 'B'"),
        (
            lambda x: ox.op("Elu", x, beta=1),
            TypeError,
            r"'beta' is no input or attribute of Elu\(X, \*, alpha\)",
        ),
        (lambda x: ox.op("Elu", x, alpha="big"), TypeError, "'alpha' must be float, not str"),
        (lambda x: ox.op("Concat", x, x), TypeError, "needs the attribute 'axis'"),
        (lambda x: ox.op("Relu", x, outputs=2), TypeError, "cannot have 2 outputs"),
        (lambda x: ox.op("Not", x), TypeError, "Not takes bool as its input 'X', not float32"),
        (lambda x: ox.op("Add", x, x.astype(float)), TypeError, "one dtype.*float32.*float64"),
        (lambda x: ox.op("MatMul", x, x), (ValueError, RuntimeError), "MatMul"),
        (
            lambda x: ox.op("Cast", x, to=onnx.TensorProto.FLOAT8E4M3FN),
            TypeError,
            "(tensors cannot|real numbers)",
        ),
    ],
)
def test_bad_arguments(way, call, kind, message):
    with pytest.raises(kind, match=f"(?s){message}.*test_operators.py"):
        way(call)(X)
