"""`export`: its arguments, its checks and its verification."""

import dataclasses

import numpy as np
import onnx
import pytest
from support.paths import assert_same, run_model

import onnx_array as ox
from onnx_array.runtime.versions import newest_opset

ROWS, VECTOR = ox.Spec(("n", 3), "f4"), ox.Spec(("n",), "f4")
X = np.arange(12, dtype="f4").reshape(4, 3)


def ramp(*shape):
    return (np.arange(np.prod(shape), dtype="f4") * 7 % 11 - 4).reshape(shape)


def signature(values):
    return {v.name: [d.dim_param or d.dim_value for d in v.type.tensor_type.shape.dim] for v in values}


def test_inputs_and_outputs_have_the_users_names():
    @dataclasses.dataclass
    class Layer:
        weight: np.ndarray

    def f(x, unused, layer, factor):
        return {
            "twice": np.concatenate([x, x]) * factor,
            "same": x,
            "again": x,
            "w": layer.weight,
            "count": 3,
        }

    model = ox.export(f, ROWS, np.float64(1), Layer(X), 2, metadata={"author": "me"})
    onnx.checker.check_model(model, full_check=True)
    assert signature(model.graph.input) == {"x": ["n", 3], "unused": [], "layer_weight": [4, 3]}
    assert list(signature(model.graph.output).items()) == [
        ("twice", ["2*n", 3]), ("same", ["n", 3]), ("again", ["n", 3]), ("w", [4, 3]), ("count", [])
    ]  # fmt: skip
    assert [(entry.key, entry.value) for entry in model.metadata_props] == [("author", "me")]
    assert_same(run_model(model, X[:1], 0.0, X), list(f(X[:1], 0, Layer(X), 2).values()))


def test_dynamic_axes_and_given_names():
    axes = {"a": {0: "batch"}, "y": [-1], "total": {0: "batch"}}
    model = ox.export(
        lambda x, y: x + y.sum(), X, X, dynamic_axes=axes, input_names=["a", "b"], output_names=["total"]
    )
    assert signature(model.graph.input) == {"a": ["batch", 3], "b": [4, "b_1"]}
    assert signature(model.graph.output) == {"total": ["batch", 3]}
    assert_same(run_model(model, X[:1], X[:, :2]), X[:1] + X[:, :2].sum())


def test_jitted_functions_and_methods():
    class Scaler:
        factor = 3

        @ox.jit
        def apply(self, x):
            return x * self.factor

    for function in (Scaler().apply, ox.jit(lambda x: x * 3)):
        assert_same(run_model(ox.export(function, X, dynamic_axes={"x": [0]}), X[:2]), X[:2] * 3)


def _written(x):
    x = x.copy()
    x[1:-1] += x[2:]
    x[::2, 0] = 7
    return x


PROGRAMS = [
    lambda x: x[1:] - x[:-1],
    lambda x: x[::-2].reshape(-1),
    lambda x: x.sum(0) / np.maximum(len(x), 1),
    lambda x: x[x[:, 0] > 0],
    lambda x: np.unique(x),
    lambda x: np.nonzero(x > 0),
    lambda x: np.sort(x, 0).cumsum(0),
    lambda x: np.roll(x, 2, 0),
    lambda x: np.tril(x @ x.T) + np.eye(len(x), dtype="f4"),
    lambda x: np.concatenate([x, x[:2]]).astype("i4").prod(0),
    lambda x: np.maximum.accumulate(x) // 2,
    lambda x: np.where(x > 0, x, np.arange(x.size, dtype="f4").reshape(x.shape)),
    _written,
]


@pytest.mark.parametrize("function", PROGRAMS)
def test_right_at_every_size(function):
    jitted = ox.jit(function, dynamic=True)
    jitted(ramp(6, 3))
    for model in (ox.export(function, ramp(6, 3), dynamic_axes={"x": [0]}), jitted.get_onnx()):
        for rows in (0, 1, 2, 9):
            assert_same(run_model(model, ramp(rows, 3)), function(ramp(rows, 3)), label=f"{rows} rows")


def test_every_opset():
    def f(x):
        stacked = ox.scan(lambda total, row: (total + row, total), x[0], x)[1]
        return (
            x.max(0),
            x.prod(1),
            np.argsort(x, 0, stable=True),
            abs(np.fft.rfft(x)),
            x.any(),
            stacked,
            x % 3,
        )

    for opset in range(17, newest_opset() + 1):
        model = ox.export(f, ramp(4, 3), dynamic_axes={"x": [0]}, opset=opset)
        assert model.opset_import[0].version == opset
        onnx.checker.check_model(model, full_check=True)
    with pytest.raises(ValueError, match="needs opset 18"):
        ox.export(lambda x: x & 1, np.arange(3), opset=17)


def fails(model, words, *arrays):
    with pytest.raises(Exception, match=words):
        run_model(model, *arrays)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y: x + y,
        lambda x, y: x,
        lambda x, y: y.sum() + x.sum(),
        lambda x, y: np.concatenate([x, y], 1),
        lambda x, y: np.ones(len(y)),
        lambda x, y: np.float32(1),
    ],
)
@pytest.mark.parametrize("columns", [3, 1])
def test_axes_with_one_name_must_agree(function, columns):
    model = ox.export(function, ROWS, ox.Spec(("n", columns), "f4"))
    for rows, other in [(4, 1), (1, 4), (0, 2), (2, 0)]:
        fails(model, "axis 0 of y must have the size n", X[:rows], X[:other, :columns])
    for rows in (0, 2):
        assert_same(run_model(model, X[:rows], X[:rows, :columns]), function(X[:rows], X[:rows, :columns]))


