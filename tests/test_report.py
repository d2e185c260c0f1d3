"""The report's verdict, against predictions whose true gaps are known."""

import re
from collections import Counter

import numpy as np
import pytest

from skfairgraph._report.render import Comparison, render_report
from skfairgraph.datasets import ColumnEncoder, make_biased_graph
from skfairgraph.metrics import Audit

GRAPH, _ = make_biased_graph(50, random_state=0)
RECIPE = ColumnEncoder("y", ["s"])


def verdict(y, predicted, s, max_gap=0.05):
    result = Audit.from_predictions(y, predicted, sensitive_features=s)
    comparison = max_gap and Comparison(result, result, GRAPH, max_gap, decides_by_group=False)
    return re.search(r'class="verdict (\w+)"', render_report(result, RECIPE, comparison))[1]


def simulate(n_nodes, true_gap, seed):
    """Both gaps are ``true_gap``: one group is that much more likely to be selected."""
    rng = np.random.default_rng(seed)
    y, s = rng.integers(2, size=(2, n_nodes))
    return y, (rng.random(n_nodes) < 0.1 + 0.7 * y + true_gap * s).astype(int), s


@pytest.mark.parametrize(
    ("n_nodes", "true_gap", "allowed"),
    [
        (20_000, 0, {"within"}),
        (20_000, 0.1, {"over"}),
        (200, 0, {"unsure"}),
        (2000, 0.055, {"unsure", "over"}),
        (2000, 0.045, {"unsure", "within"}),
    ],
)
def test_the_verdict_is_true_nine_times_in_ten(n_nodes, true_gap, allowed):
    verdicts = Counter(verdict(*simulate(n_nodes, true_gap, seed)) for seed in range(20))
    assert sum(verdicts[each] for each in allowed) >= 18


def test_without_a_bound_no_gap_is_ever_called_closed():
    assert verdict(*simulate(20_000, 0, 0), max_gap=None) == "unsure"
    assert verdict(*simulate(20_000, 0.1, 0), max_gap=None) == "over"


def test_constant_and_random_predictions_are_not_called_fair():
    y, predicted, s = simulate(20_000, 0, 0)
    assert verdict(y, np.ones_like(y), s) == verdict(y, predicted[::-1], s) == "useless"


@pytest.mark.filterwarnings("ignore::skfairgraph.exceptions.UndefinedRateWarning")
def test_a_gap_that_cannot_be_measured_is_not_called_closed():
    y, predicted, s = simulate(20_000, 0, 0)
    assert verdict(y, predicted, 0 * s) == "unknown"
    assert verdict(y * s, predicted, s) == "unsure"  # one group has no positive
