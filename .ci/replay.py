"""Run the models that the tests recorded on another onnxruntime, and require the results that they checked.

    ONNX_ARRAY_RECORDINGS=folder python -m pytest ...
    PYTHONPATH=older-onnxruntime python .ci/replay.py folder [--tests REGEX]
    NODE_PATH=node_modules python .ci/replay.py folder --web

It imports only NumPy and onnxruntime.
"""

import argparse
import base64
import importlib.metadata
import json
import re
import subprocess
import sys
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from pathlib import Path

import numpy as np

ULPS = 256  # of an element, or of the median one if that is larger; releases add in different orders


def decoded(tensor):
    return np.frombuffer(base64.b64decode(tensor["data"]), tensor["dtype"]).reshape(tensor["shape"])


def recorded(folder, tests):
    """Yield each model's path with the runs that the chosen tests made of it."""
    files = {}
    for file in sorted(folder.glob("*.jsonl")):
        files.setdefault(file.name.partition(".")[0], []).append(file)
    for stem, group in files.items():
        runs = (json.loads(line) for file in group for line in file.read_text().splitlines())
        if chosen := [run for run in runs if re.search(tests, run["test"])]:
            yield folder / f"{stem}.onnx", chosen


def results_of(path, runs):
    """Return the results of a model's runs, or the text of an error."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    try:
        session = onnxruntime.InferenceSession(path, options)
        return [session.run(None, {k: decoded(v) for k, v in run["inputs"].items()}) for run in runs]
    except Exception as error:  # its classes have no base but this
        return str(error)


def on_python(models):
    print("onnxruntime", importlib.metadata.version("onnxruntime"), flush=True)
    worker = ProcessPoolExecutor(1)
    for model in models:
        try:
            yield worker.submit(results_of, *model).result()
        except BrokenExecutor:
            worker = ProcessPoolExecutor(1)
            yield "the process crashed"
    worker.shutdown()


def on_node(models):
    print("onnxruntime-web")
    jobs = [{"path": str(path), "feeds": [run["inputs"] for run in runs]} for path, runs in models]
    script = Path(__file__).with_name("replay.cjs")
    answers = subprocess.run(
        ["node", script], input=json.dumps(jobs), stdout=subprocess.PIPE, text=True, check=True
    )
    for answer in map(json.loads, answers.stdout.splitlines()):
        yield answer if isinstance(answer, str) else [list(map(decoded, results)) for results in answer]


def difference(got, expected):
    """Describe the first difference between two arrays, if there is one."""
    if (got.dtype, got.shape) != (expected.dtype, expected.shape):
        return f"{got.dtype}{got.shape} instead of {expected.dtype}{expected.shape}"
    is_right = got == expected
    if expected.dtype.kind == "f":
        info, sizes = np.finfo(expected.dtype), abs(expected[np.isfinite(expected)]).astype(float)
        floor = max(np.median(sizes) if sizes.size else 0, info.tiny)
        tolerance = (2 if expected.dtype == np.float16 else ULPS) * float(info.eps)
        is_right = np.isclose(
            got.astype(float), expected.astype(float), tolerance, tolerance * floor, equal_nan=True
        )
    return None if is_right.all() else f"{got[~is_right][:3]} instead of {expected[~is_right][:3]}"


def complaints(runs, answer):
    if isinstance(answer, str):
        yield f"{runs[0]['test']}: {answer}"
        return
    for run, results in zip(runs, answer, strict=True):
        for position, (got, expected) in enumerate(zip(results, run["results"], strict=True)):
            if text := difference(got, decoded(expected)):
                yield f"{run['test']}: result {position} is {text}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tests", default="", help="only the runs of the tests whose names match")
    parser.add_argument("--web", action="store_true", help="use onnxruntime-web, under Node")
    options = parser.parse_args()
    models, wrong = list(recorded(options.folder, options.tests)), 0
    answers = (on_node if options.web else on_python)(models)
    with np.errstate(all="ignore"):
        for (path, runs), answer in zip(models, answers, strict=True):
            if complaint := next(complaints(runs, answer), None):
                print(path.name, complaint[:600])
                wrong += 1
    print(f"{len(models) - wrong} of {len(models)} models give the recorded results")
    return wrong > 0 or not models


if __name__ == "__main__":
    sys.exit(main())
