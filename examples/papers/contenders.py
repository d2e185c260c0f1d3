"""The methods of the fairness benchmark, each with the settings that it may try.

A method takes a split, and yields ``(bound, decisions)`` for each model that it makes. The
decisions are for all nodes. ``bound`` is None for a model that has to be chosen on the validation
nodes; a model that sets its own rule gives the bound that it was set for.
"""

from functools import partial

import numpy as np
from fairlearn.postprocessing import ThresholdOptimizer
from fairlearn.reductions import DemographicParity, ExponentiatedGradient
from oxonfair import DataDict, FairPredictor, group_metrics
from scipy.stats import rankdata
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import Pipeline
from study import fit

import skfairgraph as sfg

BUDGET = 10  # settings for each method
BOUNDS = [0.01, 0.02, 0.05, 0.1, 1.0]
ENCODERS = ["gcn", "sage"]
SEARCH_ENCODERS = ["sage"]  # so that the search has 10 candidates; by default it has 14
# About what fairlearn sets for 10,000 labels. It would set zero, and never stop early, where the
# trees fit every training label.
REDUCTION_TOLERANCE = 0.002
# The rivals' settings: the hops of neighbours' means among the columns, and the leaves of a tree.
TREES = [(0, 6), (0, 31), (1, 12), (2, 6), (2, 31), (0, 3), (0, 12), (1, 6), (2, 12), (3, 12)]


def self_tuning(data, *, by_group=False, links=True, **options):
    """One fit, by cross-validation on all the labels, and then a rule for each bound."""
    G = data.with_groups if by_group else data.graph
    hidden, labelled = data.graph, np.concatenate([data.train, data.val])
    if not links:
        G = hidden = sfg.Graph(hidden.whole.X, None, hidden.whole.s)[hidden.nodes]
    options |= {"encoders": SEARCH_ENCODERS}
    if data.quick:
        options |= {"candidates": [sfg.GraphLinearClassifier()], "cv": 2}
    model = sfg.FairGNNClassifierCV(constraint="delta_sp", random_state=data.seed, **options)
    if by_group:
        model = sfg.FairThresholdClassifier(model, constraint="delta_sp")
    training = hidden[labelled], data.target[labelled]
    model.fit(*training)
    for bound in BOUNDS:
        yield bound, model.with_rule(*training, max_gap=bound).predict(G)


def searched(estimator, *grids):
    """A method that tries an estimator with each setting of these grids."""
    settings = list(ParameterGrid(grids))
    assert len(settings) == BUDGET

    def method(data):
        for setting in settings[: 1 if data.quick else None]:
            model = clone(estimator).set_params(**setting)
            names = model.get_params()
            model.set_params(**{name: data.seed for name in names if name.endswith("random_state")})
            if data.quick:
                model.set_params(**{name: 6 for name in names if name.endswith("_epochs")})
            yield None, fit(model, data).predict(data.graph)

    return method


def before_network(transformer, **options):
    return Pipeline([("edit", transformer), ("clf", sfg.FairGNNClassifier(**options))])


def best_trees(data, y, settings=TREES):
    """The columns and the fitted boosted trees that have the least loss on the validation nodes."""
    trials = []
    for hops, leaves in settings[: 1 if data.quick else None]:
        X = sfg.NodeFeatures(hops).fit_transform(data.graph)
        trees = HistGradientBoostingClassifier(
            max_leaf_nodes=leaves,
            max_iter=3 if data.quick else 200,
            early_stopping=True,
            random_state=data.seed,
        ).fit(X[data.train], y[data.train])
        trials.append((log_loss(y[data.val], trees.predict_proba(X[data.val])), X, trees))
    return min(trials, key=lambda trial: trial[0])[1:]


def fairlearn_reduction(data):
    y, s = data.target, data.s
    X, trees = best_trees(data, y, TREES[: BUDGET - len(BOUNDS)])  # each bound is a fit too
    trees = clone(trees).set_params(early_stopping=False, max_iter=trees.n_iter_)
    # The trees would bin the columns again in each weighted fit, which takes most of their time.
    X = np.ceil(rankdata(X, method="min", axis=0) * trees.max_bins / len(X))
    # fairlearn bounds each group's distance from the overall rate, and not from the other group.
    larger_share = np.bincount(s[data.train]).max() / len(data.train)
    for bound in BOUNDS[: 1 if data.quick else None]:
        parity = DemographicParity(difference_bound=bound * larger_share)
        model = ExponentiatedGradient(trees, parity, nu=REDUCTION_TOLERANCE)
        model.fit(X[data.train], y[data.train], sensitive_features=s[data.train])
        yield None, model.predict(X, random_state=data.seed)


