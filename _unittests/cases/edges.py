"""Small inputs of kinds that users of ONNX tools have reported as wrong or crashing.

EDGES holds (name, fn, args); the right value is fn(numpy, *args).
"""

import numpy as np

nan, inf = np.nan, np.inf


def _maker(dtype):
    return lambda *values: np.array(values, dtype=dtype)


f32, f64, i32, i64, u64, b8 = map(_maker, ["f4", "f8", "i4", "i8", "u8", "?"])


def ramp(*shape, dtype="f4"):
    return np.arange(1, 1 + int(np.prod(shape))).reshape(shape).astype(dtype)


def cast_chain(xp, x, first, second):
    return xp.astype(xp.astype(x, first), second)


def assign_rows(xp, x, keep, row):
    y = xp.asarray(x, copy=True)
    y[keep] = row
    return y


def assign_mask_and_column(xp, x, v):
    y = xp.asarray(x, copy=True)
    y[v < 0, 1] = v[v < 0]
    return y


def assign_repeated_index(xp, x, where, v):
    y = xp.asarray(x, copy=True)
    y[where] = v
    return y


EDGES = [
    ("int_floordiv_negative", lambda xp, a, b: a // b, (i64(-11, 11, -1, -12), i64(4, -4, 9, 4))),
    ("int_floordiv_huge", lambda xp, a, b: a // b, (i64(2**61 - 1, -(2**59) - 1), i64(1024, 2))),
    ("int_mod_by_zero", lambda xp, a, b: a % b, (i64(14, 5, -8), i64(0, 3, 0))),
    ("int64_clip_past_2_31", lambda xp, x: xp.clip(x, 0, 50), (i64(3 * 10**9, 2**31 + 5, -3 * 10**9, 20),)),
    (
        "int64_maximum_past_2_31",
        lambda xp, a, b: xp.maximum(a, b),
        (i64(3 * 10**9, 4, 2**32 - 2, 8), i64(6, 2**31 + 9, 1, 2)),
    ),
    ("int64_sum_wraps", lambda xp, x: xp.sum(x), (i64(2**62, 2**62, 17),)),
    ("int64_power_exact", lambda xp, a, b: a**b, (i64(7, 3, -5), i64(21, 37, 25))),
    ("shift_by_full_width", lambda xp, a, n: a >> n, (u64(77, 2**63, 12), u64(64, 64, 2))),
    ("int_plus_python_float", lambda xp, x: x + 0.75, (i32(4, -9),)),
    ("max_with_nan", lambda xp, x: xp.max(x, axis=1), (f32([6, nan, 1], [nan, 6, 1], [1, 6, nan]),)),
    ("minimum_nan_against_scalar", lambda xp, a, b: xp.minimum(a, b), (f32(nan, 8, -2), f32(3))),
    ("sort_with_nan", lambda xp, x: xp.sort(x), (f32(4, nan, -1, inf, nan, 2),)),
    ("float_mod_negative_divisor", lambda xp, a, b: a % b, (f64(7.5, -7.5, 0.25), f64(-4, 4, -1))),
    ("atan2_on_the_axes", lambda xp, y, x: xp.atan2(y, x), (f32(0, 0, 2, -2), f32(0, -3, 0, 0))),
    ("logaddexp_minus_inf", lambda xp, a, b: xp.logaddexp(a, b), (f32(-inf, 300, 1), f32(-inf, 299, 2))),
    ("where_on_bools", lambda xp, c, a, b: xp.where(c, a, b), (b8(1, 0, 1), b8(0, 0, 1), b8(1, 1, 0))),
    ("cos_float64", lambda xp, x: xp.cos(x), (f64(0.3, 123456.789),)),
    ("cast_via_float16", lambda xp, x: cast_chain(xp, x, xp.float16, xp.float32), (f32(0.3, 9e4, 2e-9),)),
    (
        "identity_transpose_matmul_add",
        lambda xp, a, b, c: xp.permute_dims(a, (0, 1)) @ b + c,
        (ramp(3, 3), ramp(3, 2), f32(1, -1)),
    ),
    ("float64_transpose_matmul", lambda xp, a, v: a.T @ v, (ramp(3, 2, dtype="f8"), f64(1, 0.5, -2))),
    (
        "reciprocal_times_noop_cast",
        lambda xp, a, b: (1 / a) * xp.astype(b, xp.float32),
        (f32(2, 8), f32(5, -6)),
    ),
    ("reshape_twice_empty", lambda xp, x: xp.reshape(xp.reshape(x, (5, 3, 0)), (0, 0, 7)), (ramp(0, 5, 3),)),
    ("matmul_empty_by_vector", lambda xp, a, v: a @ v, (ramp(0, 3), f32(1, 2, 3))),
    ("sum_over_empty_axis", lambda xp, x: xp.sum(x, axis=-1), (ramp(2, 0),)),
    ("roll_empty", lambda xp, x: xp.roll(x, 3, axis=1), (ramp(2, 0),)),
    ("roll_past_length", lambda xp, x: xp.roll(x, -9, axis=-1), (ramp(2, 4),)),
    ("assign_rows_by_mask", assign_rows, (ramp(4, 2), b8(0, 1, 1, 0), f32(-1, -2))),
    ("assign_mask_and_column", assign_mask_and_column, (ramp(3, 3), f32(-7, 4, -5))),
    ("assign_repeated_index", assign_repeated_index, (ramp(4), i64(2, -1, 2), f32(10, 20, 30))),
    ("pad_wrap_wider_than_input", lambda xp, x: xp.pad(x, (5, 4), mode="wrap"), (f32(2, 7),)),
]
