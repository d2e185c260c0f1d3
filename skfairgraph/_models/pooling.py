"""Joining and calibrating probabilities: a weighted sum of their logarithms, plus an offset."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from .._utils.seeds import private_generator

# A model that is surer than this counts as this sure, so that one miss has a finite loss.
_LEAST_PROBABILITY = 1e-7
# The weights are drawn toward equal shares, their sum toward 1 and the offsets toward 0, with the
# force of about this many nodes. A few labels then give a plain average, and many decide alone.
_SHARE_PRIOR, _SUM_PRIOR, _OFFSET_PRIOR = 10.0, 0.5, 2.0
_MAX_NODES = 100_000  # more would not move a handful of weights


def logs_of(probabilities: np.ndarray) -> np.ndarray:
    return np.log(probabilities + _LEAST_PROBABILITY)


def fit_pool(
    logs: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    indicators: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The members' weights, none negative, and the classes' offsets, that best predict the labels.

    ``logs`` has the shape (members, nodes, classes). There is a row of offsets for each column of
    ``indicators``, and by default one for all nodes.
    """
    indicators = np.ones((len(labels), 1)) if indicators is None else indicators
    rows = private_generator().permutation(len(labels))[:_MAX_NODES]
    # Classes first, because NumPy is slow at many short rows.
    logs, indicators = np.ascontiguousarray(logs[:, rows].transpose(0, 2, 1)), indicators[rows]
    n_members, n_classes, n_nodes = logs.shape
    weights = weights[rows] / weights[rows].mean()
    targets = (labels[rows] == np.arange(n_classes)[:, None]) * weights
    n_offsets = indicators.shape[1] * n_classes
    start = np.concatenate([np.full(n_members, 1 / n_members), np.zeros(n_offsets)])

    def loss(x: np.ndarray) -> tuple[float, np.ndarray]:
        offsets = x[n_members:].reshape(-1, n_classes).T @ indicators.T
        pooled = log_softmax(np.tensordot(x[:n_members], logs, 1) + offsets, axis=0)
        errors, shares = np.exp(pooled) * weights - targets, x[:n_members]
        on_shares = _SHARE_PRIOR * (shares - shares.mean()) + _SUM_PRIOR * (shares.sum() - 1)
        prior_gradient = np.append(on_shares, _OFFSET_PRIOR * x[n_members:])
        prior = prior_gradient @ (x - start) / 2  # it is quadratic about the start
        gradient = np.append(np.tensordot(logs, errors, 2), (errors @ indicators).T)
        return (prior - np.vdot(targets, pooled)) / n_nodes, (gradient + prior_gradient) / n_nodes

    bounds = [(0, None)] * n_members + [(None, None)] * n_offsets
    x = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-7).x
    return x[:n_members], x[n_members:].reshape(-1, n_classes)
