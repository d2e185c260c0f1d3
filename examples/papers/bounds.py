"""The self-tuning models' verdicts against the truth, and the price of bounding both gaps."""

from study import Study, grid, halves, score

from skfairgraph import (
    FairGNNClassifierCV,
    FairThresholdClassifier,
    GraphLinearClassifier,
    GraphTreesClassifier,
)
from skfairgraph.datasets import make_biased_graph
from skfairgraph.metrics import fairness_scores

N_FRESH = 100_000
RULES = grid(constraint=["delta_sp", "delta_eo", "both"], max_gap=[0.05, 0.15, 0.4])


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
    Study(__doc__, {part.__name__: part for part in (verdicts, both)})
