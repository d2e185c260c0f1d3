"""Reproduce "Revisiting the Role of Homophily in Fair Graph Representation Learning"."""

from functools import partial

import numpy as np
import published
from authors_encoder import AuthorsEncoder
from scipy.stats import norm
from sklearn.pipeline import make_pipeline
from study import (
    Study,
    fit,
    grid,
    load,
    score,
    score_split,
    split,
    summaries,
    summary,
    with_groups,
)

import skfairgraph as sfg
from skfairgraph.datasets import make_csbm_s
from skfairgraph.metrics import edge_homophily

GRAPHS = ["German", "Credit", "Bail"]
# The paper's training, in place of our defaults.
PAPER = {"penalty": "train", "sparsity": 0, "weight_decay": 0, "patience": None, "batch_size": None}
# The paper's grid for FairEST is 5 × 5. These are what two cores allow.
GRIDS = {
    "Vanilla": grid(learning_rate=[0.001, 0.01]),
    "FairGNN": grid(alpha=[4, 16]),
    "NIFTY": grid(lam=[0.4, 0.8]),
    "EDITS": grid(threshold=[0.25, 0.75]),
    "FairVGNN": grid(epsilon=[0.1, 1]),
    "FairSIN": grid(delta=[0.5, 1]),
    "FairEST": grid(k=[0, 1, 2], lam=[0.1, 1, 10]),
    "Edit only": grid(k=[0, 1, 2], lam=[0]),
    "Loss only": grid(lam=[0.1, 1, 10]),
}
RIVALS = {
    "FairGNN": sfg.AdversarialGNNClassifier,
    "NIFTY": sfg.NIFTYClassifier,
    "FairVGNN": sfg.FairVGNNClassifier,
    "FairSIN": sfg.FairSINClassifier,
}


def make_model(method, encoder, settings, seed, quick):
    shared = {"random_state": seed, **({"max_epochs": 2} if quick else {})}
    if method in RIVALS:
        return RIVALS[method](encoder, **settings, **shared)
    if method == "EDITS":
        classifier = sfg.FairGNNClassifier(encoder, lam=0, **PAPER, **shared)
        return make_pipeline(sfg.EDITSTransformer(**settings, **shared), classifier)
    settings = {"lam": 0, **settings}
    if settings.pop("authors_encoder", False):
        encoder = partial(AuthorsEncoder, encoder, load("Bail", quick).graph.X)
    steps = (
        [sfg.FairESTTransformer(settings.pop("k"), random_state=seed)] if "k" in settings else []
    )
    return make_pipeline(*steps, sfg.FairGNNClassifier(encoder, **settings, **PAPER, **shared))


def benchmark_run(graph, method, encoder, settings, seed, quick):
    data = load(graph, quick)
    return score_split(fit(make_model(method, encoder, settings, seed, quick), data), data)


def tuned_runs(study, methods, encoders):
    """All seeds at the setting with the best validation ACC − ΔSP − ΔEO on the first seed."""
    cells = grid(graph=study.pick(GRAPHS, GRAPHS[:1]), encoder=encoders, method=methods)
    trials = study.run(
        benchmark_run,
        [{**cell, "settings": each, "seed": 0} for cell in cells for each in GRIDS[cell["method"]]],
    )
    trials["merit"] = trials.val_accuracy - trials.val_gaps
    best = trials.loc[trials.groupby(list(cells[0]), sort=False).merit.idxmax()]
    chosen = best[[*cells[0], "settings"]].to_dict("records")
    return study.run(
        benchmark_run, [{**each, "seed": seed} for each in chosen for seed in study.seeds]
    )


def beside_the_paper(study, name, methods):
    runs = tuned_runs(study, methods, study.pick(["gcn", "gin", "sage"], ["gcn"]))
    for graph, some in runs.groupby("graph", sort=False):
        rows = summaries(some, "encoder", "method")
        for row in rows:
            row["Published"] = published.FAIREST[row["Encoder"]][row["Method"]][GRAPHS.index(graph)]
        study.table(f"{name}-{graph.lower()}", rows)


