"""A user's own PyG model as the encoder of every network method."""

from functools import partial

import joblib
import numpy as np
import pytest
import torch
from helpers import points
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from torch import nn
from torch_geometric import nn as pyg

import skfairgraph as sfg
from skfairgraph.datasets import make_biased_graph
from skfairgraph.nn import make_encoder
from skfairgraph.testing import check_graph_estimator

pytestmark = pytest.mark.filterwarnings("ignore::skfairgraph.exceptions.ConstantPredictionWarning")

G, y = make_biased_graph(400, base_rate_gap=0.3, include_s=True, random_state=0)
NEW, NEW_Y = make_biased_graph(1000, base_rate_gap=0.3, include_s=True, random_state=1)
NARROW_GCN = partial(pyg.GCN, num_layers=2, out_channels=6)
quick = partial(sfg.FairGNNClassifier, max_epochs=8, random_state=0)


@pytest.mark.parametrize("layer", [pyg.GCNConv, partial(pyg.SGConv, K=2)])
@pytest.mark.parametrize("edited", [False, True])
def test_a_cached_layer_is_as_an_uncached_one(layer, edited):
    steps = [sfg.FairESTTransformer(rewire=1, random_state=0)] * edited
    cached, uncached = (
        make_pipeline(*steps, quick(partial(layer, cached=each))).fit(G, y)
        for each in (True, False)
    )
    for graph in (G, NEW):
        assert_array_equal(cached.predict_proba(graph), uncached.predict_proba(graph))


class Remembering(nn.Module):
    def __init__(self, n_features, width):
        super().__init__()
        self.conv, self.edges = pyg.GCNConv(n_features, width), None

    def forward(self, x, edge_index):
        self.edges = edge_index if self.edges is None else self.edges
        return self.conv(x, self.edges)


@pytest.mark.parametrize(
    ("encoder", "message"),
    [
        (Remembering, "turn its cache off"),
        (pyg.GCNConv(3, 4), "failed on a trial graph of 7 nodes and 9 features"),
        (nn.Linear, r"forward\(x, edge_index\)"),
        (pyg.Sequential("x, edge_index", [(lambda x: x.sum(0), "x -> x")]), "a row for each node"),
    ],
)
def test_an_encoder_that_cannot_work_is_refused(encoder, message):
    with pytest.raises(ValueError, match=message):
        quick(encoder).fit(G, y)


class Particular(nn.Module):
    """It requires weights, has its own train(), a hook, and a random constant outside its state."""

    def __init__(self, n_features, width):
        super().__init__()
        self.conv, self.norm = pyg.GCNConv(n_features, width), nn.BatchNorm1d(width)
        self.rotation = torch.linalg.qr(torch.randn(width, width)).Q
        self.register_forward_hook(lambda module, inputs, output: output[:, :5])

    def train(self, mode=True):
        super().train(mode)
        self.norm.eval()
        return self

    def forward(self, x, edge_index, edge_weight):
        return self.norm(self.conv(x, edge_index, edge_weight)) @ self.rotation


def test_a_modules_own_ways_are_kept():
    model = quick(Particular, lam=0, random_state=5).fit(
        G[:300], y[:300], validation=(G[300:], y[300:])
    )
    assert model.score(G[300:], y[300:]) == model.history_["accuracy"][model.best_epoch_] > 0.7
    assert model.embed(NEW).shape == (1000, 5)
    assert not model.weights_["encoder.model.norm.running_mean"].any()


def test_a_model_may_work_in_place():
    def encoder(inplace):
        layers = [(nn.Dropout(0.2, inplace), "x -> x"), (pyg.GCNConv(9, 4), "x, edge_index -> x")]
        torch.manual_seed(0)
        model = pyg.Sequential("x, edge_index", layers)
        model.reset_parameters()
        return model

    assert_allclose(*(quick(encoder(each)).fit(G, y).predict_proba(G) for each in (True, False)))


def test_frozen_weights_stay():
    frozen = pyg.GCNConv(9, 4).requires_grad_(False)
    for model in (quick(frozen), sfg.FairVGNNClassifier(frozen, epsilon=0.01, max_epochs=1)):
        assert_array_equal(model.fit(G, y).weights_["encoder.model.lin.weight"], frozen.lin.weight)


def test_a_ready_module_is_copied_and_never_trained():
    torch.manual_seed(0)
    module = pyg.GraphSAGE(9, 6, num_layers=2)
    before = joblib.hash([each.numpy() for each in module.state_dict().values()])
    results = [
        quick(each).fit(G, y).predict_proba(G) for each in (module, lambda *_: module, module)
    ]
    assert_array_equal(results[0], results[1])
    assert_array_equal(results[0], results[2])
    assert joblib.hash([each.numpy() for each in module.state_dict().values()]) == before


