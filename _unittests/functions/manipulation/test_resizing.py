from support.tables import moves_alike, raises_alike

test_copies = moves_alike("""
    np.delete(v, 2), np.delete(m, -1, 0), np.delete(m, [0, 2, 2], 1)
    np.delete(v, slice(1, None, 2)), np.delete(m, i)
    np.delete(v, b), np.delete(v, index), np.delete(v, []), np.delete(t, [[0], [-1]], 1)
    np.insert(v, 2, 9), np.insert(i, -1, [1.7, 2]), np.insert(m, 1, v, 1)
    np.insert(m, 0, row, 0), np.insert(m, 3, s)
    np.insert(v, [3, 1, 3], [7, 8, 9]), np.insert(v, i, w)
    np.insert(m, [1], v[:, None], 1), np.insert(v, index, row)
    np.insert(v, slice(0, 6, 2), 0), np.insert(v, b, 5), np.insert(v, v.size, 1)
    np.insert(v, [], []), np.insert(m, [4, -4], 0, -1)
    np.resize(v, (3, 4)), np.resize(row, v.size), np.resize(e, 3), np.resize(m, (0, 2)), np.resize(s, ())
    y = np.pad(w, (2, 3)); \
        np.trim_zeros(y), np.trim_zeros(y, "f"), np.trim_zeros(y, "B"), np.trim_zeros(y * 0), np.trim_zeros(e)
    y = np.pad(m, 1); np.trim_zeros(y), np.trim_zeros(y, axis=-1), np.trim_zeros(y * 0, "f")
""")

test_writes = moves_alike("""
    np.put(m, [0, -1, 5], [1, 2]); np.put(v, j * 3, w, "wrap"); np.put(i, 99, 2.5, "clip"); \
        np.put(f, [1], []); m, v, i, f
    np.putmask(m, k > 0, [1, 2, 3]); np.putmask(v, b, w); np.putmask(i, b, 7); np.putmask(f, b, []); \
        m, v, i, f
    np.place(m, k > 0, [1, 2, 3]); np.place(v, b, w); np.place(i, i > 9, []); m, v, i
    np.put_along_axis(m, np.argmax(m, 1, keepdims=True), 9, 1); \
        np.put_along_axis(k, i[None, :4], row, 0); m, k
    np.put_along_axis(m, j, 1.5, None); m
    np.copyto(m, row); np.copyto(v, i, where=b); np.copyto(u, 3); np.copyto(j, w, "unsafe"); m, v, u, j
    np.fill_diagonal(square, v); np.fill_diagonal(m, [1, 2, 3]); np.fill_diagonal(k, 2.5, wrap=True); \
        square, m, k
    y = np.zeros((v.size,) * 3); np.fill_diagonal(y, s); np.fill_diagonal(m.T, 0); y, m
    np.nan_to_num(odd, copy=False); odd
""")

test_errors = raises_alike("""
    np.delete(v, 7)
    np.delete(v, [0, 9])
    np.delete(v, [True, False])
    np.delete(v, 1.0)
    np.insert(v, 8, 0)
    np.insert(v, [0, 9], 0)
    np.insert(v, [0, 1], [1, 2, 3])
    np.resize(v, -1)
    np.trim_zeros(v, "x")
    np.put(v, 7, 0)
    np.put([1, 2], 0, s)
    np.putmask(v, row > 0, 0)
    np.putmask(i, b, v)
    np.place(v, b, [])
    np.copyto(i, v)
    np.copyto(u, 300)
    np.fill_diagonal(v, 0)
    np.fill_diagonal(t, 0)
""")
