from tables import moves_alike, raises_alike, refuses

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
