"""A file or a folder for each paper."""

import pkgutil


def modules_by_name() -> dict[str, str]:
    """Each method's module by its name on the command line. Nothing is imported."""
    names = (module.name for module in pkgutil.iter_modules(__path__))
    return {name.removesuffix("_gnn"): f"{__name__}.{name}" for name in names}
