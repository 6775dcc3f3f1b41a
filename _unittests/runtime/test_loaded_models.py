"""The session layer under models that we did not make."""

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from onnx import helper, numpy_helper
from support.second_device import device, on, webgpu  # noqa: F401

import onnx_array as ox

RNG = np.random.default_rng(0)
LEVELS = list(ort.GraphOptimizationLevel.__members__)


def parsed(signature, body):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> g {signature} {{ {body} }}')


def square(side=133):
    return RNG.normal(size=(side, side)).astype(np.float32) / side**0.5


UPDATES = {
    "y = Add(x, x)": lambda x: x + x,
    "y = Transpose(x)": lambda x: x.T,
    "y = MatMul(x, x)": lambda x: x @ x,
    "t = Tanh(x) u = Transpose(x) y = Sub(t, u)": lambda x: np.tanh(x) - x.T,
    "y = Identity(x)": lambda x: x,
}


@pytest.mark.parametrize("body", UPDATES)
@pytest.mark.parametrize("side", [2, 64, 133])
def test_donation_and_out_never_corrupt_a_kernel(body, side, device):  # noqa: F811
    proto = parsed("(float[n, n] x) => (float[n, n] y)", body)
    step = ox.load_model(proto, device=device, use_io_binding=True, donate_argnames="x")
    expected = square(side)
    state = on(device, expected)
    for index in range(4):
        state = step(state, out=state) if index == 3 else step(state)
        expected = UPDATES[body](expected)
        assert state.device == device
        np.testing.assert_allclose(state.numpy(), expected, rtol=1e-3, atol=1e-4)


def test_a_donated_array_takes_the_next_result():
    step = ox.load_model(parsed("(float[n, n] x) => (float[n, n] y)", "y = Neg(x)"), donate_argnames="x")
    first = square()
    second = step(first)
    assert not np.shares_memory(second, first)
    assert np.shares_memory(step(second), first)


@pytest.mark.parametrize("level", LEVELS)
def test_nonzero_then_gather_nd_at_changing_sizes(level, device):  # noqa: F811
    proto = parsed("(float[a, b] x) => (float[k] y)", "i = NonZero(x) j = Transpose(i) y = GatherND(x, j)")
    options = {"graph_optimization_level": level}
    model = ox.load_model(proto, device=device, use_io_binding=True, session_options=options)
    for shape in [(3, 4), (5, 6), (5, 6), (3, 4)]:
        x = RNG.integers(0, 3, shape).astype(np.float32)
        np.testing.assert_array_equal(model(on(device, x)).numpy(), x[x != 0], strict=True)


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("length", [32, 300_000])
def test_constant_nodes_over_127_bytes(level, length):
    values = np.arange(length, dtype=np.float32)
    proto = parsed("(float[n] x) => (float[n] y, float[n] c)", "y = Add(x, c)")
    proto.graph.node.insert(0, helper.make_node("Constant", [], ["c"], value=numpy_helper.from_array(values)))
    model = ox.load_model(proto, session_options={"graph_optimization_level": level})
    optimised = ox.ort_optimized_model(proto, level)
    for function in (
        model,
        ox.jit(lambda x: model(x)),
        *map(ox.load_model, (optimised, model.get_optimized_onnx())),
    ):
        for function.use_io_binding in (False, True, True):
            y, constant = function(values)
            np.testing.assert_array_equal([y, constant], [2 * values, values])
            constant[...] = -1


def test_an_input_that_is_an_output_is_copied(device):  # noqa: F811
    proto = parsed("(float[n, n] x) => (float[n, n] x, float[n, n] y)", "y = Neg(x)")
    model, x = ox.load_model(proto, device=device, use_io_binding=True), square()
    for _ in range(2):
        out = np.zeros_like(x), np.zeros_like(x)
        model(x, out=out)
        np.testing.assert_array_equal(out, [x, -x])
        assert not np.shares_memory(model(x)[0], x)
    given = on(device, x)
    same, _ = model(given)
    model(on(device, -x), out=(given, None))
    np.testing.assert_array_equal(same.numpy(), x)


def test_results_outlive_later_calls_and_the_model(device):  # noqa: F811
    model = ox.load_model(parsed("(float[n] x) => (float[n] y)", "y = Neg(x)")).to(device)
    model.use_io_binding = True
    results = [model(on(device, np.full(50_000, k, np.float32))) for k in range(4)]
    del model
    assert [set(y.numpy()) for y in results] == [{-k} for k in range(4)]


def test_a_model_really_runs_on_the_device():
    model = ox.load_model(parsed("(float[n, n] x) => (float[n, n] y)", "y = MatMul(x, x)"), device=webgpu())
    assert (model.device, model.dtype, model.use_io_binding) == ("webgpu", np.float32, True)
    assert model._latest_session().inference_session.get_providers() == model.providers
    x = square()
    inlined = ox.jit(lambda x: model(x + 1).sum(axis=0), device="webgpu")
    np.testing.assert_allclose(inlined(x), ((x + 1) @ (x + 1)).sum(axis=0), rtol=1e-4)
