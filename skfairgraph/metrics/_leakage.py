"""How well a model can recover the groups from a graph's features."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import StandardScaler

from .._graph import Graph, as_graph
from .._graph.arrays import dense, is_wide_and_sparse
from .._graph.categories import Categories
from .._graph.group_columns import group_association
from .._graph.outliers import find_fences, soften
from .._utils.params import SEED, check_values
from .._utils.seeds import draw_seed, private_generator

_N_FOLDS = 3
_MIN_GROUP = 12  # with fewer than four in a fold, a group's AUC is mostly noise
_MAX_NODES = 30_000  # more would hardly sharpen the probes
_MAX_TREE_COLUMNS = 256  # of more, trees get those whose means differ most between the groups


def leakage(G: Any, *, random_state: Any = 0) -> dict[str, float]:
    """The held-out AUC with which a linear model and boosted trees recover s from X.

    An AUC of 0.5 is chance, and 1 means that the features give the group away. The probes read the
    features alone, and not the links. A low figure shows that these two fail, and not that all do.

    A transformer hides the groups best on the nodes that it learned them from. To learn what to
    expect of new nodes, measure those whose groups it did not see: see :meth:`Graph.hide_groups`.

    Parameters
    ----------
    G : Graph or (X, A, s) tuple
        The nodes to measure, such as an embedding from :class:`GraphairTransformer`. Those of
        unknown group, and groups of fewer than 12, are left out. At most 30,000 are read.
    random_state : int, RandomState or None, default=0
        Fixes the three folds, and the sample of a large graph.

    Returns
    -------
    dict
        ``"linear"`` and ``"trees"``. With several groups, each is the AUC of the group that is
        easiest to tell from the rest. Its standard error is about 0.3 / √n, for a group of n, so
        among many small groups one reaches 0.7 by chance: shuffle s to see that level.

    Examples
    --------
    >>> from skfairgraph.datasets import make_biased_graph
    >>> from skfairgraph.metrics import leakage
    >>> G, y = make_biased_graph(1000, random_state=0)
    >>> {probe: round(auc, 1) for probe, auc in leakage(G).items()}
    {'linear': 0.8, 'trees': 0.8}
    """
    check_values("leakage", {"random_state": SEED}, locals())
    graph, seed = as_graph(G), draw_seed(random_state)
    graph.data.refuse_words("leakage")
    graph.data.refuse_non_finite("leakage")
    nodes, groups = _sample(graph, seed)
    X = graph.data.X[nodes]
    X = X if is_wide_and_sparse(X) else dense(X)
    probes: dict[str, Any] = {"linear": _linear_scores, "trees": partial(_tree_scores, seed=seed)}
    aucs: dict[str, list[list[float]]] = {name: [] for name in probes}
    for train, test in StratifiedKFold(_N_FOLDS, shuffle=True, random_state=seed).split(X, groups):
        for name, probe in probes.items():
            scores = probe(X[train], groups[train], X[test])
            aucs[name].append(
                [roc_auc_score(groups[test] == code, each) for code, each in enumerate(scores.T)]
            )
    return {name: float(np.mean(each, axis=0).max()) for name, each in aucs.items()}


def _sample(graph: Graph, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Nodes of the groups that can be measured, and those groups numbered from zero."""
    if graph.groups is None:
        raise ValueError("G has no groups to recover. Pass a Graph(X, A, s) or an (X, A, s) tuple.")
    # A node that is selected twice would be both learned and tested.
    nodes, first = np.unique(graph.nodes, return_index=True)
    codes, rng = graph.groups.codes[first], private_generator(seed)
    members = [nodes[codes == code] for code in range(len(graph.groups.names))]
    members = [each for each in members if len(each) >= _MIN_GROUP]
    if len(members) < 2:
        raise ValueError(
            f"leakage needs two groups of at least {_MIN_GROUP} nodes each, and G has "
            f"{len(members)}. If groups were hidden from fit, transform the graph that has them."
        )
    most = max(_MAX_NODES // len(members), _MIN_GROUP)  # the AUC does not depend on their shares
    members = [rng.permutation(each)[:most] for each in members]
    return np.concatenate(members), np.arange(len(members)).repeat([len(m) for m in members])


def _linear_scores(X: Any, groups: np.ndarray, new: Any) -> np.ndarray:
    fences, scaler = find_fences(X), StandardScaler(with_mean=isinstance(X, np.ndarray))
    X = scaler.fit_transform(soften(X, fences))  # or a few wild values would hide a column
    model = LogisticRegression(max_iter=1000).fit(X, groups)
    return model.predict_proba(scaler.transform(soften(new, fences)))


def _tree_scores(X: Any, groups: np.ndarray, new: Any, seed: int) -> np.ndarray:
    if X.shape[1] > _MAX_TREE_COLUMNS:
        strength = group_association(X, Categories(groups, np.unique(groups)), robust=True)
        columns = np.argsort(-strength)[:_MAX_TREE_COLUMNS]
        X, new = X[:, columns], new[:, columns]
    # Trees that overfit understate the leak. A fifth of the nodes has room for every group.
    stopping = {"early_stopping": True, "validation_fraction": 0.2, "n_iter_no_change": 20}
    leaf = min(20, np.bincount(groups).min() // 2)  # so that the smallest group can fill a leaf
    model = HistGradientBoostingClassifier(
        **stopping, max_leaf_nodes=16, min_samples_leaf=leaf, random_state=seed
    )
    return model.fit(dense(X), groups).predict_proba(dense(new))
