"""Fair node classification on graphs, as scikit-learn estimators."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that the metrics and the command line start without torch.
_HOMES = {
    "AdversarialGNNClassifier": "._methods.adversarial_gnn",
    "EDITSTransformer": "._methods.edits",
    "FairESTTransformer": "._methods.fairest",
    "FairGNNClassifier": "._methods.fair_gnn",
    "FairGNNClassifierCV": "._methods.fair_gnn_cv",
    "FairSINClassifier": "._methods.fairsin",
    "FairThresholdClassifier": "._methods.fair_threshold",
    "FairVGNNClassifier": "._methods.fairvgnn",
    "Graph": "._graph",
    "GraphairTransformer": "._methods.graphair",
    "NIFTYClassifier": "._methods.nifty",
    "NodeFeatures": "._methods.node_features",
    "OnFeatures": "._methods.on_features",
    "compare": "._compare",
    "load_model": "._model_file",
    "on_cluster": "._cluster",
    "save_model": "._model_file",
}
_SUBPACKAGES = ("datasets", "exceptions", "metrics", "plot")

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(_HOMES[name], __name__), name)
    if name in _SUBPACKAGES:
        return import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_SUBPACKAGES]
