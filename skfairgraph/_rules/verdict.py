"""What to expect of a chosen rule on new nodes, and whether that is within the bound."""

from typing import NamedTuple

import numpy as np

from .._utils.seeds import private_generator
from ..metrics._confusion import RATIO, spread
from .path import OPEN_MARGIN, Choice

# On the labels needed. Just enough would prove the bound only half of the time, and more labels
# show more dependence.
_SAFETY_FACTOR = 1.3
_N_DRAWS = 400  # the expected gap is then known to about a twentieth of its noise


class Verdict(NamedTuple):
    word: str  # "met", "missed" or "unproven"
    gaps: dict[str, list[float]]  # the value, low and high of each
    labels_needed: int | None


def give_verdict(choice: Choice, bounds: dict[str, float], n_labels: int) -> Verdict:
    """The verdict on a chosen rule, which was set with ``n_labels`` labels.

    To be "met", the bound must be proven for every group. "missed" and the expected gaps go by the
    groups that are large enough to measure.
    """
    trial, is_present = choice.trial, choice.trial.evaluator.scores.group_sizes > 0
    low, high = trial.intervals(choice.design_effects)
    is_pair = (is_present[:, None] & is_present & ~np.eye(len(is_present), dtype=bool))[..., None]
    is_measured = is_pair & trial.is_measured[:, None] & trial.is_measured
    lows = np.max(low, axis=(0, 1), where=is_measured, initial=0)
    highs = np.max(np.nan_to_num(high, nan=np.inf), axis=(0, 1), where=is_pair, initial=0)
    draws = _draw_gaps(choice)

    gaps, is_within, is_beyond = {}, True, choice.is_widened
    for name, bound in bounds.items():
        own = np.array([each.gap == name for each in trial.columns])
        least, most = lows[own].max(), highs[own].max()
        most = most if name == RATIO else min(most, 1)
        value = np.clip(np.fmax.reduce(draws[:, own], axis=1).mean(), least, most)
        is_within = is_within and most <= bound
        is_beyond = is_beyond or least > bound
        ends = np.exp([-value, -most, -least]) if name == RATIO else (value, least, most)
        gaps[name] = [float(each) for each in ends]
    if is_beyond or is_within:
        return Verdict("missed" if is_beyond else "met", gaps, None)
    return Verdict("unproven", gaps, _labels_needed(choice, bounds, n_labels))


def _draw_gaps(choice: Choice) -> np.ndarray:
    """Gaps that new nodes may show, by draw and column.

    The gaps on the nodes that set the rule were made small, so they flatter it. New nodes do not
    share their noise.
    """
    trial, shrinkage = choice.trial, choice.shrinkage
    hits, totals = trial.tally
    rates = (hits + 0.5) / (totals + 1)
    variances = np.where(trial.is_ratio, (1 - rates) / rates, rates * (1 - rates)) / (totals + 1)
    effects = choice.design_effects
    widening = effects.sum(axis=1) - effects.diagonal().T  # over its pairs with the other groups
    variances = variances * shrinkage.reliability * widening / max(len(totals) - 1, 1)
    normal = private_generator().standard_normal((len(totals), _N_DRAWS // 2, totals.shape[1]))
    errors = np.concatenate([normal, -normal], axis=1) * np.sqrt(variances)[:, None]
    return spread((trial.values - shrinkage.amount)[:, None] + errors)


def _labels_needed(choice: Choice, bounds: dict[str, float], n_labels: int) -> int | None:
    """About how many labels, in a graph grown to match, leave room to aim inside the bounds."""
    limits = np.array([bounds[each.gap] for each in choice.trial.columns])
    if not limits.all():
        return None
    low, high = choice.trial.intervals(choice.design_effects)
    widest = np.fmax.reduce((high - low) / 2 / limits, axis=None)  # margin, as a share of its bound
    growth = _SAFETY_FACTOR * ((1 + OPEN_MARGIN) * widest) ** 2  # margins fall as 1 / √labels
    return int(float(f"{n_labels * growth:.2g}")) if growth > 1 else None
