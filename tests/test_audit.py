from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics as fairlearn
from scipy.stats import binomtest
from scipy.stats.contingency import relative_risk

from skfairgraph import FairGNNClassifier, Graph, GraphLinearClassifier
from skfairgraph.datasets import make_biased_graph
from skfairgraph.metrics import (
    Audit,
    audit,
    delta_eo,
    delta_odds,
    delta_sp,
    fairness_scores,
    selection_ratio,
)
from skfairgraph.metrics._intervals import Intervals
from skfairgraph.metrics._outcomes import Outcomes
from skfairgraph.metrics._ties import Ties


@pytest.mark.parametrize(
    ("rates", "sizes"),
    [
        ([0.5, 0.5], [100, 100]),
        ([0.9, 0.9], [25, 400]),
        ([0.3, 0.33], [150, 60]),
        ([0.2, 0.6], [40, 40]),
        ([0.5, 0.5, 0.5, 0.5], [50, 80, 200, 30]),
        ([0.3, 0.3, 0.5], [100, 100, 100]),
    ],
)
def test_the_intervals_cover_the_true_gap(rates, sizes):
    rng, groups = np.random.default_rng(0), np.repeat(range(len(sizes)), sizes)
    nodes = Outcomes.of_predictions(groups % 2, groups % 2, groups, 1, binary=True)
    draws = rng.random((1000, len(groups))) < np.array(rates)[groups]
    samples = (replace(nodes, true=0 * groups + 1, predicted=1 * each) for each in draws)
    rows = np.arange(len(groups))
    low, high = np.transpose(
        [Intervals(each, Ties(), rows, 0.95).of_gap("delta_eo") for each in samples]
    )
    assert np.mean((low <= np.ptp(rates)) & (np.ptp(rates) <= high)) >= 0.935
    assert np.mean(high - low) < 0.45


def test_newcombes_worked_example():
    predicted = np.repeat([1, 0, 1, 0], [56, 14, 48, 32])
    result = Audit.from_predictions(predicted, predicted, sensitive_features=[0] * 70 + [1] * 80)
    expected = [0.2, 0.0524, 0.3339]
    assert result.gaps.loc["delta_sp", :"high"].tolist() == pytest.approx(expected, abs=1e-4)
    ends = result.by_group.loc[0, ["selection_rate_low", "selection_rate_high"]].tolist()
    assert ends == pytest.approx(binomtest(56, 70).proportion_ci(method="wilson"))


def test_chance_is_the_mean_gap_of_shuffled_groups():
    rng = np.random.default_rng(0)
    (y, predicted), s = rng.integers(2, size=(2, 200)), np.arange(200) < 50
    gaps = Audit.from_predictions(y, predicted, sensitive_features=s).gaps
    for gap in (delta_sp, delta_eo):
        shuffled = [gap(y, predicted, sensitive_features=rng.permutation(s)) for _ in range(500)]
        assert gaps.chance[gap.__name__] == pytest.approx(np.mean(shuffled), rel=0.12)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_an_audit_of_a_model(n_classes):
    G, y = make_biased_graph(600, n_classes=n_classes, random_state=0)
    model = FairGNNClassifier(max_epochs=10, random_state=0).fit(G[:300], y[:300])
    result, scores = audit(model, G[300:], y[300:]), fairness_scores(model, G[300:], y[300:])
    assert result.gaps.columns.tolist() == ["value", "low", "high", "chance"]
    assert (-result.gaps.value[:2]).tolist() == [scores["neg_delta_sp"], scores["neg_delta_eo"]]
    assert result.accuracy == scores["accuracy"]
    assert result.majority_accuracy == np.bincount(y[300:]).max() / 300
    assert (result.pos_label, len(result.by_group)) == ((1, 2) if n_classes == 2 else (None, 6))
    assert "in-sample" in str(result)
    assert not audit(model.set_params(lam=0).fit(G[:300], y[:300]), G[300:], y[300:]).notes


def test_a_constant_is_called_one_and_names_stay_text():
    groups = ["<script>", "<script>", "b", "b"]
    result = Audit.from_predictions(
        list("xyxy"), list("xxxx"), sensitive_features=groups, pos_label="x"
    )
    assert "same prediction" in result.notes[0]
    assert "&lt;script&gt;" in result._repr_html_()
    assert "<script>" not in result._repr_html_()


