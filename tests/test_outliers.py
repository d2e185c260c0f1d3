"""Wild and heavy-tailed values do not decide how the other nodes are treated."""

import numpy as np
import pytest
from helpers import all_estimators, name_of, predicts
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import make_pipeline

from skfairgraph import EDITSTransformer, FairESTTransformer, FairGNNClassifier, Graph
from skfairgraph._graph.outliers import find_fences, soften
from skfairgraph.datasets import make_biased_graph
from skfairgraph.nn import Reader, make_encoder

pytestmark = pytest.mark.filterwarnings("ignore::skfairgraph.exceptions.GapNotMetWarning")

G, y = make_biased_graph(1500, base_rate_gap=0.1, random_state=0)
PLAIN = FairGNNClassifier(lam=0, max_epochs=30, random_state=0)


def with_features(X, graph=G):
    return Graph(X, graph.A, graph.s)


def with_wild_node(value=9999, graph=G):
    X = graph.X.astype(float)
    X[-1] = value
    return with_features(X, graph)


def accuracy(model, graph):
    return clone(model).fit(graph[:700], y[:700]).score(graph[700:], y[700:])


@pytest.mark.parametrize("estimator", all_estimators(), ids=name_of)
def test_one_wild_node_costs_no_accuracy(estimator):
    if name_of(estimator) in ("AdversarialGNNClassifier", "NIFTYClassifier"):
        estimator = clone(estimator).set_params(max_epochs=100)  # an epoch of theirs is one update
    if name_of(estimator) == "FairSADClassifier":  # after 12 epochs, its score is still luck
        estimator = clone(estimator).set_params(max_epochs=40)
    if hasattr(estimator, "constraint"):  # both gaps at once would let noise decide the accuracy
        estimator = clone(estimator).set_params(constraint="delta_sp")
    model = estimator if predicts(estimator) else make_pipeline(estimator, PLAIN)
    clean = accuracy(model, G)
    assert clean > (0.62 if is_classifier(model) else 0.2)  # a regressor's score is R²
    assert accuracy(model, with_wild_node()) > clean - 0.02


@pytest.mark.parametrize("value", [-9999, 1e30, 50])
@pytest.mark.parametrize("encoder", ["gcn", "gin", "sage", "gat"])
def test_it_changes_few_decisions(encoder, value):
    model = clone(PLAIN).set_params(encoder=encoder)
    clean, wild = (model.fit(g[:700], y[:700]).predict(g) for g in (G, with_wild_node(value)))
    assert np.mean(clean != wild) < 0.06


@pytest.mark.parametrize("n_groups", [2, 3])
def test_the_edits_ignore_a_wild_node(n_groups):
    graph, _ = make_biased_graph(1500, n_groups=n_groups, random_state=0)
    wild, step = with_wild_node(graph=graph), FairESTTransformer(random_state=0)
    assert_allclose(step.fit_transform(wild).X[:-1], step.fit_transform(graph).X[:-1], atol=0.05)
    if n_groups == 2:
        dropped = [EDITSTransformer(random_state=0).fit(g).dropped_columns_ for g in (graph, wild)]
        assert len(dropped[0])
        assert_array_equal(*dropped)


def test_heavy_tails_keep_their_signal():
    assert accuracy(PLAIN, with_features(np.exp(3 * G.X))) > accuracy(PLAIN, G) - 0.06


@pytest.mark.parametrize("share", [0.25, 0.4])
def test_a_column_of_two_scales_keeps_the_detail_of_both(share):
    rng, model = np.random.default_rng(0), FairGNNClassifier("sage", lam=0, random_state=0)
    is_large = rng.random(1500) < share
    column = np.where(is_large, rng.uniform(1000, 5000, 1500), rng.uniform(0, 10, 1500))
    graph = with_features(np.column_stack([column, G.X]))
    for labels in (column > 3000, column > 5):
        predicted = model.fit(graph[:700], labels[:700]).predict(graph[700:])
        assert balanced_accuracy_score(labels[700:], predicted) > 0.9


def test_a_wild_edge_weight_in_a_sum():
    A, model = G.A.tolil(), clone(PLAIN).set_params(encoder="gin")
    A[-1, -2] = 1e9
    assert accuracy(model, Graph(G.X, A, G.s)) > accuracy(model, G) - 0.02


def test_the_sums_of_a_rare_indicator_are_not_clipped():
    graph = with_features(np.arange(1500)[:, None] % 50 == 0)
    reader = Reader.fit(graph.data, make_encoder("gin", 1, 4).plan)
    sums = reader.features + graph.A @ reader.features
    assert np.corrcoef(reader.batch(range(1500)).x.ravel(), sums.ravel())[0, 1] > 0.9999


def test_a_time_stamp_with_one_zero_keeps_its_detail():
    X = 1.7e12 + G.X.astype(float)
    X[-1] = 0
    assert accuracy(PLAIN, with_features(X)) > accuracy(PLAIN, G) - 0.02


def test_wide_sparse_features_with_a_wild_node():
    def widened(X):
        return with_features(sparse.hstack([X, sparse.csr_array((1500, 4000))], "csr"))

    clean = accuracy(PLAIN, widened(G.X))
    assert accuracy(PLAIN, widened(with_wild_node().X)) > clean - 0.02 > 0.7


@settings(max_examples=50, derandomize=True, deadline=None)
@given(arrays(float, (12, 2), elements=st.floats(-1e9, 1e9, allow_subnormal=False)))
def test_softening_keeps_the_order_and_the_usual_values(X):
    X = np.sort(X, axis=0)
    fences = find_fences(X)
    softened = soften(X, fences)
    assert (np.diff(softened, axis=0) >= -1e-6).all()
    assert ((softened == X).mean(axis=0) >= 0.5).all()
    assert (softened <= fences.high + fences.reach + 1e-6).all()
