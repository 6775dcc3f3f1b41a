import gc
import pickle

import numpy as np
import pytest
from support.second_device import chosen, on

import onnx_array as ox

X = np.linspace(-1, 1, 12, dtype=np.float32).reshape(3, 4)
DTYPES = "? i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8 c8 c16".split()


@pytest.fixture(params=["webgpu", "cuda"])
def gpu(request, monkeypatch):
    return chosen(request.param, monkeypatch)


def layer(x):
    return np.maximum(x @ x.T, 0).sum(axis=1) + 1


def test_a_function_moves_to_a_device_and_back(gpu):
    f = ox.jit(layer)
    f(X)
    assert "Fused" in {node.op_type for node in f.get_optimized_onnx().graph.node}
    assert f.to(gpu) is f
    assert (f.device, f.use_io_binding) == (gpu, True)
    assert [name.lower() for name in f.providers] == [f"{gpu}executionprovider", "cpuexecutionprovider"]
    result = f(X)
    assert type(result) is np.ndarray
    np.testing.assert_allclose(result, layer(X), rtol=1e-6)
    assert "Fused" not in {node.op_type for node in f.get_optimized_onnx().graph.node}
    assert f.to("cpu")(on(gpu, X)).device == "cpu"


def test_tensors_stay_on_the_device_between_calls(gpu, monkeypatch):
    f, x = ox.jit(lambda x: x * 0.5 + 1, device=gpu), on(gpu, X)
    with monkeypatch.context() as patch:
        patch.delattr("onnxruntime.OrtValue.numpy")
        for _ in range(3):
            x = f(x)
    assert (x.device, x.shape, x.dtype) == (gpu, X.shape, X.dtype)
    np.testing.assert_allclose(x.numpy(), X / 8 + 1.75, rtol=1e-6)
    assert f(ox.asarray(X)).device == gpu
    f.use_io_binding = False
    assert f(x).device == "cpu"


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_goes_through(gpu, dtype):
    f = ox.jit(lambda x: (x, x[::-1], x.sum()), device=gpu)
    for x in (np.arange(5).astype(dtype), np.zeros((0, 2), dtype)):
        for got, expected in zip(f(on(gpu, x)), (x, x[::-1], x.sum())):
            assert got.device == gpu
            np.testing.assert_array_equal(got.numpy(), expected, strict=True)


def test_checks_fail_on_the_device_too(gpu):
    def scatter(x, index):
        y = x.copy()
        y[index] = 0
        return y

    along = lambda x, index: np.take_along_axis(x, index[:, None], 1)  # noqa: E731
    for function in (lambda x, index: x[index], scatter, along):
        f, index = ox.jit(function, device=gpu), np.array([2, -3, 0], np.int32)
        np.testing.assert_array_equal(f(X, index), function(X, index))
        for bad in (4, -5):
            with pytest.raises(IndexError, match=r"test_devices\.py"):
                f(X, np.array([0, bad, 0], np.int32))
    with pytest.raises(np.linalg.LinAlgError):
        ox.jit(np.linalg.inv, device=gpu)(np.ones((2, 2), np.float32))


def test_sorts_and_scatters_keep_numpys_order(gpu):
    def ordered(x, index):
        y = np.zeros(3, x.dtype)
        y[index] = x
        return np.argsort(x, stable=True), np.sort(x), y, np.bincount(index, x > 1)

    rng = np.random.default_rng(0)
    x, index = rng.choice([np.nan, 0, 1, 2, 3], 9000).astype("f4"), rng.integers(0, 3, 9000)
    for got, expected in zip(ox.jit(ordered, device=gpu)(x, index), ordered(x, index)):
        np.testing.assert_array_equal(got, expected)


def test_eager_operations_stay_on_the_device(gpu):
    x = on(gpu, X)
    for function in (
        lambda x: x * 2 + X,
        lambda x: x.sum(),
        lambda x: x[1:, ::2].T.reshape(-1),
        lambda x: x[x > 0],
        lambda x: x[1, 2],
        lambda x: np.concatenate([x, x]).copy(),
        lambda x: np.zeros_like(x.astype(np.int32)),
    ):
        assert function(x).device == gpu
        np.testing.assert_allclose(function(x).numpy(), function(X), atol=1e-6, strict=True)
    assert repr(x[0, :1]) == f"EagerTensor([-1.], dtype=float32, device={gpu!r})"
    assert float(x[0, 0]) == -1
    assert x.to_device(gpu) is x
    assert x.to_device("cpu").device == "cpu"
    assert ox.arange(3, device=gpu).device == gpu
    assert gpu in ox.__array_namespace_info__().devices()


def test_a_tensor_on_a_device_refuses_writes(gpu):
    def fill(x):
        x[0] = 5

    def add(x):
        x += 1

    x = on(gpu, X)
    for write in (
        fill,
        add,
        ox.jit(fill),
        ox.jit(add, device=gpu),
        lambda x: x.T.fill(0),
        lambda x: x.sort(),
    ):
        with pytest.raises(ValueError, match="read-only"):
            write(x)
    np.testing.assert_array_equal(x.numpy(), X)


def test_a_function_on_a_device_writes_into_host_arguments(gpu):
    def add(x):
        x += 1

    x = X.copy()
    ox.jit(add, device=gpu)(ox.asarray(x))
    np.testing.assert_array_equal(x, X + 1)


def test_pickles_keep_the_device(gpu):
    x, f = pickle.loads(pickle.dumps((on(gpu, X), ox.jit(layer, device=gpu))))
    assert x.device == f.device == f(x).device == gpu
    np.testing.assert_allclose(f(x).numpy(), layer(X), rtol=1e-6)


def test_a_result_outlives_its_function(gpu):
    y = ox.jit(lambda x: x + 1, device=gpu)(on(gpu, X))
    gc.collect()
    np.testing.assert_array_equal(y.numpy(), X + 1)
