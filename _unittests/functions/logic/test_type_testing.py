from support.tables import agrees, raises_alike

test_values = agrees("""
    np.iscomplex(z * b), np.isreal(z * b), np.iscomplex(v), np.isreal(i)
    np.iscomplexobj(z), np.isrealobj(z), np.isrealobj([s])
    np.isposinf(odd), np.isneginf(odd), np.isposinf(i), np.fix(odd), np.fix(j), np.real_if_close(v)
    np.angle(z), np.angle(f, deg=True), np.angle(j), np.angle(s)
    np.nan_to_num(odd), np.nan_to_num(odd.astype("f4"), True, -1, s, -9)
    np.nan_to_num(i), np.nan_to_num(odd + z)
    np.isscalar(s), np.isscalar(v.sum()), np.isscalar(v.size), np.isscalar(v), np.can_cast(i.dtype, "f4")
    np.zeros(1, np.common_type(f, i)), np.zeros(1, np.min_scalar_type(f))
    np.zeros(1, np.min_scalar_type(300))
    np.zeros(1, np.result_type(f, u, 1.5)), np.isdtype(f.dtype, "real floating"), np.iinfo(u.dtype).max
""")

test_errors = raises_alike("""
    np.isposinf(z)
    np.common_type(b)
""")
