"""A loaded model, called outside any trace."""

import copy
import inspect
import os
import pickle
import re
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from support.small_models import assert_on_every_path, assert_same, floats, loaded, parsed, run

import onnx_array as ox

TWO = "two (float[n, 3] x, float[3] bias) => (float[n, 3] total, bool[n, 3] is_more) {"
TWO += "total = Add(x, bias) is_more = Greater(x, bias) }"
X, BIAS = floats(2, 3), floats(3)


def dense(rows=600):
    """A model with a large weight, a small one, and one in a branch."""
    model = parsed("""dense (float[n, 500] x, bool flag) => (float[n, m] y) {
        product = MatMul(x, weight)
        y = If(flag) <then_branch = a () => (float[n, m] z) { z = Add(product, inner) },
                      else_branch = b () => (float[n, m] z) { z = Add(product, bias) }>
    }""")
    model.graph.initializer.extend(
        [numpy_helper.from_array(floats(500, rows), "weight"), numpy_helper.from_array(floats(rows), "bias")]
    )
    model.graph.node[1].attribute[0].g.initializer.append(numpy_helper.from_array(-floats(rows), "inner"))
    return model


def saved_apart(folder, **options):
    folder.mkdir(exist_ok=True)
    onnx.save(dense(), folder / "m.onnx", save_as_external_data=True, location="m.data", **options)
    return folder / "m.onnx"


def assert_is_dense(model):
    for flag in (np.array(True), np.array(False)):
        assert_same(model(floats(2, 500), flag), run(dense(), floats(2, 500), flag)[0])


def test_calls_by_position_and_by_name():
    model = loaded(TWO)
    assert (model.input_names, model.output_names) == (["x", "bias"], ["total", "is_more"])
    assert list(inspect.signature(model).parameters) == ["x", "bias"]
    for result in (model(X, BIAS), model(bias=BIAS, x=X), model(X, bias=BIAS), model({"x": X, "bias": BIAS})):
        assert type(result.total) is np.ndarray and result._fields == ("total", "is_more")
        assert_same(result, (X + BIAS, X > BIAS))
    assert_same(pickle.loads(pickle.dumps(result))["is_more"], X > BIAS)


def test_tensors_give_tensors_and_python_numbers_take_the_dtype():
    total, _ = loaded(TWO)(ox.asarray(X), [1, 2, 3.5])
    assert type(total) is ox.EagerTensor
    assert_same(total.numpy(), X + np.float32([1, 2, 3.5]))


def test_arrays_that_onnxruntime_would_misread():
    assert_same(loaded(TWO)(X.astype(">f4"), BIAS[::-1]).total, X + BIAS[::-1])
    count = loaded("g (bool[n] x) => (int64[n] y) { y = Cast<to = 7>(x) }")
    assert count(np.uint8([0, 2]).view(bool)).tolist() == [0, 1]


def test_names_that_are_no_identifiers():
    model = loaded("""g (float[n] "input.1", float[n] self, float[n] out)
        => (float[n] "0", float[n] class, float[n] "a/b") {
        "0" = Sub("input.1", self) class = Neg(out) "a/b" = Abs(out) }""")
    a, b = floats(3), floats(4)[:3]
    result = model(**{"input.1": a, "self": b, "out": a})
    assert result._fields == ("value_0", "class_", "a_b")
    assert_same([result["0"], result.class_, model(input_1=a, self=b, out=a)["a/b"]], [a - b, -a, abs(a)])
    assert_on_every_path(model, a, b, a.copy())


