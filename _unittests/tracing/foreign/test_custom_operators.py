"""`ox.custom_op`."""

import math
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator
from support.small_models import assert_on_every_path, assert_same, floats, operators, parsed, run, shapes

import onnx_array as ox

X = floats(4, 3)
ROWS = ox.Spec(("n", 3), np.float32)


@ox.custom_op("test.own", "Stack", infer=lambda x, times: (x.dtype, (times * x.shape[0], *x.shape[1:])))
def stack(x, times=2, *, factor=1.0):
    return np.concatenate([x * factor] * times)


def inferred(text, **options):
    model = onnx.shape_inference.infer_shapes(parsed(text, test_own=1), **options)
    return shapes(model.graph.output)


def test_array_code_is_exported_as_a_function():
    model = assert_on_every_path(
        lambda x: stack(x + 1, factor=3).sum(1), X, expected=np.tile(3 * (X + 1), (2, 1)).sum(1), specs=[ROWS]
    )
    (function,), (node,) = model.functions, (node for node in model.graph.node if node.domain)
    assert (function.domain, function.name) == (node.domain, node.op_type) == ("test.own", "Stack")
    assert {x.name: onnx.helper.get_attribute_value(x) for x in node.attribute} == {"times": 2, "factor": 3.0}
    assert shapes(model.graph.output) == [["2*n"]]
    assert_same(ReferenceEvaluator(model).run(None, {"x": X}), run(model, X))
    assert_on_every_path(ox.load_model(model), X, expected=run(model, X))


def test_a_function_for_each_different_body():
    def steps(x):
        return stack(stack(x)), stack(x, 3), stack(x.astype(np.float64))

    model = assert_on_every_path(steps, X, specs=[ROWS])
    assert [function.name for function in model.functions] == ["Stack", "Stack_2", "Stack_3"]


def test_under_jit_the_body_is_fused_and_get_onnx_has_the_function():
    jitted = ox.jit(lambda x: stack(x, factor=2.0))
    jitted(floats(5000, 3))
    assert "Fused" in operators(jitted.get_optimized_onnx())
    assert operators(jitted.get_onnx()) == ["Stack"]


def test_bodies_with_weights_loops_several_outputs_and_other_operators():
    weight = floats(3, 300)

    @ox.custom_op(
        "test.own", "Mixed", infer=lambda x, y=None: [(x.dtype, (None,)), ("f4", (x.shape[0], 300))]
    )
    def mixed(x, y=None):
        grown = ox.fori_loop(0, 2, lambda _, v: v * 2, x if y is None else x + y)
        return stack(x[x > 0]), ox.op("Relu", grown @ weight)

    with mixed:
        expected = np.tile(X[X > 0], 2), (4 * X @ weight).clip(0)
        assert_on_every_path(mixed, X, expected=expected, specs=[ROWS])
        assert_on_every_path(
            lambda x: ox.cond(x.sum() > 0, lambda: mixed(x, x)[1], lambda: mixed(x)[1]), X, specs=[ROWS]
        )


def test_without_a_rule_and_with_any_number_of_inputs():
    total = ox.custom_op("test.own", "Total")(lambda *parts: sum(parts[1:], parts[0]))
    assert_on_every_path(lambda a, b: total(a, b, a), X, -X, expected=X)
    assert_on_every_path(lambda a: total(a, 2, 0.5), X, expected=X + 2 + 0.5)
    jitted = ox.jit(total, dynamic=True)
    assert_same([jitted(X, X), jitted(X, X[:1])], [X + X, X + X[:1]])


def test_a_changed_closure_is_seen():
    factor = 2
    scaled = ox.custom_op("test.own", "Scaled")(lambda x: x * factor)
    jitted = ox.jit(lambda x: scaled(x))
    for factor in (2, 3):
        assert_same([scaled(X), jitted(X)], [X * factor] * 2)


def test_the_rule_gets_plain_values_while_tracing_and_from_onnx():
    seen = []

    def rule(x, *, pads, mode):
        seen.append((x.dtype, list(map(str, x.shape)), pads, mode))
        dtype, (rows, columns) = x
        return dtype, (rows + sum(pads), columns)

    with ox.custom_op("test.own", "Pad", infer=rule)(
        lambda x, pads=(1, 1), mode="edge": np.pad(x, (pads, (0, 0)))
    ) as pad:
        ox.export(pad, ROWS)
        text = "g (float[n, 3] x) => (float[] y) { t = test.own.Pad<pads = [2, 3]>(x) y = Relu(t) }"
        assert inferred(text, strict_mode=True) == [["n + 5", 3]]
    assert seen[0] == (np.float32, ["n", "3"], (1, 1), "edge")
    assert seen[-1] == (np.float32, ["n", "3"], (2, 3), "edge")


def test_sizes_in_onnx_shape_inference():
    assert inferred("g (float[5, n] x) => (float[] y) { y = test.own.Stack<times = 3>(x) }") == [[15, "n"]]
    model = parsed("g (float[n] x) => (float[] y) { y = test.own.Stack(x) }", test_own=1)
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "n + 1"
    assert shapes(onnx.shape_inference.infer_shapes(model).graph.output) == [["2*(n + 1)"]]
    assert inferred("g (float[?, 3] x) => (float[] y) { y = test.own.Stack(x) }")[0][0].startswith("unk")


