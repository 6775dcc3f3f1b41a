"""Every example in the README and the manual runs, and every page can be read in the repository."""

import doctest
import re
from pathlib import Path
from urllib.parse import urlsplit

import docutils.core
import pytest
from docutils import nodes

ROOT = Path(__file__).parent.parent
README = ROOT / "README.rst"
MANUAL = sorted((ROOT / "_doc").glob("*.rst"))
NEED_SPHINX = {"api.rst", "functions.rst", "index.rst"}


def name(page):
    return page.name


def read(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.parametrize("page", [page for page in (README, *MANUAL) if ">>>" in read(page)], ids=name)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    results = doctest.testfile(str(page), module_relative=False, optionflags=options, encoding="utf-8")
    assert results.attempted and not results.failed


@pytest.mark.parametrize(
    "page", [page for page in (README, *MANUAL) if page.name not in NEED_SPHINX], ids=name
)
def test_markup_and_links(page):
    tree = docutils.core.publish_doctree(read(page), settings_overrides={"halt_level": 2})
    targets = [link.get("refuri", "") for link in tree.findall(nodes.reference)]
    targets += [image["uri"] for image in tree.findall(nodes.image)]
    files = [address.path for address in map(urlsplit, targets) if not address.scheme]
    assert [file for file in files if not (page.parent / file).exists()] == []


def test_the_readme_and_the_index_list_every_page_in_one_order():
    listed = re.findall(r"^`[^`]*<_doc/(\w+)\.rst>`_  ", read(README), re.MULTILINE)
    assert listed == re.findall(r"^   (\w+)$", read(ROOT / "_doc" / "index.rst"), re.MULTILINE)
    assert set(listed) == {page.stem for page in MANUAL} - {"index"}
