"""Stratified splits of labelled nodes. The copies of a node that a view repeats stay together."""

from dataclasses import replace

import numpy as np
from sklearn.model_selection import StratifiedKFold, StratifiedShuffleSplit

from .base import Nodes

_MIN_HELD_OUT = 10  # fewer cannot tell one checkpoint from another
_N_SEEDS = 2**32  # scikit-learn takes no larger seed


def hold_out(nodes: Nodes, fraction: float, seed: int) -> tuple[Nodes, Nodes]:
    """The nodes to train on, and the others. With too few to spare, all do both jobs."""
    distinct = _distinct(nodes)
    sizes = np.bincount(distinct.labels)
    splittable = distinct[sizes[distinct.labels] > 1]  # the one node of a class must train
    n_classes = int((sizes > 1).sum())
    n_held = min(round(fraction * len(splittable)), len(splittable) - n_classes)
    if n_held < _MIN_HELD_OUT:
        return nodes, nodes
    splitter = StratifiedShuffleSplit(
        1, test_size=max(n_held, n_classes), random_state=seed % _N_SEEDS
    )
    ((_, held),) = splitter.split(splittable.rows, splittable.labels)
    return _split(nodes, splittable.rows[held])


def hold_out_numbers(nodes: Nodes, fraction: float, seed: int) -> tuple[Nodes, Nodes]:
    """The same for numeric labels, which have no classes to keep in share."""
    train, held_out = hold_out(replace(nodes, labels=np.zeros(len(nodes), int)), fraction, seed)
    return (nodes, nodes) if held_out is train else _split(nodes, held_out.rows)


def stratified_folds(nodes: Nodes, n_folds: int, seed: int) -> list[tuple[Nodes, Nodes]]:
    """The two sides of each fold. A class with too few nodes for every fold trains in all."""
    distinct = _distinct(nodes)
    sizes = np.bincount(distinct.labels)
    n_folds = min(n_folds, np.sort(sizes)[-2])
    if n_folds < 2:
        return [(nodes, nodes)]
    splittable = distinct[sizes[distinct.labels] >= n_folds]
    folds = StratifiedKFold(n_folds, shuffle=True, random_state=seed % _N_SEEDS)
    return [
        _split(nodes, splittable.rows[held])
        for _, held in folds.split(splittable.rows, splittable.labels)
    ]


def _distinct(nodes: Nodes) -> Nodes:
    """The first copy of each node, in the same order."""
    return nodes[np.sort(np.unique(nodes.rows, return_index=True)[1])]


def _split(nodes: Nodes, held_rows: np.ndarray) -> tuple[Nodes, Nodes]:
    is_held = np.isin(nodes.rows, held_rows)
    return nodes[~is_held], nodes[is_held]
