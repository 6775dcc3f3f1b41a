"""Each function marks the line to be blamed, and is searched both as it is and as an exported model."""

import inspect

import numpy as np
import onnx.parser
import pytest
import scipy.special

import onnx_array as ox

X = np.array([4.0, -1.0, 0.0, 2.5])
TABLE = np.array([1.0, np.nan, 2.0, 3.0])


def after_a_guarded_log(x):
    safe = np.where(x > 0, np.log(x), 0)
    bad = np.sqrt(x + safe)  # here
    return bad.sum()


def after_decomposed_functions(x):
    a = np.log1p(x * x) + np.sinc(x) + scipy.special.xlogy(x, x * x) + np.logaddexp(x, -np.inf) + x**3
    b = np.arcsin(a)  # here
    return np.tanh(b)


def after_a_slice(x):
    a = np.log(x)
    b = np.sqrt(2 - x)  # here
    return np.concatenate([a, b])[2:]


def after_a_mask(x):
    a = np.log(x)
    b = np.arccos(x)  # here
    return a[x > 0] + b[x > 0]


def before_a_masked_write(x):
    logs = np.log(x[x > 0] - 3)  # here
    y = x.copy()
    y[x > 0] = logs
    return y


def after_a_repair(x):
    a = np.sqrt(x)
    a[np.isnan(a)] = 0
    return a / a  # here


def in_a_softmax(x):
    z = np.where(x > 9, x, -np.inf)
    shifted = z - z.max()  # here
    e = np.exp(shifted)
    return e / e.sum()


def in_scipy(x):
    y = x + 1
    return scipy.special.logit(y)  # here


def the_earlier_of_two(x):
    a = np.log(x)  # here
    b = np.sqrt(a - 9)
    return b


def in_complex_numbers(x):
    z = x * 1j
    return abs(z / z)  # here


def in_half_precision(x):
    h = x.astype(np.float16) * 30000
    return h - h  # here


def behind_a_comparison(x):
    y = np.log(x)  # here
    return (y > 0).sum()


def in_a_loop(x):
    def step(i, v):
        guarded = np.where(v > 0, np.log(v), 0)
        return np.where(i == 3, np.sqrt(-1 - guarded**2), v)  # here

    return ox.fori_loop(0, 6, step, x)


def after_a_loop_that_recovers(x):
    y = ox.fori_loop(0, 3, lambda i, v: np.where(i == 0, np.log(v), x), x)
    return np.sqrt(y)  # here


def before_a_loop(x):
    y = np.log(x)  # here
    return ox.scan(lambda total, v: (total + v, total), 0.0, y)[1]


def into_placeholders(x):
    def step(i, filled):
        filled[i] = np.sqrt(x[i])  # here
        return filled

    return ox.fori_loop(0, 4, step, np.full(4, np.nan))


def in_a_while_loop(x):
    def step(v):
        return np.log(v)  # here

    return ox.while_loop(lambda v: v > -9, step, x[0])


def in_the_branch_taken(x):
    def taken():
        return np.log(x)  # here

    return ox.cond(x[0] < 0, lambda: np.sqrt(x), taken)


def in_a_loop_over_a_mask(x):
    def step(total, v):
        return total + np.log(v - chosen).sum(), None  # here

    chosen = x[x > 0]
    return ox.scan(step, 0.0, chosen)[0]


def behind_a_comparison_in_a_loop(x):
    def step(i, count):
        y = np.log(x + 2 - i)  # here
        return count + (y > 0).sum()

    return ox.fori_loop(0, 3, step, 0)


def in_a_captured_array(x):
    y = x + 1
    return y * TABLE  # here


def marked_line(function):
    lines, first = inspect.getsourcelines(function)
    return first + next(offset for offset, text in enumerate(lines) if text.endswith("# here\n"))


MARKED = [
    f for f in list(globals().values()) if inspect.isfunction(f) and "  # here\n" in inspect.getsource(f)
]


@pytest.mark.parametrize("function", MARKED)
def test_the_line_in_a_function(function):
    found = ox.intermediates(function, X).first_nan()
    assert found.source == f"test_first_nan.py:{marked_line(function)}" and found.line == marked_line(
        function
    )
    assert found.code in inspect.getsource(function) and found.code in str(found)


