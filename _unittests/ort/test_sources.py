import codecs
import gzip

import numpy as np
import onnx
import onnx.parser
import onnx.printer
import pytest
from google.protobuf import json_format, text_format

import onnx_array as ox
from onnx_array.ort.sources import model_of
from onnx_array.runtime import files

MODEL = onnx.parser.parse_model("""
    <ir_version: 10, opset_import: ["" : 21], doc_string: "größe 名前">
    scale (float[n, 2] x) => (float[n, 2] y) <float[2] w = {1.5, 2}> { y = Mul(x, w) }
""")
FORMS = {
    "text": onnx.printer.to_text(MODEL),
    "textproto": "# saved for review\n" + text_format.MessageToString(MODEL, as_utf8=True),
    "json": json_format.MessageToJson(MODEL, preserving_proto_field_name=True, ensure_ascii=False),
    "camel case json": json_format.MessageToJson(MODEL),
}
SAVED = {
    "plain": lambda text: text.encode(),
    "mark and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "blank lines": lambda text: f"\n \n{text}\n\n".encode(),
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "big-endian": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "unmarked UTF-16": lambda text: text.encode("utf-16-le"),
    "UTF-32": lambda text: text.encode("utf-32"),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("form", FORMS)
def test_text_forms_are_read_whatever_the_file_is_called(form, saved, tmp_path):
    path = tmp_path / "model.onnx"
    path.write_bytes(SAVED[saved](FORMS[form]))
    assert model_of(path) == MODEL and files.is_text(path)


def test_a_binary_model_is_read_whatever_the_file_is_called(tmp_path):
    path = tmp_path / "model.json"
    path.write_bytes(MODEL.SerializeToString())
    assert model_of(str(path)) == MODEL and not files.is_text(path)


BAD_FILES = {
    "it is empty": b"",
    "is empty": b" \r\n# nothing\n",
    "cut short": MODEL.SerializeToString()[:60],
    "no graph": b"\x08\x0a",
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n",
    "web page": b"<!DOCTYPE html><html>404</html>",
    "zip archive": b"PK\x03\x04\0\0",
    "gzip": gzip.compress(MODEL.SerializeToString()),
    "as JSON, it has no graph": b'{"hidden_size": 384}',
    "as JSON, .*line 2": b'{"graph":\n',
    'as JSON, .*no field named "nodes"': b'{"graph": {"nodes": []}}',
    "as JSON, it is nested too deeply": b"[" * 100_000,
    "as textproto, 2:": b"ir_version: 10\ngraph { nam: 1 }",
    "as textproto, 1:.* \\.\\.\\. ": b"ir_version: " + b"x" * 10_000,
    "as ONNX text, line 3": FORMS["text"].replace("opset_import:", "opset_import").encode(),
    "line 2 is not UTF-8": 'ir_version: 10\ndoc_string: "größe"'.encode("cp1252"),
}


@pytest.mark.parametrize("reason", BAD_FILES)
def test_a_bad_file_gets_one_line(reason, tmp_path):
    path = tmp_path / "bad.onnx"
    path.write_bytes(BAD_FILES[reason])
    with pytest.raises(ValueError, match=rf"bad\.onnx is not an ONNX model.*{reason}") as caught:
        model_of(path)
    assert "\n" not in str(caught.value) and len(str(caught.value)) < 600


def test_external_weights_are_not_read(tmp_path):
    weight = np.ones((64, 64), "f4")
    ox.export(lambda x: x @ weight, ox.Spec((1, 64), "f4"), path=tmp_path / "m.onnx", external_data=True)
    next(tmp_path.glob("*.data")).unlink()
    assert files.has_external_data(model_of(tmp_path / "m.onnx"))


def test_other_sources():
    jitted = ox.jit(lambda x: -x)
    jitted(np.ones(2))
    assert [node.op_type for node in model_of(jitted).graph.node] == ["Neg"]
    assert model_of(MODEL) is MODEL
    with pytest.raises(TypeError, match=r"not function; wrap it in ox\.jit"):
        model_of(lambda x: x)
    with pytest.raises(FileNotFoundError):
        model_of("missing.onnx")
