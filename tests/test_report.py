"""The report's verdict, against predictions whose true gaps are known."""

import pickle
import re
import subprocess
import sys
from collections import Counter
from html import unescape

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skfairgraph import (
    FairGNNClassifier,
    FairGNNClassifierCV,
    FairThresholdClassifier,
    Graph,
    GraphLinearClassifier,
    OnFeatures,
    __version__,
)
from skfairgraph._report.render import render_report
from skfairgraph.datasets import make_biased_graph
from skfairgraph.metrics import Audit, audit


def verdict(y, predicted, s):
    result = Audit.from_predictions(y, predicted, sensitive_features=s)
    return re.search(r'class="verdict (\w+)"', render_report(result))[1]


def simulate(n_nodes, true_gap, seed):
    """Both gaps are ``true_gap``: one group is that much more likely to be selected."""
    rng = np.random.default_rng(seed)
    y, s = rng.integers(2, size=(2, n_nodes))
    return y, (rng.random(n_nodes) < 0.1 + 0.7 * y + true_gap * s).astype(int), s


@pytest.mark.parametrize(
    ("n_nodes", "true_gap", "expected"),
    [(20_000, 0, "unsure"), (20_000, 0.1, "over"), (200, 0, "unsure")],
)
def test_an_audit_is_true_and_calls_no_gap_closed(n_nodes, true_gap, expected):
    verdicts = Counter(verdict(*simulate(n_nodes, true_gap, seed)) for seed in range(100))
    assert verdicts[expected] >= 85  # each of two gaps misleads once in twenty


@pytest.mark.filterwarnings("ignore::skfairgraph.exceptions.GapNotMetWarning")
@pytest.mark.parametrize(
    ("max_gap", "base_rate_gap", "expected"),
    [(0.3, 0.1, "met"), (0.02, 0, "unproven"), (0.02, 0.85, "missed")],
)
def test_the_report_of_a_fit_gives_the_models_verdict(max_gap, base_rate_gap, expected):
    G, y = make_biased_graph(6000, base_rate_gap=base_rate_gap, random_state=0)
    model = FairThresholdClassifier(GraphLinearClassifier(), max_gap=max_gap)
    result = audit(model.fit(G[:4000], y[:4000]), G[4000:], y[4000:])
    page = render_report(result)
    assert f"Your limit of {100 * max_gap:g} points is {expected}" in page
    assert "unlawful" in page


def test_constant_and_random_predictions_are_not_called_fair():
    y, predicted, s = simulate(20_000, 0, 0)
    assert verdict(y, np.ones_like(y), s) == verdict(y, predicted[::-1], s) == "useless"


@pytest.mark.filterwarnings("ignore::skfairgraph.exceptions.UndefinedRateWarning")
def test_a_gap_that_cannot_be_measured_is_not_called_closed():
    y, predicted, s = simulate(20_000, 0, 0)
    assert verdict(y, predicted, 0 * s) == "unknown"
    assert verdict(y * s, predicted, s) == "unsure"  # one group has no positive


def text_of(page):
    page = re.sub(r"<style>.*?</style>", "", page, flags=re.DOTALL)
    return " ".join(unescape(re.sub(r"<[^>]+>", " ", page)).split())


def headline(page):
    return text_of(re.search(r'id="verdict">(.*?)</section>', page, re.DOTALL)[1])


def test_it_opens_with_the_measured_gap_and_the_ratio():
    y, s = np.resize([0, 1], 56), np.arange(56) // 28
    predicted = np.where(np.isin(np.arange(56), [1, 3, 5]), 0, y)
    text = headline(render_report(Audit.from_predictions(y, predicted, sensitive_features=s)))
    assert text.startswith("A gap of 10.7 points in who is selected, and of 21.4 among")
    assert "The ratio of the two is 0.79" in text
    assert "could be chance" in text


def test_the_scales_part_rates_that_are_two_points_apart():
    predicted, s = np.repeat([1, 0, 1, 0], [100, 9900, 290, 9710]), np.arange(20_000) // 10_000
    page = render_report(Audit.from_predictions(predicted, predicted, sensitive_features=s))
    first, _, second, _ = map(float, re.findall(r'class="dot" style="left:([\d.]+)%', page))
    assert second - first > 40  # per cent of the scale
    assert "All of that range is below four fifths" in text_of(page)
    assert "rule of thumb, and no legal test" in text_of(page)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("n_classes", [2, 6])
