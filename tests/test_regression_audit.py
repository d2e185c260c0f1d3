"""The gaps and the audit of numeric predictions, in Python and on the command line."""

import json
import pickle
from contextlib import chdir
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import MetricFrame, mean_prediction
from numpy.testing import assert_allclose
from scipy import sparse, stats
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score, root_mean_squared_error
from sklearn.pipeline import make_pipeline

from skfairgraph import Graph, NodeFeatures
from skfairgraph._cli import main
from skfairgraph.datasets import make_biased_graph, read_graph
from skfairgraph.exceptions import TableWarning, UndefinedRateWarning
from skfairgraph.metrics import (
    RegressionAudit,
    audit,
    delta_ks,
    delta_mean,
    fairness_scores,
    neg_delta_ks_scorer,
    neg_delta_sp_scorer,
    tradeoff_scorer,
)

rng = np.random.default_rng(0)
S, WEIGHTS = rng.integers(3, size=300), rng.integers(4, size=300)
TRUE = rng.normal(size=300) + S
PREDICTED = (TRUE + rng.normal(size=300)).round(1)  # with ties


def test_the_gaps_are_fairlearns_and_scipys():
    frame = MetricFrame(
        metrics=mean_prediction, y_true=TRUE, y_pred=PREDICTED, sensitive_features=S
    )
    assert delta_mean(TRUE, PREDICTED, sensitive_features=S) == pytest.approx(frame.difference())
    pairs = combinations([PREDICTED[group == S] for group in range(3)], 2)
    expected = max(stats.ks_2samp(*pair).statistic for pair in pairs)
    assert delta_ks(TRUE, PREDICTED, sensitive_features=S) == pytest.approx(expected)


@pytest.mark.parametrize("gap", [delta_mean, delta_ks])
def test_weights_are_repeats_and_unknown_groups_are_left_out(gap):
    expected = gap(None, PREDICTED.repeat(WEIGHTS), sensitive_features=S.repeat(WEIGHTS))
    weighted = gap(None, PREDICTED, sensitive_features=S, sample_weight=WEIGHTS)
    assert weighted == pytest.approx(expected)
    assert gap(None, [0, 1, 99], sensitive_features=["a", "b", None]) == 1
    with pytest.warns(UndefinedRateWarning):
        assert np.isnan(gap(None, [1, 2], sensitive_features=["a", "a"]))
    with pytest.raises(ValueError, match="missing at position 1"):
        gap(None, [1, np.nan], sensitive_features=["a", "b"])


def test_an_audit_and_the_scorers_agree_with_scikit_learn():
    G, y = Graph(PREDICTED[:, None], s=S), np.where(np.arange(300) < 200, TRUE, np.nan)
    model = make_pipeline(NodeFeatures(), LinearRegression()).fit(G, TRUE)
    result, scores, predicted = audit(model, G, y), fairness_scores(model, G, y), model.predict(G)
    assert result.r2 == scores["r2"] == pytest.approx(r2_score(y[:200], predicted[:200]))
    assert result.rmse == pytest.approx(root_mean_squared_error(y[:200], predicted[:200]))
    assert_allclose(result.by_group["mean_error"], pd.Series(predicted - y).groupby(S).mean())
    assert result.gaps.loc["delta_ks", "value"] == -neg_delta_ks_scorer(model, G, y)
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)
    for scorer in (neg_delta_sp_scorer, tradeoff_scorer):
        with pytest.raises(ValueError, match="neg_delta_mean_scorer"):
            scorer(model, G, y)


def test_the_interval_of_a_symmetric_sample_is_students():
    values = np.array([1.0, 2, 4, 6, 7, 0, 10, 20])
    result = RegressionAudit.from_predictions(values, values, sensitive_features=list("aaaaabbb"))
    ends = result.by_group.loc["a", ["mean_prediction_low", "mean_prediction_high"]]
    assert_allclose(ends, stats.ttest_1samp(values[:5], 0).confidence_interval())


def test_a_constant_differs_by_no_more_than_chance():
    result = RegressionAudit.from_predictions(TRUE, np.full(300, 0.1), sensitive_features=S)
    assert result.gaps.loc[["delta_mean", "delta_ks"], "low"].tolist() == [0, 0]
    assert "same prediction" in result.notes[0]


def test_intervals_hold_where_linked_nodes_are_alike():
    rng, teams = np.random.default_rng(0), np.arange(400) // 10
    G = Graph(rng.normal(size=(400, 1)), teams[:, None] == teams, teams % 2)
    alarms = {"links": [], "none": []}
    for _ in range(40):
        values = np.exp(0.5 * (rng.normal(size=40)[teams] + rng.normal(size=400)))
        for name, graph in [("links", G), ("none", None)]:
            result = RegressionAudit.from_predictions(
                np.exp(rng.normal(size=400)), values, sensitive_features=G.s, graph=graph
            )
            alarms[name].append(result.gaps["low"] > 0)
    assert np.mean(alarms["links"], axis=0).max() <= 0.1
    assert np.mean(alarms["none"], axis=0)[0] > 0.25


