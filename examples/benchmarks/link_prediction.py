"""Link prediction on a million edges."""

import time

import numpy as np
from scipy.spatial import KDTree
from sklearn.metrics import roc_auc_score
from timing import in_new_process

from skfairgraph import FairLinkClassifier, Graph, NodePairs
from skfairgraph.metrics import audit

N_NODES, N_EDGES = 100_000, 1_000_000
SHAPES = {
    "neighbourhoods": {},
    "hubs": {"share_to_hubs": 0.5},
    "128 columns": {"n_features": 128},
}


def make_graph(n_features=16, share_to_hubs=0.0):
    """People link to some of those who live nearest, or else to the famous."""
    rng = np.random.default_rng(0)
    places, n_drawn = rng.random((N_NODES, 3)), int(1.3 * N_EDGES)
    nearest = KDTree(places).query(places, 61)[1]
    sources = rng.integers(N_NODES, size=n_drawn)
    targets = nearest[sources, rng.integers(1, 61, size=n_drawn)]
    fame, is_to_hub = 1 / np.arange(1, N_NODES + 1), rng.random(n_drawn) < share_to_hubs
    targets[is_to_hub] = rng.choice(N_NODES, is_to_hub.sum(), p=fame / fame.sum())
    edges = np.unique(np.sort([sources, targets], axis=0)[:, sources != targets], axis=1)
    X = rng.standard_normal((N_NODES, n_features), dtype=np.float32)
    X[:, :3] += 5 * places
    s = places[:, 0] + 0.4 * rng.standard_normal(N_NODES) > 0.6
    return Graph(X, rng.permutation(edges.T)[:N_EDGES], s)


def _measure(shape):
    G, row = make_graph(**SHAPES[shape]), {}

    def timed(name, action, *arguments, **options):
        start = time.perf_counter()
        result = action(*arguments, **options)
        row[name] = time.perf_counter() - start
        return result

    P, y = timed("sample", NodePairs.sample, G, random_state=0)
    train, test = slice(len(y) // 5, None), slice(len(y) // 5)
    model = FairLinkClassifier(max_gap=0.05, constraint="delta_sp", random_state=0)
    timed("fit", model.fit, P[train], y[train])
    scores = timed("predict", model.predict_proba, P[test])[:, 1]
    result = timed("audit", audit, model, P[test], y[test])
    timed("recommend", model.recommend, G, k=10)
    timed("by shares", model.recommend, G, k=10, shares={"within": 0.5, "between": 0.5})
    gap = result.gaps.loc["delta_sp", "value"]
    return {**row, "AUC": roc_auc_score(y[test], scores), "ΔSP": gap, "verdict": model.verdict_}


def links():
    """Seconds on 100,000 nodes and a million edges, under a bound; ten links for every node."""
    for shape in SHAPES:
        row, peak = in_new_process(_measure, shape)
        yield {"graph": shape, **row, "peak GiB": peak}
