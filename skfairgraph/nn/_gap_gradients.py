"""The gradients of the gaps between groups and of the cross-entropy, compiled.

Through autograd, these few sums would take longer than the network does. Throughout, values have
a row for each class, and rates have the shape (judged classes, 2, groups): the selection rates,
and then the true positive rates. Everything is a plain loop: numba takes many times as long to
compile slices and array arithmetic, and a first fit waits for that.
"""

from typing import NamedTuple

import numba
import numpy as np

from .._utils.compiled import compiled

# A group whose rate is this far from the mean gets all of the penalty. Nearer, the push fades,
# so that training settles and does not swing from one side to the other.
_FULL_PENALTY_DISTANCE = 0.04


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
    sizes = np.stack([counts[:, 1::4], counts[:, 2::4]], axis=1) + counts[:, None, 3::4]
    return tuple(Strata(cells, classes[0], sizes))


@numba.njit
def _rates(values: np.ndarray, strata: tuple) -> np.ndarray:
    """The mean of the values over the nodes of each rate."""
    cells, first, sizes = strata
    rates = np.zeros(sizes.shape)
    for judged in range(len(cells)):
        sums = np.zeros(4 * sizes.shape[2])
        for node in range(cells.shape[1]):
            sums[cells[judged, node]] += values[first + judged, node]
        for term in range(2):
            for group in range(sizes.shape[2]):
                total = sums[4 * group + 1 + term] + sums[4 * group + 3]
                rates[judged, term, group] = total / max(sizes[judged, term, group], 1.0)
    return rates


@numba.njit
def _gradient(probabilities: np.ndarray, multipliers: np.ndarray, strata: tuple) -> np.ndarray:
    """The gradient of Σ multipliers × rates of the probabilities, with respect to the logits."""
    cells, first, sizes = strata
    gradient = np.zeros(probabilities.shape, probabilities.dtype)
    totals = np.zeros(cells.shape[1], probabilities.dtype)
    by_cell = np.zeros(4 * sizes.shape[2], probabilities.dtype)
    for judged in range(len(cells)):
        for group in range(sizes.shape[2]):
            parity = multipliers[judged, 0, group] / max(sizes[judged, 0, group], 1.0)
            opportunity = multipliers[judged, 1, group] / max(sizes[judged, 1, group], 1.0)
            by_cell[4 * group + 1], by_cell[4 * group + 2] = parity, opportunity
            by_cell[4 * group + 3] = parity + opportunity
        label = first + judged
        for node in range(len(totals)):
            gradient[label, node] = by_cell[cells[judged, node]] * probabilities[label, node]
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
    multipliers, total = np.zeros(sizes.shape), 0.0
    for term in range(2):
        widest, worst, highest, lowest = 0.0, 0, 0, 0
        for judged in range(len(rates)):
            rate, size, high = rates[judged, term], sizes[judged, term], 0
            for group in range(len(size)):  # the largest group has a rate if any has
                high = group if size[group] > size[high] else high
            low = high
            for group in range(len(size)):
                if size[group]:
                    high = group if rate[group] > rate[high] else high
                    low = group if rate[group] < rate[low] else low
            if rate[high] - rate[low] > widest:
                widest, worst, highest, lowest = rate[high] - rate[low], judged, high, low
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
    shape, dtype = probabilities.shape, probabilities.dtype
    # Squared and renormalised, the probabilities are sharper, and so nearer to the decisions.
    sharp, decisions = np.zeros(shape, dtype), np.zeros(shape, dtype)
    totals, peaks = np.zeros(shape[1], dtype), np.zeros(shape[1], dtype)
    for label in range(len(sharp)):
        for node in range(len(totals)):
            corrected = probabilities[label, node] * odds[label]
            sharp[label, node] = corrected * corrected
            totals[node] += sharp[label, node]
            peaks[node] = max(peaks[node], sharp[label, node])
    for label in range(len(sharp)):
        for node in range(len(totals)):
            decisions[label, node] = sharp[label, node] == peaks[node]
            sharp[label, node] /= totals[node]

    rates, multipliers, total = _rates(decisions, strata), np.zeros(rate_weights.shape), 0.0
    for judged in range(len(rates)):
        for term in range(2):
            at = judged, term
            total += _push_to_mean(rates[at], rate_weights[at], recent[at], multipliers[at])
    return total, _gradient(sharp, multipliers, strata)


@numba.njit
def _push_to_mean(
    rates: np.ndarray, weights: np.ndarray, recent: np.ndarray, multipliers: np.ndarray
) -> float:
    """Set the groups' multipliers for one rate, and return their distance from its mean."""
    unit = 2 / len(rates)  # so that for two groups the total is the gap between them
    all_weights, mean, all_pushes, total = 1e-12, 0.0, 0.0, 0.0
    for group in range(len(rates)):
        all_weights += weights[group]
        mean += weights[group] * rates[group]
    for group in range(len(rates)):
        distance = rates[group] - mean / all_weights
        recent[group] += (distance - recent[group]) / 2
        push = max(-1.0, min(recent[group] / _FULL_PENALTY_DISTANCE, 1.0))
        multipliers[group] = 2 * unit * weights[group] * push  # squaring doubled the logits
        all_pushes += multipliers[group]
        total += unit * weights[group] * abs(distance)
    # The multipliers end with a sum of zero, so that they do not push all groups one way.
    for group in range(len(rates)):
        multipliers[group] -= weights[group] / all_weights * all_pushes
    return total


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
