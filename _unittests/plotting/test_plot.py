import sys
import xml.etree.ElementTree as ET

import numpy as np
import pytest
from onnx import helper
from support.graphs import HOSTILE_NAMES, chain, model_of_nodes, named_all_over, texts_in, value

import onnx_array as ox
from onnx_array.plotting import render


@pytest.mark.parametrize(
    ("name", "start"), [("g.svg", b"<?xml"), ("g.PNG", b"\x89PNG"), ("g.pdf", b"%PDF"), ("g.dot", b"digraph")]
)
def test_the_suffix_picks_the_format(name, start, tmp_path):
    ox.plot(chain(2), tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start) and len(list(tmp_path.iterdir())) == 1


def test_a_picture_can_stay_in_memory():
    assert bytes(ox.plot(chain(2), format="png")).startswith(b"\x89PNG")


@pytest.mark.parametrize("name", HOSTILE_NAMES)
def test_names_stay_text_in_a_notebook(name):
    page = ox.plot(named_all_over(name))._repr_html_()
    assert texts_in(page).count(name) == 6
    tags = {element.tag.rpartition("}")[2] for element in ET.fromstring(page).iter()}
    assert tags <= {"div", "svg", "g", "title", "polygon", "path", "ellipse", "text"}


def test_a_notebook_gets_the_colours_of_its_theme():
    picture = ox.plot(chain(2))
    assert 'fill="white"' in picture._repr_svg_()
    assert 'fill="white"' not in picture._repr_html_() and 'stroke="currentColor"' in picture._repr_html_()


def test_a_large_graph_is_collapsed_by_its_names():
    model = chain(3000, lambda at: f"/block.{at // 1000}/layer.{at // 10}/Neg_{at}")
    picture = ox.plot(model)
    assert picture.is_collapsed and {"/block.2", "1,000 nodes"} <= set(texts_in(picture.svg))
    assert texts_in(ox.plot(model, scope="layer.1").svg).count("Neg") == 10


def test_a_large_graph_is_collapsed_by_its_lines():
    model = chain(300)
    for at, node in enumerate(model.graph.node):
        node.doc_string = f"f.py:{at // 100}"
    assert texts_in(ox.plot(model).svg).count("100 nodes") == 3
    assert ox.plot(model, scope="f.py:1").dot.count("Neg") == 100


def test_a_large_body_is_collapsed_into_its_node():
    body = chain(300).graph
    del body.input[:]
    model = model_of_nodes([helper.make_node("Run", [], ["y"], body=body)], [value("v0")], [value("y")])
    picture = ox.plot(model)
    assert "body: 300 nodes" in texts_in(picture.svg) and picture.dot.count("->") == 2


def test_what_cannot_be_collapsed_is_refused_with_a_way_on():
    with pytest.raises(ValueError, match=r"10,000 nodes .* around='v5001'"):
        ox.plot(chain(10_000))
    assert texts_in(ox.plot(chain(10_000), around="v5001").svg).count("Neg") == 5
    assert not ox.plot(chain(300), max_nodes=None).is_collapsed
    names = [f"x{at}" for at in range(5000)]
    wide = model_of_nodes([helper.make_node("Sum", names, ["y"])], list(map(value, names)), [value("y")])
    with pytest.raises(ValueError, match="5,000 edges"):
        ox.plot(wide)


def test_long_edges_give_way_to_names():
    nodes = [helper.make_node("Add", [f"v{at}", f"v{min(at, 1)}"], [f"v{at + 1}"]) for at in range(200)]
    texts = texts_in(ox.plot(model_of_nodes(nodes, [value("v0")], [value("v200")])).svg)
    assert texts.count("Add") == 200 and texts.count("v1") > 150


def test_a_failure_leaves_the_earlier_file(tmp_path, monkeypatch):
    path = tmp_path / "g.svg"
    path.write_text("earlier")
    monkeypatch.setattr(render, "_SECONDS_FOR_A_LAYOUT", 0.001)
    with pytest.raises(ValueError, match="too tangled"):
        ox.plot(chain(2), path)
    assert path.read_text() == "earlier" and list(tmp_path.iterdir()) == [path]


def test_bad_destinations_are_refused(tmp_path):
    with pytest.raises(ValueError, match="the formats are svg, png, pdf"):
        ox.plot(chain(1), tmp_path / "model.onnx")
    with pytest.raises(TypeError, match=r"call f\(x\), then"):
        ox.plot(ox.jit(np.exp), np.ones(2))
    with pytest.raises(FileNotFoundError, match="folder does not exist"):
        ox.plot(chain(1), tmp_path / "no" / "g.svg")


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    with pytest.raises(ImportError, match=r"onnx-array\[plot\]"):
        ox.plot(chain(1))
    assert ox.plot(chain(1), format="dot").dot.startswith("digraph")


def test_scalars_stand_inside_their_nodes():
    weight = np.float32([1, 2, 3])
    picture = ox.plot(ox.export(lambda x: np.clip(1 - x[1:] * weight, 0, 6), ox.Spec((4, 3), "f4")))
    assert {"Sub(1.0, \N{MIDDLE DOT})", "weight"} <= set(texts_in(picture.svg))
    assert (
        "min=0.0  max=6.0" in picture.dot
        and "ends=[end]" in picture.dot
        and picture.dot.count("shape=note") == 1
    )


def test_a_check_is_one_box_with_its_whole_message():
    name = "a_size_with_a_name_that_takes_up_most_of_a_line"
    specs = ox.Spec((name,), "f4", {name: (2, None)}), ox.Spec((name,), "f4")
    texts = texts_in(ox.plot(ox.export(lambda x, y: x + y, *specs)).svg)
    assert texts.count("check, or ValueError") == 2 and {
        "Gather",
        "Where",
        "Slice",
        "Reshape",
        "Shape",
    }.isdisjoint(texts)
    assert f"axis 0 of y must have the size {name}, as axis 0 of x has".replace(" ", "") in "".join(
        texts
    ).replace(" ", "")


@pytest.mark.parametrize("name", HOSTILE_NAMES[:3])
def test_a_difference_is_drawn_with_its_names_as_text(name, tmp_path):
    changes = ox.diff_graphs(chain(2), named_all_over(name))
    changes.save(tmp_path / "changes.svg")
    assert name.split()[0] in "".join(texts_in((tmp_path / "changes.svg").read_text(encoding="utf-8")))
