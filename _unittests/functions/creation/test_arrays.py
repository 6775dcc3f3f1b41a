from support.tables import moves_alike, raises_alike, sums_alike

test_values = moves_alike("""
    np.zeros(v.shape), np.ones((v.size, 2), "i2"), np.full(m.shape, 2.5)
    np.full((2, 4), row), np.empty(m.shape).shape
    np.zeros_like(k), np.ones_like(f, "i4"), np.full_like(k, 2.7)
    np.zeros_like(s, shape=(2, 0)), np.empty_like(m).shape
    np.arange(v.size), np.arange(v.size, 1, -2), np.arange(0.5, v.size, 0.75)
    np.arange(index), np.arange(stop=3)
    np.eye(v.size), np.eye(v.size, 3, -1, "i4"), np.identity(v.size, bool), np.tri(v.size, 4, 1)
    np.tril(m), np.triu(t, 1), np.tril(k, -2), np.triu(v)
    np.meshgrid(v, row), np.meshgrid(i, row, f, indexing="ij", sparse=True)
    np.array([v, w]), np.array(v, "f4", ndmin=3), np.asarray([s, 1]), np.asanyarray(i, float), np.copy(m)
    np.ascontiguousarray(s), np.ascontiguousarray(m.T), np.asfortranarray(m), np.zeros(m.shape, order="F")
    np.astype(v * 3, "i4"), np.astype(i, bool), k.astype("f4", order="F")
    y = np.asarray(v); y[0] = 5; v
    y = np.array(v); y[0] = 5; v, y
    y = np.zeros(m.shape, order="F"); y.T[0] = 1; y
""")

test_spacing = sums_alike("""
    np.linspace(0, 1, v.size), np.linspace(s, 3, 5, endpoint=False, retstep=True), np.linspace(1, 2, 1)
    np.linspace(v, w, 3, axis=-1), np.linspace(0, 10, v.size, dtype=int), np.linspace(f[0], f[1], 0)
    np.logspace(0, 2, v.size), np.logspace(v, 1, 3, False, 2, axis=1)
    np.logspace(0, 2, 3, base=row, dtype="f4")
    np.geomspace(1, 1000, v.size), np.geomspace(-w, -8, 4, axis=-1)
    np.geomspace(s, 4, 3, False), np.geomspace(2, s, 1)
    np.geomspace(1j, z[0], 4)
""")

test_errors = raises_alike("""
    np.zeros(-1)
    np.linspace(0, 1, -1)
    np.geomspace(s - s, 1)
    np.meshgrid(v, indexing="yx")
    np.zeros(3, order="Q")
""")
