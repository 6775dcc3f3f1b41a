"""Keep the models that tests run, with their inputs and results, for `.ci/replay.py` to run elsewhere."""

import base64
import hashlib
import json
import os
from pathlib import Path

_LARGEST_BYTES = 1 << 20
_NEWEST_OPSET = 21  # that onnxruntime 1.20 loads


def _encoded(array):
    return {
        "dtype": array.dtype.name,
        "shape": array.shape,
        "data": base64.b64encode(array.tobytes()).decode(),
    }


def record(model, feed, results):
    """Add a run to the folder that `ONNX_ARRAY_RECORDINGS` names, if it is set."""
    folder, arrays = os.environ.get("ONNX_ARRAY_RECORDINGS"), [*feed.values(), *results]
    if not folder or any(array.dtype.kind not in "biuf" for array in arrays):
        return
    if model.ByteSize() + sum(array.nbytes for array in arrays) > _LARGEST_BYTES:
        return
    if model.opset_import[0].version > _NEWEST_OPSET:
        return
    content = model.SerializeToString()
    stem = Path(folder, hashlib.sha256(content).hexdigest()[:16])
    run = {
        "test": os.environ.get("PYTEST_CURRENT_TEST", ""),
        "inputs": {name: _encoded(array) for name, array in feed.items()},
        "results": list(map(_encoded, results)),
    }
    stem.with_suffix(".onnx").write_bytes(content)
    with stem.with_suffix(f".{os.getpid()}.jsonl").open("a") as runs:
        print(json.dumps(run), file=runs)