def test_a_report_of_odd_groups_keeps_text_as_text(tmp_path):
    groups = pd.DataFrame({"a": ["<script>", *np.where(S[1:], "x", "y")], "b": S % 2})
    result = RegressionAudit.from_predictions(TRUE, PREDICTED, sensitive_features=groups)
    assert result.gaps.loc["delta_mean", "high"] == np.inf  # one node bounds no mean
    assert result.gaps.loc["delta_mean", "low"] > 0
    result.to_html(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "<script>" not in page + result._repr_html_()
    assert "treated differently" in page
    assert "Gap in means by b alone" in page


def table_with(labels):
    rows = np.arange(len(labels))
    return pd.DataFrame({"x": rows % 7, "sex": rows % 2, "pay": labels})


def test_a_numeric_label_is_read_as_people_type_it():
    cells = [f"€ {each}.200,50" for each in range(1, 31)] + ["", "withheld"]
    data = read_graph(table_with(cells), label="pay", sensitive="sex", unlabelled="withheld")
    assert data.target.tolist() == [1000 * each + 200.5 for each in range(1, 31)]
    later = read_graph(table_with(["3", "4"]), encoder=data.encoder)
    assert (later.target.tolist(), later.encoder.task) == ([3.0, 4.0], "regression")


def test_doubtful_numeric_labels():
    ages = table_with(np.arange(200) % 40)
    with pytest.warns(TableWarning, match="40 classes.*task='regression'"):
        assert read_graph(ages, label="pay").target.dtype.kind == "i"
    assert read_graph(ages, label="pay", task="regression").target.dtype.kind == "f"
    with pytest.raises(ValueError, match="unlabelled=-1"):
        read_graph(table_with([-1, *range(1000, 1200)]), label="pay")
    with pytest.raises(ValueError, match="'12O0' is not a number"):
        read_graph(table_with(["12O0", *map(str, range(1000, 1200))]), label="pay")
    with pytest.warns(TableWarning, match="'tax' gives the label away"):
        read_graph(table_with(TRUE).assign(tax=np.exp(TRUE)), label="pay")


TABLES = "nodes.csv --edges edges.csv"
ROLES = "--label pay --sensitive sex --id id"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("salaries")
    G, merit = make_biased_graph(800, n_features=4, random_state=0)
    pay = (4e7 + 900 * merit + 900 * G.s + 500 * G.X[:, 0].astype(float)).round()
    pay[::10] = np.nan
    nodes = pd.DataFrame(G.X, columns=list("abcd")).assign(id=range(800), sex=G.s, pay=pay)
    nodes.to_csv(folder / "nodes.csv", index=False)
    edges = pd.DataFrame(np.transpose(sparse.triu(G.A).coords), columns=["source", "target"])
    edges.to_csv(folder / "edges.csv", index=False)
    return folder


def test_fit_predict_and_audit(folder, capsys):
    def run(command):
        with chdir(folder):
            main([*command.split(), "--json", "--quiet"])
        return json.loads(capsys.readouterr().out)

    fit = run(f"fit {TABLES} {ROLES} --out run")
    gap = fit["gaps"]["delta_mean"]["value"]
    assert gap < fit["plain"]["gaps"]["delta_mean"]["value"] / 3
    assert fit["r2"] > 0.3
    assert "What fairness cost" in (folder / "run/report.html").read_text("utf-8")

    run(f"predict run {TABLES} --reasons 1 --out new.csv")
    new, old = pd.read_csv(folder / "new.csv"), pd.read_csv(folder / "run/predictions.csv")
    assert_allclose(new["prediction"], old["prediction"], atol=0.01, rtol=0)
    assert new["effect_1"].min() < 0 < new["effect_1"].max()

    again = run(f"audit {TABLES} {ROLES} --predictions run/predictions.csv")
    assert again["gaps"]["delta_mean"]["value"] == pytest.approx(gap, abs=0.01)
    assert run(f"audit {TABLES} --model run --out audit.html")["r2"] > 0.3


def test_wild_labels_stay_out_of_the_audit_and_the_report_says_so(folder, tmp_path, capsys):
    nodes = pd.read_csv(folder / "nodes.csv")
    nodes.assign(pay=nodes["pay"].fillna(99_999_999)).to_csv(tmp_path / "nodes.csv", index=False)
    with chdir(tmp_path):
        main(f"fit nodes.csv {ROLES} --out run --json".split())
    printed = capsys.readouterr()
    assert json.loads(printed.out)["r2"] > 0.2
    for text in (printed.err, (tmp_path / "run/report.html").read_text("utf-8")):
        assert "80 of them, such as 99999999 at node 0" in text


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit --out no --max-gap 0.02 --strict", "--max-gap, --strict cannot be used.*--lam"),
        ("fit --out no --no-infer-groups", "--no-infer-groups cannot"),
        ("fit --out no --selection-rate 0", "--selection-rate cannot"),
        ("fit --out no --task classification", "looks like a measurement"),
        ("fit --out no --label sex --sensitive a:0 --lam 0", "--lam cannot"),
        ("audit --column a --positive 1", "--positive cannot"),
        ("compare", "compare is for classifiers"),
    ],
)
def test_flags_that_make_no_sense_are_refused(folder, command, message):
    name, *flags = command.split()
    roles = "--id id" if "--label" in flags else ROLES
    with chdir(folder), pytest.raises(SystemExit, match=message):
        main([name, *TABLES.split(), *roles.split(), *flags])
    assert not (folder / "no").exists()
