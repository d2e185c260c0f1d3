"""The gradients of the gaps between groups and of the cross-entropy, compiled.

Through autograd, these few sums would take longer than the network does. Throughout, values have
a row for each class, and rates have the shape (judged classes, 2, groups): the selection rates,
and then the true positive rates.
"""

from typing import NamedTuple

import numba
import numpy as np

from .._utils.compiled import compiled

# A group whose rate is this far from the mean gets all of the penalty. Nearer, the push fades,
# so that training settles and does not swing from one side to the other.
FULL_PENALTY_DISTANCE = 0.04
_LEAST_FLOAT = np.finfo(np.float32).tiny


class Strata(NamedTuple):
    """Which rates each node of a batch counts in."""

    # For each judged class and node: 4 × its group, plus 1 if it counts in the selection rate and
    # 2 if it counts in the true positive rate. A node of unknown group has 0.
    cells: np.ndarray
    first: int  # the first judged class; the others follow it
    sizes: np.ndarray  # the number of nodes in each rate


def make_strata(
    groups: np.ndarray, in_parity: np.ndarray, labels: np.ndarray, classes: range, n_groups: int
) -> tuple:
    """The fields of ``Strata`` as a plain tuple, which numba reads much faster.

    ``in_parity`` marks the nodes of the selection rates. A label of -1 counts in no other rate.
    """
    is_positive = labels == np.array(classes)[:, None]
    cells = np.where(groups >= 0, 4 * groups + in_parity + 2 * is_positive, 0).astype(np.uint16)
    counts = np.array([np.bincount(each, minlength=4 * n_groups) for each in cells], dtype=float)
    return tuple(Strata(cells, classes[0], _by_rate.py_func(counts)))


@numba.njit
def _by_rate(by_cell: np.ndarray) -> np.ndarray:
    in_both = by_cell[:, 3::4]
    return np.stack((by_cell[:, 1::4] + in_both, by_cell[:, 2::4] + in_both), axis=1)


@numba.njit
def _rates(values: np.ndarray, strata: tuple) -> np.ndarray:
    cells, first, sizes = strata
    sums = np.zeros((len(cells), 4 * sizes.shape[2]))
    for place in range(len(cells)):
        for node in range(cells.shape[1]):
            sums[place, cells[place, node]] += values[first + place, node]
    return _by_rate(sums) / np.maximum(sizes, 1)


@numba.njit
def _gradient(probabilities: np.ndarray, multipliers: np.ndarray, strata: tuple) -> np.ndarray:
    """The gradient of Σ multipliers × rates of the probabilities, with respect to the logits."""
    cells, first, sizes = strata
    per_node = multipliers / np.maximum(sizes, 1)
    gradient, totals = np.zeros_like(probabilities), np.zeros_like(probabilities[0])
    by_cell = np.zeros(4 * sizes.shape[2], dtype=probabilities.dtype)
    for place in range(len(cells)):
        by_cell[1::4], by_cell[2::4] = per_node[place, 0], per_node[place, 1]
        by_cell[3::4] = per_node[place, 0] + per_node[place, 1]
        label = first + place
        for node in range(len(totals)):
            gradient[label, node] = by_cell[cells[place, node]] * probabilities[label, node]
            totals[node] += gradient[label, node]
    for label in range(len(gradient)):
        for node in range(len(totals)):
            gradient[label, node] -= probabilities[label, node] * totals[node]
    return gradient


@compiled()
def probability_gaps(probabilities: np.ndarray, strata: tuple) -> tuple[float, np.ndarray]:
    """SP + EO on mean probabilities (Eq. 17 of the FairEST paper), and its gradient.

    Each term is the widest gap between two groups in any class, and is dropped where fewer than
    two groups have a rate.
    """
    rates, sizes = _rates(probabilities, strata), strata[2]
    multipliers, total = np.zeros_like(rates), 0.0
    for term in range(2):
        widest, worst, highest, lowest = 0.0, 0, 0, 0
        for place in range(len(rates)):
            high = low = sizes[place, term].argmax()
            for group in np.flatnonzero(sizes[place, term]):
                high = group if rates[place, term, group] > rates[place, term, high] else high
                low = group if rates[place, term, group] < rates[place, term, low] else low
            gap = rates[place, term, high] - rates[place, term, low]
            if gap > widest:
                widest, worst, highest, lowest = gap, place, high, low
        multipliers[worst, term, highest] += 1
        multipliers[worst, term, lowest] -= 1
        total += widest
    return total, _gradient(probabilities, multipliers, strata)


@compiled(error_model="numpy")
def decision_gaps(
    probabilities: np.ndarray,
    odds: np.ndarray,
    strata: tuple,
    rate_weights: np.ndarray,
    recent: np.ndarray,
) -> tuple[float, np.ndarray]:
    """How far the groups' decisions are apart, and a gradient that brings them together.

    Decisions have no gradient. So each group's distance from the mean rate of decisions sets a
    multiplier, and the gradient is that of the multipliers times the rates of squared and
    renormalised probabilities. ``odds`` corrects the class priors, and ``recent`` keeps a running
    average of the distances.
    """
    sharp, decisions = np.empty_like(probabilities), np.empty_like(probabilities)
    totals, peaks = np.zeros_like(sharp[0]), np.zeros_like(sharp[0])
    for label in range(len(sharp)):
        for node in range(len(totals)):
            sharp[label, node] = (probabilities[label, node] * odds[label]) ** 2
            totals[node] += sharp[label, node]
            peaks[node] = max(peaks[node], sharp[label, node])
    for label in range(len(sharp)):
        for node in range(len(totals)):
            decisions[label, node] = sharp[label, node] == peaks[node]
            sharp[label, node] /= totals[node]

    rates, multipliers, total = _rates(decisions, strata), np.empty_like(rate_weights), 0.0
    n_groups = rate_weights.shape[2]
    for place in range(len(rates)):
        for term in range(2):
            # Scaled so that for two groups the total is the gap between them.
            weights = rate_weights[place, term] * 2 / n_groups
            shares = weights / (weights.sum() + 1e-12)
            distances = rates[place, term] - (shares * rates[place, term]).sum()
            recent[place, term] += (distances - recent[place, term]) / 2
            pushes = weights * np.clip(recent[place, term] / FULL_PENALTY_DISTANCE, -1, 1)
            multipliers[place, term] = pushes - shares * pushes.sum()
            total += (weights * np.abs(distances)).sum()
    return total, _gradient(sharp, 2 * multipliers, strata)  # squaring doubled the logits


def mean_cross_entropy(probabilities: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
    """That of the first nodes, which have these labels. One that underflows stays finite."""
    of_labels = probabilities.take(y * probabilities.shape[1] + np.arange(len(y)))
    return -float(np.log(np.maximum(of_labels, _LEAST_FLOAT)).dot(weights)) / len(y)


@compiled()
def cross_entropy_gradient(
    probabilities: np.ndarray, y: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """The gradient of the mean weighted cross-entropy for the logits; zero for nodes after y's."""
    gradient, share = np.zeros_like(probabilities), np.float32(1 / len(y))
    for label in range(len(gradient)):
        for node in range(len(y)):
            error = probabilities[label, node] - np.float32(y[node] == label)
            gradient[label, node] = error * weights[node] * share
    return gradient
