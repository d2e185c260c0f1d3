"""Graphs through scikit-learn's pipelines, searches and wrappers."""

import joblib
import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from skfairgraph import (
    FairESTTransformer,
    FairGNNClassifier,
    Graph,
    GraphairTransformer,
    NodeFeatures,
    OnFeatures,
)
from skfairgraph.datasets import make_biased_graph
from skfairgraph.metrics import fairness_scores

G, y = make_biased_graph(400, random_state=0)
CLASSIFIER = FairGNNClassifier(max_epochs=6, random_state=0)


def fair_pipeline(**options):
    classifier = FairGNNClassifier(random_state=0, **options)
    return Pipeline([("balance", FairESTTransformer(random_state=0)), ("clf", classifier)])


def test_a_search_on_bail(benchmark_graph):
    bail = benchmark_graph("bail")
    grid = {"balance__k": [0, 2], "clf__lam": [0.1, 10]}
    folds = model_selection.StratifiedKFold(2, shuffle=True, random_state=0)
    search = GridSearchCV(
        fair_pipeline(encoder="gin"),
        grid,
        scoring=fairness_scores,
        refit="balanced_tradeoff",
        cv=folds,
    ).fit(bail.graph, bail.target)
    results = search.cv_results_
    assert results["mean_test_roc_auc"].min() > 0.78
    parity = -results["mean_test_neg_delta_sp"]
    assert (parity[1::2] < parity[::2]).all()


def test_string_labels_and_workers_give_the_same_search():
    words, grid = np.array(["no", "yes"]), {"clf__lam": [0, 1]}
    numbers, text = (
        GridSearchCV(
            fair_pipeline(max_epochs=6),
            grid,
            scoring=fairness_scores,
            refit="tradeoff",
            n_jobs=jobs,
        ).fit(G, labels)
        for labels, jobs in [(y, 1), (words[y], 2)]
    )
    for name in fairness_scores(numbers, G, y):
        assert_array_equal(*(each.cv_results_[f"mean_test_{name}"] for each in (numbers, text)))
    assert_array_equal(text.predict(G), words[numbers.predict(G)])


def test_a_plain_tuple_gets_the_error_that_the_readme_quotes():
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        GridSearchCV(CLASSIFIER, {"lam": [0]}).fit(tuple(G), y)


@pytest.mark.parametrize(
    "wrapper",
    [
        CalibratedClassifierCV(CLASSIFIER, cv=2),
        model_selection.TunedThresholdClassifierCV(CLASSIFIER, cv=2),
        VotingClassifier([("a", CLASSIFIER), ("b", fair_pipeline(max_epochs=6))], voting="soft"),
        StackingClassifier([("a", CLASSIFIER)], cv=2),
        make_pipeline(FairESTTransformer(random_state=0), NodeFeatures(2), LogisticRegression()),
    ],
    ids=lambda each: type(each).__name__,
)
def test_wrappers(wrapper):
    assert wrapper.fit(G[:300], y[:300]).score(G[300:], y[300:]) > 0.6


@pytest.mark.parametrize("routed", [False, True])
def test_validation_nodes_are_read_as_earlier_steps_left_them(routed):
    X = G.X.copy()
    X[::7, 0] = np.nan
    graph = Graph(X, G.A, G.s)
    steps = make_pipeline(OnFeatures(SimpleImputer()), OnFeatures(SelectKBest(k=5)))
    filled = steps.fit(graph[:300], y[:300]).transform(graph)
    model = sklearn.clone(CLASSIFIER)
    expected = model.fit(filled[:300], y[:300], validation=(filled[300:], y[300:])).history_
    with sklearn.config_context(enable_metadata_routing=routed):
        if routed:
            model.set_fit_request(validation=True)
        options = {"validation" if routed else "clf__validation": (graph[300:], y[300:])}
        Pipeline([*steps.steps, ("clf", model)]).fit(graph[:300], y[:300], **options)
    assert_array_equal(model.history_["score"], expected["score"])


def test_on_features_fits_on_the_view_and_applies_to_all():
    scaled = OnFeatures(StandardScaler()).fit_transform(G[:50])
    assert_allclose(scaled.whole.X, StandardScaler().fit(G.X[:50]).transform(G.X), atol=1e-5)
    assert (len(scaled), (scaled.whole.A != G.A).nnz) == (50, 0)
    by_name = make_column_transformer(("passthrough", ["x3"]))
    assert_array_equal(OnFeatures(by_name).fit_transform(G).X, G.X[:, [3]])


def test_steps_after_an_edit():
    edited = FairESTTransformer(random_state=0).fit_transform(G)
    step = OnFeatures(StandardScaler())
    scaled, scaler = step.fit_transform(edited), StandardScaler().fit(edited.X)
    assert_allclose(scaled.X, scaler.transform(edited.X), atol=1e-5)
    assert_allclose(scaled.observed.X, scaler.transform(G.X), atol=1e-5)
    features = NodeFeatures()
    assert_array_equal(features.fit_transform(edited), edited.X)
    assert_array_equal(features.transform(edited), G.X)


def test_node_features_average_over_hops():
    mean = G.A.toarray() / np.maximum(G.A.sum(axis=1), 1)[:, None]
    step = NodeFeatures(hops=2).set_output(transform="pandas")
    table = step.fit_transform(G[:9])
    assert_allclose(table, np.hstack([G.X, mean @ G.X, mean @ mean @ G.X])[:9], atol=1e-5)
    assert table.columns[[0, 8, 23]].tolist() == ["x0", "x0_hop1", "x7_hop2"]


def test_the_other_ways_to_split_a_graph():
    halving = model_selection.HalvingGridSearchCV(CLASSIFIER, {"lam": [0, 1]}, cv=2, random_state=0)
    assert halving.fit(G, y).score(G, y) > 0.6
    assert np.mean(model_selection.cross_val_predict(CLASSIFIER, G, y, cv=2) == y) > 0.6
    _, _, scores = model_selection.learning_curve(CLASSIFIER, G, y, cv=2, train_sizes=[0.8, 1.0])
    assert scores.mean() > 0.6
    train, test = model_selection.train_test_split(G, random_state=0)
    assert sorted([*train.nodes, *test.nodes]) == list(range(400))


def test_threads_that_share_a_graph_give_the_serial_scores():
    embed = GraphairTransformer(warmup_epochs=1, max_epochs=1, random_state=0)
    steps = {"embed": [embed, "passthrough"], "clf__encoder": ["gcn", "sage"]}
    search = GridSearchCV(Pipeline([("embed", embed), ("clf", CLASSIFIER)]), steps, cv=2)
    with joblib.parallel_config("threading", n_jobs=4):
        threaded = search.fit(Graph(*G), y).cv_results_["mean_test_score"]
    assert_array_equal(threaded, search.fit(Graph(*G), y).cv_results_["mean_test_score"])