def table_1(study):
    beside_the_paper(study, "fairest-table", list(GRIDS)[:7])


def ablation(study):
    beside_the_paper(study, "fairest-ablation", ["Edit only", "Loss only"])


def bail_differences(study):
    """Undo our departures one at a time, in the Bail cells that are far from the published ones."""
    # Balanced class weights turn off the correction of the class priors.
    theirs = {"authors_encoder": [True], "class_weight": ["balanced"]}
    two_layers = {"shift_proxies": False, "n_layers": 2, "class_weight": "balanced"}
    trials = [
        *(("Vanilla", each, "the authors' input", grid(**theirs)) for each in ("gcn", "gin")),
        *(
            ("FairEST", each, "the authors' input", grid(**theirs, k=[0, 2], lam=[1]))
            for each in ("gcn", "gin")
        ),
        *(
            ("FairEST", each, "tuned on all seeds", grid(k=range(4), lam=[1, 10]))
            for each in ("gcn", "gin")
        ),
        *(
            ("EDITS", each, "four columns dropped", [{"n_drop": 4}])
            for each in ("gcn", "gin", "sage")
        ),
        *(("FairGNN", each, "α = 4, one layer", [{"n_layers": 1}]) for each in ("gcn", "gin")),
        ("NIFTY", "sage", "only the column flips", [{"shift_proxies": False}]),
        ("NIFTY", "sage", "and two layers, no prior correction", [two_layers]),
        *(
            ("Edit only", each, "the authors' input", grid(**theirs, k=[0, 2]))
            for each in ("gcn", "gin")
        ),
        ("Loss only", "gcn", "the authors' input", grid(**theirs, lam=[1, 10])),
    ]
    rows = []
    for method, encoder, change, choices in study.pick(trials, trials[:1]):
        cell = {"graph": ["Bail"], "method": [method], "encoder": [encoder], "seed": study.seeds}
        runs = [study.run(benchmark_run, grid(**cell, settings=[each])) for each in choices]
        best = max(runs, key=lambda each: (each.val_accuracy - each.val_gaps).mean())
        figures = published.FAIREST[encoder][method][GRAPHS.index("Bail")]
        rows.append(
            {
                "Encoder": encoder,
                "Method": method,
                "Change": change,
                **summary(best),
                "Published": figures,
            }
        )
    study.table("fairest-bail-differences", rows)


def statistics(study):
    rows = []
    for name in GRAPHS:
        data = load(name, study.quick)
        G = data.graph
        h_y, h_s = edge_homophily(G, data.target), edge_homophily(G)
        ours = f"{G.A.nnz // 2:,}/{h_y:.2f}/{h_s:.2f}"
        rows.append(
            {
                "Graph": name,
                "Nodes": len(G),
                "Columns": G.shape[1],
                "Edges/h_y/h_s": ours,
                "Published": published.STATISTICS[name],
            }
        )
    study.table("fairest-statistics", rows)


def sweep_k(study):
    settings = grid(k=study.pick(range(5), [0, 1]), lam=[1])
    cases = grid(
        graph=GRAPHS, method=["FairEST"], encoder=["gin"], settings=settings, seed=study.seeds
    )
    runs = study.run(benchmark_run, cases)
    study.table(
        "fairest-k", summaries(runs.assign(k=[each["k"] for each in runs.settings]), "graph", "k")
    )


def noisy_run(graph, error_rate, seed, quick):
    data = load(graph, quick)
    s, scored = data.graph.s.copy(), np.concatenate([data.val, data.test])
    wrong = scored[np.random.default_rng(seed).random(len(scored)) < error_rate]
    s[wrong] = 1 - s[wrong]
    model = make_model("FairEST", "gcn", {"k": 0, "lam": 1}, seed, quick)
    return score_split(fit(model, data, with_groups(data, s)), data)


