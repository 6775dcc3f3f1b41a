import numpy as np
import pytest
from support.paths import check

import onnx_array as ox

X = np.arange(12.0).reshape(3, 4)


def through_a_column(xp, x):
    y = x[:, 0]
    y += 1
    return x


def seen_by_an_earlier_view(xp, x):
    view = x.T[1:]
    x[0] = -1
    return view


def through_a_reshape(xp, x):
    y = x + 1
    y.reshape(-1)[::5] = 0
    x.ravel()[1] = 7
    return x, y


def not_through_a_copying_reshape(xp, x):
    y = x.copy()
    flat = y[:, :2].reshape(-1)
    flat[0] = 99
    return y, flat


def not_through_copies(xp, x):
    for copy in (x.copy(), x[[0]], x.flatten(), x.astype(x.dtype), x + 0, +x):
        copy[0] = 99
    return x


def scalars_are_values(xp, x):
    element = alias = x[0, 0]
    element += 5
    x[0, 0] = 9
    zero_d = x[1, 1, ...]
    zero_d += 1
    return element, alias, x


def overlapping_shift(xp, x):
    x[1:] += x[:-1]
    x[:, ::-1] = x
    return x


def after_setting_the_shape(xp, x):
    y = x + 1
    row = y[0]
    y.shape = (2, 6)
    y[0] = 0
    return y, row


def rows_and_methods(xp, x):
    for row in x:
        row *= -1
    x.sort(axis=1)
    x[0].fill(3)
    return x


@pytest.mark.parametrize(
    "function",
    [
        through_a_column, seen_by_an_earlier_view, through_a_reshape, not_through_a_copying_reshape,
        not_through_copies, scalars_are_values, overlapping_shift, rows_and_methods, after_setting_the_shape,
    ],
)  # fmt: skip
def test_views_behave_as_in_numpy(function):
    check(function, X)


def increment(x, y=None):
    x[0] += 1
    return x


@pytest.mark.parametrize("wrap", [np.asarray, ox.asarray, lambda x: x[::-1, ::2], lambda x: x.view(">f8")])
def test_a_write_reaches_the_callers_array(wrap):
    jitted, ours, theirs = ox.jit(increment), X.copy(), X.copy()
    for _ in range(2):
        argument = wrap(ours)
        assert jitted(argument) is argument
        increment(wrap(theirs))
    assert ours.tobytes() == theirs.tobytes() != X.tobytes()


def test_overlapping_or_read_only_arguments_are_refused():
    x = X.copy()
    with pytest.raises(ValueError, match="overlap"):
        ox.jit(increment)(x, x[0])
    with pytest.raises(ValueError, match="read-only"):
        ox.jit(increment)(np.broadcast_to(x, x.shape))
    assert np.array_equal(x, X)
    ox.jit(increment)(x[:, ::2], x[:, 1::2])
    assert x[0].tolist() == [1, 1, 3, 3]


def test_aliasing_that_depends_on_an_unknown_layout_is_refused():
    def after_transposing(x):
        y = x.T + 1
        y.reshape(-1)[0] = 0
        return y

    with pytest.raises(ox.TracingError, match=r"\.copy\(\)"):
        ox.jit(after_transposing)(X)
    with pytest.raises(ox.TracingError, match="C-contiguous"):
        ox.jit(lambda x: (x + 1).reshape(-1).fill(0))(np.asfortranarray(X))


LAYOUTS = [np.copy, np.asfortranarray, lambda x: np.repeat(x, 2, 1)[:, ::2], lambda x: x.copy()[::-1]]
MAYBE_VIEWS = {
    "ravel": lambda x: x.ravel(),
    "ravel in Fortran order": lambda x: x.ravel("F"),
    "ravel in memory order": lambda x: x.ravel("K"),
    "ravel of a row": lambda x: x[1].ravel(),
    "ravel of a column": lambda x: x[:, :1].ravel(),
    "ravel of every other column": lambda x: x[:, ::2].ravel(),
    "ravel of a diagonal": lambda x: x.diagonal().ravel(),
    "reshape": lambda x: x.reshape(-1),
    "ascontiguousarray": lambda x: x.__array_namespace__().ascontiguousarray(x),
    "ascontiguousarray of a column": lambda x: x.__array_namespace__().ascontiguousarray(x[:, 0]),
    "astype with an order": lambda x: x.astype(x.dtype, order="F", copy=False),
    "conj": lambda x: x.conj(),
    "diff of order 0": lambda x: np.diff(x, 0),
    "einsum": lambda x: np.einsum("ij->ji", x, optimize=True),
}