def test_a_groups_name_cannot_control_the_terminal():
    names = ["\x1b[2Ja\n", "\x9b\u202eé"] * 2
    text = str(Audit.from_predictions([1, 1, 0, 0], [1, 0, 1, 0], sensitive_features=names))
    assert text.replace("\n", "").isprintable()
    assert "\\x1b[2Ja\\n" in text
    assert "é" in text


def sample(n_nodes=600, n_classes=2, n_groups=3):
    rng = np.random.default_rng(0)
    y, s = rng.integers(n_classes, size=n_nodes), rng.integers(n_groups, size=n_nodes)
    scores = rng.dirichlet([1] * n_classes, n_nodes) + 0.3 * np.eye(n_classes)[y]
    scores[:, 1] += 0.1 * s
    scores /= scores.sum(axis=1, keepdims=True)
    return y, scores.argmax(axis=1), s, scores, rng.lognormal(size=n_nodes)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_ratios_and_gaps_equal_fairlearns(is_weighted):
    y, predicted, s, _, weights = sample()
    given = {"sensitive_features": s, "sample_weight": weights if is_weighted else None}
    result = Audit.from_predictions(y, predicted, **given)
    table = pd.concat([result.gaps, result.ratios])
    for ours, theirs in [
        (delta_sp, fairlearn.demographic_parity_difference),
        (delta_eo, fairlearn.true_positive_rate_difference),
        (delta_odds, fairlearn.equalized_odds_difference),
        (selection_ratio, fairlearn.demographic_parity_ratio),
    ]:
        expected = theirs(y, predicted, **given)
        assert ours(y, predicted, **given) == pytest.approx(expected)
        assert table.value[ours.__name__] == pytest.approx(expected)
    assert ((table.low <= table.value) & (table.value <= table.high)).all()
    assert result.by_group.n.sum() == 600


def test_the_ratio_stands_beside_a_gap_that_looks_small():
    predicted, s = np.repeat([1, 0, 1, 0], [10, 990, 29, 971]), np.arange(2000) // 1000
    result = Audit.from_predictions(predicted, predicted, sensitive_features=s)
    value, low, high = result.ratios.loc["selection_ratio"]
    assert value == pytest.approx(10 / 29)
    expected = relative_risk(10, 1000, 29, 1000).confidence_interval()
    assert (low, high) == pytest.approx((expected.low, expected.high), abs=0.01)
    assert "0.345" in str(result)


def test_the_ratio_where_few_or_none_are_selected():
    s, y = list("aabb"), [0, 1, 0, 1]
    assert np.isnan(selection_ratio(y, [0] * 4, sensitive_features=s))
    assert selection_ratio(y, [0, 0, 0, 1], sensitive_features=s) == 0
    assert selection_ratio(y, [0, 0, 0, 1], sensitive_features=s, pos_label=0) == 0.5
    ratios = Audit.from_predictions(y, [0, 0, 0, 1], sensitive_features=s).ratios
    assert ratios.iloc[0].tolist() == pytest.approx([0, 0, 1], abs=1e-6)


def test_weighted_intervals_cover_and_do_not_depend_on_the_unit():
    rng, covered = np.random.default_rng(0), []
    for _ in range(150):
        y, predicted, s = rng.integers(2, size=(3, 500))
        given = {
            "sensitive_features": s,
            "sample_weight": rng.lognormal(size=500) * (1 + predicted),
        }
        gaps = Audit.from_predictions(y, predicted, **given).gaps
        covered.append(gaps.low.iloc[0] == 0)
    assert np.mean(covered) > 0.9
    given["sample_weight"] *= 1000
    pd.testing.assert_frame_equal(Audit.from_predictions(y, predicted, **given).gaps, gaps)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_chance_agrees_with_real_shuffles_of_three_classes(is_weighted):
    y, predicted, s, _, weights = sample(300, n_classes=3, n_groups=2)
    rng, weights = np.random.default_rng(1), weights if is_weighted else None
    gaps = Audit.from_predictions(y, predicted, sensitive_features=s, sample_weight=weights).gaps
    for gap in (delta_sp, delta_eo, delta_odds):
        shuffled = [
            gap(y, predicted, sensitive_features=rng.permutation(s), sample_weight=weights)
            for _ in range(1500)
        ]
        assert gaps.chance[gap.__name__] == pytest.approx(np.mean(shuffled), rel=0.04)