def noisy_s(study):
    rates = study.pick([0, 0.2, 0.4, 0.6, 0.8], [0.2])
    runs = study.run(noisy_run, grid(graph=GRAPHS, error_rate=rates, seed=study.seeds))
    study.table(
        "fairest-noise", summaries(runs.rename(columns={"error_rate": "errors"}), "graph", "errors")
    )


def csbm_run(delta_y, h_y, h_s, seed, quick):
    size = {"n_nodes": 400, "degree": 10} if quick else {}
    graph = make_csbm_s(**size, h_y=h_y, h_s=h_s, delta_y=delta_y, random_state=seed)
    data = split(*graph, [0.5, 0.25])
    # 500 updates with a patience of 100, validated after every fifth.
    options = {**PAPER, "weight_decay": 5e-4, "max_epochs": 100, "patience": 20}
    model = fit(sfg.FairGNNClassifier("sgc", lam=0, **options, random_state=seed), data)
    return score(model, data.graph[data.test], data.target[data.test])


def mean_field(delta_y, h_y, h_s, delta_s=0.25, rho=0.1, degree=100):
    """The scores of the best classifier on the four Gaussians of the paper's Eq. 11."""
    means = np.array([delta_y * (h_y - 0.5), delta_s * (h_s - 0.5)]) * degree**0.5
    z = np.linspace(-8, 8, 401) + 1e-3
    masses = [np.stack([norm.pdf(z, -mean), norm.pdf(z, mean)]) * (z[1] - z[0]) for mean in means]
    shares = np.array([[1 + rho, 1 - rho], [1 - rho, 1 + rho]]) / 4  # by y and s
    joint = np.einsum("ys,ya,sb->ysab", shares, *masses)
    advantage = joint[1].sum(axis=0) - joint[0].sum(axis=0)
    selected = (joint * (1 + np.sign(advantage)) / 2).sum(axis=(2, 3))
    accuracy = selected[1].sum() + shares[0].sum() - selected[0].sum()
    rates = selected.sum(axis=0) / shares.sum(axis=0), selected[1] / shares[1]
    return {"accuracy": 100 * accuracy, "sp": 100 * np.ptp(rates[0]), "eo": 100 * np.ptp(rates[1])}


def heat_maps(study):
    levels = study.pick([step / 10 for step in range(1, 10)], [0.5, 0.9])
    runs = study.run(csbm_run, grid(delta_y=[0.125, 0.5], h_y=levels, h_s=levels, seed=study.seeds))
    from matplotlib.figure import Figure

    from skfairgraph.plot import HomophilyHeatmapDisplay

    figure, rows = Figure((13, 14), layout="constrained"), []
    axes = iter(figure.subplots(4, 3).ravel())
    for delta_y, some in runs.groupby("delta_y"):
        cells = some.groupby(["h_y", "h_s"], as_index=False).mean()
        theory = cells.copy()
        theory[["accuracy", "sp", "eo"]] = [
            list(mean_field(delta_y, *each).values())
            for each in zip(cells.h_y, cells.h_s, strict=True)
        ]
        for source, table in [("measured", cells), ("mean field", theory)]:
            for name, title in [("accuracy", "Accuracy"), ("sp", "ΔSP"), ("eo", "ΔEO")]:
                display = HomophilyHeatmapDisplay.from_frame(table, name, ax=next(axes))
                display.ax_.set_title(f"{title}, {source}, Δy = {delta_y}")
        for h_y, h_s in [(0.5, 0.9), (0.5, 0.5), (0.9, 0.9)]:
            cell, expected = (
                some.query("h_y == @h_y and h_s == @h_s"),
                mean_field(delta_y, h_y, h_s),
            )
            predicted = "/".join(f"{value:.1f}" for value in expected.values())
            rows.append(
                {"Δy": delta_y, "h_y": h_y, "h_s": h_s, **summary(cell), "Mean field": predicted}
            )
    study.figure("fairest-heat-maps", figure)
    study.table("fairest-csbm", rows)


if __name__ == "__main__":
    parts = statistics, table_1, bail_differences, ablation, sweep_k, noisy_s, heat_maps
    Study(__doc__, {part.__name__: part for part in parts})
