"""Our estimators inside scikit-learn's wrappers, and theirs inside ours."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from packaging.version import Version
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder

import skfairgraph as sfg
from skfairgraph import FairThresholdClassifier, Graph, NodeFeatures, OnFeatures, compare
from skfairgraph.datasets import make_biased_graph
from skfairgraph.metrics import audit

pytestmark = pytest.mark.filterwarnings(
    "ignore::skfairgraph.exceptions.GapNotMetWarning",
    "ignore::skfairgraph.exceptions.ConstantPredictionWarning",
)

G, y = make_biased_graph(600, random_state=0)
quick = partial(sfg.FairGNNClassifier, max_epochs=6, random_state=0)
EDIT = sfg.FairESTTransformer(random_state=0)
GRAPHAIR = sfg.GraphairTransformer(hidden_size=4, warmup_epochs=1, max_epochs=1, random_state=0)


def target_encoder():
    if Version(sklearn.__version__) >= Version("1.9"):
        return TargetEncoder(cv=KFold(5))
    return TargetEncoder(shuffle=False)


@pytest.mark.parametrize("steps", [[], [EDIT]], ids=["observed", "edited"])
def test_a_target_encoder_leaks_no_label(steps):
    noise = np.random.default_rng(0).integers(300, size=600)
    graph = Graph(np.column_stack([noise, G.X]), G.A, G.s)
    encoder = make_column_transformer((target_encoder(), [0]), remainder="passthrough")
    result = make_pipeline(*steps, OnFeatures(encoder)).fit_transform(graph[:400], y[:400])
    expected = encoder.fit_transform(graph.X[:400], y[:400])
    assert abs(np.corrcoef(expected[:, 0], y[:400])[0, 1]) < 0.15
    assert_allclose(result.X[:, 0], expected[:, 0])
    assert_allclose(result.observed.X, expected)
    assert_allclose(result.observed.whole.X[400:], encoder.transform(graph.X[400:]))


@pytest.mark.parametrize("form", ["numbers", "text", "masked"])
@pytest.mark.parametrize(
    "selector", [SelectKBest(k=2), make_pipeline(StandardScaler(), SelectKBest(k=2))]
)
def test_a_supervised_step_is_fitted_on_the_labelled_nodes(selector, form):
    hidden = np.arange(600) >= 300
    labels = {
        "numbers": np.where(hidden, np.nan, y),
        "text": [None if each else "ny"[label] for each, label in zip(hidden, y, strict=True)],
        "masked": np.ma.array(np.where(hidden, G.s, y), mask=hidden),
    }[form]
    expected = clone(selector).fit(G.X[:300], y[:300]).transform(G.X)
    assert_allclose(OnFeatures(selector).fit_transform(G, labels).X, expected, atol=1e-5)
    scaler = OnFeatures(StandardScaler()).fit(G, labels).transformer_
    assert scaler.n_samples_seen_ == 600


@pytest.mark.parametrize(
    "run",
    [
        lambda model, y: cross_val_predict(model, G, y, cv=2, method="predict_proba"),
        lambda model, y: cross_val_predict(
            make_pipeline(EDIT, model), G, y, cv=2, method="predict_proba", n_jobs=2
        ),
        lambda model, y: VotingClassifier([("a", model)], voting="soft").fit(G, y).predict_proba(G),
        lambda model, y: StackingClassifier([("a", model)], cv=2).fit(G, y).predict_proba(G),
    ],
    ids=["cross_val_predict", "in workers", "voting", "stacking"],
)
def test_a_wrapper_that_recodes_y_cannot_change_the_positive_class(run):
    for parameters in ({"pos_label": 1}, {"class_weight": {1: 10}}):
        with pytest.raises(ValueError, match=r"recodes the labels \[1, 2\].*call them \[0\]"):
            run(quick(**parameters), y + 1)
    with pytest.raises(ValueError, match="labelled nodes alone"):
        run(quick(), np.ma.array(y, mask=np.arange(600) < 100))
    assert_array_equal(run(quick(pos_label=1), 2 * y - 1), run(quick(), y))


def test_other_ways_into_a_recoded_y():
    search = GridSearchCV(quick(), {"pos_label": [1]}, cv=2)
    with pytest.raises(ValueError, match="recodes the labels"):
        cross_val_predict(search, G, y + 1, cv=2, method="predict_proba")
    with pytest.raises(ValueError, match="recodes the labels"):
        OneVsRestClassifier(quick(pos_label=1)).fit(G, y + 1)
    with pytest.raises(ValueError, match="labelled nodes alone"):
        cross_val_predict(quick(), G, np.where(G.s, y, np.nan), cv=KFold(2), method="predict_proba")


def test_the_positive_class_holds_where_y_is_not_recoded():
    predicted = cross_val_predict(quick(pos_label=1), G, y + 1, cv=2)
    assert_array_equal(predicted, cross_val_predict(quick(pos_label=0), G, y, cv=2) + 1)
    calibrated = CalibratedClassifierCV(quick(pos_label=1), cv=2).fit(G, y + 1)
    voting = VotingClassifier([("a", quick(pos_label=0))]).fit(G, y + 1)
    assert audit(calibrated, G, y + 1).pos_label == audit(voting, G, y + 1).pos_label == 1


@pytest.mark.parametrize(
    ("model", "is_in_sample"),
    [
        (CalibratedClassifierCV(quick(), cv=2), True),
        (VotingClassifier([("a", quick()), ("b", quick(lam=0))]), True),
        (StackingClassifier([("a", quick())], cv=2), True),
        (sfg.FairVGNNClassifier(max_epochs=2), True),
        (make_pipeline(GRAPHAIR, LogisticRegression()), True),
        (make_pipeline(sfg.EDITSTransformer(max_epochs=2), quick(lam=0)), True),
        (CalibratedClassifierCV(quick(lam=0), cv=2), False),
        (make_pipeline(clone(GRAPHAIR).set_params(alpha=0), LogisticRegression()), False),
        (quick(penalty="train"), False),
    ],
)
def test_an_audit_says_where_the_gaps_are_in_sample(model, is_in_sample):
    notes = audit(model.fit(G[:300], y[:300]), G[300:], y[300:]).notes
    assert any("in-sample" in note for note in notes) == is_in_sample


@pytest.mark.parametrize(
    "inner",
    [
        make_pipeline(EDIT, make_pipeline(OnFeatures(StandardScaler()), quick(lam=0))),
        make_pipeline(NodeFeatures(1), StandardScaler(), LogisticRegression()),
    ],
    ids=["ours", "theirs"],
)
def test_metadata_routing_changes_nothing(inner):
    def results():
        model = FairThresholdClassifier(inner).fit(G, y, sample_weight=1 + y)
        table = compare([inner], G, y, cv=2, validation=range(100), verbose=False)
        return [*model.thresholds_, *table.roc_auc]

    with sklearn.config_context(enable_metadata_routing=True):
        routed = results()
    assert routed == results()


@pytest.mark.parametrize(
    "search",
    [
        GridSearchCV(make_pipeline(EDIT, quick()), {"fairgnnclassifier__lam": [0, 1]}, cv=2),
        sfg.FairGNNClassifierCV(encoders=["gcn"], lams=[1], max_epochs=3, random_state=0),
    ],
    ids=["scikit-learn's", "ours"],
)
def test_a_frozen_search_is_used_as_it_is(search):
    before = search.fit(G[:300], y[:300]).predict_proba(G), repr(search)
    model = FairThresholdClassifier(FrozenEstimator(search)).fit(G[300:], y[300:])
    assert_array_equal(model.predict_proba(G), before[0])
    assert repr(search) == before[1]
    assert compare([FrozenEstimator(search)], G, y, cv=2, seeds=1, verbose=False).roc_auc[0] > 0.7


@pytest.mark.filterwarnings("ignore::skfairgraph.exceptions.NoGroupsWarning")
@pytest.mark.parametrize("container", ["pandas", "polars"])
@pytest.mark.parametrize(
    "step", [EDIT, GRAPHAIR, sfg.EDITSTransformer(n_drop=2, random_state=0), OnFeatures(PCA(3))]
)
def test_set_output_and_feature_names(step, container):
    pipeline = clone(make_pipeline(step, NodeFeatures()).set_output(transform=container))
    table = pipeline.fit_transform(G, y)
    names = pipeline[0].transform(G).feature_names.tolist()
    assert list(table.columns) == pipeline.get_feature_names_out().tolist() == names
    frame = pd.DataFrame(G.X, columns=G.feature_names)
    for result in (pipeline[0].fit_transform(frame), pipeline[0].transform(frame)):
        assert type(result).__module__.startswith(container)
        assert list(result.columns) == pipeline[0].get_feature_names_out().tolist()


def test_score_leaves_out_unlabelled_nodes():
    model, weights = make_pipeline(EDIT, quick()).fit(G, y), np.arange(600)
    expected = accuracy_score(y[:200], model.predict(G[:200]), sample_weight=weights[:200])
    for labels in (np.where(weights < 200, y, np.nan), np.ma.array(y, mask=weights >= 200)):
        assert model.score(G, labels, sample_weight=weights) == pytest.approx(expected)
    with pytest.raises(ValueError, match="no labels"):
        model.score(G, np.full(600, np.nan))
