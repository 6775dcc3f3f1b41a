"""The devices other than the CPU. `.ci/run` gives the WebGPU provider a software driver."""

import functools

import numpy as np
import onnxruntime as ort
import pytest

import onnx_array as ox
from support.cuda import any_cuda
from support.versions import has


@functools.cache
def _obstacle():
    try:
        import onnxruntime_ep_webgpu as plugin
    except ImportError:
        return "onnxruntime-ep-webgpu is not installed"
    if not has("onnxruntime", "1.24.4"):
        return "onnxruntime-ep-webgpu needs onnxruntime 1.24.4"
    ort.register_execution_provider_library("webgpu", plugin.get_library_path())
    if plugin.get_ep_name() not in {device.ep_name for device in ort.get_ep_devices()}:
        return "onnxruntime finds no WebGPU adapter; .ci/run sets one up"
    try:
        on("webgpu", 1.0)
    except RuntimeError as error:
        return f"the WebGPU adapter does not start; .ci/run sets one up: {error}"
    return None


def webgpu():
    if obstacle := _obstacle():
        pytest.skip(obstacle)
    return "webgpu"


@pytest.fixture(params=["cpu", "webgpu", "cuda"])
def device(request, monkeypatch):
    return chosen(request.param, monkeypatch)


def chosen(name, monkeypatch):
    return webgpu() if name == "webgpu" else any_cuda(monkeypatch) if name == "cuda" else name


def on(device, array):
    return ox.asarray(np.array(array), device=device)
