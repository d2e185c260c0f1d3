"""A classifier's fit arguments, checked and split into training and validation nodes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.utils import check_array
from sklearn.utils.class_weight import compute_class_weight

from .._graph import Graph, as_graph
from .._graph.categories import UNKNOWN, Categories, check_length
from .._graph.data import GraphData
from ..metrics._confusion import Confusion
from ..metrics._outcomes import positive_code, read_node_labels

_MIN_HELD_OUT = 10


@dataclass(frozen=True, eq=False)
class Nodes:
    """Labelled nodes: their rows in the whole graph, their class codes and their weights."""

    rows: np.ndarray
    labels: np.ndarray
    weights: np.ndarray

    def __getitem__(self, key: Any) -> "Nodes":
        return Nodes(self.rows[key], self.labels[key], self.weights[key])

    def __len__(self) -> int:
        return len(self.rows)

    @classmethod
    def joined(cls, parts: list["Nodes"]) -> "Nodes":
        fields = zip(*((each.rows, each.labels, each.weights) for each in parts), strict=True)
        return cls(*map(np.concatenate, fields))


@dataclass(frozen=True, eq=False)
class Task:
    """Everything that a classifier may learn from."""

    graph: Graph  # whole
    classes: np.ndarray
    positive: int | None  # None where every class is judged
    train: Nodes
    validation: Nodes
    is_split_by_user: bool

    @property
    def edited(self) -> GraphData:
        """The graph to learn from."""
        return self.graph.data

    @property
    def observed(self) -> GraphData:
        """The graph to validate on."""
        return self.graph.observed.data

    @property
    def n_groups(self) -> int:
        return 0 if self.observed.groups is None else len(self.observed.groups.names)

    @property
    def has_groups(self) -> bool:
        """Whether there are two groups to compare; a subgraph may have lost all but one."""
        groups = self.observed.groups
        return groups is not None and bool(np.count_nonzero(groups.sizes) > 1)

    def groups_of(self, rows: np.ndarray) -> np.ndarray:
        """The observed group codes of these nodes."""
        groups = self.observed.groups
        return np.full(len(rows), UNKNOWN) if groups is None else groups.codes[rows]

    def counter(self, nodes: Nodes) -> Callable[[np.ndarray], Confusion]:
        """A function from the predicted codes of these nodes to their counts."""
        is_weighted = nodes.weights.min() != nodes.weights.max()
        return Confusion.counter(
            self.groups_of(nodes.rows),
            nodes.labels,
            n_groups=self.n_groups,
            n_classes=len(self.classes),
            positive=self.positive,
            weights=nodes.weights if is_weighted else None,
        )

    def log_class_shares(self) -> np.ndarray:
        """The logits of a model that knows only the weighted training classes, about zero."""
        totals = np.bincount(self.train.labels, self.train.weights, minlength=len(self.classes))
        logs = np.log(totals / totals.sum() + 1e-6)
        return logs - logs.mean()

    def log_prior_shift(self) -> np.ndarray:
        """What to add to the logits where the training classes are not in their true shares.

        Published splits train on balanced classes, and the validation nodes show the real ones.
        """
        n_classes = len(self.classes)
        if not self.is_split_by_user:
            return np.zeros(n_classes)
        trained = np.bincount(self.train.labels, minlength=n_classes) / len(self.train)
        # Ten imagined nodes keep a small validation set from moving the shares far.
        actual = np.bincount(self.validation.labels, minlength=n_classes) + 10 * trained
        return np.log(np.maximum(actual / actual.sum(), 1e-12) / np.maximum(trained, 1e-12))

    def weighted_by_class(self, class_weight: Any) -> "Task":
        if class_weight is None:
            return self

        def weigh(nodes: Nodes) -> Nodes:
            if class_weight == "balanced":
                totals = np.bincount(nodes.labels, nodes.weights)
                return replace(nodes, weights=nodes.weights / totals[nodes.labels])
            weights = compute_class_weight(class_weight, classes=self.classes, y=self.classes)
            return replace(nodes, weights=nodes.weights * weights[nodes.labels])

        return replace(self, train=weigh(self.train), validation=weigh(self.validation))


def read_task(
    graph: Graph,
    y: Any,
    sample_weight: Any,
    validation: Any,
    validation_fraction: float,
    pos_label: Any,
    rng: np.random.Generator,
) -> Task:
    if y is None:
        raise ValueError("A classifier requires y to be passed, but the target y is None.")
    labels = read_node_labels(y, graph)
    nodes = _labelled(graph, labels.codes, _read_weights(sample_weight, len(graph)))
    present = labels.names[np.unique(nodes.labels)].tolist()
    if len(present) < 2:
        raise ValueError(
            f"y has {len(present)} class among its labelled nodes of nonzero weight, {present}. "
            "A classifier needs more than one class."
        )
    classes = labels.names
    if validation is None:
        train, held_out = hold_out(nodes, validation_fraction, rng)
    else:
        train, held_out = nodes, _read_validation(validation, graph, nodes, labels)
    if pos_label is None:
        positive = 1 if len(classes) == 2 else None
    else:
        positive = positive_code(classes, pos_label)
    return Task(graph.whole, classes, positive, train, held_out, validation is not None)


def _labelled(graph: Graph, codes: np.ndarray, weights: np.ndarray) -> Nodes:
    return Nodes(graph.nodes, codes, weights)[(codes != UNKNOWN) & (weights > 0)]


def _read_weights(sample_weight: Any, n_nodes: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(n_nodes)
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.ndim != 1:
        raise ValueError(f"sample_weight needs one value a node, not the shape {weights.shape}.")
    check_length("sample_weight", len(weights), "the graph", n_nodes)
    if weights.min() < 0:
        raise ValueError(
            f"sample_weight has the value {weights.min()}. Weights cannot be negative."
        )
    if not weights.any():
        raise ValueError("Every sample_weight is zero. At least one weight must be positive.")
    return weights


def hold_out(nodes: Nodes, fraction: float, rng: np.random.Generator) -> tuple[Nodes, Nodes]:
    """Split each class. With too few nodes to spare, the training nodes validate themselves."""
    # A node that a view repeats must not land on both sides.
    _, firsts, copies = np.unique(nodes.rows, return_index=True, return_inverse=True)
    firsts.sort()
    is_held = np.zeros(len(firsts), dtype=bool)
    for label in np.unique(nodes.labels):
        members = rng.permutation(firsts[nodes.labels[firsts] == label])
        is_held[copies[members[: min(round(fraction * len(members)), len(members) - 1)]]] = True
    if is_held.sum() < _MIN_HELD_OUT:
        return nodes, nodes
    return nodes[~is_held[copies]], nodes[is_held[copies]]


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
