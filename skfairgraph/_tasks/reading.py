"""A classifier's fit arguments, checked and split into training and validation nodes."""

from typing import Any

import numpy as np

from .._graph import Graph, as_graph
from .._graph.categories import UNKNOWN, Categories, read_weights
from ..metrics._outcomes import positive_code, read_node_labels
from .base import Nodes
from .classes import Classification
from .splits import hold_out


def read_classification(
    graph: Graph,
    y: Any,
    sample_weight: Any,
    validation: Any,
    validation_fraction: float,
    pos_label: Any,
    seed: int,
) -> Classification:
    if y is None:
        raise ValueError("A classifier requires y to be passed, but the target y is None.")
    labels = read_node_labels(y, graph)
    nodes = _labelled(graph, labels.codes, read_weights(sample_weight, len(graph)))
    present = labels.names[np.unique(nodes.labels)].tolist()
    if len(present) < 2:
        raise ValueError(
            f"y has {len(present)} class among its labelled nodes of nonzero weight, {present}. "
            "A classifier needs more than one class."
        )
    classes = labels.names
    if validation is None:
        train, held_out = hold_out(nodes, validation_fraction, seed)
    else:
        train, held_out = nodes, _read_validation(validation, graph, nodes, labels)
    if pos_label is None:
        positive = 1 if len(classes) == 2 else None
    else:
        positive = positive_code(classes, pos_label)
    return Classification(graph.whole, train, held_out, validation is not None, classes, positive)


def _labelled(graph: Graph, codes: np.ndarray, weights: np.ndarray) -> Nodes:
    return Nodes(graph.nodes, codes, weights)[(codes != UNKNOWN) & (weights > 0)]


def _read_validation(validation: Any, graph: Graph, train: Nodes, labels: Categories) -> Nodes:
    if not isinstance(validation, tuple | list) or len(validation) != 2:
        raise ValueError(
            f"validation must be a pair (G[val], y[val]), not a {type(validation).__name__}."
        )
    view = as_graph(validation[0]).observed
    if not view.data.origin.matches(graph.observed.data.origin):
        raise ValueError(
            "validation names nodes of another graph than the one being fitted. Build one Graph "
            "of all nodes, and pass G[train] with validation=(G[val], y[val])."
        )
    codes = read_node_labels(validation[1], view, "validation's y").codes_in(
        labels.names, "validation's y"
    )
    nodes = _labelled(view, codes, np.ones(len(view)))
    if not len(nodes):
        raise ValueError("validation has no labelled node. Pass some, or validation=None.")
    shared = np.intersect1d(nodes.rows, train.rows)
    if len(shared):
        raise ValueError(
            f"{len(shared):,} validation nodes overlap with the training nodes, such as node "
            f"{graph.whole.node_ids[shared[0]]}. Leave them out of the nodes being fitted or "
            "searched; to search on a fixed split, use PredefinedSplit with refit=False."
        )
    return nodes
