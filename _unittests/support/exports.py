"""Exported models, held against the function that they came from."""

import warnings

import onnx

import onnx_array as ox
from onnx_array.reading.protos import graphs_in
from support.paths import assert_same, copies, run_model


def export_like(function, *args, named=(), **options):
    """Export for arrays like `args`. The axes in `named` get a name, which equal lengths share."""
    shapes = ([f"n{size}" if axis in named else size for axis, size in enumerate(a.shape)] for a in args)
    model = ox.export(function, *(ox.Spec(shape, a.dtype) for shape, a in zip(shapes, args)), **options)
    onnx.checker.check_model(model, full_check=True)
    return model


def hold_export(function, *args, named=(), ulps=0, scaled=False, **options):
    """Require NumPy's results of the exported function, and return the types of all its nodes."""
    model = export_like(function, *args, named=named, **options)
    with warnings.catch_warnings(action="ignore"):
        assert_same(run_model(model, *args), function(*copies(args)), ulps, scaled)
    return [node.op_type for graph in graphs_in(model.graph) for node in graph.node]
