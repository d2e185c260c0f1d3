"""The chance of each group, from a node's other columns and its neighbours'."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from .._graph import Graph
from .._graph.data import GraphData
from .._graph.group_columns import group_association
from .._models.blend import GraphBlendClassifier
from .._models.linear import GraphLinearClassifier
from .._models.trees import GraphTreesClassifier
from .._tasks.base import Nodes
from .._tasks.classes import Classification
from .._tasks.folds import NO_FOLD, Fold
from .._utils.seeds import private_generator
from .evaluation import MIN_GROUP
from .held_out import HeldOut

_N_FOLDS = 3
_COPY = 0.9  # a column this closely related to s is s itself, perhaps with a few errors
_MAX_NODES = 30_000  # more would hardly sharpen it
_MAX_GROUPS_FOR_TREES = 8  # they grow a tree for each group in each round


def copies_of_groups(data: GraphData) -> np.ndarray:
    """The columns that are s, or are part of it."""
    assert data.groups is not None
    return np.flatnonzero(group_association(data.X, data.groups, robust=True) > _COPY)


def without_columns(graph: Graph, columns: np.ndarray) -> Graph:
    """The graph with zeros in these columns."""

    def blank(data: GraphData) -> GraphData:
        is_kept = ~np.isin(np.arange(data.X.shape[1]), columns)
        X = data.X * is_kept
        return replace(data, X=X.tocsr() if sparse.issparse(X) else X)

    return graph.observed.derive(blank) if len(columns) else graph.observed


def assign_folds(held_out: HeldOut, n_nodes: int, n_label_folds: int, seed: int) -> np.ndarray:
    """Each node's fold for the group model, which the same arguments give again.

    Where the labels have several folds, a labelled node and its cluster keep that fold, so that no
    model of a fold knows anything of its nodes. The other nodes get theirs at random.
    """
    numbers = private_generator(seed).permutation(n_nodes)
    numbers %= n_label_folds if n_label_folds > 1 else _N_FOLDS
    clusters = np.arange(n_nodes) if held_out.clusters is None else held_out.clusters
    own = held_out[(held_out.folds != NO_FOLD) & (n_label_folds > 1)]
    numbers[clusters[own.nodes.rows]] = own.folds
    numbers = numbers[clusters]
    numbers[own.nodes.rows] = own.folds
    return numbers


def fit_group_model(graph: Graph, assigned: np.ndarray, seed: int, **options: Any) -> Any:
    """A blend that tells apart the groups that can be measured, or None without two."""
    groups = graph.data.groups
    assert groups is not None
    large = np.flatnonzero(groups.sizes >= MIN_GROUP)
    if len(large) < 2:
        return None
    rows = np.flatnonzero(np.isin(groups.codes, large))
    rows = np.sort(private_generator(seed + 1).permutation(rows)[:_MAX_NODES])
    nodes = Nodes(rows, large.searchsorted(groups.codes[rows]), np.ones(len(rows)))
    numbers = assigned[rows]
    folds = [
        Fold(nodes[numbers != each], nodes[numbers == each]) for each in range(assigned.max() + 1)
    ]
    if not all(len(fold.held_out) and len(np.unique(fold.train.labels)) > 1 for fold in folds):
        return None

    # These are smoother than the label's candidates, so that the nodes that they trained on are
    # treated much like new ones.
    hops = 3 if graph.data.links.A.nnz else 0
    candidates: list[Any] = [GraphLinearClassifier(hops=hops, C=each) for each in (0.005, 0.1)]
    if len(large) <= _MAX_GROUPS_FOR_TREES:
        candidates += [
            GraphTreesClassifier(hops=each, min_samples_leaf=50)
            for each in sorted({0, min(hops, 2)})
        ]
    task = Classification(graph, nodes, nodes, False, np.arange(len(large)), None)
    return GraphBlendClassifier(candidates, **options)._fit_folds(task, folds, seed)
