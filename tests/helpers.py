"""Small graphs, and every public estimator with settings that make it quick."""

from inspect import signature

import numpy as np
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.preprocessing import StandardScaler

import skfairgraph
from skfairgraph import Graph
from skfairgraph.base import NetworkClassifier
from skfairgraph.metrics import fairness_scores

PATH_EDGES = [(node, node + 1) for node in range(7)]
PATH_S = list("aaaabbbb")
PATH_Y = np.array([1, 1, 0, 0, 1, 1, 0, 0])
PATH_X = np.random.default_rng(0).normal(size=(8, 3))

_OWN_SETTINGS = {
    "FairGNNClassifierCV": {"max_epochs": 4},  # it fits many networks
    "GraphairTransformer": {"max_epochs": 3},  # an epoch is seven updates
    "GraphBlendClassifier": {
        "candidates": [
            skfairgraph.GraphLinearClassifier(),
            skfairgraph.GraphTreesClassifier(max_iter=5),
        ]
    },
    "FairSADClassifier": {"updates_per_epoch": 2},
    "OnFeatures": {"transformer": StandardScaler()},
    "FairThresholdClassifier": {
        "estimator": skfairgraph.FairGNNClassifier(lam=0, max_epochs=12, random_state=0)
    },
}
_QUICK = {
    "max_epochs": 12,
    "warmup_epochs": 3,
    "stage_epochs": 4,
    "hops": 1,
    "encoders": ["gcn"],
    "lams": [1],
    "cv": 2,
    "random_state": 0,
}


def path_graph(X=PATH_X, A=PATH_EDGES, s=PATH_S):
    return Graph(X, A, s)


def all_estimators():
    estimators = []
    for name in skfairgraph.__all__:
        kind = getattr(skfairgraph, name)
        takes_nodes = name != "FairLinkClassifier"  # test_links.py holds that one to its contract
        if isinstance(kind, type) and issubclass(kind, BaseEstimator) and takes_nodes:
            known = signature(kind).parameters
            quick = {key: value for key, value in _QUICK.items() if key in known}
            estimators.append(kind(**quick | _OWN_SETTINGS.get(name, {})))
    return estimators


def name_of(estimator):
    return type(estimator).__name__


def predicts(estimator):
    return is_classifier(estimator) or is_regressor(estimator)


def output(estimator, G):
    """What a fitted estimator makes of G, as an array."""
    if is_classifier(estimator):
        return estimator.predict_proba(G)
    if is_regressor(estimator):
        return estimator.predict(G)
    result = estimator.transform(G)
    return result.X if isinstance(result, Graph) else result


def points(model, G, y):
    """Scores in points, with ``gaps`` for ΔSP + ΔEO."""
    scores = {name: 100 * value for name, value in fairness_scores(model, G, y).items()}
    return {**scores, "gaps": -scores["neg_delta_sp"] - scores["neg_delta_eo"]}


def make_trainer(G, y, sample_weight=None, validation=None, **parameters):
    """The Trainer that a method would be given, on which nothing has been trained yet."""
    trainers = []

    class Idle(NetworkClassifier):
        def make_epoch(self, trainer):
            trainers.append(trainer)
            return lambda number: {}

    model = Idle(max_epochs=1, validation_fraction=0, random_state=0, **parameters)
    model._fit(G, y, sample_weight, validation)
    return trainers[0]
