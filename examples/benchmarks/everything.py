"""Every estimator, metric and generator, on graphs of every shape."""

import warnings

import graphs
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from timing import in_new_process, seconds

import skfairgraph
from skfairgraph import FairGNNClassifier, datasets, metrics

SHAPES = ["small", "large", "wide", "dense", "heavy-tailed"]
REQUIRED = {"OnFeatures": [StandardScaler()], "FairThresholdClassifier": [LogisticRegression()]}


def _time_estimators(shape):
    warnings.simplefilter("ignore")
    rows = []
    for name in skfairgraph.__all__:
        kind = getattr(skfairgraph, name)
        if not (isinstance(kind, type) and issubclass(kind, BaseEstimator)):
            continue
        if name == "FairLinkClassifier":  # it reads pairs, and has a suite of its own
            continue
        model, data = kind(*REQUIRED.get(name, [])), graphs.load(shape)
        if "random_state" in model.get_params():
            model.set_params(random_state=0)
        if not hasattr(model, "predict"):
            last = (
                LogisticRegression() if name == "NodeFeatures" else FairGNNClassifier("mlp", lam=0)
            )
            model = make_pipeline(model, last)
        pair = data.graph[data.train], data.target[data.train]
        times = {
            "fit": seconds(model.fit, lambda pair=pair: pair, repeats=1),
            "predict": seconds(model.predict, lambda: [graphs.load(shape).graph], repeats=1),
        }
        if shape == "small":
            search = GridSearchCV(model, {}, cv=2, scoring=metrics.fairness_scores, refit=False)
            times["2-fold search"] = seconds(search.fit, lambda pair=pair: pair, repeats=1)
        rows.append({"graph": shape, "estimator": name, **times})
    return rows


def estimators():
    """Default settings, in seconds; a transformer is timed in a Pipeline with a small classifier.

    GiB is the peak over a graph's rows.
    """
    rows = []
    for shape in SHAPES:
        timed, peak = in_new_process(_time_estimators, shape)
        rows += [{**row, "GiB": peak} for row in timed]
    return rows


def _time_functions(shape):
    data = graphs.load(shape)
    G, y = data.graph, data.target
    model = FairGNNClassifier(max_epochs=5).fit(G, y)
    predicted = model.predict(G)
    calls = {"Graph": (skfairgraph.Graph, *G)}
    for name in ("node_homophily", "edge_homophily", "attribute_bias", "structural_bias"):
        calls[name] = getattr(metrics, name), G
    calls["leakage"] = metrics.leakage, G
    for name in ("counterfactual_unfairness", "instability"):
        calls[name] = getattr(metrics, name), model, G
    calls["fairness_scores"] = metrics.fairness_scores, model, G, y
    times = {
        name: seconds(call, lambda rest=rest: rest, 1) for name, (call, *rest) in calls.items()
    }
    for name in ("delta_sp", "delta_eo", "delta_odds"):
        gap = getattr(metrics, name)
        times[name] = seconds(lambda gap=gap: gap(y, predicted, sensitive_features=G.s))
    return times


def functions():
    """Graph and the metrics, in milliseconds."""
    times = {shape: _time_functions(shape) for shape in SHAPES}
    return [
        {"function": name, **{shape: 1000 * times[shape][name] for shape in SHAPES}}
        for name in times[SHAPES[0]]
    ]


def generators():
    """In seconds, by the number of nodes."""
    makers = {
        "make_biased_graph": datasets.make_biased_graph,
        "make_csbm_s": lambda n: datasets.make_csbm_s(n, h_y=0.7, h_s=0.7),
        "make_dpah": lambda n: datasets.make_dpah(n, h_majority=0.8, h_minority=0.8),
        "similarity_graph": lambda n: datasets.similarity_graph(
            datasets.make_biased_graph(n)[0].X, 0.9
        ),
    }
    return [
        {"function": name, **{n: seconds(make, lambda n=n: [n], 2) for n in (1000, 10_000, 50_000)}}
        for name, make in makers.items()
    ]
