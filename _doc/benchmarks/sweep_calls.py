"""A call of each public function, as source in which `np` is NumPy or onnx_array. `sweep.py` times them."""

import functools

import numpy as np

N, SIDE = 10**6, 1000


@functools.cache
def arrays():
    """What the calls may name. Each has about 10^6 elements, except for a few short parameters."""
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, N))
    holes = np.where(rng.random(N) < 0.1, np.nan, x)
    square = rng.normal(size=(SIDE, SIDE))
    stack = rng.normal(size=(N // 100, 10, 10))
    return {
        "x": x.copy(), "y": y.copy(), "share": rng.uniform(0.01, 0.99, N), "big": rng.uniform(1, 20, N),
        "holes": holes, "m_holes": holes.reshape(SIDE, SIDE), "z": x + 1j * y, "rising": np.sort(x),
        "i": rng.integers(1, 1000, N), "j": rng.integers(1, 20, N), "wide": rng.integers(0, N, N),
        "order": rng.permutation(N), "b": x > 0, "c": y > 0, "u": rng.integers(0, 256, N, "u1"),
        "m": square, "n": rng.normal(size=(SIDE, SIDE)), "mz": (x + 1j * y).reshape(SIDE, SIDE),
        "k": rng.integers(0, SIDE, (SIDE, SIDE)), "cube": x.reshape(100, 100, 100),
        "stack": stack, "definite": stack @ stack.mT + np.eye(10), "tall": y.reshape(-1, 20),
        "row": rng.normal(size=SIDE), "edges": np.linspace(-4, 4, SIDE), "taps": rng.normal(size=16),
        "few": rng.normal(size=(SIDE, 8)), "points": rng.normal(size=(N // 3, 3)),
    }  # fmt: skip


NOT_TIMED = """
    broadcast_shapes callback can_cast common_type cond config custom_op debug_print diff_graphs einsum_path
    export finfo fori_loop from_dlpack grad hessian iinfo intermediates iscomplexobj isdtype isnat isrealobj
    isscalar jacfwd jacrev jit jvp load_model min_scalar_type ndim op optimize ort_optimized_model plot
    profile real_if_close result_type scan shape size stop_gradient to_dot to_text value_and_grad vjp vmap
    while_loop
""".split()
"""They do no work on arrays of numbers, or choose their dtype by the values."""

UFUNC_OPERANDS = {
    "share": "arccos arcsin arctanh acos asin atanh log log10 log1p log2 sqrt",
    "big": "arccosh acosh",
    "big, y": "power pow float_power",
    "i": "invert bitwise_invert bitwise_not bitwise_count",
    "i, j": """
        bitwise_and bitwise_or bitwise_xor left_shift right_shift bitwise_left_shift bitwise_right_shift gcd
        lcm
    """,
    "b": "logical_not",
    "b, c": "logical_and logical_or logical_xor",
    "x, j": "ldexp",
    "m, n": "matmul vecdot",
    "m, row": "matvec",
    "row, m": "vecmat",
}
"""Every other ufunc takes `x`, or `x` and `y`."""

SPECIAL_OPERANDS = {
    "share": "erfinv logit ndtri",
    "big": "digamma psi gamma gammaln k0 k0e k1 k1e lambertw y0 y1",
    "x, big": "xlogy",
    "big, share": "gammainc gammaincc betaln",
    "big, big[::-1], share": "betainc betaincc",
}
"""Every other special function takes `x`."""

SHARED_OPERANDS = {
    "i": "all any",
    "b": "count_nonzero flatnonzero nonzero argwhere packbits",
    "x": """
        amax amin argmax argmin average max mean median min ptp std sum var cumsum cumulative_sum diff
        ediff1d gradient trapezoid unwrap argsort sort sort_complex around round fix i0 sinc isneginf
        isposinf trim_zeros fft.rfft fft.ihfft
    """,
    "m, axis=0": "argmax max mean median std sum cumsum sort diff",
    "m, axis=1": "argmax max mean median std sum cumsum sort argsort",
    "np.sign(x)": "prod cumprod cumulative_prod nanprod nancumprod",
    "holes": "nanargmax nanargmin nancumsum nanmax nanmean nanmedian nanmin nanstd nansum nanvar nan_to_num",
    "z": "angle real imag iscomplex isreal",
    "m": """
        array copy asarray asanyarray ascontiguousarray asfortranarray require atleast_1d atleast_2d
        atleast_3d flip fliplr flipud matrix_transpose ravel rot90 squeeze transpose tril triu diag diagonal
        trace cov corrcoef empty_like ones_like zeros_like tril_indices_from triu_indices_from
        diag_indices_from linalg.inv linalg.slogdet linalg.norm linalg.vector_norm linalg.matrix_transpose
        fft.rfft2 fft.rfftn fft.fftshift fft.ifftshift
    """,
    "10**6": """
        empty ones zeros arange bartlett blackman hamming hanning diag_indices fft.fftfreq fft.rfftfreq
    """,
    "1000": "eye identity tri tril_indices triu_indices",
    "1, 2, 10**6": "linspace logspace geomspace",
    "x, x.copy()": "allclose array_equal array_equiv",
    "x, y": "isclose append dot inner vdot polyadd polysub",
    "[x, y]": "concat concatenate stack hstack vstack dstack column_stack block",
    "cube, 4": "array_split split hsplit vsplit dsplit",
    "x, taps": "convolve correlate polymul",
    "wide": "unique unique_all unique_counts unique_inverse",
    "wide, order[:500_000]": "intersect1d setdiff1d setxor1d union1d isin",
    "stack": """
        linalg.det linalg.slogdet linalg.inv linalg.qr linalg.svd linalg.svdvals linalg.pinv linalg.cond
        linalg.eig linalg.eigvals linalg.matrix_rank linalg.matrix_norm linalg.trace linalg.diagonal
    """,
    "definite": "linalg.cholesky linalg.eigh linalg.eigvalsh",
    "z[: 2**19 + 1], 2**20": "fft.fft fft.ifft fft.irfft fft.hfft",
    "mz": "fft.fft2 fft.ifft2 fft.fftn fft.ifftn",
    "mz, (1000, 1000), (0, 1)": "fft.irfft2 fft.irfftn",
}

OTHER_CALLS = """
np.sort(np.unique_values(wide))
np.unique(x)
np.unique(i)
np.isin(x, row)
np.sort(i)
np.sort(u)
np.argsort(i, kind='stable')
np.partition(x, 1000)
np.argpartition(x, 500_000)
np.lexsort((x, i))
np.quantile(x, 0.9)
np.percentile(m, [25, 75], axis=1)
np.nanquantile(holes, 0.9)
np.nanpercentile(holes, 90)
np.searchsorted(rising, y)
np.searchsorted(edges, rising)
np.digitize(x, edges)
np.interp(x, edges, row)
np.bincount(i)
np.histogram(x, 100)
np.histogram(x, edges)
np.histogram_bin_edges(x, 100)
np.histogram2d(x, y, 50)
np.histogramdd(points, 10)[0]
np.where(b, x, y)
np.clip(x, -1, 1)
np.choose(j % 2, [x, y])
np.select([b, c], [x, y])
np.piecewise(x, [b], [1.0, -1.0])
np.compress(b, x)
np.extract(b, x)
x[b]
x[order]
m[k[0]]
np.take(x, wide)
np.take_along_axis(m, k, 1)
np.delete(x, 5)
np.delete(x, wide[:1000])
np.insert(x, 5, 0)
w = x.copy(); np.put(w, order, y); w
w = m.copy(); np.put_along_axis(w, k, n, 1); w
w = x.copy(); np.putmask(w, b, y); w
w = x.copy(); np.place(w, b, y); w
w = x.copy(); np.copyto(w, y, where=b); w
w = m.copy(); np.fill_diagonal(w, 0); w
w = x.copy(); w[order] = y; w
w = m.copy(); w[k[0]] = n; w
w = np.zeros(1000); np.add.at(w, i, x); w
w = np.zeros(1000); np.maximum.at(w, i, x); w
np.maximum.accumulate(x)
np.add.outer(row, row)
np.astype(x, np.float32)
np.full(10**6, 2.5)
np.full_like(x, 2.5)
np.fromfunction(lambda a, d: a * d, (1000, 1000))
np.indices((1000, 500))
np.meshgrid(row, row)
np.ix_(i, j)
np.mask_indices(1000, np.triu)
np.diagflat(row)
np.vander(share[:100_000], 10)
np.kaiser(10**6, 5)
np.ravel_multi_index((i, j), (1000, 20))
np.unravel_index(wide, (1000, 1000))
np.unpackbits(u)
np.pad(m, 2)
np.pad(m, 2, 'reflect')
np.pad(m, 2, 'edge')
np.repeat(x, 2)
np.repeat(x, j % 3)
np.tile(m, (2, 1))
np.resize(x, 1_500_000)
np.roll(x, 5)
np.roll(m, 5, 1)
np.reshape(x, (1000, 1000))
np.expand_dims(x, 0)
np.moveaxis(cube, 0, 2)
np.rollaxis(cube, 2)
np.swapaxes(cube, 0, 1)
np.permute_dims(cube, (2, 1, 0))
np.unstack(points, axis=1)
np.broadcast_to(row, (1000, 1000))
np.broadcast_arrays(m, row)
np.sliding_window_view(x[:100_000], 10)
np.as_strided(x, (1000, 1000), (4000, 8))
np.apply_along_axis(lambda r: r.sum(), 1, m)
np.apply_over_axes(np.sum, cube, (0, 2))
np.dot(m, n)
np.tensordot(cube, cube, 2)
np.einsum('ij,jk->ik', m, n, optimize=True)
np.einsum('ij,ij->i', m, n)
np.outer(row, row)
np.kron(m[:100, :100], n[:10, :10])
np.cross(points, points[::-1])
np.cdist(few, few)
np.polyval(taps, x)
np.polyder(x)
np.polyint(x)
np.polyfit(x, y, 3)
np.polydiv(row, np.array([1, 0.5]))[0]
np.poly(share[:100])
np.sort(abs(np.roots(row[:100])))
np.linalg.solve(m, row)
np.linalg.solve(definite, stack)
np.linalg.lstsq(tall, x[:50_000])[0]
np.linalg.matmul(stack, stack)
np.linalg.matrix_power(stack, 3)
np.linalg.multi_dot([m, n, few])
np.linalg.cross(points, points[::-1])
np.linalg.outer(row, row)
np.linalg.tensordot(cube, cube)
np.linalg.vecdot(m, n)
np.linalg.tensorinv(m.reshape(10, 100, 1000))
np.linalg.tensorsolve(m.reshape(1000, 10, 100), row)
""".strip().splitlines()
