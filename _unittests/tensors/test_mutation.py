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
        ox.jit(lambda x: x.reshape(-1).fill(0))(np.asfortranarray(X))


def test_a_broadcast_is_read_only():
    for function in (
        lambda x: ox.broadcast_to(x, (2, 3, 4)).fill(0),
        ox.jit(lambda x: ox.broadcast_to(x, (2, 3, 4)).fill(0)),
    ):
        with pytest.raises(ValueError, match="read-only"):
            function(X.copy())
