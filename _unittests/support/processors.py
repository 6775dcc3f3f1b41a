"""Generating code as for an older processor, whose vectors are narrower and which lacks masked loads."""

from onnx_array.loops import target

_OLDER = {"avx2": ("haswell", "+avx2,+fma,+f16c"), "baseline": ("generic", "")}
PROCESSORS = ("host", *_OLDER)


def compile_for(processor):
    """Call this before the process compiles its first loop."""
    if processor != "host":
        target.processor = lambda: _OLDER[processor]
