"""Sampling noise in the groups' means and distributions, and in the gaps between them."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import kolmogi, stdtrit

from .._graph.categories import UNKNOWN
from ._confusion import ratio
from ._dependence import Dependence, DesignEffects
from ._intervals import bonferroni_alpha
from ._numbers import Numbers
from ._ties import Ties

_N_POINTS = 1001  # the quantiles at which each pair of distributions is compared
_QUARTILES = 0.25, 0.5, 0.75  # a gap in distributions is noisiest about the middle
_ROUNDING = 1e-12  # of a mean, so that equal values never differ by more than chance


class _Moments(NamedTuple):
    """Each group's moments of some values. With weights, ``sizes`` are Kish's effective ones."""

    means: np.ndarray
    sizes: np.ndarray
    variances: np.ndarray
    skews: np.ndarray
    effects: DesignEffects


class NumberIntervals:
    """The intervals of numeric predictions, which allow for weights and for dependent nodes."""

    def __init__(self, numbers: Numbers, ties: Ties, rows: np.ndarray, confidence: float) -> None:
        self.numbers, self.ties, self.rows, self.confidence = numbers, ties, rows, confidence

    @cached_property
    def predictions(self) -> _Moments:
        return self._moments(self.numbers.predicted)

    @cached_property
    def errors(self) -> _Moments:
        return self._moments(self.numbers.errors)

    def of_means(self, moments: _Moments) -> tuple[np.ndarray, np.ndarray]:
        """The interval for each group's mean."""
        alpha = 1 - self.confidence
        below, above = _radii(moments, alpha) * np.sqrt(moments.effects.at(alpha).diagonal())
        return moments.means - below, moments.means + above

    def of_gap_in_means(self, moments: _Moments) -> tuple[float, float]:
        """The largest ends of the intervals for all pairs of groups, which hold at once."""
        alpha = bonferroni_alpha(moments.sizes[:, None], self.confidence)
        below, above = _radii(moments, alpha)
        widening = np.sqrt(moments.effects.at(alpha))
        differences = moments.means[:, None] - moments.means
        return _largest_ends(
            differences - widening * np.hypot(below[:, None], above),
            differences + widening * np.hypot(above[:, None], below),
        )

    def of_gap_in_distributions(self) -> tuple[float, float]:
        """The interval for ``delta_ks``, from Kolmogorov's band, which is conservative."""
        numbers, sizes = self.numbers, self.predictions.sizes
        predicted, alpha = numbers.predicted, bonferroni_alpha(sizes[:, None], self.confidence)
        points = np.quantile(predicted, np.linspace(0, 1, _N_POINTS), method="lower")
        shares = np.array([numbers.distribution(group, points) for group in range(len(sizes))])
        distances = np.array([np.abs(shares - each).max(axis=1) for each in shares])
        halves = (1.0 * (predicted <= cut) for cut in np.quantile(predicted, _QUARTILES))
        effects = np.max([self._design_effects(each).at(alpha) for each in halves], axis=0)
        inverse = ratio(np.ones(len(sizes)), sizes)
        radii = kolmogi(alpha) * np.sqrt(effects * (inverse[:, None] + inverse))
        low, high = _largest_ends(distances - radii, distances + radii)
        between_points = numbers.delta_ks() - np.fmax.reduce(distances, axis=None)
        return low, float(np.minimum(high + between_points, 1))

    def _moments(self, values: np.ndarray) -> _Moments:
        numbers, is_counted = self.numbers, self.numbers.is_counted(values)
        codes, n_groups = numbers.groups.codes[is_counted], len(numbers.groups.names)
        totals, squares = (
            np.bincount(codes, numbers.weights[is_counted] ** power, n_groups) for power in (1, 2)
        )
        means = numbers.means(values)
        residuals = values - np.append(means, np.nan)[numbers.groups.codes]
        variances = numbers.means(residuals**2)
        skews = np.nan_to_num(ratio(numbers.means(residuals**3), variances**1.5))
        sizes = np.nan_to_num(ratio(totals**2, squares))
        return _Moments(means, sizes, variances, skews, self._design_effects(values))

    def _design_effects(self, values: np.ndarray) -> DesignEffects:
        is_defined = ~np.isnan(values)
        standard = np.nan_to_num(values - np.nanmean(values)) / (np.nanstd(values) or 1.0)
        dependence = self._of_all if is_defined.all() else self._of_labelled
        return dependence.of_means(standard)

    @cached_property
    def _of_all(self) -> Dependence:
        return self._dependence(self.numbers.groups.codes)

    @cached_property
    def _of_labelled(self) -> Dependence:
        numbers = self.numbers
        return self._dependence(np.where(np.isnan(numbers.true), UNKNOWN, numbers.groups.codes))

    def _dependence(self, codes: np.ndarray) -> Dependence:
        numbers = self.numbers
        # People who link by their labels are alike, as those who link by class are.
        halves = np.where(
            np.isnan(numbers.true), UNKNOWN, numbers.true > np.nanmedian(numbers.true)
        )
        weights = None if np.ptp(numbers.weights) == 0 else numbers.weights
        return Dependence(self.ties, self.rows, codes, halves, len(numbers.groups.names), weights)


def _radii(moments: _Moments, alpha: float) -> np.ndarray:
    """How far each group's true mean may lie below its own, and above. One node gives no bound."""
    means, sizes, variances, skews, _ = moments
    is_several = sizes > 2 - _ROUNDING
    freedom = np.where(is_several, sizes - 1, np.nan)
    student = stdtrit(freedom, 1 - alpha / 2)
    # A sample of skewed values mostly lacks the long tail, so that side is widened (Johnson 1978).
    skew_term = skews * (2 * student**2 + 1) / (6 * np.sqrt(freedom))
    radii = (student + np.maximum([-skew_term, skew_term], 0)) * np.sqrt(variances / freedom)
    return np.where(is_several | (sizes == 0), radii + _ROUNDING * np.abs(means), np.inf)


def _largest_ends(lows: np.ndarray, highs: np.ndarray) -> tuple[float, float]:
    is_pair = ~np.eye(len(lows), dtype=bool) & ~np.isnan(lows)
    if not is_pair.any():
        return np.nan, np.nan
    return max(float(lows[is_pair].max()), 0.0), float(highs[is_pair].max())