@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(
            OnFeatures(StandardScaler()), FairGNNClassifier(max_epochs=9, random_state=77)
        ),
        FairGNNClassifierCV(candidates=[GraphLinearClassifier()], min_ratio=0.5, random_state=77),
        FairThresholdClassifier(LogisticRegression(random_state=77), constraint="delta_odds"),
    ],
    ids=["pipeline", "search", "thresholds"],
)
def test_the_report_from_python_is_whole_and_names_no_code(model, n_classes, tmp_path):
    G, y = make_biased_graph(1500, n_features=12, n_classes=n_classes, random_state=0)
    result = audit(model.fit(G[:1000], y[:1000]), G[1000:], pd.Series(y[1000:], name="hired"))
    result.to_html(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    text = text_of(page)
    assert not re.search(r"\w_\w|Classifier|Transformer|Δ|--|\(\)|\bnan\b|\bNone\b", text)
    assert not re.search(r"\b(nan|inf)\b", page)
    for part in ("Seed 77", f"Version skfairgraph {__version__}", "1,500 people", "hired = "):
        assert part in text
    assert page.count('aria-label="Calibration by group"') == (1 if n_classes == 2 else 6)
    assert 'id="drivers"' in page
    assert 'class="chosen"' in page


@pytest.mark.parametrize("n_idle", [0, 60])
def test_the_column_that_drives_the_gap_comes_first(tmp_path, n_idle):
    rng = np.random.default_rng(0)
    s, X = rng.integers(2, size=2000), rng.normal(size=(2000, 3))
    X[:, 1:] += s[:, None]  # the last reveals the group as well, and does not bear on the label
    G, y = (
        Graph(pd.DataFrame(X, columns=["skill", "postcode", "height"]), None, s),
        X[:, 0] + X[:, 1] > 0.5,
    )
    idle = pd.DataFrame(rng.normal(size=(2000, n_idle)))
    G = Graph(pd.concat([pd.DataFrame(G.X, columns=G.feature_names), idle], axis=1), None, s)
    model = GraphLinearClassifier(hops=0).fit(G, y)
    result = audit(model, G, y)
    table = text_of(re.search(r'id="drivers".*?</table>', render_report(result), re.DOTALL)[0])
    parts = {name: float(part) for name, part in re.findall(r"([a-z]+) (-?[\d.]+)", table)}
    true_gap = 100 * np.ptp(np.bincount(s, model.predict_proba(G)[:, 1]) / np.bincount(s))
    assert next(iter(parts)) == "postcode"
    assert parts.pop("postcode") == pytest.approx(true_gap, abs=4)
    assert max(map(abs, parts.values())) < 4

    assert 'id="drivers"' not in render_report(pickle.loads(pickle.dumps(result)))
    model.fit(G, ~y)
    with pytest.raises(ValueError, match="changed since it was audited"):
        result.to_html(tmp_path / "report.html")
    assert not list(tmp_path.iterdir())


def test_rows_that_break_a_proven_limit_overrule_it():
    G, y = make_biased_graph(6000, base_rate_gap=0, random_state=0)
    model = FairThresholdClassifier(GraphLinearClassifier(), max_gap=0.2, constraint="delta_sp")
    assert model.fit(G, y).gap_met_
    later = audit(model, *make_biased_graph(6000, base_rate_gap=0.7, random_state=1))
    assert "These rows break your limit of 20 points" in headline(render_report(later))


def test_the_limit_is_the_one_that_was_fitted():
    G, y = make_biased_graph(800, random_state=0)
    model = FairThresholdClassifier(GraphLinearClassifier(), max_gap=0.5).fit(G[:400], y[:400])
    result = audit(model.set_params(max_gap=0.05), G[400:], y[400:])
    assert "Your limit of 50 points is met" in headline(render_report(result))


def test_a_real_gap_is_never_dismissed():
    y, _, s = simulate(4000, 0, 0)
    assert verdict(y, s, s) == "over"  # with no skill at all
    wrong = np.random.default_rng(1).random(4000) < 0.4
    labels = y * (1 - s * wrong)  # the same people are selected, and in one group often wrongly
    text = headline(render_report(Audit.from_predictions(labels, y, sensitive_features=s)))
    assert "Wrong selections differ by more than chance" in text
    assert "treated differently" in text


def test_the_pair_that_stands_out_is_named_beside_the_widest():
    s = np.repeat(["big", "large", "tiny"], [2000, 2000, 4])
    predicted = np.repeat([1, 0, 1, 0, 1, 0], [400, 1600, 800, 1200, 2, 2])
    text = headline(
        render_report(Audit.from_predictions(predicted, predicted, sensitive_features=s))
    )
    assert re.search("50.0% of tiny .*stands out most.* 40.0% of large and 20.0% of big", text)


def test_the_columns_that_reveal_the_group_are_those_of_the_audited_attribute():
    y, old, male = np.random.default_rng(0).integers(2, size=(3, 400))
    G = Graph(pd.DataFrame({"is male": male, "is old": old}), None, male)
    page = render_report(Audit.from_predictions(y, y, sensitive_features=old, graph=G))
    assert "is old 1.00 is male 0.0" in text_of(page)


def test_a_report_on_bare_predictions_does_not_load_torch():
    script = "import sys, skfairgraph._report.render; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
