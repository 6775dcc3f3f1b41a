from support.tables import raises_alike, refuses, sums_alike

test_values = sums_alike("""
    m.sum(0), m.prod(1), m.mean(), m.std(0), m.var(ddof=1), m.max(1)
    m.min(), k.all(0), k.any(), m.cumsum(0), v.cumprod()
    m.argmax(0), m.argmin(), v.argsort(), v.argpartition(2)[2]
    rising.searchsorted(v), k.nonzero(), m.take(i, 0)
    m.reshape(2, -1), m.reshape((-1,)), t.transpose(1, 0, 2), t.T
    t.mT, m.ravel(), m.flatten("F"), t.swapaxes(0, 1)
    v[None].squeeze(0), v.repeat(2), m.clip(0), m.clip(max=0), m.round(1)
    z.conj(), m.dot(row), m.trace(), m.diagonal()
    (i % 2).choose([v, w]), m.compress(b, 0), m.copy(), m.size, m.nbytes, m.flat[5], m.flat[i]
    v.sort(); m.partition(1, 0); w.fill(2); k.put([0, 3], 9); v, m[1], w, k
    m.flat[::3] = [1, 2]; k.flat = 4; square.flat[::8] += 1; z.imag = 0; m, k, square, z
    y = j.view("u4"); y[0] = 2**32 - 1; v.view()[1] = 0; j, y, v, b.view("u1")
""")

test_ufunc_methods = sums_alike("""
    np.add.reduce(m), np.multiply.reduce(k, 1, keepdims=True)
    np.maximum.reduce(t, (0, 2)), np.logical_and.reduce(k, None)
    np.subtract.reduce(m), np.bitwise_or.reduce(k, -1), np.logaddexp.reduce(v)
    np.fmax.reduce(holes), np.gcd.reduce(k * 6)
    np.add.accumulate(u), np.maximum.accumulate(m), np.minimum.accumulate(odd), np.subtract.accumulate(m, 1)
    np.logical_or.accumulate(b), np.bitwise_xor.accumulate(i), np.add.outer(v, row)
    np.less.outer(m, i), np.subtract.outer(s, v)
    np.add.at(v, i, w); np.maximum.at(m, (i, i % 4), 0.5); np.negative.at(j, i); np.divide.at(f, i, 2); \
        v, m, j, f
    np.add.reduceat(v, [0, 3, 3, 5, 1]), np.maximum.reduceat(m, i)
    np.multiply.reduceat(k, [0, 2], -1), np.add.reduceat(u, [2])
    np.logical_or.reduceat(k, [0, 4]), np.minimum.reduceat(odd, [0, 2, 5]), np.add.reduceat(odd, [0, 2, 5, 6])
""")

test_errors = raises_alike("""
    np.maximum.reduce(e)
    np.negative.reduce(v)
    np.subtract.reduce(m, (0, 1))
    np.add.at(v, i + 7, 1)
    np.add.reduceat(v, [0, 7])
""")

test_unsupported = refuses("""
    v.view("i8") -> view
""")
