"""Generate onnx_array/graph/decompositions/coefficients.py: `python _doc/scripts/coefficients.py`.

Each polynomial is a weighted least-squares fit at Chebyshev points, which is close to minimax, and has the
fewest coefficients that reach its tolerance once they are rounded to the dtype.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from mpmath import mp, mpf

mp.dps = 90
OUTPUT = Path(__file__).parents[2] / "onnx_array/graph/decompositions/coefficients.py"
PRECISION = {32: 24, 64: 53}
POINTS = 96
MOST_COEFFICIENTS = 32
QUARTER_TURN_BITS = {32: 12, 64: 20}  # of the largest multiple of pi/2 that is subtracted piecewise


class Fit(NamedTuple):
    """The polynomial P in `function(t) = offset(t) + factor(t) * P(t)`, for `t` in `interval`."""

    name: str
    formula: str
    interval: tuple[float, float]
    function: Callable[[mpf], mpf]
    offset: Callable[[mpf], mpf] = lambda t: 0
    factor: Callable[[mpf], mpf] = lambda t: 1
    tolerance: float = 0.5
    """The relative error allowed in `function`, in units of 2**-precision."""
    widths: tuple[int, ...] = (32, 64)


def series(name: str, formula: str, limit: float, function: Callable[[mpf], mpf], **options) -> Fit:
    """Fit `function(x) = 1 + z * P(z)`, where `z = x * x` and `|x| <= limit`."""
    return Fit(
        name, formula, (0, limit**2), lambda z: function(mp.sqrt(z)), lambda z: 1, lambda z: z, **options
    )


def around_zero(limit: float) -> tuple[float, float]:
    return -limit, limit


HALF_LN2 = 0.3467
ATANH_LIMIT = 0.1716  # (sqrt(2) - 1) / (sqrt(2) + 1)
EIGHTH_TURN = 0.7862

# fmt: off
FITS = [
    Fit("EXP", "exp(r) = 1 + r + r**2 P(r)", around_zero(HALF_LN2), mp.exp, lambda r: 1 + r, lambda r: r * r),
    Fit("EXP2", "2**r = 1 + r P(r)", around_zero(0.5), lambda r: 2**r, lambda r: 1, lambda r: r),
    Fit("EXPM1", "expm1(r) = r + r**2 P(r)", around_zero(HALF_LN2), mp.expm1, lambda r: r, lambda r: r * r),
    Fit("LOG1P", "log1p(f) = f + f**2 P(f)", (-0.293, 0.4143), mp.log1p, lambda f: f, lambda f: f * f,
        tolerance=0.8, widths=(32,)),
    series("LOG_RATIO", "log((1 + s) / (1 - s)) = 2 s + s z P(z)", ATANH_LIMIT, lambda s: 2 * mp.atanh(s) / s,
           widths=(64,))._replace(offset=lambda z: 2),
    series("POWER_LOG", "log((1 + s) / (1 - s)) = 2 s + 2/3 s z + s z**2 P(z)", ATANH_LIMIT,
           lambda s: 2 * mp.atanh(s) / s, tolerance=2**-12, widths=(64,),
           )._replace(offset=lambda z: 2 + 2 * z / 3, factor=lambda z: z * z),
    Fit("SINGLE_POWER_LOG2", "log2((1 + s) / (1 - s)) = s P(z)", (0, ATANH_LIMIT**2),
        lambda z: 2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z) / mp.ln2, tolerance=2**19, widths=(64,)),
    Fit("SINGLE_POWER_EXP2", "2**r = 1 + r P(r)", around_zero(0.5), lambda r: 2**r, lambda r: 1, lambda r: r,
        tolerance=2**26, widths=(64,)),
    series("SIN", "sin(r) = r + r z P(z)", EIGHTH_TURN, lambda r: mp.sin(r) / r),
    series("COS", "cos(r) = 1 + z P(z)", EIGHTH_TURN, mp.cos),
    series("COT", "r / tan(r) = 1 + z P(z)", EIGHTH_TURN, lambda r: r / mp.tan(r)),
    series("ARCSIN", "arcsin(s) = s + s z P(z)", 0.5, lambda s: mp.asin(s) / s),
    series("ARCTAN", "arctan(t) = t + t z P(z)", 0.5, lambda t: mp.atan(t) / t),
    series("SINH", "sinh(x) = x + x z P(z)", 1, lambda x: mp.sinh(x) / x),
    series("COTH", "r / tanh(r) = 1 + z P(z)", HALF_LN2 / 2, lambda r: r / mp.tanh(r)),
]
# fmt: on


def rounded(value: mpf, bits: int) -> mpf:
    with mp.workprec(bits):
        return +value


def solve(fit: Fit, width: int) -> tuple[list[mpf], mpf]:
    """Return the coefficients, from the constant term up, and their error in units of 2**-precision."""
    low, high = map(mpf, fit.interval)
    points = [low + (high - low) * mp.sinpi(mpf(2 * i + 1) / (4 * POINTS)) ** 2 for i in range(POINTS)]
    values = [fit.function(t) for t in points]
    goal = [1 - fit.offset(t) / value for t, value in zip(points, values)]
    columns = [[fit.factor(t) / value for t, value in zip(points, values)]]
    while len(columns) <= MOST_COEFFICIENTS:
        coefficients = rounded_least_squares(columns, goal, PRECISION[width])
        error = max(abs(mp.fdot(row, coefficients) - y) for *row, y in zip(*columns, goal))
        error *= 2 ** PRECISION[width]
        if error <= fit.tolerance:
            return coefficients, error
        columns.append([entry * t for entry, t in zip(columns[-1], points)])
    raise ValueError(f"{fit.name} does not reach its tolerance in float{width}: {mp.nstr(error, 3)}")


def rounded_least_squares(columns: list[list[mpf]], goal: list[mpf], bits: int) -> list[mpf]:
    """Round each unknown as back substitution finds it, so that higher terms make up for the rounding."""
    columns = columns[::-1]
    rows = [[mp.fdot(a, b) for b in (*columns, goal)] for a in columns]
    for index, pivot in enumerate(rows):
        for row in rows[index + 1 :]:
            ratio = row[index] / pivot[index]
            row[:] = [a - ratio * b for a, b in zip(row, pivot)]
    found: list[mpf] = []
    for index, row in reversed(list(enumerate(rows))):
        found.append(rounded((row[-1] - mp.fdot(row[index + 1 : -1], found[::-1])) / row[index], bits))
    return found


def pieces(value: mpf, places: list[int], bits: int) -> list[mpf]:
    """Split `value` into a multiple of 2**-place for each place, and a rest of `bits` bits."""
    parts = []
    for place in places:
        parts.append(mp.nint((value - sum(parts)) * 2**place) / 2**place)
    return [*parts, rounded(value - sum(parts), bits)]


def half_pi_pieces(width: int) -> list[mpf]:
    # The second piece ends at the last place of pi/4, so that subtracting the first two is exact.
    precision = PRECISION[width]
    short = precision - QUARTER_TURN_BITS[width]
    return pieces(mp.pi / 2, [short - 1, precision, precision + short + 1], precision)


def two_over_pi_digits(count: int) -> list[int]:
    with mp.workprec(24 * count + 64):
        return [int(mp.floor(mp.ldexp(2 / mp.pi, 24 * place))) % 2**24 for place in range(1, count + 1)]


def table(name: str, comment: str, rows: dict[int, list[mpf]]) -> Iterator[str]:
    yield f"\n# {comment}\n{name} = {{"
    for width, row in rows.items():
        yield from (f"    {width}: (", *(f"        {float(value)!r}," for value in row), "    ),")
    yield "}"


def lines() -> Iterator[str]:
    yield '"""Generated by _doc/scripts/coefficients.py: edit that script, not this file.\n'
    yield "Tables are keyed by the dtype's width, and polynomials run from the constant term up. `z` is the square"
    yield 'of the variable. Errors are relative, in units of 2**-24 or 2**-53.\n"""'
    for fit in FITS:
        solved = {width: solve(fit, width) for width in fit.widths}
        errors = " and ".join(f"{float(error):.2g}" for _, error in solved.values())
        comment = f"{fit.formula}; error {errors}"
        yield from table(fit.name, comment, {width: row for width, (row, _) in solved.items()})
    for name, value in ("LN2", mp.ln2), ("LOG10_2", mp.log10(2)):
        rows = {32: pieces(value, [15], 24), 64: pieces(value, [32], 53)}
        yield from table(name, "A head whose product with any exponent is exact, and the rest", rows)
    comment = "Pieces of pi/2; all but the last have exact products with integers up to MOST_QUARTER_TURNS"
    yield from table("HALF_PI", comment, {width: half_pi_pieces(width) for width in PRECISION})
    yield f"MOST_QUARTER_TURNS = { ({width: 2**bits for width, bits in QUARTER_TURN_BITS.items()}) }"
    yield "\n# The digits of 2/pi after the point, in base 2**24\nTWO_OVER_PI_DIGITS = ("
    yield from (f"    0x{digit:06X}," for digit in two_over_pi_digits(48))
    yield ")"


if __name__ == "__main__":
    OUTPUT.write_text("\n".join(lines()) + "\n")
