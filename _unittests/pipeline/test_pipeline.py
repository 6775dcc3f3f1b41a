import json
import pickle

import numpy as np
import onnx
import pytest
from support.second_device import webgpu

import onnx_array as ox

W = np.random.default_rng(0).normal(size=(4, 4)).astype(np.float32)
X = np.ones((2, 4), np.float32)


def encode(x):
    return np.tanh(x @ W)


def denoise(latent, noise_level, context):
    return latent - noise_level * (latent - context)


def decode(latent):
    return latent @ W.T, latent.sum(axis=1)


def generate(encoder, step, decoder, x):
    context, latent = encoder(x), np.zeros_like(x)
    for noise_level in (0.9, 0.5, 0.1):
        latent = step(latent, noise_level, context)
    return np.asarray(decoder(latent)[0])


def assert_generates(pipe, x=X):
    expected = generate(encode, denoise, decode, np.asarray(x))
    np.testing.assert_allclose(generate(*pipe.parts.values(), x), expected, rtol=1e-4)


@pytest.fixture
def pipe():
    encoder = ox.export(encode, ox.Spec(("n", 4), np.float32))
    pipe = ox.Pipeline(encoder=encoder, step=ox.jit(denoise, donate_argnames="latent"), decoder=decode)
    assert_generates(pipe)
    return pipe


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_io_binding_is_set_for_all_parts_or_one(pipe):
    assert (list(pipe), pipe.device, pipe.use_io_binding) == (["encoder", "step", "decoder"], "cpu", False)
    pipe.use_io_binding = True
    assert [part.use_io_binding for part in pipe.parts.values()] == [True] * 3
    pipe.step.use_io_binding = False
    assert (pipe.use_io_binding, pipe["encoder"].use_io_binding) == (None, True)
    assert_generates(pipe)
    assert_generates(pickle.loads(pickle.dumps(pipe)))


def test_parts_on_different_devices(pipe, tmp_path):
    assert pipe.to(webgpu()) is pipe
    assert (pipe.device, pipe.use_io_binding) == ("webgpu", True)
    assert_generates(pipe, ox.asarray(X))
    pipe.step.to("cpu")
    assert pipe.device is None
    assert pipe.step(ox.zeros((2, 4), "f4"), 0.5, pipe.encoder(ox.asarray(X))).device == "cpu"
    assert_generates(pipe, ox.asarray(X))
    pipe.save(tmp_path)
    assert repr(ox.Pipeline.load(tmp_path)) == "<Pipeline: encoder on webgpu, step on cpu, decoder on webgpu>"
    assert ox.Pipeline.load(tmp_path, device="cpu").device == "cpu"


def test_a_saved_pipeline_runs_at_other_sizes_and_numbers(pipe, tmp_path):
    pipe.step.use_io_binding = True
    pipe.save(tmp_path / "new" / "pipe")
    loaded = ox.Pipeline.load(tmp_path / "new" / "pipe")
    assert loaded.step.input_names == ["latent", "noise_level", "context"]
    assert (loaded.step.use_io_binding, loaded.encoder.use_io_binding) == (True, False)
    assert_generates(loaded, np.linspace(0, 1, 20, dtype=np.float32).reshape(5, 4))
    latent = np.zeros_like(X)
    loaded.step.use_io_binding = False
    assert np.shares_memory(loaded.step(latent, 0.5, X), latent)


