"""Model files: external data, atomic writes, and a model of 3 GB."""

import ctypes
import os
import subprocess
import sys
import textwrap

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from support.paths import assert_same, run_model

import onnx_array as ox
from onnx_array.runtime import files

FIRST, SECOND = np.random.default_rng(0).normal(size=(2, 64, 64))
X = np.eye(3, 64)
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")
windows_only = pytest.mark.skipif(os.name != "nt", reason="needs the rules of Windows for files")


def save(path, weight, **options):
    return ox.export(lambda x: x @ weight + weight[0], X, path=path, **options)


def assert_holds(path, weight):
    (got,) = ort.InferenceSession(path).run(None, {"x": X})
    assert_same(got, X @ weight + weight[0])


def in_child(code, *args):
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, args)]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def test_one_file_by_default(tmp_path):
    model = save(str(tmp_path / "m.onnx"), FIRST)
    assert os.listdir(tmp_path) == ["m.onnx"] and onnx.load(tmp_path / "m.onnx") == model


def test_external_data_replaces_the_earlier_data(tmp_path):
    path = tmp_path / "m.onnx"
    for weight in (FIRST, SECOND, SECOND):
        model = save(path, weight, external_data=True)
        assert len(os.listdir(tmp_path)) == 2 and path.stat().st_size < 2000
        assert_holds(path, weight)
        assert_same(run_model(model, X), X @ weight + weight[0])
        onnx.checker.check_model(path, full_check=True)
    save(path, FIRST)
    assert os.listdir(tmp_path) == ["m.onnx"]


def test_exporting_again_while_a_session_has_the_data_open(tmp_path):
    path = tmp_path / "m.onnx"
    save(path, FIRST, external_data=True)
    session, (data,) = ort.InferenceSession(path), tmp_path.glob("*.data")
    before = data.stat()
    save(path, FIRST, external_data=True)
    assert os.path.samestat(data.stat(), before) and len(os.listdir(tmp_path)) == 2
    for weight in SECOND, FIRST:
        save(path, weight, external_data=True)
    assert_same(session.run(None, {"x": X}), X @ FIRST + FIRST[0])
    del session
    assert_holds(path, FIRST)


@windows_only
def test_data_that_cannot_be_deleted_gives_a_warning(tmp_path):
    save(tmp_path / "m.onnx", FIRST, external_data=True)
    with next(tmp_path.glob("*.data")).open("rb"), pytest.warns(RuntimeWarning, match="no longer needed"):
        save(tmp_path / "m.onnx", SECOND, external_data=True)
    assert_holds(tmp_path / "m.onnx", SECOND)


def test_data_that_could_not_be_deleted_goes_with_the_next_export(tmp_path, monkeypatch):
    def refuse(path):
        raise PermissionError

    save(tmp_path / "m.onnx", FIRST, external_data=True)
    with monkeypatch.context() as patch:
        patch.setattr(os, "unlink", refuse)
        save(tmp_path / "m.onnx", SECOND, external_data=True)
    assert len(os.listdir(tmp_path)) == 3
    save(tmp_path / "m.onnx", SECOND)
    assert os.listdir(tmp_path) == ["m.onnx"]


def test_exporting_again_mends_a_damaged_data_file(tmp_path):
    save(tmp_path / "m.onnx", FIRST, external_data=True)
    (data,) = tmp_path.glob("*.data")
    data.write_bytes(bytes(data.stat().st_size))
    save(tmp_path / "m.onnx", FIRST, external_data=True)
    assert_holds(tmp_path / "m.onnx", FIRST)


@windows_only
def test_a_model_that_cannot_be_replaced_stays_as_it_was(tmp_path):
    path = tmp_path / "m.onnx"
    save(path, FIRST, external_data=True)
    before = os.listdir(tmp_path)
    with path.open("rb"), pytest.raises(PermissionError):
        save(path, SECOND, external_data=True)
    assert os.listdir(tmp_path) == before
    assert_holds(path, FIRST)


def access_of(path):
    """Return who may use a file or a folder."""
    if sys.platform != "win32":
        return path.stat().st_mode
    permissions, descriptor = 4, ctypes.create_string_buffer(4096)  # the first is DACL_SECURITY_INFORMATION
    length = ctypes.byref(ctypes.c_uint32())
    assert ctypes.windll.advapi32.GetFileSecurityW(str(path), permissions, descriptor, 4096, length)
    return descriptor.raw


