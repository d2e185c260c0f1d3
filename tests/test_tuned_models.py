"""FairGNNClassifierCV and FairThresholdClassifier, and the default penalty on harder tasks."""

import numpy as np
import pandas as pd
import pytest
from helpers import points
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from skfairgraph import (
    FairESTTransformer,
    FairGNNClassifier,
    FairGNNClassifierCV,
    FairThresholdClassifier,
    Graph,
    GraphLinearClassifier,
    GraphTreesClassifier,
)
from skfairgraph.datasets import make_biased_graph
from skfairgraph.exceptions import CostlyBoundWarning, GapNotMetWarning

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


def test_the_search_keeps_its_bound_and_a_wider_one_buys_accuracy():
    tight = FairGNNClassifierCV(max_gap=0.03, random_state=0).fit(*TRAIN, validation=VALIDATION)
    free = tight.with_rule(*TRAIN, validation=VALIDATION, max_gap=1)
    assert tight.verdict_ == "unproven"  # 2,000 labels cannot prove three points
    assert -points(tight, G, y)["neg_delta_sp"] <= 3
    assert 75 < points(tight, *TEST)["accuracy"] < points(free, *TEST)["accuracy"]
    frontier = tight.frontier_.set_index("constraint")
    assert frontier.selected.to_dict() == {
        "none": False,
        "delta_sp": False,
        "delta_eo": False,
        "both": True,
    }
    assert 0 == frontier.price["none"] < frontier.price["delta_sp"] < frontier.price["both"]
    assert_allclose(free.predict_proba(G), tight.estimator_.predict_proba(G), atol=1e-9)
    assert_array_equal(
        tight.predict(G),
        tight.predict_proba(Graph(pd.DataFrame(G.X, columns=G.feature_names), G.A)).argmax(axis=1),
    )
    assert ("proxy" in tight.description_, "proxy" in free.description_) == (True, False)


def test_the_search_says_where_only_a_constant_would_do():
    graph, labels = make_biased_graph(3000, base_rate_gap=0.9, label_signal=2, random_state=0)
    model = FairGNNClassifierCV(candidates=[GraphLinearClassifier()], random_state=0)
    with pytest.warns(GapNotMetWarning, match="closest"):
        model.fit(graph, labels)
    assert (model.verdict_, model.gap_met_) == ("missed", False)
    assert points(model, graph, labels)["balanced_accuracy"] > 58


def test_without_inference_the_penalty_closes_the_gap():
    model = FairGNNClassifierCV(
        constraint="delta_sp", infer_groups=False, encoders=["sage"], lams=[4], random_state=0
    )
    scores = points(model.fit(*TRAIN, validation=VALIDATION), *TEST)
    assert (model.group_model_, "proxy" in model.description_) == (None, False)
    assert model.mixture_[1] > 0.1
    assert -scores["neg_delta_sp"] < 5
    assert scores["accuracy"] > 76


def test_a_column_that_copies_s_is_not_used_to_infer_it():
    graph, labels = make_biased_graph(3000, include_s=True, random_state=0)
    X = np.column_stack([graph.X, np.where(np.arange(3000) % 200, graph.s, 1 - graph.s)])
    blind = make_pipeline(
        ColumnTransformer([("", "passthrough", [0, 1, 2, 3])]), LogisticRegression()
    )
    model = FairGNNClassifierCV(constraint="delta_sp", candidates=[blind], random_state=0)
    model.fit(Graph(X, graph.A, graph.s), labels)
    flipped = np.column_stack([X[:, :-2], 1 - X[:, -2:]])
    assert "proxy" in model.description_
    assert_array_equal(*(model.predict_proba(Graph(each, graph.A)) for each in (X, flipped)))


def test_groups_that_were_drawn_from_the_same_seed_do_not_become_the_folds():
    shape = {"n_classes": 3, "n_groups": 3, "n_features": 12}
    model = FairGNNClassifierCV(
        constraint="delta_sp", candidates=[GraphLinearClassifier()], random_state=0
    ).fit(*make_biased_graph(6000, **shape, random_state=0))
    assert -points(model, *make_biased_graph(20_000, **shape, random_state=1))["neg_delta_sp"] < 10


