"""Explanations, against closed forms, brute force and scikit-learn."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from helpers import all_estimators, name_of
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit, logit
from sklearn import inspection
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC
from torch_geometric.nn import GraphSAGE

from skfairgraph import (
    FairGNNClassifier,
    FairGNNClassifierCV,
    FairThresholdClassifier,
    Graph,
    GraphLinearClassifier,
    GraphTreesClassifier,
    NodeFeatures,
    OnFeatures,
    load_model,
    save_model,
)
from skfairgraph._compose.wrapped import steps_of_fitted
from skfairgraph._models.candidates import input_for
from skfairgraph.datasets import make_biased_graph
from skfairgraph.inspection import _shapley, explain, permutation_importance
from skfairgraph.metrics import fairness_scores, neg_delta_sp_scorer

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

G, y = make_biased_graph(600, n_features=4, random_state=0)
OTHER = make_biased_graph(100, n_features=4, degree=3, random_state=1)[0]


def assert_adds_up(model, graph, **options):
    table = explain(model, graph, **options)
    total = table.attrs["reference"][1] + table.sum(axis=1)
    if isinstance(steps_of_fitted(model)[-1], FairThresholdClassifier):
        total -= table["fairness rule"]  # it moves the threshold, and not the probability
    assert_allclose(total, model.predict_proba(graph)[:, 1], atol=1e-6)
    return table


def test_a_linear_model_has_its_closed_form():
    model = make_pipeline(NodeFeatures(1), LogisticRegression()).fit(G[:300], y[:300])
    typical, linear = np.tile(G.X[:300].mean(axis=0, dtype=float), 2), model[-1]
    terms = (model[0].transform(G[300:]) - typical) * linear.coef_
    start, change = linear.intercept_ + linear.coef_ @ typical, terms.sum(axis=1, keepdims=True)
    slopes = (expit(start + change) - expit(start)) / change
    expected = slopes * np.column_stack([terms[:, :4], terms[:, 4:].sum(axis=1)])
    table = explain(model, G[300:])
    assert table.columns.tolist() == ["x0", "x1", "x2", "x3", "neighbours"]
    assert table.index.tolist() == list(range(300, 600))
    assert_allclose(table, expected, atol=1e-5)
    assert_allclose(explain(model, G[300:], label=0), -expected, atol=1e-5)


def test_trees_come_near_the_shapley_values_of_all_orders():
    model = GraphTreesClassifier(hops=0, random_state=0).fit(G, y)
    expected, typical = np.zeros((50, 4)), G.X.mean(axis=0)
    for order in permutations(range(4)):
        rows = [np.where(np.isin(range(4), order[:n]), G.X[:50], typical) for n in range(5)]
        chances = np.array([model.predict_proba(Graph(each))[:, 1] for each in rows])
        expected[:, order] += np.diff(logit(chances), axis=0).T / 24
    expected *= ((chances[-1] - chances[0]) / expected.sum(axis=1))[:, None]
    for n_permutations, tolerance in [(None, 0.03), (2000, 0.005)]:
        table = explain(model, G[:50], n_permutations=n_permutations)
        assert_allclose(table.iloc[:, :4], expected, atol=tolerance)
        assert_allclose(table["neighbours"], 0, atol=1e-9)


@pytest.mark.parametrize(
    "estimator", [each for each in all_estimators() if not is_regressor(each)], ids=name_of
)
def test_every_estimator_is_explained_against_one_reference(estimator):
    last = [
        LogisticRegression() if name_of(estimator) == "NodeFeatures" else GraphLinearClassifier()
    ]
    model = make_pipeline(clone(estimator), *last * (not is_classifier(estimator))).fit(G, y)
    table, other = assert_adds_up(model, G[:40]), assert_adds_up(model, OTHER)
    assert table.attrs["reference"] == pytest.approx(other.attrs["reference"])
    assert_allclose(explain(model, G[[7, 3, 7]]), table.iloc[[7, 3, 7]], atol=1e-6)
    assert table[["x0", "x1"]].abs().mean().max() > 1e-4


@pytest.mark.parametrize(
    "encoder", ["gcn", "gin", "sage", "gat", "sgc", lambda a, b: GraphSAGE(a, b, 2)]
)
def test_a_probe_with_all_that_its_node_has_is_predicted_as_the_node(encoder):
    """Else the neighbours, who get what is left over, would hide a fault."""
    A = sparse.csr_array(sparse.triu(G.A) * 1.5 + sparse.tril(G.A, -300))
    graph = Graph(G.X, A, directed=True)
    model = FairGNNClassifier(encoder, n_layers=2, lam=0, max_epochs=5, random_state=0).fit(
        graph, y
    )
    probes = _shapley.Probes(np.arange(50), np.zeros(50, int), np.full(50, 5), np.arange(5)[None])
    probed = _shapley.probe_graph(graph, model.reference_, np.arange(4), probes)
    assert_allclose(model.predict_proba(probed)[-50:], model.predict_proba(graph[:50]), atol=1e-5)


def test_parts_and_sparse_features_change_nothing(monkeypatch):
    X = np.maximum(G.X, 0)
    model = GraphLinearClassifier().fit(Graph(X, G.A), y)
    expected = explain(model, Graph(X, G.A)[:90])
    monkeypatch.setattr(_shapley, "_VALUES_AT_ONCE", 1)
    assert_allclose(explain(model, Graph(sparse.csr_array(X), G.A)[:90]), expected, atol=1e-5)


def test_words_that_a_node_lacks_have_no_share():
    X = sparse.hstack([G.X, sparse.random_array((600, 20_000), density=3e-4, rng=0)], format="csr")
    graph = Graph(X, G.A)
    table = assert_adds_up(FairGNNClassifier(lam=0, max_epochs=5).fit(graph, y), graph[:30])
    assert_array_equal(table.iloc[:, :-1] != 0, X[:30].toarray() != 0)


def test_a_wild_value_does_not_move_the_reference():
    X = G.X.copy()
    X[5, 0] = 1e6
    assert_allclose(NodeFeatures().fit(X).reference_["X"], G.X.mean(axis=0), atol=0.02)


def test_text_dates_and_blanks_are_explained_by_their_own_columns(tmp_path):
    people = pd.DataFrame(
        {
            "job": pd.Categorical(np.where(G.X[:, 0] > 0.2, "cook", "vet")),
            "pay": np.where(np.arange(600) % 7, G.X[:, 1], np.nan),
            "name": [f"Person {n}" for n in range(600)],
            "born": pd.date_range("1970-01-01", periods=600),
        }
    )
    encode = make_column_transformer((OneHotEncoder(), ["job"]), (SimpleImputer(), ["pay"]))
    graph = Graph(people, G.A, G.s)
    model = make_pipeline(OnFeatures(encode), GraphLinearClassifier()).fit(graph, y)
    table = assert_adds_up(model, graph[:60])
    assert "Person" not in str(model[0].reference_)
    assert_allclose(table[["name", "born"]], 0, atol=1e-9)
    is_usual = people.job[:60] == people.job.mode()[0]
    assert_array_equal(table.job.abs() < 1e-9, is_usual)
    importances = permutation_importance(model, graph, y, n_repeats=2).importances_mean
    assert importances[0] > 0.02
    assert importances[2] == 0


def test_neighbours_that_say_nothing_push_neither_way():
    rng = np.random.default_rng(0)
    people = pd.DataFrame({"job": rng.choice(list("abc"), 600), "grade": rng.choice([10, 30], 600)})
    graph, labels = Graph(people, G.A, G.s), 1 * (people.job == "a") ^ (rng.random(600) < 0.1)
    encode = make_column_transformer((OneHotEncoder(), ["job", "grade"]))
    model = make_pipeline(OnFeatures(encode), GraphLinearClassifier()).fit(graph, labels)
    assert 0.15 < (assert_adds_up(model, graph).neighbours > 0).mean() < 0.85


def test_a_penalised_mixture_is_explained_as_it_predicts():
    graph, labels = make_biased_graph(1500, n_features=4, random_state=0)
    networks = [FairGNNClassifier("mlp", lam=lam, max_epochs=20) for lam in (0, 8)]
    model = FairGNNClassifierCV(
        candidates=networks, infer_groups=False, costs=(1, 2), cv=2, random_state=0
    )
    table = assert_adds_up(model.fit(graph, labels), graph[:100])
    assert model.mixture_[1] > 0
    assert not table["fairness rule"].any()


def test_columns_can_be_taken_together():
    model = GraphLinearClassifier().fit(G, y)
    apart, joined = explain(model, G[:20]), explain(model, G[:20], columns={"a": ["x0", "x2"]})
    assert joined.columns.tolist() == ["a", "x1", "x3", "neighbours"]
    assert_allclose(joined["a"], apart.x0 + apart.x2, atol=1e-5)


@pytest.mark.parametrize("goal", [{}, {"selection_rate": 0.2}])
def test_the_rules_share_goes_by_group_and_the_sum_decides(goal):
    graph, labels = make_biased_graph(3000, n_features=4, random_state=0)
    bound = {"constraint": "delta_sp", **goal}
    search = FairGNNClassifierCV(candidates=[GraphLinearClassifier()], random_state=0, **bound)
    for model in (search, FairThresholdClassifier(GraphLinearClassifier(), **bound)):
        piped = make_pipeline(OnFeatures(SimpleImputer()), model).fit(graph, labels)
        table, view = explain(piped, graph[:500]), graph[:500]
        total = table.attrs["reference"][1] + table.sum(axis=1)
        assert_array_equal(total > getattr(model, "default_threshold_", 0.5), piped.predict(view))
        helped, hindered = table["fairness rule"].groupby(view.s).mean()
        assert helped > 0.01 > -0.01 > hindered
    plain = explain(clone(search).set_params(max_gap=1).fit(graph, labels), view)
    assert not plain["fairness rule"].any()


def test_wrappers_forests_and_saved_models(tmp_path):
    linear = GraphLinearClassifier()
    forest = make_pipeline(NodeFeatures(1), RandomForestClassifier(5, random_state=0))
    for model in (GridSearchCV(linear, {"C": [1]}), CalibratedClassifierCV(forest), forest, linear):
        table = assert_adds_up(model.fit(G, y), G[:30])
    save_model(tmp_path / "model.skops", linear)
    pd.testing.assert_frame_equal(explain(load_model(tmp_path).model, G[:30]), table)


def test_a_model_with_margins_alone_is_explained_and_so_is_a_plain_one():
    for model in (
        make_pipeline(NodeFeatures(1), LinearSVC()).fit(G, y),
        LogisticRegression().fit(G.data.table(), y),
    ):
        table = explain(model, G[:50], reference=G)
        assert_array_equal(
            table.attrs["reference"][1] + table.sum(axis=1) > 0.5,
            model.predict(input_for(model, G[:50])),
        )


def test_of_several_classes_the_predicted_one_is_explained():
    graph, labels = make_biased_graph(600, n_classes=4, random_state=0)
    model = GraphLinearClassifier().fit(graph, labels)
    table = explain(model, graph[:50])
    start = [table.attrs["reference"][each] for each in model.predict(graph[:50])]
    assert_allclose(start + table.sum(axis=1), model.predict_proba(graph[:50]).max(axis=1))


def test_a_model_without_a_reference_needs_one():
    model = LogisticRegression().fit(G.X, y)
    with pytest.raises(ValueError, match="reference="):
        explain(model, G.X[:5])
    approved = G.X[y == 1]
    start = explain(model, G.X[:5], reference=approved).attrs["reference"][1]
    assert start == pytest.approx(model.predict_proba([approved.mean(axis=0)])[0, 1], abs=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": 7}, "label=7 is not one of the classes"),
        ({"label": [0, 1]}, "one for each of the 5 nodes"),
        ({"columns": {"a": ["age"]}}, "'age', which is not a column"),
        ({"columns": ["x0"]}, "must be a dict"),
        ({"columns": {"x1": ["x0"]}}, "takes another column's name"),
        ({"reference": G.X[:, :2]}, "reference has 2 columns"),
        ({"reference": pd.DataFrame(G.X, columns=G.feature_names[::-1])}, "the graph's order"),
        ({"n_permutations": 0}, "n_permutations"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        explain(GraphLinearClassifier().fit(G, y), G[:5], **options)


@pytest.mark.parametrize("as_matrix", [np.asarray, sparse.csr_array])
def test_importances_agree_with_scikit_learns(as_matrix):
    model, options = (
        GraphLinearClassifier(hops=0).fit(G.X, y),
        {"scoring": "roc_auc", "n_repeats": 40},
    )
    ours = permutation_importance(model, Graph(as_matrix(G.X), G.A), y, random_state=0, **options)
    theirs = inspection.permutation_importance(model, G.X, y, random_state=0, **options)
    assert_allclose(ours.importances_mean, [*theirs.importances_mean, 0], atol=0.01)
    assert (ours.importances.shape, ours.feature_names[-1]) == ((5, 40), "links")


def test_what_drives_a_gap_has_a_negative_importance():
    rng = np.random.default_rng(0)
    X = np.column_stack([G.s + rng.normal(size=600), rng.normal(size=600)])
    graph, labels = Graph(X, G.A, G.s), 1 * (X.sum(axis=1) > 0.5)
    model = GraphLinearClassifier(hops=0).fit(graph, labels)
    result = permutation_importance(
        model, graph, labels, scoring=neg_delta_sp_scorer, random_state=0
    )
    assert result.importances_mean[0] < -0.15 < -0.1 < result.importances_mean[1]
    model = GraphLinearClassifier(hops=1).fit(graph, G.s)
    several = permutation_importance(model, graph, G.s, scoring=fairness_scores, random_state=0)
    assert several["accuracy"].importances_mean[-1] > 0.1
