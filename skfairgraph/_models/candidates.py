"""The default candidates of the search, and fitting and reading any estimator as one."""

from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import clone

from .._base.estimator import GraphEstimator
from .._base.tags import takes_graphs
from .._compose.fitting import fit_in_place, steps_of
from .._compose.predicting import class_scores
from .._compose.wrapped import estimators_within
from .._graph import Graph
from .._graph.data import GraphData
from .._methods.fair_gnn import FairGNNClassifier
from .._tasks.base import Nodes
from .._tasks.classes import Classification
from .._utils.seeds import set_seeds
from .linear import GraphLinearClassifier
from .trees import GraphTreesClassifier

ENCODERS = ("gcn", "sage", "mlp")
# The small network is for a few strong columns and few labels.
_SMALL: dict[str, Any] = {"sparsity": 1.0, "weight_decay": 0.01}
_LARGE: dict[str, Any] = {"hidden_size": 64, "n_layers": 2, "sparsity": 0.0}
MAX_EPOCHS, _PATIENCE = 40, 10  # an epoch is five updates


def default_candidates(has_edges: bool, encoders: Any = ENCODERS, **for_networks: Any) -> list[Any]:
    return _table_candidates(has_edges) + _network_candidates(has_edges, encoders, **for_networks)


def _table_candidates(has_edges: bool) -> list[Any]:
    """Linear models and trees, which take little time."""
    own = [
        GraphLinearClassifier(hops=0, C=0.03),
        GraphLinearClassifier(hops=0, C=1.0),
        GraphTreesClassifier(hops=0, min_samples_leaf=5),
        GraphTreesClassifier(hops=0, max_leaf_nodes=31),
    ]
    with_neighbours = [
        GraphLinearClassifier(hops=2, C=0.3, standardise=False),
        GraphLinearClassifier(hops=3, C=0.005),
        GraphLinearClassifier(hops=3, C=0.05),
        GraphTreesClassifier(hops=2),
    ]
    return own + with_neighbours if has_edges else own


def _network_candidates(has_edges: bool, encoders: Any, **shared: Any) -> list[Any]:
    """A small and a large network of each encoder. Without edges, the built-in ones are alike."""
    if not has_edges and "mlp" in encoders:
        encoders = [each for each in encoders if each == "mlp" or callable(each)]
    shared = {
        "lam": 0.0,
        "patience": _PATIENCE,
        "validation_fraction": 0.15,
        "max_epochs": MAX_EPOCHS,
        **shared,
    }
    return [
        FairGNNClassifier(encoder, **size, **shared)
        for encoder in encoders
        for size in ([_LARGE] if callable(encoder) else [_SMALL, _LARGE])
    ]


def uses_groups(estimator: Any) -> bool:
    """Whether any part of an estimator learns from the groups."""
    parts = estimators_within(estimator)
    return any(each.needs_groups() for each in parts if hasattr(each, "needs_groups"))


def takes_label_columns(estimator: Any, data: GraphData) -> bool:
    """Whether an estimator may be given the columns of ``NeighbourLabels``."""
    steps = (step for _, step in steps_of(estimator) if takes_graphs(step))
    return all(
        isinstance(each, GraphEstimator) and each.takes_label_columns(data) for each in steps
    )


def input_for(estimator: Any, graph: Graph) -> Any:
    """The graph, or as much of it as this estimator can read."""
    if not takes_graphs(estimator):
        return graph.data.table(graph.nodes)
    data = graph.observed.data
    if data.n_label_columns and not takes_label_columns(estimator, data):
        return graph.derive(GraphData.without_label_columns)
    return graph


def fit_candidate(estimator: Any, task: Classification, train: Nodes, seed: int | None) -> Any:
    """A copy of an estimator, fitted on some of a task's nodes."""
    model, graph = clone(estimator), task.graph
    if seed is not None:
        set_seeds(model, seed, only_unset=True)
    if uses_groups(model):
        # The gaps of a node whose group was trained on would flatter the verdict.
        graph = graph.derive(lambda data: data.with_groups_of(train.rows))

    def pair(nodes: Nodes) -> tuple[Any, np.ndarray]:
        return input_for(model, graph[nodes.rows]), task.classes[nodes.labels]

    return fit_in_place(
        model,
        *pair(train),
        sample_weight=train.weights if train.is_weighted else None,
        validation=pair(task.validation) if task.is_split_by_user else None,
    )


def probabilities_of(model: Any, graph: Graph, classes: np.ndarray) -> np.ndarray:
    """A probability for each of ``classes``, even from a model that has none, or lacks a class."""
    X = input_for(model, graph.observed)
    scores = class_scores(model, X)
    if scores is None:
        scores = model.predict(X)[:, None] == model.classes_
    elif not hasattr(model, "predict_proba"):
        scores = softmax(scores, axis=1)
    probabilities = np.zeros((len(graph), len(classes)))
    probabilities[:, [classes.tolist().index(each) for each in model.classes_.tolist()]] = scores
    return probabilities
