import atexit
import os
import shutil
import signal
import tempfile

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

# The tests and the processes that they start neither touch the user's cache nor find an earlier run's.
_cache, _owner = tempfile.mkdtemp(prefix="onnx_array.cache."), os.getpid()
os.environ["ONNX_ARRAY_CACHE"] = _cache
atexit.register(lambda: os.getpid() == _owner and shutil.rmtree(_cache, ignore_errors=True))

# A shell's background job inherits an ignored SIGINT, and the tests of Ctrl-C would then never end.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption(
        "--guard-pages", action="store_true", help="crash on any access out of bounds by a kernel"
    )


def pytest_configure(config):
    if config.getoption("--guard-pages"):
        from support import guard_pages

        guard_pages.install()
