"""Sphinx settings. `-D plot_gallery=0` builds the manual without running the examples."""

import gc
import sys
from pathlib import Path

from sphinx_gallery.sorting import ExplicitOrder

from skfairgraph import __version__

gc.set_threshold(100_000)  # for the reason in skfairgraph/__main__.py
sys.path.insert(0, str(Path(__file__).parent / "_extensions"))

project, release = "skfairgraph", __version__
extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_gallery.gen_gallery",
    "source_links",
    "reference",
]
exclude_patterns = ["_build", "_templates"]
templates_path = ["_templates"]
myst_heading_anchors = 3
smartquotes = False  # or they would curl in the parameters' values, such as "auto"

autodoc_default_options = {"members": True, "inherited-members": "BaseEstimator,Module"}
# On macOS and Windows, the pages of Audit and audit would be one file.
autosummary_filename_map = {"skfairgraph.metrics.Audit": "skfairgraph.metrics.Audit-class"}
autodoc_typehints = "none"
numpydoc_show_class_members = False
toc_object_entries_show_parents = "hide"

_FIRST = ["bound", "lending", "compare", "embedding", "links"]
sphinx_gallery_conf = {
    "examples_dirs": "../examples/gallery",
    "gallery_dirs": "auto_examples",
    "ignore_pattern": r"(^|[/\\])(?!plot_)\w+\.py$",  # the modules that the examples import
    "within_subsection_order": ExplicitOrder([*(f"plot_{name}.py" for name in _FIRST), "*"]),
    "abort_on_example_error": True,
    "capture_repr": (),  # the examples print what they mean to show
    "remove_config_comments": True,
    "image_srcset": ["2x"],
    "thumbnail_size": (600, 330),
    "download_all_examples": False,
    "notebook_extensions": set(),
    "show_signature": False,
    "write_computation_times": False,
    # Link the names in the examples to the reference, and back.
    "doc_module": ("skfairgraph",),
    "backreferences_dir": "generated/examples",
}

html_theme = "pydata_sphinx_theme"
html_title = project
html_static_path = ["_static"]
html_css_files = ["manual.css"]
html_show_copyright = html_show_sourcelink = html_copy_source = False
html_sidebars = {"index": [], "getting-started": []}  # they have no pages beneath them
html_theme_options = {
    "navbar_align": "left",
    "header_links_before_dropdown": 6,
    "show_toc_level": 2,
    "secondary_sidebar_items": {"*": ["page-toc"], "generated/*": ["page-toc"], "index": []},
}
html_context = {"default_mode": "auto"}


def _keep_spreads_together(app, docname, source):
    """A narrow column would break "80.1 ± 0.4" over three lines."""
    source[0] = source[0].replace(" ± ", "\N{NO-BREAK SPACE}±\N{NO-BREAK SPACE}")


def setup(app):
    app.connect("source-read", _keep_spreads_together)
