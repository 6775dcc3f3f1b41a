"""Each recipe runs as a script, and its model gives what its function does on other inputs too."""

import runpy
from pathlib import Path

import numpy as np
import onnx
from support.paths import assert_same, model_runner

RECIPES = Path(__file__).parent.parent / "_doc" / "recipes"
RANDOM = np.random.default_rng(0)


def cooked(name, tmp_path, monkeypatch):
    """Return the recipe's names, and a function that runs the model that it wrote."""
    monkeypatch.chdir(tmp_path)
    names = runpy.run_path(str(RECIPES / f"{name}.py"), run_name="__main__")
    return names, model_runner(onnx.load(f"{name}.onnx"))


def test_detector(tmp_path, monkeypatch, capsys):
    names, run = cooked("detector", tmp_path, monkeypatch)
    assert capsys.readouterr().out.startswith("box [64, 32, 160, 128], score 1.00\nbox [320, 240, 416, 336]")
    tall = np.zeros((256, 90, 3), np.uint8)
    tall[96:144, 16:64] = 250
    for photo, count in (tall, 1), (tall[:1, :1], 0):
        boxes, _ = results = run([photo])
        assert len(boxes) == count
        assert_same(results, list(names["detect"](photo).values()), 256)


def test_log_mel(tmp_path, monkeypatch):
    names, run = cooked("log_mel", tmp_path, monkeypatch)
    for length in 400, 1000, 1761:
        wave = RANDOM.normal(size=length).astype("f4")
        assert_same(run([wave]), names["log_mel"](wave)["features"], 256, scaled=True)


def test_decoding(tmp_path, monkeypatch):
    names, run = cooked("decoding", tmp_path, monkeypatch)
    lengths = set()
    for prompt, most in ([5], 0), ([5], 1), ([4, 9, 0], 5), ([1, 2], 200):
        arguments = np.array(prompt), RANDOM.random(most, "f4"), np.float32(2)
        (tokens,) = run(arguments)
        assert_same(tokens, names["generate"](*arguments)["tokens"])
        lengths.add(len(tokens))
    assert 3 < max(lengths) < 202  # the last one stops at its end token
