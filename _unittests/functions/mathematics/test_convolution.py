from support.tables import raises_alike, sums_alike

test_values = sums_alike("""
    [np.convolve(v, row, mode) for mode in ("full", "same", "valid")]
    [np.correlate(v, row, mode) for mode in ("full", "same", "valid")]
    [function(row, v, "same") for function in (np.convolve, np.correlate)], np.correlate(row, v)
    np.convolve(v, np.arange(8.0), "same"), np.correlate(v, np.arange(8.0), "same")
    np.correlate(v, np.arange(8.0))
    np.convolve(long, long), np.correlate(long, long[:70], "same")
    np.convolve(long, np.ones(40) / 40, "valid"), np.correlate(v, long, "same")
    np.convolve(i, [1, -2, 1]), np.convolve(u, u), np.convolve(b, b), np.convolve(f, f[:3]), np.convolve(s, 2)
    np.correlate(z, z[:3], "full"), np.convolve(z, v)
    np.convolve(odd, row), np.convolve(v, [inf, 1, 2])
    long[30] = nan; np.convolve(long, np.ones(40), "same")
""")

test_interpolation = sums_alike("""
    np.interp(m, rising, v), np.interp(odd, rising, i, -9, s)
    np.interp(rising, rising, f), np.interp(0.1, rising, v)
    np.interp(v, [0], [3]), np.interp(e, rising, v)
    np.interp(m, rising, z, right=1j), np.interp(k, [-1, 0, 0, 2], row)
    np.interp(long, rising, odd), np.interp(v, [-1, 0, 1], [inf, inf, 1])
    np.interp(m * 3, v, w, period=2.5)
""")

test_errors = raises_alike("""
    np.convolve(e, v)
    np.convolve(m, v)
    np.correlate(v, v, "most")
    np.interp(v, rising, row)
    np.interp(v, e, e)
    np.interp(v, rising, w, period=0)
""")
