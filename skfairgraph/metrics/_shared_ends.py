"""The variance of groups' rates over pairs, which depend on each other where they share a node."""

import numpy as np

from ._variances import ClusterVariance, Sample


class SharedEndVariance:
    """The dyadic cluster-robust variance (Aronow, Samii and Assenova 2015).

    Each node is a cluster of its pairs, so a pair is in two. Its own variance then counts twice,
    and is taken off once.
    """

    def __init__(self, sample: Sample, ends: np.ndarray) -> None:
        twice = Sample(np.tile(sample.groups, 2), np.tile(sample.shares, 2), sample.n_groups)
        self.by_node = ClusterVariance(twice, ends.T.ravel())
        self.freedom = self.by_node.freedom

    def design_effects(self, residuals: np.ndarray) -> np.ndarray:
        return 2 * self.by_node.design_effects(np.tile(residuals, 2)) - 1
