"""The entry point of `onnx-array` and `python -m onnx_array`."""

from __future__ import annotations

import sys
from collections.abc import Sequence

from .cli import console
from .cli.parser import command_line


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    console.allow_any_text()
    options = command_line().parse_intermixed(sys.argv[1:] if arguments is None else arguments)
    return console.run(lambda: options.command(options), with_traceback=options.traceback)


if __name__ == "__main__":
    sys.exit(main())
