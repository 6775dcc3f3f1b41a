"""import-linter keeps the layers apart; this looks inside them."""

import graphlib

import grimp


def test_no_modules_import_each_other():
    graph = grimp.build_graph("onnx_array", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(graph.modules) > 100
