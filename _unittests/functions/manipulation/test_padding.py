import numpy as np
from support.tables import moves_alike, raises_alike, refuses, sums_alike

import onnx_array as ox

test_copied_borders = moves_alike("""
    np.pad(v, 2), np.pad(k, ((1, 0), (0, 2)), constant_values=2.7), np.pad(b, (0, 1))
    np.pad(e2, 1), np.pad(s, 1)
    np.pad(m, 1, constant_values=((1, 2), (3, 4))), np.pad(v, (1, 2), constant_values=(s, nan))
    np.pad(m, {-1: (1, 2)})  # from NumPy 2.4
    np.pad(v, (0, 16 - v.size)), np.pad(v, (index, 0)), np.pad(m, [[1], [2]]), np.pad(v, 2, "empty")[2:-2]
    np.pad(m, (2, 3), "edge"), np.pad(e2, ((1, 1), (0, 0)), "edge")
    np.pad(m, (2, 9), "wrap"), np.pad(v, (23, 1), "wrap")
    np.pad(m, (2, 9), "reflect"), np.pad(v, (23, 1), "reflect"), np.pad(v[:1], 3, "reflect")
    np.pad(m, (2, 9), "symmetric"), np.pad(u, (23, 1), "symmetric"), np.pad(v[:1], 3, "symmetric")
    np.pad(k, (2, 17), "reflect", reflect_type="odd"), np.pad(j, (31, 8), "symmetric", reflect_type="odd")
    np.pad(m, 2, "maximum"), np.pad(k, (1, 2), "minimum", stat_length=(2, 30))
    np.pad(k, 1, "mean"), np.pad(k, 2, "median", stat_length=2)
    np.pad(k, (2, 3), "linear_ramp", end_values=(5, -4))
""")

test_computed_borders = sums_alike("""
    np.pad(m, (2, 3), "linear_ramp"), np.pad(f, 3, "linear_ramp", end_values=1)
    np.pad(v, 9, "reflect", reflect_type="odd")
    np.pad(m, 2, "mean", stat_length=3), np.pad(m, 1, "median")
""")

test_windows = moves_alike("""
    np.sliding_window_view(v, 3), np.sliding_window_view(m, (2, 3)), np.sliding_window_view(t, 2, 1)[:, ::2]
    np.sliding_window_view(v, (2, 3), (0, 0)), np.sliding_window_view(v, v.size), np.sliding_window_view(v, 0)
    y = np.sliding_window_view(v, 2); v[1] = 7; y
""")

test_errors = raises_alike("""
    np.pad(v, -1)
    np.pad(v, 1.5)
    np.pad(v, 1, "nearest")
    np.pad(v, 1, "edge", constant_values=1)
    np.pad(e, 1, "wrap")
    np.pad(m, (1, 2, 3))
    np.sliding_window_view(v, 8)
    np.sliding_window_view(m, 2)
    np.sliding_window_view(v, 2)[0] = 1; v
""")

test_unsupported = refuses("""
    np.pad(v, 1, print) -> mode
""")


def test_a_write_through_a_window_reaches_its_array():
    def function(x):
        x = x.copy()
        np.lib.stride_tricks.sliding_window_view(x, 2, writeable=True)[1] = 9.0
        return x

    assert ox.jit(function)(np.arange(4.0)).tolist() == [0, 9, 9, 3]
