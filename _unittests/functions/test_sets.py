from support.tables import moves_alike, raises_alike

test_values = moves_alike("""
    np.unique(k), np.unique(k, True, True, True), np.unique(odd)
    np.unique(odd, equal_nan=False), np.unique(e), np.unique(s)
    np.unique(k > 0, True, True, True, 0), np.unique(k // 9, axis=-1), np.unique(b, return_counts=True)
    np.unique_all(i), np.unique_counts(odd), np.unique_inverse(k), np.sort(np.unique_values(j))
    np.isin(k, i), np.isin(odd, odd), np.isin(i, [1, 3], invert=True)
    np.isin(v, e), np.isin(2, i), np.isin(long, long[::3])
    np.union1d(i, k), np.union1d(odd, e), np.setdiff1d(k, i)
    np.setdiff1d(v, v[:2], True), np.setdiff1d(odd, odd)
    np.intersect1d(k, j), np.intersect1d(k, i, return_indices=True)
    np.intersect1d(v, v[::2], True, True), np.intersect1d(odd, odd)
    np.setxor1d(i, j), np.setxor1d(v, v[1:], True), np.setxor1d(e, e)
""")

test_comparisons = moves_alike("""
    np.isclose(v, v + 1e-5 * w), np.isclose(odd, odd)
    np.isclose(odd, odd, equal_nan=True), np.isclose(i, 2, atol=1)
    np.isclose(u, u[::-1], 0.5), np.isclose(f, f + 1e-3, atol=w / 1000), np.isclose(1, s, 1)
    np.isclose(z, v), np.isclose(b, True)
    np.allclose(v, v + 1e-9), np.allclose(v, w), np.allclose(e, 1), np.allclose(odd, odd, equal_nan=True)
    np.array_equal(v, v), np.array_equal(v, w), np.array_equal(v, v[:7])
    np.array_equal(v, m), np.array_equal(i, i * 1.0)
    np.array_equal(odd, odd), np.array_equal(odd, odd, True), np.array_equal(e, e), np.array_equal(e, v)
    np.array_equiv(m * 0 + row, row), np.array_equiv(m, v), np.array_equiv(v * 0, 0)
    np.array_equiv(v, v[:7]), np.array_equiv(e, s)
""")

test_errors = raises_alike("""
    np.isin(v, w, kind="hash")
    np.unique(m, axis=2)
    np.isclose(v, row)
""")
