"""The classes to build an estimator on, the rules for its parameters, and the graph tag."""

from ._base.classifier import GraphClassifier
from ._base.estimator import GraphEstimator
from ._base.network_classifier import NetworkClassifier
from ._base.tags import GraphTags, takes_graphs
from ._base.transformer import GraphTransformer
from ._graph.data import GraphData
from ._utils.params import Rule, boolean, integer, one_of, real

__all__ = [
    "GraphClassifier",
    "GraphData",
    "GraphEstimator",
    "GraphTags",
    "GraphTransformer",
    "NetworkClassifier",
    "Rule",
    "boolean",
    "integer",
    "one_of",
    "real",
    "takes_graphs",
]
