"""What the two self-tuning models share: the rule, and a verdict that is held to the truth."""

import numpy as np
import pandas as pd
import pytest
from helpers import points
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit
from sklearn.tree import DecisionTreeClassifier

from skfairgraph import (
    FairGNNClassifierCV,
    FairThresholdClassifier,
    Graph,
    GraphLinearClassifier,
    GraphTreesClassifier,
    load_model,
    save_model,
)
from skfairgraph._rules.score_scale import to_probabilities, to_scores
from skfairgraph.datasets import make_biased_graph
from skfairgraph.exceptions import (
    ConstantPredictionWarning,
    OtherPopulationWarning,
    SelectionRateWarning,
)
from skfairgraph.metrics import delta_odds

pytestmark = pytest.mark.filterwarnings("ignore::skfairgraph.exceptions.CostlyBoundWarning")

G, y = make_biased_graph(8000, random_state=0)
FRESH = make_biased_graph(100_000, random_state=999)
SEARCH = FairGNNClassifierCV(candidates=[GraphLinearClassifier()], random_state=0)
THRESHOLDS = FairThresholdClassifier(GraphLinearClassifier())
either = pytest.mark.parametrize("model", [SEARCH, THRESHOLDS], ids=["search", "thresholds"])


def fitted(model, graph=G, labels=y, **parameters):
    return clone(model).set_params(**parameters).fit(graph, labels)


def true_gaps(model, fresh=FRESH):
    scores = points(model, *fresh)
    return np.array([-scores[f"neg_{name}"] / 100 for name in model.gaps_.index])


@pytest.mark.parametrize(
    ("model", "n_seeds"), [(SEARCH, 6), (THRESHOLDS, 20)], ids=["search", "thresholds"]
)
def test_met_is_true_of_a_fresh_graph(model, n_seeds):
    n_met, n_false, errors = 0, 0, []
    for seed in range(n_seeds):
        data = make_biased_graph(8000, random_state=seed + 1)
        plain = fitted(model, *data, max_gap=1)
        for constraint, max_gap in [("delta_sp", 0.15), ("delta_eo", 0.1), ("both", 0.16)]:
            bounded = plain.with_rule(*data, constraint=constraint, max_gap=max_gap)
            gaps = true_gaps(bounded)
            n_met += bounded.gap_met_
            n_false += bounded.gap_met_ and gaps.max() > max_gap
            errors += [*(bounded.gaps_.value - gaps)]
    assert n_met > 2 * n_seeds
    assert n_false <= n_met / 20
    assert abs(np.mean(errors)) < 0.01


def table(n_rows, seed, *, is_discrete=False):
    """Rows without links, in which a fifth are of a group that one column gives away in part."""
    rng = np.random.default_rng(seed)
    s = rng.random(n_rows) < 0.2
    X = rng.normal(size=(n_rows, 4)) + np.outer(s, [-0.8, 1.5, 0, 0])
    X = np.sign(X) if is_discrete else X
    return Graph(X, None, s), X @ [1.8, 0, 1, 0.3] + rng.logistic(size=n_rows) > 0


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("candidate", "is_discrete"),
    [
        (GraphTreesClassifier(hops=0, max_iter=30), True),
        (DecisionTreeClassifier(min_samples_leaf=10), False),
    ],
    ids=["cells of equal rows", "folds that disagree"],
)
def test_the_verdict_is_about_the_model_that_predicts(candidate, is_discrete):
    fresh = table(60_000, 99, is_discrete=is_discrete)
    for seed in range(4):
        data = table(12_000, seed, is_discrete=is_discrete)
        model = fitted(
            SEARCH,
            *data,
            candidates=[candidate],
            constraint="delta_sp",
            max_gap=0.1,
            random_state=seed,
        )
        lender = model.with_rule(*data, selection_rate=0.7, max_gap=0.05)
        assert all(true_gaps(each, fresh)[0] < each.gaps_.high.item() for each in (model, lender))
        assert is_discrete or lender.predict(fresh[0]).mean() == pytest.approx(0.7, abs=0.03)


@pytest.mark.parametrize(
    "model",
    [SEARCH, FairThresholdClassifier(RandomForestClassifier(10, random_state=0))],
    ids=["search", "thresholds"],
)
def test_several_rows_of_one_person_count_once(model):
    people, labels = table(1500, 0)
    rows, goal = np.arange(1500).repeat(8), {"constraint": "delta_sp", "max_gap": 0.05}
    once = fitted(model, people, labels, **goal)
    repeated = clone(once).fit(
        Graph(people.X[rows], None, people.s[rows]), labels[rows], groups=rows
    )
    assert repeated.gaps_.high.item() == pytest.approx(once.gaps_.high.item(), rel=0.4)
    assert true_gaps(repeated, table(60_000, 99))[0] < repeated.gaps_.high.item()


