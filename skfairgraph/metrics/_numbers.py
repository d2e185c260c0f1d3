"""Numeric labels and predictions with their groups, and the gaps between those."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.metrics import r2_score

from .._graph import as_graph
from .._graph.arrays import check_length
from .._graph.categories import UNKNOWN, Categories
from .._graph.labels import read_node_numbers, read_numbers, read_weights
from ..exceptions import UndefinedRateWarning
from ._confusion import ratio, spread
from ._outcomes import groups_to_compare, read_sensitive_features


@dataclass(frozen=True, eq=False)
class Numbers:
    """What was true of each node, which is NaN where that is unknown, and what was predicted."""

    true: np.ndarray
    predicted: np.ndarray
    groups: Categories
    weights: np.ndarray

    @classmethod
    def of_predictions(
        cls, y_true: Any, y_pred: Any, sensitive_features: Any, sample_weight: Any
    ) -> "Numbers":
        predicted = _read_predictions(y_pred)
        true = predicted * np.nan if y_true is None else read_numbers(y_true, "y_true")
        check_length("y_true", len(true), "y_pred", len(predicted))
        groups = read_sensitive_features(sensitive_features, y_true, len(predicted))
        return cls(true, predicted, groups, read_weights(sample_weight, len(true), "y_pred"))

    @classmethod
    def of_estimator(cls, estimator: Any, G: Any, y: Any, sample_weight: Any = None) -> "Numbers":
        graph = as_graph(G)
        groups, true = groups_to_compare(graph), read_node_numbers(y, graph)
        predicted = _read_predictions(estimator.predict(G))
        return cls(true, predicted, groups, read_weights(sample_weight, len(true)))

    @property
    def errors(self) -> np.ndarray:
        return self.predicted - self.true

    def is_counted(self, values: np.ndarray) -> np.ndarray:
        """Which nodes count in their group's figures for these values."""
        return (self.groups.codes != UNKNOWN) & (self.weights > 0) & ~np.isnan(values)

    def means(self, values: np.ndarray) -> np.ndarray:
        """Each group's mean, which is NaN for a group without a value."""
        nodes, n_groups = self.is_counted(values), len(self.groups.names)
        codes, weights = self.groups.codes[nodes], self.weights[nodes]
        totals = np.bincount(codes, weights, n_groups)
        return ratio(np.bincount(codes, weights * values[nodes], n_groups), totals)

    def distribution(self, group: int, points: np.ndarray) -> np.ndarray:
        """The share of a group whose prediction is at most each of ``points``."""
        nodes = self._ascending[self.groups.codes[self._ascending] == group]
        totals = np.append(0, self.weights[nodes].cumsum())
        return ratio(totals[self.predicted[nodes].searchsorted(points, "right")], totals[-1])

    @cached_property
    def _ascending(self) -> np.ndarray:
        return self.predicted.argsort()

    def delta_mean(self) -> float:
        return float(spread(self.means(self.predicted)))

    def delta_error(self) -> float:
        return float(spread(self.means(self.errors)))

    def delta_ks(self) -> float:
        present = np.flatnonzero(~np.isnan(self.means(self.predicted)))
        if len(present) < 2:
            return np.nan
        # At each point, the pair that is furthest apart has the highest and the lowest share.
        points = self.predicted[self._ascending]
        highest, lowest = np.zeros(len(points)), np.ones(len(points))
        for group in present.tolist():
            shares = self.distribution(group, points)
            highest, lowest = np.maximum(highest, shares), np.minimum(lowest, shares)
        return float((highest - lowest).max())

    def gap(self, name: str) -> float:
        """``delta_mean`` or ``delta_ks``, with a warning where it is undefined."""
        value = getattr(self, name)()
        if np.isnan(value):
            present = self.groups.names[~np.isnan(self.means(self.predicted))].tolist()
            warnings.warn(
                f"{name} is undefined, because the only groups are {present}.",
                UndefinedRateWarning,
                stacklevel=3,
            )
        return value

    def accuracy(self) -> dict[str, float]:
        """R², the root mean squared error and the mean absolute error of the labelled nodes."""
        known = ~np.isnan(self.true) & (self.weights > 0)
        if not known.any():
            raise ValueError("y has no labels to score against: all of its values are missing.")
        errors, weights = self.errors[known], self.weights[known]
        return {
            "r2": float(r2_score(self.true[known], self.predicted[known], sample_weight=weights)),
            "rmse": float(np.sqrt(np.average(errors**2, weights=weights))),
            "mae": float(np.average(np.abs(errors), weights=weights)),
        }


def _read_predictions(y_pred: Any) -> np.ndarray:
    predicted = read_numbers(y_pred, "y_pred")
    if (is_missing := np.isnan(predicted)).any():
        raise ValueError(
            f"y_pred is missing at position {is_missing.argmax()}. Every node needs a "
            "prediction: leave out the nodes that have none."
        )
    return predicted
