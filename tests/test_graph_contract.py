"""What every estimator promises about graphs."""

import pickle
import random
import subprocess
import sys
from dataclasses import replace
from functools import partial
from itertools import repeat

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import all_estimators, name_of, output, predicts
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skfairgraph import FairGNNClassifier, Graph, GraphTreesClassifier, OnFeatures
from skfairgraph._compose.wrapped import estimators_within
from skfairgraph.base import GraphClassifier, GraphTransformer, NetworkClassifier
from skfairgraph.datasets import make_biased_graph
from skfairgraph.exceptions import NoGroupsWarning
from skfairgraph.metrics import best_within, fairness_scores
from skfairgraph.testing import check_graph_estimator

pytestmark = pytest.mark.filterwarnings(
    "ignore::skfairgraph.exceptions.ConstantPredictionWarning",
    "ignore::skfairgraph.exceptions.GapNotMetWarning",
)

_NAMED, y = make_biased_graph(160, include_s=True, random_state=0)
X, A, s = _NAMED
G = Graph(X, A, s)

every_estimator = pytest.mark.parametrize("estimator", all_estimators(), ids=name_of)


def fitted(estimator, graph=G, labels=y, **options):
    return clone(estimator).fit(graph, labels, **options)


@every_estimator
def test_the_contract(estimator):
    skip = ["holds_no_rows"] * (name_of(estimator) == "NeighbourLabels")  # that is its job
    assert len(check_graph_estimator(estimator, skip=skip)) >= 17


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


def size_without_trees(model):
    """Trees grow with the labels, up to a limit, and so does a blend's choice of members."""
    parts = [each for each in estimators_within(model) if hasattr(each, "trees_")]
    assert all(each.trees_["value"].shape[2] < 2 * each.max_leaf_nodes for each in parts)
    for each in parts:
        each.trees_ = None
    return len(pickle.dumps(model))


@pytest.mark.parametrize(
    "estimator",
    [each for each in all_estimators() if name_of(each) != "NeighbourLabels"],
    ids=name_of,
)
def test_a_fitted_model_holds_no_rows(estimator):
    if hasattr(estimator, "candidates"):
        estimator = clone(estimator).set_params(candidates=[GraphTreesClassifier()])
    sizes = []
    for n_nodes in (160, 1600):
        model = fitted(estimator, *make_biased_graph(n_nodes, include_s=True, random_state=0))
        if getattr(model, "group_model_", None):
            model.group_model_.members_ = model.group_model_.members_[:1]
        sizes.append(size_without_trees(model))
    assert sizes[1] < sizes[0] + 1400


def test_the_inputs_are_untouched_by_parallel_workers(tmp_path):
    # A worker has its own copy of anything but a file, so only a mapped X could be changed.
    np.save(tmp_path / "X.npy", X)
    graph = Graph(np.load(tmp_path / "X.npy", mmap_mode="r+"), A, s)
    for estimator in [*all_estimators(), OnFeatures(StandardScaler(copy=False))]:
        last = [] if predicts(estimator) else [FairGNNClassifier(max_epochs=2)]
        model = make_pipeline(estimator, *last)
        scores = cross_validate(model, graph, y, cv=2, n_jobs=2, error_score="raise")
        assert np.isfinite(scores["test_score"]).all()
        assert_array_equal(np.load(tmp_path / "X.npy"), X, err_msg=name_of(estimator))


@every_estimator
def test_plain_arrays_are_not_silently_taken_for_graphs(estimator):
    if name_of(estimator) == "OnFeatures":
        assert isinstance(fitted(estimator).transform(X), np.ndarray)
        return
    with pytest.raises(ValueError, match="fitted with edges"):
        output(fitted(estimator), X)
    if estimator.needs_groups():
        with pytest.warns(NoGroupsWarning, match="OnFeatures"):
            fitted(estimator, X)


