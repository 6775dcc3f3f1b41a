"""Programs written against a release keep working, and what it stored still opens.

Each folder here was written by the release that it is named after.
"""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from releases.interface import broken, interface

import onnx_array as ox

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/interface.json"))
X = np.arange(8, dtype=np.float32).reshape(2, 4)
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def assert_runs(pipeline):
    np.testing.assert_array_equal(pipeline.step(pipeline.encoder(X), 0.5), X[:, ::-1] * 0.5 + 1, strict=True)


def test_the_first_release_is_kept():
    assert "40c358d" in [folder.name for folder in RELEASES]


@each_release
def test_names_parameters_and_flags(release):
    assert broken(json.loads((release / "interface.json").read_text()), interface()) == []


@each_release
def test_a_stored_pipeline_opens(release):
    assert_runs(ox.Pipeline.load(release / "pipeline"))


@each_release
def test_pickled_objects_open(release):
    objects = pickle.loads((release / "objects.pickle").read_bytes())
    np.testing.assert_array_equal(objects["tensor"], [1.5, 2.5])
    assert objects["spec"] == ox.Spec(("n", 4), np.float32)
    np.testing.assert_array_equal(objects["model"](X), X[:, ::-1])
    np.testing.assert_allclose(objects["function"](X), np.tanh(X), rtol=1e-6)
    assert_runs(objects["pipeline"])


@pytest.mark.parametrize(
    ("now", "is_broken"),
    [
        ({"f": [["x", "axis", "new"], ["keepdims", "other"]], "g": [[], []]}, False),
        ({"f": [["x", "axis", "keepdims"], []]}, False),
        ({}, True),
        ({"f": [["x"], ["axis", "keepdims"]]}, True),
        ({"f": [["x", "axes"], ["keepdims"]]}, True),
        ({"f": [["/", "/"], ["keepdims"]]}, True),
        ({"f": [["/", "axis"], []]}, True),
    ],
)
def test_what_counts_as_a_break(now, is_broken):
    assert broken({"f": [["/", "axis"], ["keepdims"]]}, now) == ["f"] * is_broken
