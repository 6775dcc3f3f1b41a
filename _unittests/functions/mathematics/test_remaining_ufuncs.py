import numpy as np
import pytest
from support.paths import check

PATHS = ("eager", "jit", "onnx_symbolic")


def floats(dtype):
    limits = np.finfo(dtype)
    powers = np.ldexp(np.ones(4, dtype), [-9, 0, 1, 12])
    extremes = [
        0,
        limits.smallest_subnormal,
        limits.smallest_normal,
        limits.max,
        np.inf,
        np.nan,
        0.3,
        1.5,
        77.25,
    ]
    positive = np.concatenate([np.array(extremes, dtype), powers, np.nextafter(powers, 0)])
    return np.concatenate([positive, -positive])


def integers(dtype):
    limits = np.iinfo(dtype)
    return np.array([0, 1, 6, 12, 35, 126, limits.max, limits.min, limits.min + 2, limits.min // 8], dtype)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_taking_floats_apart_is_exact(dtype):
    def parts(xp, x, shifts):
        return xp.frexp(x), xp.modf(x), xp.spacing(x), xp.heaviside(x, x[::-1]), xp.ldexp(x[:, None], shifts)

    shifts = np.array([0, 1, -1, 20, -24, 130, -149, 1030, -1073, 2090, -2097, 2**31 - 1, -(2**31)], "i4")
    check(parts, floats(dtype), shifts, paths=PATHS, ulps=0)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_logaddexp2(dtype):
    x = np.array([-np.inf, -40, 0, 0.5, 3, 2000, np.inf, np.nan], dtype)
    check(lambda xp, x: xp.logaddexp2(x[:, None], x), x, paths=PATHS)


@pytest.mark.parametrize("dtype", ["i1", "u2", "i4", "i8", "u8"])
def test_integer_functions(dtype):
    def functions(xp, x):
        return xp.gcd(x[:, None], x), xp.lcm(x[:, None], x), xp.gcd(x, 12), xp.bitwise_count(x)

    check(functions, integers(dtype), paths=PATHS)
