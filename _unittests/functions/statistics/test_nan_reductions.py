from support.tables import raises_alike, sums_alike

test_values = sums_alike("""
    np.nansum(holes), np.nansum(holes, 1, keepdims=True), np.nansum(u)
    np.nansum(e), np.nanprod(holes, 0, initial=2)
    np.nancumsum(holes), np.nancumsum(holes, 0), np.nancumprod(holes, -1), np.nancumprod(i)
    np.nanmax(holes), np.nanmax(holes, 1), np.nanmin(holes, -1, keepdims=True)
    np.nanmin(k, 0), np.nanmax(odd)
    np.nanmax(holes, 1, initial=0), np.nanmin(odd, initial=3, where=b)
    np.nanmax(s), np.nanmin(holes.astype("f4"), 1, initial=1)
    np.nanargmax(holes), np.nanargmin(holes, 0, keepdims=True), np.nanargmax(k, 1), np.nanargmin(odd)
    np.nanmean(holes), np.nanmean(holes, 1), np.nanmean(k, 0)
    np.nanmean(holes, 0, where=k > -2), np.nanmean(e)
    np.nanvar(holes, 1), np.nanvar(holes, 1, ddof=1), np.nanstd(holes, 0, keepdims=True)
    np.nanstd(k), np.nanstd(f, correction=1)
""")

test_errors = raises_alike("""
    np.nanargmax(holes, 1)
    np.nanmax(e)
    np.nanmean(v, dtype=int)
""")
