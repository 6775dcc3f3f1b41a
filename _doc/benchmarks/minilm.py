"""MiniLM, pooling and a search: as one file and as one jitted function, against the separate steps.

Prints each one's time as a fraction of that of the separate steps, which are a plain onnxruntime session and
NumPy. The three take turns, and the fastest run of each counts.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import onnxruntime as ort
from huggingface_hub import hf_hub_download
from threadpoolctl import threadpool_limits

import onnx_array as ox

SHAPES = [(1, 16), (8, 32), (16, 64)]
DOCUMENTS, ROUNDS = 10_000, 30
random = np.random.default_rng(0)
index = random.standard_normal((DOCUMENTS, 384), np.float32)


def search(encoder, ids, mask):
    hidden, weights = encoder(ids, mask, np.zeros_like(ids)), mask[..., None].astype(np.float32)
    pooled = (hidden * weights).sum(1) / weights.sum(1)
    scores = pooled / np.linalg.norm(pooled, axis=1, keepdims=True) @ index.T
    best = np.argsort(-scores, axis=1)[:, :5]
    return best, np.take_along_axis(scores, best, axis=1)


def plain(path):
    options = ort.SessionOptions()
    options.intra_op_num_threads = ox.config.threads
    session = ort.InferenceSession(path, options)
    names = [value.name for value in session.get_inputs()]
    return lambda *inputs: session.run(None, dict(zip(names, inputs)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=0, help="for each way; by default all cores")
    ox.config.threads = threads = parser.parse_args().threads
    threadpool_limits(threads or None)
    clock = time.process_time if threads == 1 else time.perf_counter  # the first ignores other processes
    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    model, original, jitted = ox.load_model(path), plain(path), ox.jit(search)
    with tempfile.TemporaryDirectory() as folder:
        spec = ox.Spec(("batch", "length"), np.int64)
        ox.export(search, model, spec, spec, path=Path(folder, "search.onnx"))
        one_file = plain(Path(folder, "search.onnx"))
    ways = {
        "separate": lambda *inputs: search(lambda *given: original(*given)[0], *inputs),
        "one file": one_file,
        "jit": lambda *inputs: jitted(model, *inputs),
    }
    print(f"{'batch x tokens':>14} {'separate':>11} {'one file':>9} {'jit':>6}")
    for shape in SHAPES:
        inputs = random.integers(1000, 30000, shape), np.ones(shape, np.int64)
        expected, fastest = ways["separate"](*inputs)[1], dict.fromkeys(ways, np.inf)
        for _ in range(ROUNDS):
            for name, way in ways.items():
                time.sleep(0.1 * (threads != 1))  # the threads of the one before are still spinning
                np.testing.assert_allclose(way(*inputs)[1], expected, atol=1e-4)
                start = clock()
                way(*inputs)
                fastest[name] = min(fastest[name], clock() - start)
        separate, file, jit = fastest.values()
        ratios = f"{file / separate:9.2f} {jit / separate:6.2f}"
        print(f"{shape[0]:>9} x {shape[1]:<2} {separate * 1e3:8.1f} ms {ratios}")


if __name__ == "__main__":
    main()
