import runpy
from pathlib import Path

script = runpy.run_path(str(Path(__file__).parents[2] / "_doc" / "scripts" / "coverage.py"))


def test_at_least_340_names_are_provided():
    assert sum(len(script["provided_names"](module)) for module in script["MODULES"]) >= 340


def test_the_page_is_current():
    assert script["PAGE"].read_text() == script["page"](), "run `python _doc/scripts/coverage.py`"
