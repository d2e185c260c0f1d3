"""Whole fits and searches of FairGNNClassifier, against plain PyG."""

from functools import partial

import graphs
import numpy as np
import plain_pyg
from sklearn.base import is_classifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from timing import seconds

from skfairgraph import (
    AdversarialGNNClassifier,
    EDITSTransformer,
    FairESTTransformer,
    FairGNNClassifier,
    FairGNNClassifierCV,
    FairSINClassifier,
    FairVGNNClassifier,
    NIFTYClassifier,
)
from skfairgraph.datasets import make_biased_graph
from skfairgraph.metrics import fairness_scores

EPOCHS = 200


def fit_seconds(model, name, repeats=3):
    def fit(data):
        G, y = data.graph, data.target
        model.fit(G[data.train], y[data.train], validation=(G[data.val], y[data.val]))

    return seconds(fit, lambda: [graphs.load(name)], repeats)


def _cells(names):
    for name in names:
        for encoder in ("gcn", "gin", "sage"):
            model = FairGNNClassifier(
                encoder, penalty="train", max_epochs=EPOCHS, patience=None, batch_size=None
            )
            ours = fit_seconds(model, name)
            plain = EPOCHS * plain_pyg.seconds_an_epoch(encoder, graphs.load(name))
            yield {
                "graph": name,
                "encoder": encoder,
                "ours": ours,
                "plain": plain,
                "ratio": plain / ours,
            }


def core():
    """200 epochs of 5 full-batch updates, validated each epoch, in seconds."""
    rows = list(_cells(["Bail", "dense Credit"]))
    mean = np.exp(np.mean(np.log([row["ratio"] for row in rows])))
    return [*rows, {"graph": "geometric mean", "ratio": mean}]


def shapes():
    """The same fit on graphs of other shapes."""
    return list(_cells(["German", "sparse", "wide", "dense", "heavy-tailed"]))


def searches():
    """A 5 x 5 grid with 5 folds on Bail, in seconds. The plain loop runs as many epochs as ours."""
    data = graphs.load("Bail")
    epoch = plain_pyg.seconds_an_epoch("gcn", data)
    pipeline = Pipeline([("balance", FairESTTransformer()), ("clf", FairGNNClassifier())])
    grid = {"balance__k": range(5), "clf__lam": [0.01, 0.1, 1, 10, 100]}

    def scoring(model, G, y):
        return {**fairness_scores(model, G, y), "epochs": model[-1].n_iter_}

    for seed in (0, None):  # with a seed, the folds share FairEST's edits
        pipeline.set_params(balance__random_state=seed, clf__random_state=seed)
        search, graph = (
            GridSearchCV(pipeline, grid, scoring=scoring, refit=False),
            graphs.load("Bail").graph,
        )
        ours = seconds(partial(search.fit, graph, data.target), repeats=1)
        plain = 5 * search.cv_results_["mean_test_epochs"].sum() * epoch
        yield {"random_state": str(seed), "ours": ours, "plain": plain, "ratio": plain / ours}


def bounds():
    """A default FairGNNClassifierCV with half of the labels, in seconds."""
    FairGNNClassifierCV().fit(*make_biased_graph(300))  # compiles
    shapes = [{"n_nodes": n} for n in (5000, 20_000, 80_000, 320_000)]
    shapes += [
        {"n_nodes": 20_000, "n_features": 100, "degree": 30},
        {"n_nodes": 20_000, "n_features": 20, "n_classes": 5, "n_groups": 4},
    ]
    return [
        {"graph": shape, **_time_search(*make_biased_graph(**shape, random_state=1))}
        for shape in shapes
    ]


def _time_search(G, y):
    model, half = FairGNNClassifierCV(random_state=0), (G[::2], y[::2])
    return {
        "fit": seconds(lambda: model.fit(*half), repeats=1),
        "with_rule": seconds(lambda: model.with_rule(*half, max_gap=0.05), repeats=1),
        "predict": seconds(lambda: model.predict(G), repeats=1),
    }


def baselines():
    """Default fits on Bail, against as many passes through plain PyG layers, in seconds."""
    x, forms = plain_pyg.tensors(graphs.load("Bail").graph)
    forward, both = plain_pyg.seconds_a_pass(x, forms)
    # An epoch's passes through one GCN layer: with a backward pass, and without.
    passes = {
        AdversarialGNNClassifier(): (2, 2),
        NIFTYClassifier(): (4, 3),
        FairVGNNClassifier(): (100, 60),
        FairSINClassifier(): (10, 1),
        EDITSTransformer(): (2, 2),
    }
    rows = []
    for model, (n_both, n_forward) in passes.items():
        if is_classifier(model):
            ours = fit_seconds(model, "Bail", repeats=1)
        else:
            ours = seconds(model.fit, lambda: [graphs.load("Bail").graph], repeats=1)
        n_epochs = len(next(iter(model.history_.values())))
        plain = n_epochs * (n_both * both + n_forward * forward)
        rows.append(
            {
                "method": type(model).__name__,
                "epochs": n_epochs,
                "ours": ours,
                "plain": plain,
                "ratio": plain / ours,
            }
        )
    return rows
