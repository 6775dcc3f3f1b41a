"""The release of onnxruntime that is installed."""

from __future__ import annotations


def onnxruntime_release() -> tuple[int, int]:
    import onnxruntime

    major, minor = onnxruntime.__version__.split(".")[:2]
    return int(major), int(minor)
