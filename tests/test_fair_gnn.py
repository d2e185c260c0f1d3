from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import pytest
from helpers import PATH_EDGES, PATH_X, PATH_Y, path_graph, points
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import softmax
from sklearn.pipeline import make_pipeline
from torch_geometric.nn import GraphSAGE

from skfairgraph import FairESTTransformer, FairGNNClassifier, Graph
from skfairgraph._graph import aggregation
from skfairgraph.datasets import make_biased_graph, make_csbm_s
from skfairgraph.exceptions import ConstantPredictionWarning

ENCODERS = ["gcn", "gin", "sage", "gat", "sgc", "mlp"]
quick = partial(FairGNNClassifier, max_epochs=20, random_state=0)
G, y = make_biased_graph(1200, base_rate_gap=0.25, random_state=0)


def plain_and_fair(graph, labels, train, test, validation=None):
    plain = FairGNNClassifier(lam=0, random_state=0)
    fair = make_pipeline(FairESTTransformer(random_state=0), FairGNNClassifier(random_state=0))
    plain.fit(graph[train], labels[train], validation=validation)
    fair.fit(graph[train], labels[train], fairgnnclassifier__validation=validation)
    return (points(model, graph[test], labels[test]) for model in (plain, fair))


@pytest.mark.parametrize("name", ["bail", "credit"])
def test_the_defaults_halve_the_gaps_on_real_graphs(name, benchmark_graph):
    data = benchmark_graph(name)
    validation = data.graph[data.val], data.target[data.val]
    plain, fair = plain_and_fair(data.graph, data.target, data.train, data.test, validation)
    assert fair["gaps"] <= plain["gaps"] / 2
    assert fair["accuracy"] >= plain["accuracy"] - 3
    assert fair["roc_auc"] >= plain["roc_auc"] - 3
    assert fair["balanced_accuracy"] > 53


@pytest.mark.parametrize(
    "make",
    [
        partial(make_biased_graph, base_rate_gap=0.3, n_features=20, degree=6, include_s=True),
        partial(make_csbm_s, h_y=0.7, h_s=0.9, degree=10, rho=0.3, delta_y=1, delta_s=1),
    ],
)
def test_the_defaults_halve_the_gaps_on_synthetic_graphs(make):
    halves = slice(2000), slice(2000, None)
    runs = [plain_and_fair(*make(5000, random_state=seed), *halves) for seed in (7, 8, 9)]
    plain, fair = (pd.DataFrame(each).mean() for each in zip(*runs, strict=True))
    assert fair["gaps"] <= plain["gaps"] / 2
    assert fair["accuracy"] >= plain["accuracy"] - 8
    assert fair["roc_auc"] >= plain["roc_auc"] - 8


@pytest.mark.parametrize("encoder", [*ENCODERS, partial(GraphSAGE, num_layers=2)])
@pytest.mark.parametrize(("n_layers", "penalty"), [(1, "train"), (2, "graph")])
def test_every_encoder_learns_and_is_made_fairer(encoder, n_layers, penalty):
    model, runs = quick(encoder, n_layers=n_layers, penalty=penalty), []
    for lam, seed in product((0, 1), range(3)):
        model.set_params(lam=lam, random_state=seed).fit(G[:600], y[:600])
        runs.append({"lam": lam, **points(model, G[600:], y[600:])})
    plain, fair = pd.DataFrame(runs).groupby("lam").mean().to_dict("records")
    assert fair["accuracy"] > 65
    assert fair["gaps"] < 0.7 * plain["gaps"]
    assert model.embed(G[:7]).shape == (7, 16)


@pytest.mark.parametrize("encoder", ["sage", "gat"])
def test_sampled_neighbours_learn_as_well(encoder, monkeypatch):
    model = quick(encoder, n_layers=2, lam=0)
    exact = model.fit(G[:600], y[:600]).score(G[600:], y[600:])
    monkeypatch.setattr(aggregation, "MAX_EXACT_EDGES", 0)
    monkeypatch.setattr(aggregation, "SAMPLED_EDGES", 0)
    losses = model.history_["loss"]
    assert model.fit(G[:600], y[:600]).score(G[600:], y[600:]) > exact - 0.04
    assert (model.history_["loss"] != losses).all()


@pytest.mark.parametrize("encoder", ["gcn", "sgc", "gin"])
def test_probabilities_are_the_head_on_the_embeddings(encoder):
    model = quick(encoder).fit(G, y)
    logits = model.embed(G) @ model.weights_["head.weight"].T + model.weights_["head.bias"]
    assert_allclose(model.predict_proba(G), softmax(logits, axis=1))


@pytest.mark.parametrize("lam", [0, 1])
def test_the_checkpoint_is_the_papers(lam):
    validation = G[600:], y[600:]
    model = quick(lam=lam, penalty="train", patience=None)
    history = model.fit(G[:600], y[:600], validation=validation).history_
    expected = history["accuracy"] + history["roc_auc"] + history["f1"]
    assert_allclose(history["score"], expected - lam * (history["delta_sp"] + history["delta_eo"]))
    assert (model.n_iter_, model.best_epoch_) == (20, history["score"].argmax())
    scores = points(model, *validation)
    for name in ("accuracy", "roc_auc", "f1"):
        assert scores[name] == pytest.approx(100 * history[name][model.best_epoch_], abs=0.01)


def test_early_stopping():
    model = FairGNNClassifier(lam=0, patience=3, random_state=0).fit(G, y)
    assert model.n_iter_ == model.best_epoch_ + 4 < 200


def test_validation_labels_enter_no_gradient():
    first, second = (
        quick(patience=None).fit(G[:600], y[:600], validation=(G[600:], labels)).history_
        for labels in (y[600:], y[600:][::-1])
    )
    assert_array_equal(first["loss"], second["loss"])


