import copy

import numpy as np
import onnxruntime as ort
import pytest

import onnx_array as ox

CPU = "CPUExecutionProvider"
X = np.arange(6, dtype=np.float32).reshape(2, 3)


def double(x):
    return x * 2


def live_options(function):
    return function._latest_session().inference_session.get_session_options()


def test_defaults():
    f = ox.jit(double)
    assert (f.device, f.providers, f.use_io_binding, f.dtype) == ("cpu", [CPU], False, None)
    assert f.provider_options == {CPU: {}}
    f(X)
    assert f.dtype == np.float32
    assert f.to("cpu") is f
    assert f.cache_info().currsize == 1


@pytest.mark.parametrize(
    "choose",
    [
        lambda f: ox.jit(double, providers=["NoSuchExecutionProvider", CPU]),
        lambda f: ox.jit(double, device="cuda"),
        lambda f: f.to("cuda:1"),
        lambda f: f.to("tpu"),
        lambda f: setattr(f, "providers", "TensorrtExecutionProvider"),
        lambda f: ox.zeros(2, device="cuda"),
    ],
)
def test_a_missing_provider_is_an_error_that_lists_the_others(choose):
    if "CUDAExecutionProvider" in ort.get_available_providers():
        pytest.skip("CUDA is not missing here")
    f = ox.jit(double)
    with pytest.raises(ValueError, match=rf"{CPU}.*test_placement.py"):
        choose(f)
    assert f.device == "cpu"
    np.testing.assert_array_equal(f(X), X * 2)


@pytest.mark.parametrize(
    "options",
    [
        {"providers": [(CPU, {"use_arena": 0})]},
        {"providers": CPU, "provider_options": {"use_arena": 0}},
        {"providers": [CPU], "provider_options": [{"use_arena": "0"}]},
        {"provider_options": {CPU: {"use_arena": 0}}},
    ],
)
def test_every_spelling_of_provider_options(options):
    f = ox.jit(double, **options)
    assert f.provider_options == {CPU: {"use_arena": "0"}}
    np.testing.assert_array_equal(f(X), X * 2)


@pytest.mark.parametrize(
    ("options", "kind", "message"),
    [
        ({"providers": []}, TypeError, "list of names"),
        ({"provider_options": [{}, {}, {}]}, ValueError, "provider_options"),
        ({"session_options": {"threads": 1}}, ValueError, "unknown session option 'threads'"),
        ({"session_options": {"execution_mode": "FAST"}}, ValueError, "ORT_SEQUENTIAL"),
        ({"session_options": 3}, TypeError, "dict or a SessionOptions"),
        ({"use_io_binding": "yes"}, TypeError, "use_io_binding"),
        ({"donate_argnames": "y"}, ValueError, "donate_argnames names no parameter"),
    ],
)
def test_bad_options(options, kind, message):
    with pytest.raises(kind, match=message):
        ox.jit(double, **options)


def test_session_options_as_a_dict():
    f = ox.jit(double, session_options={"intra_op_num_threads": 3, "session.disable_prepacking": True})
    np.testing.assert_array_equal(f(X), X * 2)
    assert live_options(f).intra_op_num_threads == 3
    assert live_options(f).get_session_config_entry("session.disable_prepacking") == "1"


def test_a_users_session_options_are_followed_and_left_alone():
    options = ort.SessionOptions()
    options.intra_op_num_threads = 3
    options.add_session_config_entry("session.disable_prepacking", "1")
    f = ox.jit(double, session_options=options)
    np.testing.assert_array_equal(f(X), X * 2)
    assert live_options(f).intra_op_num_threads == 3
    assert live_options(f).get_session_config_entry("session.disable_prepacking") == "1"
    assert options.graph_optimization_level == ort.SessionOptions().graph_optimization_level
    with pytest.raises(Exception, match="Fused"):
        ort.InferenceSession(f.get_optimized_onnx().SerializeToString(), options)


def test_a_copy_has_its_own_placement():
    f = ox.jit(double)
    for other in (copy.copy(f), copy.deepcopy(f)):
        other.session_options = {"intra_op_num_threads": 1}
        other.use_io_binding = True
        np.testing.assert_array_equal(other(X), X * 2)
    assert (f.session_options, f.use_io_binding, f.cache_info().misses) == ({}, False, 0)


@pytest.mark.parametrize("library", ["torch", "jax.numpy"])
def test_other_libraries_arrays_come_in_without_a_copy(library):
    theirs = pytest.importorskip(library).asarray(X.copy())
    memory = np.from_dlpack(theirs)
    f = ox.jit(double)
    np.testing.assert_array_equal(f(theirs), X * 2)
    assert np.shares_memory(f._live(theirs)[1]["x"], memory)
    assert np.shares_memory(ox.asarray(theirs).numpy(), memory)
    assert np.shares_memory(ox.from_dlpack(theirs).numpy(), memory)


def test_an_array_that_only_has_dlpack():
    class Bare:
        __dlpack__ = staticmethod(X.__dlpack__)
        __dlpack_device__ = staticmethod(X.__dlpack_device__)

    np.testing.assert_array_equal(ox.jit(double)(Bare()), X * 2)


def test_torch_tensors_that_numpy_cannot_read():
    torch = pytest.importorskip("torch")
    negated = torch.tensor([1 + 2j]).conj().imag
    for tensor in (torch.ones(2, requires_grad=True), torch.ones(2, dtype=torch.bfloat16), negated):
        with pytest.raises(TypeError, match=r"cannot read this Tensor.*test_placement"):
            ox.jit(double)(tensor)
