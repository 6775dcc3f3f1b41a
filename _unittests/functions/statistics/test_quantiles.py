from support.tables import raises_alike, sums_alike

test_medians = sums_alike("""
    np.median(v), np.median(m, 0), np.median(t, (0, -1), keepdims=True)
    np.median(k, 1), np.median(f), np.median(u)
    np.median(holes, 1), np.median(e), np.median(e2, 1), np.median(s), np.median(b), np.median(v[b])
    np.nanmedian(holes), np.nanmedian(holes, 1), np.nanmedian(holes, 0, keepdims=True)
    np.nanmedian(k), np.nanmedian(e)
""")

test_quantiles = sums_alike("""
    np.quantile(v, 0.3), np.quantile(f, 0.3), np.quantile(f, [0.3])
    np.quantile(k, [[0, 0.5], [0.9, 1]], 0), np.quantile(i, 1)
    np.percentile(t, [5, 50], (0, 2), keepdims=True), np.percentile(f, 95)
    np.percentile(u, 50), np.percentile(s, 10)
    np.quantile(m, s, -1), np.quantile(holes, [0.2, 1], 1)
    np.percentile(m, row * 40, 0), np.percentile(v[b], 75)
    np.nanquantile(holes, 0.4), np.nanquantile(holes, [0, 0.7], 1)
    np.nanpercentile(holes, 30, 0, keepdims=True)
    np.nanpercentile(f, 30), np.nanpercentile(k, [30, 60], 0)
    np.nanquantile(e, 0.5), np.nanquantile(holes, 0.5, 1, method="lower")
    np.quantile(v, [0, 0.4, 1], method="inverted_cdf", weights=i)
    np.percentile(k, 60, 0, method="inverted_cdf", weights=w)
    np.nanquantile(holes, [0.3, 0.8], 0, method="inverted_cdf", weights=abs(m))
""")

test_errors = raises_alike("""
    np.quantile(v, 1.5)
    np.percentile(v, -s)
    np.quantile(v, 0.5, method="best")
    np.quantile(z, 0.5)
    np.quantile(v, 0.5, weights=w)
    np.quantile(v, 0.5, method="inverted_cdf", weights=-w)
    np.quantile(v, 0.5, method="inverted_cdf", weights=w - w)  # from NumPy 2.4
""")

_METHODS = """
    inverted_cdf averaged_inverted_cdf closest_observation interpolated_inverted_cdf hazen weibull linear
    median_unbiased normal_unbiased lower higher midpoint nearest
"""
test_methods = sums_alike(
    "\n".join(f"np.quantile(k * m, np.arange(21) / 20, 0, method={name!r})" for name in _METHODS.split())
)
