"""The smallest case of each kind of mismatch that random programs have found.

Those that only guard pages show are in `fusion/odd_sizes.py`.
"""

import numpy as np
import pytest
from support.paths import check, run_model

import onnx_array as ox


def test_a_loop_whose_first_operand_is_float16_is_not_widened_by_onnxruntime():
    def program(xp, x):
        v = xp.cumprod(xp.sign(x), -1)
        v[[0, -1, 0]] *= 2
        return v

    check(program, np.array([-2, 3], "f2"), ulps=0)


@pytest.mark.parametrize("change", ["xp.reshape(s, ())", "xp.copy(s)", "s.copy()", "xp.roll(s, 1)"])
def test_a_result_is_a_scalar_only_where_numpys_is(change):
    """The square of a bool has another dtype if that is a scalar."""
    check(lambda xp, x: eval(change, {"xp": xp, "s": x[0]}) ** 2, np.array([True]))


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "f8"])
@pytest.mark.parametrize("function", ["divide", "fmod"])
def test_zero_over_zero_in_a_lane_past_the_end_stays_out_of_a_sum(function, dtype):
    x = np.arange(1, 69).reshape(2, 17, 2).astype(dtype)
    check(lambda xp, x: getattr(xp, function)(x, x).sum(1), x, paths=["jit"], ulps=0)


def test_a_complex_scalar_with_a_nan_is_ordered_as_in_an_array():
    check(lambda xp, z: (z > 0)[0] if xp is np else z[0] > 0, np.array([complex(1, np.nan)]))


def test_a_scan_over_rows_keeps_the_end_of_a_backward_slice():
    def program(xp, x):
        return ox.scan(lambda s, row: (s * row[0] % 5, row[:2:-2] + s), x[0, 0], x)[1]

    check(program, np.arange(1.0, 31).reshape(5, 6), ulps=0)


def test_a_slice_in_a_loop_may_empty_an_axis_of_size_one():
    def program(xp, x, k):
        x = x.copy()

        def step(i, _):
            x[:, -i][i : i + 2] = x[:, -i][i : i + 2] * 2 + x[0, 1]

        ox.fori_loop(0, k, step, None)
        return x

    check(program, np.arange(1.0, 5)[None], np.int64(3), ulps=0)


def test_a_scalar_that_a_step_makes_an_array_can_be_written():
    def program(xp, x):
        total = ox.while_loop(lambda s: s < 100, lambda s: xp.where(s > 0, s * 2, s), x.sum())
        total[...] += 1
        return total

    check(program, np.arange(3.0), ulps=0)


def test_a_loop_without_steps_may_have_an_index_that_is_out_of_bounds():
    check(lambda xp, x: ox.fori_loop(1, len(x), lambda i, y: y + x[(i + 1) // 2], x), np.ones(1))


@pytest.mark.parametrize("dtype", ["u4", "i2", "f2", "f4"])
@pytest.mark.parametrize("change", ["1 * x", "x.astype('f8').astype(x.dtype)"])
def test_a_body_can_read_the_result_of_casts_that_undo_each_other(change, dtype):
    def program(xp, x):
        same = eval(change, {"x": x})
        return ox.fori_loop(0, (x > 0).sum(), lambda i, y: xp.where(y > 0, y.T, same.T), x)

    check(program, np.arange(4, dtype=dtype).reshape(2, 2))


def test_an_empty_value_for_an_index_array_may_have_more_axes():
    def program(xp, x, k):
        row = x[0].copy()
        row[k] = x[k]
        return row

    check(program, np.ones((2, 0)), np.zeros(0, int))


@pytest.mark.parametrize("shape", [(3, 2), (2, 3)])
def test_a_model_checks_that_a_length_fits_uint64_without_overflowing(shape):
    def program(x):
        diagonal = np.diagonal(x)
        return diagonal * len(diagonal)

    x, model = np.ones(shape, "u8"), ox.export(program, ox.Spec(("rows", "columns"), "u8"))
    np.testing.assert_array_equal(run_model(model, x)[0], program(x), strict=True)


def test_a_loop_over_examples_computes_the_results_that_they_share():
    def program(x):
        total, steps = ox.scan(lambda total, row: (total + row, np.ones(2)), np.zeros(2), x)
        return total + np.sort(x[x > 2])[0], steps

    xs = np.arange(12.0).reshape(2, 3, 2)
    for got, expected in zip(ox.jit(ox.vmap(program))(xs), zip(*map(program, xs)), strict=True):
        np.testing.assert_array_equal(got, np.stack(expected), strict=True)
