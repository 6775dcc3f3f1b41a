"""Build the manual with `sphinx-build -W _doc _doc/_build`."""

import os
import sys
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["ONNX_ARRAY_CACHE"] = "off"
sys.path.insert(0, str(Path(__file__).parent / "extensions"))

import onnx_array

project = "onnx_array"
release = onnx_array.__version__

extensions = [
    "sphinx.ext.autodoc",
    "sphinx_copybutton",
    "sphinx_gallery.gen_gallery",
    "public_names",
    "repository_links",
]
exclude_patterns = ["_build", "examples"]
default_role = "literal"  # as docstrings use `single backquotes`
highlight_language = "none"

autodoc_member_order = "bysource"
autodoc_typehints = "none"  # many name the compiler's own types
toc_object_entries_show_parents = "hide"
maximum_signature_line_length = 110

sphinx_gallery_conf = {
    "examples_dirs": "examples",
    "gallery_dirs": "gallery",
    "ignore_pattern": r"^(?!.*plot_\w+\.py$)",
    "within_subsection_order": "FileNameSortKey",
    "abort_on_example_error": True,
    "download_all_examples": False,
    "write_computation_times": False,
}

html_theme = "furo"
html_title = f"onnx_array {release}"
html_static_path = ["static"]
html_css_files = ["manual.css"]
html_show_copyright = False
html_copy_source = False
copybutton_prompt_text = r">>> |\.\.\. |\$ "
copybutton_prompt_is_regexp = True
