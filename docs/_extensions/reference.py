"""Lays out the API reference from the modules' own lists of public names."""

import inspect

from docutils.statemachine import StringList
from sphinx.ext.autosummary import Autosummary

import skfairgraph

_MEMBERS = inspect.getmembers(skfairgraph, inspect.ismodule)
MODULES = [skfairgraph, *(each for name, each in _MEMBERS if not name.startswith("_"))]
# The top-level names are too many for one table, so they are grouped by the folder of their code.
HEADINGS = {
    "_graph": "Graphs",
    "_selection": "Tuning and comparing",
    "_methods": "Fair methods",
    "_regression": "Numbers and links",
    "_links": "Numbers and links",
    "_models": "Accuracy alone, and clusters",
    "_compose": "Steps for pipelines",
    "_io": "Saving",
}


def public_names(module):
    """A module's ``__all__``, or else the classes that it defines."""
    classes = inspect.getmembers(module, inspect.isclass)
    own = [name for name, each in classes if each.__module__ == module.__name__]
    return sorted(getattr(module, "__all__", own), key=str.lower)


def sections(module):
    """The tables of a module's page, as a dict from a heading to its names."""
    names = public_names(module)
    if module is not skfairgraph:
        return {"": names}
    tables = {heading: [] for heading in HEADINGS.values()}
    for name in names:
        folder = getattr(skfairgraph, name).__module__.split(".")[1]
        tables.setdefault(HEADINGS.get(folder, "Other"), []).append(name)
    return {heading: names for heading, names in tables.items() if names}


class AllPublicNames(Autosummary):
    """One table of the public names of every module, in alphabetical order."""

    def run(self):
        paths = [f"~{each.__name__}.{name}" for each in MODULES for name in public_names(each)]
        self.content = StringList(sorted(paths, key=lambda path: path.split(".")[-1].lower()))
        return super().run()


def skip_inherited(app, what, name, member, skip, options):
    """scikit-learn writes these, with links into its own manual."""
    is_request = name.startswith("set_") and name.endswith(("_request", "_output"))
    return True if is_request or name in ("score", "get_metadata_routing") else None


def setup(app):
    app.config.autosummary_context["sections"] = {each.__name__: sections(each) for each in MODULES}
    app.add_directive("all-public-names", AllPublicNames)
    app.connect("autodoc-skip-member", skip_inherited)
    return {"parallel_read_safe": True}
