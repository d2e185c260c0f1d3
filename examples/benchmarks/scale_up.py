"""A million nodes, and ten million."""

import time
from tempfile import TemporaryDirectory

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from timing import in_new_process, seconds

from skfairgraph import (
    FairESTTransformer,
    FairGBClassifier,
    FairGKDClassifier,
    FairGNNClassifier,
    FairINVClassifier,
    FairSADClassifier,
    Graph,
)
from skfairgraph.datasets import make_biased_graph

ARRAYS = "X", "edges", "s", "y"
MODELS = {"gcn": {}, "2-layer sage": {"encoder": "sage", "n_layers": 2}, "gat": {"encoder": "gat"}}
NEWER = [
    FairGBClassifier(),
    FairSADClassifier(),
    FairINVClassifier(stage_epochs=20),
    FairGKDClassifier(stage_epochs=20),
]


def _save(n_nodes, folder):
    graph, y = make_biased_graph(n_nodes, n_features=32, degree=20, random_state=0)
    edges = np.stack(sparse.triu(graph.A).coords)
    for name, array in zip(ARRAYS, (graph.X, edges, graph.s, y), strict=True):
        np.save(f"{folder}/{n_nodes}-{name}.npy", array)


def _load(n_nodes, folder, mapped=()):
    return [
        np.load(f"{folder}/{n_nodes}-{name}.npy", mmap_mode="r" if name in mapped else None)
        for name in ARRAYS
    ]


def _run(n_nodes, folder, options):
    model = make_pipeline(
        FairESTTransformer(random_state=0), FairGNNClassifier(**options, random_state=0)
    )
    model.fit(*make_biased_graph(200, random_state=0))  # loads compiled code
    X, edges, s, y = _load(n_nodes, folder)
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


def _run_stages(n_nodes, folder):
    model = make_pipeline(
        FairESTTransformer(random_state=0), FairGNNClassifier("sage", random_state=0)
    )
    model.fit(*make_biased_graph(200, random_state=0))  # loads compiled code
    X, edges, s, y = _load(n_nodes, folder, mapped=["X"])
    half, times = n_nodes // 2, [time.perf_counter()]
    graph = Graph(X, edges, s)
    del edges
    times.append(time.perf_counter())
    edited = model[0].fit_transform(graph[:half])
    _ = edited.edit  # which is not made until it is read
    times.append(time.perf_counter())
    model[1].fit(edited, y[:half])
    del edited
    times.append(time.perf_counter())
    predicted = model.predict(graph)
    times.append(time.perf_counter())
    return {
        **dict(zip(["Graph", "FairEST", "fit", "predict"], np.diff(times), strict=True)),
        "seconds": times[-1] - times[0],
        "epochs": model[-1].n_iter_,
        "accuracy": np.mean(predicted[half:] == y[half:]),
        "GiB of X": X.nbytes / 2**30,
    }


def ten_million():
    """The steps of ``scale`` with SAGE and a memory-mapped X, in seconds by stage.

    "GiB" is the process's peak. It counts all pages of X's file ("GiB of X"), though the system may
    drop those, and the caller's edge array until the Graph is built, when that is deleted.
    """
    rows = []
    with TemporaryDirectory() as folder:
        for n_nodes in (1_000_000, 10_000_000):
            in_new_process(_save, n_nodes, folder)
            figures, peak = in_new_process(_run_stages, n_nodes, folder)
            rows.append({"nodes": n_nodes, **figures, "GiB": peak})
    return rows


def _run_epochs(n_nodes, folder, model):
    starts = []

    class Timed(type(model)):
        def make_epoch(self, trainer):
            epoch = super().make_epoch(trainer)
            return lambda number: starts.append(time.perf_counter()) or epoch(number)

    model = Timed(**model.get_params()).set_params(max_epochs=60, patience=None, random_state=0)
    clone(model).set_params(max_epochs=10).fit(*make_biased_graph(200, random_state=0))
    *arrays, y = _load(n_nodes, folder)
    half = n_nodes // 2
    total = seconds(model.fit, lambda: (Graph(*arrays)[:half], y[:half]), repeats=1)
    return {"seconds for 60 epochs": total, "ms an epoch": 1000 * np.diff(starts[-50:]).mean()}


def newer():
    """FairGB, FairSAD, FairINV and FairGKD with half of the labels, on the graphs of ``scale``.

    The fits that come first in FairINV and FairGKD have 20 epochs each.
    """
    rows = []
    with TemporaryDirectory() as folder:
        for n_nodes in (10_000, 100_000, 1_000_000):
            in_new_process(_save, n_nodes, folder)
            for model in NEWER:
                figures, peak = in_new_process(_run_epochs, n_nodes, folder, model)
                name = type(model).__name__
                rows.append({"nodes": n_nodes, "model": name, **figures, "GiB": peak})
    return rows
