"""The kinds of statement. In a template, `{a}` is the main operand and any other field is drawn afresh."""

from support.versions import has

ARITHMETIC = [
    *["{a} {binary} {operand}", "{operand} {binary} {a}"] * 3,
    *["({a} - {operand}) * {operand}", "np.{unary}({a})", "np.{ufunc}({a}, {operand})"] * 2,
    "{a} / np.sqrt(np.abs({a}) + 1.0)",
    "{a} ** 2",
    "np.where({b} > {number}, {a}, {operand})",
    "np.clip({a}, {number}, 3)",
    "{a} * {a}.shape[0]",
    "{a} + np.arange({a}.shape[-1])",
    "np.multiply({a}, {b}) + 0",
    "np.astype({a}, {dtype})",
    "np.astype({a}, {dtype})",
]
LAYOUT = [
    *["{a}[{key}]"] * 5,
    *["np.transpose({a}, {order})", "{a}.T"] * 2,
    "{a}[1:] - {a}[:-1]",
    "{a}[..., ::-1] + {a}",
    "{a}[{fancy_key}]",
    "{a}[{fancy_key}]",
    "np.reshape({a}, {shape}).copy()",
    "np.reshape({a}, {shape}).copy()",
    "np.concatenate([{a}, {b}], {axis})",
    "np.concatenate([{a}, {b}, {a}[::-1]], {axis})",
    "np.stack([{a}, {b}], axis={axis})",
    "np.roll({a}, {shift}, {axis})",
    "np.repeat({a}, 2, {axis})",
    "np.tile({a}, 2)",
    "np.flip({a}, {axis})",
    "np.pad({a}, (1, 2), {padding})",
    "np.diff({a}, axis={axis})",
    "np.tril({a}, {shift})",
    "np.diagonal({a}).copy()",
    "np.broadcast_to({a}, (2, *{a}.shape)).copy()",
    "{a}[..., None] + {b}",
]
REDUCTIONS = [
    *["np.sum({a}, {options})", "np.{extreme}({a}, {options})"] * 3,
    "np.{summary}({a}, {options})",
    "np.{summary}({a}, {options})",
    "np.prod(np.sign({a}), {options})",
    "np.arg{extreme}({a}, axis={axis})",
    "np.arg{extreme}({a})",
    "{a} - np.{extreme}({a}, axis={axis}, keepdims=True)",
    "{a} / np.sum({a}, axis={axis}, keepdims=True)",
    "np.cumsum({a}, {axis})",
    "np.cumprod(np.sign({a}), {axis})",
    "np.sort({a}, {axis})",
    "np.take_along_axis({a}, np.argsort({a}, -1, stable=True), -1)",
    "np.matmul({a}, {b}.T) + 0",
]
OF_UNKNOWN_SIZE = ["{a}[{a} > {number}]", "{a}[{b} != 0]", "np.flatnonzero({a})", "np.unique({a})"]
ON_UNKNOWN_SIZE = [
    "{a} {binary} {number}",
    "{a} {binary} {a}[::-1]",
    "{a}[1:]",
    "np.{unary}({a})",
    "np.sum({a})",
    "np.cumsum({a}, 0)",
    "np.concatenate([{a}, {a}[::2]])",
]
WRITES = [
    *["{a}[{key}] = {number}", "{a}[{key}] = {like}[{same}].copy()", "{a}[{key}] += {like}[{same}]"] * 2,
    "{a}[{key}] = {a}[::-1][{same}] * 2",
    "{a}[{key}] = {like}.copy()",
    "{a}[...] {update} {operand}",
    "{a}[{fancy_key}] = {number}",
    "{a}[{fancy_key}] = {like}[{same}] * 2",
    "{a}[{fancy_key}] += 1",
    "{a}[{b} > {number}] = {number}",
    "{a}[{a} > 1] {update} 2",
]
ROUNDED = ["np.{rounded}({a})"]

WORDS = {
    "binary": "+ - * + - * / // % < >= == != & | ^ << >>".split(),
    "update": "+= -= *= //= ^=".split(),
    "unary": (
        "abs negative sqrt floor ceil trunc rint sign square isnan isfinite logical_not invert conjugate"
    ).split(),
    "ufunc": "maximum minimum maximum minimum fmax fmod logical_and logical_xor".split(),
    "rounded": "exp log sin tanh arctan log1p".split(),
    "extreme": ["max", "min"],
    "summary": f"any all mean {'count_nonzero' * has('numpy', '2.3')} nansum".split(),  # an int in 2.2
    "number": "2 3 (-1) 0 1 0.5 1.5 True".split(),
    "shift": ["1", "-2", "5"],
    "padding": ["'constant'", "'constant'", "'edge'"],
}
