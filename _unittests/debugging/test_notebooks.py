"""The tour runs in a real kernel, followed by a few cells of our own."""

import os
import re
from pathlib import Path

import nbclient
import nbformat
import pytest

import onnx_array

TOUR = Path(__file__).parents[2] / "_doc" / "examples" / "tour.ipynb"
MORE = {
    "define": "def helper(v):\n    return v * 2\n\nf = ox.jit(lambda v: helper(v) + 1)\nint(f(np.int8(3)))",
    "redefine the helper": "def helper(v):\n    return v * 3\n\nint(f(np.int8(3)))",
    "redefine the function": "@ox.jit\ndef f(v):\n    return helper(v) - 1\n\nint(f(np.int8(3)))",
    "look up": "@ox.jit\ndef look_up(v, i):\n    return v[i]",
    "fail when run": "look_up(np.ones(3), np.array([9]))",
    "pickle the error": "import pickle, sys\nstr(pickle.loads(pickle.dumps(sys.last_value)))",
    "fail verbosely": "%xmode Verbose\nlook_up(np.ones(3), np.array([9]))",
}


@pytest.fixture(scope="module")
def cells(tmp_path_factory):
    notebook = nbformat.read(TOUR, 4)
    for name, source in MORE.items():
        tags = ["raises-exception"] * name.startswith("fail")
        notebook.cells.append(nbformat.v4.new_code_cell(source, metadata={"tags": tags}))
    folder = tmp_path_factory.mktemp("tour")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IPYTHONDIR", str(tmp_path_factory.mktemp("ipython")))
        patch.setenv("PYTHONPATH", str(Path(onnx_array.__file__).parents[1]), prepend=os.pathsep)
        nbclient.NotebookClient(notebook, timeout=300, resources={"metadata": {"path": folder}}).execute()
    assert not list(folder.iterdir())
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def cell_with(cells, text):
    return next(cell for cell in cells if text in cell.source)


def shown(cell):
    output = cell.outputs[-1]
    return output.get("text") or output.get("evalue") or output.data["text/plain"]


def test_the_tour_is_stored_without_outputs():
    notebook = nbformat.read(TOUR, 4)
    nbformat.validate(notebook)
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)


def test_the_tour_ends_well_and_prints_no_warning(cells):
    assert shown(cell_with(cells, "np.allclose")) == "True"
    assert not [output for cell in cells for output in cell.outputs if output.get("name") == "stderr"]


def test_displays_need_no_network_and_leave_the_colours_to_the_theme(cells):
    pages = [x.data["text/html"] for cell in cells for x in cell.outputs if "text/html" in x.get("data", {})]
    assert len(pages) >= 7
    for page in pages:
        assert not re.search(r"<script|<link|@import|url\((?!#)|(src|href)=\"http", page)
        assert not re.search(r"[\";]\s*color:\s*(#|rgb|black|white)", page)


def test_sources_name_cells(cells):
    helper = cell_with(cells, "np.maximum").execution_count
    for call in ("layer.explain()", "ox.plot", "ox.to_text", "ox.profile"):
        output = cell_with(cells, call).outputs[-1]
        assert f"Cell In[{helper}], line 2" in (output.get("text") or output.data["text/html"]), call
    entropy = cell_with(cells, "def entropy").execution_count
    assert f"/ total` at Cell In[{entropy}], line 4" in shown(cell_with(cells, "first_nan"))


def test_redefinitions_take_effect(cells):
    results = [shown(cell_with(cells, MORE[name])) for name in list(MORE)[:3]]
    assert results == ["7", "10", "8"]


def test_errors_name_the_cells_line(cells):
    limit = cell_with(cells, "def limit")
    assert shown(limit).endswith(f"(at Cell In[{limit.execution_count}], line 3)")
    where = f"(at Cell In[{cell_with(cells, 'def look_up').execution_count}], line 3)"
    assert where in shown(cell_with(cells, MORE["fail when run"]))
    assert where in shown(cell_with(cells, "pickle.loads"))


def test_tracebacks_have_our_frames_only_on_request(cells):
    usual, verbose = ("".join(cell_with(cells, x).outputs[-1].traceback) for x in ("def limit", "%xmode"))
    assert "function.py" not in usual and "line 3" in usual
    assert "function.py" in verbose
