"""Two estimates of the variance of groups' rates over dependent nodes.

Each gives *design effects*: the variance over that of independent nodes, for each group's rate on
the diagonal and for the difference of two groups' rates elsewhere. Its ``freedom`` is how many
observations it rests on.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._utils.seeds import private_generator
from ._confusion import ratio

# Random vectors estimate the traces. A large graph's traces are long sums, and need few.
_PROBE_BUDGET, _FEWEST_PROBES, _MOST_PROBES = 2_000_000, 2, 32
_COLUMNS_AT_ONCE = 32  # each is as long as the graph
# The standard errors that it takes to count neighbours as alike, and to keep a further term. Both
# are empirical choices.
_BEYOND_NOISE, _SIGNIFICANT = 3.0, 1.5
_ROUNDING = 1e-6  # products are taken in float32


class Reach(NamedTuple):
    """How far along the links dependence may reach. One step from each of two nodes always may."""

    n_steps: int = 1
    margin: float = 1.0  # multiplies what the further steps add
    is_certain: bool = False  # if not, further steps count only where neighbours are alike
    # Where hidden communities make neighbours alike, they make this many times as many pairs alike.
    pairs_per_link: float = 0.0


class Sample:
    """The nodes that one rate is taken over, and the ``shares`` that they have in their group's."""

    def __init__(self, groups: np.ndarray, weights: np.ndarray, n_groups: int) -> None:
        self.groups, self.n_groups = groups, n_groups
        self.shares = weights / np.bincount(groups, weights)[groups]
        entries = self.shares, (groups, np.arange(len(groups)))
        self.averages = sparse.csr_array(entries, shape=(n_groups, len(groups)))
        self.squared_shares = np.bincount(groups, self.shares**2, n_groups)

    def centred(self, values: np.ndarray) -> np.ndarray:
        return values - (self.averages @ values).take(self.groups, axis=0)


class ClusterVariance:
    """The cluster-robust variance, with the correction of Bell and McCaffrey (2002).

    ``share_seen`` is how much of the dependence these clusters are taken to enclose.
    """

    def __init__(self, sample: Sample, clusters: np.ndarray, share_seen: float = 1.0) -> None:
        self.share_seen = share_seen
        cells = clusters.astype(np.int64) * sample.n_groups + sample.groups
        cells, self.cells = np.unique(cells, return_inverse=True)
        self.sample, self.places = sample, np.divmod(cells, sample.n_groups)
        # A cluster with much of a group pulls the group's rate toward itself, and so looks typical.
        shares = np.bincount(self.cells, sample.shares)
        self.corrections = (1 - shares).clip(1e-6) ** -0.5
        sizes, squares = (np.bincount(self.places[1], shares**n, sample.n_groups) for n in (2, 4))
        self.freedom = ratio(_of_sums(sizes) ** 2, _of_sums(squares)) - 1  # Satterthwaite's

    def design_effects(self, residuals: np.ndarray) -> np.ndarray:
        sample = self.sample
        values = np.bincount(self.cells, sample.shares * residuals) * self.corrections
        shape = self.places[0].max() + 1, sample.n_groups
        sums = sparse.csr_array((values, self.places), shape=shape)
        independent = sample.averages @ residuals**2 * sample.squared_shares
        effects = ratio(_of_differences((sums.T @ sums).toarray()), _of_sums(independent))
        excess = np.maximum(effects - 1, 0)
        # The unseen share is made up for as far as the variance is dependence, so that a small
        # excess, which may be noise, is hardly raised.
        return 1 + excess / self.share_seen ** (excess / (1 + excess))


