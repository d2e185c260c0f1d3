"""Every method, fairlearn and OxonFair at the same bounds on ΔSP: see docs/benchmark.md.

It needs ``pip install ".[benchmark]"``.
"""

import time
from itertools import cycle

import numpy as np
import pandas as pd
from contenders import BOUNDS, METHODS
from matplotlib import colormaps
from matplotlib.figure import Figure
from sklearn.model_selection import train_test_split
from sklearn.utils import Bunch
from study import CONSTANT_SHARE, Study, grid, halves, spread

from skfairgraph.metrics import delta_sp

GRAPHS = ["German", "Credit", "Bail without TIME", "NBA", "Income", "Amherst41", "Johns Hopkins55"]
N_SPLITS = 2  # each takes over an hour of one core
VALIDATION_SHARE = 0.3  # of the labels, as in FairThresholdClassifier
SHOWN_BOUNDS = [0.02, 0.05]
LINES = {
    "Search": {"color": "black", "linewidth": 2.5, "zorder": 4},
    "Search, no inferred groups": {"color": "0.55", "linewidth": 2, "zorder": 3},
    "fairlearn": {"color": "teal", "linewidth": 2, "zorder": 3},
    "OxonFair": {"color": "crimson", "linewidth": 2, "zorder": 3},
}


def make_split(graph, seed, quick):
    G, hidden, y, labelled, test = halves(graph, seed, quick)
    if y.max() > 1:  # the rivals take two classes, so class years become earlier or later
        y = (y > np.median(y)).astype(int)
    train, val = train_test_split(
        labelled, test_size=VALIDATION_SHARE, stratify=y[labelled], random_state=seed
    )
    nodes = {"train": train, "val": val, "test": test}
    s = G.groups.codes
    return Bunch(graph=hidden, with_groups=G, s=s, target=y, seed=seed, quick=quick, **nodes)


def measure(decisions, data, part):
    """Accuracy and ΔSP in points on the validation or the test nodes, and the share selected."""
    y, decisions, s = (each[data[part]] for each in (data.target, decisions, data.s))
    return {
        f"{part}_accuracy": 100 * float(np.mean(decisions == y)),
        f"{part}_gap": 100 * float(delta_sp(y, decisions, sensitive_features=s)),
        f"{part}_selected": float(np.mean(decisions)),
    }


def method_run(seed, graph, method, quick):
    data = make_split(graph, seed, quick)
    start = time.process_time()
    models = [
        {"set_for": bound, **measure(decisions, data, "val"), **measure(decisions, data, "test")}
        for bound, decisions in METHODS[method](data)
    ]
    return {"seconds": time.process_time() - start, "models": models}


def is_constant(model, part):
    return not 1 - CONSTANT_SHARE < model[f"{part}_selected"] < CONSTANT_SHARE


def choose(models, bound):
    """A method's model for a bound. This reads nothing of the test nodes."""
    if models[0]["set_for"] is not None:
        return next(each for each in models if each["set_for"] == bound)
    models = [each for each in models if not is_constant(each, "val")] or models
    if within := [each for each in models if each["val_gap"] <= 100 * bound]:
        return max(within, key=lambda each: each["val_accuracy"])
    return min(models, key=lambda each: each["val_gap"])


def chosen_models(runs):
    """A row for each split, graph, method and bound, with the chosen model's test scores."""
    rows = []
    for run in runs.itertuples():
        for bound in BOUNDS:
            model = choose(run.models, bound)
            scores = {"accuracy": model["test_accuracy"], "gap": model["test_gap"]}
            case = {"seed": run.seed, "graph": run.graph, "method": run.method, "bound": bound}
            rows.append({**case, **scores, "constant": is_constant(model, "test")})
    return pd.DataFrame(rows)


def facts_run(seed, graph, quick):
    """What a split's test nodes are like, before any model."""
    data = make_split(graph, seed, quick)
    y, s = data.target[data.test], data.s[data.test]
    standard_error = np.sqrt(y.var() * np.sum(1 / np.bincount(s)))
    return {
        "nodes": len(data.target),
        "majority": 100 * np.bincount(y).max() / len(y),
        "base_rate_gap": 100 * float(delta_sp(y, y, sensitive_features=s)),
        "noise": 100 * float(standard_error),
    }


def cells_at_bound(chosen, bound, noise):
    """The cells of one graph and bound, by method. The best that keeps the bound is bold."""
    by_method = chosen.groupby("method", sort=False)
    means = by_method[["accuracy", "gap"]].mean().round(1)
    is_missed, n_constant = means.gap > 100 * bound + noise, by_method.constant.sum()
    competes = ~is_missed & (n_constant == 0) & ~means.index.str.endswith("by group")
    cells = {}
    for method, runs in by_method:
        cell = f"{spread(runs.accuracy)} ({means.gap[method]:.1f})"
        if competes[method] and means.accuracy[method] == means.accuracy[competes].max():
            cell = f"**{cell}**"
        cells[method] = cell + " ✗" * int(is_missed[method]) + " †" * bool(n_constant[method])
    return cells


