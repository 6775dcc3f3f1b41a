"""Counting the processor's cores. Two threads of one core share its vector units, so they count once."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import sys
from pathlib import Path

_WINDOWS_RECORD_WORDS, _WINDOWS_CORE = 8, 0  # of SYSTEM_LOGICAL_PROCESSOR_INFORMATION, in 32 bits


@functools.cache
def physical_cores() -> int:
    count = 0
    with contextlib.suppress(OSError):
        count = _ask_the_system()
    return count or os.cpu_count() or 1


def _ask_the_system() -> int:
    if sys.platform == "win32":
        words = (ctypes.c_uint32 * (1 << 15))()
        length = ctypes.c_uint32(ctypes.sizeof(words))
        if not ctypes.WinDLL("kernel32").GetLogicalProcessorInformation(words, ctypes.byref(length)):
            return 0
        return words[2 : length.value // 4 : _WINDOWS_RECORD_WORDS].count(_WINDOWS_CORE)
    if sys.platform == "darwin":
        count = ctypes.c_int()
        length = ctypes.c_size_t(ctypes.sizeof(count))
        arguments = ctypes.byref(count), ctypes.byref(length), None, ctypes.c_size_t()
        ctypes.CDLL(None).sysctlbyname(b"hw.physicalcpu", *arguments)
        return count.value
    siblings = Path("/sys/devices/system/cpu").glob("cpu[0-9]*/topology/thread_siblings_list")
    return len({path.read_text() for path in siblings})