@pytest.mark.parametrize("way", [lambda f: f, ox.jit], ids=["direct", "jit"])
@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (
            lambda m, x: m(x, offset=BIAS),
            TypeError,
            r"no input 'offset'.*x: float32\[n, 3\], bias: float32\[3\]",
        ),
        (lambda m, x: m(x), TypeError, r"nothing was given for 'bias'.*bias: float32\[3\]"),
        (lambda m, x: m(x, BIAS, x), TypeError, "3 inputs were given"),
        (lambda m, x: m(x, x=x), TypeError, "given twice"),
        (lambda m, x: m(x[0], BIAS), ValueError, r"expects float32\[n, 3\].*'x'.*rank must be 2, not 1"),
        (lambda m, x: m(x[:, :2], BIAS), ValueError, r"expects float32\[n, 3\].*not float32\[2, 2\]"),
        (lambda m, x: m(x.astype(float), BIAS), TypeError, r"expects float32\[n, 3\].*not float64"),
        (lambda m, x: m(x, ["a", "b", "c"]), TypeError, r"expects float32\[3\]"),
        (lambda m, x: m(x, object()), TypeError, r"expects float32\[3\]"),
    ],
)
def test_a_wrong_argument_is_reported_with_what_is_expected(way, call, kind, message):
    model = loaded(TWO)
    with pytest.raises(kind, match=f"{message}.*test_loading.py"):
        way(lambda x: call(model, x))(X)


def test_floats_are_not_truncated_for_an_integer_input():
    model = loaded("g (int8[n] x) => (int8[n] y) { y = Neg(x) }")
    with pytest.raises(TypeError, match="expects int8"):
        model([1.5])
    with pytest.raises(OverflowError, match="expects int8"):
        model([300])


def test_an_initializer_that_is_an_input_is_a_default():
    model = loaded("g (float[n] x, float[1] scale = {2}) => (float[n] y) { y = Mul(x, scale) }")
    assert model.input_names == ["x"]
    assert_on_every_path(
        lambda x: (model(x), model(x, scale=x[:1]), model(x, scale=[3])),
        BIAS,
        expected=(BIAS * 2, BIAS * BIAS[0], BIAS * 3),
    )


def test_strings_sequences_maps_and_optionals():
    joined = loaded("g (string[n] a, string[n] b) => (string[n] y) { y = StringConcat(a, b) }")
    assert joined(np.array(["a", "é"]), ["b", "cd"]).tolist() == ["ab", "écd"]
    assert joined(np.array([b"ab", b"cd"]), np.array(["", "x"], "T")).tolist() == ["ab", "cdx"]
    with pytest.raises(TypeError, match=r"expects str\[n\]"):
        joined(np.array([1], object), ["a"])

    longer = loaded("g (seq(float[n]) s, float[n] x) => (seq(float[n]) y) { y = SequenceInsert(s, x) }")
    assert_same(longer([BIAS, ox.asarray(-BIAS)], BIAS), [BIAS, -BIAS, BIAS])

    maps = loaded(
        """g (map(string, float) m) => (seq(map(string, float)) y) {
        v = ai.onnx.ml.DictVectorizer<string_vocabulary = ["a", "b"]>(m)
        y = ai.onnx.ml.ZipMap<classlabels_strings = ["c", "d"]>(v) }""",
        ai_onnx_ml=1,
    )
    assert maps({"b": 2.0}) == [{"c": 0.0, "d": 2.0}]

    has = loaded("g (optional(float[n]) x) => (bool y) { y = OptionalHasElement(x) }")
    assert has(BIAS) and not has(None) and not has()


@pytest.mark.parametrize("name", ["bfloat16", "float8e4m3fn", "float8e5m2", "int4"])
def test_types_that_numpy_has_only_through_ml_dtypes(name):
    element = getattr(onnx.TensorProto, name.upper())
    x = np.float32([1, -2, 3]).astype(helper.tensor_dtype_to_np_dtype(element))
    model = loaded(f"""g ({name}[n] x) => (float[n] wide, {name}[n] y) {{
        wide = Cast<to = 1>(x) t = Neg(wide) y = Cast<to = {element}>(t) }}""")
    wide, y = model(x)
    assert (wide.tolist(), y.dtype, y.astype(float).tolist()) == ([1, -2, 3], x.dtype, [-1, 2, -3])


