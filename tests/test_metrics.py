from functools import partial

import fairlearn.metrics as fairlearn
import numpy as np
import pandas as pd
import pytest
import torch
from helpers import PATH_S, PATH_Y, path_graph
from numpy.testing import assert_allclose
from sklearn import metrics as sklearn
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from torch_geometric.utils import homophily

from skfairgraph import FairGNNClassifier, Graph, metrics
from skfairgraph.datasets import make_biased_graph
from skfairgraph.exceptions import GapNotMetWarning, UndefinedRateWarning
from skfairgraph.metrics import best_within, delta_eo, delta_odds, delta_sp, fairness_scores


def digits(text):
    return [int(each) for each in text]


def gaps(s, y, predicted):
    functions = delta_sp, delta_eo, delta_odds
    return [gap(digits(y), digits(predicted), sensitive_features=s) for gap in functions]


class Fixed(ClassifierMixin, BaseEstimator):
    def __init__(self, predictions):
        self.predictions = predictions

    def fit(self, G, y):
        self.classes_ = np.array([0, 1])
        return self

    def predict(self, G):
        return np.array(digits(self.predictions))[G.nodes]


@pytest.mark.parametrize(
    ("s", "y", "predicted", "expected"),
    [
        ("aaaabbbb", "11001100", "11111000", [0.75, 0.5, 1]),
        ("aabb", "1010", "1001", [0, 1, 1]),
        ("bbaa", "1010", "1001", [0, 1, 1]),
        ("aabbcc", "101010", "111000", [1, 1, 1]),
    ],
)
def test_worked_examples(s, y, predicted, expected):
    assert gaps(list(s), y, predicted) == expected


@pytest.mark.parametrize("missing", [np.nan, None, pd.NA])
@pytest.mark.parametrize("form", [list, partial(np.array, dtype=object), pd.Series, pd.Categorical])
@pytest.mark.parametrize("groups", [list("aaaabbb"), digits("0000111")])
def test_a_missing_group_is_left_out(missing, form, groups):
    assert_allclose(gaps(form([*groups, missing]), "11001100", "11111000")[:2], [2 / 3, 0.5])


def test_an_undefined_gap_is_nan():
    with pytest.warns(UndefinedRateWarning, match=r"\['b'\]"):
        assert_allclose(gaps(PATH_S, "11000000", "11001000"), [0.25, np.nan, np.nan])


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="sensitive_features has 3 and y_pred has 4"):
        gaps(list("aab"), "1010", "1010")
    with pytest.raises(ValueError, match="mix text and numbers"):
        delta_sp(["y", "n"], [1, 0], sensitive_features=[0, 1])
    with pytest.raises(ValueError, match="y_pred is missing at position 1"):
        delta_sp([1, 0], [1, np.nan], sensitive_features=[0, 1])


def test_the_positive_class():
    y, predicted = (np.array(["no", "yes"])[digits(each)] for each in ("11001100", "11111000"))
    gap = partial(delta_eo, y, predicted, sensitive_features=PATH_S)
    assert (gap(pos_label="yes"), gap(pos_label="no")) == (0.5, 1)
    for pos_label in (None, "maybe"):
        with pytest.raises(ValueError, match="pos_label"):
            gap(pos_label=pos_label)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("shape", [(400,), (400, 2)])
def test_gaps_against_fairlearn(n_classes, shape):
    rng = np.random.default_rng(0)
    (y, predicted), s = rng.integers(n_classes, size=(2, 400)), rng.integers(3, size=shape)
    for ours, theirs in [
        (delta_sp, fairlearn.demographic_parity_difference),
        (delta_eo, fairlearn.equal_opportunity_difference),
        (delta_odds, fairlearn.equalized_odds_difference),
    ]:
        judged = [1] if n_classes == 2 else range(n_classes)
        worst = max(theirs(y == each, predicted == each, sensitive_features=s) for each in judged)
        assert ours(y, predicted, sensitive_features=s) == pytest.approx(worst)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_scores_against_scikit_learn(n_classes):
    G, y = make_biased_graph(300, n_classes=n_classes, random_state=0)
    G = Graph(G.X.round()[:, :2], None, G.s)  # so that scores tie
    model = FairGNNClassifier(max_epochs=5, random_state=0).fit(G, y)
    predicted, proba = model.predict(G), model.predict_proba(G)
    parity, opportunity = (
        gap(y, predicted, sensitive_features=G.s) for gap in (delta_sp, delta_eo)
    )
    accuracy = sklearn.accuracy_score(y, predicted)
    balanced = sklearn.balanced_accuracy_score(y, predicted)
    expected = {
        "accuracy": accuracy,
        "balanced_accuracy": balanced,
        "f1": sklearn.f1_score(y, predicted, average="binary" if n_classes == 2 else "macro"),
        "roc_auc": sklearn.roc_auc_score(
            y, proba[:, 1] if n_classes == 2 else proba, multi_class="ovr"
        ),
        "neg_delta_sp": -parity,
        "neg_delta_eo": -opportunity,
        "tradeoff": accuracy - parity - opportunity,
        "balanced_tradeoff": balanced - parity - opportunity,
    }
    assert fairness_scores(model, G, y) == pytest.approx(expected)
    for name in ("neg_delta_sp", "neg_delta_eo", "tradeoff", "balanced_tradeoff"):
        assert getattr(metrics, f"{name}_scorer")(model, G, y) == pytest.approx(expected[name])


