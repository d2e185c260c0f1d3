"""The gaps that the same predictions would show if the groups were drawn by lot."""

import numpy as np
from scipy.stats import random_table

from .._utils.seeds import private_generator
from ._confusion import GAP_RATES, MAX_CELLS, Confusion
from ._outcomes import Outcomes

# With the most shuffles, the mean gap is known to 2 % of itself. A large table of counts gets
# fewer, since the widest of many groups' gaps varies little.
_MOST_SHUFFLES, _FEWEST_SHUFFLES, _MOST_CELLS = 2000, 20, 2_000_000
_MOST_WEIGHTED_NODES = 20_000_000  # in all shuffles together


def chance_gaps(outcomes: Outcomes) -> dict[str, float]:
    """The mean of each gap. Every node keeps its label, prediction and weight."""
    confusion, means = outcomes.confusion, dict.fromkeys(GAP_RATES, np.nan)
    if np.isnan(confusion.gap("delta_sp")):
        return means
    size = confusion.counts.size
    fewest = min(_FEWEST_SHUFFLES, 1 + MAX_CELLS // size)  # all the shuffles must fit in memory
    n_shuffles = int(np.clip(_MOST_CELLS // size, fewest, _MOST_SHUFFLES))
    draw = _draw_counts if outcomes.weights is None else _shuffle_nodes
    shuffled = Confusion(draw(outcomes, n_shuffles), outcomes.positive)
    for name in GAP_RATES:
        gaps = shuffled.gaps(name)
        if not (np.isnan(confusion.gap(name)) or np.isnan(gaps).all()):
            means[name] = float(np.nanmean(gaps))
    return means


def _draw_counts(outcomes: Outcomes, n_shuffles: int) -> np.ndarray:
    """A shuffle keeps the margins of the table of groups by outcomes, so that is drawn whole."""
    counts = outcomes.confusion.counts
    table = counts[1:].reshape(len(counts) - 1, -1)
    groups, cells = np.flatnonzero(table.any(axis=1)), np.flatnonzero(table.any(axis=0))
    margins = table.sum(axis=1)[groups], table.sum(axis=0)[cells]
    drawn = np.zeros((len(counts), table.shape[1], n_shuffles), int)
    tables = table[groups][None, :, cells]
    if len(cells) > 1:
        tables = random_table.rvs(*margins, size=n_shuffles, random_state=private_generator())
    drawn[np.ix_(groups + 1, cells)] = tables.transpose(1, 2, 0)
    return drawn.reshape(*counts.shape, n_shuffles)


def _shuffle_nodes(outcomes: Outcomes, n_shuffles: int) -> np.ndarray:
    """With weights the margins do not fix the table, so the nodes' groups are really shuffled."""
    assert outcomes.weights is not None
    shape, nodes = outcomes.confusion.counts.shape, outcomes.groups.known & (outcomes.weights > 0)
    cells = ((outcomes.true + 1) * shape[2] + outcomes.predicted)[nodes]
    starts = (outcomes.groups.codes[nodes] + 1) * shape[1] * shape[2]
    weights = outcomes.weights[nodes]
    n_shuffles = min(n_shuffles, max(_MOST_WEIGHTED_NODES // len(cells), _FEWEST_SHUFFLES))
    rng, size = private_generator(), outcomes.confusion.counts.size
    drawn = [np.bincount(rng.permutation(starts) + cells, weights, size) for _ in range(n_shuffles)]
    return np.reshape(np.transpose(drawn), (*shape, n_shuffles))
