"""The regressor against ridge on neighbour averages, and how often its audit's intervals hold."""

import numpy as np
import pandas as pd
from linked_graphs import DEPENDENT, INDEPENDENT, UNSEEN
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from study import Study, grid, load, spread

from skfairgraph import FairGNNRegressor, Graph, NodeFeatures
from skfairgraph.datasets import make_biased_graph
from skfairgraph.metrics import RegressionAudit, delta_ks, delta_mean, fairness_scores

# The settings of make_biased_graph, and the number of labels where that is not half of the nodes.
SYNTHETIC = {
    "Linear": {},
    "Curved": {},
    "Skewed": {},
    "100 labels": {"n_labels": 100},
    "Eight groups": {"n_groups": 8, "n_features": 16},
    "200 columns": {"n_features": 200},
    "1,000 columns": {"n_features": 1000},
}
# A column of a benchmark becomes the label. The others listed would give it or the group away.
REAL = {
    "German: loan amount": ("German", "LoanAmount", ["Gender"]),
    "Income: hours a week": ("Income", "hours-per-week", []),
}
POPULATIONS = {**DEPENDENT, **UNSEEN, **INDEPENDENT}


def make_salaries(kind, n_nodes, seed):
    """A number that rests on a node's columns, its neighbours', its hidden class and its group."""
    settings = {key: value for key, value in SYNTHETIC[kind].items() if key != "n_labels"}
    G, merit = make_biased_graph(n_nodes, **settings, random_state=seed)
    X, noise = G.X.astype(float), np.random.default_rng(seed).normal(size=n_nodes)
    around = NodeFeatures(1).fit_transform(G)[:, X.shape[1] :]
    y = X[:, 0] + 0.5 * X[:, 1] + 1.5 * around[:, 2] + 0.5 * merit + G.s / G.s.max() + 0.7 * noise
    if kind == "Curved":
        y += np.abs(X[:, 2]) + X[:, 0] * np.tanh(X[:, 3])
    return G, 30_000 * np.exp(0.4 * y) if kind == "Skewed" else y


def load_column(name):
    benchmark, column, others = REAL[name]
    G = load(benchmark, False).graph.whole
    table = pd.DataFrame(G.X, columns=G.feature_names)
    return Graph(table.drop(columns=[column, *others]), G.A, G.s), table[column].to_numpy(float)


def ridge(hops):
    return make_pipeline(NodeFeatures(hops), StandardScaler(), RidgeCV(np.logspace(-2, 5, 22)))


def fit_all(graph, seed, quick):
    n_nodes = 300 if quick else 4000
    G, y = load_column(graph) if graph in REAL else make_salaries(graph, n_nodes, seed)
    known, test = np.array_split(np.random.default_rng(seed).permutation(len(y)), 2)
    train = known[: SYNTHETIC.get(graph, {}).get("n_labels")]
    models = {
        "ridge1": ridge(1),
        "ridge2": ridge(2),
        "plain": FairGNNRegressor(lam=0, random_state=seed),
        "fair": FairGNNRegressor(random_state=seed),
    }
    figures = {}
    for name, model in models.items():
        scores = fairness_scores(model.fit(G.hide_groups(test)[train], y[train]), G[test], y[test])
        figures[f"{name}_r2"] = 100 * scores["r2"]
        figures[f"{name}_mean"] = -100 * scores["neg_delta_mean"] / y.std()
        figures[f"{name}_ks"] = -100 * scores["neg_delta_ks"]
    return figures


def accuracy(study):
    graphs = study.pick([*SYNTHETIC, *REAL], ["Linear"])
    runs = study.run(fit_all, grid(graph=graphs, seed=study.seeds))
    rows = [
        {
            "Graph": graph,
            "R² of ridge, one hop": spread(each["ridge1_r2"]),
            "Two hops": spread(each["ridge2_r2"]),
            "R² at `lam=0`": spread(each["plain_r2"]),
            "R² by default": spread(each["fair_r2"]),
            "Gap in means": f"{each['plain_mean'].mean():.1f} → {each['fair_mean'].mean():.1f}",
            "ΔKS": f"{each['plain_ks'].mean():.1f} → {each['fair_ks'].mean():.1f}",
        }
        for graph, each in runs.groupby("graph", sort=False)
    ]
    study.table("regression", rows)


def cover(graph, skewed, quick):
    """How often the intervals hold the population's gaps, which all draws together stand for."""
    rng, draws, intervals = np.random.default_rng(0), [], []
    for _ in range(3 if quick else 100):
        G = POPULATIONS[graph](rng)[0]
        own, around = NodeFeatures(1).fit_transform(G)[:, [0, G.shape[1]]].T
        scores = own + 2 * around * (graph not in INDEPENDENT) + 0.5 * (G.s == 1)
        y, predicted = own + rng.normal(size=len(own)), np.exp(scores / 3) if skewed else scores
        test = rng.permutation(len(y))[: len(y) // 2]
        result = RegressionAudit.from_predictions(
            y[test], predicted[test], sensitive_features=G.s[test], graph=G[test]
        )
        draws.append([predicted, predicted - y, G.s == 1])
        intervals.append(result.gaps[["low", "high"]])
    predicted, errors, s = np.hstack(draws)
    pairs = (delta_mean, predicted), (delta_ks, predicted), (delta_mean, errors)
    truth = [gap(None, values, sensitive_features=s) for gap, values in pairs]
    holds = [(each["low"] <= truth) & (truth <= each["high"]) for each in intervals]
    return (100 * pd.DataFrame(holds).mean()).to_dict()


def coverage(study):
    graphs = study.pick(POPULATIONS, ["Random links"])
    runs = study.run(cover, grid(graph=graphs, skewed=[False, True]))
    rows = [
        {
            "Predictions": "Skewed" if skewed else "Symmetric",
            "Populations": len(each),
            **{
                f"`{gap}`": f"{each[gap].mean():.0f} (least {each[gap].min():.0f})"
                for gap in ("delta_mean", "delta_ks", "delta_error")
            },
        }
        for skewed, each in runs.groupby("skewed")
    ]
    study.table("regression-coverage", rows)


if __name__ == "__main__":
    Study(__doc__, {"accuracy": accuracy, "coverage": coverage})
