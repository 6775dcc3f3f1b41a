"""A small classifier, for the examples of the command line and of graphs."""

import numpy as np

weight = np.linspace(-1, 1, 30, dtype=np.float32).reshape(3, 10)
bias = np.ones(10, np.float32)


def classify(x, temperature=2.0):
    scores = (x @ weight + bias) / temperature
    odds = np.exp(scores - scores.max(1, keepdims=True))
    return {"probabilities": odds / odds.sum(1, keepdims=True)}
