"""Several estimators on the same folds, in one table."""

import time
from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.dummy import DummyClassifier

from .._compose.fitting import fit_in_place
from .._compose.predicting import predicts_numbers
from .._graph import Graph, as_graph
from .._graph.labels import read_node_labels
from .._models.cluster import on_active_cluster
from .._models.running import run_fits
from .._tasks.folds import SPLITS, split_positions
from .._utils.params import NONE, Rule, check_values, integer
from .._utils.seeds import set_seeds
from .._utils.text import one_line_repr
from ..metrics import fairness_scores

MAJORITY = "majority"


def compare(
    estimators: Mapping[str, Any] | Iterable[Any],
    G: Any,
    y: Any,
    *,
    cv: Any = 5,
    groups: Any = None,
    seeds: int | Iterable[int] | None = None,
    validation: Any = None,
    n_jobs: int | None = None,
    verbose: bool = True,
) -> pd.DataFrame:
    """Fit and score several estimators on the same folds and seeds.

    Parameters
    ----------
    estimators : dict or list of classifiers
        The estimators by name. In a list, each is a (name, estimator) pair, or is named by its
        ``repr``.
    G : Graph or (X, A, s) tuple
        The nodes. Those without a label are in no fold, and still pass messages.
    y : array-like of shape (n_nodes,)
        Their labels.
    cv : int, splitter or list of (train, test) positions, default=5
        An integer gives shuffled, stratified folds, and always the same ones.
    groups : array-like of shape (n_nodes,), default=None
        What must stay within one fold, such as a household, for a splitter like ``GroupKFold`` or
        for an integer ``cv``. These are not the sensitive groups.
    seeds : int or list of int, default=None
        Repeat each fold with every ``random_state`` set to each seed; an integer counts them.
        By default each estimator runs once, as it is.
    validation : array of positions, default=None
        Nodes that are in no fold, and that each estimator gets as ``validation`` if it takes it.
    n_jobs : int, default=None
        Fits to run in parallel, on joblib's current backend. Each takes one thread, so this does
        not change the scores.
    verbose : bool, default=True
        Show a progress bar.

    Returns
    -------
    pandas.DataFrame
        A row for each ``estimator``, ``fold`` and ``seed``, with ``fit_time`` in seconds and the
        scores of :func:`~skfairgraph.metrics.fairness_scores`. The estimator ``"majority"`` always
        predicts the most common class of the validation nodes, or else of the training nodes.

    Examples
    --------
    >>> from skfairgraph import FairGNNClassifier, compare
    >>> from skfairgraph.datasets import make_biased_graph
    >>> G, y = make_biased_graph(400, random_state=0)
    >>> models = {"plain": FairGNNClassifier(lam=0), "fair": FairGNNClassifier()}
    >>> table = compare(models, G, y, cv=2, seeds=1, verbose=False)
    >>> table["estimator"].unique().tolist()
    ['plain', 'fair', 'majority']
    """
    rule = integer(1) | Rule("a list", lambda value: isinstance(value, Iterable)) | NONE
    check_values("compare", {"seeds": rule, "cv": SPLITS}, {"seeds": seeds, "cv": cv})
    named = {**_by_name(estimators), MAJORITY: None}
    if any(map(predicts_numbers, named.values())):
        raise ValueError(
            "compare is for classifiers. For a regressor, use scikit-learn's cross_validate with "
            "scoring=fairness_scores."
        )
    graph = as_graph(G)
    labels = read_node_labels(y, graph)
    in_folds, held_out = labels.known, None
    if validation is not None:
        rows = np.arange(len(graph))[validation]
        held_out = rows[in_folds[rows]]
        in_folds[rows] = False
    folds = split_positions(cv, labels.codes, in_folds, groups)

    runs = list(product(named, range(len(folds)), _all_seeds(seeds)))
    with on_active_cluster(graph) as shared:
        nodes = shared, graph.nodes, labels
        arguments = [
            (named[name], seed, *nodes, *folds[fold], held_out) for name, fold, seed in runs
        ]
        scores = run_fits(_run, arguments, n_jobs=n_jobs, name="compare", verbose=verbose)
    return pd.DataFrame(runs, columns=["estimator", "fold", "seed"]).join(pd.DataFrame(scores))


def _all_seeds(seeds: int | Iterable[int] | None) -> Iterable[int | None]:
    if seeds is None:
        return [None]
    return seeds if isinstance(seeds, Iterable) else range(seeds)


def _by_name(estimators: Mapping[str, Any] | Iterable[Any]) -> dict[str, Any]:
    if isinstance(estimators, Mapping):
        pairs = list(estimators.items())
    else:
        pairs = [
            each if isinstance(each, tuple) else (one_line_repr(each), each) for each in estimators
        ]
    names = [MAJORITY, *(name for name, _ in pairs)]
    if len(set(names)) < len(names):
        raise ValueError(
            f"estimators need distinct names other than {MAJORITY!r}, and theirs are {names[1:]}. "
            "Pass a dict."
        )
    return dict(pairs)


def _run(
    estimator: Any,
    seed: int | None,
    shared: Graph,
    nodes: np.ndarray,
    labels: Any,
    train: np.ndarray,
    test: np.ndarray,
    validation: np.ndarray | None,
) -> dict[str, float]:
    # The views are made here, so that a cluster gets one graph and not a copy with each task.
    graph = shared.whole[nodes]
    held_out = None if validation is None else (graph[validation], labels[validation].values())
    training = graph[train], labels[train].values()
    if estimator is None:  # the majority; the training classes may have been balanced
        estimator, training = DummyClassifier(), held_out or training
    model = clone(estimator)
    if seed is not None:
        set_seeds(model, seed)
    start = time.perf_counter()
    fit_in_place(model, *training, validation=held_out)
    fit_time = time.perf_counter() - start
    return {**fairness_scores(model, graph[test], labels[test].values()), "fit_time": fit_time}