def main_table(chosen, facts):
    rows = []
    for bound in SHOWN_BOUNDS:
        by_graph = chosen[chosen.bound == bound].groupby("graph", sort=False)
        cells = {graph: cells_at_bound(each, bound, facts.noise[graph]) for graph, each in by_graph}
        rows.append({"Method": f"**Within {100 * bound:.0f} points**"})
        rows += pd.DataFrame(cells).reset_index(names="Method").to_dict("records")
    return rows


def graphs_table(facts):
    return [
        {
            "Graph": graph,
            "Labelled nodes": f"{each.nodes:,.0f}",
            "Majority class": f"{each.majority:.1f}",
            "Gap in base rates": f"{each.base_rate_gap:.1f}",
            "Standard error of ΔSP": f"{each.noise:.1f}",
        }
        for graph, each in facts.iterrows()
    ]


def links_table(chosen):
    """Accuracy without a bound, and what the links add to it on the same splits."""
    rows = []
    for graph, runs in chosen[chosen.bound == 1].groupby("graph", sort=False):
        accuracy = runs.pivot(index="seed", columns="method", values="accuracy")
        gaps = runs.groupby("method").gap.mean()
        without, with_links = accuracy["Search, no links"], accuracy["Search"]
        with_labels = accuracy["Search, neighbour labels"]
        rows.append(
            {
                "Graph": graph,
                "Without links": f"{spread(without)} ({gaps['Search, no links']:.1f})",
                "With links": f"{spread(with_links)} ({gaps['Search']:.1f})",
                "The links add": spread(with_links - without),
                "Neighbours' labels add": spread(with_labels - with_links),
            }
        )
    return rows


def seconds_table(runs):
    seconds = runs.groupby(["method", "graph"], sort=False).seconds.mean().groupby("method")
    return [
        {"Method": method, "Median": f"{each.median():.0f}", "Longest": f"{each.max():.0f}"}
        for method, each in sorted(seconds, key=lambda pair: pair[1].median())
    ]


def draw_frontier(axes, means, majority):
    """Each method's mean test scores on one graph, as the bound loosens."""
    styles = zip("osD^v<>PXph*", cycle(colormaps["tab10"].colors))
    for method, points in means.groupby("method", sort=False):
        if method in LINES:
            axes.plot(points.gap, points.accuracy, "o-", label=method, **LINES[method])
        elif not method.startswith("Search") and not method.endswith("by group"):
            marker, colour = next(styles)
            style = {"marker": marker, "color": colour, "linewidth": 0.6, "alpha": 0.7}
            axes.plot(points.gap, points.accuracy, label=method, markersize=5, **style)
    for bound in SHOWN_BOUNDS:
        axes.axvline(100 * bound, color="0.85", zorder=0)
    limits = axes.get_ylim()  # a majority class far below would squeeze the methods together
    axes.axhline(majority, color="0.5", linestyle=":", label="The majority class")
    axes.set(xlim=0, ylim=limits, xlabel="ΔSP, in points", ylabel="Accuracy, in per cent")


def frontiers(chosen, facts):
    figure = Figure(figsize=(12, 15), layout="constrained")
    *panels, key = figure.subplots(4, 2).flat
    means = chosen.groupby(["graph", "method", "bound"], sort=False)[["gap", "accuracy"]].mean()
    for axes, (graph, majority) in zip(panels, facts.majority.items(), strict=False):
        draw_frontier(axes, means.loc[graph], majority)
        axes.set_title(graph, fontweight="bold")
    key.legend(*panels[0].get_legend_handles_labels(), loc="center", ncols=2, fontsize="large")
    key.set_axis_off()
    return figure


def benchmark(study):
    splits = {"seed": study.seeds[:N_SPLITS], "graph": study.pick(GRAPHS, GRAPHS[:1])}
    runs = study.run(method_run, grid(**splits, method=METHODS))
    facts = study.run(facts_run, grid(**splits)).groupby("graph", sort=False).mean()
    chosen = chosen_models(runs)
    study.table("benchmark-graphs", graphs_table(facts))
    study.table("benchmark", main_table(chosen, facts))
    study.table("benchmark-links", links_table(chosen))
    study.table("benchmark-seconds", seconds_table(runs))
    study.figure("benchmark", frontiers(chosen, facts))


if __name__ == "__main__":
    Study(__doc__, {"benchmark": benchmark})