@pytest.mark.parametrize(
    "encoder",
    [
        pyg.SAGEConv(-1, 6),
        pyg.APPNP(K=1, alpha=0.5),
        lambda n_features, width: pyg.Sequential(
            "x, edge_index, edge_weight",
            [(pyg.GCNConv(n_features, width), "x, edge_index, edge_weight -> x"), nn.ReLU()],
        ),
    ],
    ids=["lazy", "no weights", "Sequential"],
)
@pytest.mark.parametrize("kind", [sfg.FairGNNClassifier, sfg.FairSINClassifier])
def test_kinds_of_module(kind, encoder):
    assert kind(encoder, max_epochs=15, random_state=0).fit(G, y).score(NEW, NEW_Y) > 0.65


@pytest.mark.parametrize(
    "model",
    [
        sfg.FairGNNClassifier(max_epochs=40),
        sfg.AdversarialGNNClassifier(),
        sfg.NIFTYClassifier(max_epochs=250),
        sfg.FairVGNNClassifier(max_epochs=40, n_masks=2),
        sfg.FairSINClassifier(max_epochs=25),
        sfg.FairSINClassifier(variant="G"),
    ],
    ids=["penalty", "adversarial", "NIFTY", "FairVGNN", "FairSIN", "FairSIN-G"],
)
def test_every_classifier_learns_and_narrows_the_gaps(model):
    # The graph and the bounds are those that the built-in encoders are held to.
    graph, labels = make_biased_graph(
        3000, n_features=10, base_rate_gap=0.35, include_s=True, random_state=21
    )
    plain, fair = (
        points(
            each.set_params(
                encoder=lambda n_features, _: pyg.GCNConv(n_features, 6), random_state=0
            ).fit(graph[:1000], labels[:1000]),
            graph[1000:],
            labels[1000:],
        )
        for each in (sfg.FairGNNClassifier(lam=0), model)
    )
    assert fair["gaps"] < 0.9 * plain["gaps"]
    assert fair["balanced_accuracy"] > 62
    assert model.embed(graph).shape == (3000, 6)


def test_the_contract_holds():
    assert check_graph_estimator(quick(NARROW_GCN, max_epochs=2))


@pytest.mark.parametrize("solver", ["sampled", "exact"])
def test_graphair_hides_the_group(solver):
    graph, labels = (NEW, NEW_Y) if solver == "sampled" else (NEW.subgraph(slice(150)), NEW_Y[:150])

    def probe(embedding, target):
        scores = LogisticRegression().fit(embedding, target).decision_function(embedding)
        return roc_auc_score(target, scores)

    options = {"solver": solver, "warmup_epochs": 2, "max_epochs": 5, "random_state": 0}
    model = sfg.GraphairTransformer(encoder=NARROW_GCN, **options)
    fair, plain = (model.set_params(alpha=alpha).fit_transform(graph).X for alpha in (1, 0))
    assert fair.shape == (len(labels), 6)
    assert probe(fair, graph.s) < 0.65 < 0.9 < probe(plain, graph.s)
    assert (model.augment(graph).A != graph.A).nnz


def test_methods_that_work_through_edge_weights_refuse_a_model_that_ignores_them():
    ignoring = partial(pyg.GraphSAGE, num_layers=1)  # it has the parameter all the same
    graphair = sfg.GraphairTransformer(encoder=ignoring, warmup_epochs=1, max_epochs=1)
    for model in (sfg.FairSINClassifier(ignoring, variant="G"), graphair):
        with pytest.raises(ValueError, match="this encoder ignores them"):
            model.fit(G, y)
    assert np.isfinite(graphair.set_params(edge_perturbation=False).fit_transform(G).X).all()


def test_the_weights_that_read_the_features_are_found():
    encoder = make_encoder(pyg.GraphSAGE(4, 4, num_layers=3), 4, 4)  # every matrix is 4 × 4
    first = encoder.model.convs[0]
    assert set(encoder.input_weights()) == {first.lin_l.weight, first.lin_r.weight}
    model = sfg.FairVGNNClassifier(NARROW_GCN, epsilon=0.01, n_masks=2, max_epochs=1).fit(G, y)
    peaks = [np.abs(model.weights_[f"encoder.model.convs.{n}.lin.weight"]).max() for n in (0, 1)]
    assert peaks[0] <= 0.01 < peaks[1]
    with pytest.raises(ValueError, match="no linear layer"):
        sfg.FairVGNNClassifier(pyg.APPNP(K=1, alpha=0.5)).fit(G, y)


def test_pygs_data_is_a_graph():
    data = G.to_pyg()
    model = quick().fit(data, torch.tensor(y))
    assert_allclose(model.predict_proba(data), quick().fit(tuple(G), y).predict_proba(tuple(G)))