@every_estimator
def test_a_bad_parameter_is_named(estimator):
    for name in estimator.get_params(deep=False).keys() - {"pos_label"}:
        with pytest.raises(ValueError, match=f"'{name}' parameter of {name_of(estimator)}"):
            clone(estimator).set_params(**{name: -3.5}).fit(G, y)


class Faulty(GraphClassifier):
    """The nearer class mean. Each ``fault`` breaks one promise."""

    def __init__(self, fault=None):
        self.fault = fault

    def needs_groups(self):
        return False

    def needs_edges(self):
        return self.fault != "misses_no_edges"

    def features(self, graph):
        X, A, _ = graph.whole
        return (X + A @ X)[graph.nodes].astype(float)

    def fit(self, G, y):
        graph = self.validate_graph(G, reset=True)
        y = np.ma.getdata(y) if self.fault == "ignores_other_labels" else np.ma.array(y).tolist()
        y, earlier = pd.Series(y), getattr(self, "means_", np.zeros(1)).mean()
        self.classes_ = np.unique(y.dropna())
        self.means_ = np.array([self.features(graph)[y == c].mean(axis=0) for c in self.classes_])
        if self.fault == "refits_afresh":
            self.means_[0] += earlier
        if self.fault == "holds_no_rows":
            self.labels_ = y.to_numpy()
        if self.fault == "keeps_its_seed":
            random.random()
        if self.fault == "misses_no_groups" and graph.s is not None:
            self.means_[0] += 1
        return self

    def predict_proba(self, G):
        X = self.features(self.validate_graph(G, reset=False))
        if self.fault == "nodes_are_independent":
            X -= X.mean(axis=0)
        return softmax(-cdist(X, self.means_), axis=1)


@pytest.mark.parametrize(
    "fault",
    [
        "nodes_are_independent",
        "ignores_other_labels",
        "refits_afresh",
        "holds_no_rows",
        "keeps_its_seed",
        "misses_no_edges",
        "misses_no_groups",
    ],
)
def test_the_check_names_a_broken_promise_and_no_other(fault):
    with pytest.raises(AssertionError, match=f"fails 1 of .*\n{fault}:"):
        check_graph_estimator(Faulty(fault))
    assert fault not in check_graph_estimator(Faulty(fault), skip=[fault])


class OneWay(GraphTransformer):
    def fit(self, G, y=None):
        self.validate_graph(G, reset=True)
        return self

    def transform_graph(self, graph):
        return graph.derive(
            lambda data: replace(
                data, links=replace(data.links, A=sparse.triu(data.A, format="csr"))
            )
        )


class Peeking(NetworkClassifier):
    def make_epoch(self, trainer):
        trainer.labelled_batches = lambda: repeat(trainer.validation_batch())
        return super().make_epoch(trainer)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [(OneWay(), "edges are not canonical"), (Peeking(max_epochs=3), "labels enter a gradient")],
)
def test_the_check_finds_faults_in_what_is_built_on_our_bases(estimator, message):
    with pytest.raises(AssertionError, match=message):
        check_graph_estimator(estimator)


def test_the_check_refuses_an_estimator_of_arrays():
    with pytest.raises(AssertionError, match="has_the_tag"):
        check_graph_estimator(StandardScaler())


@pytest.mark.parametrize(
    "estimator", [each for each in all_estimators() if hasattr(each, "device")], ids=name_of
)
@pytest.mark.parametrize(
    "state",
    [
        partial(torch.device, "meta"),
        torch.inference_mode,
        torch.no_grad,
        partial(torch.autocast, "cpu"),
    ],
    ids=["default device", "inference mode", "no gradients", "autocast"],
)
def test_torchs_global_state_changes_nothing(estimator, state):
    def run():
        new = Graph(*make_biased_graph(70, include_s=True, random_state=1)[0])
        return output(fitted(estimator, Graph(X, A, s)), new)

    with state():
        result = run()
    assert_array_equal(result, run())
