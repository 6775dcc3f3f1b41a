"""The cache of machine code saves compiling, and whatever happens to its folder costs no more than that."""

import errno
import itertools
import os
import subprocess
import sys

import numpy as np
import pytest
from support.own_process import run

import onnx_array as ox
from onnx_array.runtime import disk_cache, kernels, linker, shim

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
_factors = itertools.count(0.125)

PROGRAM = """
    from onnx_array.runtime import linker
    emitted, emit = [], linker._emit
    linker._emit = lambda source: emitted.append(source) or emit(source)
    ox.config(disk_cache={folder!r})
    def f(x):
        y = ox.fori_loop(0, 3, lambda _, y: y * 0.5 + 1, x)
        return np.sort(np.tanh(y).sum(0))[-1] + np.linalg.det(x[:3, :3])
    print(round(float(ox.jit(f)(np.eye(300))), 6), len(emitted))
"""


@pytest.fixture
def folder(tmp_path):
    assert shim.is_available()
    with ox.config(disk_cache=tmp_path / "cache"):
        yield tmp_path / "cache"


@pytest.fixture
def compilations(monkeypatch):
    """Runs a kernel of this test's own as a new process would, and returns how often it was compiled."""
    emitted, emit, factor = [], linker._emit, next(_factors)
    monkeypatch.setattr(linker, "_emit", lambda source: emitted.append(source) or emit(source))

    def count():
        emitted.clear()
        kernels._alive.clear()
        x = np.arange(10.0)
        np.testing.assert_array_equal(ox.jit(lambda x: x * factor + 1)(x), x * factor + 1)
        return len(emitted)

    return count


def entries(folder):
    return sorted(folder.glob("*/*"))


def test_processes_that_start_at_once_agree_and_a_later_one_compiles_nothing(folder):
    script = "import numpy as np, onnx_array as ox\nif True:" + PROGRAM.format(folder=str(folder))
    first = [
        subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) for _ in "abc"
    ]
    answers, counts = zip(*(process.communicate(timeout=240)[0].split() for process in first))
    expected = str(round(299 * np.tanh(1.75) + np.tanh(1.875) + 1, 6))
    assert answers == (expected,) * 3 and sum(map(int, counts)) >= len(entries(folder)) > 1
    assert run(PROGRAM.format(folder=str(folder))).stdout.split() == [expected, "0"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda b: b"",
        lambda b: b[: len(b) // 2],
        lambda b: b + b"0",
        lambda b: b[:99] + bytes([b[99] ^ 1]) + b[100:],
    ],
)
def test_a_damaged_entry_is_replaced(folder, compilations, damage):
    assert [compilations(), compilations()] == [1, 0]
    (entry,) = entries(folder)
    entry.write_bytes(damage(entry.read_bytes()))
    assert [compilations(), compilations()] == [1, 0]


def test_an_entry_under_another_name_is_not_loaded(folder):
    cache = disk_cache.current()
    cache.put("a" * 64, b"code")
    (folder / "aa" / ("a" * 64)).rename(folder / "aa" / ("a" * 63 + "b"))
    assert cache.get("a" * 63 + "b") is None


def test_the_key_is_the_toolchain_and_not_a_date(folder, compilations, monkeypatch):
    compilations()
    os.utime(*entries(folder), (0, 0))
    assert compilations() == 0
    toolchain = linker._toolchain()
    assert ox.__version__ in toolchain[0] and linker.target.processor() in toolchain
    monkeypatch.setattr(linker, "_toolchain", lambda: (*toolchain, "another"))
    assert compilations() == 1


@posix_only
@pytest.mark.parametrize("opened", ["folder", "entry"])
def test_what_others_can_write_to_is_not_read(folder, compilations, opened):
    compilations()
    (folder if opened == "folder" else entries(folder)[0]).chmod(0o777)
    assert compilations() == 1


@posix_only
def test_what_another_user_owns_is_not_read(folder, compilations, monkeypatch):
    compilations()
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    assert compilations() == 1


@posix_only
@pytest.mark.parametrize("make", [os.mkdir, getattr(os, "mkfifo", None)])
def test_an_entry_that_is_no_file_is_a_miss(folder, compilations, make):
    compilations()
    (entry,) = entries(folder)
    entry.unlink()
    make(entry)
    assert compilations() == 1 and entries(folder) == [entry]


@pytest.mark.parametrize(("step", "code"), [("mkdir", errno.EROFS), ("replace", errno.ENOSPC)])
def test_a_disk_that_takes_nothing_gives_no_error_and_keeps_no_remains(
    folder, compilations, monkeypatch, step, code
):
    def refuse(*arguments, **options):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(os, step, refuse)
    assert [compilations(), compilations()] == [1, 1] and entries(folder) == []


def test_the_least_recently_used_entries_go_and_other_files_stay(folder, monkeypatch):
    monkeypatch.setattr(disk_cache, "MOST_BYTES", 256 * 3 * 4096)
    cache, keys = disk_cache.current(), [f"{number:064x}" for number in range(5)]
    for age, key in enumerate(keys[:3]):
        cache.put(key, b"code")
        os.utime(folder / "00" / key, (age, age))
    (folder / "00" / "notes.txt").write_bytes(bytes(20_000))
    assert cache.get(keys[0]) == b"code"
    cache.put(keys[3], b"code")
    cache.put(keys[4], bytes(20_000))
    assert [path.name for path in entries(folder)] == [keys[0], keys[2], keys[3], "notes.txt"]


def test_the_setting_and_the_environment_move_it_or_turn_it_off(tmp_path, compilations, monkeypatch):
    assert shim.is_available()
    for variable in ("HOME", "XDG_CACHE_HOME", "LOCALAPPDATA"):
        monkeypatch.setenv(variable, str(tmp_path))
    with ox.config(disk_cache=False):
        assert [compilations(), compilations()] == [1, 1]
    monkeypatch.setenv("ONNX_ARRAY_CACHE", "off")
    assert [compilations(), compilations()] == [1, 1] and not list(tmp_path.iterdir())
    monkeypatch.setenv("ONNX_ARRAY_CACHE", str(tmp_path / "moved"))
    assert compilations() == len(entries(tmp_path / "moved")) == 1
    monkeypatch.delenv("ONNX_ARRAY_CACHE")
    assert compilations() == len(entries(disk_cache.default_folder())) == 1
    assert disk_cache.default_folder().is_relative_to(tmp_path)


@pytest.mark.parametrize(("value", "error"), [(3, TypeError), (None, TypeError), ("", ValueError)])
def test_the_setting_is_a_folder_or_a_bool(value, error):
    with pytest.raises(error, match="True, False or a folder"):
        ox.config(disk_cache=value)
