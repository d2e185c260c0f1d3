"""Whole fits and searches of FairGNNClassifier, against plain PyG."""

import graphs
import numpy as np
import plain_pyg
from timing import seconds

from skfairgraph import FairGNNClassifier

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
