"""What every estimator promises about graphs."""

import pickle
import random
import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
import torch
from helpers import PATH_X, PATH_Y, all_estimators, name_of, output, path_graph
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline

from skfairgraph import FairGNNClassifier, Graph
from skfairgraph.datasets import make_biased_graph
from skfairgraph.exceptions import NoGroupsWarning
from skfairgraph.metrics import best_within, fairness_scores

pytestmark = pytest.mark.filterwarnings(
    "ignore::skfairgraph.exceptions.ConstantPredictionWarning",
    "ignore::skfairgraph.exceptions.GapNotMetWarning",
)

_NAMED, y = make_biased_graph(160, include_s=True, random_state=0)
X, A, s = _NAMED
G = Graph(X, A, s)
TRAIN, OTHERS = np.arange(100), np.arange(100, 160)

every_estimator = pytest.mark.parametrize("estimator", all_estimators(), ids=name_of)
every_classifier = pytest.mark.parametrize(
    "estimator", [each for each in all_estimators() if is_classifier(each)], ids=name_of
)


def fitted(estimator, graph=G, labels=y, **options):
    return clone(estimator).fit(graph, labels, **options)


@every_estimator
def test_a_tuple_is_the_same_as_a_graph(estimator):
    assert_array_equal(
        output(fitted(estimator, (X, A, s)), (X, A, s)), output(fitted(estimator), G)
    )


@every_estimator
def test_a_node_does_not_depend_on_the_others_selected(estimator):
    model = fitted(estimator, G[TRAIN], y[TRAIN])
    whole = output(model, G)
    for key in ([7], [150, 3, 3, 20], slice(40, 90)):
        # A fresh graph has nothing cached, so a few nodes take the path through their neighbours.
        assert_allclose(output(model, Graph(X, A, s)[key]), whole[key], atol=1e-7)


@every_estimator
def test_it_works_on_a_new_graph(estimator):
    model = fitted(estimator)
    new = Graph(*make_biased_graph(70, include_s=True, random_state=1)[0])
    before, result = output(model, G), output(model, new)
    assert result.shape == (70, before.shape[1])
    assert np.isfinite(result).all()
    assert_array_equal(output(model, G), before)


@every_estimator
def test_feature_names_and_counts_are_checked(estimator):
    model = fitted(estimator, _NAMED)
    swapped = pd.DataFrame(X, columns=_NAMED.feature_names[::-1])
    with pytest.raises(ValueError, match="feature names"):
        output(model, Graph(swapped, A, s))
    with pytest.raises(ValueError, match="features"):
        output(fitted(estimator), Graph(X[:, 1:], A, s))


def test_every_estimator_and_a_search_load_in_a_new_process(tmp_path):
    search = GridSearchCV(
        FairGNNClassifier(max_epochs=5), {"lam": [0, 1]}, scoring=fairness_scores, cv=2
    ).set_params(refit=best_within(1.0))
    models = [fitted(each) for each in [*all_estimators(), search]]
    (tmp_path / "in").write_bytes(pickle.dumps((models, G)))
    script = (
        "import pickle, sys; from helpers import output\n"
        "models, G = pickle.load(open(sys.argv[1], 'rb'))\n"
        "pickle.dump([output(model, G) for model in models], open(sys.argv[2], 'wb'))"
    )
    command = [sys.executable, "-c", script, tmp_path / "in", tmp_path / "out"]
    subprocess.run(command, check=True, cwd=__file__.rpartition("test_")[0])
    for model, result in zip(models, pickle.loads((tmp_path / "out").read_bytes()), strict=True):
        assert_array_equal(result, output(model, G), err_msg=name_of(model))


@every_estimator
def test_a_fitted_model_holds_no_rows(estimator):
    large, labels = make_biased_graph(1600, include_s=True, random_state=0)
    small_size = len(pickle.dumps(fitted(estimator, _NAMED)))
    assert len(pickle.dumps(fitted(estimator, large, labels))) < small_size + 1400


@every_estimator
def test_the_seed_holds_and_the_global_generators_are_untouched(estimator):
    def states():
        numpy_state = np.random.get_state()  # noqa: NPY002
        return joblib.hash((random.getstate(), numpy_state, torch.get_rng_state().numpy()))

    before = states()
    first = output(fitted(estimator, Graph(X, A, s)), G)
    assert states() == before
    random.random(), np.random.rand(), torch.rand(3)  # noqa: NPY002
    assert_array_equal(output(fitted(estimator, Graph(X, A, s)), G), first)


