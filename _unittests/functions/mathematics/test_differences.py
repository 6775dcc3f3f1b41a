from support.tables import agrees, raises_alike, sums_alike

test_values = sums_alike("""
    np.diff(m), np.diff(k, 2, 0), np.diff(b), np.diff(u)
    np.diff(v, prepend=0, append=row), np.diff(v, 0), np.diff(e)
    np.ediff1d(m), np.ediff1d(i, [7, 8], 9), np.ediff1d(e, to_begin=1), np.ediff1d(f, to_end=0.5)
    np.trapezoid(m), np.trapezoid(m, rising, axis=0), np.trapezoid(f, dx=0.5)
    np.trapezoid(k, m), np.trapezoid(e)
    np.gradient(m), np.gradient(f, 0.5), np.gradient(u)
    np.gradient(t, s, axis=(1, -1), edge_order=2), np.gradient(z)
    np.gradient(v, rising), np.gradient(m, rising, 2.0, edge_order=2)
    np.gradient(f, rising), np.gradient(odd, np.arange(v.size))
    np.unwrap(m * 4), np.unwrap(m * 4, 5, 0), np.unwrap(f * 4)
    np.unwrap(j, period=4), np.unwrap(j, period=5), np.unwrap(e)
    np.unwrap(k * 90.0, period=360, axis=0), np.unwrap(j)
""")

test_windows = sums_alike("""
    np.hanning(v.size), np.hamming(v.size), np.blackman(v.size)
    np.bartlett(v.size), np.kaiser(v.size, 8.6), np.kaiser(5, s)
    [(np.hanning(n), np.blackman(n), np.bartlett(n), np.kaiser(n, 2)) for n in (-1, 0, 1, 2)], s
    np.sinc(m), np.sinc(i), np.sinc(f), np.sinc(s), np.sinc(z)
""")

test_bessel = agrees(
    """
    np.i0(long * 15), np.i0(f), np.i0(j), np.i0(odd), np.i0(s * 700)
""",
    ulps=16,
)

test_errors = raises_alike("""
    np.diff(s)
    np.ediff1d(i, 0.5)
    np.gradient(v[:1])
    np.gradient(v, row)
    np.gradient(m, 1, 2, 3)
    np.gradient(v, edge_order=3)
    np.i0(z)
""")
