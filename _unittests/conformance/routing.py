"""Sends each call that a test of the suite makes through `jit`, or through an exported model.

The suite's helpers, which draw the examples and compare the results, stay eager: a bug in one mode then
cannot cancel itself out.
"""

import collections
import functools
import sys
from pathlib import Path

import numpy as np
import onnxruntime as ort

import onnx_array as ox
from onnx_array.functions.machinery.eager import map_tensors
from onnx_array.tracing.arguments import static_key

calls = collections.Counter()

# These take or return something that is not an array, and compute nothing.
_UNROUTED = {
    "__array_namespace_info__", "asarray", "broadcast_shapes", "can_cast", "finfo", "from_dlpack", "iinfo",
    "isdtype", "result_type",
}  # fmt: skip
_BINARY = "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift".split()
_READING = ["abs", "neg", "pos", "invert", "eq", "ne", "lt", "le", "gt", "ge", *_BINARY]
_READING += [f"r{name}" for name in _BINARY]


class _Slot:
    """The place of an array among a call's arguments."""

    def __init__(self, index):
        self.index = index


def _call_of(function, template):
    """Return `function` as one of its arrays alone, with the other arguments built in."""

    def call(*arrays):
        args, keywords = map_tensors(lambda slot: arrays[slot.index], template, _Slot)
        return function(*args, **dict(keywords))

    return call


@functools.cache
def _jitted(function):
    return ox.jit(lambda *args, **kwargs: function(*args, **kwargs))


def through_jit(function, args, kwargs):
    """One jitted function serves all examples, so sizes and numbers start exact and then turn symbolic."""
    return map_tensors(ox.asarray, _jitted(function)(*args, **kwargs), (np.ndarray, np.generic))


class _Model:
    def __init__(self, function, specs):
        log = []  # an export undoes any other write

        def traced(*arrays):
            result = function(*arrays)
            log.append(map_tensors(lambda tensor: tensor.dtype, result, ox.Tensor))
            return result

        model = ox.export(traced, *specs)
        self._dtypes = log[-1]
        assert [opset.domain for opset in model.opset_import] == [""]
        options = ort.SessionOptions()
        options.log_severity_level = 4
        self._session = ort.InferenceSession(model.SerializeToString(), options)
        self._names = [value.name for value in model.graph.input]

    def _run(self, feeds):
        """A model's check fails in a node named after NumPy's exception, which some tests expect."""
        try:
            return self._session.run(None, feeds)
        except Exception as error:
            for kind in (ValueError, IndexError):
                if f"Name:'{kind.__name__}: " in str(error):
                    raise kind(str(error)) from error
            raise

    def __call__(self, arrays):
        feeds = [np.stack([a.real, a.imag], -1) if a.dtype.kind == "c" else a for a in arrays]
        results = iter(self._run(dict(zip(self._names, feeds, strict=True))))

        def next_result(dtype):
            result = next(results)
            return ox.asarray(result.view(dtype)[..., 0] if dtype.kind == "c" else result)

        return map_tensors(next_result, self._dtypes, np.dtype)


_MODELS_KEPT = 32  # each session has its own threads
_models = {}


def through_export(function, args, kwargs):
    """Every size is a symbol of its own but 1, as only a fixed 1 broadcasts."""
    arrays = []

    def slot(tensor):
        arrays.append(tensor.numpy())
        return _Slot(len(arrays) - 1)

    template = map_tensors(slot, [args, list(kwargs.items())], ox.Tensor)
    specs = tuple(ox.Spec([1 if size == 1 else None for size in a.shape], a.dtype) for a in arrays)
    key = function, specs, static_key(map_tensors(lambda _: _Slot, template, _Slot))
    if key not in _models:
        if len(_models) == _MODELS_KEPT:
            del _models[next(iter(_models))]
        _models[key] = _Model(_call_of(function, template), specs)
    return _models[key](arrays)


ROUTES = {"jit": through_jit, "export": through_export}


def _routed(function, name, route, callers=("test_", "<string>")):
    """Route the calls from files whose names start as in `callers`. The suite applies operators with eval."""

    @functools.wraps(function, updated=())
    def routed(*args, **kwargs):
        if not Path(sys._getframe(1).f_code.co_filename).name.startswith(callers):
            return function(*args, **kwargs)
        calls[name] += 1
        return route(function, args, kwargs)

    return routed


@functools.cache
def _on_a_copy(method):
    def written(x, *args):
        x = x.copy()
        method(x, *args)
        return x

    return written


def _writing(route):
    """A model cannot write into its input, so it returns the new value, to be copied back."""

    def write(method, args, kwargs):
        target = args[0]
        if target._is_scalar:
            return route(method, args, kwargs)
        target.numpy()[...] = route(_on_a_copy(method), args, kwargs).numpy()
        return target

    return write


def install(route):
    from array_api_tests import _array_module, stubs

    namespaces = [(ox, functions) for functions in stubs.category_to_funcs.values()]
    namespaces += [(getattr(ox, name), functions) for name, functions in stubs.extension_to_funcs.items()]
    for module, functions in namespaces:
        for name in {function.__name__ for function in functions} - _UNROUTED:
            setattr(module, name, _routed(getattr(module, name), f"{module.__name__}.{name}", route))
            if module is ox:  # the suite has taken its own copy of the main namespace
                setattr(_array_module, name, getattr(ox, name))

    def route_operator(name, route, **keywords):
        name = f"__{name}__"
        setattr(ox.EagerTensor, name, _routed(getattr(ox.Tensor, name), name, route, **keywords))

    writing = route if route is through_jit else _writing(route)
    for name in _READING:
        route_operator(name, route)
    for name in _BINARY:
        route_operator(f"i{name}", writing)
    # The other files index only to read results, element by element.
    route_operator("getitem", route, callers=("test_array_object",))
    route_operator("setitem", writing, callers=("test_array_object",))
