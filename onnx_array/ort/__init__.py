"""Helpers for onnxruntime."""