def test_one_name_twice_in_an_input():
    fails(ox.export(lambda x: x.sum(), ox.Spec(("n", "n"), "f4")), "axis 1 of x must have the size n", X)


def test_preconditions_are_checked():
    fails(ox.export(lambda x, y: x + y, VECTOR, ox.Spec(("m",), "f4")), "broadcast", ramp(3), ramp(1))
    fails(ox.export(lambda x: x[2], VECTOR), "IndexError", ramp(2))
    fails(ox.export(lambda x: x.reshape(2, 2) + 1, VECTOR), "cannot reshape", ramp(6))
    fails(ox.export(lambda x: x.reshape(-1, 2), VECTOR), "cannot reshape", ramp(3))
    fails(ox.export(lambda x: x[x > 0].max(), VECTOR), "zero-size", -np.ones(3, "f4"))


def test_get_onnx_checks_what_its_trace_relied_on():
    by_int = ox.jit(lambda x: x + 1 if len(x) > 2 else x, dynamic=True)
    by_float = ox.jit(lambda x: x + 1 if len(x) / 2 > 1 else x, dynamic=True)
    pair = ox.jit(lambda x, y: x * y, dynamic=True)
    by_int(X), by_float(X), pair(X, X)
    fails(by_int.get_onnx(), "traced for", X[:2])
    fails(by_float.get_onnx(), "traced for", X[:2])
    fails(pair.get_onnx(), "axis 0 of y must have the size", X, X[:1])


def test_bounds_settle_questions_and_are_checked():
    def f(x):
        return x * 2 if 2 <= len(x) < 10 else x

    unbounded = ox.export(f, ramp(4), dynamic_axes={"x": [0]})
    for size in (1, 2, 9, 10):
        assert_same(run_model(unbounded, ramp(size)), f(ramp(size)))
    model = ox.export(f, ox.Spec(("n",), "f4", bounds={"n": (2, 9)}))
    assert_same(run_model(model, ramp(9)), ramp(9) * 2)
    fails(model, "n must be at least 2", ramp(1))
    fails(model, "n must be at most 9", ramp(10))


def test_writes_stay_inside_the_model():
    def bump(x):
        x += 1

    x = X.copy()
    assert_same(run_model(ox.export(bump, x), x), X + 1)
    assert_same(x, X)


def test_verification_catches_a_function_that_differs(tmp_path):
    def drifting(x):
        return x + isinstance(x, ox.JitTensor)

    with pytest.raises(ValueError, match="does not match the function"):
        ox.export(drifting, X, path=tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())
    with pytest.raises(ValueError, match="should be float64"):
        ox.export(lambda x: x if isinstance(x, ox.Tensor) else x.astype("f8"), X)
    assert_same(run_model(ox.export(drifting, X, verify=False), X), X + 1)


def test_verification_allows_for_rounding():
    x = np.random.default_rng(0).normal(size=1000).astype("f4")
    model = ox.export(
        lambda x: ((x - x.mean()).sum(), np.log(x), x.astype("f2").sum().astype("f8"), x * 1j), x
    )
    assert len(model.graph.output) == 4


@pytest.mark.parametrize(
    ("kind", "words", "options"),
    [
        (ValueError, "oldest is 17", {"opset": 16}),
        (ValueError, "too new", {"opset": 1000}),
        (ValueError, "the inputs are", {"dynamic_axes": {"z": [0]}}),
        (ValueError, "axis 2 of 'x'", {"dynamic_axes": {"x": {2: "n"}}}),
        (ValueError, "both 4 and 3", {"dynamic_axes": {"x": {0: "n", 1: "n"}}}),
        (TypeError, "dynamic_axes", {"dynamic_axes": [0]}),
        (ValueError, "2 input names", {"input_names": ["a", "b"]}),
        (TypeError, "list of non-empty strings", {"output_names": "y"}),
        (ValueError, "2 output names", {"output_names": ["a", "b"]}),
        (ValueError, "name of an input", {"output_names": ["x"]}),
        (TypeError, "metadata", {"metadata": {"a": 1}}),
        (ValueError, "needs a path", {"external_data": True}),
    ],
)
def test_bad_options(kind, words, options):
    with pytest.raises(kind, match=words):
        ox.export(lambda x: -x, X, **options)


@pytest.mark.parametrize(
    ("kind", "words", "arguments"),
    [
        (TypeError, "is a tuple", ("n", "f4")),
        (TypeError, "an int, a name or None", ((2.5,), "f4")),
        (ValueError, "cannot be -1", ((-1,), "f4")),
        (TypeError, "bool, numeric, str or a time", ((1,), bytes)),
        (TypeError, "needs a unit", ((1,), "M8")),
        (ValueError, "not a name in", (("n",), "f4", {"m": (1, 2)})),
        (ValueError, "least <= most", (("n",), "f4", {"n": (3, 2)})),
    ],
)
def test_bad_specs(kind, words, arguments):
    with pytest.raises(kind, match=words):
        ox.Spec(*arguments)


def test_results_that_are_no_arrays():
    with pytest.raises(TypeError, match="returns a str"):
        ox.export(lambda x: (x, "label"), ROWS)
    with pytest.raises(ValueError, match="no array or number"):
        ox.export(lambda x: None, ROWS)


def test_a_path_among_the_arguments():
    with pytest.raises(TypeError, match=r"path='m\.onnx'"):
        ox.export(np.negative, np.ones(2), "m.onnx")
