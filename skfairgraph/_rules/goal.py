"""What a user asks of the decisions: the bounds to keep, and what to maximise within them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._utils.params import NONE, POSITIVE, Rule, Rules, one_of, real
from ..metrics._confusion import RATIO, judged_classes

_COSTS = Rule(
    "a pair of positive numbers, (false_positive, false_negative)",
    lambda value: (
        isinstance(value, list | tuple | np.ndarray)
        and np.shape(value) == (2,)
        and all(map(POSITIVE.accepts, value))
    ),
)
GOAL_RULES: Rules = {
    "max_gap": real(0, 1),
    "constraint": one_of("both", "delta_sp", "delta_eo", "delta_odds"),
    "min_ratio": real(0, 1, ends="(]") | NONE,
    "selection_rate": real(0, 1, ends="()") | NONE,
    "costs": _COSTS | NONE,
    "scoring": one_of("accuracy", "balanced_accuracy", "f1", "roc_auc"),
}


@dataclass(frozen=True)
class Goal:
    """The parameters of ``GOAL_RULES``, for a task's classes."""

    max_gap: float
    constraint: str
    min_ratio: float | None
    selection_rate: float | None
    costs: Any
    scoring: str
    n_classes: int
    positive: int | None

    def __post_init__(self) -> None:
        if self.selection_rate is not None and self.positive is None:
            raise ValueError(
                f"selection_rate is the share of the positive class, and y has {self.n_classes} "
                "classes. Name it with pos_label."
            )
        if self.costs is not None and self.n_classes > 2:
            raise ValueError(
                f"costs are those of a false positive and a false negative, which needs two "
                f"classes, and y has {self.n_classes}."
            )

    @property
    def gap_names(self) -> list[str]:
        return ["delta_sp", "delta_eo"] if self.constraint == "both" else [self.constraint]

    @property
    def bounds(self) -> dict[str, float]:
        """The bound on each gap. That of the ratio is on the gap between the rates' logarithms."""
        bounds = dict.fromkeys(self.gap_names if self.max_gap < 1 else [], float(self.max_gap))
        if self.min_ratio is not None:
            bounds[RATIO] = float(abs(np.log(self.min_ratio)))
        return bounds

    def describe_bounds(self) -> str:
        parts = []
        if self.max_gap < 1:
            parts.append(f"{' and '.join(self.gap_names)} within {self.max_gap:g}")
        if self.min_ratio is not None:
            parts.append(f"the ratio of selection rates at {self.min_ratio:g} or more")
        return ", and ".join(parts)

    def class_gains(self, probabilities: np.ndarray) -> np.ndarray:
        """What a right decision for each class is worth, where always being right is worth 1.

        ``probabilities`` are calibrated, with a row for each class.
        """
        base_rates, gains = probabilities.mean(axis=1).clip(1e-9), np.ones(self.n_classes)
        if self.costs is not None:
            gains = np.array(self.costs if self.positive else self.costs[::-1], dtype=float)
        elif self.scoring == "balanced_accuracy":
            gains = 1 / base_rates
        elif self.scoring == "f1":
            for label in range(self.n_classes)[judged_classes(self.positive)]:
                gains[label] = _odds_for_f1(probabilities[label])
        return gains / (gains @ base_rates)


def _odds_for_f1(probabilities: np.ndarray) -> float:
    """The weight that puts a class's threshold at half of its best F1 (Lipton et al. 2014)."""
    true_positives = np.sort(probabilities)[::-1].cumsum()
    n_selected, n_positives = np.arange(1, len(probabilities) + 1), true_positives[-1]
    threshold = np.max(true_positives / (n_selected + n_positives)).clip(1e-9)
    return (1 - threshold) / threshold
