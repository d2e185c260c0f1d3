"""Fair machine learning on graphs, as scikit-learn estimators."""

import lazy_loader

__version__ = "0.2.0.dev0"

# __init__.pyi lists the public names. They load on first use, so that the metrics and the command
# line start without torch.
__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)

# A star import must not replace the user's own nn or metrics.
_MODULES = {"base", "datasets", "exceptions", "inspection", "metrics", "nn", "plot", "testing"}
__all__ = [name for name in _names if name not in _MODULES]