class WalkVariance:
    """Neighbours are alike, and nodes with a neighbour in common average the same columns.

    With P the matrix of neighbours' means, the decisions' covariance is taken to be
    ``c0 I + c1 (P + Pᵀ) / 2 + c2 P Pᵀ``. Least squares on the products of the residuals gives the
    numbers, in time linear in the edges. For a ``reach`` of k steps, further fits add terms up
    to ``Pᵏ Pᵏᵀ``, which see deep models, and communities that overlap too much for a partition.
    """

    def __init__(
        self, sample: Sample, mean: Any, rows: np.ndarray, labels: np.ndarray, reach: Reach
    ) -> None:
        self.sample, self.mean, self.rows, self.reach = sample, mean, rows, reach
        self.own = mean[rows]
        cells = (labels + 1) * sample.n_groups + sample.groups
        self.cells = np.unique(cells, return_inverse=True)[1]

        n_probes = np.clip(_PROBE_BUDGET // (mean.nnz + len(rows)), _FEWEST_PROBES, _MOST_PROBES)
        probes = sample.centred(private_generator().choice([-1.0, 1.0], (len(rows), n_probes)))
        products = np.array([sample.centred(each).ravel() for each in self._products(probes)])
        # Hutchinson's estimate of the trace of each product of two terms: the normal equations.
        self.traces = products @ products.T / n_probes
        # What each term, at a weight of 1, adds to the variances of the rates and differences.
        parts = [
            [sample.averages @ each for each in self._products(columns.T.toarray())]
            for start in range(0, sample.n_groups, _COLUMNS_AT_ONCE)
            for columns in [sample.averages[start : start + _COLUMNS_AT_ONCE]]
        ]
        self.variances = np.array([*map(_of_differences, np.concatenate(parts, axis=2))])

        # A hub's followers all move together, and so are one observation of c2.
        squares = self.own.power(2)
        loads, self.own_paths = squares.sum(axis=0, dtype=float), squares.sum(axis=1, dtype=float)
        self.freedom = ratio(np.sum(loads**2) ** 2, np.sum(loads**4)) - 1
        arrivals = self.own.sum(axis=0, dtype=float)
        self.n_steps, self.n_paths = arrivals[rows].sum(), arrivals @ arrivals - loads.sum()

    def design_effects(self, residuals: np.ndarray) -> np.ndarray:
        by_class = (np.bincount(self.cells, residuals) / np.bincount(self.cells))[self.cells]
        products = self._products(np.column_stack([residuals, by_class]))
        moments = np.array([residuals @ each[:, 0] for each in products])
        # What neighbours have in common beyond their classes, node by node.
        shared = (residuals - by_class) * products[1].sum(axis=1)
        are_alike = shared.sum() >= _BEYOND_NOISE * np.linalg.norm(shared)
        linked = near = self._fit(
            moments[:3] - (0 if are_alike else self._from_homophily(products))
        )
        for n_terms in range(4, len(moments) + 1) if self.reach.is_certain or are_alike else ():
            # On a dense graph a far term's noise is multiplied most, so each must be significant.
            if not self._significant_weight(moments[:n_terms], -1):
                break
            further = self._fit(moments[:n_terms]) - near
            linked = np.maximum(linked, near + self.reach.margin * further)
        if self.reach.pairs_per_link:
            of_links = self._significant_weight(moments[:3], 1) * self.variances[1]
            linked = np.maximum(linked, near + self.reach.pairs_per_link * of_links)
        return ratio(linked, np.mean(residuals**2) * self.variances[0])

    def _fit(self, moments: np.ndarray) -> np.ndarray:
        """The variances, from the residuals' products under the first few terms."""
        weights = self._inverse(len(moments)) @ moments
        return np.tensordot(weights, self.variances[: len(moments)], 1)

    def _significant_weight(self, moments: np.ndarray, term: int) -> float:
        """A term's weight in the fit of these moments, or zero where that could be noise."""
        inverse = self._inverse(len(moments))
        weight, variance = inverse[term] @ moments, moments[0] / len(self.rows)
        return (
            weight
            if weight > _SIGNIFICANT * variance * np.sqrt(2 * abs(inverse[term, term]))
            else 0.0
        )

    def _inverse(self, n_terms: int) -> np.ndarray:
        """The inverse of the normal equations of the first terms.

        Far terms are tiny beside the others, so each is scaled first, unless it is mere rounding.
        """
        traces = self.traces[:n_terms, :n_terms]
        sizes = np.sqrt(traces.diagonal())
        factors = np.nan_to_num(ratio(1.0 * (sizes > _ROUNDING * sizes[0]), sizes))
        scales = np.outer(factors, factors)
        return np.linalg.pinv(traces * scales, rcond=1e-6) * scales

    def _products(self, columns: np.ndarray) -> list[np.ndarray]:
        """The product of each term's matrix with these columns."""
        values = np.ascontiguousarray(columns, self.own.dtype)
        placed = np.zeros((self.mean.shape[0], values.shape[1]), values.dtype)
        placed[self.rows] = values
        gathered = self.own.T @ values
        products = [values, (self.own @ placed + gathered[self.rows]) / 2, self.own @ gathered]
        for n_further in range(1, self.reach.n_steps):
            returned = gathered = self.mean.T @ gathered
            for _ in range(n_further):
                returned = self.mean @ returned
            products.append(self.own @ returned)
        return [each.astype(float) for each in products]

    def _from_homophily(self, products: list[np.ndarray]) -> np.ndarray:
        """The part of the first three moments that linking by class explains.

        People who seek out their own class are alike, and are still a random sample.
        """
        by_class = products[0][:, 1]
        squares, one_hop, two_hops = (by_class @ each[:, 1] for each in products[:3])
        if one_hop <= 1e-9:
            return np.zeros(3)
        variance = squares / len(by_class)
        correlation = one_hop / (variance * self.n_steps)
        between_others = max(two_hops - self.own_paths @ by_class**2, 0)
        return np.array([0, one_hop, min(correlation**2 * variance * self.n_paths, between_others)])


def _of_differences(covariance: np.ndarray) -> np.ndarray:
    """The variance of the difference of each two rates, with each rate's own on the diagonal."""
    own = covariance.diagonal()
    return _of_sums(own) - (covariance + covariance.T - 2 * np.diag(own))


def _of_sums(values: np.ndarray) -> np.ndarray:
    """The sum of each two values, with the values themselves on the diagonal."""
    return values + values[:, None] - np.diag(values)