def test_registration_can_be_undone_and_replaced():
    text = "g (float[n] x) => (float[] y) { y = test.own.Sized(x) }"
    first, second = (
        ox.custom_op("test.own", "Sized", infer=lambda x, n=n: ("f4", (n,)))(np.negative) for n in (1, 2)
    )
    first.unregister()
    assert inferred(text) == [[2]]
    second.unregister()
    second.unregister()
    assert not onnx.defs.has("Sized", "test.own") and inferred(text) == [[]]
    with first:
        assert inferred(text) == [[1]]
    assert not onnx.defs.has("Sized", "test.own")


def test_an_exception_of_the_rule_names_the_operator():
    def rule(x):
        raise KeyError("no such layout")

    with ox.custom_op("test.own", "Broken", infer=rule)(lambda x: x) as broken:
        text = "g (float[n] x) => (float[] y) { y = test.own.Broken(x) }"
        for use in (broken, ox.jit(broken), lambda x: ox.export(broken, x), lambda _: inferred(text)):
            with pytest.raises(KeyError, match=r"test\.own\.Broken.*no such layout"):
                use(X)


@pytest.mark.parametrize(
    ("rule", "body", "kind", "message"),
    [
        (lambda x: (np.float64, x.shape), lambda x: -x, TypeError, r"gives float32\(4, 3\).*says float64"),
        (lambda x: (x.dtype, (4, 4)), lambda x: -x, ValueError, r"says float32\(4, 4\)"),
        (lambda x: [x, x], lambda x: -x, TypeError, "gives 1 outputs"),
        (lambda x: x.shape, lambda x: -x, TypeError, r"must return \(dtype, shape\)"),
        (lambda x: (x.dtype, (-1,)), lambda x: -x, ValueError, "cannot be -1"),
        (lambda x: x, lambda x: None, TypeError, "must return an array"),
        (lambda x: x, lambda x: np.negative(x, out=x), ox.TracingError, "writes into an input"),
    ],
)
def test_a_rule_or_a_body_that_is_wrong(rule, body, kind, message):
    with ox.custom_op("test.own", "Wrong", infer=rule)(body) as wrong, pytest.raises(kind, match=message):
        wrong(X.copy())


def test_bad_definitions(tmp_path):
    (tmp_path / "text.so").write_text("no library")
    for arguments, kind in [
        ({"domain": "", "name": "Relu"}, TypeError),
        ({"infer": 3}, TypeError),
        ({"version": 0}, ValueError),
        ({"library": tmp_path / "absent.so", "infer": lambda x: x}, FileNotFoundError),
        ({"library": tmp_path / "text.so", "infer": lambda x: x}, ValueError),
        ({"domain": "ai.onnx.ml", "name": "Scaler", "infer": lambda x: x}, ValueError),
    ]:
        with pytest.raises(kind):
            ox.custom_op(**{"domain": "test.own", "name": "Bad"} | arguments)(lambda x: x)


def test_pickles():
    local = ox.custom_op("test.own", "Local", infer=lambda x: x)(lambda x: -x)
    with pickle.loads(pickle.dumps(local)) as copy:
        assert_same(copy(X), -X)


def test_the_interpreter_exits_cleanly():
    code = """if True:
        import numpy as np, onnx, onnx_array as ox
        double = ox.custom_op("test.own", "Double", infer=lambda x: x)(lambda x: x + x)
        onnx.shape_inference.infer_shapes(ox.export(double, np.ones(3)))
    """
    result = subprocess.run(
        [sys.executable, "-X", "faulthandler", "-c", code], capture_output=True, text=True
    )
    assert (result.returncode, result.stderr) == (0, "")


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    if not shutil.which("cc"):
        pytest.skip("there is no C compiler")
    path = tmp_path_factory.mktemp("library") / "repeat.so"
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-o", path, Path(__file__).with_name("repeat_library.c")], check=True
    )
    return path


def test_a_kernel_from_a_library(library):
    @ox.custom_op(
        "test.library", "Repeat", infer=lambda x: (x.dtype, (2 * math.prod(x.shape),)), library=library
    )
    def repeat(x, factor: float): ...

    def steps(x):
        return np.exp(repeat(x - 1, 2)) + 1

    with repeat:
        expected = np.exp(np.tile(2 * (X - 1).ravel(), 2)) + 1
        model = assert_on_every_path(steps, X, expected=expected, specs=[ROWS], library=library)
    assert not model.functions and shapes(model.graph.output) == [["6*n"]]
    assert_on_every_path(
        ox.load_model(model, libraries=library), X, expected=expected, specs=[ROWS], library=library
    )
    with pytest.raises(ValueError, match="Repeat"):
        ox.load_model(model)(X)


@pytest.mark.parametrize("shape", [(12,), (24, 1), ()])
def test_a_rule_that_is_wrong_about_a_kernel_fails_loudly(library, shape):
    define = ox.custom_op("test.library", "Repeat", infer=lambda x: (x.dtype, shape), library=library)
    with define(lambda x, factor=1.0: None) as repeat:
        for use in (repeat, lambda x: ox.export(repeat, x)):
            with pytest.raises(ValueError, match=r"output 0 of test\.library\.Repeat"):
                use(X)
