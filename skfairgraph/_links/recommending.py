"""Each node's list of recommendations, a block of nodes at a time."""

from collections.abc import Callable, Iterator

import numpy as np

from .._graph.pair_groups import PairGroups
from ..metrics._exposure import count_earlier
from .candidates import Candidates
from .pair_features import PairFeatures
from .ranking import order_by_score, order_by_shares

# The candidates for each place of a list: in all, or else in each group of pairs. Twice as many
# raised the precision by a few hundredths of itself at most.
_PER_PLACE, _PER_PLACE_AND_GROUP = 5, 3
_LEAST_PLACES = 10  # shorter lists are the starts of these


def best_pairs(
    features: PairFeatures,
    sources: np.ndarray,
    score: Callable[[np.ndarray], np.ndarray],
    k: int,
    groups: PairGroups | None,
    shares: np.ndarray | None,
) -> tuple[np.ndarray, np.ndarray]:
    """The first k pairs of each of the distinct sources in turn, and their scores.

    With ``groups`` a source has candidates in each group of pairs, which ``shares`` needs.
    """
    places, parts = np.empty(len(features.embeddings), np.intp), []
    places[sources] = np.arange(len(sources))
    for pairs in _candidates(features, sources, max(k, _LEAST_PLACES), groups):
        lists, scores = places[pairs[:, 0]], score(pairs)
        if groups is None or shares is None:
            order = order_by_score(lists, scores)
        else:
            order = order_by_shares(lists, scores, groups.of(pairs).codes, shares)
        order = order[count_earlier(lists[order]) < k]
        parts.append((pairs[order], scores[order]))
    pairs, scores = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(places[pairs[:, 0]], kind="stable")
    return pairs[order], scores[order]


def _candidates(
    features: PairFeatures, sources: np.ndarray, n_places: int, groups: PairGroups | None
) -> Iterator[np.ndarray]:
    if groups is None:
        one_kind = np.zeros(len(features.embeddings), np.intp)
        candidates = Candidates(features, sources, _PER_PLACE * n_places)
        yield from candidates.by_kind(one_kind, np.arange(len(sources)))
        return
    candidates, codes = (
        Candidates(features, sources, _PER_PLACE_AND_GROUP * n_places),
        groups.nodes.codes,
    )
    for code in np.unique(codes[sources]):
        # A node's kind is the group of its pair with these sources, which may be unknown.
        _, kinds = np.unique(groups.by_ends[code, codes], return_inverse=True)
        yield from candidates.by_kind(kinds, np.flatnonzero(codes[sources] == code))