def hiding_the_test_groups(data):
    graph = data.graph.derive(lambda whole: whole.with_groups_of(data.graph.nodes[data.train]))
    others = np.append(data.val, data.test)
    return (graph[data.train], data.target[data.train]), (data.graph[others], data.target[others])


def test_income(benchmark_graph):
    training, test = hiding_the_test_groups(benchmark_graph("income"))
    model = FairGNNClassifierCV(constraint="delta_sp", encoders=["mlp"], random_state=0)
    scores = points(model.fit(*training), *test)
    assert scores["accuracy"] > 86.3  # 87 in the mean of seeds, with a standard error of 0.4
    assert -scores["neg_delta_sp"] < 4
    with pytest.warns(CostlyBoundWarning, match="with no bound, .*delta_sp alone.*both gaps"):
        assert not model.with_rule(*training, constraint="both", max_gap=0.03).gap_met_


def test_credit_at_a_chosen_selection_rate(benchmark_graph):
    credit = benchmark_graph("credit")
    graph, labels = credit.graph, credit.target
    model = FairGNNClassifierCV(
        selection_rate=0.5, candidates=[GraphTreesClassifier(hops=0)], random_state=0
    )
    model.fit(graph[::2], labels[::2])
    assert model.predict(graph[1::2]).mean() == pytest.approx(0.5, abs=0.015)
    assert -points(model, graph[1::2], labels[1::2])["neg_delta_sp"] < 4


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
    # A tree's coarse scores leave few rules that close both gaps.
    assert everywhere["accuracy"] > (
        62 if constraint == "both" and hasattr(inner, "max_depth") else 68
    )
    given = G if hasattr(inner, "steps") else pd.DataFrame(G.X, columns=G.feature_names)
    assert_array_equal(model.predict_proba(G), model.estimator_.predict_proba(given))


@pytest.mark.parametrize("constraint", ["delta_sp", "delta_eo", "both"])
def test_no_pair_of_thresholds_is_much_better_at_the_same_gaps(constraint):
    graph, labels = make_biased_graph(40_000, random_state=0)
    inner = FrozenEstimator(GraphLinearClassifier().fit(graph[:4000], labels[:4000]))
    graph, labels = graph[4000:], labels[4000:]
    model = FairThresholdClassifier(inner, max_gap=0.05, constraint=constraint).fit(graph, labels)
    chosen, cuts = points(model, graph, labels), np.linspace(0, 1, 201)[:, None]
    right, selected, found = np.zeros((3, 2, len(cuts)))
    for group in (0, 1):
        decisions = model.predict_proba(graph)[graph.s == group, 1] > cuts
        truth = labels[graph.s == group] == 1
        right[group], selected[group] = (decisions == truth).sum(axis=1), decisions.mean(axis=1)
        found[group] = decisions[:, truth].mean(axis=1)
    fits = np.ones((len(cuts), len(cuts)), dtype=bool)
    for name in model.gaps_.index:
        rates = selected if name == "delta_sp" else found
        fits &= 100 * np.abs(np.subtract.outer(*rates)) <= -chosen[f"neg_{name}"]
    assert 100 * np.add.outer(*right)[fits].max() / len(labels) < chosen["accuracy"] + 0.5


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


def test_thresholds_take_more_than_two_classes():
    shape = {"n_classes": 3, "n_groups": 3, "n_features": 12}
    model = FairThresholdClassifier(GraphLinearClassifier(), constraint="delta_sp")
    model.fit(*make_biased_graph(12_000, **shape, random_state=0))
    new = make_biased_graph(30_000, **shape, random_state=1)
    plain, fair = points(model.estimator_, *new), points(model, *new)
    assert fair["neg_delta_sp"] > plain["neg_delta_sp"] / 3
    assert fair["accuracy"] > plain["accuracy"] - 5


def test_twenty_small_groups_stay_near_the_common_threshold():
    new, widening = make_biased_graph(60_000, n_groups=20, random_state=99), []
    for seed in range(4):
        model = FairThresholdClassifier(GraphLinearClassifier(hops=0), constraint="delta_eo")
        model.fit(*make_biased_graph(4000, n_groups=20, random_state=seed))
        gaps = [-points(each, *new)["neg_delta_eo"] for each in (model, model.estimator_)]
        widening.append(gaps[0] / gaps[1])
    assert np.mean(widening) < 1.5
