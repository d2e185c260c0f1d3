"""FairGB, FairSAD, FairINV and FairGKD, each against its own backbone."""

import numpy as np
import pandas as pd
from study import Study, fit, grid, load, score, split, summary, without_group_column

from skfairgraph import FairGBClassifier, FairGKDClassifier, FairINVClassifier, FairSADClassifier

GRAPHS = ["Bail", "Bail, half labelled", "Credit", "German", "Income", "Synthetic"]
# For each method, the parameters that turn it off, and then those of its other rows.
METHODS = {
    "FairGB": (
        FairGBClassifier,
        {
            "backbone": {"blend": False, "balance": False},
            "default": {},
            "gap_weight=0": {"gap_weight": 0},
            "blend_neighbours=False": {"blend_neighbours": False},
        },
    ),
    "FairSAD": (
        FairSADClassifier,
        {"backbone": {"alpha": 0, "beta": 0}, "default": {}, "gap_weight=0": {"gap_weight": 0}},
    ),
    "FairINV": (FairINVClassifier, {"backbone": {"n_partitions": 0}, "default": {}}),
    "FairGKD": (FairGKDClassifier, {"backbone": {"distil": False}, "default": {}}),
}


def newer_run(graph, method, setting, seed, quick):
    data = load(graph.removesuffix(", half labelled"), quick)
    if graph.endswith("half labelled"):
        data = split(data.graph, data.target, [0.5, 0.25])
    kind, settings = METHODS[method]
    model = kind(**settings[setting], random_state=seed)
    if quick:
        model.set_params(**{name: 6 for name in model.get_params() if name.endswith("_epochs")})
    G = without_group_column(data, graph)
    fit(model, data, G.hide_groups(data.test))
    return score(model, G[data.test], data.target[data.test])


def difference(runs, backbone, name):
    """The mean of the seeds' differences from the backbone, with its standard error."""
    differences = pd.Series(runs[name].to_numpy() - backbone[name].to_numpy())
    return f"{differences.mean():+.1f} ± {np.nan_to_num(differences.sem()):.1f}"


def newer(study):
    cases = [
        case
        for graph in study.pick(GRAPHS, GRAPHS[:1])
        for method, (_, settings) in METHODS.items()
        for case in grid(graph=[graph], method=[method], setting=settings, seed=study.seeds)
    ]
    rows = []
    for (graph, method, setting), runs in study.run(newer_run, cases).groupby(
        ["graph", "method", "setting"], sort=False
    ):
        name = method if setting == "default" else f"{method}, {setting}"
        row = {"Graph": graph, "Model": name, **summary(runs)}
        if setting == "backbone":
            backbone = runs
        else:
            row["Change in accuracy"] = difference(runs, backbone, "accuracy")
            change = runs.gaps.mean() / backbone.gaps.mean() - 1
            row["Change in gaps"] = f"{difference(runs, backbone, 'gaps')} ({100 * change:+.0f} %)"
        rows.append(row)
    study.table("newer", rows)


if __name__ == "__main__":
    Study(__doc__, {"newer": newer})
