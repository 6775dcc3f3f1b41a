import doctest
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from support.graphs import chain, named_all_over, parse

import onnx_array as ox
from onnx_array.__main__ import main
from onnx_array.cli import console

MANUAL = Path(__file__).parents[2] / "_doc"
COMMANDS = ["show", "plot", "optimize", "diff", "run", "profile", "export"]
MODEL = parse("g (float[n, 2] x, int64[n] k) => (y) { a = Identity(x) y = Gather<axis = 1>(a, k) }")
CODE = """
def scale(x, y=None, *, by=2):
    return x * by if y is None else x * by + y

def broken(x):
    return {}["key"]
"""


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """Run a command in a folder with m.onnx and code_under_test.py; give its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(console, "_SECONDS_OF_SILENCE", 600)
    onnx.save(MODEL, "m.onnx")
    Path("code_under_test.py").write_text(CODE)

    def run(line):
        try:
            status = main(shlex.split(line))
        except SystemExit as exit:
            status = exit.code
        return status, *capfd.readouterr()

    yield run
    for name in ("code_under_test", "scoring"):
        sys.modules.pop(name, None)


def files_here():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.is_file()}


def test_the_manual(run):
    shutil.copy(MANUAL / "examples" / "scoring.py", ".")
    page = (MANUAL / "command_line.rst").read_text(encoding="utf-8")
    examples = re.findall(r"^    \$ onnx-array (.*)\n((?:    (?!\$).*\n)*)", page, re.MULTILINE)
    assert {line.split()[0] for line, _ in examples} == set(COMMANDS)
    for line, wanted in examples:
        status, output, errors = run(line)
        flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        assert status == 0 and doctest.OutputChecker().check_output(wanted, output, flags), output + errors
    assert all(
        Path(f"{name}.png").read_bytes().startswith(b"\x89PNG") for name in ("model", "time", "changes")
    )
    assert np.load("results.npz")["probabilities"].shape == (1, 10)
    assert (
        json.loads(Path("trace.json").read_text())["traceEvents"]
        and "Cast" in Path("changes.html").read_text()
    )


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples(command, run):
    status, output, _ = run(f"{command} --help")
    assert status == 0 and f"  onnx-array {command} " in output and command in run("")[1]


@pytest.mark.parametrize("command", ["show", "plot -o out.svg", "optimize -o out.svg", "diff", "profile"])
@pytest.mark.parametrize("file", ["missing.onnx", "cut.onnx", "code_under_test.py", "folder"])
def test_a_bad_file_gets_one_line_and_changes_nothing(command, file, run):
    Path("cut.onnx").write_bytes(MODEL.SerializeToString()[:50])
    Path("out.svg").write_text("earlier")
    Path("folder").mkdir()
    before = files_here()
    status, output, errors = run(f"{command} {file}")
    assert (status, output, files_here()) == (2, "", before)
    assert re.fullmatch(rf"onnx-array: error: {file}[^\n]+\n", errors) and "(at " not in errors


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("show", "required: model"),
        ("show m.onnx --around Gathr", "did you mean 'Gather'"),
        ("plot m.onnx -o m.jpg", "the formats are"),
        ("plot m.onnx -o no/m.svg", "folder does not exist"),
        ("plot m.onnx --max-nodes 1", "--around 'y' or --scope"),
        ("plot m.onnx -o m.onnx --format svg", "is the input"),
        ("optimize m.onnx -o ./m.onnx", "is the input"),
        ("optimize m.onnx --level most", "none of none, basic"),
        ("diff m.onnx --html m.onnx", "is an input"),
        ("diff m.onnx m.onnx --level all", "two are given"),
        ("profile m.onnx --trace m.onnx", "is an input"),
        ("profile m.onnx --size batch=2", "with one of n"),
        ("profile m.onnx --size n=-2", "whole number"),
        ("profile m.onnx --size n=2 --shape x=3,2", r"n=2, so its shape cannot be \[3, 2\]"),
        ("profile m.onnx --size n=1000000000000000", "Unable to allocate"),
        ("profile m.onnx -i x=m.onnx", "not a .npy"),
        ("export code_under_test", "expected module:function"),
        ("export nowhere:f", "No module named"),
        ("export nowhere.py:f", r"nowhere\.py: (No such file|.*(not found|cannot find))"),
        ("export code_under_test:scal", "it defines scale, broken"),
        ("export code_under_test:scale", "missing a required argument: 'x'"),
        ("export code_under_test:scale real[2]", "not a dtype"),
        ("export code_under_test:scale f32[2] by=f32[]", "keyword-only"),
        ("export code_under_test:scale f32[2] -o code_under_test.py", "is the input"),
        ("export code_under_test:broken f32[2]", r"KeyError: 'key' \(at .*code_under_test.py:6\)"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(line, message, run):
    before = files_here()
    status, _, errors = run(line)
    assert (status, errors.count("\n"), files_here()) == (2, 1, before) and re.search(message, errors), errors


def test_a_file_at_the_default_name_is_kept_unless_forced(run):
    Path("m.svg").write_text("earlier")
    assert run("plot m.onnx")[0] == 2 and Path("m.svg").read_text() == "earlier"
    assert run("plot m.onnx --force --quiet") == (0, "", "") and "Gather" in Path("m.svg").read_text()


@pytest.mark.parametrize("suffix", ["onnxtxt", "textproto", "json"])
def test_every_command_reads_text_saved_on_windows(suffix, run):
    assert run(f"optimize m.onnx m.{suffix} --level none")[0] == 0
    path = Path(f"m.{suffix}")
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    for command in ("show", "plot --format dot -o -", "diff -U 9", "profile"):
        status, output, errors = run(f"{command} {path}")
        assert status == 0 and "Gather" in output, errors
    assert "removed: 1 Identity" in run(f"optimize {path}")[1]


def test_diff_tells_by_its_status_if_asked(run):
    onnx.save(chain(1), "other.onnx")
    lines = "m.onnx other.onnx", "m.onnx --exit-code other.onnx", "m.onnx m.onnx --exit-code"
    assert [run(f"diff {line}")[0] for line in lines] == [0, 1, 0]


def test_given_inputs_set_the_sizes_of_the_others(run):
    np.save("x.npy", np.ones((5, 2), "f4"))
    np.savez("all.npz", x=np.ones((5, 2), "f4"), k=np.full(5, 7))
    assert run("profile m.onnx -i x=x.npy")[1].startswith("1 input made up: k: int64[5]\n")
    assert run("profile m.onnx --shape k=4")[1].startswith(
        "2 inputs made up: x: float32[4, 2], k: int64[4]\n"
    )
    status, _, errors = run("profile m.onnx -i all.npz")
    assert status == 2 and "7" in errors and errors.count("\n") == 1


def test_export_takes_types_examples_and_literals(run):
    np.save("y.npy", np.ones(2, "f4"))
    assert run("export code_under_test.py:scale y=y.npy -i 'x:float32[n, 2]' by=3 --output-name z")[0] == 0
    feed = {"x": np.ones((1, 2), "f4"), "y": np.array([1, 2], "f4")}
    assert onnxruntime.InferenceSession("scale.onnx").run(["z"], feed)[0].tolist() == [[4, 5]]


def test_long_work_shows_progress(capfd, monkeypatch):
    monkeypatch.setattr(console, "_SECONDS_OF_SILENCE", 0)
    seen, deadline = "", time.monotonic() + 60
    with console.progress("waiting"):
        while not seen and time.monotonic() < deadline:
            time.sleep(0.05)
            seen += capfd.readouterr().err
    assert seen.startswith("waiting... ")


def test_a_console_without_unicode_and_a_reader_that_leaves(tmp_path):
    model = named_all_over("名前")
    model.graph.node.extend(chain(5000).graph.node)
    onnx.save(model, tmp_path / "m.onnx")
    command = [sys.executable, "-m", "onnx_array", "show", tmp_path / "m.onnx"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=environment
    ) as process:
        assert process.stdout.readline() and b"input \\u540d\\u524d" in process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_run_prints_and_saves_the_outputs(run):
    np.save("x.npy", np.float32([[1, 2], [3, 4]]))
    status, output, _ = run("run m.onnx -i x=x.npy -i 'k=[1, 0]' -o y.npy")
    assert status == 0 and output == "y: float32[2, 2]\n  [[2. 1.]\n   [4. 3.]]\n"
    assert np.load("y.npy").tolist() == [[2, 1], [4, 3]]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("-o y.txt", "must end in .npz or .npy"),
        ("-o x.npy -i x=x.npy", "is an input"),
        ("-i 'k=[0.5]'", "would be rounded"),
        ("-i 'x=[[1, 2], [3]]'", "no array of float32"),
        ("-i 'k=[7]' -o y.npy", "out of data bounds"),
    ],
)
def test_run_refuses_and_changes_no_file(options, words, run):
    np.save("x.npy", np.ones((1, 2), np.float32))
    before = files_here()
    status, _, errors = run(f"run m.onnx {options}")
    assert status == 2 and words in errors and files_here() == before


@pytest.mark.parametrize("command", ["profile", "run"])
def test_made_up_sizes_respect_the_bounds(command, run):
    def framed(x, y, z):
        return np.lib.stride_tricks.sliding_window_view(x, 400)[::160], y[1:], z.reshape(-1, 6)

    specs = ox.Spec(("n",), "f4"), ox.Spec(("m",), "f4", {"m": (5, 9)}), ox.Spec(("k",), "f4")
    ox.export(framed, *specs, path="framed.onnx")
    status, output, errors = run(f"{command} framed.onnx")
    assert status == 0 and "x: float32[400], y: float32[5], z: float32[6]" in output, errors
