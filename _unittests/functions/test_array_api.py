"""The protocols of the Array API standard. `_unittests/conformance` runs its official suite."""

import array_api_compat as compat
import numpy as np
import pytest
from support.paths import assert_same, check

import onnx_array as ox


def test_an_eager_tensor_is_not_lazy():
    x = ox.ones((2, 3))
    assert compat.array_namespace(x, 1.0) is ox
    assert not compat.is_lazy_array(x)
    assert compat.device(x) == ox.__array_namespace_info__().default_device()


@pytest.mark.parametrize(
    "trace",
    [
        lambda f: ox.jit(f)(np.ones(3)),
        lambda f: ox.jit(f, dynamic=True)(np.ones(3)),
        lambda f: ox.export(f, ox.Spec(("n",), "f8")),
    ],
)
def test_a_traced_tensor_is_lazy(trace):
    answers = []

    def ask(x):
        assert compat.array_namespace(x) is ox
        answers.extend(compat.is_lazy_array(y) for y in (x, x[x > 0], x.sum()))
        return x

    trace(ask)
    assert answers == [True] * 3


def test_versions():
    assert ox.ones(1).__array_namespace__(api_version=ox.__array_api_version__) is ox
    with pytest.raises(ValueError, match="not supported"):
        ox.ones(1).__array_namespace__(api_version="2020.10")


@pytest.mark.parametrize("dtype", ["?", "i1", "u8", "f2", "f8", "c8"])
def test_dlpack_shares_memory_both_ways(dtype):
    array = np.arange(12).reshape(3, 4).astype(dtype)[:, ::2]
    tensor = ox.from_dlpack(array)
    assert type(tensor) is ox.EagerTensor
    assert np.shares_memory(np.from_dlpack(tensor), array)
    assert_same(np.from_dlpack(tensor), array, 0)
    assert not np.shares_memory(ox.from_dlpack(array, copy=True).numpy(), array)
    assert not np.shares_memory(np.from_dlpack(tensor, copy=True), array)


def test_dlpack_refuses_a_traced_tensor():
    with pytest.raises(ox.TracingError, match="DLPack"):
        ox.jit(lambda x: x.__dlpack__())(np.ones(2))


def test_the_sign_of_nan_is_read_in_process():
    x = np.array([np.nan, -np.nan])
    check(lambda xp, x: [xp.signbit(x), xp.copysign(1.0, x)], x, paths=("eager", "jit"), ulps=0)


def test_a_diagonal_beyond_int64():
    check(lambda xp: [xp.eye(2, k=2**63), xp.eye(2, k=-(2**70))], paths=("eager", "jit"))


def test_an_empty_axis_of_a_mask_matches_any_size():
    def masked(xp, x, mask):
        x[mask] = 5
        return x, x[mask]

    check(masked, np.ones((2, 3)), np.ones((0, 3), bool), paths=("eager", "jit", "symbolic"))
    with pytest.raises(IndexError, match="boolean index did not match"):
        ox.ones((2, 3))[np.ones((0, 2), bool)]
