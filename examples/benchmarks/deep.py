"""Deep and wide models, against the same full-batch training in plain PyG."""

from functools import cache

import numpy as np
import plain_pyg
from sklearn.utils import Bunch
from timing import seconds

from skfairgraph import FairGNNClassifier, Graph, datasets

EPOCHS, WIDTH = 50, 64
MODELS = [("gcn", 2), ("sage", 2), ("gat", 1)]
GRAPHS = {
    "Bail": datasets.fetch_bail,
    "Credit": datasets.fetch_credit,
    "Cora": datasets.fetch_cora,
    "Amherst41": lambda: datasets.fetch_facebook100("Amherst41"),
    "Johns Hopkins55": lambda: datasets.fetch_facebook100("Johns Hopkins55"),
}


@cache
def _half_labelled(name):
    """Half of the nodes train and a quarter validate. Both scripts get two classes and groups."""
    data = GRAPHS[name]()
    X, A, _ = data.graph.whole
    nodes, groups = data.graph.nodes, data.graph.whole.groups.codes
    y = np.zeros(X.shape[0], int)
    y[nodes] = np.unique(data.target, return_inverse=True)[1] % 2
    # Cora's groups are its classes.
    s = np.arange(len(y)) % 2 if name == "Cora" else (groups == 1).astype(int)
    order = np.random.default_rng(0).permutation(nodes)
    train, val, _ = np.split(order, [len(order) // 2, 3 * len(order) // 4])
    return (X, A, s), y, train, val


def load(name):
    """The named graph, with nothing cached on it."""
    arrays, y, train, val = _half_labelled(name)
    return Bunch(graph=Graph(*arrays), target=y, train=train, val=val)


def our_seconds(name, encoder, n_layers, repeats=2, epochs=EPOCHS):
    model = FairGNNClassifier(encoder, n_layers=n_layers, hidden_size=WIDTH, penalty="train")
    model.set_params(max_epochs=epochs, patience=None, batch_size=None)

    def fit(data):
        G, y = data.graph, data.target
        model.fit(G[data.train], y[data.train], validation=(G[data.val], y[data.val]))

    return seconds(fit, lambda: [load(name)], repeats)


def deep():
    """50 epochs of 5 full-batch updates, 64 wide, with half of the nodes labelled, in seconds."""
    ratios = []
    for name in GRAPHS:
        for encoder, n_layers in MODELS:
            ours = our_seconds(name, encoder, n_layers)
            shape = {"n_layers": n_layers, "width": WIDTH}
            plain = EPOCHS * plain_pyg.seconds_an_epoch(encoder, load(name), **shape)
            ratios.append(plain / ours)
            model = f"{n_layers}-layer {encoder}"
            yield {"graph": name, "model": model, "ours": ours, "plain": plain, "ratio": ratios[-1]}
    yield {"graph": "geometric mean", "ratio": np.exp(np.mean(np.log(ratios)))}
