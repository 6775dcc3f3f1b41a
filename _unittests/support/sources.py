"""Running generated code so that the front end can find its source."""

import itertools
import linecache

_numbers = itertools.count()


def compiled(source, name):
    filename = f"<{name} {next(_numbers)}>"
    linecache.cache[filename] = len(source), None, source.splitlines(True), filename
    return compile(source, filename, "exec")
