"""Sampling noise in rates and gaps. Counts have the shape (groups, judged classes)."""

import numpy as np
from scipy.special import gammaincinv, ndtri

from ._confusion import GAP_RATES, RATES, judged_classes, ratio
from ._dependence import Dependence
from ._outcomes import Outcomes
from ._ties import Ties

_FEW_HITS = 3  # hits, up to which Brown et al. replace Wilson's end


def wilson(hits: np.ndarray, totals: np.ndarray, alpha: float) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's interval for each rate, which leaves out the true one with the chance ``alpha``."""
    z, rates = ndtri(1 - alpha / 2), ratio(hits, totals)
    centre = (hits + z**2 / 2) / (totals + z**2)
    radius = z * np.sqrt(hits * (1 - rates) + z**2 / 4) / (totals + z**2)
    low, high = np.clip(centre - radius, 0, rates), np.clip(centre + radius, rates, 1)
    # With a few hits Wilson's end is too near, and Poisson's is taken (Brown et al. 2001).
    few, most = ((each > 1e-9) & (each <= _FEW_HITS) for each in (hits, totals - hits))
    low[few] = np.minimum(low[few], gammaincinv(hits[few], alpha) / totals[few])
    high[most] = np.maximum(
        high[most], 1 - gammaincinv((totals - hits)[most], alpha) / totals[most]
    )
    return low, high


def bonferroni_alpha(totals: np.ndarray, confidence: float) -> float:
    """The alpha for each pair of groups in each column, so that all intervals hold at once."""
    n_defined = (totals > 0).sum(axis=0)
    return (1 - confidence) / max((n_defined * (n_defined - 1) / 2).sum(), 1)


def difference_intervals(
    hits: np.ndarray,
    totals: np.ndarray,
    alpha: float,
    design_effects: np.ndarray | float = 1.0,
    in_logs: np.ndarray | bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """Newcombe's interval for each group's rate less each other's, or for their logarithms.

    The ends have the shape (groups, groups, columns), and are NaN where there is no such pair.
    A pair's counts are divided by its design effect, which gives their effective size.
    """
    efficiency = np.broadcast_to(1 / design_effects, (len(hits), *hits.shape))
    hits, totals = hits[:, None] * efficiency, totals[:, None] * efficiency
    ends = ratio(hits, totals), *wilson(hits, totals, alpha)
    rates, low, high = (np.where(in_logs, np.log(each + 1e-9), each) for each in ends)
    below, above = (rates - low) ** 2, (high - rates) ** 2
    differences = rates - rates.swapaxes(0, 1)
    differences[np.diag_indices(len(rates))] = np.nan
    return (
        differences - np.sqrt(below + above.swapaxes(0, 1)),
        differences + np.sqrt(above + below.swapaxes(0, 1)),
    )


class Intervals:
    """The intervals of one set of outcomes, which allow for weights and for dependent nodes."""

    def __init__(self, outcomes: Outcomes, ties: Ties, rows: np.ndarray, confidence: float) -> None:
        self.outcomes, self.confidence, groups = outcomes, confidence, outcomes.groups
        known = groups.codes, outcomes.true, len(groups.names), outcomes.weights
        dependence = Dependence(ties, rows, *known)
        labels = range(len(outcomes.classes))[judged_classes(outcomes.positive)]
        self.effects = {
            rate: [dependence.design_effects(rate, label, outcomes.predicted) for label in labels]
            for rate in RATES
        }

    def of_rate(self, rate: str) -> tuple[np.ndarray, np.ndarray]:
        alpha = 1 - self.confidence
        effects = np.transpose([each.at(alpha).diagonal() for each in self.effects[rate]])
        hits, totals = self._tally(rate)
        return wilson(hits / effects, totals / effects, alpha)

    def of_gap(self, name: str) -> tuple[float, float]:
        """An interval that holds where the true gap is zero too.

        The intervals for the signed differences of all pairs of groups are widened to hold at once
        (Bonferroni). The gap is the largest difference, so it lies between their largest ends.
        """
        if np.isnan(self.outcomes.confusion.gap(name)):
            return np.nan, np.nan
        low, high = self._largest_ends(GAP_RATES[name], in_logs=False)
        return low, min(high, 1.0)

    def of_ratio(self) -> tuple[float, float]:
        """As ``of_gap``, for the ratio of selection rates: a gap between their logarithms."""
        value = self.outcomes.confusion.selection_ratio()
        if np.isnan(value):
            return np.nan, np.nan
        least, most = self._largest_ends(GAP_RATES["delta_sp"], in_logs=True)
        return min(float(np.exp(-most)), value), float(np.exp(-least))

    def _largest_ends(self, rates: tuple[str, ...], *, in_logs: bool) -> tuple[float, float]:
        hits, totals = map(np.hstack, zip(*map(self._tally, rates), strict=True))
        alpha = bonferroni_alpha(totals, self.confidence)
        effects = np.dstack([each.at(alpha) for rate in rates for each in self.effects[rate]])
        low, high = difference_intervals(hits, totals, alpha, effects, in_logs)
        return max(float(np.nanmax(low)), 0.0), float(np.nanmax(high))

    def _tally(self, rate: str) -> tuple[np.ndarray, np.ndarray]:
        """The counts or, with weights, those of an equally precise plain sample (Kish)."""
        outcomes = self.outcomes
        hits, totals = outcomes.confusion.tally(rate)
        if outcomes.weights is None:
            return hits, totals
        scale = np.nan_to_num(ratio(totals, outcomes.count(outcomes.weights**2).tally(rate)[1]))
        return hits * scale, totals * scale