def test_the_checks_of_an_exported_model_raise_as_numpy_does():
    model = ox.load_model(ox.export(lambda a, b: a + b, ox.Spec(["n"], "f4"), ox.Spec(["m"], "f4")))
    with pytest.raises(ValueError, match="could not be broadcast"):
        model(floats(3), floats(1))
    guarded = ox.jit(lambda a, b, at: model(a[a > 0], b)[at])
    with pytest.raises(ValueError, match="could not be broadcast"):
        guarded(np.float32([1, 2, 3]), floats(1), np.array([0]))
    with pytest.raises(IndexError):
        guarded(np.float32([1, 2, 3]), floats(3), np.array([7]))


def test_a_model_that_onnx_stamped_with_its_newest_versions():
    assert_on_every_path(
        ox.load_model(helper.make_model(parsed(TWO).graph)), X, BIAS, expected=(X + BIAS, X > BIAS)
    )


def test_it_owns_its_copy_of_a_proto():
    proto = dense()
    before = proto.SerializeToString()
    model = ox.load_model(proto)
    assert proto.SerializeToString() == before
    proto.Clear()
    model.get_onnx().graph.ClearField("node")
    assert_is_dense(model)
    assert model.get_onnx() == dense() == ox.load_model(before).get_onnx()


def test_what_it_shows():
    model = loaded('g (float[n, 2] "<b>") => (float[n, 2] y) { y = Neg("<b>") }')
    assert repr(model).startswith("<Model g(<b>: float32[n, 2]) -> (y: float32[n, 2]); opset 21, 1 node")
    assert re.search(r">&lt;b&gt;</td><td[^>]*>float32\[n, 2\]<", model._repr_html_())


def test_files_that_hold_no_model(tmp_path):
    content, path = parsed(TWO).SerializeToString(), tmp_path / "bad.onnx"
    for bad in [*(content[:length] for length in range(len(content))), b"not a model", bytes(range(256))]:
        path.write_bytes(bad)
        with pytest.raises(ValueError, match=r"bad\.onnx (is not an ONNX model|cannot be loaded)"):
            ox.load_model(path)
    with pytest.raises(FileNotFoundError):
        ox.load_model(tmp_path / "absent.onnx")
    with pytest.raises(TypeError, match="a path, a ModelProto"):
        ox.load_model(3)


