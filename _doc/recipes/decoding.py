"""A whole decoding loop in one model: attention over a cache that grows, and top-k sampling.

    python decoding.py    # writes decoding.onnx, and runs it with nothing but onnxruntime

The weights are random. The caller passes a uniform number for each token that may be drawn, so a run can be
repeated, and gives the same tokens on every runtime.
"""

import numpy as np
import onnxruntime

import onnx_array as ox

VOCABULARY, WIDTH, TOP_K, END = 50, 16, 8, 0

random = np.random.default_rng(0)
embedding = random.normal(size=(VOCABULARY, WIDTH)).astype(np.float32)
query_weight, key_weight, value_weight = random.normal(0, WIDTH**-0.5, (3, WIDTH, WIDTH)).astype(np.float32)
output_weight = random.normal(0, WIDTH**-0.5, (WIDTH, VOCABULARY)).astype(np.float32)


def softmax(scores):
    odds = np.exp(scores - scores.max())
    return odds / odds.sum()


def forward(token, keys, values):
    """Return the scores of the next token, and the cache with one more row."""
    x = embedding[token]
    keys, values = np.vstack([keys, x @ key_weight]), np.vstack([values, x @ value_weight])
    attended = softmax(keys @ (x @ query_weight) / WIDTH**0.5) @ values
    return (x + attended) @ output_weight, keys, values


def sample(scores, draw, temperature):
    best = np.argsort(-scores, stable=True)[:TOP_K]
    passed = np.cumsum(softmax(scores[best] / temperature))[:-1] < draw
    return best[passed.sum()]


def generate(prompt, draws, temperature):
    earlier = embedding[prompt[:-1]]
    tokens, keys, values = prompt, earlier @ key_weight, earlier @ value_weight
    for draw in draws:
        if tokens[-1] == END:
            break
        scores, keys, values = forward(tokens[-1], keys, values)
        tokens = np.append(tokens, sample(scores, draw, temperature))
    return {"tokens": tokens}


if __name__ == "__main__":
    specs = (
        ox.Spec(("n",), np.int64, bounds={"n": (1, None)}),
        ox.Spec(("most",), np.float32),
        ox.Spec((), np.float32),
    )
    ox.export(generate, *specs, path="decoding.onnx")

    feed = {
        "prompt": np.array([7, 3, 21]),
        "draws": random.random(12, np.float32),
        "temperature": np.array(0.8, np.float32),
    }
    (tokens,) = onnxruntime.InferenceSession("decoding.onnx").run(None, feed)
    np.testing.assert_array_equal(tokens, generate(**feed)["tokens"])
    print("tokens", tokens.tolist())
