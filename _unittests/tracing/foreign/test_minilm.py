"""A real model, followed by pooling, normalisation and a search that are written in NumPy."""

import numpy as np
import onnx
import pytest
from support.minilm import minilm_path, tokenizer_path
from support.small_models import operators, run, shapes
from tokenizers import Padding, Tokenizer

import onnx_array as ox

DOCUMENTS = ["The cat sleeps on the sofa.", "Interest rates rose again.", "Bake the bread for an hour."]
QUERIES = ["a recipe for a loaf", "Why is my kitten always so tired in the afternoon?", "inflation"]


def tokens(texts):
    tokenizer = Tokenizer.from_file(tokenizer_path())
    tokenizer.padding = Padding()
    encodings = tokenizer.compile().encode_batch(texts)
    return np.int64([x.ids for x in encodings]), np.int64([x.attention_mask for x in encodings])


def embed(encoder, ids, mask):
    hidden, weights = encoder(ids, mask, np.zeros_like(ids)), mask[..., None].astype(np.float32)
    pooled = (hidden * weights).sum(1) / weights.sum(1)
    return pooled / np.linalg.norm(pooled, axis=1, keepdims=True)


@pytest.mark.parametrize("shape", [(2, 8), ("batch", "length")])
def test_onnxruntime_fuses_it_as_it_does_the_original(shape):
    """Once it knows enough about sizes, it makes SkipLayerNormalization nodes, which are slow on a CPU."""
    spec = ox.Spec(shape, np.int64)
    exported = ox.export(embed, ox.load_model(minilm_path()), spec, spec)
    assert operators(ox.ort_optimized_model(exported)).count("LayerNormalization") == 13


def test_one_file_and_one_session_match_the_separate_steps(tmp_path):
    original, loaded = onnx.load(minilm_path()), ox.load_model(minilm_path())

    def separately(*inputs):
        return run(original, *inputs)[0]

    index = embed(separately, *tokens(DOCUMENTS))

    def search(encoder, ids, mask):
        scores = embed(encoder, ids, mask) @ index.T
        best = np.argsort(-scores, axis=1)[:, :2]
        return best, np.take_along_axis(scores, best, axis=1)

    spec = ox.Spec(("batch", "length"), np.int64)
    ox.export(search, loaded, spec, spec, path=tmp_path / "search.onnx")
    assert [file.name for file in tmp_path.iterdir()] == ["search.onnx"]
    onnx.checker.check_model(tmp_path / "search.onnx", full_check=True)
    whole, jitted = onnx.load(tmp_path / "search.onnx"), ox.jit(search, dynamic=True)
    assert shapes(whole.graph.output) == [["batch", 2]] * 2

    for queries, first in ((QUERIES, [2, 0, 1]), (QUERIES[:1], [2])):
        best, scores = search(separately, *(inputs := tokens(queries)))
        assert best[:, 0].tolist() == first
        for got in (run(whole, *inputs), jitted(loaded, *inputs), search(loaded, *inputs)):
            np.testing.assert_array_equal(got[0], best)
            np.testing.assert_allclose(got[1], scores, atol=1e-5)
    with pytest.raises(
        TypeError, match=r"expects int64\[batch_size, sequence_length\].*'input_ids', not int32"
    ):
        loaded(*[inputs[0].astype(np.int32)] * 3)
