"""FairGNN, NIFTY, FairVGNN and FairSIN."""

from dataclasses import replace
from functools import cache, partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import points
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from torch.nn.functional import cosine_similarity
from torch_geometric.nn import GraphSAGE

from skfairgraph import (
    AdversarialGNNClassifier,
    EDITSTransformer,
    FairGNNClassifier,
    FairSINClassifier,
    FairVGNNClassifier,
    Graph,
    NIFTYClassifier,
    compare,
)
from skfairgraph._methods import adversarial_gnn, fairsin, nifty
from skfairgraph.datasets import make_biased_graph
from skfairgraph.metrics import counterfactual_unfairness
from skfairgraph.nn import Reader, make_encoder
from skfairgraph.nn._runtime import restored

pytestmark = pytest.mark.filterwarnings("ignore::skfairgraph.exceptions.ConstantPredictionWarning")

G, y = make_biased_graph(400, include_s=True, random_state=0)
CLASSIFIERS = [AdversarialGNNClassifier, NIFTYClassifier, FairVGNNClassifier, FairSINClassifier]
DEFAULTS = {
    **{kind.__name__: kind(random_state=0) for kind in CLASSIFIERS},
    **{f"FairSIN-{each}": FairSINClassifier(variant=each, random_state=0) for each in "FG"},
    "EDITS": make_pipeline(
        EDITSTransformer(random_state=0), FairGNNClassifier(lam=0, random_state=0)
    ),
}
PLAIN = {"lam": 0, "sparsity": 0, "random_state": 0}


@cache
def on_a_biased_graph(name):
    graph, labels = make_biased_graph(
        3000, n_features=10, base_rate_gap=0.35, include_s=True, random_state=21
    )
    model = clone(DEFAULTS.get(name, FairGNNClassifier(lam=0, random_state=0)))
    return points(model.fit(graph[:1000], labels[:1000]), graph[1000:], labels[1000:])


@pytest.mark.parametrize("name", DEFAULTS)
def test_each_narrows_the_gaps(name):
    plain, fair = on_a_biased_graph("plain"), on_a_biased_graph(name)
    assert -plain["neg_delta_sp"] > 30
    assert fair["gaps"] < 0.9 * plain["gaps"]
    assert fair["balanced_accuracy"] > 62


@pytest.mark.parametrize("name", DEFAULTS)
def test_each_learns_on_bail(name, benchmark_graph):
    bail = benchmark_graph("bail")
    split = {"cv": [(bail.train, bail.test)], "validation": bail.val}
    scores = compare([DEFAULTS[name]], bail.graph, bail.target, **split, verbose=False).iloc[0]
    assert scores.accuracy >= 0.75
    assert scores.roc_auc >= 0.8


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize(
    ("encoder", "n_layers"),
    [("gcn", 2), ("gin", 1), ("sage", 1), ("sage", 2), ("gat", 1), ("sgc", 2), ("mlp", 1)],
)
def test_encoders_with_three_classes_and_groups(kind, encoder, n_layers):
    graph, labels = make_biased_graph(300, n_classes=3, n_groups=3, label_signal=3, random_state=0)
    epochs = 100 if kind in CLASSIFIERS[:2] else 6
    model = kind(encoder, n_layers=n_layers, max_epochs=epochs, random_state=0)
    assert model.fit(graph[:150], labels[:150]).score(graph[150:], labels[150:]) > 0.5


def test_fairgnn_without_its_terms_is_the_plain_backbone():
    ours = AdversarialGNNClassifier(alpha=0, beta=0, max_epochs=30, random_state=0)
    shared = {k: v for k, v in ours.get_params().items() if k in FairGNNClassifier().get_params()}
    plain = FairGNNClassifier(**{**shared, **PLAIN}, updates_per_epoch=1)
    assert_allclose(ours.fit(G, y).predict_proba(G), plain.fit(G, y).predict_proba(G), atol=1e-4)


def test_fairgnn_covariance():
    s, p = torch.tensor([1.0, 0, 0, 0]), torch.tensor([0.9, 0.1, 0.2, 0.6])

    def covariance(p):
        pairs = torch.stack([1 - p, p], dim=1), torch.stack([1 - s, s], dim=1)
        return adversarial_gnn.largest_covariance(*pairs).item()

    assert covariance(p) == pytest.approx(0.25 * 0.75 * (0.9 - 0.3))
    assert covariance(torch.full((4,), 0.7)) == pytest.approx(0, abs=1e-7)


def test_fairgnn_estimates_unknown_groups(monkeypatch):
    graph, labels = make_biased_graph(2000, base_rate_gap=0.3, random_state=0)
    hidden = Graph(graph.X, graph.A, np.where(np.arange(2000) % 20 == 0, graph.s, np.nan))
    seen, estimate = [], AdversarialGNNClassifier._memberships
    monkeypatch.setattr(
        AdversarialGNNClassifier,
        "_memberships",
        lambda *args: seen.append(estimate(*args)) or seen[0],
    )
    model = AdversarialGNNClassifier(max_epochs=100, random_state=0).fit(hidden, labels)
    assert_array_equal(seen[0][::20, 1], graph.s[::20])
    assert np.mean(seen[0].argmax(axis=1) == graph.s) > 0.85
    assert -points(model, Graph(*graph), labels)["neg_delta_sp"] < 22


def test_fairgnn_floors():
    model = AdversarialGNNClassifier(min_accuracy=0.7, max_epochs=60, random_state=0).fit(G, y)
    history = model.history_
    gaps = (history["delta_sp"] + history["delta_eo"])[history["accuracy"] >= 0.7]
    assert history["score"][model.best_epoch_] == -gaps.min()


