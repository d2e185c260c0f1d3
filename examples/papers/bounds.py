"""The self-tuning models against the truth, and against their rivals.

The part ``rivals`` needs fairlearn, and takes OxonFair too where that is installed.
"""

from importlib.util import find_spec

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from study import Study, grid, load, score, spread, without_group_column

from skfairgraph import (
    FairGNNClassifier,
    FairGNNClassifierCV,
    FairThresholdClassifier,
    GraphLinearClassifier,
    GraphTreesClassifier,
    NodeFeatures,
)
from skfairgraph.datasets import make_biased_graph
from skfairgraph.metrics import delta_sp, fairness_scores

N_FRESH = 100_000
RULES = grid(constraint=["delta_sp", "delta_eo", "both"], max_gap=[0.05, 0.15, 0.4])
GRAPHS = ["German", "NBA", "Income", "Bail", "Bail without TIME", "Credit", "Amherst41"]
GRAPHS += ["Johns Hopkins55", "Synthetic"]


def quick_options(quick):
    return {"candidates": [GraphLinearClassifier()], "cv": 2} if quick else {}


def verdict_run(model, labels, groups, seed, quick):
    """For each rule, whether it is claimed to be met, and whether that is false on a new graph."""
    shape = {"n_groups": groups, "n_features": max(8, 2 * groups), "random_state": seed}
    G, y = make_biased_graph(labels * 5 // 4, **shape)
    fresh = make_biased_graph(500 if quick else N_FRESH, **{**shape, "random_state": 1000 + seed})
    tables = [GraphLinearClassifier(), GraphTreesClassifier(hops=1, max_iter=60)]
    fitted = {
        "default search": FairGNNClassifierCV(random_state=seed, **quick_options(quick)),
        "search": FairGNNClassifierCV(candidates=tables, random_state=seed),
        "thresholds": FairThresholdClassifier(GraphLinearClassifier()),
    }[model]
    training = G[:labels], y[:labels]
    fitted.set_params(max_gap=1).fit(*training)
    claims, errors = [], []
    for rule in RULES:
        if model == "default search" and rule["max_gap"] > 0.05:
            continue
        bounded = fitted.with_rule(*training, **rule)
        claims.append(bounded.gap_met_)
        if bounded.gap_met_:
            scores = fairness_scores(bounded, *fresh)
            errors.append(
                max(-scores[f"neg_{gap}"] for gap in bounded.gaps_.index) > rule["max_gap"]
            )
    at_five = claims[:: len(claims) // 3]
    return {"runs": len(claims), "met": sum(claims), "false": sum(errors), "at_five": sum(at_five)}


def verdicts(study):
    sizes = {
        "labels": study.pick([500, 5000, 50_000], [200]),
        "groups": study.pick([2, 5, 20], [2]),
        "seed": range(study.pick(10, 1)),
    }
    cases = grid(model=["thresholds", "search"], **sizes)
    cases = [
        each for each in cases if each["seed"] < 5 or each["labels"] * each["groups"] < 200_000
    ]
    cases += grid(
        model=["default search"], **{**sizes, "labels": sizes["labels"][-1:], "groups": [2]}
    )
    runs = study.run(verdict_run, cases).groupby(["model", "labels", "groups"], sort=False)
    rows = [
        {
            "Model": model,
            "Labels": f"{labels:,}",
            "Groups": groups,
            "Rules": each.runs.sum(),
            "Met": each.met.sum(),
            "Falsely met": each.false.sum(),
            "Met at 5 points": f"{each.at_five.sum()} of {3 * len(each)}",
        }
        for (model, labels, groups), each in runs
    ]
    study.table("verdicts", rows)


def halves(graph, seed, quick, *, edges=True):
    """The whole graph without a column of s, that with the test groups hidden, and the split."""
    data = load(graph.removesuffix(" by sex"), quick, *["sex"] * graph.endswith(" by sex"))
    G, y = without_group_column(data, graph, edges=edges), data.target
    train, test = train_test_split(np.arange(len(y)), test_size=0.5, random_state=seed)
    return G, G.hide_groups(test), y, train, test


def accuracy_run(graph, seed, quick):
    G, hidden, y, train, test = halves(graph, seed, quick)
    trees = HistGradientBoostingClassifier(max_iter=2 if quick else 100, random_state=seed)
    plain = {"lam": 0, "max_epochs": 2 if quick else 200, "random_state": seed}
    search = {"max_gap": 1, "random_state": seed, **quick_options(quick)}
    models = {
        "Search": FairGNNClassifierCV(**search),
        "With neighbour labels": FairGNNClassifierCV(neighbour_labels=True, **search),
        "Trees": make_pipeline(NodeFeatures(0), trees),
        "Trees, 2 hops": make_pipeline(NodeFeatures(2), trees),
        "Linear, 2 hops": make_pipeline(NodeFeatures(2), StandardScaler(), LogisticRegression()),
        "GCN, 2 × 64": FairGNNClassifier(n_layers=2, hidden_size=64, **plain),
    }
    return {
        name: 100 * model.fit(hidden[train], y[train]).score(G[test], y[test])
        for name, model in models.items()
    }


def accuracy(study):
    runs = study.run(accuracy_run, grid(graph=study.pick(GRAPHS, GRAPHS[:1]), seed=study.seeds[:3]))
    models = runs.columns.drop(["graph", "seed"])
    rows = [
        {"Graph": graph, **{name: spread(each[name]) for name in models}}
        for graph, each in runs.groupby("graph", sort=False)
    ]
    study.table("accuracy", [*rows, {"Graph": "Mean", **runs[models].mean().round(1)}])


def rival_predictions(X, y, s, train, test, seed):
    """Decisions for the test nodes at equal selection rates, by rivals over boosted trees."""
    from fairlearn.postprocessing import ThresholdOptimizer
    from fairlearn.reductions import DemographicParity, ExponentiatedGradient

    def trees():
        return HistGradientBoostingClassifier(random_state=seed)

    first, second = train_test_split(train, test_size=0.3, random_state=seed)
    model = trees().fit(X[first], y[first])
    by_group = ThresholdOptimizer(estimator=model, prefit=True, predict_method="predict_proba")
    by_group.fit(X[second], y[second], sensitive_features=s[second])
    reduction = ExponentiatedGradient(
        trees(), DemographicParity(difference_bound=0.01), max_iter=12
    )
    reduction.fit(X[train], y[train], sensitive_features=s[train])
    predictions = {
        "fairlearn": reduction.predict(X[test], random_state=seed),
        "fairlearn, by group": by_group.predict(
            X[test], sensitive_features=s[test], random_state=0
        ),
    }
    if find_spec("oxonfair"):
        from oxonfair import DataDict, FairPredictor, group_metrics

        for name, inferred in {
            "OxonFair": trees().fit(X[first], s[first]),
            "OxonFair, by group": False,
        }.items():
            validation = DataDict(y[second], X[second], s[second])
            # Its fast search fails where one group is never likely.
            is_fast = inferred is False or inferred.predict_proba(X[second]).max(0).min() > 2 / 3
            fair = FairPredictor(
                model, validation, inferred_groups=inferred, use_fast=bool(is_fast)
            )
            fair.fit(group_metrics.accuracy, group_metrics.demographic_parity, 0.015)
            predictions[name] = fair.predict(DataDict(y[test], X[test], s[test]))
    return predictions


def at_parity(predictions, G, y):
    return {
        name: [100 * np.mean(each == y), 100 * delta_sp(y, each, sensitive_features=G.s)]
        for name, each in predictions.items()
    }


def rivals_run(graph, edges, seed, quick):
    G, _, y, train, test = halves(graph, seed, quick, edges=edges)
    X = NodeFeatures(2 * edges).fit_transform(G)
    predictions = rival_predictions(X, y, G.groups.codes, train, test, seed)
    return at_parity(predictions, G[test], y[test])


def parity_run(graph, edges, seed, quick):
    G, hidden, y, train, test = halves(graph, seed, quick, edges=edges)
    goal, options = {"constraint": "delta_sp"}, {"random_state": seed, **quick_options(quick)}
    search = FairGNNClassifierCV(**goal, **options)
    models = {"Search": search, "Search, by group": FairThresholdClassifier(search, **goal)}
    predictions = {
        name: model.fit(hidden[train], y[train]).predict(G[test]) for name, model in models.items()
    }
    return at_parity(predictions, G[test], y[test])


def rivals(study):
    graphs = study.pick(["Income", "Income by sex", "Bail", "Credit", "Synthetic"], ["Income"])
    cases = grid(graph=graphs, edges=[True, False], seed=study.seeds[:3])
    runs = study.run(parity_run, cases)
    if not study.quick:
        runs = runs.merge(study.run(rivals_run, cases), on=["graph", "edges", "seed"])
    models = runs.columns.drop(["graph", "edges", "seed"])
    rows = [
        {
            "Graph": graph + ", no edges" * (not edges),
            **{name: "{:.1f} ({:.1f})".format(*np.mean([*each[name]], axis=0)) for name in models},
        }
        for (graph, edges), each in runs.groupby(["graph", "edges"], sort=False)
    ]
    study.table("rivals", rows)


def both_run(graph, model, seed, quick):
    G, hidden, y, train, test = halves(graph, seed, quick)
    fitted = FairGNNClassifierCV(
        infer_groups=model != "infer_groups=False", random_state=seed, **quick_options(quick)
    )
    fitted = FairThresholdClassifier(fitted) if model == "by group" else fitted
    return score(fitted.fit(hidden[train], y[train]), G[test], y[test])


def both(study):
    graphs = study.pick(["Income", "Bail", "Credit", "Amherst41", "Synthetic"], ["Income"])
    models = ["default", "infer_groups=False", "by group"]
    cases = grid(graph=graphs, model=models, seed=study.seeds[:3])
    # Bail's accuracy follows the luck of each split's gap, so it gets more of them.
    cases += grid(graph=study.pick(["Bail"], []), model=["default"], seed=range(3, 12))
    runs = study.run(both_run, cases)
    rows = [
        {"Graph": graph}
        | {
            model: f"{own.accuracy.mean():.1f} ({own.sp.mean():.1f}, {own.eo.mean():.1f})"
            for model, own in each.groupby("model", sort=False)
        }
        for graph, each in runs.groupby("graph", sort=False)
    ]
    study.table("both", rows)


if __name__ == "__main__":
    Study(__doc__, {part.__name__: part for part in (verdicts, accuracy, rivals, both)})
