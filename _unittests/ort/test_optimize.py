"""`ort_optimized_model` and `optimize`."""

import concurrent.futures

import numpy as np
import onnx
import onnx.parser
import pytest
from support.paths import assert_same, run_model

import onnx_array as ox

RANDOM = np.random.default_rng(0)
W1, W2, X = (RANDOM.normal(size=shape).astype("f4") for shape in [(16, 64), (64, 32), (5, 16)])
BATCH = ox.Spec(("n", 16), "f4")
HALF, SINGLE = onnx.TensorProto.FLOAT16, onnx.TensorProto.FLOAT


def network(x):
    return np.sin(np.maximum(x @ W1 + 1, 0) @ W2 / 16)


def parsed(text):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 21]> {text}')


def operators(model):
    return [node.op_type for node in model.graph.node]


def error_of(model):
    return float({entry.key: entry.value for entry in model.metadata_props}["onnx_array.largest_error"])


def test_levels():
    model = parsed("g (float[2,2] x) => (float[2,2] y) { a = Identity(x) b = Gemm(a, a) y = Relu(b) }")
    before = model.SerializeToString()
    assert operators(ox.ort_optimized_model(model, "ORT_DISABLE_ALL")) == ["Identity", "Gemm", "Relu"]
    assert operators(ox.ort_optimized_model(model, "ORT_ENABLE_BASIC")) == ["Gemm", "Relu"]
    assert operators(ox.ort_optimized_model(model)) == ["FusedGemm"]
    assert model.SerializeToString() == before


@pytest.mark.parametrize("function", [ox.ort_optimized_model, ox.optimize])
def test_bad_input(function, tmp_path):
    model = ox.export(network, BATCH)
    with pytest.raises(ValueError, match=r"ORT_DISABLE_ALL.*ORT_ENABLE_ALL"):
        function(model, "fast")
    with pytest.raises(TypeError, match="ModelProto, a path"):
        function(network)
    with pytest.raises(FileNotFoundError):
        function(tmp_path / "absent.onnx")
    for content in (b"", b"plain text", model.SerializeToString()[:500]):
        (tmp_path / "bad.onnx").write_bytes(content)
        with pytest.raises(ValueError, match=r"bad\.onnx is not an ONNX model"):
            function(tmp_path / "bad.onnx")
    with pytest.raises(ValueError, match="onnxruntime cannot load"):
        function(parsed("g (float x) => (float y) { y = Unheard(x) }"))


@pytest.mark.parametrize("level", ["ORT_DISABLE_ALL", "ORT_ENABLE_ALL"])
def test_a_file_with_external_data(tmp_path, level):
    ox.export(network, BATCH, path=tmp_path / "m.onnx", external_data=True)
    assert_same(run_model(ox.ort_optimized_model(tmp_path / "m.onnx", level), X), network(X), 64, scaled=True)
    with pytest.raises(ValueError, match="pass the model's path"):
        ox.ort_optimized_model(onnx.load(tmp_path / "m.onnx", load_external_data=False))


def test_concurrent_calls_keep_their_own_models():
    models = [ox.export(lambda x, k=k: x + np.full(1000, k + 0.5), np.zeros(1000)) for k in range(8)]
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        results = list(pool.map(ox.ort_optimized_model, models))
    assert [run_model(model, np.zeros(1000))[0][0] for model in results] == [k + 0.5 for k in range(8)]


def test_optimize_gives_standard_onnx_and_keeps_metadata(tmp_path):
    model = ox.optimize(ox.export(network, BATCH, metadata={"a": "b"}), path=tmp_path / "m.onnx", inputs=[X])
    onnx.checker.check_model(model, full_check=True)
    assert [opset.domain for opset in model.opset_import] == [""]
    assert onnx.load(tmp_path / "m.onnx") == model and model.metadata_props[0].value == "b"
    assert error_of(model) == 0


def test_optimize_leaves_out_the_passes_that_change_answers():
    model = parsed(
        "g (double[1] x) => (double[1] y) <double c = {1e-300}> { a = Neg(x) b = Add(a, c) y = Neg(b) }"
    )
    assert error_of(ox.optimize(model, "ORT_ENABLE_ALL", inputs={"x": np.zeros(1)})) == 0


@pytest.mark.parametrize("level", ["ORT_DISABLE_ALL", "ORT_ENABLE_BASIC", "ORT_ENABLE_ALL"])
@pytest.mark.parametrize("keep_io_types", [True, False])
def test_float16(level, keep_io_types):
    model = ox.export(network, BATCH)
    half = ox.optimize(model, level, float16=True, keep_io_types=keep_io_types, inputs={"x": X})
    onnx.checker.check_model(half, full_check=True)
    (got,) = run_model(half, X if keep_io_types else X.astype("f2"))
    assert got.dtype == ("f4" if keep_io_types else "f2")
    assert 0 < error_of(half) < 0.01 and np.abs(got - network(X)).max() < 0.01
    if level != "ORT_ENABLE_ALL":  # whose fused operators stay in float32
        assert half.ByteSize() < 0.65 * model.ByteSize()


def test_chosen_operators_stay_in_float32():
    model = parsed("g (float[2] x) => (float[2] y) { a = Neg(x) b = Exp(a) c = Log(b) y = Neg(c) }")
    half = ox.optimize(model, float16=True, keep_float32=["Exp", "Log"], inputs=[np.float32([-20, -30])])
    types = {value.name: value.type.tensor_type.elem_type for value in half.graph.value_info}
    assert [types[node.input[0]] for node in half.graph.node if node.op_type in ("Neg", "Exp", "Log")] == [
        HALF, SINGLE, SINGLE, HALF
    ]  # fmt: skip
    assert error_of(half) == 0  # exp(20) would overflow float16
    with pytest.raises(ValueError, match="'Expo'"):
        ox.optimize(model, float16=True, keep_float32=["Expo"])


def _scanned(x):
    return ox.scan(lambda total, row: (total / 2 + row * x[0], total), ox.zeros(16, dtype="f4"), x)[1]


def _normalised(x):
    weights = np.exp(x - x.max(1, keepdims=True))
    return weights / weights.sum(1, keepdims=True), (x - x.mean(0)) / x.std(0), np.tanh(x).max(), np.sort(x)


def _branching(x):
    return np.sin(ox.cond(x.sum() > 0, lambda: np.maximum(x @ W1, 0), lambda: (x + 1) @ W1) @ W2 / 64)


@pytest.mark.parametrize("function", [_scanned, _normalised, _branching])
def test_float16_of_exported_programs(function):
    half = ox.optimize(ox.export(function, BATCH), float16=True, inputs=[X])
    onnx.checker.check_model(half, full_check=True)
    assert 0 < error_of(half) < 0.02


def test_a_failure_leaves_the_file(tmp_path):
    model = ox.export(network, BATCH, path=tmp_path / "m.onnx")
    with pytest.raises(ValueError, match="fails on these inputs"):
        ox.optimize(tmp_path / "m.onnx", float16=True, path=tmp_path / "m.onnx", inputs=[X[:, :3]])
    assert onnx.load(tmp_path / "m.onnx") == model and len(list(tmp_path.iterdir())) == 1


def test_a_level_by_its_short_name():
    model = ox.export(network, BATCH)
    assert ox.optimize(model, "basic") == ox.optimize(model, "ORT_ENABLE_BASIC")
