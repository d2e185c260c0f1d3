"""The report's verdict, against predictions whose true gaps are known."""

import re
from collections import Counter

import numpy as np
import pytest

from skfairgraph import FairThresholdClassifier, GraphLinearClassifier
from skfairgraph._report.render import Comparison, render_report
from skfairgraph.datasets import ColumnEncoder, make_biased_graph
from skfairgraph.metrics import Audit, audit

RECIPE = ColumnEncoder("y", ["s"])


def verdict(y, predicted, s):
    result = Audit.from_predictions(y, predicted, sensitive_features=s)
    return re.search(r'class="verdict (\w+)"', render_report(result, RECIPE))[1]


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
    page = render_report(result, RECIPE, Comparison(model, result, G, model.labels_needed_))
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
