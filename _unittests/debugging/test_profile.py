import json
import tempfile
import xml.etree.ElementTree as ElementTree

import numpy as np
import onnx
import onnx.parser
import pytest
from support.minilm import minilm_path

import onnx_array as ox
from onnx_array.debugging import events

X = np.linspace(0, 1, 256 * 256).reshape(256, 256)
NESTED = """
<ir_version: 10, opset_import: ["": 21]>
nested (float[3] x, int64 n, bool go) => (float[3] y) {
  y = Loop(n, go, x) <body = step (int64 i, bool c, float[3] s) => (bool c, float[3] t) {
    t = If(c) <then_branch = a () => (float[3] u) { u = Sin(s) },
               else_branch = b () => (float[3] v) { v = Cos(s) }>
  }>
}"""
NESTED_INPUTS = np.ones(3, "f4"), np.array(7), np.array(True)


def layer(x):
    h = x @ x
    e = np.exp(-h)
    return (e + 1).sum(axis=0)


def line(offset):
    return f"test_profile.py:{layer.__code__.co_firstlineno + offset}"


def chain(*names):
    nodes = [onnx.helper.make_node("Sin", [f"v{i}"], [f"v{i + 1}"], name) for i, name in enumerate(names)]
    x, y = (onnx.helper.make_tensor_value_info(f"v{i}", 1, [3]) for i in (0, len(names)))
    graph = onnx.helper.make_graph(nodes, "chain", [x], [y])
    return onnx.helper.make_model(graph, ir_version=10, opset_imports=[onnx.helper.make_opsetid("", 21)])


@pytest.fixture(scope="module")
def profile():
    return ox.profile(layer, X, repeat=3)


def test_each_view_adds_up_to_the_same(profile):
    assert profile.runs == 3 and profile.node_seconds > 0
    for rows in (profile.by_node, profile.by_operator, profile.by_line):
        assert sum(row.seconds for row in rows) == pytest.approx(profile.node_seconds)
        assert sum(row.share for row in rows) == pytest.approx(1)
        assert [row.seconds for row in rows] == sorted((row.seconds for row in rows), reverse=True)


def test_a_fused_node_names_all_its_lines(profile):
    assert {row.name for row in profile.by_operator} == {"Fused"}
    lines = {row.name: row for row in profile.by_line}
    assert lines[line(1)].code == "h = x @ x"
    assert "exp" in lines[f"{line(2)}-{line(3).partition(':')[2]}"].computes
    assert "Error" not in profile.table()


def test_without_fusion_each_line_stands_alone():
    with ox.config(fusion=False):
        assert {row.name for row in ox.profile(layer, X, repeat=1).by_line} == {line(1), line(2), line(3)}


def test_the_live_session_is_profiled_and_kept():
    f = ox.jit(layer)
    f(X)
    ox.profile(f, x=X, repeat=1)
    assert f.cache_info().misses == 1


def test_bodies_are_counted_once():
    profile = ox.profile(onnx.parser.parse_model(NESTED), *NESTED_INPUTS, repeat=1)
    assert {row.name: row.calls for row in profile.by_operator} == {"Loop": 1, "If": 7, "Sin": 7}
    (loop,) = (x for x in profile.chrome_trace()["traceEvents"] if x["args"].get("op_name") == "Loop")
    assert profile.node_seconds == pytest.approx(loop["dur"] / 1e6)
    assert profile.node_seconds <= profile.seconds


def test_nodes_of_two_graphs_may_share_a_name():
    model = onnx.parser.parse_model(NESTED)
    loop = model.graph.node[0]
    loop.name = loop.attribute[0].g.node[0].name = "twin"
    rows = ox.profile(model, *NESTED_INPUTS, repeat=1).by_node
    assert {row.name: row.op_type for row in rows} == {"twin": "Loop", "twin_2": "If", "u": "Sin"}


def test_lines_inside_a_models_functions():
    with ox.custom_op("test.profile", "Layer")(layer) as operator:
        model = ox.export(lambda x: operator(x), X)
    assert model.functions
    assert line(1) in {row.name for row in ox.profile(model, X, repeat=1).by_line}


def test_a_run_that_the_profiler_cut_short_is_not_counted():
    node = {
        "cat": "Node",
        "name": "a_kernel_time",
        "ts": 1,
        "dur": 2,
        "args": {"op_name": "Sin", "provider": ""},
    }
    end = {"cat": "Session", "name": "model_run", "ts": 0, "dur": 5}
    assert [len(run.events) for run in events._runs(iter([node, node, end, node]))] == [2]


