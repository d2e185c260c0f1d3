"""What the defaults, the self-tuning models and the extensions of FairEST are worth."""

import numpy as np
from sklearn.pipeline import make_pipeline
from study import Study, fit, grid, load, score, split, spread, summaries, summary, with_groups

from skfairgraph import (
    FairESTTransformer,
    FairGNNClassifier,
    FairGNNClassifierCV,
    FairThresholdClassifier,
    Graph,
)
from skfairgraph.datasets import make_biased_graph

GRAPHS = ["Bail", "Bail without TIME", "Credit", "German", "NBA"]
EDITS = {
    "edit": {},
    "edit, sizes kept": {"preserve_group_sizes": True},
    "edit, rewired": {"rewire": 1.0},
}


def make_model(name, graph, seed, quick):
    shared = {"random_state": seed, **({"max_epochs": 2} if quick else {})}
    if name.startswith("search"):
        scoring = "balanced_accuracy" if graph == "German" else "accuracy"
        search = FairGNNClassifierCV(scoring=scoring, **shared)
        return search if name == "search" else FairThresholdClassifier(search, scoring=scoring)
    edit, _, penalty = name.partition(" + ")
    steps = [FairESTTransformer(**EDITS[edit], random_state=seed)] if edit in EDITS else []
    return make_pipeline(
        *steps, FairGNNClassifier(lam=float("penalty" in (edit, penalty)), **shared)
    )


def real_run(graph, model, hidden, seed, quick):
    """Scores on the test nodes, and on all outside training and validation, as ``all_…``."""
    data = load(graph, quick)
    G, y = data.graph, data.target
    others = np.setdiff1d(np.arange(len(y)), [*data.train, *data.val])
    s = G.whole.s.astype(float)
    s[G.nodes[others]] = np.nan
    fitted = fit(make_model(model, graph, seed, quick), data, with_groups(data, s) if hidden else G)
    return score(fitted, G[data.test], y[data.test]) | score(fitted, G[others], y[others], "all_")


def real_table(study, name, graphs, models):
    cases = grid(
        graph=study.pick(graphs, graphs[:1]), model=models, hidden=[False, True], seed=study.seeds
    )
    rows = []
    for (graph, model), runs in study.run(real_run, cases).groupby(["graph", "model"], sort=False):
        seen, hidden = runs[~runs.hidden], runs[runs.hidden]
        gaps = {"Gaps, all": spread(seen.all_gaps), "Gaps, all, hidden": spread(hidden.all_gaps)}
        rows.append({"Graph": graph, "Model": model, **summary(seen), **gaps})
    study.table(name, rows)


def defaults(study):
    real_table(study, "defaults", GRAPHS, ["plain", "penalty", "edit + penalty"])


def tuned(study):
    real_table(study, "tuned", GRAPHS, ["search", "search + thresholds"])


def task_run(task, model, seed, quick):
    n_nodes = 300 if quick else 10_000
    shape = {
        "3 classes, 3 groups": {"n_classes": 3, "n_groups": 3, "n_features": 12},
        "2 × 2 intersections": {"n_groups": 4},
        "a minority of a fifth": {"n_groups": 5},
    }.get(task, {})

    def make(seed):
        return make_biased_graph(n_nodes, base_rate_gap=0.3, **shape, random_state=seed)

    (X, A, s), y = make(200 + seed)
    if task == "2 × 2 intersections":
        s = np.column_stack(np.divmod(s, 2))
    if task == "a minority of a fifth":
        s = s == 1
    data = split(Graph(X, A, s), y, [0.3, 0.1])
    seen = (
        Graph(X, A, np.where(np.arange(n_nodes) % 10, np.nan, s)) if "tenth" in task else data.graph
    )
    fitted = fit(make_model(model, task, seed, quick), data, seen)
    if task == "a new graph":
        new, new_y = make(300 + seed)
        return score(fitted, Graph(*new), new_y)
    return score(fitted, data.graph[data.test], y[data.test])


def tasks(study):
    names = [
        "2 classes, 2 groups",
        "3 classes, 3 groups",
        "2 × 2 intersections",
        "a tenth of s known",
        "a new graph",
    ]
    models = ["plain", "edit", "penalty", "edit + penalty"]
    runs = study.run(task_run, grid(task=names, model=models, seed=study.seeds))
    study.table("tasks", summaries(runs, "task", "model"))


def edits(study):
    cases = grid(
        graph=study.pick(["Bail", "Credit", "German"], ["Bail"]),
        model=EDITS,
        hidden=[False],
        seed=study.seeds,
    )
    synthetic = study.run(
        task_run, grid(task=["a minority of a fifth"], model=["plain", *EDITS], seed=study.seeds)
    )
    rows = summaries(study.run(real_run, cases), "graph", "model")
    study.table(
        "edits", rows + summaries(synthetic.rename(columns={"task": "graph"}), "graph", "model")
    )


if __name__ == "__main__":
    Study(__doc__, {part.__name__: part for part in (defaults, tuned, tasks, edits)})
