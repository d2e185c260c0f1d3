"""Labels, predictions and groups, checked against each other and counted."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._compose.predicting import (
    chosen_pos_label,
    predict_with_scores,
    predicts_numbers,
)
from .._graph import Graph
from .._graph.arrays import check_length, check_same_order, plain_value
from .._graph.categories import Categories, read_groups
from .._graph.labels import read_labels, read_node_labels, read_weights
from .._graph.pairs import as_cases
from ..exceptions import UndefinedRateWarning
from ._confusion import GAP_RATES, RATIO, Confusion


@dataclass(frozen=True, eq=False)
class Outcomes:
    """What was true of each node and what was predicted, as codes into ``classes``."""

    true: np.ndarray
    predicted: np.ndarray
    groups: Categories
    classes: np.ndarray
    positive: int | None
    weights: np.ndarray | None = None

    @classmethod
    def of_predictions(
        cls, y_true: Any, y_pred: Any, sensitive_features: Any, pos_label: Any, *, binary: bool
    ) -> "Outcomes":
        """From arrays. ``binary`` says whether two classes need a positive one."""
        true, predicted = read_labels(y_true, "y_true"), _read_predictions(y_pred)
        check_length("y_true", len(true.codes), "y_pred", len(predicted.codes))
        groups = read_sensitive_features(sensitive_features, y_true, len(predicted.codes))
        classes = all_classes(true.names, predicted.names)
        if pos_label is None and binary and len(classes) <= 2:
            pos_label = _default_positive(classes)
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
        refuse_regressor(estimator)
        return cls._of_model(estimator, *_read_truth(G, y), estimator.predict(G))

    @classmethod
    def with_scores(cls, estimator: Any, G: Any, y: Any) -> tuple["Outcomes", np.ndarray | None]:
        """As ``of_estimator``, and also the model's ``class_scores``."""
        truth = _read_truth(G, y)
        predicted, scores = predict_with_scores(estimator, G)
        return cls._of_model(estimator, *truth, predicted), scores

    @classmethod
    def _of_model(
        cls, estimator: Any, true: Categories, groups: Categories, y_pred: Any
    ) -> "Outcomes":
        predicted = _read_predictions(y_pred)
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

    def weighted(self, sample_weight: Any) -> "Outcomes":
        if sample_weight is None:
            return self
        weights = read_weights(sample_weight, len(self.true), "y_pred")
        return replace(self, weights=weights / weights.max())

    @property
    def weights_or_ones(self) -> np.ndarray:
        return np.ones(len(self.true)) if self.weights is None else self.weights

    @cached_property
    def confusion(self) -> Confusion:
        return self.count(self.weights)

    def count(self, weights: np.ndarray | None) -> Confusion:
        return Confusion.counter(
            self.groups.codes,
            self.true,
            n_groups=len(self.groups.names),
            n_classes=len(self.classes),
            positive=self.positive,
            weights=weights,
        )(self.predicted)

    def gap(self, name: str) -> float:
        """A gap or the ratio, with a warning that names the groups that it leaves out."""
        value = self.confusion.selection_ratio() if name == RATIO else self.confusion.gap(name)
        for rate in GAP_RATES["delta_sp" if name == RATIO else name]:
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


def read_sensitive_features(sensitive_features: Any, y_true: Any, n_nodes: int) -> Categories:
    """The groups that a metric is given beside its predictions."""
    if sensitive_features is None:
        raise ValueError("sensitive_features is None. A gap needs the group of each node.")
    groups = read_groups(sensitive_features, "sensitive_features")
    check_length("sensitive_features", len(groups.codes), "y_pred", n_nodes)
    index = y_true.index if isinstance(y_true, pd.Series) else None
    check_same_order(sensitive_features, index, "sensitive_features", "y_true")
    return groups


def groups_to_compare(graph: Graph) -> Categories:
    groups = graph.observed.groups
    if groups is None:
        raise ValueError(
            "G has no groups to compare. Score on a Graph(X, A, s) or an (X, A, s) tuple."
        )
    return groups


def refuse_regressor(estimator: Any) -> None:
    if predicts_numbers(estimator):
        raise ValueError(
            f"{type(estimator).__name__} predicts numbers, and this score is about classes. Use "
            "neg_delta_mean_scorer, neg_delta_ks_scorer or fairness_scores."
        )


def _read_truth(G: Any, y: Any) -> tuple[Categories, Categories]:
    """The labels and the groups."""
    graph = as_cases(G)
    groups, true = groups_to_compare(graph), read_node_labels(y, graph)
    if not true.known.any():
        raise ValueError("y has no labels to score against: all of its values are missing.")
    return true, groups


def positive_code(classes: np.ndarray, pos_label: Any, name: str = "pos_label") -> int:
    if pos_label not in classes.tolist():
        raise ValueError(
            f"{name}={plain_value(pos_label)!r} is not one of the classes {classes.tolist()}."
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


def _default_positive(classes: np.ndarray) -> int:
    if 1 in classes.tolist() or classes.tolist() in ([], [0], [-1]):
        return 1
    raise ValueError(
        f"It is not plain which of {classes.tolist()} is the positive class. Pass pos_label."
    )
