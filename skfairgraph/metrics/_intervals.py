"""Sampling noise in rates and gaps. Counts have the shape (groups, judged classes)."""

import numpy as np
from scipy.special import ndtri

from ._confusion import GAP_RATES, Confusion, ratio, spread

_N_SHUFFLES = 2000  # the mean gap is then known to about 2 % of itself


def wilson(hits: np.ndarray, totals: np.ndarray, miss: float) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's interval for each rate, which leaves out the true one with the chance ``miss``."""
    z, rates = ndtri(1 - miss / 2), ratio(hits, totals)
    centre = (hits + z**2 / 2) / (totals + z**2)
    radius = z * np.sqrt(hits * (1 - rates) + z**2 / 4) / (totals + z**2)
    return np.clip(centre - radius, 0, rates), np.clip(centre + radius, rates, 1)


def gap_interval(confusion: Confusion, name: str, confidence: float) -> tuple[float, float]:
    """An interval for a gap that holds where the true gap is zero too.

    Newcombe's intervals for the signed differences of all pairs of groups are widened to hold at
    once (Bonferroni). The gap is the largest difference, so it lies between their largest ends.
    """
    if np.isnan(confusion.gap(name)):
        return np.nan, np.nan
    hits, totals = map(np.hstack, zip(*map(confusion.tally, GAP_RATES[name]), strict=True))
    n_defined = (totals > 0).sum(axis=0)
    low, high = wilson(hits, totals, (1 - confidence) / (n_defined * (n_defined - 1) / 2).sum())
    rates = ratio(hits, totals)
    below, above = (rates - low) ** 2, (high - rates) ** 2
    differences = rates[:, None] - rates
    differences[np.diag_indices(len(rates))] = np.nan
    least = np.nanmax(differences - np.sqrt(below[:, None] + above))
    most = np.nanmax(differences + np.sqrt(above[:, None] + below))
    return max(float(least), 0.0), min(float(most), 1.0)


def chance_gap(confusion: Confusion, name: str) -> float:
    """The mean gap of the same predictions with the groups shuffled."""
    if np.isnan(confusion.gap(name)):
        return np.nan
    rng, spreads = np.random.default_rng(0), []
    for rate in GAP_RATES[name]:
        for hits, totals in zip(*(each.T for each in confusion.tally(rate)), strict=True):
            shuffled = rng.multivariate_hypergeometric(totals, hits.sum(), _N_SHUFFLES)
            spreads.append(spread(ratio(shuffled, totals).T))
    return float(np.fmax.reduce(spreads).mean())
