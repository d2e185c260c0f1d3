"""Which nodes may set a rule, and telling them from those that a fitted model trained on."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._graph import Graph
from .._graph.arrays import distinct
from .._graph.categories import UNKNOWN
from .._tasks.base import Nodes, Task
from .._tasks.folds import NO_FOLD, Fold
from .._utils.seeds import private_generator
from ..metrics._ties import read_clusters

_MAX_UNLABELLED = 200_000  # these measure a selection rate to a fifth of a point
# So many training nodes are remembered. Any tenth of them all includes one 999 times in 1,000.
_N_PROBES = 64


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Nodes, each with the fold whose models did not train on it. Labels may be unknown."""

    nodes: Nodes
    folds: np.ndarray
    # For every node of the graph, the first of those that the user's ``groups`` ties it to.
    clusters: np.ndarray | None
    is_honest: bool = True  # there were nodes to spare, so that none was trained on
    training: Nodes | None = None  # the rest of the same sample, where there is one fold

    def __getitem__(self, key: np.ndarray) -> "HeldOut":
        return replace(self, nodes=self.nodes[key], folds=self.folds[key])

    def with_unlabelled(self, rows: np.ndarray) -> "HeldOut":
        """With these nodes too, which count for parity alone."""
        rows = distinct(rows[~np.isin(rows, self.nodes.rows)])
        if len(rows) > _MAX_UNLABELLED:
            rows = np.sort(private_generator().choice(rows, _MAX_UNLABELLED, replace=False))
        nodes = Nodes.joined(
            [self.nodes, Nodes(rows, np.full(len(rows), UNKNOWN), np.ones(len(rows)))]
        )
        return replace(self, nodes=nodes, folds=np.append(self.folds, np.full(len(rows), NO_FOLD)))


def _of_labelled(nodes: Nodes, folds: np.ndarray, view: Graph, groups: Any) -> HeldOut:
    _, once = np.unique(nodes.rows, return_index=True)  # a repeated node is no more evidence
    return HeldOut(nodes, folds, read_clusters(groups, view))[once]


def held_out_of(task: Task, view: Graph, groups: Any, folds: list[Fold]) -> HeldOut:
    """The folds' held-out nodes, and the graph's unlabelled ones."""
    train, first = folds[0]
    # A model that came fitted may have trained on any node outside the view.
    is_free = np.full(task.observed.n_nodes, len(train) > 0)
    is_free[view.nodes] = True
    for fold in folds:
        is_free[fold.train.rows] = False
    numbers = np.repeat(np.arange(len(folds)), [len(each.held_out) for each in folds])
    labelled = _of_labelled(Nodes.joined([each.held_out for each in folds]), numbers, view, groups)
    is_one_sample = len(folds) == 1 and len(train) and not task.is_split_by_user
    return replace(
        labelled.with_unlabelled(np.flatnonzero(is_free)),
        is_honest=train is not first,
        training=train if is_one_sample else None,
    )


def fingerprint(task: Task, folds: list[Fold]) -> dict[str, Any]:
    """Enough to recognise a fit's nodes again: digests, and the positions of a few of them."""
    trained = distinct(np.concatenate([each.train.rows for each in folds]))
    probes = private_generator().permutation(trained)[:_N_PROBES].copy()
    return {"graph": task.observed.origin.digest, "folds": _digest(folds), "probes": probes}


def _digest(folds: list[Fold]) -> str:
    hasher = hashlib.sha256()
    for fold in folds:
        hasher.update(distinct(fold.train.rows).astype("<i8").tobytes() + b"|")
    return hasher.hexdigest()


def held_out_again(
    task: Task,
    view: Graph,
    groups: Any,
    make_folds: Callable[[], list[Fold]],
    fitted: dict[str, Any],
) -> HeldOut:
    """The nodes that may set a new rule for a fitted model: those of its fit, or new ones."""
    is_same_graph = task.observed.origin.begins_with(fitted["graph"])
    labelled = Nodes.joined([task.train, task.validation])
    if is_same_graph and np.isin(fitted["probes"], labelled.rows).any():
        folds = make_folds()
        if (task.observed.origin.digest, _digest(folds)) != (fitted["graph"], fitted["folds"]):
            raise ValueError(
                "with_rule was given nodes that the model trained on, but not as fit was, so it "
                "cannot tell which were held out. Pass the arguments of fit again, with its "
                "validation if it had one, or else only nodes that fit had no labels of. A "
                "splitter that shuffles needs a random_state."
            )
        return held_out_of(task, view, groups, folds)
    others = view.whole.nodes
    if is_same_graph:  # its other nodes include the training nodes, and the view's may too
        others = view.nodes[:0] if np.isin(fitted["probes"], view.nodes).any() else view.nodes
    held_out = _of_labelled(labelled, np.full(len(labelled), NO_FOLD), view, groups)
    return held_out.with_unlabelled(others)