def test_each_fold_is_scored_with_its_own_groups():
    even, odd = np.arange(0, 8, 2), np.arange(1, 8, 2)
    folds = [(odd, even), (even, odd)]
    scores = cross_validate(
        Fixed("11111000"), path_graph(), PATH_Y, cv=folds, scoring=fairness_scores
    )
    assert scores["test_neg_delta_sp"].tolist() == [-0.5, -1]
    assert scores["test_neg_delta_eo"].tolist() == [0, -1]


def test_the_tradeoff_drops_an_undefined_gap():
    with pytest.warns(UndefinedRateWarning):
        scores = fairness_scores(
            Fixed("11001000").fit(None, None), path_graph(), digits("11000000")
        )
    assert np.isnan(scores["neg_delta_eo"])
    assert scores["tradeoff"] == 7 / 8 - 0.25


def test_scorers_read_the_estimators_positive_class():
    G, y = make_biased_graph(300, random_state=0)
    model = make_pipeline(FairGNNClassifier(pos_label=0, max_epochs=5, random_state=0)).fit(G, y)
    expected = delta_eo(y, model.predict(G), sensitive_features=G.s, pos_label=0)
    assert metrics.neg_delta_eo_scorer(model, G, y) == -expected


def test_best_within():
    results = {
        "mean_test_accuracy": [0.9, 0.8, 0.7, np.nan],
        "mean_test_neg_delta_sp": [-0.01, -0.03, -0.02, 0],
        "mean_test_neg_delta_eo": [-0.2, np.nan, -0.01, 0],
    }
    assert [best_within(bound)(results) for bound in (0.5, 0.05, 0.02)] == [0, 1, 2]
    with pytest.warns(GapNotMetWarning):
        assert best_within(0.001)(results) == 2
    with pytest.raises(ValueError, match="fairness_scores"):
        best_within(0.1)({"mean_test_score": [1.0]})
    with pytest.raises(ValueError, match="nothing to judge by"):
        best_within(0.1)({"mean_test_accuracy": [1.0], "mean_test_neg_delta_sp": [np.nan]})


def test_homophily_worked_examples():
    path = Graph(np.ones((7, 1)), [(node, node + 1) for node in range(5)], digits("0001111"))
    assert metrics.edge_homophily(path) == 0.8
    assert_allclose(metrics.node_homophily(path), [1, 1, 0.5, 0.5, 1, 1, np.nan])
    assert_allclose(metrics.node_homophily(path[[3, 0]]), [0.5, 1])
    assert metrics.edge_homophily(path, [0, 0, None, 1, 1, 0, 0]) == pytest.approx(2 / 3)
    repeated = np.ones((3, 1)), [(0, 1), (1, 0), (0, 1), (1, 2)], list("aab")
    assert (Graph(*repeated).A.nnz, metrics.edge_homophily(repeated)) == (4, 0.5)


@pytest.mark.parametrize("directed", [False, True])
def test_homophily_against_pyg(directed):
    rng = np.random.default_rng(0)
    s = rng.integers(3, size=40)
    G = Graph(np.ones((40, 1)), rng.integers(40, size=(2, 400)), s, directed=directed)
    theirs = partial(homophily, G.to_pyg().edge_index, torch.tensor(s))
    assert metrics.edge_homophily(G) == pytest.approx(theirs(method="edge"))
    assert metrics.node_homophily(G).mean() == pytest.approx(theirs(method="node"))


class Rule:
    def __init__(self, column):
        self.column = column

    def predict(self, G):
        return G.X[:, self.column] > 0.5


def test_counterfactual_unfairness_and_instability():
    G, _ = make_biased_graph(4000, include_s=True, random_state=0)
    assert [metrics.counterfactual_unfairness(Rule(column), G[:99]) for column in (0, -1)] == [0, 1]
    with pytest.raises(ValueError, match="copy of s"):
        metrics.counterfactual_unfairness(Rule(0), make_biased_graph(50, random_state=0)[0])
    assert metrics.instability(Rule(-1), G, noise_scale=0) == 0
    one_deviation = metrics.instability(Rule(-1), G, noise_scale=0.5, n_repeats=3, random_state=0)
    assert one_deviation == pytest.approx(0.159, abs=0.01)
