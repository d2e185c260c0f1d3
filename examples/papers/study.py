"""What the experiments share: a resumable runner, the graphs, scoring, and tables."""

import argparse
import json
import re
import warnings
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.model_selection import train_test_split
from sklearn.utils import Bunch
from tqdm import tqdm

from skfairgraph import Graph, datasets
from skfairgraph.metrics import fairness_scores

DOCS = Path(__file__).parents[2] / "docs"
CONSTANT_SHARE = 0.98  # a model that gives this share of the nodes one class is marked as constant
SCORES = ["accuracy", "balanced", "auc", "sp", "eo"]
HEADINGS = ["Accuracy", "Balanced", "AUC", "ΔSP", "ΔEO"]


class Study:
    """The command line of an experiment script, and its store of finished runs."""

    def __init__(self, description, parts):
        parser = argparse.ArgumentParser(description=description)
        parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
        parser.add_argument("--quick", action="store_true", help="a small offline trial")
        parser.add_argument("--out", type=Path, default="build/results", help="tables and figures")
        parser.add_argument(
            "--runs", type=Path, default="build/runs", help="delete it to start anew"
        )
        parser.add_argument("--docs", action="store_true", help="update the manual's figures")
        parser.add_argument("--jobs", type=int, default=1, help="runs in parallel")
        parser.add_argument("--pokec", action="store_true", help="Graphair on Pokec too")
        self.options = parser.parse_args()
        if unknown := set(self.options.parts) - set(parts):
            parser.error(f"no such part: {', '.join(sorted(unknown))}")
        if self.options.docs and self.options.quick:
            parser.error("a quick trial's figures do not belong in the manual")
        self.quick, self.seeds = self.options.quick, range(1 if self.options.quick else 5)
        for folder in (self.options.out, self.options.runs):
            folder.mkdir(parents=True, exist_ok=True)
        for name in self.options.parts or parts:
            parts[name](self)

    def pick(self, full, quick):
        return quick if self.quick else full

    def run(self, function, cases):
        """A row for each case, with ``function(**case, quick=...)``. None is run twice."""
        store = self.options.runs / f"{function.__name__}{'-quick' * self.quick}.jsonl"
        lines = store.read_text().split("\n") if store.exists() else []
        done = dict(json.loads(line) for line in lines if line.endswith("}]"))  # one may be cut off
        keys = [json.dumps(case, sort_keys=True) for case in cases]
        todo = {key: case for key, case in zip(keys, cases, strict=True) if key not in done}
        results = Parallel(self.options.jobs, return_as="generator_unordered")(
            delayed(_run_case)(key, function, case, self.quick) for key, case in todo.items()
        )
        for key, result in tqdm(results, function.__name__, len(todo), disable=not todo):
            done[key] = result
            with store.open("a") as file:
                file.write("\n" + json.dumps([key, result]))
        return pd.DataFrame([{**case, **done[key]} for key, case in zip(keys, cases, strict=True)])

    def table(self, name, rows):
        """Print a table, and save it as Markdown."""
        table = pd.DataFrame(rows).fillna("").astype(str)
        lines = [table.columns, ["---"] * table.shape[1], *table.to_numpy()]
        text = "".join(f"| {' | '.join(line)} |\n" for line in lines)
        (self.options.out / f"{name}.md").write_text(text, encoding="utf-8")
        print(f"\n{name}\n{text}")
        if self.options.docs:
            replace_table(DOCS, name, text)

    def figure(self, name, figure):
        figure.savefig(self.options.out / f"{name}.png", dpi=80)
        if self.options.docs:
            figure.savefig(DOCS / "images" / f"{name}.png", dpi=80)


def replace_table(folder, name, table):
    """Put a table under the line ``<!-- table: name -->`` of a page, in place of the old one."""
    marker = f"<!-- table: {name} -->\n\n"
    for page in folder.glob("*.md"):
        before, found, after = page.read_text("utf-8").partition(marker)
        if found:
            page.write_text(before + marker + table + re.sub(r"\A(\|.*\n)*", "", after), "utf-8")
            return
    raise ValueError(f"No page in {folder} has the line {marker.strip()}")