def test_balanced_training_nodes_are_corrected_for():
    rare = (y == 1) & (np.arange(1200) % 4 == 0)
    train = np.concatenate([np.flatnonzero(rare)[:60], np.flatnonzero(~rare)[:60]])
    others = np.setdiff1d(np.arange(1200), train)
    model = quick(lam=0, max_epochs=10, learning_rate=0.05)
    with pytest.warns(ConstantPredictionWarning):
        model.set_params(sparsity=100).fit(
            G[train], rare[train], validation=(G[others], rare[others])
        )
    assert model.predict_proba(G[others])[:, 1].mean() == pytest.approx(
        rare[others].mean(), abs=0.05
    )


def test_sample_and_class_weights_move_the_decisions():
    usual = quick(lam=0).fit(G, y).predict(G).mean()
    by_class = quick(lam=0, class_weight={1: 5}).fit(G, y).predict(G)
    assert by_class.mean() > usual + 0.15
    assert_array_equal(quick(lam=0).fit(G, y, sample_weight=1 + 4 * y).predict(G), by_class)


def test_unlabelled_nodes_are_no_class_and_still_pass_messages():
    labels = np.array([1, 1, 0, np.nan, 1, 1, 0, np.nan])
    model = quick().fit(path_graph(), labels)
    assert model.classes_.tolist() == [0, 1]
    moved = path_graph(PATH_X + (np.arange(8) == 3)[:, None])
    assert model.predict_proba(moved)[2, 0] != model.predict_proba(path_graph())[2, 0]
    with pytest.raises(ValueError, match=r"ambiguous.*NaN.*class"):
        quick().fit(path_graph(), np.nan_to_num(labels, nan=-1))
    assert quick().fit(path_graph(), 2 * PATH_Y - 1).classes_.tolist() == [-1, 1]


@pytest.mark.filterwarnings("ignore::skfairgraph.exceptions.ConstantPredictionWarning")
@pytest.mark.parametrize("encoder", ENCODERS)
def test_loops_and_missing_neighbours(encoder):
    def probabilities(A):
        return quick(encoder).fit(path_graph(A=A), PATH_Y).predict_proba(path_graph(A=A))

    A = path_graph().A
    assert_array_equal(probabilities(A + sparse.eye_array(8)), probabilities(A))
    assert np.isfinite(probabilities(None)).all()
    assert np.isfinite(probabilities(PATH_EDGES[:-1])).all()


def test_raw_columns_work():
    X = G.X.astype(float) * np.logspace(-6, 6, 8) + [1.7e9, 0, 0, 0, 0, 0, 0, 1e15]
    raw = Graph(np.column_stack([X, np.ones(1200)]), G.A, G.s)
    assert quick(lam=0).fit(raw, y).score(raw, y) > quick(lam=0).fit(G, y).score(G, y) - 0.02


def test_float32_and_float64_train_the_same_model():
    X = G.X + np.random.default_rng(0).normal(size=G.shape) * 1e-3
    first, second = (Graph(X.astype(kind), G.A, G.s) for kind in (np.float64, np.float32))
    assert_allclose(*(quick("sage").fit(g, y).predict_proba(g) for g in (first, second)), atol=1e-5)


@pytest.mark.parametrize("encoder", ["gcn", "sage"])
def test_wide_sparse_features_are_not_densified(encoder, monkeypatch):
    rng = np.random.default_rng(0)
    words = np.column_stack([y * 5 + rng.integers(5, size=1200), rng.integers(20_000, size=1200)])
    X = sparse.csr_array((np.ones(2400), words.ravel(), np.arange(0, 2401, 2)), (1200, 20_000))
    graph = Graph(X, G.A, G.s)
    toarray = sparse.csr_array.toarray

    def narrow_only(matrix):
        assert min(matrix.shape) < 10
        return toarray(matrix)

    monkeypatch.setattr(sparse.csr_array, "toarray", narrow_only)
    model = make_pipeline(FairESTTransformer(random_state=0), quick(encoder, max_epochs=6))
    assert model.fit(graph[:800], y[:800]).score(graph[800:], y[800:]) > 0.7


def test_a_missing_feature_is_named():
    X = PATH_X.copy()
    X[5, 2] = np.nan
    with pytest.raises(ValueError, match=r"NaN at node 5, column 2.*SimpleImputer"):
        quick().fit(path_graph(X)[:4], PATH_Y[:4])


def test_a_diverging_loss_is_named():
    with pytest.raises(FloatingPointError, match=r"loss is nan.*learning_rate"):
        quick(learning_rate=1e30).fit(G, y)


def test_verbose_shows_progress(capsys):
    quick().fit(G, y)
    assert capsys.readouterr().err == ""
    quick(verbose=True).fit(G, y)
    assert "20/20" in capsys.readouterr().err


@pytest.mark.filterwarnings("ignore::skfairgraph.exceptions.ConstantPredictionWarning")
@settings(max_examples=10, derandomize=True, deadline=None)
@given(st.integers(0, 2**16), st.sampled_from(ENCODERS), st.integers(1, 2))
def test_renumbering_the_nodes_renumbers_the_results(seed, encoder, n_layers):
    graph, labels = make_biased_graph(80, random_state=seed)
    order = np.random.default_rng(seed).permutation(80)
    renumbered, new_numbers = graph.subgraph(order), np.argsort(order)
    model = quick(encoder, n_layers=n_layers, dropout=0, penalty="train", max_epochs=2)
    expected = model.fit(graph, labels).predict_proba(graph)[order]
    assert_allclose(model.predict_proba(renumbered), expected, atol=1e-5)
    assert_allclose(
        model.fit(renumbered[new_numbers], labels).predict_proba(renumbered), expected, atol=5e-3
    )
