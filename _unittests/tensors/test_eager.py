import copy
import pickle

import numpy as np
import pytest
from support.paths import assert_same

import onnx_array as ox

BASE = np.arange(24, dtype="f4").reshape(4, 6)
LAYOUTS = {
    "strided": BASE[::2, ::-3],
    "fortran": np.asfortranarray(BASE),
    "big-endian": BASE.astype(">f4"),
    "read-only": np.broadcast_to(BASE[0], (3, 6)),
    "unaligned": np.frombuffer(b"\0" + BASE.tobytes(), "f4", offset=1),
    "empty": BASE[:0],
    "0-d": np.array(2, "f4"),
    "odd bools": np.array([0, 2, 255], "u1").view("?"),
    "long long": np.arange(3, dtype=np.longlong),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("fusion", [True, False])
def test_any_layout_gives_numpys_answer(layout, fusion):
    def function(x):
        return x * 2 + 1, x.sum(), x.astype("i4"), x == x[::-1] if x.ndim else x > 0

    x = LAYOUTS[layout]
    with ox.config(fusion=fusion):
        assert_same(function(ox.asarray(x)), function(x))
        assert_same(ox.jit(function)(x), function(x))


def test_repr_reads_like_numpys():
    assert (
        repr(ox.asarray([[1, 2], [3, 4]], "i1")) == "EagerTensor([[1, 2],\n             [3, 4]], dtype=int8)"
    )
    assert str(ox.asarray([1.5, 2])) == "[1.5 2. ]"
    assert f"{ox.asarray([1.0, 2.0]).sum():.2f}" == "3.00"
    assert len(repr(ox.zeros(10**6))) < 200


def test_tensors_share_memory_with_numpy():
    array = np.zeros(3)
    tensor = ox.asarray(array)
    tensor[1:] += 1
    assert array.tolist() == [0, 1, 1]
    assert np.shares_memory(tensor.numpy(), array) and np.shares_memory(np.asarray(tensor), array)
    assert not np.shares_memory(np.array(tensor), array)


def test_results_are_fresh():
    first = ox.ones(3)
    first[0] = 5
    assert ox.ones(3).tolist() == [1, 1, 1]


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda t: pickle.loads(pickle.dumps(t))])
def test_copies_are_independent(duplicate):
    tensor = ox.asarray([1, 2])
    other = duplicate(tensor)
    other[0] = 9
    assert (tensor.tolist(), other.tolist()) == ([1, 2], [9, 2])


@pytest.mark.parametrize("value", [[b"a"], np.array([{}]), np.zeros(2, "V4"), np.ma.array([1], mask=[1])])
def test_unsupported_data_is_refused(value):
    with pytest.raises(TypeError, match=r"not supported.*test_eager\.py"):
        ox.asarray(value)


def test_unsupported_function_or_keyword_is_named():
    with pytest.raises(NotImplementedError, match=r"numpy\.is_busday"):
        np.is_busday(ox.asarray([1]))
    with pytest.raises(TypeError, match="order"):
        np.sort(ox.asarray([1]), order="a")


def test_numpy_can_save_and_inspect_a_tensor(tmp_path):
    tensor = ox.asarray([1, 2])
    np.save(tmp_path / "t.npy", tensor)
    assert np.load(tmp_path / "t.npy").tolist() == [1, 2] and np.shares_memory(tensor, tensor[1:])


def test_large_arrays_agree_with_small_ones():
    x = np.random.default_rng(0).standard_normal(100_003)
    for function in (ox.exp, ox.sin, ox.sqrt, lambda t: t * 3 + t):
        assert_same(function(ox.asarray(x))[:5], function(ox.asarray(x[:5])), ulps=0)
