"""The search for per-group thresholds."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit
from scipy.stats import rankdata
from sklearn.linear_model import LogisticRegression

from .._graph.categories import UNKNOWN

_N_THRESHOLDS, _N_WINDOWS = 500, 400  # steps of about a quarter of a point in a rate
# With this many positive labels, a group's own rates count as much as the calibrated model's.
_HALF_WEIGHT_LABELS = 100


@dataclass(frozen=True, eq=False)
class Curve:
    """What happens in one group at each threshold, from the highest to the lowest."""

    thresholds: np.ndarray
    selection_rates: np.ndarray
    true_positive_rates: np.ndarray
    false_positive_rates: np.ndarray
    n_nodes: int
    base_rate: float
    n_positive_labels: int


def make_curves(
    scores: np.ndarray,
    groups: np.ndarray,
    rows: np.ndarray,
    is_positive: np.ndarray,
    weights: np.ndarray,
) -> dict[int, Curve]:
    """A curve for each group code. ``rows`` are the labelled nodes among all of ``scores``.

    Selection needs no labels. For the other rates, a group's labels are blended with a smooth
    model of the label over all of its nodes, because thresholds soon overfit a few labels.
    """
    probabilities = _calibrate(scores, groups, rows, is_positive, weights)
    curves = {}
    for group in np.unique(groups).tolist():
        own, labelled = groups == group, groups[rows] == group
        thresholds = _candidate_thresholds(scores[own])
        n_positive = int(is_positive[labelled].sum())
        label_weight = n_positive / (n_positive + _HALF_WEIGHT_LABELS)
        rates, totals = [], []
        for modelled, observed in ((probabilities, is_positive), (1 - probabilities, ~is_positive)):
            counted = (weights * observed)[labelled]
            smooth = _share_above(scores[own], modelled[own], thresholds)
            empirical = (
                _share_above(scores[rows][labelled], counted, thresholds)
                if counted.any()
                else smooth
            )
            rates.append(label_weight * empirical + (1 - label_weight) * smooth)
            totals.append(modelled[own].sum())
        selected = _share_above(scores[own], np.ones(own.sum()), thresholds)
        curves[group] = Curve(
            thresholds, selected, rates[0], rates[1], own.sum(), totals[0] / sum(totals), n_positive
        )
    return curves


def _calibrate(
    scores: np.ndarray,
    groups: np.ndarray,
    rows: np.ndarray,
    is_positive: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """Each node's chance of being positive, given its score and its group."""
    if is_positive.all() or not is_positive.any():
        return np.clip(scores, 1e-6, 1 - 1e-6)
    log_odds = logit(np.clip(scores, 1e-6, 1 - 1e-6))
    columns = [log_odds, logit(rankdata(scores) / (len(scores) + 1))]
    # Large inputs need small weights, so the regression's L2 penalty hardly shrinks them.
    columns = [3 * each / (each.std() + 1e-12) for each in columns]
    inputs = np.column_stack([*columns, groups[:, None] == np.unique(groups)])
    model = LogisticRegression(max_iter=1000).fit(
        inputs[rows], is_positive, weights / weights.mean()
    )
    return model.predict_proba(inputs)[:, 1].clip(1e-9, 1 - 1e-9)


def _candidate_thresholds(scores: np.ndarray) -> np.ndarray:
    """Midway between distinct scores, at even steps of the selection rate."""
    distinct = np.unique(scores)
    steps = np.quantile(scores, np.linspace(0, 1, _N_THRESHOLDS), method="lower")
    places = np.unique(distinct.searchsorted(steps))
    places = places[places < len(distinct) - 1]
    return np.concatenate(
        [[np.inf], (distinct[places] + distinct[places + 1])[::-1] / 2, [-np.inf]]
    )


def _share_above(scores: np.ndarray, weights: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    order = np.argsort(-scores)
    totals = np.concatenate([[0], np.cumsum(weights[order])])
    return totals[np.searchsorted(-scores[order], -thresholds)] / totals[-1]


def gains(curves: dict[int, Curve], balanced: bool) -> dict[int, np.ndarray]:
    """What each group's thresholds add to the score, over selecting no one."""
    positives, negatives = np.sum(
        [(c.n_nodes * c.base_rate, c.n_nodes * (1 - c.base_rate)) for c in curves.values()], axis=0
    )
    if not balanced:
        positives = negatives = (positives + negatives) / 2
    return {
        group: c.n_nodes
        / 2
        * (
            c.base_rate * c.true_positive_rates / positives
            - (1 - c.base_rate) * c.false_positive_rates / negatives
        )
        for group, c in curves.items()
    }


def search_windows(
    curves: dict[int, Curve], gain: dict[int, np.ndarray], parity: float, opportunity: float
) -> dict[int, int]:
    """The place on each curve of the best thresholds whose rates fit in windows of these widths.

    Both rates grow along a curve, so a pair of windows leaves each group one stretch of it, and
    the groups choose independently. The windows at zero always fit: no one is selected.
    """
    starts = np.linspace(0, 1, _N_WINDOWS + 1)

    def stretch(rates: np.ndarray, width: float) -> tuple[np.ndarray, np.ndarray]:
        return rates.searchsorted(starts - 1e-12), rates.searchsorted(starts + width, "right")

    def options(group: int) -> tuple[np.ndarray, np.ndarray]:
        curve = curves[group]
        first, stop = (each[:, None] for each in stretch(curve.selection_rates, parity))
        is_judged = curve.n_positive_labels > 0
        lowest, highest = (
            stretch(curve.true_positive_rates, opportunity) if is_judged else (0 * starts, np.inf)
        )
        return np.maximum(first, lowest).astype(int), np.minimum(stop, highest + 0 * starts).astype(
            int
        )

    bound = [group for group in curves if group != UNKNOWN]
    total = np.zeros((len(starts), len(starts)))
    for group in bound:
        # peaks[i, j] is the largest gain from place i up to, and without, place j.
        padded, places = np.concatenate([[-np.inf], gain[group]]), np.arange(len(gain[group]) + 1)
        peaks = np.maximum.accumulate(np.where(places > places[:, None], padded, -np.inf), axis=1)
        total += peaks[options(group)]
    window = np.unravel_index(total.argmax(), total.shape)
    chosen = {}
    for group in bound:
        first, stop = (int(each[window]) for each in options(group))
        chosen[group] = first + int(gain[group][first:stop].argmax())
    return chosen
