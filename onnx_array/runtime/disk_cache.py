"""Machine code on disk, by a digest of all that it was made from. Any trouble with the disk is only a miss.

An entry is its seal, an HMAC, and then the code. The seal covers the key too, so a damaged, partial or
renamed file is never loaded. Entries lie in 256 subfolders, each of which is kept to its share of the size.
"""

from __future__ import annotations

import contextlib
import hashlib
import hmac
import os
import re
import stat
import sys
import tempfile
from pathlib import Path

from .. import settings

MOST_BYTES = 256 << 20

_SUBFOLDERS, _BLOCK_BYTES, _SEAL_BYTES = 256, 4096, 32
_OUR_FILE = re.compile(r"[0-9a-f]{64}(\.\w+\.partial)?")
_OFF = ("0", "off", "false")
# Something that only looks like an entry, such as a link or a pipe, must not be followed or waited for.
_READING = os.O_RDONLY | sum(getattr(os, flag, 0) for flag in ("O_BINARY", "O_NOFOLLOW", "O_NONBLOCK"))


def current() -> DiskCache | None:
    """Return the cache that the settings choose, unless it is off or others could write to it."""
    choice = settings.current().disk_cache
    if choice is True:
        choice = os.environ.get("ONNX_ARRAY_CACHE") or True
        choice = choice if str(choice).lower() not in _OFF else False
    if choice is False:
        return None
    with contextlib.suppress(OSError, RuntimeError):  # the second means that there is no home folder
        folder = default_folder() if choice is True else Path(choice).expanduser()
        if _make_private(folder):
            return DiskCache(folder, _secret())
    return None


def default_folder() -> Path:
    if sys.platform == "win32":
        return Path(os.environ.get("LOCALAPPDATA") or Path.home() / "AppData/Local", "onnx_array", "Cache")
    if sys.platform == "darwin":
        return Path.home() / "Library/Caches/onnx_array"
    base = Path(os.environ.get("XDG_CACHE_HOME", ""))
    return (base if base.is_absolute() else Path.home() / ".cache") / "onnx_array"


def key_of(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


class DiskCache:
    def __init__(self, folder: Path, secret: bytes) -> None:
        self._folder, self._secret = folder, secret

    def get(self, key: str) -> bytes | None:
        path = self._path(key)
        try:
            with open(os.open(path, _READING), "rb") as file:
                status = os.fstat(file.fileno())
                if not (stat.S_ISREG(status.st_mode) and _is_private(status)):
                    return None
                seal, code = file.read(_SEAL_BYTES), file.read(MOST_BYTES // _SUBFOLDERS)
        except OSError:
            return None
        if seal != self._seal(key, code):
            return None
        with contextlib.suppress(OSError):
            os.utime(path)  # the date decides only what is evicted first
        return code

    def put(self, key: str, code: bytes) -> None:
        path, content = self._path(key), self._seal(key, code) + code
        room = MOST_BYTES // _SUBFOLDERS - _in_blocks(len(content))
        with contextlib.suppress(OSError):
            if room >= 0 and _make_private(path.parent):
                _evict(path.parent, room)
                _write_atomically(path, content)

    def _path(self, key: str) -> Path:
        return self._folder / key[:2] / key

    def _seal(self, key: str, code: bytes) -> bytes:
        return hmac.digest(self._secret, key.encode() + code, "sha256")


def _is_private(status: os.stat_result) -> bool:
    if sys.platform == "win32":
        return True  # see `_secret`
    return status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _make_private(folder: Path) -> bool:
    """Make the folder if there is none, and return whether only this user can write to it."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
    return _is_private(folder.stat())


def _secret() -> bytes:
    """Windows has no mode that tells who can write a file, so a seal there needs the user's secret."""
    if sys.platform != "win32":
        return b""
    path = default_folder() / "secret"
    if not path.exists():
        _make_private(path.parent)
        _write_atomically(path, os.urandom(_SEAL_BYTES))
    return path.read_bytes()


def _write_atomically(path: Path, content: bytes) -> None:
    handle, partial = tempfile.mkstemp(".partial", f"{path.name}.", path.parent)
    try:
        with open(handle, "wb") as file:
            file.write(content)
        os.replace(partial, path)
    except BaseException:
        os.unlink(partial)
        raise


def _in_blocks(length: int) -> int:
    return (length // _BLOCK_BYTES + 1) * _BLOCK_BYTES


def _evict(subfolder: Path, room: int) -> None:
    """Keep the entries that were used last and fit into `room` bytes. Files of others are left alone."""
    entries = []
    for name in filter(_OUR_FILE.fullmatch, os.listdir(subfolder)):
        with contextlib.suppress(FileNotFoundError):  # another process was quicker
            status = os.lstat(subfolder / name)
            entries.append((status.st_mtime_ns, status.st_size, name))
    for _, length, name in sorted(entries, reverse=True):
        room -= _in_blocks(length)
        if room < 0:
            (subfolder / name).unlink(missing_ok=True)