def test_nodes_that_the_verdict_does_not_cover_are_pointed_out():
    X, A, s = G
    search, thresholds = (
        fitted(each, Graph(X, A, s), constraint="delta_sp") for each in (SEARCH, THRESHOLDS)
    )
    with pytest.warns(OtherPopulationWarning, match="100% of this graph's nodes have no links"):
        search.predict(Graph(X))
    with pytest.warns(OtherPopulationWarning, match="50% of these nodes have no known group"):
        thresholds.predict(Graph(X, A, np.where(np.arange(len(s)) % 2, s, np.nan)))


def test_thresholds_decide_for_one_person():
    graph, labels = table(1000, 0)
    model = fitted(THRESHOLDS, graph, labels, constraint="delta_sp")
    alone = Graph(graph.X[:1], None, pd.Categorical(graph.s)[:1])
    assert model.predict(alone) == model.predict(graph[:1])


def test_training_nodes_count_for_parity_unless_they_are_memorised():
    linear, forest = (
        FairThresholdClassifier(each, constraint="delta_sp").fit(*table(6000, 0)).gaps_.high.item()
        for each in (LogisticRegression(), RandomForestClassifier(10, random_state=0))
    )
    assert linear < 0.75 * forest


def test_many_labels_prove_five_points():
    model = fitted(THRESHOLDS, *make_biased_graph(50_000, random_state=1), max_gap=0.05)
    assert (model.verdict_, model.labels_needed_) == ("met", None)
    assert true_gaps(model).max() <= 0.05