@pytest.mark.parametrize("name", MAYBE_VIEWS)
def test_a_view_or_a_copy_as_the_layout_of_each_call_decides(name):
    def write(x):
        y = MAYBE_VIEWS[name](x)
        y[0] = -1
        return y * 2

    jitted = ox.jit(write)
    for laid_out in LAYOUTS * 2:
        for function in jitted, lambda x: write(ox.asarray(x)):
            ours, theirs = laid_out(X), laid_out(X)
            assert np.array_equal(function(ours), write(theirs))
            assert np.array_equal(ours, theirs)


@pytest.mark.parametrize("flat", [lambda x: x.ravel(), lambda x: x.reshape(-1)])
def test_symbolic_sizes_that_decide_between_a_view_and_a_copy_are_guarded(flat):
    def write(x, k):
        flat(x[:, :k])[0] = -1

    jitted = ox.jit(write, dynamic=True)
    for rows, k in (3, 5), (3, 4), (3, 2), (3, 4), (3, 3), (1, 2), (2, 1):
        ours, theirs = X[:rows].copy(), X[:rows].copy()
        jitted(ours, k), write(theirs, k)
        assert np.array_equal(ours, theirs)


def test_a_vector_of_unknown_layout_is_refused_only_if_the_sharing_would_show():
    def write(x, reads_the_matrix):
        matrix = x.T + 1
        column = matrix[:, 0].ravel()
        column += 1
        return matrix if reads_the_matrix else column

    assert np.array_equal(ox.jit(write)(X, False), write(X, False))
    with pytest.raises(ox.TracingError, match="layout"):
        ox.jit(write)(X, True)


@pytest.mark.parametrize("is_in_a_loop", [False, True])
def test_a_vector_of_unknown_layout_may_be_read_after_writes_to_other_elements(is_in_a_loop):
    def write(x, first):
        matrix = x.T + 1
        row = matrix[0].ravel()
        if is_in_a_loop:
            for index in range(first, len(matrix)):
                matrix[index] += row
            return matrix
        matrix[first] += row
        return matrix + row[::-1]

    tall = np.tile(X, 30)
    assert np.array_equal(ox.jit(write)(tall, 1), write(tall, 1))
    with pytest.raises(ox.TracingError, match="layout"):
        ox.jit(write)(tall, 0)


def test_another_layout_compiles_again_only_if_it_matters():
    reading, writing = ox.jit(lambda x: x.ravel() + 1), ox.jit(lambda x: x.ravel().fill(0))
    for laid_out in LAYOUTS[:2] * 2:
        reading(laid_out(X)), writing(laid_out(X))
    assert (reading.cache_info().misses, writing.cache_info().misses) == (1, 2)
    assert "the memory layout of x changed" in writing.explain()


@pytest.mark.parametrize("has_source", [True, False])
def test_a_traced_scalar_takes_no_item_assignment(has_source):
    def write(x):
        y = x[0, 0]
        y[None] = y.copy()

    namespace = {"write": write}
    if not has_source:
        exec("def write(x): y = x[0, 0]; y[None] = y.copy()", namespace)
    with pytest.raises(TypeError, match="item assignment"):
        ox.jit(namespace["write"])(X)


def test_a_scalar_that_a_library_writes_into_keeps_its_shape():
    def write(x):
        y = x[0, 0]
        y.__setitem__(None, 5)
        return y

    assert ox.jit(write)(ox.asarray(X)).tolist() == write(ox.asarray(X)).tolist() == 5


def filling_a_scalar(xp, x):
    total = x.sum()
    total.fill(0)
    total.flat[0] = 1
    return total


def a_negative_zero_through_a_window(xp, x):
    windows = xp.lib.stride_tricks.sliding_window_view if xp is np else xp.sliding_window_view
    windows(x[0], 2, writeable=True)[0, 0] = -0.0
    return xp.signbit(x)


@pytest.mark.parametrize("function", [filling_a_scalar, a_negative_zero_through_a_window])
def test_writes_that_hardly_show(function):
    check(function, X)


def test_a_broadcast_is_read_only():
    for function in (
        lambda x: ox.broadcast_to(x, (2, 3, 4)).fill(0),
        ox.jit(lambda x: ox.broadcast_to(x, (2, 3, 4)).fill(0)),
    ):
        with pytest.raises(ValueError, match="read-only"):
            function(X.copy())