def test_nifty_views_without_noise():
    model = NIFTYClassifier(edge_drop=0, feature_noise=0, shift_proxies=False)
    reader, rows = Reader.fit(G.data, make_encoder("sage", 9, 16).plan), np.arange(400)
    first, second = model._view_sampler(reader).draw(reader.batch(rows, raw=True))
    assert_allclose(first.x, reader.batch(rows).x, atol=1e-5)
    flipped = Graph(np.column_stack([G.X[:, :8], 1 - G.X[:, 8]]), G.A)
    assert_allclose(second.x, replace(reader, data=flipped.data).batch(rows).x, atol=1e-5)


def test_nifty_disagreement_is_minus_a_cosine():
    h, noise = torch.randn(2, 50, 4, generator=torch.Generator().manual_seed(0))
    network = SimpleNamespace(embed=lambda view: view, projector=torch.tanh, predictor=torch.exp)
    first, second = h.tanh(), (h + noise).tanh()
    cosines = cosine_similarity(first.exp(), second) + cosine_similarity(second.exp(), first)
    assert nifty.disagreement(network, [h, h + noise]) == pytest.approx(-cosines.mean() / 2)


@pytest.mark.parametrize("encoder", ["sage", partial(GraphSAGE, num_layers=1)])
def test_nifty_learns_to_agree_under_spectral_normalisation(encoder):
    model = NIFTYClassifier(encoder, max_epochs=100, random_state=0).fit(G, y)
    assert model.history_["disagreement"][-1] < -0.8 < model.history_["disagreement"][0]
    with restored(model.make_network, model.weights_, 0) as (network, _):
        weights = [each.weight for each in network.modules() if "Linear" in type(each).__name__]
    assert len(weights) >= 5
    for each in weights:
        assert torch.linalg.matrix_norm(each, 2).item() == pytest.approx(1, abs=0.1)


def test_nifty_lowers_counterfactual_unfairness():
    graph, labels = make_biased_graph(
        800, base_rate_gap=0.4, group_signal=0, include_s=True, random_state=0
    )
    fair, plain = NIFTYClassifier(random_state=0), FairGNNClassifier(**PLAIN)
    ours, usual = (counterfactual_unfairness(m.fit(graph, labels), graph) for m in (fair, plain))
    assert ours < usual / 2
    with pytest.raises(ValueError, match="needs s as a column"):
        NIFTYClassifier(shift_proxies=False).fit(*make_biased_graph(50, random_state=0))


@pytest.mark.parametrize("encoder", ["gcn", "sage"])
def test_fairvgnn_clamps_by_the_masks(encoder, monkeypatch):
    within, clamp = [], FairVGNNClassifier._clamp

    def checked(self, network, input_weights, masks):
        clamp(self, network, input_weights, masks)
        weights = next(network.encoder.parameters()).view(16, -1, 9)
        within.append(bool((weights.abs() <= 0.05 * masks.mean(dim=0)).all()))

    monkeypatch.setattr(FairVGNNClassifier, "_clamp", checked)
    options = {"epsilon": 0.05, "head_clamp": 0.1, "joint_update": True, "max_epochs": 4}
    model = FairVGNNClassifier(encoder, **options, random_state=0).fit(G, y)
    assert within == [True] * 4
    assert np.abs(model.weights_["head.weight"]).max() <= np.float32(0.1)


def test_fairvgnn_masks():
    def keep_chances(rho):
        model = FairVGNNClassifier(rho=rho, max_epochs=15, gap_weight=0, random_state=0).fit(G, y)
        with restored(model.make_network, model.weights_, 0) as (network, _):
            chances = network.mask_logits.softmax(dim=1)[:, 0]
            kept = torch.cat([network.draw_masks().round() for _ in range(400)]).mean(dim=0)
        assert_allclose(kept, chances, atol=0.04)
        return chances.mean()

    assert keep_chances(100) > keep_chances(0) + 0.03


@pytest.mark.parametrize("encoder", ["gcn", "gin", "sage"])
@pytest.mark.parametrize("variant", ["full", "F", "G"])
def test_fairsin_with_and_without_delta(encoder, variant):
    def probabilities(model):
        return model.set_params(max_epochs=3, random_state=0).fit(G, y).predict_proba(G)

    plain = probabilities(FairGNNClassifier(encoder, **PLAIN, updates_per_epoch=10))
    without, with_delta = (
        probabilities(FairSINClassifier(encoder, variant=variant, delta=delta)) for delta in (0, 1)
    )
    assert_allclose(without, plain, atol=1e-3)
    assert np.abs(with_delta - plain).max() > 0.05


def test_fairsin_targets():
    x = np.array([[1.0], [2], [4], [8], [16]])
    star = Graph(x, [(0, 1), (0, 2), (0, 3), (0, 4)], ["a", "a", "b", "b", None])
    rows, means = fairsin.heterogeneous_means(x, star.data)
    assert (rows.tolist(), means.ravel().tolist()) == ([0, 2, 3], [6, 1, 1])


def test_fairsin_without_edges_between_groups():
    apart = Graph(G.X, G.A.toarray() * (G.s == G.s[:, None]), G.s)
    with pytest.warns(UserWarning, match="No edge joins two groups"):
        model = FairSINClassifier(max_epochs=2, random_state=0).fit(apart, y)
    neutralised = model.predict_proba(apart)
    assert_allclose(
        model.set_params(neutralise_to_predict=False).predict_proba(apart), neutralised, atol=1e-5
    )


def test_fairsin_opposes_its_discriminator():
    opposed, helped = (
        FairSINClassifier(
            discriminator_steps=5, oppose_discriminator=each, max_epochs=10, random_state=0
        )
        .fit(G, y)
        .history_["discriminator"][-3:]
        .mean()
        for each in (True, False)
    )
    assert opposed > helped + 0.1