def test_arguments_stay_as_they_are():
    def double(x):
        x *= 2

    x = np.ones(5)
    ox.profile(double, x)
    ox.profile(ox.jit(lambda x: x + 1, donate_argnames="x"), x)
    assert (x == 1).all()


def test_no_file_is_left(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    ox.profile(layer, X, repeat=1)
    with pytest.raises(IndexError, match=r"test_profile\.py"):
        ox.profile(lambda x, i: x[i], X, np.array([999]))
    assert not list(tmp_path.iterdir())


def test_names_that_are_empty_repeated_or_odd():
    names = ["", "v1", 'a"b\\c', "<script>&", "行\n\x1b[0m"]
    model = chain(*names)
    before = model.SerializeToString()
    profile = ox.profile(model, np.ones(3, "f4"), repeat=1)
    assert {row.name for row in profile.by_node} == {"v1_2", *names[1:]}
    assert model.SerializeToString() == before
    assert "<script>" not in profile._repr_html_() and "\x1b" not in str(profile)
    assert "<script>&" in ElementTree.fromstring(profile.chart("node").svg).itertext()


def test_table_and_chart(profile, tmp_path):
    header, row, footer = profile.table(top=1).splitlines()
    assert header.split()[:4] == ["node", "time", "share", "calls"]
    assert row.startswith(profile.by_node[0].name) and f"{len(profile.by_node) - 1} more" in footer
    profile.chart("line").save(tmp_path / "time.svg")
    bars = [int(x.get("width")) for x in ElementTree.parse(tmp_path / "time.svg").findall("{*}rect")]
    slow, fast, *_ = profile.by_line
    assert bars[1] == pytest.approx(bars[0] * fast.seconds / slow.seconds, abs=1)


def test_chrome_trace(profile, tmp_path):
    profile.save_trace(tmp_path / "trace.json")
    trace = json.loads((tmp_path / "trace.json").read_text())
    assert trace == profile.chrome_trace()
    products = [x for x in trace["traceEvents"] if x["args"].get("source") == line(1)]
    assert [(x["ph"], x["args"]["op_name"]) for x in products] == [("X", "Fused")] * 3


def test_a_path_with_external_weights(tmp_path):
    onnx.save(ox.export(lambda x: x @ X, X), tmp_path / "m.onnx", save_as_external_data=True)
    assert ox.profile(tmp_path / "m.onnx", {"x": X}, repeat=1).by_operator[0].name in ("MatMul", "Gemm")
    with pytest.raises(ValueError, match="pass the model's path"):
        ox.profile(onnx.load(tmp_path / "m.onnx", load_external_data=False), X)


def test_minilm():
    ids = np.arange(16).reshape(2, 8)
    profile = ox.profile(minilm_path(), ids, attention_mask=ids**0, token_type_ids=0 * ids, repeat=1)
    calls = {row.name: row.calls for row in profile.by_operator}
    assert calls["Softmax"] == 6 and calls["MatMul"] + calls.get("FusedMatMul", 0) == 48
    assert "/encoder/layer.0/output/dense/MatMul" in profile.table(top=None)


@pytest.mark.parametrize(
    "call, kind, message",
    [
        (lambda p: ox.profile(X), TypeError, "expected a function"),
        (lambda p: ox.profile(layer, X, repeat=0), ValueError, "repeat must be"),
        (lambda p: ox.profile("missing.onnx"), FileNotFoundError, "missing.onnx"),
        (lambda p: ox.profile(chain("a")), TypeError, "'v0'"),
        (lambda p: ox.profile(chain("a"), np.ones(3)), TypeError, "float32"),
        (lambda p: ox.jit(lambda x: ox.profile(layer, x))(X), ox.TracingError, "from outside"),
        (lambda p: p.table("file"), ValueError, "by must be"),
        (lambda p: p.chart(top=0), ValueError, "top must be"),
        (lambda p: p.chart().save("time.jpg"), ValueError, "end in .svg"),
        (lambda p: p.save_trace("no/such/trace.json"), FileNotFoundError, "folder"),
    ],
)
def test_bad_input(profile, call, kind, message):
    with pytest.raises(kind, match=message):
        call(profile)
