from support.tables import raises_alike, refuses, sums_alike

test_counts = sums_alike("""
    np.bincount(i), np.bincount(i, w), np.bincount(u, minlength=300)
    np.bincount(b), np.bincount(i[:0], minlength=2)
    np.digitize(m, rising), np.digitize(k, [-1, 0, 2], True)
    np.digitize(k, [2, 0, 0, -1]), np.digitize(odd, rising[::-1], True)
    np.digitize(v, e), np.digitize(s, [0.5])
    np.histogram(long), np.histogram(f, 3), np.histogram(k, 6), np.histogram(b, 2)
    np.histogram(odd, 4, (-3, 1.5)), np.histogram(u, 16, (0, 256)), np.histogram(f, 5, (-1, 1), density=True)
    np.histogram(e, 3), np.histogram(s, 2), np.histogram(long, v.size, (-s, s)), np.histogram(k, 2, (1, 1))
    np.histogram(long, rising), np.histogram(k, [-3, 0, 0, 3])
    np.histogram(odd, [-inf, 0, inf]), np.histogram(k, range(3))
    np.histogram(v, 3, weights=f), np.histogram(v, [-1, 0, 2], weights=j)
    np.histogram(v, 3, density=True, weights=w)
    np.histogram(np.arange(v.size * 10) / 10, 30, (0, 3))
    np.histogram(long, "auto"), np.histogram_bin_edges(k, "auto"), np.histogram_bin_edges(e, "auto")
    [np.histogram_bin_edges(long, rule) for rule in ("fd", "scott", "doane")]
    [np.histogram_bin_edges(long, rule, (-1, 1)) for rule in ("sqrt", "sturges", "rice")]
    np.histogram2d(v, w, 3), np.histogram2d(v, i, (2, [0, 1, 4]), [[-1, 1], None], weights=w)
    np.histogram2d(v, f, [-2, 0, 1, 2], density=True), np.histogram2d(f, f, 2)
    np.histogramdd(t[0], (2, 3, 2)), np.histogramdd([v, w], 2, density=True), np.histogramdd(v, 3)
""")

test_errors = raises_alike("""
    np.bincount(j)
    np.bincount(v)
    np.bincount(k)
    np.bincount(i, row)
    np.digitize(v, [0, 2, 1])
    np.histogram(odd)
    np.histogram(v, 0)
    np.histogram(v, 2.5)
    np.histogram(v, 3, (1, 0))
    np.histogram(v, [1, 0])
    np.histogram(v, "best")
    np.histogram(v, "auto", weights=w)
    np.histogram(v, weights=row)
    np.histogramdd(m, (2, 2))
""")

test_unsupported = refuses("""
    np.histogram(v, "stone") -> stone
""")
