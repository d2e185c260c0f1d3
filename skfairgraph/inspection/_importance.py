"""What a score owes to each column, and to the links."""

from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics import check_scoring
from sklearn.utils import Bunch

from .._graph import Graph, as_graph
from .._graph.data import GraphData
from .._io.tables.reported_columns import read_columns
from .._models.candidates import input_for
from .._utils.params import SEED, check_values, integer
from .._utils.seeds import make_generator

LINKS = "links"


def permutation_importance(
    estimator: Any,
    G: Any,
    y: Any,
    *,
    scoring: Any = None,
    n_repeats: int = 5,
    columns: Any = None,
    random_state: Any = None,
) -> Any:
    """How far a score falls when a column, or the links, are shuffled among the nodes.

    A column is shuffled over the whole graph, so the neighbours lose theirs too. For the links, the
    nodes swap places in the network. Every node keeps its label and its group.

    A gap's scorer gives minus the gap, so **what drives the gap has a negative importance**: the
    gap narrows by that much without it.

    Parameters
    ----------
    estimator : classifier or regressor
        A fitted model, Pipeline or search.
    G : Graph or (X, A, s) tuple
        The nodes to score, which it should not have been trained on.
    y : array-like of shape (n_nodes,)
        Their labels.
    scoring : str, callable, list or dict, default=None
        Any of scikit-learn's, or a scorer of :mod:`skfairgraph.metrics`. By default ``score``.
    n_repeats : int, default=5
        The shuffles of each column.
    columns : dict or ColumnEncoder, default=None
        Columns to shuffle together, as for :func:`explain`.
    random_state : int, RandomState or None, default=None
        Fixes the shuffles.

    Returns
    -------
    Bunch, or a dict of them for several scores
        As scikit-learn's: ``importances``, ``importances_mean`` and ``importances_std``. Their rows
        are those of ``feature_names``: the columns, and last ``"links"``.

    Examples
    --------
    >>> from skfairgraph import GraphLinearClassifier
    >>> from skfairgraph.datasets import make_biased_graph
    >>> from skfairgraph.inspection import permutation_importance
    >>> G, y = make_biased_graph(1000, n_features=2, random_state=0)
    >>> model = GraphLinearClassifier().fit(G[:500], y[:500])
    >>> result = permutation_importance(model, G[500:], y[500:], random_state=0)
    >>> result.feature_names, int(result.importances_mean.argmax())
    (['x0', 'x1', 'links'], 0)
    """
    rules = {"n_repeats": integer(1), "random_state": SEED}
    check_values("permutation_importance", rules, locals())
    graph, scorer = as_graph(G).observed, check_scoring(estimator, scoring)
    names, owner_of = read_columns(columns, graph, [LINKS])

    def score(view: Graph) -> Any:
        return scorer(estimator, input_for(estimator, view), y)

    baseline, rng = score(graph), make_generator(random_state)
    shuffles: list[Any] = [partial(_shuffle_columns, owner_of == at) for at in range(len(names))]
    orders = [rng.permutation(graph.data.n_nodes) for _ in range(n_repeats)]
    scores = [
        [score(graph.derive(partial(shuffle, order))) for order in orders]
        for shuffle in [*shuffles, _shuffle_links]
    ]

    def result(read: Any) -> Bunch:
        importances = read(baseline) - np.array([[*map(read, row)] for row in scores])
        return Bunch(
            importances=importances,
            importances_mean=importances.mean(axis=1),
            importances_std=importances.std(axis=1),
            feature_names=[*names, LINKS],
        )

    if isinstance(baseline, dict):
        return {name: result(itemgetter(name)) for name in baseline}
    return result(float)


def _shuffle_columns(is_moved: np.ndarray, order: np.ndarray, data: GraphData) -> GraphData:
    if sparse.issparse(data.X):
        entries = data.X.tocoo()
        rows = np.where(is_moved[entries.col], order.argsort()[entries.row], entries.row)
        X = sparse.csr_array((entries.data, (rows, entries.col)), entries.shape)
    else:
        X = np.array(data.X)
        X[:, is_moved] = X[:, is_moved][order]
    if data.text is None:
        return replace(data, X=X)
    cells = data.text.cells.copy()
    for position in cells.columns[is_moved[cells.columns]]:
        cells[position] = cells[position].iloc[order].reset_index(drop=True)
    return replace(data, X=X, text=replace(data.text, cells=cells, X=X))


def _shuffle_links(order: np.ndarray, data: GraphData) -> GraphData:
    return replace(data, links=data.links.induced(order))
