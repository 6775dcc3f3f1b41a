from support.tables import moves_alike, raises_alike, refuses

test_values = moves_alike("""
    np.atleast_1d(s, v), np.atleast_2d(s, v, t), np.atleast_3d(s, v, m, t), np.atleast_2d(3)
    np.hstack([v, s, 1]), np.hstack([m, k]), np.hstack([e2, m]), np.hstack([i, j], dtype="f4")
    np.vstack([m, row]), np.vstack([s, 2]), np.dstack([v, w]), np.dstack([m, k]), np.column_stack([v, m, i])
    np.append(m, s), np.append(m, k, -1), np.append(i, []), np.append(f, 1.0)
    np.block([[square, m], [m.T, np.eye(4)]]), np.block([v, 1, s]), np.block([[v], [w]]), np.block(s)
    np.split(m, 2, -1), np.split(v, [2, 5, 20]), np.split(v, [-3, 2]), np.split(m.ravel(), 4)
    np.array_split(v, 3), np.array_split(m, 6, 1), np.array_split(e, 2)
    np.hsplit(m, 2), np.hsplit(v, [1]), np.vsplit(m, [2]), np.dsplit(t, 3)
    np.split(m, 2, 1)[1][0] = 9; np.atleast_2d(v)[0, 1] = 3; m, v
    np.r_[v, 0, s], np.r_[f, 1.5], np.r_[1:v.size:2, j], np.r_[0:1:5j, u], np.r_[1, 2]
    np.r_["-1", m, k], np.r_["0,2", v, w], np.r_["1,2,0", v, w]
    np.c_[v, m, 0:v.size], np.c_[1, 2], np.c_[t, t]
    np.mgrid[0:v.size, 1:6:2], np.mgrid[0:1:3j, 0:v.size], np.mgrid[2:v.size]
    np.mgrid[0:1:5j], np.mgrid[0:1:0.25, :2]
    np.ogrid[:v.size, -1:1:3j], np.ogrid[:v.size, :3], np.ogrid[:4]
""")

test_errors = raises_alike("""
    np.hstack([])
    np.vstack([v, row])
    np.split(v, 2)
    np.array_split(v, 0)
    np.vsplit(v, 1)
    np.block([v, [w]])
    np.block([(v, w)])
    np.block([])
""")

test_unsupported = refuses("""
    np.r_["r", v] -> matrix
""")
