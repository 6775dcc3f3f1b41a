"""Complex numbers, against NumPy and mpmath."""

import mpmath
import numpy as np
import pytest
from support.paths import PATHS, assert_same, check, run_model

import onnx_array as ox

INF, NAN = np.inf, np.nan
BACK_ENDS = ("jit", "onnx")
EXACT = {
    "abs": abs,
    "sign": mpmath.sign,
    "reciprocal": lambda z: 1 / z,
    "sqrt": mpmath.sqrt,
    "exp": mpmath.exp,
    "expm1": mpmath.expm1,
    "log": mpmath.log,
    "log2": lambda z: mpmath.log(z, 2),
    "log10": mpmath.log10,
    "log1p": lambda z: mpmath.log(1 + z),
    **{name: getattr(mpmath, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{name: getattr(mpmath, name) for name in ("asin", "acos", "atan", "asinh", "acosh", "atanh")},
}


def join(real, imag, dtype="c16"):
    z = np.empty(np.broadcast(real, imag).shape, dtype)
    z.real, z.imag = real, imag
    return z


def grid(parts, dtype="c16"):
    parts = np.array([*parts, *(-part for part in parts)])
    return join(parts[:, None], parts, dtype).ravel()


def sample(shape, dtype="c16"):
    return join(*np.random.default_rng(0).normal(size=(2, *shape)), dtype)


SPECIAL = grid([0.0, 0.5, 1.0, 2.0, INF, NAN])
TIES = np.array([[1 + 2j, 1 + 3j, 1 + 3j, 0j], [2j, join(0, NAN), join(NAN, 1), 1], [-1, -1 - 1j, -INF, 5j]])


def assert_parts_same(got, expected, signed=True, ulps=8):
    """Compare each part on its own, and the sign of each zero where `signed`."""
    assert got.dtype == expected.dtype
    for g, e in ((got.real, expected.real), (got.imag, expected.imag)):
        assert_same(g, e, ulps)
        zeros = (e == 0) & signed
        np.testing.assert_array_equal(np.signbit(g[zeros]), np.signbit(e[zeros]))


@pytest.mark.parametrize("dtype", ["c8", "c16"])
@pytest.mark.parametrize("name", EXACT)
def test_each_part_is_accurate(name, dtype):
    """Near the axes, the unit circle, the branch points and the overflow of exp."""
    overflow = np.log(np.finfo(dtype).max)
    z = [sample((20,)) * 3, grid([1e-18, 1e-5, 0.9999, 1.0001, 25]), np.exp(1j * np.arange(1, 6))]
    z = np.concatenate([*z, [overflow + 0.2 + 0.8j, 0.8 + 1j * (overflow + 0.2)]]).astype(dtype)
    with mpmath.workprec(400):
        exact = np.array([complex(EXACT[name](mpmath.mpc(complex(value)))) for value in z])
    with np.errstate(over="ignore"):
        exact = exact.real.astype(z.real.dtype) if name == "abs" else exact.astype(dtype)
    for path in BACK_ENDS:
        (got,) = PATHS[path](lambda z: getattr(ox, name)(z), z)
        if name == "expm1":  # its real part cancels along a curve, so only the whole is accurate
            assert_same(got, exact, 8)
        else:
            assert_parts_same(got, exact, signed=False)


@pytest.mark.parametrize("name", sorted({*EXACT, "exp2", "square"} - {"expm1"}))
def test_special_values_and_branch_cuts_are_numpys(name):
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(SPECIAL)
    # C99 leaves open the sign of a zero or an infinity beside a NaN.
    is_open = np.isnan(SPECIAL) | np.isnan(expected)
    for path in BACK_ENDS:
        (got,) = PATHS[path](lambda z: getattr(ox, name)(z), SPECIAL)
        assert_parts_same(got[~is_open], expected[~is_open])
        for part in (np.real, np.imag):
            assert_same(abs(part(got[is_open])), abs(part(expected[is_open])), 8)


def test_expm1_has_the_standards_limits():
    z, expected = join([INF, -INF, INF, NAN], [0, INF, NAN, 0]), join([INF, -1, INF, NAN], [0, 0, NAN, 0])
    for path in BACK_ENDS:
        assert_parts_same(PATHS[path](lambda z: ox.expm1(z), z)[0], expected)


@pytest.mark.parametrize("dtype", ["c8", "c16"])
def test_nothing_overflows_or_vanishes_needlessly(dtype):
    info = np.finfo(dtype)
    z = np.concatenate([grid([info.max], dtype), grid([info.smallest_subnormal * 3], dtype)])
    names = ["sqrt", "log", "asin", "acosh", "atanh"]
    check(lambda xp, z: [getattr(xp, name)(z) for name in names], z, paths=BACK_ENDS)
    for path in BACK_ENDS:
        quotient, sign = PATHS[path](lambda z: [z / z, ox.sign(z)], z)
        assert_same(quotient, np.ones_like(z))
        assert_same(sign, join(np.sign(z.real), np.sign(z.imag), dtype) * 0.5**0.5)


@pytest.mark.parametrize("name", ["multiply", "divide", "power", "maximum", "minimum", "less", "less_equal"])
def test_pairs_of_special_values(name):
    a, b = (x.ravel() for x in np.meshgrid(SPECIAL, [*SPECIAL, 3, -3, 4]))
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(a, b)
    for path in BACK_ENDS:
        (got,) = PATHS[path](lambda a, b: getattr(ox, name)(a, b), a, b)
        assert_same(got, expected, 16)
        for part in (np.real, np.imag):
            np.testing.assert_array_equal(np.isnan(part(got)), np.isnan(part(expected)))


def test_powers_that_numpy_gets_exactly():
    z = np.array([1 + 1j, -4, 2j])
    check(lambda xp, z: [z**2, z**3, z**8, z**-1, z[1:] ** 0.5, z**0], z, ulps=0)


def test_casts():
    def casts(xp, z, x):
        return [z.astype("c8"), z.astype(bool), x.astype("c8"), x + z[:3], z.real, xp.conj(z), xp.isnan(z)]

    check(casts, SPECIAL, np.array([1, -2, 3], "i2"), ulps=0)


def test_layout_indexing_and_assignment():
    def rearranged(xp, z, index):
        w = z.copy()
        w[::2, 1:] = 1j
        w[index, 0] = z[index, 1]
        w.imag[1] = 7
        chosen = xp.where(z.real > 0, z, 2), z[z.imag > 0], xp.take_along_axis(z, index[:, None], axis=1)
        return w, xp.concat([z.T, z.T[::-1]]).reshape(-1), xp.broadcast_to(z[0, 0], (2,)), *chosen

    check(rearranged, sample((3, 4), "c8"), np.array([2, 0, 1]), ulps=0)


def test_order_is_lexicographic_and_nan_wins():
    def ordered(xp, z):
        extremes = [f(z, axis=axis) for f in (xp.max, xp.min, xp.argmax, xp.argmin) for axis in (1, None)]
        return [*extremes, xp.argsort(z.reshape(-1), stable=True), xp.maximum.accumulate(z, axis=1)]

    check(ordered, TIES, ulps=0, paths=("jit", "onnx_symbolic"))


@pytest.mark.parametrize("shape", [(3, 4), (0, 2)])
def test_sums_and_products(shape):
    def combined(xp, z):
        running = xp.cumulative_sum(z, axis=0), xp.cumulative_prod(z, axis=0)
        return xp.sum(z, axis=0), xp.prod(z), xp.prod(z, axis=0), z.T @ z, *running

    check(combined, sample(shape), ulps=8, scaled=True, paths=("jit", "onnx_symbolic"))


@pytest.mark.parametrize("name", ["add", "multiply", "maximum"])
def test_scatter_combines_repeats(name):
    def scattered(xp, z, index):
        w = z.copy()
        getattr(xp, name).at(w, index, z[::-1])
        return w

    check(scattered, sample((4,)), np.array([1, 3, 1, 1]), paths=BACK_ENDS)


def test_branches_and_loops_carry_complex_values():
    def iterated(c):
        z = ox.fori_loop(0, 3, lambda _, z: z * z + c, c)
        z = ox.while_loop(lambda z: ox.max(abs(z)) > 1, lambda z: z * 0.5j, z)
        return ox.cond(c[0].real > 0, lambda: z + c, lambda: z - c)

    c = sample((3,))
    (expected,) = PATHS["eager"](iterated, c)
    for path in ("jit", "onnx_symbolic"):
        assert_same(PATHS[path](iterated, c), [expected], 8)


def test_a_routine_sees_complex_arrays():
    check(lambda xp, a, b: xp.linalg.solve(a, b), sample((3, 3)), sample((3,)), ulps=64, scaled=True)


def test_empty_operands_and_results_stay_apart():
    check(lambda xp, a, b: [*xp.linalg.qr(a), b], sample((0, 1, 1)), sample((0, 1, 1)), paths=BACK_ENDS)


def test_a_model_takes_and_gives_real_pairs():
    model = ox.export(lambda z: z * 1j, ox.Spec(("n",), "c8"))
    for value in (*model.graph.input, *model.graph.output):
        assert [d.dim_param or d.dim_value for d in value.type.tensor_type.shape.dim] == ["n", 2]
    assert_same(run_model(model, np.array([1 + 2j], "c8")), [np.array([[-2, 1]], "f4")])
