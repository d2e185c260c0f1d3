import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, KFold, cross_validate
from sklearn.pipeline import make_pipeline

from skfairgraph import FairESTTransformer, FairGNNClassifier, NodeFeatures, compare
from skfairgraph.datasets import make_biased_graph
from skfairgraph.metrics import fairness_scores

G, y = make_biased_graph(300, random_state=0)
MODELS = {
    "gnn": make_pipeline(FairESTTransformer(), FairGNNClassifier(max_epochs=5)),
    "linear": make_pipeline(NodeFeatures(), LogisticRegression()),
}


def test_the_scores_are_those_of_cross_validate(capsys):
    table = compare(MODELS, G, y, cv=KFold(3), seeds=[4, 7], n_jobs=2)
    assert table.groupby("estimator", sort=False).size().to_dict() == {
        "gnn": 6,
        "linear": 6,
        "majority": 6,
    }
    assert "18/18" in capsys.readouterr().err
    seeded = make_pipeline(
        FairESTTransformer(random_state=7), FairGNNClassifier(max_epochs=5, random_state=7)
    )
    expected = cross_validate(seeded, G, y, cv=KFold(3), scoring=fairness_scores)
    rows = table.query("estimator == 'gnn' and seed == 7")
    assert_array_equal(rows.tradeoff, expected["test_tradeoff"])
    assert (table.query("estimator == 'majority'").balanced_accuracy == 0.5).all()
    assert (table.fit_time > 0).all()


def test_unlabelled_and_validation_nodes_are_in_no_fold():
    labels = np.where(np.arange(300) < 200, y, np.nan)
    table = compare(MODELS, G, labels, cv=2, seeds=1, validation=np.arange(150, 250), verbose=False)
    expected = compare(
        MODELS, G[:200], y[:200], cv=2, seeds=1, validation=np.arange(150, 200), verbose=False
    )
    assert_array_equal(table.tradeoff, expected.tradeoff)


def test_names_must_be_distinct():
    with pytest.raises(ValueError, match="distinct names"):
        compare([FairGNNClassifier(), FairGNNClassifier()], G, y)


def test_validation_nodes_are_taken_out_of_given_folds():
    halves, validation = np.split(np.arange(300), 2), np.arange(140, 250)
    table, expected = (
        compare(MODELS, G, y, cv=[fold], seeds=1, validation=validation, verbose=False)
        for fold in (halves, (np.arange(140), np.arange(250, 300)))
    )
    assert_array_equal(table.tradeoff, expected.tradeoff)
    with pytest.raises(ValueError, match="no nodes left"):
        compare(MODELS, G, y, cv=[halves], validation=halves[1])


def test_groups_reach_the_splitter():
    households, labels = np.arange(300) // 7, np.where(np.arange(300) < 20, np.nan, y)
    table = compare(MODELS, G, labels, cv=GroupKFold(2), groups=households, seeds=1, verbose=False)
    folds = GroupKFold(2).split(y[20:], groups=households[20:])
    expected = compare(MODELS, G[20:], y[20:], cv=list(folds), seeds=1, verbose=False)
    assert_array_equal(table.tradeoff, expected.tradeoff)