@either
def test_few_labels_prove_nothing_and_the_labels_that_it_asks_for_do(model):
    small = fitted(
        model, *make_biased_graph(2000, random_state=0), max_gap=0.05, constraint="delta_eo"
    )
    assert (small.verdict_, small.gap_met_) == ("unproven", False)
    assert 5000 < small.labels_needed_ < 80_000
    assert fitted(small, *make_biased_graph(small.labels_needed_ * 5 // 4, random_state=1)).gap_met_


@pytest.mark.parametrize("constraint", ["delta_sp", "delta_eo"])
@pytest.mark.parametrize("seed", range(5))
def test_a_tighter_bound_is_never_wider(constraint, seed):
    graph, labels = make_biased_graph(600, random_state=seed)
    training, validation = (graph[:300], labels[:300]), (graph[300:], labels[300:])
    model = FairThresholdClassifier(LogisticRegression(), constraint=constraint)
    bounds, gaps = [0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.4], []
    for bound in bounds:
        model.set_params(max_gap=bound).fit(*training, validation=validation)
        gaps.append(-points(model, *validation)[f"neg_{constraint}"] / 100)
    assert gaps == sorted(gaps)
    assert all(gap <= bound + 0.01 for gap, bound in zip(gaps, bounds, strict=True))


@either
def test_one_person_in_a_third_group_loosens_nothing(model):
    s = np.where(np.arange(len(y)) == 5, "c", np.array(["a", "b"])[G.s])
    model = fitted(model, Graph(G.X, G.A, s), constraint="delta_sp", max_gap=0.3)
    assert (model.verdict_, model.small_groups_) == ("unproven", ["c"])
    decisions = model.with_rule(Graph(G.X, G.A, s), y, max_gap=0.02).predict(Graph(G.X, G.A, s))
    assert abs(decisions[s == "a"].mean() - decisions[s == "b"].mean()) < 0.04


@either
def test_a_selection_rate_keeps_the_bound(model):
    for rate in (0.1, 0.7):
        bounded = fitted(model, selection_rate=rate, constraint="delta_sp")
        assert bounded.predict(FRESH[0]).mean() == pytest.approx(rate, abs=0.025)
        assert true_gaps(bounded)[0] < 0.05


@either
def test_a_least_ratio(model):
    def ratio(model):
        decisions = model.predict(FRESH[0])
        return np.divide(*sorted(decisions[FRESH[0].s == group].mean() for group in (0, 1)))

    plain = fitted(model, max_gap=1, selection_rate=0.3)
    bounded = plain.with_rule(G, y, min_ratio=0.6)
    value, low, high = bounded.gaps_.loc["selection_ratio"]
    assert (plain.verdict_, len(plain.gaps_), bounded.verdict_) == ("met", 0, "met")
    assert ratio(plain) < 0.6 <= low < ratio(bounded) < high
    assert low < value < high


@either
@pytest.mark.parametrize("pos_label", [0, 1])
def test_costs_are_minimised(model, pos_label):
    def cost(decisions):
        is_positive, is_selected = FRESH[1] == pos_label, decisions == pos_label
        return np.mean(1 * (is_selected & ~is_positive) + 5 * (is_positive & ~is_selected))

    model = fitted(model, max_gap=1, costs=(1, 5), pos_label=pos_label)
    scores = model.estimator_.predict_proba(FRESH[0])[:, pos_label]
    best = min(
        cost(np.where(scores > cut, pos_label, 1 - pos_label)) for cut in np.linspace(0, 1, 41)
    )
    assert cost(model.predict(FRESH[0])) < 1.02 * best


@either
def test_f1_balanced_accuracy_and_equal_odds(model):
    rare = np.where(np.random.default_rng(1).random(len(y)) < 0.3, y, 0)
    plain = fitted(model, G, rare, max_gap=1)
    f1, balanced = (plain.with_rule(G, rare, scoring=each) for each in ("f1", "balanced_accuracy"))
    assert f1_score(rare, f1.predict(G)) > f1_score(rare, plain.predict(G)) + 0.2
    assert points(balanced, G, rare)["balanced_accuracy"] > 68
    odds = fitted(model, constraint="delta_odds")
    assert delta_odds(FRESH[1], odds.predict(FRESH[0]), sensitive_features=FRESH[0].s) < 0.06


@either
def test_with_rule_equals_a_new_fit_and_leaves_the_model(model, tmp_path):
    first, new = fitted(model), {"constraint": "delta_eo", "max_gap": 0.05, "costs": (2, 1)}
    before, expected = first.predict(G), fitted(model, **new)
    save_model(tmp_path / "model.skops", first)
    for each in (first, load_model(tmp_path).model):
        changed = each.with_rule(G, y, **new)
        assert_array_equal(changed.predict(G), expected.predict(G))
        assert changed.gaps_.equals(expected.gaps_)
        assert_array_equal(each.predict(G), before)


@pytest.mark.parametrize(
    "model",
    [
        FairGNNClassifierCV(candidates=[RandomForestClassifier(10)], random_state=0),
        FairThresholdClassifier(RandomForestClassifier(10, random_state=0)),
    ],
    ids=["search", "thresholds"],
)
def test_with_rule_never_scores_nodes_that_were_trained_on(model):
    model = fitted(model, G[:3000], y[:3000], max_gap=1)
    for nodes in (slice(3000), slice(3000, 6000)):
        assert model.with_rule(G[nodes], y[nodes]).frontier_.accuracy[0] < 0.8
    assert model.with_rule(*make_biased_graph(random_state=5)).frontier_.accuracy[0] < 0.8
    for nodes in (slice(None), slice(1000)):
        with pytest.raises(ValueError, match="trained on"):
            model.with_rule(G[nodes], y[nodes])
    with pytest.raises(ValueError, match="To change pos_label, fit again"):
        model.with_rule(G[:3000], y[:3000], pos_label=0)


def test_thresholds_that_were_set_on_the_training_nodes_prove_nothing():
    assert fitted(THRESHOLDS, max_gap=0.5, validation_fraction=0).verdict_ == "unproven"


@either
def test_a_constant_is_not_called_fair(model):
    with pytest.warns(ConstantPredictionWarning):
        model = fitted(model, G, np.random.default_rng(1).random(len(y)) < 0.05, max_gap=0.5)
    assert not model.gap_met_


def test_ties_that_defeat_a_selection_rate_are_pointed_out():
    with pytest.warns(SelectionRateWarning, match="share one score"):
        FairThresholdClassifier(
            DecisionTreeClassifier(max_depth=1), max_gap=1, selection_rate=0.37
        ).fit(G, y)


@either
def test_what_needs_a_positive_class_says_so(model):
    for parameters in ({"selection_rate": 0.5}, {"costs": (1, 2)}):
        with pytest.raises(ValueError, match="y has 3"):
            fitted(model, G, np.arange(len(y)) % 3, **parameters)


@pytest.mark.parametrize("cv", [KFold(3), ShuffleSplit(2, random_state=0), GroupKFold(2)], ids=repr)
def test_the_search_takes_a_splitter(cv):
    groups = {"groups": np.arange(2000) // 10} if isinstance(cv, GroupKFold) else {}
    labels = np.where(np.arange(2000) % 7, y[:2000], np.nan)
    model = clone(SEARCH).set_params(cv=cv, constraint="delta_sp").fit(G[:2000], labels, **groups)
    assert len(model.estimators_) == cv.get_n_splits()
    assert model.with_rule(G[:2000], labels, **groups).gaps_.equals(model.gaps_)
    assert true_gaps(model)[0] < 0.08


def test_the_rules_scale_leads_back_to_probabilities_in_the_same_order():
    rng = np.random.default_rng(0)
    probabilities = rng.dirichlet([0.1] * 4, 2000)
    assert_allclose(to_probabilities(to_scores(probabilities)), probabilities, atol=1e-9)
    shifted = to_scores(probabilities) + rng.normal(0, 5, (4, 2000))
    assert_array_equal(to_probabilities(shifted).argmax(axis=1), shifted.argmax(axis=0))
