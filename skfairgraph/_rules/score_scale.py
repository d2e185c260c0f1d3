"""The scale on which a rule shifts a node by its expected group, and the way back from it.

The best rule under a bound shifts the *probability* by the expected group (Menon and Williamson
2018). A little of the logarithm is added, so that nodes near 0 or 1 keep their order.
"""

import numpy as np
from scipy.special import wrightomega

_SLOPE = 4.0  # near a half, a difference of scores is then about one of logits
_LOG_WEIGHT = 0.05  # small beside the slope; an empirical choice
_N_STEPS = 8  # Newton's method has then converged to rounding


def to_scores(probabilities: np.ndarray) -> np.ndarray:
    """From probabilities of shape (nodes, classes) to scores of shape (classes, nodes)."""
    scores = _SLOPE * probabilities + _LOG_WEIGHT * np.log(probabilities + 1e-30)
    return np.ascontiguousarray(scores.T)


def to_probabilities(scores: np.ndarray) -> np.ndarray:
    """The probabilities whose scores are these, up to a constant for each node."""
    scores = scores - scores.max(axis=0) + _SLOPE  # the best class starts at 1
    for _ in range(_N_STEPS):
        # Wright's omega function inverts to_scores, and Newton's step moves the sum toward 1.
        omega = wrightomega(scores / _LOG_WEIGHT + np.log(_SLOPE / _LOG_WEIGHT))
        shares = _LOG_WEIGHT / _SLOPE * omega
        slope = (shares / (_SLOPE * shares + _LOG_WEIGHT)).sum(axis=0)
        scores -= (shares.sum(axis=0) - 1) / slope
    return (shares / shares.sum(axis=0)).T