@pytest.mark.parametrize("function", [f for f in MARKED if f is not in_a_softmax])  # one node for three lines
def test_the_line_in_its_model(function):
    assert ox.intermediates(ox.export(function, X), X).first_nan().line == marked_line(function)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.where(x > 0, np.log(x), 0),
        lambda x: (
            np.sinc(x) + np.cbrt(x) + np.arctan2(x, x) + np.hypot(x, x) + x % 2 + np.expm1(x * 400) ** -1
        ),
        lambda x: scipy.special.xlogy(x, x * x) + scipy.special.erf(x) + scipy.special.expit(x * 900),
        lambda x: (np.log(np.stack([x, x * x + 1])) @ np.ones((4, 2)))[1] > 0,
        lambda x: np.nansum(np.log(x * x - 0.5)),
        lambda x: np.linalg.svd(np.outer(x[:2], x[1:3]), compute_uv=False) + np.median(x),
    ],
)
def test_harmless_nans_are_not_blamed(function):
    assert ox.intermediates(function, X).first_nan() is None
    assert ox.intermediates(ox.export(function, X), X).first_nan() is None


def the_same_work_guarded_and_then_not(x):
    safe = np.where(x > 0, np.log(x) * 2, 0)
    bad = np.log(x) * 2  # here
    return safe + bad


def the_same_work_unguarded_and_then_guarded(x):
    bad = np.log(x)  # here
    safe = np.where(x > 0, np.log(x), 0)
    return safe + bad


@pytest.mark.parametrize(
    "function", [the_same_work_guarded_and_then_not, the_same_work_unguarded_and_then_guarded]
)
def test_lines_that_share_a_node(function):
    for f in (function, lambda x: ox.fori_loop(0, 2, lambda i, v: function(v), x)):
        assert ox.intermediates(f, X).first_nan().line == marked_line(function)


def test_a_discarded_nan_is_found_on_request():
    assert ox.intermediates(after_a_guarded_log, X).first_nan(discarded=True).code == "np.log(x)"


def test_what_a_finding_says():
    found = ox.intermediates(after_a_guarded_log, X).first_nan()
    assert (found.name, found.op_type, found.index) == ("bad", "sqrt", (1,))
    assert "sqrt(-1.0) gives nan" in str(found) and "1 of 4" in str(found)
    (place,) = ox.intermediates(in_a_loop, X).first_nan().inside
    assert place.startswith("step 3 of the loop at test_first_nan.py")
    assert "no result holds" in str(ox.intermediates(behind_a_comparison, X).first_nan())


def test_an_input_is_blamed_only_if_its_nan_matters():
    assert ox.intermediates(lambda x: x + 1, TABLE).first_nan().name == "x"
    assert ox.intermediates(lambda x: np.log(-np.nanmean(x)), TABLE).first_nan().op_type == "log"


def test_work_on_constants_and_python_floats():
    assert ox.intermediates(lambda x: x + np.log(X), X).first_nan().code == "np.log(X)"
    assert ox.intermediates(lambda x, a: x + np.sqrt(a), X, -2.0).first_nan().code == "np.sqrt(a)"


def test_the_overflow_behind_a_nan():
    values = ox.intermediates(lambda x: np.exp(x) / np.exp(x).sum(), X * 500)
    assert values.first_nan().op_type == "divide" and "first_inf()" in str(values.first_nan())
    assert values.first_inf().code == "np.exp(x)"


def test_in_a_custom_operator_and_an_inlined_model():
    def root(v):
        return np.sqrt(v)  # here

    with ox.custom_op("test.debugging", "Root")(root) as operator:
        assert ox.intermediates(lambda x: operator(x + 0.5) * 2, X).first_nan().line == marked_line(root)
    model = ox.load_model(ox.export(root, X))
    assert ox.intermediates(model, X).first_nan().line == marked_line(root)
    assert ox.intermediates(lambda x: model(x - 1) + 1, X).first_nan().code == "model(x - 1)"


def test_a_long_loop():
    found = ox.intermediates(
        lambda x: ox.fori_loop(0, 10**5, lambda i, v: v + np.sqrt(1200 - i), x), X
    ).first_nan()
    assert found.op_type == "sqrt" and found.inside[0].startswith("step 1201 ")


def test_a_foreign_scan_runs_backwards():
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 16]>
        g (float[2] start, float[2, 3] rows) => (float[3, 2] logs) {
          last, logs = Scan(start, rows) <num_scan_inputs = 1,
            scan_input_axes = [1], scan_input_directions = [1],
            body = b (float[2] s, float[2] row) => (float[2] t, float[2] y) { t = Add(s, row)  y = Log(t) }>
        }""")
    found = ox.intermediates(model, [0, 0], [[1, 1, 1], [-9, 1, 1]]).first_nan()
    assert (found.op_type, found.inside, found.index, found.line) == ("Log", ("step 2 of last",), (1,), None)