def test_calibration_is_that_of_pandas():
    y, predicted, s, scores, _ = sample()
    table = pd.DataFrame({"group": s, "predicted": scores[:, 1], "actual": y})
    bands = pd.qcut(table.predicted, 10, labels=False).rename("band") + 1
    expected = table.groupby(["group", bands]).mean()
    for y_score in (scores, scores[:, 1]):
        result = Audit.from_predictions(y, predicted, sensitive_features=s, y_score=y_score)
        pd.testing.assert_frame_equal(result.calibration[["predicted", "actual"]], expected)
    assert Audit.from_predictions(y, predicted, sensitive_features=s).calibration is None


@pytest.mark.parametrize("decimals", [1, 9])
def test_each_cut_off_has_the_gaps_of_its_own_decisions(decimals):
    y, predicted, s, scores, weights = sample()
    given, scores = (
        {"sensitive_features": s, "sample_weight": weights},
        scores[:, 1].round(decimals),
    )
    table = Audit.from_predictions(y, predicted, y_score=scores, **given).by_cutoff
    assert table.index.is_monotonic_increasing
    assert len(table) > (5 if decimals == 1 else 90)
    for rate, row in table[::4].iterrows():
        selected = 1 * (scores >= row.cutoff)
        assert rate == pytest.approx(np.average(selected, weights=weights))
        assert row.accuracy == pytest.approx(np.average(selected == y, weights=weights))
        for metric in (delta_sp, delta_eo, delta_odds, selection_ratio):
            assert row[metric.__name__] == pytest.approx(metric(y, selected, **given))


def test_scores_of_several_classes_are_taken_each_against_the_rest():
    y, predicted, s, scores, _ = sample(n_classes=3)
    names = np.array(["c", "a", "b"])
    given = {"sensitive_features": s, "y_score": scores[:, [1, 2, 0]]}
    result = Audit.from_predictions(names[y], names[predicted], **given)
    alone = Audit.from_predictions(
        y == 0, predicted == 0, sensitive_features=s, y_score=scores[:, 0]
    )
    pd.testing.assert_frame_equal(result.by_cutoff.loc["c"], alone.by_cutoff)
    pd.testing.assert_frame_equal(result.calibration.loc["c"], alone.calibration)
    with pytest.raises(ValueError, match="a column for each of the classes"):
        Audit.from_predictions(y, predicted, sensitive_features=s, y_score=scores[:, 0])


def test_each_attribute_alone_keeps_nodes_that_lack_the_other():
    G, y = make_biased_graph(600, random_state=0)
    s = pd.DataFrame({"sex": G.s, "age": np.resize(["old", "young", None], 600)})
    model, X = GraphLinearClassifier().fit(G, y), pd.DataFrame(G.X, columns=G.feature_names)
    result = audit(model, Graph(X, G.A, s)[300:], y[300:])
    assert (list(result.by_attribute), result.by_group.n.sum()) == (["sex", "age"], 200)
    alone = audit(model, G[300:], y[300:])
    pd.testing.assert_frame_equal(result.by_attribute["sex"].gaps, alone.gaps)
    assert "age alone" in str(result)
    assert alone.by_attribute == {}


def test_predictions_that_are_spelled_otherwise_are_refused():
    with pytest.raises(ValueError, match="none of the labels"):
        Audit.from_predictions(list("abab"), list("AABB"), sensitive_features=[0, 1, 0, 1])


def test_score_columns_are_matched_by_name_and_the_positive_class_can_be_named():
    y, predicted, s, scores, _ = sample()
    names, given = np.array(["good", "bad"]), {"sensitive_features": s, "pos_label": "good"}
    frame = pd.DataFrame(scores, columns=names)
    named, single = (
        Audit.from_predictions(names[y], names[predicted], y_score=each, **given)
        for each in (frame, frame["good"])
    )
    pd.testing.assert_frame_equal(named.calibration, single.calibration)
    G = Graph(scores, None, s)
    model = GraphLinearClassifier().fit(G, names[y])
    expected = selection_ratio(names[y], model.predict(G), sensitive_features=s, pos_label="bad")
    assert audit(model, G, names[y], pos_label="bad").ratios.value.item() == expected
    with pytest.raises(ValueError, match="graph must be a Graph"):
        Audit.from_predictions(y, predicted, sensitive_features=s, graph=G.A)


def test_a_group_that_is_all_selected_has_no_interval_of_rounding_noise():
    lows = [
        Audit.from_predictions(
            np.arange(size + 1000) % 2,
            np.append(np.ones(size, int), np.arange(1000) % 2),
            sensitive_features=np.arange(size + 1000) >= size,
            groups=np.arange(size + 1000) // 40,
        ).by_group.selection_rate_low.iloc[0]
        for size in range(64, 75)
    ]
    assert min(lows) > 0.94
