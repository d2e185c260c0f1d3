"""The one implementation of every rate, gap and score, on integer codes."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from .._graph.categories import UNKNOWN

MAX_CELLS = 2**26  # groups × classes²; half a GiB of counts

RATES = ("selection_rate", "true_positive_rate", "false_positive_rate")
# The rates that each gap compares between groups.
GAP_RATES = {
    "delta_sp": ("selection_rate",),
    "delta_eo": ("true_positive_rate",),
    "delta_odds": ("true_positive_rate", "false_positive_rate"),
}
RATIO = "selection_ratio"  # the lowest group's selection rate over the highest's


def counted_in(rate: str, label: int, labels: np.ndarray) -> np.ndarray:
    """Which nodes a rate of the class ``label`` is taken over."""
    if rate == "selection_rate":
        return np.ones(len(labels), dtype=bool)
    if rate == "true_positive_rate":
        return labels == label
    return (labels != label) & (labels != UNKNOWN)


def ratio(hits: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """``hits / totals``, and NaN where the total is zero."""
    return hits / np.where(totals > 0, totals, np.nan)


def spread(rates: np.ndarray) -> np.ndarray:
    """Highest minus lowest along the first axis; NaN where fewer than two are defined."""
    if len(rates) < 2:
        return np.full(rates.shape[1:], np.nan)
    ordered = np.sort(rates, axis=0)  # NaN comes last
    return np.fmax.reduce(ordered[1:]) - ordered[0]


def least_over_most(rates: np.ndarray) -> np.ndarray:
    """Lowest over highest along the first axis; NaN where the spread is, or all are zero."""
    most = np.fmax.reduce(rates, initial=np.nan)
    return ratio(np.fmin.reduce(rates, initial=np.nan), np.where(np.isnan(spread(rates)), 0, most))


def defined_sum(*terms: float) -> float:
    """The sum of the terms that are not NaN."""
    return float(sum(term for term in terms if term == term))


def judged_classes(positive: int | None) -> slice:
    """The classes that a gap is about: the positive one, or else all."""
    return slice(None) if positive is None else slice(positive, positive + 1)


@dataclass(frozen=True, eq=False)
class Confusion:
    """Node counts by group, true class and predicted class.

    The first entry along the group axis is for unknown groups, and the first along the true
    class axis for unlabelled nodes. With ``positive=None`` all classes are judged. For the rates
    and gaps, a fourth axis may hold many such counts at once.
    """

    counts: np.ndarray
    positive: int | None

    @classmethod
    def counter(
        cls,
        groups: np.ndarray,
        true: np.ndarray,
        *,
        n_groups: int,
        n_classes: int,
        positive: int | None,
        weights: np.ndarray | None = None,
    ) -> Callable[[np.ndarray], "Confusion"]:
        """A function that counts one set of predictions after another for these nodes."""
        shape = (n_groups + 1, n_classes + 1, n_classes)
        cells, size = ((groups + 1) * shape[1] + true + 1) * n_classes, math.prod(shape)
        if size > MAX_CELLS:
            raise ValueError(
                f"There are {n_classes:,} classes, and the limit beside {n_groups} groups is "
                f"{math.isqrt(MAX_CELLS // shape[0]) - 1:,}. Are the labels ids, or measurements?"
            )
        return lambda predicted: cls(
            np.bincount(cells + predicted, weights, minlength=size).reshape(shape), positive
        )

    def tally(self, rate: str) -> tuple[np.ndarray, np.ndarray]:
        """The numerator and denominator of a rate, each of shape (groups, judged classes)."""
        if rate == "selection_rate":
            hits = self.counts[1:].sum(axis=1)
            totals = hits.sum(axis=1, keepdims=True).repeat(hits.shape[1], axis=1)
        else:
            labelled = self.counts[1:, 1:]
            own = np.arange(labelled.shape[1])
            hits, totals = labelled[:, own, own], labelled.sum(axis=2)
            if rate == "false_positive_rate":
                hits = labelled.sum(axis=1) - hits
                totals = totals.sum(axis=1, keepdims=True) - totals
        judged = judged_classes(self.positive)
        return hits[:, judged], totals[:, judged]

    def gap(self, name: str) -> float:
        """The widest spread of the gap's rates between groups, over the judged classes."""
        return float(self.gaps(name))

    def gaps(self, name: str) -> np.ndarray:
        """The gap of each of the counts along a fourth axis."""
        spreads = (spread(ratio(*self.tally(rate))) for rate in GAP_RATES[name])
        return np.fmax.reduce(reduce(np.maximum, spreads), initial=np.nan)

    def selection_ratio(self) -> float:
        """The lowest group's selection rate over the highest's, for the worst judged class."""
        return float(self.selection_ratios())

    def selection_ratios(self) -> np.ndarray:
        return np.fmin.reduce(least_over_most(ratio(*self.tally(RATES[0]))), initial=np.nan)

    @cached_property
    def matrix(self) -> np.ndarray:
        """The usual confusion matrix, of all labelled nodes."""
        return self.counts[:, 1:].sum(axis=0)

    def accuracy(self) -> float:
        matrix = self.matrix
        return float(matrix.trace() / matrix.sum())

    def balanced_accuracy(self) -> float:
        matrix = self.matrix
        return float(np.nanmean(ratio(matrix.diagonal(), matrix.sum(axis=1))))

    def f1(self) -> float:
        """The F1 score of the positive class, or the mean over the classes that occur."""
        matrix, judged = self.matrix, judged_classes(self.positive)
        hits, totals = matrix.diagonal()[judged], (matrix + matrix.T).sum(axis=0)[judged]
        occurs = totals > 0
        return float((2 * hits[occurs] / totals[occurs]).sum() / max(occurs.sum(), 1))


def roc_auc(true: np.ndarray, scores: np.ndarray) -> float:
    """The mean area under the ROC curve of each class against the rest.

    ``scores`` has a row for each class. This runs after every epoch, where scikit-learn's
    input checks would cost more than the epoch does.
    """
    areas, is_labelled = [], true >= 0
    for label in range(1 if len(scores) == 2 else 0, len(scores)):
        is_member = true == label
        members = np.sort(scores[label].compress(is_member))
        others = np.sort(scores[label].compress(is_labelled ^ is_member))
        if len(members) and len(others):
            below = others.searchsorted(members)
            is_tied = others.take(below, mode="clip") == members
            ties = others.searchsorted(members[is_tied], side="right") - below[is_tied]
            areas.append((below.sum() + ties.sum() / 2) / (len(members) * len(others)))
    return float(sum(areas) / len(areas)) if areas else np.nan
