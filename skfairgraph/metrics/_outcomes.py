"""Labels, predictions and groups, checked against each other and counted."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._compose.wrapped import estimators_within
from .._graph import Graph, as_graph
from .._graph.arrays import check_same_order, plain_value
from .._graph.categories import Categories, check_length, read_groups, read_labels
from ..exceptions import UndefinedRateWarning
from ._confusion import GAP_RATES, Confusion


@dataclass(frozen=True, eq=False)
class Outcomes:
    """What was true of each node and what was predicted, as codes into ``classes``."""

    true: np.ndarray
    predicted: np.ndarray
    groups: Categories
    classes: np.ndarray
    positive: int | None

    @classmethod
    def of_predictions(
        cls, y_true: Any, y_pred: Any, sensitive_features: Any, pos_label: Any, *, binary: bool
    ) -> "Outcomes":
        """From arrays. ``binary`` says whether two classes need a positive one."""
        true, predicted = read_labels(y_true, "y_true"), _read_predictions(y_pred)
        if sensitive_features is None:
            raise ValueError("sensitive_features is None. A gap needs the group of each node.")
        groups = read_groups(sensitive_features, "sensitive_features")
        check_length("y_true", len(true.codes), "y_pred", len(predicted.codes))
        check_length("sensitive_features", len(groups.codes), "y_pred", len(predicted.codes))
        index = y_true.index if isinstance(y_true, pd.Series) else None
        check_same_order(sensitive_features, index, "sensitive_features", "y_true")
        classes = all_classes(true.names, predicted.names)
        if pos_label is None and binary and len(classes) <= 2:
            pos_label = _plainly_positive(classes)
        if pos_label is not None and len(classes) < 2:
            classes = all_classes(classes, np.array([pos_label]))
        return cls(
            true.codes_in(classes, "y_true"),
            predicted.codes_in(classes, "y_pred"),
            groups,
            classes,
            None if pos_label is None else positive_code(classes, pos_label),
        )

    @classmethod
    def of_estimator(cls, estimator: Any, G: Any, y: Any) -> "Outcomes":
        """From a fitted model's predictions, with the observed groups of G."""
        graph = as_graph(G)
        groups = graph.observed.groups
        if groups is None:
            raise ValueError(
                "G has no groups to compare. Score on a Graph(X, A, s) or an (X, A, s) tuple."
            )
        true, predicted = read_node_labels(y, graph), _read_predictions(estimator.predict(G))
        if not true.known.any():
            raise ValueError("y has no labels to score against: all of its values are missing.")
        known = np.asarray(getattr(estimator, "classes_", predicted.names))
        classes = all_classes(known, true.names)
        pos_label = chosen_pos_label(estimator)
        if pos_label is None and len(classes) == 2:
            pos_label = known[1] if len(known) == 2 else np.sort(classes)[1]
        return cls(
            true.codes_in(classes, "y"),
            predicted.codes_in(classes, "The prediction"),
            groups,
            classes,
            None if pos_label is None else positive_code(classes, pos_label),
        )

    @cached_property
    def confusion(self) -> Confusion:
        return Confusion.counter(
            self.groups.codes,
            self.true,
            n_groups=len(self.groups.names),
            n_classes=len(self.classes),
            positive=self.positive,
        )(self.predicted)

    def gap(self, name: str) -> float:
        """A gap, with a warning that names the groups that it leaves out."""
        value = self.confusion.gap(name)
        for rate in GAP_RATES[name]:
            _, totals = self.confusion.tally(rate)
            left_out = self.groups.names[(totals == 0).any(axis=1)].tolist()
            if left_out:
                warnings.warn(
                    f"{name} leaves out the groups {left_out} where they have no node to take a "
                    f"{rate.replace('_', ' ')} over.",
                    UndefinedRateWarning,
                    stacklevel=3,
                )
        if len(self.groups.names) < 2:
            warnings.warn(
                f"{name} is undefined, because the only groups are {self.groups.names.tolist()}.",
                UndefinedRateWarning,
                stacklevel=3,
            )
        return value


def read_node_labels(y: Any, graph: Graph, name: str = "y") -> Categories:
    """The labels of the selected nodes of a graph."""
    labels = read_labels(y, name)
    check_length(name, len(labels.codes), "the graph", len(graph))
    if graph.observed.data.node_ids is not None:
        check_same_order(y, graph.node_ids, name, "the graph's X")
    return labels


def positive_code(classes: np.ndarray, pos_label: Any) -> int:
    if pos_label not in classes.tolist():
        raise ValueError(
            f"pos_label={plain_value(pos_label)!r} is not one of the classes {classes.tolist()}."
        )
    return classes.tolist().index(pos_label)


def _read_predictions(y_pred: Any) -> Categories:
    predicted = read_labels(y_pred, "y_pred")
    if not predicted.known.all():
        raise ValueError(
            f"y_pred is missing at position {predicted.known.argmin()}. Every node needs a "
            "predicted class: leave out the nodes that have none."
        )
    return predicted


def all_classes(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The classes of ``first`` in their order, and then the others of ``second``."""
    classes = list(dict.fromkeys([*first.tolist(), *second.tolist()]))
    if len({isinstance(each, str) for each in classes}) > 1:
        raise ValueError(
            f"The labels mix text and numbers: {first.tolist()} and {second.tolist()}. "
            "True and predicted labels must be of one kind."
        )
    return np.array(classes, dtype=object)


def _plainly_positive(classes: np.ndarray) -> int:
    if 1 in classes.tolist() or classes.tolist() in ([], [0], [-1]):
        return 1
    raise ValueError(
        f"It is not plain which of {classes.tolist()} is the positive class. Pass pos_label."
    )


def chosen_pos_label(estimator: Any) -> Any:
    """The positive class that a model, or the one that decides for it, was given; or None."""
    for each in estimators_within(estimator):
        label = getattr(each, "pos_label_", getattr(each, "pos_label", None))
        if label is not None and hasattr(each, "predict"):
            # An ensemble's members know the classes by their positions.
            inner, outer = (list(getattr(model, "classes_", [])) for model in (each, estimator))
            return (
                outer[inner.index(label)] if label in inner and len(inner) == len(outer) else label
            )
    return None
