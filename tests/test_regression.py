"""The regressor, against ridge and against new graphs from the same population."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.model_selection import GridSearchCV, LeaveOneOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch_geometric.nn import GraphSAGE

import skfairgraph as sfg
from skfairgraph import FairGNNRegressor, Graph, NodeFeatures
from skfairgraph._io.model_file import FORMAT_VERSION
from skfairgraph._regression import linear_part, ridge
from skfairgraph.datasets import make_biased_graph, read_graph
from skfairgraph.exceptions import ConstantPredictionWarning, WildLabelWarning
from skfairgraph.inspection import explain, permutation_importance
from skfairgraph.metrics import best_within, fairness_scores, neg_delta_mean_scorer

SAVED = Path(__file__).parent / "saved"


def population(n_nodes, seed, **settings):
    G, _ = make_biased_graph(n_nodes, random_state=seed, **settings)
    X = NodeFeatures(1).fit_transform(G).astype(float)
    noise = np.random.default_rng(seed).normal(size=n_nodes)
    return G, X[:, 0] + 1.5 * X[:, G.shape[1] + 2] + 1.5 * G.s / G.s.max() + 0.7 * noise


(G, y), (NEW, NEW_Y) = population(1500, 0), population(10_000, 1)


def fitted(graph=G, labels=y, sample_weight=None, **parameters):
    model = FairGNNRegressor(**{"max_epochs": 40, "random_state": 0, **parameters})
    return model.fit(graph, labels, sample_weight=sample_weight)


def gap(model, graph=NEW):
    return -neg_delta_mean_scorer(model, graph, np.zeros(len(graph)))


def ridge_on_averages(graph, labels):
    steps = NodeFeatures(2), StandardScaler(), RidgeCV(np.logspace(-2, 4, 13))
    return make_pipeline(*steps).fit(graph, labels)


@pytest.fixture(scope="module")
def plain():
    return fitted(lam=0)


@pytest.fixture(scope="module")
def fair():
    return fitted()


@pytest.mark.parametrize("shape", [(40, 5), (20, 30)])
def test_ridge_and_its_left_out_predictions_are_scikit_learns(shape, monkeypatch):
    rng = np.random.default_rng(0)
    X, targets = rng.normal(size=shape), rng.normal(size=(shape[0], 2))
    weights = rng.uniform(0.5, 2, shape[0])
    weights /= weights.mean()
    monkeypatch.setattr(ridge, "_PENALTIES", np.array([3.0]))
    variance = np.average((X - np.average(X, 0, weights)) ** 2, 0, weights).mean()
    ours, theirs = ridge.fit_ridge(X, targets, weights), Ridge(3 * variance)
    assert_allclose(ours.coefficients.T, theirs.fit(X, targets, weights).coef_)
    assert_allclose(ours.intercepts, theirs.intercept_)
    options = {"cv": LeaveOneOut(), "params": {"sample_weight": weights}}
    assert_allclose(ours.left_out, cross_val_predict(theirs, X, targets, **options))


def test_the_default_cuts_the_gap_on_a_new_graph_and_stays_useful(plain, fair):
    assert gap(plain) > 0.8
    assert gap(fair) < gap(plain) / 6
    assert fair.score(NEW, NEW_Y) > 0.5
    assert "offsets" in fair.description_
    assert "offsets" not in plain.description_


def test_lam_leaves_the_share_of_the_gap_that_the_manual_gives(plain):
    assert gap(fitted(lam=0.05)) / gap(plain) == pytest.approx(0.5, abs=0.06)


def test_a_gap_that_no_linear_model_sees_is_cut_too():
    def spread_out(graph):
        X = np.random.default_rng(len(graph)).normal(size=(len(graph), 2))
        X[:, 1] *= 0.3 + 1.7 * graph.s
        return Graph(X, s=graph.s), X[:, 0] + np.abs(X[:, 1])

    plain, fair = (fitted(*spread_out(G), lam=lam) for lam in (0, 1))
    assert gap(fair, spread_out(NEW)[0]) < gap(plain, spread_out(NEW)[0]) / 3


def test_several_groups_some_of_them_unknown_and_one_tiny():
    (graph, labels), (new, _) = (population(n, n, n_groups=4) for n in (3000, 10_000))
    s = np.where(np.arange(3000) < 1500, graph.s, np.nan)
    s[:2] = 4
    models = [fitted(Graph(graph.X, graph.A, s), labels, lam=lam) for lam in (0, 1)]
    plain, fair = (gap(each, Graph(new.X, new.A, new.s)) for each in models)
    assert fair < plain / 3


def test_nodes_of_unknown_group_may_be_another_kind_of_people():
    is_other = np.arange(len(G)) >= 1000
    graph = Graph(G.X + np.outer(is_other, [3, 0, 0, 0, 0, 2, 0, 2]), s=G.s).hide_groups(is_other)
    models = [fitted(graph[:1000], y[:1000], lam=lam) for lam in (0, 1)]
    plain, fair = (gap(each, Graph(NEW.X, s=NEW.s)) for each in models)
    assert fair < plain / 2


@pytest.mark.parametrize("n_labels", [60, 1500])
def test_the_plain_model_matches_ridge_where_the_truth_is_linear(n_labels):
    samples = [(G[rows], y[rows]) for rows in np.arange(1500).reshape(-1, n_labels)[:10]]
    expected = np.mean([ridge_on_averages(*each).score(NEW, NEW_Y) for each in samples])
    assert np.mean([fitted(*each, lam=0).score(NEW, NEW_Y) for each in samples]) > expected - 0.003


def test_the_plain_model_beats_ridge_on_skewed_labels_and_keeps_their_mean():
    pay, new_pay = np.exp(0.5 * y), np.exp(0.5 * NEW_Y)
    model = fitted(G, pay, lam=0)
    assert model.score(NEW, new_pay) > ridge_on_averages(G, pay).score(NEW, new_pay) + 0.03
    assert model.predict(NEW).mean() == pytest.approx(new_pay.mean(), rel=0.04)


def test_labels_may_follow_a_column_into_its_long_tail():
    def with_incomes(graph, labels):
        incomes = np.exp(graph.X[:, 3])
        return Graph(np.column_stack([graph.X, incomes]), graph.A, graph.s), labels + incomes

    training, new = with_incomes(G, y), with_incomes(NEW, NEW_Y)
    expected = ridge_on_averages(*training).score(*new)
    assert fitted(*training, lam=0).score(*new) > expected - 0.01


@pytest.mark.parametrize(("unit", "zero"), [(1e-9, 0), (1e12, 0), (-3, 1e6)])
def test_the_unit_of_y_makes_no_difference(unit, zero):
    labels = np.exp(0.5 * y)
    expected, converted = (
        fitted(G, each, max_epochs=15) for each in (labels, unit * labels + zero)
    )
    assert expected.network_share_ > 0
    assert_allclose((converted.predict(G) - zero) / unit, expected.predict(G), atol=1e-3)


def test_a_wild_label_is_named_and_does_no_harm(plain):
    labels = np.where(np.arange(len(y)) == 7, 1e9, y)
    with pytest.warns(WildLabelWarning, match="1000000000 at node 7"):
        model = fitted(G, labels, lam=0)
    assert model.score(NEW, NEW_Y) > plain.score(NEW, NEW_Y) - 0.005
    assert fitted(G, labels, lam=0, keep_wild_labels=True).predict(G).mean() > 1e5


@pytest.mark.parametrize("code", [-1, -999, 9_999_999])
def test_a_code_for_a_missing_label_is_not_learned(plain, code):
    labels = np.where(np.arange(len(y)) % 20, y + 100, code)
    with pytest.warns(WildLabelWarning, match=f"75 of them, such as {code} at node 0"):
        model = fitted(G, labels, lam=0)
    assert model.score(NEW, NEW_Y + 100) > plain.score(NEW, NEW_Y) - 0.01


@pytest.mark.filterwarnings("error::skfairgraph.exceptions.WildLabelWarning")
def test_extreme_labels_count_if_a_column_explains_them_or_the_tail_is_heavy():
    def with_bosses(graph, labels):
        is_boss = np.arange(len(graph)) % 60 == 0
        return Graph(np.c_[graph.X, is_boss], graph.A, graph.s), labels + 300 * is_boss

    assert fitted(*with_bosses(G, y), lam=0).score(*with_bosses(NEW, NEW_Y)) > 0.99
    claims = np.random.default_rng(0).lognormal(0, 2, len(G))
    assert fitted(G, claims, lam=0).predict(G).mean() == pytest.approx(claims.mean(), rel=0.05)


def test_the_difference_of_two_nearly_equal_columns_is_found():
    a, b = np.random.default_rng(0).normal(size=(2, 2000))
    X = np.c_[300 * a, 300 * a + b]
    assert fitted(X[:1000], b[:1000], lam=0).score(X[1000:], b[1000:]) > 0.99


def test_a_model_that_reads_a_copy_of_the_group_says_so():
    with_copy = Graph(np.c_[G.X, G.s], G.A, G.s)
    assert "in effect it predicts by group" in fitted(with_copy).description_
    assert "by a proxy" in fitted(Graph(G.X, None, G.s)).description_


def test_many_numbered_classes_are_no_measurement_but_round_amounts_may_be():
    codes, model = np.arange(len(G)) % 200, sfg.FairGNNClassifier(max_epochs=1, lam=0)
    assert len(model.fit(G, codes).classes_) == 200
    with pytest.warns(UserWarning, match="looks like a measurement.*FairGNNRegressor"):
        model.fit(G, 30_000 + 1000 * (codes % 50))


@pytest.mark.filterwarnings("error")
def test_a_label_that_is_nearly_always_zero_is_not_wild():
    labels = np.where(y > np.quantile(y, 0.98), 1000 * y, 0)
    assert fitted(G, labels, lam=0).predict(G).mean() == pytest.approx(labels.mean(), rel=0.01)


def test_weights_and_repeated_nodes_count():
    model = fitted(G, y + 5 * (np.arange(len(y)) % 2), np.arange(len(y)) % 2 * 8 + 1, lam=0)
    assert model.predict(G).mean() == pytest.approx(y.mean() + 4.5, abs=0.15)
    rows = np.arange(30)
    once, thrice = (fitted(G[each], y[each], lam=0) for each in (rows, rows.repeat(3)))
    assert_allclose(thrice.predict(G), once.predict(G), atol=1e-5)


def test_a_model_left_with_nothing_but_a_constant_warns():
    with pytest.warns(ConstantPredictionWarning, match="lower lam"):
        fitted(Graph(G.s[:, None], s=G.s), 1.0 * G.s, lam=10)
    assert_array_equal(fitted(G, np.full(len(y), 7.5), lam=0).predict(G[:3]), 7.5)


@pytest.mark.parametrize("encoder", ["gcn", "gin", "gat", "sgc", lambda a, b: GraphSAGE(a, b, 2)])
def test_every_encoder(encoder, plain):
    model = fitted(encoder=encoder, n_layers=2, max_epochs=4)
    assert gap(model) < gap(plain) / 3
    assert model.score(NEW, NEW_Y) > 0.5


def test_mlp_reads_no_links():
    model = fitted(encoder="mlp", max_epochs=4)
    assert_array_equal(
        model.predict(G), model.predict(Graph(pd.DataFrame(G.X, columns=G.feature_names)))
    )


def test_wide_sparse_features(monkeypatch):
    monkeypatch.setattr(linear_part, "_MAX_COLUMNS", 16)
    X = sparse.hstack([G.X, sparse.csr_array((len(G), 20_000))])
    graph = Graph(X, G.A, G.s)
    plain, fair = (fitted(graph[:750], y[:750], lam=lam, max_epochs=2) for lam in (0, 1))
    assert plain.score(graph[750:], y[750:]) > 0.7
    assert gap(fair, graph) < gap(plain, graph) / 3


@pytest.mark.parametrize(
    "step",
    [
        sfg.FairESTTransformer(random_state=0),
        sfg.EDITSTransformer(n_drop=1, random_state=0),
        sfg.OnFeatures(StandardScaler()),
    ],
)
def test_behind_a_transformer(step, plain):
    model = make_pipeline(step, FairGNNRegressor(max_epochs=10, random_state=0)).fit(G, y)
    scores = fairness_scores(model, NEW, NEW_Y)
    assert scores["r2"] > 0.3
    assert -scores["neg_delta_mean"] < gap(plain) / 3


def test_a_search_takes_the_most_accurate_model_within_a_bound_and_is_saved(tmp_path):
    search = GridSearchCV(
        FairGNNRegressor(max_epochs=3, random_state=0),
        {"lam": [0, 0.2, 5]},
        scoring=fairness_scores,
        refit=best_within(0.25, scoring="r2"),
        cv=2,
    ).fit(G, np.where(np.arange(len(y)) % 5, y, np.nan))
    assert search.best_params_ == {"lam": 0.2}
    sfg.save_model(tmp_path / "model.skops", search.best_estimator_)
    assert_array_equal(sfg.load_model(tmp_path).model.predict(G), search.predict(G))


def test_compare_refuses_a_regressor():
    with pytest.raises(ValueError, match="cross_validate"):
        sfg.compare([FairGNNRegressor()], G, y)


@pytest.mark.parametrize("version", range(6, FORMAT_VERSION + 1))
def test_a_saved_regressor_predicts_as_it_did(version):
    saved = sfg.load_model(SAVED / f"regressor-{version}.skops")
    expected = np.loadtxt(SAVED / f"regressor-{version}.txt")
    rows = read_graph(SAVED / "nodes.csv", SAVED / "edges.csv", encoder=saved.encoder).rows
    assert saved.model.network_share_ > 0
    assert_allclose(saved.model.predict(rows), expected, atol=1e-4)


def test_reasons_add_up_and_are_the_terms_of_a_linear_model():
    labels = 5e4 + 1000 * G.X[:, 0].clip(-2, 2) - 300 * G.X[:, 1].clip(-2, 2)
    graph = Graph(G.X.clip(-2, 2), G.A, G.s)
    model = fitted(graph, labels, lam=0, max_epochs=3)
    table = explain(model, graph[:20])
    assert_allclose(table.attrs["reference"] + table.sum(axis=1), model.predict(graph[:20]))
    assert_allclose(table.iloc[:, 0], 1000 * (graph.X[:20, 0] - graph.X[:, 0].mean()), atol=5)
    assert permutation_importance(model, graph, labels, n_repeats=1).importances_mean.argmax() == 0
    with pytest.raises(ValueError, match="regressor has none"):
        explain(model, graph[:2], label=1)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (np.where(y > 0, "high", "low"), "real numbers are needed"),
        (np.where(y > 0, np.inf, y), "infinity"),
        (y * np.nan, "0 sample with a label"),
        (y[1:], "inconsistent numbers"),
        (np.column_stack([y, y]), "one value a node"),
    ],
)
def test_bad_labels_are_named(labels, message):
    with pytest.raises(ValueError, match=message):
        fitted(G, labels)


@pytest.mark.parametrize("labels", [y, np.round(1e4 * y).astype(int)])
@pytest.mark.parametrize(
    "kind", [sfg.FairGNNClassifier, sfg.FairGNNClassifierCV, sfg.GraphTreesClassifier]
)
def test_a_classifier_given_a_measurement_points_to_the_regressor(kind, labels):
    with pytest.raises(ValueError, match="FairGNNRegressor"):
        kind().fit(G, labels)