def _run_case(key, function, case, quick):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # the tables mark constants and unmet bounds
        return key, function(**case, quick=quick)


def grid(**choices):
    return [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]


def split(graph, target, shares, seed=0):
    order = np.random.default_rng(seed).permutation(len(target))
    train, val, test = np.split(order, (np.cumsum(shares) * len(target)).astype(int))
    return Bunch(graph=graph, target=target, train=train, val=val, test=test)


@cache
def load(name, quick, *arguments):
    """A benchmark by name. A quick trial has a small synthetic graph in its place."""
    if quick:
        return split(*datasets.make_biased_graph(200, include_s=True, random_state=0), [0.4, 0.3])
    if name == "Bail without TIME":
        return datasets.fetch_bail(drop_time=True)
    if name.startswith("Pokec"):
        return datasets.fetch_pokec(name[-1])
    if name == "Synthetic":
        return split(*datasets.make_biased_graph(20_000, random_state=0), [0.5, 0.25])
    if name[-1].isdigit():
        return datasets.fetch_facebook100(name)
    return getattr(datasets, f"fetch_{name.lower()}")(*arguments)


def with_groups(data, s):
    """The same nodes of the same graph, with other groups."""
    X, A, _ = data.graph.whole
    return Graph(pd.DataFrame(X, columns=data.graph.feature_names), A, s)[data.graph.nodes]


def without_group_column(data, name):
    """The graph of the benchmark of this name, without the column of X that copies s."""
    X, A, s = data.graph.whole
    copies = ["Gender", "WHITE", "Age" * (name == "Credit"), "s"]
    X = pd.DataFrame(X, columns=data.graph.feature_names).drop(columns=copies, errors="ignore")
    return Graph(X, A, s)[data.graph.nodes]


def halves(graph, seed, quick):
    """The graph without a column of s, that with only the training groups, y, and the halves."""
    data = load(graph, quick)
    G, y = without_group_column(data, graph), data.target
    train, test = train_test_split(np.arange(len(y)), test_size=0.5, random_state=seed)
    others = np.setdiff1d(G.whole.nodes, G.nodes[train])  # the unlabelled nodes too
    return G, G.whole.hide_groups(others)[G.nodes], y, train, test


def fit(model, data, graph=None):
    """Fit on the training nodes, with the validation nodes. ``graph`` may have other groups."""
    graph, y = data.graph if graph is None else graph, data.target
    name = f"{model.steps[-1][0]}__validation" if hasattr(model, "steps") else "validation"
    return model.fit(graph[data.train], y[data.train], **{name: (graph[data.val], y[data.val])})


def score(model, graph, y, prefix=""):
    """Scores in points."""
    scores = fairness_scores(model, graph, y)
    names = ["accuracy", "balanced_accuracy", "roc_auc", "neg_delta_sp", "neg_delta_eo"]
    points = {short: 100 * abs(scores[name]) for short, name in zip(SCORES, names, strict=True)}
    points["gaps"] = np.nansum([points["sp"], points["eo"]])
    points["majority"] = 100 * np.bincount(y).max() / len(y)
    points["constant"] = float(np.bincount(model.predict(graph)).max() >= CONSTANT_SHARE * len(y))
    return {prefix + name: float(value) for name, value in points.items()}


def score_split(model, data):
    """The scores on the test nodes, and as ``val_…`` those that tuning may look at."""
    G, y = data.graph, data.target
    return score(model, G[data.test], y[data.test]) | score(model, G[data.val], y[data.val], "val_")


def spread(values):
    return f"{np.mean(values):.1f} ± {pd.Series(values).std():.1f}"


def summary(runs):
    """A table's cells for the seeds of one setting. † counts those that ended constant."""
    cells = {heading: spread(runs[name]) for name, heading in zip(SCORES, HEADINGS, strict=True)}
    if n_constant := int(runs["constant"].sum()):
        cells["Accuracy"] += f" †{n_constant}"
    return {**cells, "Majority": f"{runs['majority'].mean():.1f}"}


def summaries(runs, *by):
    groups = runs.groupby(list(by), sort=False)
    return [
        {**dict(zip(map(str.capitalize, by), key, strict=True)), **summary(each)}
        for key, each in groups
    ]
