"""An estimator's fit arguments, checked and split into training and validation nodes."""

import warnings
from typing import Any

import numpy as np

from .._graph import Graph, as_graph
from .._graph.categories import UNKNOWN
from .._graph.labels import (
    FOR_NUMBERS,
    MAX_CLASSES,
    read_node_labels,
    read_node_numbers,
    read_weights,
)
from .._utils.arguments import argument
from ..exceptions import WildLabelWarning
from ..metrics._outcomes import positive_code
from .base import Nodes
from .classes import Classification
from .numbers import Regression, standardised
from .splits import hold_out, hold_out_numbers
from .wild_labels import describe_wild_labels, find_wild_labels

_VALIDATION_Y = "validation's y"
_FEW_CLASSES = 20  # more numbers, unless they are 0, 1, 2 and so on, look like a measurement
# Such numbers are refused where a class has fewer labels than this on average: where most labels
# differ, or where there are over MAX_CLASSES classes and each is too rare to be learned.
_LEAST_CLASS_SIZE, _LEAST_SIZE_OF_MANY = 2, 10


def read_classification(
    graph: Graph,
    y: Any,
    sample_weight: Any,
    validation: Any,
    validation_fraction: float,
    pos_label: Any,
    seed: int,
) -> Classification:
    """The task of a classifier. Its labels are positions among the sorted classes."""
    if y is None:
        raise ValueError("A classifier requires y to be passed, but the target y is None.")
    labels = read_node_labels(y, graph)
    nodes = _nodes_with_classes(graph, labels.codes, read_weights(sample_weight, len(graph)))
    present = labels.names[np.unique(nodes.labels)].tolist()
    if len(present) < 2:
        raise ValueError(
            f"y has {len(present)} class among its labelled nodes of nonzero weight, {present}. "
            "A classifier needs more than one class."
        )
    classes = labels.names
    _check_for_measurement(classes, labels.sizes)
    if validation is None:
        train, held_out = hold_out(nodes, validation_fraction, seed)
    else:
        view = _validation_view(validation, graph)
        of_view = read_node_labels(validation[1], view, _VALIDATION_Y)
        codes = of_view.codes_in(classes, _VALIDATION_Y)
        train, held_out = nodes, _nodes_with_classes(view, codes, np.ones(len(view)))
        _check_validation(held_out, train, graph)
    if pos_label is None:
        positive = 1 if len(classes) == 2 else None
    else:
        positive = positive_code(classes, pos_label)
    return Classification(graph.whole, train, held_out, validation is not None, classes, positive)


def _check_for_measurement(classes: np.ndarray, sizes: np.ndarray) -> None:
    if classes.dtype.kind not in "iuf" or len(classes) <= _FEW_CLASSES:
        return
    is_numbering = classes[0] in (0, 1) and (np.diff(classes) == 1).all()
    if is_numbering and np.median(sizes) > 1:
        return
    message = (
        f"y has {len(classes):,} different numbers in {sizes.sum():,} labels, and looks like a "
        f"measurement. {FOR_NUMBERS} If each number is a class, pass y.astype(str)."
    )
    if sizes.mean() < (_LEAST_SIZE_OF_MANY if len(classes) > MAX_CLASSES else _LEAST_CLASS_SIZE):
        raise ValueError(message)
    warnings.warn(message, stacklevel=6)


def read_regression(
    graph: Graph,
    y: Any,
    sample_weight: Any,
    validation: Any,
    validation_fraction: float,
    keep_wild_labels: bool,
    seed: int,
) -> Regression:
    """The task of a regressor. Its labels are standardised, once any wild ones are set aside."""
    if y is None:
        raise ValueError("A regressor requires y to be passed, but the target y is None.")
    nodes = _nodes_with_numbers(
        graph, read_node_numbers(y, graph), read_weights(sample_weight, len(graph))
    )
    if (n_labelled := len(np.unique(nodes.rows))) < 2:
        raise ValueError(
            f"y has {n_labelled} sample with a label and a nonzero weight. A regressor needs more."
        )
    if not keep_wild_labels:
        nodes = _without_wild(nodes, graph)
    mean = np.average(nodes.labels, weights=nodes.weights)
    deviation = np.sqrt(np.average((nodes.labels - mean) ** 2, weights=nodes.weights))
    nodes = standardised(nodes, mean, deviation)
    if validation is None:
        train, held_out = hold_out_numbers(nodes, validation_fraction, seed)
    else:
        view = _validation_view(validation, graph)
        numbers = read_node_numbers(validation[1], view, _VALIDATION_Y)
        train, held_out = nodes, _nodes_with_numbers(view, numbers, np.ones(len(view)))
        if not keep_wild_labels:
            held_out = _without_wild(held_out, graph)
        held_out = standardised(held_out, mean, deviation)
        _check_validation(held_out, train, graph)
    is_split = validation is not None
    return Regression(graph.whole, train, held_out, is_split, float(mean), float(deviation))


def _without_wild(nodes: Nodes, graph: Graph) -> Nodes:
    is_wild = find_wild_labels(nodes.labels, graph.observed.data.X, nodes.rows)
    if len(wild := nodes[is_wild]):
        warnings.warn(
            f"{describe_wild_labels(wild.labels, graph.whole.node_ids[wild.rows])} If they are "
            f"right, pass {argument('keep_wild_labels', True)}.",
            WildLabelWarning,
            stacklevel=6,
        )
    return nodes[~is_wild]


def _nodes_with_numbers(graph: Graph, numbers: np.ndarray, weights: np.ndarray) -> Nodes:
    return Nodes(graph.nodes, numbers, weights)[~np.isnan(numbers) & (weights > 0)]


def _nodes_with_classes(graph: Graph, codes: np.ndarray, weights: np.ndarray) -> Nodes:
    return Nodes(graph.nodes, codes, weights)[(codes != UNKNOWN) & (weights > 0)]


def _validation_view(validation: Any, graph: Graph) -> Graph:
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
    return view


def _check_validation(nodes: Nodes, train: Nodes, graph: Graph) -> None:
    if not len(nodes):
        raise ValueError("validation has no labelled node. Pass some, or validation=None.")
    shared = np.intersect1d(nodes.rows, train.rows)
    if len(shared):
        raise ValueError(
            f"{len(shared):,} validation nodes overlap with the training nodes, such as node "
            f"{graph.whole.node_ids[shared[0]]}. Leave them out of the nodes being fitted or "
            "searched; to search on a fixed split, use PredefinedSplit with refit=False."
        )