def fairlearn_thresholds(data):
    y, s = data.target, data.s
    X, trees = best_trees(data, y)
    for bound in BOUNDS:
        model = ThresholdOptimizer(
            estimator=trees, prefit=True, predict_method="predict_proba", tol=bound
        )
        model.fit(X[data.val], y[data.val], sensitive_features=s[data.val])
        yield bound, model.predict(X, sensitive_features=s, random_state=data.seed)


def oxonfair(data, *, by_group=False):
    def probabilities_of(target):
        """A function of the nodes' positions, so that each target can have its own columns."""
        X, trees = best_trees(data, target)
        return lambda nodes: trees.predict_proba(X[nodes[:, 0]])

    y, s, options = data.target, data.s, {}
    nodes = np.arange(len(y))[:, None]
    if not by_group:
        groups = probabilities_of(s)
        # Its fast search fails where one group is never likelier than its threshold of 2/3.
        is_fast = groups(nodes[data.val]).max(axis=0).min() > 2 / 3
        options = {"inferred_groups": groups, "use_fast": bool(is_fast)}
    validation = DataDict(y[data.val], nodes[data.val], s[data.val])
    model = FairPredictor(probabilities_of(y), validation, **options)
    # It asks for labels in prediction too, and for groups even where it infers them.
    everyone = DataDict(np.zeros_like(y), nodes, s * by_group)
    for bound in BOUNDS:
        objectives = group_metrics.accuracy, group_metrics.demographic_parity
        model.fit(*objectives, bound, recompute=bound == BOUNDS[0])
        yield bound, model.predict(everyone)


METHODS = {
    "Search": self_tuning,
    "Search, neighbour labels": partial(self_tuning, neighbour_labels=True),
    "Search, no links": partial(self_tuning, links=False),
    "Search, no inferred groups": partial(self_tuning, infer_groups=False),
    "fairlearn": fairlearn_reduction,
    "OxonFair": oxonfair,
    "Penalty": searched(sfg.FairGNNClassifier(), {"encoder": ENCODERS, "lam": [0, 0.25, 1, 2, 8]}),
    "FairEST": searched(
        before_network(sfg.FairESTTransformer(), penalty="train"),
        {"clf__encoder": ENCODERS, "edit__k": [0, 2], "clf__lam": [1, 10]},
        {"clf__encoder": ENCODERS, "edit__k": [1], "clf__lam": [0.1]},
    ),
    "Graphair": searched(
        before_network(sfg.GraphairTransformer(), encoder="mlp", lam=0),
        {"edit__alpha": [0, 0.1, 0.3, 1, 10], "clf__n_layers": [1, 2]},
    ),
    "FairGNN": searched(
        sfg.AdversarialGNNClassifier(), {"encoder": ENCODERS, "alpha": [0, 1, 4, 16, 64]}
    ),
    "NIFTY": searched(
        sfg.NIFTYClassifier(), {"encoder": ENCODERS, "lam": [0.2, 0.4, 0.6, 0.8, 0.95]}
    ),
    "EDITS": searched(
        before_network(sfg.EDITSTransformer(), lam=0),
        {"clf__encoder": ENCODERS, "edit__n_drop": ["auto", 4], "edit__closing": [0.1, 0.5]},
        {"clf__encoder": ENCODERS, "edit__closing": [0.9]},
    ),
    "FairVGNN": searched(
        sfg.FairVGNNClassifier(),
        {"encoder": ENCODERS, "epsilon": [0.01, 0.03, 0.1, 0.3, 1]},
    ),
    "FairSIN": searched(
        sfg.FairSINClassifier(),
        {"encoder": ENCODERS, "delta": [0.25, 1, 4]},
        {"encoder": ENCODERS, "variant": ["F", "G"]},
    ),
    "FairGB": searched(
        sfg.FairGBClassifier(),
        {"encoder": [None, "gcn"], "eta": [0, 0.25, 0.5, 0.75, 1]},
    ),
    "FairSAD": searched(
        sfg.FairSADClassifier(), {"alpha": [0.01, 0.25], "beta": [0, 0.1, 0.5, 1, 4]}
    ),
    "FairINV": searched(
        sfg.FairINVClassifier(), {"encoder": ENCODERS, "alpha": [0.1, 0.5, 2, 10, 50]}
    ),
    "FairGKD": searched(
        sfg.FairGKDClassifier(),
        {"encoder": ENCODERS, "temperature": [0.1, 0.3, 0.5, 0.7, 0.9]},
    ),
    "Search, by group": partial(self_tuning, by_group=True),
    "fairlearn, by group": fairlearn_thresholds,
    "OxonFair, by group": partial(oxonfair, by_group=True),
}
