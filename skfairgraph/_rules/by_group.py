"""From any model's probabilities and the known groups to the scores that a rule shifts."""

import numpy as np
from scipy.special import logit, softmax

from .._graph.categories import UNKNOWN
from .._models.pooling import fit_pool
from .._tasks.base import Nodes
from .evaluation import MIN_GROUP

FLOOR = 1e-12  # is added to a probability before its logarithm is taken
# Calibration also reads the probabilities with this added, since a tree's zeros are not that sure.
_HIGH_FLOOR = 0.02
_GROUP_OFFSET = 0.5  # halves the prior spread of a group's offset, as its labels may be few
LEAST_SCALE = 0.05  # of the logits; even useless scores keep their order
# A RankScale is the logits, clipped to this size, plus the logits of their ranks. A threshold can
# then move as easily through a tight cluster of scores, or a thin tail, as between two clusters.
_SPREAD = 3.0
# A model has memorised if it is this much surer of its training nodes, however few are held out.
_MOST_OPTIMISM = 0.04


def has_memorised(trained: np.ndarray, held_out: np.ndarray) -> bool:
    """Whether a model gives the true class more probability on its training nodes, beyond noise.

    If not, their scores are like any others, and they can count for parity.
    """
    error = np.sqrt(trained.var() / len(trained) + held_out.var() / len(held_out))
    return bool(trained.mean() - held_out.mean() > min(2 * error, _MOST_OPTIMISM))


def rules_of_groups(codes: np.ndarray, n_groups: int) -> np.ndarray:
    """For each group, and last for unknown ones, its share in each large group's rule.

    ``codes`` are the held-out nodes' groups. A group with too few of them for a rule of its own
    gets the common one, which is the mean of the others'.
    """
    sizes = np.bincount(codes[codes != UNKNOWN], minlength=n_groups + 1)
    is_large = sizes >= MIN_GROUP
    if not is_large.any():
        return np.ones((len(sizes), 1))
    own, common = np.eye(len(sizes))[:, is_large], sizes[is_large] / sizes[is_large].sum()
    return np.where(is_large[:, None], own, common)


def calibrate(raw: np.ndarray, membership: np.ndarray, nodes: Nodes) -> tuple[np.ndarray, float]:
    """Each class's probability given a node's scores and group, and the logits' best scale."""
    logs, is_labelled = np.log([raw + FLOOR, raw + _HIGH_FLOOR]), nodes.labels != UNKNOWN
    indicators = np.column_stack([np.ones(len(raw)), _GROUP_OFFSET * membership.T])
    labelled = nodes[is_labelled]
    weights, offsets = fit_pool(
        logs[:, is_labelled], labelled.labels, labelled.weights, indicators[is_labelled]
    )
    probabilities = softmax(np.tensordot(weights, logs, 1) + indicators @ offsets, axis=1)
    return probabilities.T.copy(), max(float(weights.sum()), LEAST_SCALE)


class RankScale:
    """The positive class's probabilities on a scale that keeps their order, and the way back.

    ``scores`` is above zero for the given ``share`` of the nodes.
    """

    def __init__(self, probabilities: np.ndarray, scale: float, share: float) -> None:
        self.values, places, counts = np.unique(
            probabilities, return_inverse=True, return_counts=True
        )
        ranks = (counts.cumsum() - counts / 2) / counts.sum()
        logits = scale * logit(self.values.clip(FLOOR, 1 - FLOOR))
        self.steps = logits.clip(-_SPREAD, _SPREAD) + logit(ranks)
        self.steps -= np.interp(1 - share, ranks, self.steps)
        self.scores = self.steps[places]

    def thresholds(self, cuts: np.ndarray) -> np.ndarray:
        """The probabilities that part the nodes as these cuts of the scores do."""
        return np.interp(cuts, self.steps, self.values, left=-np.inf, right=np.inf)
