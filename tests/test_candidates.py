"""The linear model, the trees, their blend, and the neighbours' labels."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline

from skfairgraph import (
    FairESTTransformer,
    FairGNNClassifier,
    FairGNNClassifierCV,
    Graph,
    GraphBlendClassifier,
    GraphLinearClassifier,
    GraphTreesClassifier,
    NeighbourLabels,
    NodeFeatures,
)
from skfairgraph._models import trees
from skfairgraph.datasets import make_biased_graph
from skfairgraph.exceptions import OtherPopulationWarning

G, y = make_biased_graph(3000, random_state=0)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_plain_trees_predict_as_scikit_learns(n_classes, monkeypatch):
    boosters = []

    def make_booster(**parameters):
        boosters.append(HistGradientBoostingClassifier(**parameters))
        return boosters[0]

    monkeypatch.setattr(trees, "HistGradientBoostingClassifier", make_booster)
    graph, labels = make_biased_graph(3000, n_classes=n_classes, random_state=0)
    model = GraphTreesClassifier(max_iter=20, random_state=0).fit(graph[:1500], labels[:1500])
    expected = boosters[0].predict_proba(model._table(graph.data, graph.nodes))
    assert_allclose(model.predict_proba(graph), expected, atol=1e-12)


def test_trees_that_point_outside_themselves_are_refused():
    model = GraphTreesClassifier(max_iter=2).fit(G, y)
    model.trees_["left"][0, 0, 0] = 10**6
    with pytest.raises(ValueError, match="do not match"):
        model.predict(G)


def test_the_linear_model_is_logistic_regression_on_neighbours_means():
    table = np.column_stack([NodeFeatures(2).fit_transform(G), np.log1p(G.A.sum(axis=1))])
    expected = LogisticRegression(C=1e4, max_iter=1000).fit(table, y).predict_proba(table)
    assert np.abs(GraphLinearClassifier(C=1e4).fit(G, y).predict_proba(G) - expected).mean() < 0.01


@pytest.mark.parametrize("kind", [GraphLinearClassifier, GraphTreesClassifier])
def test_wide_sparse_features_keep_their_useful_columns(kind):
    noise = sparse.random_array((3000, 20_000), density=0.001, rng=0)
    graph = Graph(sparse.hstack([noise, G.X], "csr"), G.A)
    assert kind(hops=1).fit(graph[:2000], y[:2000]).score(graph[2000:], y[2000:]) > 0.74


def test_the_blend_drops_what_is_useless_and_takes_any_classifier():
    candidates = [
        DummyClassifier(strategy="stratified"),
        RidgeClassifier(),
        GraphLinearClassifier(),
    ]
    model = GraphBlendClassifier(candidates, random_state=0).fit(G, y)
    results = pd.DataFrame(model.results_)
    assert results.n_folds[0] < results.n_folds[2] == 5
    assert results.weight.idxmax() == 2
    assert results.accuracy[1] > 0.75


def test_the_blend_is_calibrated_even_after_balanced_training():
    def make(n_nodes, seed):
        graph, labels = make_biased_graph(n_nodes, random_state=seed)
        return graph, labels, (labels == 0) | (np.arange(n_nodes) % 4 == 0)

    graph, labels, is_kept = make(8000, 0)
    validation = np.flatnonzero(is_kept)[-3000:]
    model = GraphBlendClassifier([GraphLinearClassifier(C=0.001)])
    model.fit(graph[:1000], labels[:1000], validation=(graph[validation], labels[validation]))
    graph, labels, is_kept = make(40_000, 1)
    scores = pd.Series(model.predict_proba(graph[is_kept])[:, 1])
    errors = (scores - labels[is_kept]).groupby(pd.qcut(scores, 8)).mean()
    assert errors.abs().max() < 0.04


def test_the_blend_finds_what_no_single_kind_of_model_can():
    X = np.asarray(G.X, dtype=float)
    neighbours = NodeFeatures(1).fit_transform(G)[:, 8:12] @ [1, -1, 1, -1]
    labels = 2 * np.sign(np.sin(3 * X[:, 5])) + 3 * neighbours > 0
    kinds = [GraphLinearClassifier(), GraphTreesClassifier(hops=0, random_state=0)]
    *alone, blended = (
        model.fit(G[:2000], labels[:2000]).score(G[2000:], labels[2000:])
        for model in [*kinds, GraphBlendClassifier(kinds, random_state=0)]
    )
    assert blended > max(alone) + 0.05


def test_the_class_year_at_amherst(benchmark_graph):
    data = benchmark_graph("facebook100")
    graph, labels = data.graph, data.target
    model = FairGNNClassifierCV(encoders=["sage"], cv=3, random_state=0)
    model.fit(graph[data.train], labels[data.train])
    assert model.score(graph[data.test], labels[data.test]) > 0.9  # gaps of noise are not chased


def test_neighbour_labels_against_the_dense_formula():
    rng = np.random.default_rng(0)
    A = rng.random((30, 30)) * (rng.random((30, 30)) < 0.15) * (1 - np.eye(30))
    labels = rng.choice([0, 1, 2, np.nan], 30)
    mean = A.T / np.maximum(A.sum(axis=0), 1e-9)[:, None]
    counts = [
        each @ (labels[:, None] == range(3)) for each in (mean, mean @ mean * (1 - np.eye(30)))
    ]
    expected = np.hstack([each / np.maximum(each.sum(axis=1), 1e-9)[:, None] for each in counts])
    result = NeighbourLabels().fit_transform(Graph(np.zeros((30, 1)), A, directed=True), labels)
    assert_allclose(result.X[:, 1:], expected, atol=1e-5)


@pytest.mark.parametrize(
    "rest",
    [
        [NodeFeatures(2), LogisticRegression()],
        [GraphLinearClassifier()],
        [FairGNNClassifier("sage", lam=0, max_epochs=5, random_state=0)],  # too few to memorise
        [GraphBlendClassifier([FairGNNClassifier(n_layers=2, lam=0, max_epochs=20)], cv=2)],
    ],
    ids=["features", "linear", "network", "deep network"],
)
@pytest.mark.filterwarnings("ignore::skfairgraph.exceptions.ConstantPredictionWarning")
def test_no_label_returns_to_its_own_node(rest):
    labels = np.random.default_rng(1).integers(2, size=3000)
    assert make_pipeline(NeighbourLabels(), *rest).fit(G, labels).score(G, labels) < 0.6


@pytest.mark.parametrize("step", [FairGNNClassifier(n_layers=2), FairESTTransformer()], ids=repr)
def test_what_would_average_the_labels_refuses_them(step):
    with pytest.raises(ValueError, match="cannot follow NeighbourLabels"):
        make_pipeline(NeighbourLabels(), step).fit(G, y)


def test_neighbour_labels_help_where_the_columns_say_nothing():
    graph, labels = make_biased_graph(3000, label_pull=0.7, label_signal=0, random_state=0)
    model = FairGNNClassifierCV(max_gap=1, candidates=[GraphLinearClassifier()], random_state=0)
    without, with_labels = (
        model.set_params(neighbour_labels=each)
        .fit(graph[:1500], labels[:1500])
        .score(graph[1500:], labels[1500:])
        for each in (False, True)
    )
    assert with_labels > max(0.9, without + 0.2)
    assert model.frontier_.accuracy[0] == pytest.approx(with_labels, abs=0.03)


def test_neighbour_labels_find_their_nodes_by_id_and_take_no_stranger_for_one():
    X = pd.DataFrame(G.X, index=[f"p{n}" for n in range(3000)])
    order, step = np.random.default_rng(0).permutation(3000), NeighbourLabels()
    expected = step.fit_transform(Graph(X, G.A), y).X
    assert_allclose(
        step.transform(Graph(X.iloc[order], G.A[order][:, order])).X, expected[order], atol=1e-6
    )
    with pytest.warns(OtherPopulationWarning):
        others = step.fit(G, y).transform(make_biased_graph(3000, random_state=1)[0])
    assert_array_equal(others.X[:, 8:], 0)
