"""What one fold's network is trained on, with or without FairDrop."""

from typing import NamedTuple

import numpy as np

from .._graph.categories import UNKNOWN
from .._graph.pairs import pair_keys, places_among
from .._tasks.base import Nodes
from .candidates import Candidates
from .network import Examples
from .scene import Scene

_MAX_A_CLASS = 30_000  # the updates draw each about twice, and more would go unseen
_N_SOURCES, _N_CANDIDATES = 1000, 50  # whose candidates are trained on, and how many each has


class TrainingPairs(NamedTuple):
    """The distinct pairs of a fit, in the order of their keys, and the edges that it may see."""

    scene: Scene
    ends: np.ndarray

    def examples(
        self, train: Nodes, is_kept: np.ndarray, rng: np.random.Generator
    ) -> tuple[Examples, Examples]:
        """Of the pairs at ``train.rows``, and of candidates, where only some edges are kept.

        A dropped edge passes no message, and is no example. It still counts in degrees and paths,
        which would else be far smaller in training than afterwards.
        """
        scene, edge_keys, own_keys = self.scene, pair_keys(self.scene.edges), pair_keys(self.ends)
        if not is_kept.all():
            scene = Scene(scene.codes, scene.edges, is_kept)
            train = train[places_among(edge_keys[~is_kept], own_keys)[train.rows] < 0]
        if len(np.unique(train.labels)) < 2:
            raise ValueError("drop_bias leaves no link to learn from. Lower it, or pass None.")
        given = _balanced(train, rng)

        sources = rng.permutation(len(scene.codes))[:_N_SOURCES]
        pairs = Candidates(scene, sources, _N_CANDIDATES).for_training()
        # A candidate is a non-edge, unless it is an edge or one of the fit's pairs. Those count
        # only with a label that this fold trains on.
        keys = pair_keys(pairs)
        labels = np.where(places_among(edge_keys, keys) < 0, 0, UNKNOWN)
        of_own, places = np.full(len(own_keys), UNKNOWN), places_among(own_keys, keys)
        of_own[train.rows] = train.labels
        labels = np.where(places < 0, labels, of_own[places])
        pairs, labels = pairs[labels != UNKNOWN], labels[labels != UNKNOWN]
        return (
            Examples(scene.table(self.ends[given.rows]), given.labels, given.weights),
            Examples(scene.table(pairs), labels, np.ones(len(labels))),
        )


def fair_drop(ends: np.ndarray, drop_bias: float, rng: np.random.Generator) -> np.ndarray:
    """Which edges FairDrop keeps, given the group codes at their ``ends``."""
    lean = np.where(ends[:, 0] == ends[:, 1], -drop_bias, drop_bias)
    return rng.random(len(ends)) < 0.5 + lean * (ends != UNKNOWN).all(axis=1)


def _balanced(train: Nodes, rng: np.random.Generator) -> Nodes:
    """A sample in which both classes weigh the same. Calibration puts their shares back."""
    members = (rng.permutation(np.flatnonzero(train.labels == each)) for each in (0, 1))
    sample = Nodes.joined([train[each[:_MAX_A_CLASS]] for each in members])
    totals = np.bincount(sample.labels, sample.weights)
    return Nodes(sample.rows, sample.labels, sample.weights / totals[sample.labels])
