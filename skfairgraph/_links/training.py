"""Training a network for each fold: which pairs it sees, with or without FairDrop."""

import numpy as np

from .._graph.categories import UNKNOWN
from .._graph.data import GraphData
from .._graph.pairs import pair_keys, places_among
from .._tasks.base import Nodes
from .._tasks.folds import Fold
from .candidates import Candidates
from .network import Examples, Weights, train_network
from .pair_features import PairFeatures

_MAX_PER_CLASS = 30_000  # the updates draw each about twice, and more would go unseen
_N_SOURCES, _N_CANDIDATES = 1000, 50  # whose candidates are trained on, and how many each has


def train_networks(
    data: GraphData,
    features: PairFeatures,
    ends: np.ndarray,
    folds: list[Fold],
    rng: np.random.Generator,
    *,
    drop_bias: float | None,
    n_updates: int,
) -> list[Weights]:
    """A network for each fold, whose rows are positions in ``ends``.

    ``ends`` holds the distinct pairs of the fit, in the order of their keys.
    """
    networks, edges = [], features.edges
    for fold in folds:
        is_kept = np.ones(len(edges), bool)
        if drop_bias is not None:
            is_kept = _fair_drop(data.groups_of(edges.ravel()).reshape(-1, 2), drop_bias, rng)
        examples = _examples(features, ends, fold.train, is_kept, rng)
        networks.append(train_network(*examples, n_updates, int(rng.integers(2**63))))
        del examples  # or two folds' tables would be in memory at once
    return networks


def _examples(
    features: PairFeatures,
    ends: np.ndarray,
    train: Nodes,
    is_kept: np.ndarray,
    rng: np.random.Generator,
) -> tuple[Examples, Examples]:
    """The examples from the pairs at ``train.rows``, and those from some nodes' candidates.

    An edge that is not kept passes no message, and is no example. It still counts in degrees and
    paths, which would otherwise be far smaller in training than afterwards.
    """
    edge_keys, own_keys = pair_keys(features.edges), pair_keys(ends)
    if not is_kept.all():
        features = PairFeatures(features.embeddings, features.edges, is_kept)
        train = train[places_among(edge_keys[~is_kept], own_keys)[train.rows] < 0]
    if len(np.unique(train.labels)) < 2:
        raise ValueError("drop_bias leaves no link to learn from. Lower it, or pass None.")
    given = _balanced(train, rng)

    sources = rng.permutation(len(features.embeddings))[:_N_SOURCES]
    pairs = Candidates(features, sources, _N_CANDIDATES).for_training()
    # A candidate is a non-edge, unless it is an edge or one of the fit's pairs. Those count only
    # with a label that this fold trains on.
    keys = pair_keys(pairs)
    labels = np.where(places_among(edge_keys, keys) < 0, 0, UNKNOWN)
    own_labels, places = np.full(len(own_keys), UNKNOWN), places_among(own_keys, keys)
    own_labels[train.rows] = train.labels
    labels = np.where(places < 0, labels, own_labels[places])
    pairs, labels = pairs[labels != UNKNOWN], labels[labels != UNKNOWN]
    return (
        Examples(features.table(ends[given.rows]), given.labels, given.weights),
        Examples(features.table(pairs), labels, np.ones(len(labels))),
    )


def _fair_drop(ends: np.ndarray, drop_bias: float, rng: np.random.Generator) -> np.ndarray:
    """Which edges FairDrop keeps, given the group codes at their ``ends``."""
    lean = np.where(ends[:, 0] == ends[:, 1], -drop_bias, drop_bias)
    return rng.random(len(ends)) < 0.5 + lean * (ends != UNKNOWN).all(axis=1)


def _balanced(train: Nodes, rng: np.random.Generator) -> Nodes:
    """A sample in which both classes weigh the same. Calibration puts their shares back."""
    members = (rng.permutation(np.flatnonzero(train.labels == each)) for each in (0, 1))
    sample = Nodes.joined([train[each[:_MAX_PER_CLASS]] for each in members])
    totals = np.bincount(sample.labels, sample.weights)
    return Nodes(sample.rows, sample.labels, sample.weights / totals[sample.labels])
