"""A million nodes."""

import time
from tempfile import TemporaryDirectory

import numpy as np
from scipy import sparse
from sklearn.pipeline import make_pipeline
from timing import in_new_process, seconds

from skfairgraph import FairESTTransformer, FairGNNClassifier, Graph
from skfairgraph.datasets import make_biased_graph

MODELS = {"gcn": {}, "2-layer sage": {"encoder": "sage", "n_layers": 2}, "gat": {"encoder": "gat"}}


def _save(n_nodes, folder):
    graph, y = make_biased_graph(n_nodes, n_features=32, degree=20, random_state=0)
    edges = np.stack(sparse.triu(graph.A).coords)
    np.savez(f"{folder}/{n_nodes}.npz", X=graph.X, edges=edges, s=graph.s, y=y)


def _run(n_nodes, folder, options):
    model = make_pipeline(
        FairESTTransformer(random_state=0), FairGNNClassifier(**options, random_state=0)
    )
    model.fit(*make_biased_graph(200, random_state=0))  # loads compiled code
    with np.load(f"{folder}/{n_nodes}.npz") as saved:
        X, edges, s, y = (saved[name] for name in ("X", "edges", "s", "y"))
    half, start = n_nodes // 2, time.perf_counter()
    graph = Graph(X, edges, s)
    predicted = model.fit(graph[:half], y[:half]).predict(graph)
    total = time.perf_counter() - start
    return {
        "seconds": total,
        "epochs": model[-1].n_iter_,
        "accuracy": np.mean(predicted[half:] == y[half:]),
        "ms for 10 nodes": 1000 * seconds(lambda: model.predict(graph[np.arange(10)])),
    }


def scale():
    """Graph, FairEST, fit on half of the nodes and predict all; 32 features, 10 edges a node."""
    rows = []
    with TemporaryDirectory() as folder:
        for n_nodes, names in [(100_000, ["gcn"]), (1_000_000, MODELS)]:
            in_new_process(_save, n_nodes, folder)
            for name in names:
                figures, peak = in_new_process(_run, n_nodes, folder, MODELS[name])
                rows.append({"nodes": n_nodes, "model": name, **figures, "GiB": peak})
    return rows
