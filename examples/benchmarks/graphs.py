"""The graphs that the benchmarks run on, each as a Bunch with a split."""

from functools import cache

import numpy as np
from scipy import sparse
from sklearn.utils import Bunch

from skfairgraph import Graph
from skfairgraph.datasets import (
    fetch_bail,
    fetch_credit,
    fetch_german,
    make_biased_graph,
    similarity_graph,
)

AMOUNTS = [
    "MaxBillAmountOverLast6Months",
    "MaxPaymentAmountOverLast6Months",
    "MostRecentBillAmount",
    "MostRecentPaymentAmount",
    "TotalMonthsOverdue",
]


def dense_credit():
    """Credit with 1,635,712 edges, which stands in for the FairEST paper's graph."""
    credit = fetch_credit()
    X, _, s = credit.graph
    scaled, columns = X.copy(), np.isin(credit.graph.feature_names, AMOUNTS)
    scaled[:, columns] -= scaled[:, columns].mean(axis=0)
    scaled[:, columns] /= scaled[:, columns].std(axis=0, ddof=1)
    credit.graph = Graph(X, similarity_graph(scaled, 0.7), s)
    return credit


def split(graph, target):
    n = len(target)
    train, val, test = np.split(np.arange(n), [n // 5, 2 * n // 5])
    return Bunch(graph=graph, target=target, train=train, val=val, test=test)


def synthetic(n_nodes, **options):
    return split(*make_biased_graph(n_nodes, include_s=True, random_state=11, **options))


def heavy_tailed(n_nodes=30_000):
    """A few nodes have thousands of neighbours."""
    graph, target = make_biased_graph(n_nodes, degree=2, include_s=True, random_state=12)
    rng = np.random.default_rng(12)
    fame = 1 / np.arange(1, n_nodes + 1)
    ends = (
        rng.integers(n_nodes, size=5 * n_nodes),
        rng.choice(n_nodes, 5 * n_nodes, p=fame / fame.sum()),
    )
    hubs = sparse.coo_array((np.ones(5 * n_nodes), ends), shape=(n_nodes, n_nodes))
    return split(Graph(graph.X, (graph.A + hubs) > 0, graph.s), target)


MAKERS = {
    "German": fetch_german,
    "Bail": fetch_bail,
    "dense Credit": dense_credit,
    "small": lambda: synthetic(1000),
    "medium": lambda: synthetic(3500),
    "large": lambda: synthetic(100_000, n_features=32, degree=20),
    "sparse": lambda: synthetic(20_000, degree=4),
    "wide": lambda: synthetic(20_000, n_features=500),
    "dense": lambda: synthetic(20_000, degree=200),
    "heavy-tailed": heavy_tailed,
}


@cache
def _load(name):
    return MAKERS[name]()


def load(name):
    """The named graph, with nothing cached on it."""
    data = _load(name)
    return Bunch(**{**data, "graph": Graph(*data.graph)})
