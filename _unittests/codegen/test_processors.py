"""Answers that depend on the processor or on the C compiler are those of NumPy on the same machine."""

import numpy as np
import pytest
from support.paths import PATHS, assert_same

INTEGERS = "i1 u1 i2 u2 i4 u4 i8 u8".split()
FLOATS = "f2", "f4", "f8"
BEYOND_INTEGERS = [np.nan, np.inf, 1e30, 2.0**64, 1e19, 2.0**63, 5e9, 3e9, 2.0**31, 70000.5, 300.5, 1.5, 0.5]


def assert_on_fused_paths(function, arguments, expected):
    for path in "eager", "jit", "symbolic":
        assert_same(PATHS[path](function, *arguments), expected, ulps=0, label=path)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("dtype", FLOATS)
def test_casts_of_floats_that_no_integer_holds(dtype):
    x = np.array([*BEYOND_INTEGERS, *np.negative(BEYOND_INTEGERS)], dtype)
    # One at a time, as NumPy's vector loops give other answers than its scalar ones.
    expected = [np.concat([one.astype(target) for one in x[:, None]]) for target in INTEGERS]
    assert_on_fused_paths(lambda x: [x.astype(target) for target in INTEGERS], [x], expected)


@pytest.mark.parametrize("dtype", FLOATS)
def test_extremes_of_two_zeros(dtype):
    def extremes(a, b):
        return [
            *(extreme(a, other) for extreme in (np.maximum, np.minimum) for other in (b, 0.0, -0.0)),
            *(
                np.clip(a, *bounds)
                for bounds in [(0.0, 1), (-1, -0.0), (0.0, None), (None, -0.0), (b, b + 1)]
            ),
        ]

    a, b = np.tile([[0.0, -0.0, 0.0, -0.0, np.nan, 1], [-0.0, 0.0, 0.0, -0.0, 1, np.nan]], 7).astype(dtype)
    assert_on_fused_paths(extremes, [a, b], extremes(a, b))


def test_normal_values_are_rounded_as_numpy_rounds_them():
    """A C compiler for Arm fuses a product with a sum, unless it is kept from that."""

    def draws(rng):
        return [rng.standard_normal(500), rng.normal(0.3, 1.7, 500), rng.uniform(0.3, 1.7, 500)]

    for make in np.random.RandomState, np.random.default_rng:
        assert_same(PATHS["jit"](draws, make(0)), draws(make(0)), ulps=0)
