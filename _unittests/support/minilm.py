"""Xenova/all-MiniLM-L6-v2 from Hugging Face: a real model, of opset 11 and 637 nodes."""

import functools

from huggingface_hub import hf_hub_download

REPOSITORY = "Xenova/all-MiniLM-L6-v2"


@functools.cache
def minilm_path():
    return hf_hub_download(REPOSITORY, "onnx/model.onnx")


@functools.cache
def tokenizer_path():
    return hf_hub_download(REPOSITORY, "tokenizer.json")
