import numpy as np
import pytest
from support.paths import PATHS, assert_same
from support.tables import moves_alike, raises_alike, refuses

import onnx_array as ox

test_values = moves_alike("""
    np.sort(m), np.sort(k, 0), np.sort(odd), np.sort(t, None), np.sort(b), np.sort(z), np.sort(e2, 0)
    np.argsort(k, 0, "stable"), np.argsort(odd, stable=True), np.argsort(m, None), np.argsort(s)
    np.lexsort((v, i)), np.lexsort(k.T), np.lexsort((m, k), 0), np.lexsort([odd, b]), np.lexsort([e])
    np.sort_complex(z), np.sort_complex(u), np.sort_complex(f)
    np.partition(v, 2)[2], np.sort(np.partition(v, 2)[:2])
    np.partition(m, (1, -1), 0)[[1, -1]], np.partition(m, index, None)[index]
    np.argpartition(v, -3)[-3], np.sort(np.argpartition(m, 1)[:, 2:]), np.partition(e, 0)
""")

test_errors = raises_alike("""
    np.sort(m, 2)
    np.sort(s)
    np.sort(v, kind="bogo")
    np.partition(v, 7)
    np.argpartition(v, -8)
    np.partition(v, 1.0)
    np.lexsort((v, row))
    np.lexsort(())
""")

test_unsupported = refuses("""
    np.sort(v, order="name") -> order
""")


@pytest.mark.parametrize(
    ("x", "order"),
    [
        (np.array([1, np.nan, 3, 1, -0.0, np.nan, 0, -np.inf]), [2, 0, 3, 4, 6, 7, 1, 5]),
        (np.array([1j, np.nan, 2, 2 + 1j, complex(3, np.nan)]), [3, 2, 0, 4, 1]),
        (np.array([-128, 127, 0, 127], "i1"), [1, 3, 2, 0]),
        (np.array([0, 2**64 - 1, 0], "u8"), [1, 0, 2]),
        (np.array([False, True, False, True]), [1, 3, 0, 2]),
    ],
)
def test_descending_keeps_ties_in_order_and_nan_last(x, order):
    """As NumPy does from 2.5 on."""
    for name, run in PATHS.items():
        result = run(lambda x: (ox.argsort(x, descending=True), ox.sort(x, descending=True)), x)
        assert_same(result, (np.array(order), x[order]), label=name, ulps=0)