def test_version_1_of_the_format_loads(tmp_path):
    text = '<ir_version: 10, opset_import: ["": 21]> g (float[n] x) => (float[n] y) { y = Neg(x) }'
    onnx.save(onnx.parser.parse_model(text), tmp_path / "negate.onnx")
    (tmp_path / "manifest.json").write_text(
        """{"format": "onnx_array.pipeline", "version": 1, "parts": {"negate": {"file": "negate.onnx",
        "providers": ["CPUExecutionProvider"], "provider_options": {"CPUExecutionProvider": {}},
        "session_options": {"intra_op_num_threads": 1, "optimized_model_filepath": "written.onnx"},
        "use_io_binding": true, "donate_argnames": ["x"]}}}""",
        encoding="utf-8-sig",
        newline="\r\n",
    )
    part = ox.Pipeline.load(tmp_path).negate
    assert (part.use_io_binding, part.session_options) == (True, {"intra_op_num_threads": 1})
    assert part(np.ones(1, np.float32)) == -1


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda manifest: manifest.update(version=2), "version 2"),
        (lambda manifest: manifest.pop("format"), "not the manifest"),
        (lambda manifest: manifest.update(parts=[]), "no parts"),
        (lambda manifest: manifest["parts"]["step"].update(file="../step.onnx"), "in that folder"),
        (lambda manifest: manifest["parts"]["step"].update(providers=3), "providers"),
    ],
)
def test_a_bad_manifest_is_neither_read_nor_replaced(pipe, tmp_path, damage, message):
    pipe.save(tmp_path)
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    damage(manifest)
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    before = files_in(tmp_path)
    for use in (ox.Pipeline.load, pipe.save):
        with pytest.raises(ValueError, match=rf"{message}.*test_pipeline\.py"):
            use(tmp_path)
    assert files_in(tmp_path) == before


def test_saving_again_replaces_all_or_nothing(pipe, tmp_path, monkeypatch):
    (tmp_path / "step.onnx").write_text("the user's own")
    pipe.save(tmp_path)
    before = files_in(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr("json.dumps", lambda *args, **kwargs: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            pipe.save(tmp_path)
    assert files_in(tmp_path) == before
    pipe.save(tmp_path)
    assert len(files_in(tmp_path)) == len(before)
    assert (tmp_path / "step.onnx").read_text() == "the user's own"
    assert_generates(ox.Pipeline.load(tmp_path))


def in_place(x, t):
    x += t


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (in_place, "writes into"),
        (lambda x, t: x * 1j, "complex"),
        (lambda x, t: x if t > 0.5 else -x, "value of a Python number"),
    ],
)
def test_a_function_that_no_model_can_stand_for_is_not_saved(function, message, tmp_path):
    pipe = ox.Pipeline(part=function)
    with pytest.raises(ValueError, match="call it once"):
        pipe.save(tmp_path)
    pipe.part(X.copy(), 0.7)
    with pytest.raises(ValueError, match=message):
        pipe.save(tmp_path)
    assert not files_in(tmp_path)


def test_a_saved_function_checks_what_it_asked_of_an_int(tmp_path):
    pipe = ox.Pipeline(part=lambda x, t: x + 2 * t if t > 3 else x)
    pipe.part(X, 5)
    pipe.save(tmp_path)
    part = ox.Pipeline.load(tmp_path).part
    np.testing.assert_array_equal(part(X, 9), X + 18)
    with pytest.raises(ValueError, match="t >= 4"):
        part(X, 2)


def test_a_trace_goes_stale_with_the_parts():
    factor = 2
    pipe = ox.Pipeline(scale=lambda x: x * factor)
    whole = ox.jit(lambda x: pipe["scale"](x).max())
    assert whole(X) == 2
    factor = 3
    assert whole(X) == 3
    pipe.scale = np.negative
    assert whole(X) == -1


def test_bad_parts(pipe, tmp_path):
    with pytest.raises(ValueError, match="'save' cannot name a part"):
        ox.Pipeline(save=encode)
    with pytest.raises(TypeError, match="'step' must be a model"):
        pipe.step = 3
    with pytest.raises(AttributeError, match="encoder, step, decoder"):
        _ = pipe.unet
    with pytest.raises(FileNotFoundError, match="holds no pipeline"):
        ox.Pipeline.load(tmp_path)


def test_a_part_that_draws_from_a_generator_is_not_saved(tmp_path):
    pipeline = ox.Pipeline(noisy=lambda x, rng: x + rng.normal(size=3))
    pipeline.noisy(np.ones(3), np.random.default_rng(0))
    with pytest.raises(ValueError, match="'noisy' draws random numbers"):
        pipeline.save(tmp_path)
