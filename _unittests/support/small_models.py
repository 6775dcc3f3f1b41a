"""Models written as ONNX text, and the ways in which an inlined one can be run."""

import numpy as np
import onnx
import onnxruntime as ort

import onnx_array as ox


def parsed(text, opset=21, **domains):
    imports = {"": opset} | {name.replace("_", "."): version for name, version in domains.items()}
    listed = ", ".join(f'"{name}": {version}' for name, version in imports.items())
    return onnx.parser.parse_model(
        f"<ir_version: {max(10, 11 * (opset > 22), 12 * (opset > 23))}, opset_import: [{listed}]>\n{text}"
    )


def loaded(text, opset=21, **domains):
    return ox.load_model(parsed(text, opset, **domains))


def run(model, *inputs, library=None):
    """Run a model in onnxruntime, with nothing of ours in between."""
    options = ort.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    if library:
        options.register_custom_ops_library(str(library))
    session = ort.InferenceSession(model.SerializeToString(), options)
    return session.run(None, {x.name: value for x, value in zip(session.get_inputs(), inputs)})


def open_specs(inputs):
    return [ox.Spec([None] * x.ndim, x.dtype) for x in inputs]


def assert_same(got, expected):
    if isinstance(expected, list | tuple):
        assert len(got) == len(expected)
        for pair in zip(got, expected):
            assert_same(*pair)
    elif isinstance(expected, np.ndarray | np.generic) and expected.dtype.kind == "f":
        tolerance = 8 * np.finfo(expected.dtype).eps
        np.testing.assert_allclose(got, expected, tolerance, tolerance, strict=True)
    else:
        np.testing.assert_array_equal(got, expected, strict=True)


def assert_on_every_path(function, *inputs, expected=None, specs=None, library=None):
    """Hold the plain call, jit and export against `expected`, or the plain call. Return the export."""

    def listed(results):
        return [np.asarray(y) for y in (results if isinstance(results, tuple | list) else [results])]

    plain = listed(function(*inputs))
    expected = plain if expected is None else listed(expected)
    assert_same(plain, expected)
    for dynamic in (False, True):
        assert_same(listed(ox.jit(function, dynamic=dynamic)(*inputs)), expected)
    for arguments in (inputs, specs or open_specs(inputs)):
        model = ox.export(function, *arguments)
        onnx.checker.check_model(model, full_check=True)
        assert_same(run(model, *inputs, library=library), expected)
    return model


def operators(model):
    return [node.op_type for node in model.graph.node]


def shapes(values):
    return [[dim.dim_param or dim.dim_value for dim in x.type.tensor_type.shape.dim] for x in values]


def floats(*shape, dtype=np.float32):
    return np.random.default_rng(sum(shape)).standard_normal(shape).astype(dtype)
