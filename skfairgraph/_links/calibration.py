"""From the networks' logits to calibrated ones, and from those to the logits after the rule."""

import numpy as np

from .._graph.categories import UNKNOWN
from .._models.pooling import fit_pool
from .._rules.by_group import LEAST_SCALE
from .._tasks.base import Nodes

# Logits bend toward this size, so that even the surest pairs' probabilities differ, and a threshold
# can part them.
_LARGEST_LOGIT = 25.0


def fit_calibration(logits: np.ndarray, held_out: Nodes) -> np.ndarray:
    """The slope and the intercept that turn held-out logits into calibrated ones."""
    is_labelled = held_out.labels != UNKNOWN
    labelled, logs = held_out[is_labelled], np.outer(logits[is_labelled], [0, 1])
    (slope,), (offsets,) = fit_pool(logs[None], labelled.labels, labelled.weights)
    return np.array([max(slope, LEAST_SCALE), offsets[1] - offsets[0]])


def calibrated(logits: np.ndarray, calibration: np.ndarray) -> np.ndarray:
    slope, intercept = calibration
    logits = slope * logits + intercept
    return logits / np.hypot(1, logits / _LARGEST_LOGIT)


def after_rule(logits: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """The logits once a constant is added to the odds, so that each cut has even odds.

    That moves the doubtful pairs, and hardly the sure ones. Shifting the logits would decide the
    same, but would lift all of one group's candidates above all of another's.
    """
    sides = np.where(logits > cuts, 1, -1)  # below its cut, a pair's odds against a link are used
    # The odds beyond the cut's, as a share of the pair's.
    excess = -np.expm1(-np.abs(logits - cuts))
    with np.errstate(divide="ignore"):
        return sides * np.logaddexp(0, sides * logits + np.log(excess))