def test_files_have_the_permissions_of_any_other(tmp_path):
    save(tmp_path / "m.onnx", FIRST, external_data=True)
    (tmp_path / "plain").touch()
    assert set(map(access_of, tmp_path.iterdir())) == {access_of(tmp_path / "plain")}


@windows_only
def test_files_are_made_in_a_folder_with_the_permissions_of_any_other(tmp_path):
    """Windows hands them on to the files, and Wine does not."""
    (tmp_path / "plain").mkdir()
    with files.replacing(tmp_path / "m.onnx") as staged:
        staged.touch()
        assert access_of(staged.parent) == access_of(tmp_path / "plain")


def test_names_that_no_code_page_of_windows_holds(tmp_path):
    (folder := tmp_path / "données 数据").mkdir()
    save(folder / "模型.onnx", FIRST, external_data=True)
    ox.load_model(folder / "模型.onnx").save(folder / "копия.onnx", external_data=True)
    ox.optimize(folder / "копия.onnx", path=folder / "résultat.onnx")
    assert_holds(folder / "résultat.onnx", FIRST)


def test_bad_paths(tmp_path):
    with pytest.raises(IsADirectoryError):
        save(tmp_path, FIRST)
    with pytest.raises(FileNotFoundError, match="folder does not exist"):
        save(tmp_path / "absent" / "m.onnx", FIRST)
    with pytest.raises(TypeError, match="path must be"):
        save(3, FIRST)


REWRITE = """
    import os, resource, signal, sys
    import numpy as np, onnx_array as ox
    path, accident = sys.argv[1:]
    if accident == "full disk":
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))
    else:  # die once the new data is in place, and the new model is not
        replace = os.replace
        os.replace = lambda a, b: os.kill(os.getpid(), signal.SIGKILL) if str(b) == path else replace(a, b)
    weight = np.arange(4096.0).reshape(64, 64)
    ox.export(lambda x: x @ weight, np.eye(3, 64), path=path, external_data=True)
"""


@posix_only
@pytest.mark.parametrize("accident", ["full disk", "kill"])
def test_an_accident_leaves_the_earlier_model(tmp_path, accident):
    path = tmp_path.resolve() / "m.onnx"
    save(path, FIRST, external_data=True)
    child = in_child(REWRITE, path, accident)
    if accident == "kill":
        assert child.returncode == -9
    else:
        assert "File too large" in child.stderr and len(os.listdir(tmp_path)) == 2
    assert_holds(path, FIRST)


LARGE = """
    import resource, sys
    import numpy as np, onnx, onnxruntime as ort, onnx_array as ox
    path = sys.argv[1]
    weights = [np.full((8192, 8192), (k + 1) / 8192, "f4") for k in range(12)]
    for weight in weights:
        weight[0] = 0  # or it would be its own transpose
    def network(x):
        for k, weight in enumerate(weights):
            x = np.maximum(x @ (weight.T if k % 4 else weight), 0)
        return x
    x = np.ones((2, 8192), "f4")
    expected, size = network(x), sum(weight.nbytes for weight in weights)
    model = ox.export(network, x, dynamic_axes={"x": [0]}, path=path)
    onnx.shape_inference.infer_shapes(model, strict_mode=True)
    onnx.checker.check_model(path, full_check=True)
    optimised = ox.ort_optimized_model(path)
    assert sum(len(tensor.raw_data) for tensor in optimised.graph.initializer) >= size
    del optimised
    np.testing.assert_allclose(ort.InferenceSession(path).run(None, {"x": x[:1]})[0], expected[:1], rtol=1e-3)
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / size)
"""


@pytest.mark.skipif(
    not os.environ.get("ONNX_ARRAY_LARGE_TESTS"), reason="set ONNX_ARRAY_LARGE_TESTS=1; needs 8 GB"
)
def test_three_gigabytes(tmp_path):
    child = in_child(LARGE, tmp_path / "large.onnx")
    for file in tmp_path.glob("*.data"):
        file.unlink()
    assert child.returncode == 0, child.stderr
    print(f"peak memory: {float(child.stdout):.2f} times the weights")
    assert float(child.stdout) < 2.5
