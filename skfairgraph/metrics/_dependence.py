"""How much more a rate varies between samples than it would over independent nodes."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from .._graph.categories import UNKNOWN
from .._graph.operators import operator_rows
from ._confusion import counted_in
from ._shared_ends import SharedEndVariance
from ._ties import Ties
from ._variances import ClusterVariance, Reach, Sample, WalkVariance

# The communities that are found cut through sparse or blurred real ones. In simulations of those
# they showed about this much of the variance, times the share of the links that they enclosed.
_SHARE_SEEN, _LEAST_ENCLOSED = 0.75, 0.4
_FAR_STEPS = 3  # the depth of our deepest default candidates
_FAR_MARGIN = 2.0  # walks of odd length have no term, and in simulations they added as much again
# Triangles show hidden communities if they are this many times as common as by chance. A few giant
# blocks could account for fewer.
_LEAST_CLOSURE = 1.3
# The share of a hidden community's links that stay inside it. With more it would have been found.
_LINKS_WITHIN = 0.6
# A graph is homophilous where the correlation of classes, summed over a node's neighbours, is above
# this. It is an empirical choice.
_MOST_ALIKE = 2.0
_LEAST_FREEDOM = 3.0  # Student's t with fewer would turn mere noise into intervals from 0 to 1


class DesignEffects(NamedTuple):
    """For one rate, each estimate of its variance over that of independent nodes, less 1."""

    excess: np.ndarray  # (estimates, groups, groups); the diagonal is for a group's own rate
    freedom: np.ndarray  # the degrees of freedom of each

    def at(self, alpha: float) -> np.ndarray:
        """The largest effect, by pair of groups, for intervals at the level ``1 - alpha``."""
        # An estimate from few hubs or clusters calls for Student's t in place of the normal. It
        # applies as far as the variance is dependence, so that noise widens little.
        excess, student = self.excess, stdtrit(self.freedom, alpha / 2) / ndtri(alpha / 2)
        return 1 + np.max(excess * student ** (2 * excess / (1 + excess)), axis=0, initial=0)


class Dependence:
    """The design effects of any predictions for the nodes at ``rows``. Codes may be unknown."""

    def __init__(
        self,
        ties: Ties,
        rows: np.ndarray,
        groups: np.ndarray,
        labels: np.ndarray,
        n_groups: int,
        weights: np.ndarray | None = None,
    ) -> None:
        self.ties, self.rows, self.groups, self.labels = ties, rows, groups, labels
        self.n_groups, self.weights = n_groups, weights
        self._prepared: dict[tuple[str, int], tuple[np.ndarray, Sample, list[Any]]] = {}

    def design_effects(self, rate: str, label: int, predicted: np.ndarray) -> DesignEffects:
        return self._design_effects(rate, label, 1.0 * (predicted == label))

    def of_means(self, values: np.ndarray) -> DesignEffects:
        """The design effects of the groups' means of numbers whose deviation is about 1."""
        return self._design_effects("selection_rate", 0, values)

    def _design_effects(self, rate: str, label: int, values: np.ndarray) -> DesignEffects:
        key = rate, 0 if rate == "selection_rate" else label
        if key not in self._prepared:
            self._prepared[key] = self._prepare(rate, label)
        nodes, sample, variances = self._prepared[key]
        # Rounded, so that a group that is all one way has no residuals at all.
        residuals = sample.centred(values[nodes]).round(9)
        effects, freedom = np.empty((2, len(variances), self.n_groups, self.n_groups))
        for at, each in enumerate(variances):
            effects[at] = each.design_effects(residuals)
            freedom[at] = each.freedom
            if isinstance(each, WalkVariance):
                effects[at] = np.minimum(effects[at], self.ties.max_design_effect)
            # A group that is all one way shows nothing, and is taken to be like the others.
            own = effects[at].diagonal()
            np.fill_diagonal(effects[at], np.where(np.isnan(own), np.fmax.reduce(own), own))
        return DesignEffects(np.fmax(effects - 1, 0), np.fmax(freedom, _LEAST_FREEDOM))

    @cached_property
    def _mean(self) -> Any:
        links = self.ties.links
        assert links is not None
        return operator_rows(links, "mean", np.arange(links.A.shape[0]))

    def _reach(self, labels: np.ndarray) -> Reach:
        """How far to look for dependence, in a rate over nodes with these labels."""
        if self.ties.max_design_effect < np.inf:
            return Reach()
        if self.ties.communities or not self._is_homophilous:
            return Reach(_FAR_STEPS, _FAR_MARGIN, is_certain=bool(self.ties.communities))
        # Likeness that goes by class inflates the far terms. In a rate over one class it does so
        # little, and one more step is safe.
        is_one_class = labels.min() == labels.max() != UNKNOWN
        return Reach(2 if is_one_class else 1)

    @cached_property
    def _pairs_per_link(self) -> float:
        """For each link within a hidden community, about how many pairs share that community."""
        excess, times_chance = self.ties.closure
        # Linking by class closes triangles too, at most as many times as there are classes.
        least = _LEAST_CLOSURE + self._is_homophilous * self.labels.max()
        return _LINKS_WITHIN / excess if times_chance > least else 0.0

    @cached_property
    def _is_homophilous(self) -> bool:
        """Whether people may link by class so much that likeness multiplies with every hop.

        It then does so among independent nodes too, and is no sign of dependence.
        """
        assert self.ties.links is not None
        A, is_labelled = self.ties.links.A, self.labels != UNKNOWN
        rows = self.rows[is_labelled]
        classes = np.eye(self.labels.max() + 1)[self.labels[is_labelled]]
        groups = self.groups[is_labelled] + 1
        residuals = Sample(groups, np.ones(len(rows)), self.n_groups + 1).centred(classes)
        among = A[rows][:, rows].astype(bool)
        scale = among.nnz * np.vdot(residuals, residuals) / len(rows)
        if not scale:
            return True
        correlation = np.vdot(residuals, among @ residuals) / scale + (2 / among.nnz) ** 0.5
        return bool(correlation * A.nnz / A.shape[0] > _MOST_ALIKE)

    def _prepare(self, rate: str, label: int) -> tuple[np.ndarray, Sample, list[Any]]:
        """The nodes that a rate is over, as positions and as a Sample, and its estimators."""
        weights = np.ones(len(self.rows)) if self.weights is None else self.weights
        is_counted = counted_in(rate, label, self.labels) & (self.groups != UNKNOWN)
        nodes, ties = np.flatnonzero(is_counted & (weights > 0)), self.ties
        sample, rows = Sample(self.groups[nodes], weights[nodes], self.n_groups), self.rows[nodes]
        if not len(nodes):
            return nodes, sample, []
        variances: list[Any] = [
            ClusterVariance(sample, labels[rows], _SHARE_SEEN * max(enclosed, _LEAST_ENCLOSED))
            for labels, enclosed in ties.communities
        ]
        if ties.clusters is not None:
            variances.append(ClusterVariance(sample, ties.clusters[rows]))
        if ties.ends is not None:
            variances.append(SharedEndVariance(sample, ties.ends[rows]))
        # A node may be there twice, and weights may be larger where a decision is unusual.
        if self.weights is not None or np.bincount(rows).max() > 1:
            variances.append(ClusterVariance(sample, rows))
        if ties.links is not None:
            labels = self.labels[nodes]
            reach = self._reach(labels)._replace(pairs_per_link=self._pairs_per_link)
            variances.append(WalkVariance(sample, self._mean, rows, labels, reach))
        return nodes, sample, variances
