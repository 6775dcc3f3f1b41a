"""Let pages link to files, as in `` `export <export.rst>`_ ``, which also works when read in the repository.

A link to a page or a gallery script becomes a cross-reference, and one to any other file a download. Sphinx
warns about either if its target is missing.
"""

import posixpath
from urllib.parse import urlsplit

from docutils import nodes
from sphinx import addnodes


def page_of(path):
    """Return the name of the page that is built from a file, or None."""
    stem, suffix = posixpath.splitext(path)
    if stem == "examples/README" or stem.startswith("examples/plot_"):
        return stem.replace("examples/", "gallery/").replace("README", "index")
    return stem if suffix == ".rst" else None


def convert_links(app, doctree):
    here = app.env.docname
    for link in list(doctree.findall(nodes.reference)):
        address = urlsplit(link.get("refuri", ""))
        if address.scheme or not address.path:
            continue
        path = posixpath.normpath(posixpath.join(posixpath.dirname(here), address.path))
        text = nodes.inline("", "", *link.children)
        if page := page_of(path):
            kind, target = ("ref", f"{page}:{address.fragment}") if address.fragment else ("doc", f"/{page}")
            options = {"refdomain": "std", "refdoc": here, "refexplicit": True, "refwarn": True}
            link.replace_self(addnodes.pending_xref("", text, reftype=kind, reftarget=target, **options))
        else:
            link.replace_self(addnodes.download_reference("", "", text, refdoc=here, reftarget=f"/{path}"))


def label_sections(app, doctree):
    """Make `page.rst#a-heading` a target."""
    here, labels = app.env.docname, app.env.domains["std"].anonlabels
    for section in doctree.findall(nodes.section):
        for anchor in section["ids"]:
            labels[f"{here}:{anchor}"] = here, anchor


def setup(app):
    app.connect("doctree-read", convert_links, priority=100)  # before downloads are collected
    app.connect("doctree-read", label_sections)
    return {"parallel_read_safe": True}
