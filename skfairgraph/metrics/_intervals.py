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


def share_of_miss(totals: np.ndarray, confidence: float) -> float:
    """The chance of a miss that each pair of groups may have, for all to hold at once."""
    n_defined = (totals > 0).sum(axis=0)
    return (1 - confidence) / max((n_defined * (n_defined - 1) / 2).sum(), 1)


def difference_intervals(
    hits: np.ndarray,
    totals: np.ndarray,
    miss: float,
    design_effects: np.ndarray | float = 1.0,
    in_logs: np.ndarray | bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """Newcombe's interval for each group's rate less each other's, or for their logarithms.

    The ends have the shape (groups, groups, columns), and are NaN where there is no such pair.
    """
    ends = ratio(hits, totals), *wilson(hits, totals, miss)
    rates, low, high = (np.where(in_logs, np.log(each + 1e-9), each) for each in ends)
    below, above = (rates - low) ** 2, (high - rates) ** 2
    differences = rates[:, None] - rates
    differences[np.diag_indices(len(rates))] = np.nan
    return (
        differences - np.sqrt(design_effects * (below[:, None] + above)),
        differences + np.sqrt(design_effects * (above[:, None] + below)),
    )


def gap_interval(confusion: Confusion, name: str, confidence: float) -> tuple[float, float]:
    """An interval for a gap that holds where the true gap is zero too.

    The intervals for the signed differences of all pairs of groups are widened to hold at once
    (Bonferroni). The gap is the largest difference, so it lies between their largest ends.
    """
    if np.isnan(confusion.gap(name)):
        return np.nan, np.nan
    hits, totals = map(np.hstack, zip(*map(confusion.tally, GAP_RATES[name]), strict=True))
    low, high = difference_intervals(hits, totals, share_of_miss(totals, confidence))
    return max(float(np.nanmax(low)), 0.0), min(float(np.nanmax(high)), 1.0)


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
