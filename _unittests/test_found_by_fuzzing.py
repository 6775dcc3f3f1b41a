"""The smallest case of each kind of mismatch that random programs have found."""

import numpy as np
from paths import check


def test_a_loop_whose_first_operand_is_float16_is_not_widened_by_onnxruntime():
    def program(xp, x):
        v = xp.cumprod(xp.sign(x), -1)
        v[[0, -1, 0]] *= 2
        return v

    check(program, np.array([-2, 3], "f2"), ulps=0)
