"""ONNX's four file forms. The content tells them apart, as the names of files are not reliable."""

from __future__ import annotations

import codecs
import json
import re

import onnx
import onnx.parser
from google.protobuf import json_format, text_format
from google.protobuf.message import DecodeError

HEAD_BYTES = 64
"""How much of a file `is_text` needs."""

_LONGEST_REASON = 200
_MARKS = {  # UTF-32 first, as its mark starts with UTF-16's
    codecs.BOM_UTF32_LE: "utf-32", codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16", codecs.BOM_UTF8: "utf-8",
}  # fmt: skip
_UNMARKED = {
    rb"(?:[\t-~]\0){2}": "utf-16-le",
    rb"(?:\0[\t-~]){2}": "utf-16-be",
    rb"[^\0-\x08\x0e-\x1f]+\Z": "utf-8",
}
_MISTAKEN_FOR_MODELS = {
    rb"\Z": "it is empty",
    rb"version https://git-lfs": "it is a Git LFS pointer; run `git lfs pull` to get the model",
    rb"(?i)\s*<(!doctype|html|\?xml)": "it is a web page or XML",
    rb"PK\x03\x04": "it is a zip archive, such as a PyTorch checkpoint",
    rb"\x1f\x8b": "it is compressed with gzip",
    rb"(?s)....ORTM": "it is in onnxruntime's own .ort format",
}
_COMMENTS = re.compile(r"(?:\s|#[^\n]*)*+")
_FIRST_FIELD = re.compile(r"\w+\s*[:{<]")


def is_text(head: bytes) -> bool:
    return _encoding(head[:HEAD_BYTES]) is not None


def parsed(content: bytes) -> onnx.ModelProto:
    """Return the model in a file's `content`, or raise ValueError with the reason, on one line."""
    head = content[:HEAD_BYTES]
    for pattern, reason in _MISTAKEN_FOR_MODELS.items():
        if re.match(pattern, head) and not head.startswith(b"\x08"):  # the first byte of a binary model
            raise ValueError(reason)
    encoding = _encoding(head)
    model = _from_binary(content) if encoding is None else _from_text(_decoded(content, encoding))
    if not model.HasField("graph"):
        raise ValueError("it has no graph")
    return model


def _encoding(head: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    return next((encoding for pattern, encoding in _UNMARKED.items() if re.match(pattern, head)), None)


def _decoded(content: bytes, encoding: str) -> str:
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content[: error.start].decode(encoding, "replace").count("\n") + 1
        raise ValueError(f"line {line} is not {encoding.upper()}; save the file as UTF-8") from None
    return text.lstrip("\ufeff").rstrip("\0\x1a").replace("\r\n", "\n").replace("\r", "\n")


def _from_binary(content: bytes) -> onnx.ModelProto:
    try:
        return onnx.ModelProto.FromString(content)
    except DecodeError:
        raise ValueError("it is cut short, or is not protobuf") from None


def _from_text(text: str) -> onnx.ModelProto:
    comments = _COMMENTS.match(text)
    start = comments.end() if comments else 0
    if start == len(text):
        raise ValueError("it is empty")
    if text[start] in "{[":
        form, parse = "JSON", _from_json
    elif _FIRST_FIELD.match(text, start):
        form, parse = "textproto", _from_textproto
    else:
        form, parse = "ONNX text", _from_onnx_text
    try:
        return parse(text)
    except RecursionError:
        raise ValueError(f"as {form}, it is nested too deeply") from None
    except (json_format.Error, text_format.Error, DecodeError, ValueError, RuntimeError, IndexError) as error:
        reason = " ".join(str(error).partition("Available Fields")[0].split())
        if len(reason) > _LONGEST_REASON:  # parsers quote the line, which may hold a whole tensor
            reason = f"{reason[: _LONGEST_REASON // 2]} ... {reason[-_LONGEST_REASON // 2 :]}"
        raise ValueError(f"as {form}, {reason}") from None


def _from_json(text: str) -> onnx.ModelProto:
    fields = json.loads(text)
    if not isinstance(fields, dict) or "graph" not in fields:
        raise ValueError("it has no graph")
    return json_format.ParseDict(fields, onnx.ModelProto())


def _from_textproto(text: str) -> onnx.ModelProto:
    return text_format.Parse(text, onnx.ModelProto())


def _from_onnx_text(text: str) -> onnx.ModelProto:
    try:
        return onnx.parser.parse_model(text)
    except onnx.parser.ParseError as error:
        report = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
        place = re.search(r"line: (\d+) column: (\d+)", report)
        reason = report.strip().rpartition("\n")[2]
        raise ValueError(f"line {place[1]}, column {place[2]}: {reason}" if place else reason) from None
