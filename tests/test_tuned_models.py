"""FairGNNClassifierCV and FairThresholdClassifier, and the default penalty on harder tasks."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from helpers import points
from numpy.testing import assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from skfairgraph import (
    FairESTTransformer,
    FairGNNClassifier,
    FairGNNClassifierCV,
    FairThresholdClassifier,
    Graph,
)
from skfairgraph._rules import thresholds
from skfairgraph.datasets import make_biased_graph
from skfairgraph.exceptions import GapNotMetWarning

G, y = make_biased_graph(6000, base_rate_gap=0.1, random_state=3)
TRAIN, VALIDATION, TEST = (G[:1000], y[:1000]), (G[1000:3000], y[1000:3000]), (G[3000:], y[3000:])


@pytest.mark.parametrize("task", ["three by three", "a tenth known", "a new graph"])
def test_the_default_penalty_halves_the_gaps(task):
    shape = {"n_classes": 3, "n_groups": 3, "n_features": 12} if task == "three by three" else {}
    graph, labels = make_biased_graph(12_000, base_rate_gap=0.25, **shape, random_state=31)
    scored = graph[4000:], labels[4000:]
    if task == "a tenth known":
        graph = Graph(graph.X, graph.A, np.where(np.arange(12_000) % 10, np.nan, graph.s))
        scored = Graph(*scored[0].whole)[4000:], scored[1]
    if task == "a new graph":
        scored = make_biased_graph(8000, base_rate_gap=0.25, random_state=32)
    plain, fair = (
        points(FairGNNClassifier(lam=lam, random_state=0).fit(graph[:4000], labels[:4000]), *scored)
        for lam in (0, 1)
    )
    assert fair["gaps"] <= plain["gaps"] / 2
    assert fair["accuracy"] >= plain["accuracy"] - 10


def test_the_search_meets_its_bound_and_a_wider_one_buys_accuracy():
    tight, free = (
        FairGNNClassifierCV(max_gap=bound, random_state=0).fit(*TRAIN, validation=VALIDATION)
        for bound in (0.03, 1)
    )
    scores = points(tight, *TEST)
    assert tight.gap_met_
    assert -points(tight, G, y)["neg_delta_sp"] <= 3
    assert 75 < scores["accuracy"] < points(free, *TEST)["accuracy"]
    frontier = tight.frontier_
    assert frontier.qualifies[frontier.selected].all()
    assert (frontier.encoder.nunique(), frontier.lam.nunique(), frontier.fairest.any()) == (
        3,
        4,
        True,
    )
    assert (free.frontier_.lam == 0).all()


def test_the_search_says_where_none_qualifies():
    graph, labels = make_biased_graph(3000, base_rate_gap=0.6, label_signal=4, random_state=0)
    model = FairGNNClassifierCV(encoders=["mlp"], lams=[0.1], random_state=0)
    with pytest.warns(GapNotMetWarning, match="closest"):
        model.fit(graph, labels)
    assert not model.gap_met_
    assert model.score(graph, labels) > 0.8


@pytest.mark.filterwarnings("ignore::skfairgraph.exceptions.GapNotMetWarning")
def test_a_small_validation_set_does_not_drive_it_to_a_constant():
    search = FairGNNClassifierCV(encoders=["sage"], random_state=0)
    for model in (search, FairThresholdClassifier(search)):
        model.fit(G[:200], y[:200], validation=(G[200:240], y[200:240]))
        assert points(model, *TEST)["balanced_accuracy"] > 72


def test_bail(benchmark_graph):
    bail = benchmark_graph("bail")
    graph, labels = bail.graph, bail.target
    model = FairThresholdClassifier(FairGNNClassifierCV(random_state=0))
    model.fit(graph[bail.train], labels[bail.train], validation=(graph[bail.val], labels[bail.val]))
    others = np.setdiff1d(np.arange(len(labels)), [*bail.train, *bail.val])
    scores = points(model, graph[others], labels[others])
    assert scores["accuracy"] >= 92
    assert scores["roc_auc"] >= 97
    assert scores["gaps"] <= 3


@pytest.mark.parametrize("constraint", ["delta_sp", "delta_eo", "both"])
@pytest.mark.parametrize(
    "inner",
    [
        LogisticRegression(),
        DecisionTreeClassifier(min_samples_leaf=15, random_state=0),
        make_pipeline(FairESTTransformer(random_state=0), FairGNNClassifier(lam=0, random_state=0)),
    ],
    ids=["linear", "tree", "pipeline"],
)
def test_thresholds_close_the_gaps_that_they_are_given(constraint, inner):
    model = FairThresholdClassifier(inner, constraint=constraint).fit(*TRAIN, validation=VALIDATION)
    everywhere = points(model, G, y)
    assert constraint == "delta_eo" or -everywhere["neg_delta_sp"] <= 2
    assert constraint == "delta_sp" or -points(model, *TEST)["neg_delta_eo"] <= 7
    assert everywhere["accuracy"] > 68
    given = G if hasattr(inner, "steps") else pd.DataFrame(G.X, columns=G.feature_names)
    assert_array_equal(model.predict_proba(G), model.estimator_.predict_proba(given))


def test_the_threshold_search_against_brute_force():
    rng = np.random.default_rng(0)
    groups = np.repeat([0, 1, 2], 20)
    scores = rng.beta(1 + groups, 2)
    curves = thresholds.make_curves(
        scores, groups, np.arange(60), rng.random(60) < scores, np.ones(60)
    )
    gain = thresholds.gains(curves, balanced=False)

    def value(places, slack):
        rates = np.array(
            [
                (c.selection_rates[at], c.true_positive_rates[at])
                for c, at in zip(curves.values(), places, strict=True)
            ]
        )
        fits = (np.ptp(rates, axis=0) <= np.array([0.11, 0.2]) + slack).all()
        return sum(gain[group][at] for group, at in enumerate(places)) if fits else -np.inf

    chosen = thresholds.search_windows(curves, gain, 0.11, 0.2)
    best = max(value(places, -0.0025) for places in product(range(21), repeat=3))
    assert value(list(chosen.values()), 1e-9) >= best > 0


def test_thresholds_need_groups_to_predict_and_match_them_by_name():
    names = np.array(["b", "a"])[G.s]
    named = Graph(G.X, G.A, names)
    model = FairThresholdClassifier(LogisticRegression()).fit(named, y)
    cuts = dict(zip(model.groups_, model.thresholds_, strict=True))
    scores = model.predict_proba(named)[:, 1]
    assert_array_equal(model.predict(named), scores > [cuts[each] for each in names])
    partly = Graph(G.X, G.A, np.where(np.arange(6000) < 100, None, names))
    assert_array_equal(model.predict(partly[:100]), scores[:100] > model.default_threshold_)
    with pytest.raises(ValueError, match="decides by group"):
        model.predict(Graph(G.X, G.A))
    with pytest.raises(ValueError, match="s has 'c'"):
        model.predict(Graph(G.X, G.A, np.array(["c", "a"])[G.s]))


def test_without_groups_thresholds_predict_as_the_inner_model():
    with pytest.warns(UserWarning, match="no groups"):
        model = FairThresholdClassifier(LogisticRegression()).fit(G.X, y)
    assert_array_equal(model.predict(G.X), LogisticRegression().fit(G.X, y).predict(G.X))


def test_thresholds_widen_a_bound_that_only_a_constant_meets():
    graph, labels = make_biased_graph(8000, base_rate_gap=0.85, label_signal=3, random_state=0)
    with pytest.warns(GapNotMetWarning, match="widened"):
        model = FairThresholdClassifier(LogisticRegression()).fit(graph, labels)
    assert points(model, graph, labels)["balanced_accuracy"] > 58


def test_thresholds_refuse_more_than_two_classes():
    with pytest.raises(ValueError, match=r"y has 3.*FairGNNClassifier"):
        FairThresholdClassifier(LogisticRegression()).fit(G, np.arange(6000) % 3)
