"""Save one of every estimator in today's format: ``python make.py 3`` for the format version 3."""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skfairgraph as sfg
from skfairgraph.datasets import read_graph

HERE = Path(__file__).parent
SMALL = {"hidden_size": 3, "max_epochs": 4, "random_state": 0}
N_SPARSE = 2  # the last models read wide sparse features


def read_data():
    roles = {"label": "hired", "sensitive": "sex", "id": "id"}
    return read_graph(HERE / "nodes.csv", HERE / "edges.csv", **roles)


def widen(G):
    """G with enough empty columns to stay sparse."""
    X, A, s = G.whole
    return sfg.Graph(sparse.hstack([X, sparse.csr_array((len(X), 70_000))]), A, s)[G.nodes]


def probabilities(models):
    """Each model's output on the graph, in which one node is now far from all the others."""
    G = read_data().graph.whole
    wild = np.where(np.arange(len(G)) == 5, 40, 1)[:, None] * G.X
    G = sfg.Graph(pd.DataFrame(wild, columns=G.feature_names), G.A, G.s)
    graphs = [G] * (len(models) - N_SPARSE) + [widen(G)] * N_SPARSE
    return np.array([model.predict_proba(G)[:, 1] for model, G in zip(models, graphs, strict=True)])


def make_models():
    def network(encoder="gcn", **options):
        return sfg.FairGNNClassifier(encoder, **{**SMALL, **options})

    search = sfg.FairGNNClassifierCV(
        encoders=["sage"], lams=[1], cv=2, max_epochs=4, random_state=0
    )
    tables = [sfg.GraphLinearClassifier(), sfg.GraphTreesClassifier(max_iter=3, random_state=0)]
    bounded = [
        *tables,
        sfg.FairGNNClassifierCV(
            candidates=tables, neighbour_labels=True, costs=(1, 2), cv=2, random_state=0
        ),
        sfg.FairGNNClassifierCV(
            candidates=[tables[0], network()], infer_groups=False, cv=2, random_state=0
        ),
    ]
    steps = [
        sfg.FairESTTransformer(random_state=0),
        sfg.EDITSTransformer(n_drop=1, closing=1, random_state=0),
        sfg.OnFeatures(StandardScaler()),
        sfg.GraphairTransformer(warmup_epochs=2, **SMALL),
        sfg.GraphairTransformer(encoder="gat", objective="published", warmup_epochs=2, **SMALL),
    ]
    return [
        *(network(each, n_layers=2) for each in ["gcn", "gin", "sage", "gat", "sgc", "mlp"]),
        network(),
        sfg.AdversarialGNNClassifier(**SMALL),
        *(sfg.NIFTYClassifier(each, **SMALL) for each in ["gcn", "sage"]),
        *(sfg.FairVGNNClassifier(each, **SMALL) for each in ["gcn", "sage"]),
        *(sfg.FairSINClassifier("sage", variant=each, **SMALL) for each in ["full", "F", "G"]),
        *(make_pipeline(step, network()) for step in steps),
        make_pipeline(sfg.NodeFeatures(2), network("mlp", lam=0)),
        sfg.FairThresholdClassifier(search),
        search,
        *bounded,
        sfg.FairGBClassifier(**SMALL),
        sfg.FairSADClassifier(**{**SMALL, "hidden_size": 4}),
        sfg.FairINVClassifier(stage_epochs=4, **SMALL),
        sfg.FairGKDClassifier(stage_epochs=4, **SMALL),
        network("sage", learning_rate=0.1),
        network("sgc", n_layers=2, learning_rate=0.1),
    ]


def save_regressor(name):
    """The other models give probabilities, so this has a file of its own."""
    data = read_data()
    y = 10 * np.abs(data.graph.X[:, 0] - np.median(data.graph.X[:, 0])) / data.graph.X[:, 0].std()
    model = sfg.FairGNNRegressor(validation_fraction=0, **{**SMALL, "max_epochs": 40})
    sfg.save_model(HERE / f"{name}.skops", model.fit(data.graph, y), data.encoder)
    np.savetxt(HERE / f"{name}.txt", model.predict(data.rows), "%.7f")


def link_scores(model=None):
    """A link model, by default a new one, and its scores for every fourth of some pairs."""
    G = read_data().graph.whole
    P = sfg.NodePairs(G, np.column_stack(np.triu_indices(len(G), 1)))
    is_held, y = np.arange(len(P)) % 4 == 0, G.A[*P.pairs.T] > 0
    if model is None:
        model = sfg.FairLinkClassifier(selection_rate=0.3, n_updates=40, random_state=0)
        model.fit(P[~is_held], y[~is_held])
    return model, model.predict_proba(P[is_held])[::5, 1]


def save_link_model(name):
    model, scores = link_scores()
    sfg.save_model(HERE / f"{name}.skops", model)
    np.savetxt(HERE / f"{name}.txt", scores, "%.7f")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    data, models, name = read_data(), make_models(), f"every-estimator-{sys.argv[1]}"
    for model in models[:-N_SPARSE]:
        model.fit(data.graph, data.target)
    for model in models[-N_SPARSE:]:
        first_layer, *_ = model.fit(widen(data.graph), data.target).weights_.values()
        # The weights of the empty columns do nothing, and would fill the file.
        first_layer.reshape(-1, model.n_features_in_)[:, data.graph.shape[1] :] = 0
    sfg.save_model(HERE / f"{name}.skops", models, data.encoder)
    np.savetxt(HERE / f"{name}.txt", probabilities(models), "%.7f")
    save_regressor(f"regressor-{sys.argv[1]}")
    save_link_model(f"links-{sys.argv[1]}")
