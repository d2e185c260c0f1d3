"""How much the links widen the sampling noise in a difference between groups' rates.

Neighbours are alike, and nodes with a neighbour in common average the same columns, so their
decisions are correlated. With P the matrix of neighbours' means, the covariance of the decisions is
taken to be ``c0 I + c1 (P + Pᵀ) / 2 + c2 P Pᵀ``. Least squares on the products of the residuals
gives the three numbers, in time linear in the edges, and they give any difference's variance.
"""

from typing import Any

import numpy as np
from scipy import sparse

from .._utils.seeds import private_generator

_N_PROBES = 4  # random vectors for the traces, which are sums over all nodes and so need few


class Dependence:
    """The dependence among the nodes that one rate is taken over.

    ``mean`` has their rows of P, ``rows`` their positions, and ``groups`` their known codes.
    """

    def __init__(self, mean: Any, rows: np.ndarray, groups: np.ndarray, n_groups: int) -> None:
        self.groups, self.sizes = groups, np.maximum(np.bincount(groups, minlength=n_groups), 1)
        self.to_all = mean.astype(float)
        self.among = self.to_all[:, rows]
        probes = private_generator().choice([-1.0, 1.0], (len(rows), _N_PROBES))
        first = (self.among @ probes + self.among.T @ probes) / 2
        images = np.reshape([probes, first, self.to_all @ (self.to_all.T @ probes)], (3, -1))
        self.solver = np.linalg.pinv(images @ images.T / _N_PROBES, rcond=1e-9)
        entries = 1 / self.sizes[groups], (np.arange(len(rows)), groups)
        averages = sparse.csr_array(entries, shape=(len(rows), n_groups))
        spread = self.to_all.T @ averages
        covariances = averages.T @ averages, averages.T @ self.among @ averages, spread.T @ spread
        self.variances = np.array([_of_differences(each.toarray()) for each in covariances])

    def design_effects(self, is_hit: np.ndarray) -> np.ndarray:
        """For each pair of groups, the variance over that of independent nodes; at least 1."""
        rates = np.bincount(self.groups, is_hit, len(self.sizes)) / self.sizes
        residuals = is_hit - rates[self.groups]
        spread = self.to_all.T @ residuals
        moments = [residuals @ residuals, residuals @ (self.among @ residuals), spread @ spread]
        linked = np.tensordot(self.solver @ moments, self.variances, 1)
        independent = moments[0] / max(len(residuals), 1) * self.variances[0]
        return np.maximum(linked / np.where(independent > 0, independent, np.inf), 1)


def cluster_design_effects(
    is_hit: np.ndarray, groups: np.ndarray, n_groups: int, clusters: np.ndarray
) -> np.ndarray:
    """The same where whole clusters are drawn, by the cluster-robust (sandwich) variance."""
    sizes = np.maximum(np.bincount(groups, minlength=n_groups), 1)
    residuals = (is_hit - (np.bincount(groups, is_hit, n_groups) / sizes)[groups]) / sizes[groups]
    sums = sparse.csr_array(
        (residuals, (clusters, groups)), (clusters.max(initial=0) + 1, n_groups)
    )
    independent = _of_differences(np.diag(np.bincount(groups, residuals**2, n_groups)))
    clustered = _of_differences((sums.T @ sums).toarray())
    return np.maximum(clustered / np.where(independent > 0, independent, np.inf), 1)


def _of_differences(covariance: np.ndarray) -> np.ndarray:
    return covariance.diagonal() + covariance.diagonal()[:, None] - covariance - covariance.T
