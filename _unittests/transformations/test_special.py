"""Functions whose formulas have a kink or a special case where they themselves are smooth."""

import numpy as np
import pytest
import scipy.special
from support.derivatives import check_derivatives

from onnx_array.functions import special

ZEROS, WHOLE = np.zeros(3), np.array([1.0, 2.0, 3.0])


@pytest.mark.parametrize(
    ("name", "args", "order"),
    [
        ("logsumexp", [ZEROS], 2),
        ("softmax", [ZEROS], 2),
        ("log_softmax", [ZEROS], 2),
        ("log_expit", [ZEROS], 2),
        ("expit", [np.array([-800.0, 0, 800])], 1),
        ("xlogy", [ZEROS, WHOLE], 2),
        ("j1", [ZEROS], 2),
        ("poch", [WHOLE, WHOLE - 1], 1),
        ("stdtr", [WHOLE, ZEROS], 1),
        ("gammainc", [WHOLE, WHOLE[::-1]], 1),
    ],
)
def test_special_functions(name, args, order):
    check_derivatives(getattr(special, name), *args, plain=getattr(scipy.special, name), order=order)


@pytest.mark.parametrize("function", [np.logaddexp, np.logaddexp2, lambda x, y: np.sinc(x - y) + x])
def test_at_equal_operands(function):
    check_derivatives(function, WHOLE, WHOLE, order=2)


def test_poch_where_its_denominator_has_a_pole():
    check_derivatives(special.poch, 1 - WHOLE, np.array([1.0, 0.5, 3.0]), plain=scipy.special.poch, order=2)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.modf(x[:1] - 1)[0],
        lambda x: np.interp(x, np.arange(5.0), 2 * np.arange(5.0)),
        lambda x: np.interp([2.0], x, WHOLE),
        lambda x: np.gradient(WHOLE**3, x),
    ],
    ids=["modf at 0", "interp at a knot", "interp by a knot", "gradient by even coordinates"],
)
def test_where_a_shortcut_gives_the_value(function):
    check_derivatives(function, WHOLE)
