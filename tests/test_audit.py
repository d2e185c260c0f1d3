import numpy as np
import pytest
from scipy.stats import binomtest

from skfairgraph import FairGNNClassifier
from skfairgraph.datasets import make_biased_graph
from skfairgraph.metrics import Audit, audit, delta_eo, delta_sp, fairness_scores
from skfairgraph.metrics._confusion import Confusion
from skfairgraph.metrics._intervals import gap_interval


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
    count = Confusion.counter(groups, 0 * groups + 1, n_groups=len(sizes), n_classes=2, positive=1)
    draws = rng.random((1000, len(groups))) < np.array(rates)[groups]
    low, high = np.transpose([gap_interval(count(each), "delta_eo", 0.95) for each in draws])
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
