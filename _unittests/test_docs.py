"""Every example in the README and the manual runs, and every page is valid reStructuredText."""

import doctest
import re
from pathlib import Path

import docutils.core
import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.rst", *sorted((ROOT / "_doc").glob("*.rst"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text(encoding="utf-8")
    docutils.core.publish_doctree(text, settings_overrides={"halt_level": 2})
    for target in re.findall(r"<([\w/.]+)>`_", text):
        assert (page.parent / target).exists()
    options = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert (
        doctest.testfile(str(page), module_relative=False, optionflags=options, encoding="utf-8").failed == 0
    )


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"<_doc/(\w+\.rst)>", PAGES[0].read_text(encoding="utf-8")))
    assert listed == {page.name for page in PAGES[1:]}
