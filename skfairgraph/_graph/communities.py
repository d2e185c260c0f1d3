"""The communities of a graph, at each scale at which it really has some.

Louvain's method (Blondel et al. 2008) finds communities in any graph, also in a random one. So some
links are held out from it, and a level counts only if it encloses those far more often than chance.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._utils.compiled import compiled
from .._utils.seeds import private_generator
from .categories import UNKNOWN
from .data import Links

# The share of the links to hold out, and the limits on their number. These are empirical choices.
_HELD_OUT_SHARE, _MOST_HELD_OUT, _FEWEST_HELD_OUT = 0.1, 20_000, 20
# Communities must enclose this many times as many held-out links as chance would. Two classes that
# link only among themselves reach 2, and must not count: new nodes come from the same two blocks.
_LEAST_LIFT = 2.5
_FOREST_DEGREE = 2.2  # below this mean degree, a link that is held out leaves no other path
_MAX_LEVELS, _N_KEPT = 10, 3  # finer levels add nothing to the coarsest few
_MAX_SWEEPS = 8  # later ones move few nodes
# Where a level keeps over this share of the communities, merging has stalled, and the resolution is
# divided by this. Both are empirical choices.
_STALLED, _RESOLUTION_DIVISOR = 0.75, 3


class Partition(NamedTuple):
    labels: np.ndarray  # each node's community
    enclosed: float = 1.0  # the share of the held-out links that stay within one


def find_communities(links: Links, groups: np.ndarray) -> list[Partition]:
    """The communities at a few scales, or at none.

    By chance, a held-out link would lead to any node of its target's group, weighted by degree.
    """
    A, (sources, targets) = _hold_out(links)
    is_known = groups[targets] != UNKNOWN
    sources, targets = sources[is_known], targets[is_known]
    n_links, is_between, partitions = np.diff(A.indptr), np.ones(len(sources), bool), []
    is_forest = A.nnz < _FOREST_DEGREE * np.count_nonzero(n_links)
    is_untestable = is_forest or len(sources) < _FEWEST_HELD_OUT
    for labels, resolution in _louvain_levels(A):
        if is_untestable:  # Louvain's own levels are then trusted, if they have no giant community
            is_giant = np.bincount(labels).max() > len(labels) / _LEAST_LIFT
            if resolution == 1 and not is_giant:
                partitions.append(Partition(labels))
            continue
        volumes = sparse.csr_array((n_links, (labels, groups + 1)))  # by community and group
        columns = groups[targets] + 1
        chances = volumes[labels[sources], columns] / volumes.sum(axis=0).clip(1)[columns]
        is_inside = labels[sources] == labels[targets]
        # Only the links between the last kept level's communities can justify merging those.
        if _beats_chance(is_inside[is_between].sum(), chances[is_between].sum()):
            partitions.append(Partition(labels, float(is_inside.mean())))
            is_between = ~is_inside
        elif _LEAST_LIFT * chances.sum() > max(is_inside.sum(), _FEWEST_HELD_OUT):
            break  # no coarser level will do better
    return partitions[-_N_KEPT:]


def _beats_chance(observed: float, expected: float) -> bool:
    """Whether a count reaches the least lift, with two Poisson standard errors to spare."""
    return observed > _LEAST_LIFT * expected + 2 * np.sqrt(expected) + 1


def _hold_out(links: Links) -> tuple[Any, np.ndarray]:
    """The links as an undirected graph without some of them, and both directions of those."""
    A = links.A.maximum(links.A.T).tocsr() if links.directed else links.A.copy()
    A.data = np.log1p(A.data / A.data.mean())  # or a few heavy links would decide everything
    n_links = np.diff(A.indptr)
    n_drawn = min(int(_HELD_OUT_SHARE * A.nnz / 2), _MOST_HELD_OUT)
    entries = np.unique(private_generator().integers(A.nnz, size=n_drawn))
    ends = np.array([A.indptr.searchsorted(entries, side="right") - 1, A.indices[entries]])
    ends = ends[:, n_links[ends].min(axis=0) > 2]  # others could not be placed without the link
    ends = np.hstack([ends, ends[::-1]])
    if ends.size:
        A[ends[0], ends[1]] = 0
        A.eliminate_zeros()
    return A, ends


def _louvain_levels(A: Any) -> Iterator[tuple[np.ndarray, float]]:
    """Ever coarser partitions, each with its resolution, which falls when merging stalls."""
    rng, resolution = private_generator(), 1.0

    def moved(A: Any, labels: np.ndarray, resolution: float) -> np.ndarray:
        arrays = (
            A.indptr.astype(np.int64),
            A.indices.astype(np.int32, copy=False),
            A.data.astype(np.float32, copy=False),
        )
        strengths, order = A.sum(axis=1, dtype=float), rng.permutation(len(labels))
        labels = _move_nodes(*arrays, strengths, labels, order, resolution / strengths.sum())
        return (np.bincount(labels) > 0).cumsum()[labels] - 1

    labels = moved(A, np.arange(A.shape[0]), resolution)
    for _ in range(_MAX_LEVELS):
        n_communities = labels.max() + 1
        members = sparse.csr_array(
            (np.ones(len(labels), A.dtype), (labels, np.arange(len(labels))))
        )
        coarse = members @ (A @ members.T)
        merged = moved(coarse, np.arange(n_communities), resolution)
        # Moving single nodes again mends the mistakes of the finer level.
        labels = moved(A, merged[labels], resolution)
        yield labels, resolution
        if np.count_nonzero(coarse.data) == np.count_nonzero(coarse.diagonal()):
            return
        if merged.max() + 1 > _STALLED * n_communities:
            resolution /= _RESOLUTION_DIVISOR


@compiled()
def _move_nodes(
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    strengths: np.ndarray,
    labels: np.ndarray,
    order: np.ndarray,
    scale: float,
) -> np.ndarray:
    """Move each node to the neighbours' community that adds most to the modularity.

    ``scale`` is the resolution over the total strength. A node is visited again only after one of
    its neighbours has moved.
    """
    n_nodes = len(labels)
    volumes, weights_to, is_due = np.zeros(n_nodes), np.zeros(n_nodes), np.ones(n_nodes)
    for node in range(n_nodes):
        volumes[labels[node]] += strengths[node]
    for _ in range(_MAX_SWEEPS):
        for node in order:
            if not is_due[node]:
                continue
            is_due[node], own, entries = 0, labels[node], range(indptr[node], indptr[node + 1])
            for at in entries:
                if indices[at] != node:
                    weights_to[labels[indices[at]]] += weights[at]
            volumes[own] -= strengths[node]
            null_term = scale * strengths[node]
            best, best_gain = own, weights_to[own] - null_term * volumes[own]
            for at in entries:
                label = labels[indices[at]]
                if weights_to[label] - null_term * volumes[label] > best_gain:
                    best, best_gain = label, weights_to[label] - null_term * volumes[label]
                weights_to[label] = 0
            volumes[best] += strengths[node]
            if best != own:
                labels[node] = best
                for at in entries:
                    if labels[indices[at]] != best:
                        is_due[indices[at]] = 1
    return labels
