"""Sphinx settings."""

from skfairgraph import __version__

project, release = "skfairgraph", __version__
extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc", "sphinx.ext.autosummary"]
exclude_patterns = ["_build", "_templates"]
templates_path = ["_templates"]
autosummary_ignore_module_all = False  # a module's page lists its __all__
autosummary_imported_members = True
myst_heading_anchors = 2
autodoc_default_options = {"members": True, "inherited-members": "BaseEstimator,Module"}
autodoc_typehints = "none"
numpydoc_show_class_members = False
html_theme_options = {"page_width": "1200px"}


def _skip_inherited(app, what, name, member, skip, options):
    """scikit-learn writes these, with links into its own manual."""
    is_request = name.startswith("set_") and name.endswith(("_request", "_output"))
    return True if is_request or name in ("score", "get_metadata_routing") else None


def setup(app):
    app.connect("autodoc-skip-member", _skip_inherited)
