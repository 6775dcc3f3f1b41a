"""What only CUDA needs. `test_devices.py` and `test_buffers.py` run on it too."""

import re
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from support.cuda import CUDA, ImitatedArray, any_cuda, has_cuda, real_cuda
from support.paths import assert_same
from support.second_device import on

import onnx_array as ox
from onnx_array.runtime.cuda import INSTALL

X = np.linspace(-1, 1, 12, dtype=np.float32).reshape(3, 4)
LAYOUTS = {
    "transposed": lambda x: x.T,
    "strided": lambda x: x[:, ::2],
    "complex": lambda x: x * (1 + 2j),
    "bool": lambda x: x > 0,
}


@pytest.fixture
def cuda(monkeypatch):
    return any_cuda(monkeypatch)


@pytest.fixture(params=["dlpack", "cpu", "get", "torch"])
def theirs(request, cuda):
    """Makes another library's CUDA array of `layout(X)`."""
    if request.param == "torch":
        real_cuda()
        torch = pytest.importorskip("torch")
        if not torch.cuda.is_available():
            pytest.skip("this PyTorch is for the CPU")
        return lambda layout: layout(torch.tensor(X, device="cuda"))
    if has_cuda():
        pytest.skip("the provider would take the host's memory for its own")
    return lambda layout: ImitatedArray(layout(X.copy()), request.param)


@pytest.mark.parametrize("name", LAYOUTS)
def test_arrays_that_onnxruntime_cannot_share_are_copied(theirs, name):
    array, expected = theirs(LAYOUTS[name]), LAYOUTS[name](X)
    assert ox.from_dlpack(array).device == "cuda"
    assert_same([ox.asarray(array), ox.jit(np.flip, device="cuda")(array)], [expected, np.flip(expected)], 0)


def test_a_contiguous_array_is_shared_and_a_strided_one_cannot_be(theirs):
    f, dense, strided = ox.jit(lambda x: x + 1, device="cuda"), theirs(lambda x: x), theirs(lambda x: x.T)
    shared = ox.asarray(dense, copy=False)
    assert f(X, out=dense) is dense
    assert_same(shared, X + 1, 0)
    for use in (
        lambda: f(X.T, out=strided),
        lambda: ox.asarray(strided, copy=False),
        lambda: ox.from_dlpack(strided, copy=False),
    ):
        with pytest.raises(ValueError, match="without a copy"):
            use()
    assert_same(ox.asarray(strided), X.T, 0)


def test_copies_within_the_device(cuda):
    x, other = on(cuda, X), on(cuda, X * 0)
    same = ox.jit(lambda x: x, device=cuda)
    assert same(x, out=other) is other
    assert ox.jit(lambda x: x[::-1], device=cuda)(x, out=x) is x
    assert_same([other, x], [X, X[::-1]], 0)


@pytest.mark.parametrize(("options", "expected"), [(None, "0"), ({"use_tf32": 1}, "1")])
def test_tf32_is_off_unless_it_is_asked_for(cuda, options, expected):
    f = ox.jit(lambda x: x @ x.T, device=cuda, provider_options=options)
    f(X)
    model = ox.load_model(f.get_onnx(), device=cuda, provider_options=options)
    model(X)
    for placed in f, model:
        assert placed._latest_session().inference_session.get_provider_options()[CUDA]["use_tf32"] == expected


def test_a_product_has_all_the_digits_of_float32():
    a = np.random.default_rng(0).normal(size=(256, 256)).astype(np.float32)
    assert_same(ox.jit(lambda a: a @ a, device=real_cuda())(a), a @ a, 32, scaled=True)


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "u4", "i8", "u8"])
def test_integers_are_reduced_exactly_and_on_the_device(cuda, dtype):
    def reductions(x):
        return x.sum(), x.sum(0, x.dtype), x.max(1), x.min(0), x[:0].sum(0), x[x > 1].max(initial=1)

    x = np.random.default_rng(0).integers(0, 2**64, (40, 50), np.uint64)
    x[1] = x[1, 0] - np.arange(50, dtype=np.uint64)  # these differ only in their low bits
    x = x > 2**63 if dtype == "?" else x.astype(dtype)
    f = ox.jit(reductions, device=cuda)
    assert_same(f(x), reductions(x), 0)
    graph = onnx.shape_inference.infer_shapes(f._latest_session().outline()).graph
    types = {value.name: value.type.tensor_type.elem_type for value in (*graph.value_info, *graph.input)}
    reducing = [node for node in graph.node if re.match("Reduce|MatMul|ArgM", node.op_type)]
    assert {types[node.input[0]] for node in reducing} <= {onnx.TensorProto.DOUBLE, onnx.TensorProto.UINT8}


def test_errors_name_the_install_that_the_manual_gives(monkeypatch):
    assert INSTALL in (Path(__file__).parents[2] / "_doc/install.rst").read_text()
    monkeypatch.setattr(ort, "get_available_providers", lambda: ["CPUExecutionProvider"])
    with pytest.raises(ValueError, match=re.escape(INSTALL)):
        ox.jit(abs, device="cuda")
    any_cuda(monkeypatch)
    monkeypatch.setattr(ort, "get_available_providers", lambda: [CUDA])
    monkeypatch.setattr(ort.InferenceSession, "get_providers", lambda self: ["CPUExecutionProvider"])
    with pytest.raises(RuntimeError, match=f"driver.*{re.escape(INSTALL)}"):
        ox.jit(abs, device="cuda")(X)