def test_external_data_is_read_at_once_and_travels_with_the_model(tmp_path):
    model = ox.load_model(saved_apart(tmp_path / "a"))
    for file in (tmp_path / "a").iterdir():
        file.unlink()
    for same in (model, pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert_is_dense(same)
    assert_on_every_path(model, floats(2, 500), np.array(True))
    for external_data in (None, True):
        model.save(tmp_path / "b.onnx", external_data=external_data)
        assert len(list(tmp_path.glob("b.onnx*"))) == 1 + bool(external_data)
        assert_is_dense(ox.load_model(tmp_path / "b.onnx"))


def test_a_pickle_runs_in_another_process(tmp_path):
    payload = pickle.dumps((ox.load_model(saved_apart(tmp_path / "a")), floats(2, 500)))
    (tmp_path / "a").rename(tmp_path / "b")
    code = (
        "import pickle, sys; m, x = pickle.load(sys.stdin.buffer); pickle.dump(m(x, True), sys.stdout.buffer)"
    )
    reply = subprocess.run([sys.executable, "-c", code], input=payload, capture_output=True, check=True)
    assert_same(pickle.loads(reply.stdout), run(dense(), floats(2, 500), np.array(True))[0])


def test_a_cache_that_links_the_model_and_its_data_into_one_folder(tmp_path):
    saved_apart(blobs := tmp_path / "blobs")
    (tmp_path / "snapshot").mkdir()
    for name in ("m.onnx", "m.data"):
        (blobs / name).rename(blobs / f"hash of {name}")
        (tmp_path / "snapshot" / name).symlink_to(f"../blobs/hash of {name}")
    assert_is_dense(ox.load_model(tmp_path / "snapshot" / "m.onnx"))


def _outside(location, size=3):
    tensor = onnx.TensorProto(name="w", dims=[size], data_type=1, data_location=onnx.TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value=location)
    return tensor


def _sparse(tensor):
    return helper.make_sparse_tensor(tensor, numpy_helper.from_array(np.arange(3)), [3])


def _constant(**value):
    return helper.make_node("Constant", [], ["w"], **value)


PLACES = {
    "initializer": lambda m, t: m.graph.initializer.append(t),
    "large initializer": lambda m, t: m.graph.initializer.append(_outside(t.external_data[0].value, 1 << 18)),
    "attribute": lambda m, t: m.graph.node.append(_constant(value=t)),
    "list attribute": lambda m, t: m.graph.node.append(_constant(values=[t])),
    "sparse initializer": lambda m, t: m.graph.sparse_initializer.append(_sparse(t)),
    "sparse attribute": lambda m, t: m.graph.node.append(_constant(sparse_value=_sparse(t))),
    "subgraph": lambda m, t: m.graph.node.add().attribute.add(name="body").g.initializer.append(t),
    "function": lambda m, t: m.functions.add().node.append(_constant(value=t)),
    "function default": lambda m, t: m.functions.add().attribute_proto.append(helper.make_attribute("v", t)),
}


@pytest.mark.parametrize("place", PLACES)
def test_external_data_outside_the_folder_is_refused(place, tmp_path):
    secret, folder = tmp_path / "secret", tmp_path / "model"
    secret.write_bytes(bytes(1 << 20))
    (folder / "sub").mkdir(parents=True)
    (folder / "link").symlink_to(secret)
    (folder / "up").symlink_to(tmp_path)
    for location in ("../secret", "sub/../../secret", str(secret), "link", "up/secret", "..\\secret"):
        model = parsed(TWO)
        PLACES[place](model, _outside(location))
        (folder / "m.onnx").write_bytes(model.SerializeToString())
        with pytest.raises(ValueError, match="outside the model's folder"):
            ox.load_model(folder / "m.onnx")
        with pytest.raises(ValueError, match="pass the model's path"):
            ox.load_model(model)


def test_external_data_that_is_missing_short_or_no_file(tmp_path):
    path, data = saved_apart(tmp_path), tmp_path / "m.data"
    os.truncate(data, data.stat().st_size - 1)
    with pytest.raises(ValueError, match="cut short"):
        ox.load_model(path)
    data.unlink()
    with pytest.raises(ValueError, match=r"m\.data.*cannot be read"):
        ox.load_model(path)
    data.mkdir()
    with pytest.raises(ValueError, match="not a regular file"):
        ox.load_model(path)


def test_no_model_or_operator_can_reach_a_fused_loop():
    jitted = ox.jit(lambda x: np.exp(x) * x + 1)
    jitted(floats(5))
    (fused,) = (node for node in jitted.get_optimized_onnx().graph.node if node.op_type == "Fused")
    body = helper.make_graph([fused], "body", [], [onnx.ValueInfoProto(name=fused.output[0])])
    hiding_places = [
        lambda m: m.graph.node.append(fused),
        lambda m: m.graph.node.append(helper.make_node("If", ["c"], ["z"], then_branch=body)),
        lambda m: m.functions.add().node.append(fused),
        lambda m: m.functions.add().attribute_proto.append(helper.make_attribute("branch", body)),
    ]
    for hide in hiding_places:
        hide(model := parsed(TWO))
        with pytest.raises(ValueError, match="reserved for Fused"):
            ox.load_model(model)
    for way in (lambda f: f, ox.jit):
        with pytest.raises(ValueError, match="no operator 'Fused'"):
            way(lambda x: ox.op("Fused", x, domain=fused.domain, key=1))(floats(5))
        with pytest.raises(ValueError, match="reserved for Fused"):
            way(lambda x: ox.op("If", x[0] > 0, then_branch=body, else_branch=body))(floats(5))
    with pytest.raises(ValueError, match="reserved"):
        ox.custom_op(fused.domain, "Fused")