@every_estimator
def test_a_second_fit_inherits_nothing(estimator):
    small = path_graph(np.column_stack([PATH_X, PATH_X**2, np.arange(8) // 4]))
    refitted = fitted(estimator).fit(small, PATH_Y)
    assert_array_equal(output(refitted, small), output(fitted(estimator, small, PATH_Y), small))


@every_estimator
def test_the_inputs_are_untouched(estimator):
    inputs = X.copy(), sparse.coo_array(A + sparse.eye_array(160)), s.copy(), y.copy()
    before = joblib.hash(inputs)
    output(fitted(estimator, inputs[:3], inputs[3]), inputs[:3])
    assert joblib.hash(inputs) == before


def test_the_inputs_are_untouched_by_parallel_workers():
    inputs = X.copy(), A.toarray(), s.copy()
    before = joblib.hash(inputs)
    for estimator in all_estimators():
        last = [] if is_classifier(estimator) else [FairGNNClassifier(max_epochs=2)]
        model = make_pipeline(estimator, *last)
        scores = cross_validate(model, Graph(*inputs), y, cv=2, n_jobs=2, error_score="raise")
        assert np.isfinite(scores["test_score"]).all()
    assert joblib.hash(inputs) == before


@every_classifier
def test_labels_outside_the_training_set_change_nothing(estimator):
    # A view hides them altogether, so it must equal a fit in which they are only masked.
    expected = output(fitted(estimator, G[TRAIN], y[TRAIN]), G)
    masked = np.where(np.arange(160) < 100, y, np.nan)
    assert_array_equal(output(fitted(estimator, G, masked), G), expected)
    flipped = np.where(np.arange(160) < 100, y, 1 - y)
    weightless = fitted(estimator, G, flipped, sample_weight=np.arange(160) < 100)
    assert_array_equal(output(weightless, G), expected)


@every_classifier
def test_validation_is_other_nodes_of_the_same_graph(estimator):
    def fit(view, labels):
        return fitted(estimator, G[TRAIN], y[TRAIN], validation=(view, labels))

    copied = pickle.loads(pickle.dumps(G[OTHERS]))
    assert_array_equal(output(fit(copied, y[OTHERS]), G), output(fit(G[OTHERS], y[OTHERS]), G))
    with pytest.raises(ValueError, match="overlap"):
        fit(G[99:], y[99:])
    with pytest.raises(ValueError, match="another graph"):
        fit(Graph(X + 1, A, s)[OTHERS], y[OTHERS])


@every_classifier
def test_string_labels_are_the_same_as_numbers(estimator):
    words = np.array(["no", "yes"])
    assert_array_equal(
        fitted(estimator, G, words[y]).predict(G), words[fitted(estimator).predict(G)]
    )


@every_estimator
def test_number_types_agree(estimator):
    whole = np.round(X * 3)
    results = [
        output(fitted(estimator, graph), graph)
        for graph in (
            Graph(whole.astype(x_type), A.astype(a_type), s)
            for x_type, a_type in [(np.float64, float), (np.float32, bool), (np.int64, int)]
        )
    ]
    assert_allclose(results[1], results[0], atol=1e-5)
    assert_allclose(results[2], results[0], atol=1e-5)


@every_estimator
def test_unknown_groups_and_isolated_nodes_give_finite_output(estimator):
    keep = sparse.diags_array((np.arange(160) >= 10).astype(float))
    graph = Graph(X, keep @ A @ keep, np.where(np.arange(160) % 3, s, np.nan))
    assert np.isfinite(output(fitted(estimator, graph), graph)).all()


@every_estimator
def test_plain_arrays_are_not_silently_taken_for_graphs(estimator):
    if name_of(estimator) == "OnFeatures":
        assert isinstance(fitted(estimator).transform(X), np.ndarray)
        return
    with pytest.raises(ValueError, match="fitted with edges"):
        output(fitted(estimator), X)
    if name_of(estimator) != "NodeFeatures":
        with pytest.warns(NoGroupsWarning, match="OnFeatures"):
            fitted(estimator, X)


@every_estimator
def test_a_bad_parameter_is_named(estimator):
    for name in estimator.get_params(deep=False).keys() - {"pos_label"}:
        with pytest.raises(ValueError, match=f"'{name}' parameter of {name_of(estimator)}"):
            clone(estimator).set_params(**{name: -3.5}).fit(G, y)
