import pickle
import re
import runpy
from pathlib import Path

import pytest

import onnx_array as ox
from onnx_array.functions.machinery.catalogue import counterpart

script = runpy.run_path(str(Path(__file__).parents[2] / "_doc" / "scripts" / "coverage.py"))


def test_at_least_340_names_are_provided():
    assert sum(len(script["provided_names"](module)) for module in script["MODULES"]) >= 340


def test_the_page_is_current():
    """NumPy's own list varies with its version, so each name on the page is checked instead."""
    text = script["PAGE"].read_text()

    def is_provided(heading, following):
        section = text.partition(f"\n{heading}\n---")[2].partition(f"\n{following}\n---")[0]
        names = [name.rpartition(".") for name in re.findall(r"``([\w.]+)``", section) if "numpy" not in name]
        modules = {"": script["MODULES"] if heading == "Provided" else ["numpy"]}
        return {
            any(counterpart(m, name) for m in modules.get(home, [f"numpy.{home}"])) for home, _, name in names
        }

    advice = "run `python _doc/scripts/coverage.py`"
    assert is_provided("Missing", "Differences from NumPy") == {False}, advice
    assert is_provided("Provided", "Also provided") == {True}, advice


@pytest.mark.parametrize("module", [ox, ox.fft, ox.linalg, ox.special], ids=lambda module: module.__name__)
def test_every_public_function_pickles_by_its_name(module):
    for function in filter(callable, (getattr(module, name) for name in module.__all__ if name != "config")):
        assert pickle.loads(pickle.dumps(function)) is function


@pytest.mark.parametrize(
    ("module", "function"),
    [
        ("statistical", ox.mean),
        ("elementwise", ox.clip),
        ("creation", ox.zeros),
        ("fft", ox.fft.rfft),
        ("linalg.products", ox.linalg.trace),
    ],
)
def test_a_function_that_the_first_release_pickled_is_found(module, function):
    assert pickle.loads(f"connx_array.functions.{module}\n{function.__name__}\n.".encode()) is function
