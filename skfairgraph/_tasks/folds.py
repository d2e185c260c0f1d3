"""Folds of labelled nodes, for predictions by models that did not train on them."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, check_cv

from .._graph import Graph
from .._graph.arrays import check_length, from_foreign
from .._graph.categories import UNKNOWN
from .._utils.params import Rule, integer, one_of
from .base import Nodes, Task
from .splits import stratified_folds

SPLITS = integer(2) | Rule(
    "a splitter or a list of folds",
    lambda value: (
        not isinstance(value, str) and (isinstance(value, Iterable) or hasattr(value, "split"))
    ),
)
CV = one_of("auto") | SPLITS
NO_FOLD = -1  # as the fold of a node that none holds out
# With more labels than this, training on two thirds in place of four fifths loses little.
_MANY_LABELS = 8000


class Fold(NamedTuple):
    """The nodes that a model trains on, and those that it predicts."""

    train: Nodes
    held_out: Nodes


def make_folds(task: Task, view: Graph, cv: Any, groups: Any, seed: int) -> list[Fold]:
    """The folds of the nodes that ``fit`` was given as ``view``.

    Where the user gave validation nodes, they are the only fold.
    """
    nodes = task.train
    if task.is_split_by_user:
        return [Fold(nodes, task.validation)]
    if isinstance(cv, str):
        cv = 5 if len(nodes) < _MANY_LABELS else 3
    if isinstance(cv, int | np.integer) and groups is None:
        return [Fold(*each) for each in stratified_folds(nodes, int(cv), seed)]
    labels = np.full(task.observed.n_nodes, UNKNOWN)
    labels[nodes.rows] = nodes.labels
    codes, folds = labels[view.nodes], []
    for train, test in split_positions(cv, codes, codes != UNKNOWN, groups):
        is_training, is_held = (np.isin(nodes.rows, view.nodes[part]) for part in (train, test))
        if (is_training & is_held).any():
            raise ValueError("A fold of cv trains on nodes that it also holds out.")
        folds.append(Fold(nodes[is_training], nodes[is_held]))
    return folds


def split_positions(
    cv: Any, codes: np.ndarray, in_folds: np.ndarray, groups: Any
) -> list[list[Any]]:
    """The training and test positions of each fold, among the nodes of the mask ``in_folds``."""
    everyone, rows = np.arange(len(codes)), np.flatnonzero(in_folds)
    if groups is not None:
        groups = np.asarray(from_foreign(groups))
        check_length("groups", len(groups), "the graph", len(codes))
        groups = groups[rows]
    if isinstance(cv, int | np.integer):
        kind = StratifiedKFold if groups is None else StratifiedGroupKFold
        cv = kind(cv, shuffle=True, random_state=0)
    if isinstance(cv, Iterable) or hasattr(cv, "test_fold"):  # these name positions in G
        folds = [[everyone[part] for part in fold] for fold in check_cv(cv).split()]
        folds = [[part[in_folds[part]] for part in fold] for fold in folds]
    else:
        folds = [[rows[part] for part in fold] for fold in cv.split(rows, codes[rows], groups)]
    if not folds or not all(len(part) for fold in folds for part in fold):
        raise ValueError(
            "A fold of cv has no nodes left to train or to test on. Unlabelled nodes and "
            "validation nodes are in no fold."
        )
    return folds
