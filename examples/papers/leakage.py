"""What Graphair's embedding gives away of the group, and what it keeps of the label."""

import numpy as np
from study import Study, grid, load, spread, without_group_column

from skfairgraph import Graph, GraphairTransformer
from skfairgraph.datasets import make_biased_graph
from skfairgraph.metrics import leakage

SYNTHETIC = {
    "Synthetic": {"n_nodes": 6000, "n_features": 16},
    "Two columns": {"n_nodes": 4000, "n_features": 2},
    "276 columns": {"n_nodes": 3500, "n_features": 276, "degree": 18},
    "Three groups": {"n_nodes": 6000, "n_features": 12, "n_groups": 3},
}
# The guard's constants were chosen on the first list, and on NBA and DPAH.
TUNED_ON = ["Income", "Income, no edges", "Credit", "German", "German, no edges", "Amherst41"]
TUNED_ON += ["Credit, no edges", "German, fresh", "Synthetic", "Two columns", "276 columns"]
OTHERS = ["Bail", "Income, by sex", "Johns Hopkins55", "Three groups"]
OTHERS += ["Income, fresh", "Synthetic, fresh", "Income, unlinked"]
# Tables without links, on which the guard does badly: see make_hard_table.
HARD = {
    "The label's column, shifted by 1": {"shift": 1},
    "The label's column, shifted by 2": {"shift": 2},
    "The label's column, shifted by 4": {"shift": 4},
    "Among 8 columns": {},
    "Among 50 columns": {"n_columns": 50},
    "Among 200 columns": {"n_columns": 200},
}
SETTINGS = {
    "published": {"objective": "published"},
    "one epoch": {"warmup_epochs": 0, "max_epochs": 1},
    "α = 0": {"alpha": 0},
    "α = 0.1": {"alpha": 0.1},
    "default": {},
    "α = 10": {"alpha": 10},
    "λ = 0.1": {"lam": 0.1},
    "no augmenter": {"feature_masking": False, "edge_perturbation": False},
}


def make_hard_table(n_nodes, n_columns=8, shift=0):
    """The label is the first column's sign. Then the group shifts that column, or the second."""
    rng = np.random.default_rng(100)
    X, s = rng.normal(size=(n_nodes, n_columns)), rng.integers(2, size=n_nodes)
    y = X[:, 0] > 0
    X[:, 0 if shift else 1] += (shift or 1) * s
    return Graph(X, None, s), y


def graph_and_labels(name, quick):
    if name in HARD:
        return make_hard_table(200 if quick else 4000, **HARD[name])
    name, _, variant = name.partition(", ")
    if name in SYNTHETIC and not quick:
        G, y = make_biased_graph(**SYNTHETIC[name], random_state=100)
    else:
        data = load(name, quick, *["sex"] * (variant == "by sex"))
        G, y = without_group_column(data, name), np.asarray(data.target)
    if variant == "no edges":
        G = Graph(G.X, None, G.s)
    return G, y > np.median(y) if len(np.unique(y)) > 2 else y


def measure(G, y):
    """The probes' AUC for the group, and that of the same trees for the label."""
    aucs = {**leakage(G), "label": leakage((G.X, None, y))["trees"]}
    return {name: 100 * auc for name, auc in aucs.items()}


def leakage_run(graph, setting, seed, quick):
    G, y = graph_and_labels(graph, quick)
    seen, probed = np.array_split(np.random.default_rng(seed).permutation(len(y)), 2)
    training, new = G.hide_groups(probed), G[probed]
    if graph.endswith("fresh"):  # the two halves become graphs of their own
        training, new = G.subgraph(seen), G.subgraph(probed)
    if graph.endswith("unlinked"):  # the probed nodes arrive later, and without their links
        training, new = G.subgraph(seen), Graph(G.X[probed], None, G.s[probed])
    if setting == "columns":
        return measure(new, y[probed])
    options = {**SETTINGS[setting], **({"warmup_epochs": 1, "max_epochs": 1} if quick else {})}
    model = GraphairTransformer(**options, random_state=seed).fit(training)
    return measure(model.transform(new), y[probed])


def results(study, graph, setting):
    return study.run(leakage_run, grid(graph=[graph], setting=[setting], seed=study.seeds))


def before_and_after(study, names):
    rows = []
    for graph in names:
        before, after = (results(study, graph, each) for each in ("columns", "default"))
        rows.append(
            {
                "Graph": graph + " *" * (graph in TUNED_ON),
                "Group, columns": spread(before.trees),
                "Group, embedding": spread(after.trees),
                "Group, linear probe": spread(after.linear),
                "Label, columns": spread(before.label),
                "Label, embedding": spread(after.label),
            }
        )
    return rows


def graphs(study):
    names = study.pick(TUNED_ON + OTHERS, ["Synthetic, fresh"])
    study.table("leakage-graphs", before_and_after(study, names))


def limits(study):
    study.table("leakage-limits", before_and_after(study, study.pick(HARD, list(HARD)[:1])))


def settings(study):
    rows = []
    for setting in study.pick(SETTINGS, ["default"]):
        rows.append({"Setting": setting})
        for graph in study.pick(["Income", "Synthetic"], ["Synthetic"]):
            runs = results(study, graph, setting)
            rows[-1] |= {
                f"{graph}: group": spread(runs.trees),
                f"{graph}: label": spread(runs.label),
            }
    study.table("leakage-settings", rows)


if __name__ == "__main__":
    Study(__doc__, {part.__name__: part for part in (graphs, limits, settings)})
