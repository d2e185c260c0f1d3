"""Link prediction: accuracy, the price of a bound, ranking by shares, and the verdict."""

from functools import cache

import networkx as nx
import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score
from study import Study, grid, load, spread

from skfairgraph import FairLinkClassifier, Graph, NodePairs
from skfairgraph.metrics import audit, delta_eo, delta_sp, fairness_scores, ndkl

# The model's settings were chosen on the first four, and on synthetic graphs.
GRAPHS = ["Cora", "Amherst41", "German", "NBA", "Citeseer", "Johns Hopkins55", "Credit", "Income"]
WITHOUT_FEATURES = {
    "Dense communities": lambda: nx.planted_partition_graph(20, 50, 0.3, 0.005, seed=0),
    "Overlapping circles": lambda: nx.k_random_intersection_graph(2000, 400, 2, seed=0),
}
SETTINGS = {
    "No bound": {},
    **{f"ΔSP within {each}": {"max_gap": each} for each in (0.4, 0.2, 0.1, 0.05)},
    "ΔEO within 0.05": {"max_gap": 0.05, "constraint": "delta_eo"},
    "Both within 0.05": {"max_gap": 0.05, "constraint": "both"},
}
DROP_BIASES = [0.16, 0.35, 0.5]
POPULATIONS = {
    "Even degrees": {"fame": 0.3},
    "Hubs": {"fame": 1.0},
    "Three groups, by subgroup": {"fame": 0.6, "n_groups": 3},
}
N_SOURCES, N_FRESH = 1000, 12


def make_friends(n_nodes, seed, fame=0.6, n_groups=2):
    """People befriend those who live near, the sociable more often, and their own group more."""
    rng = np.random.default_rng(seed)
    places, s = rng.random((n_nodes, 2)), rng.integers(n_groups, size=n_nodes)
    sociability = rng.lognormal(0, fame, n_nodes)
    odds = np.exp(-cdist(places, places) / 0.05 + (s[:, None] == s))
    odds *= np.outer(sociability, sociability)
    A = np.triu(rng.random(odds.shape) < 16 * n_nodes * odds / odds.sum(), 1)
    return Graph(np.column_stack([10 * places, s]) + rng.normal(size=(n_nodes, 3)), A, s)


@cache
def graph_named(name, quick):
    if quick:
        return make_friends(200, 0)
    if name not in WITHOUT_FEATURES:
        return load(name, quick).graph.whole
    A = nx.to_scipy_sparse_array(WITHOUT_FEATURES[name]())
    return Graph(np.ones((A.shape[0], 1)), A, np.arange(A.shape[0]) % 2)


def split_pairs(G, seed, held_out=0.2, **options):
    """The training pairs with their labels, and the held-out ones with theirs."""
    P, y = NodePairs.sample(G, random_state=seed, **options)
    cut = int(held_out * len(y))
    return (P[cut:], y[cut:]), (P[:cut], y[:cut])


def fit_plain(train, seed, quick, **parameters):
    model = FairLinkClassifier(max_gap=1, constraint="delta_sp", random_state=seed, **parameters)
    return model.set_params(n_updates=20 if quick else model.n_updates).fit(*train)


def with_edges(P, y):
    """The graph of P with only the edges among these pairs."""
    return P.graph.derive(lambda data: data.with_edges(P.pairs[y == 1]))


def accuracy_run(graph, seed, quick):
    G = graph_named(graph, quick)
    train, (P, y) = split_pairs(G, seed)
    model, known, hidden = fit_plain(train, seed, quick), with_edges(*train), with_edges(P, y).A
    A, rng = known.A, np.random.default_rng(seed)
    rarities = sparse.diags_array(1 / np.log(np.maximum(A.sum(axis=0), 2)))
    adamic_adar = (A[P.pairs[:, 0]] @ rarities * A[P.pairs[:, 1]]).sum(axis=1)

    sources = rng.permutation(len(G))[:N_SOURCES]
    lists = NodePairs(G, model.recommend(known[sources], k=10)[["source", "target"]]).pairs
    everyone = (A[sources] @ rarities @ A).toarray()
    everyone += 1e-6 * rng.random(len(G))  # ties are drawn by lot
    everyone[A[sources].nonzero()] = everyone[np.arange(len(sources)), sources] = -1
    best = np.argpartition(-everyone, 10, axis=1)[:, :10]
    return {
        "AUC": 100 * roc_auc_score(y, model.predict_proba(P)[:, 1]),
        "AUC, Adamic-Adar": 100 * roc_auc_score(y, adamic_adar),
        "Precision at 10": 100 * float(hidden[*lists.T].mean()),
        "Precision at 10, Adamic-Adar": 100
        * float(hidden[sources.repeat(10), best.ravel()].mean()),
    }


def accuracy(study):
    names = study.pick([*GRAPHS, *WITHOUT_FEATURES], GRAPHS[:1])
    runs = study.run(accuracy_run, grid(graph=names, seed=study.seeds[:3])).drop(columns="seed")
    study.table(
        "links-accuracy", runs.groupby("graph", sort=False).agg(spread).reset_index(names="Graph")
    )


def frontier_run(graph, seed, quick):
    train, (P, y) = split_pairs(graph_named(graph, quick), seed)
    plain, known, hidden = fit_plain(train, seed, quick), with_edges(*train), with_edges(P, y).A
    models = {name: plain.with_rule(*train, **each) for name, each in SETTINGS.items()}
    for each in DROP_BIASES:
        models[f"FairDrop, δ = {each}"] = fit_plain(train, seed, quick, drop_bias=each)
    rows, sources = [], np.random.default_rng(seed).permutation(len(known))[:N_SOURCES]
    for name, model in models.items():
        scores = fairness_scores(model, P, y)
        lists = NodePairs(known, model.recommend(known[sources], k=10)[["source", "target"]])
        shares = {
            "Accuracy": scores["accuracy"],
            "AUC": scores["roc_auc"],
            "ΔSP": -scores["neg_delta_sp"],
            "ΔEO": -scores["neg_delta_eo"],
            "Lists: between groups": np.mean(lists.s == "between"),
            "Lists: precision": hidden[*lists.pairs.T].mean(),
        }
        rows.append({"Model": name, **{key: 100 * float(each) for key, each in shares.items()}})
    return {"rows": rows}


def frontier(study):
    cases = grid(graph=study.pick(["Cora", "Citeseer"], ["Cora"]), seed=study.seeds[:3])
    runs = study.run(frontier_run, cases)
    rows = pd.DataFrame(
        {"Graph": run.graph, **row} for run in runs.itertuples() for row in run.rows
    )
    study.table(
        "links-frontier", rows.groupby(["Graph", "Model"], sort=False).agg(spread).reset_index()
    )


def ranking_run(graph, seed, quick):
    """MORAL's protocol: 70 % to train and 20 % to test, with non-edges matched by subgroup."""
    options = {"non_edges": "matched", "level": "subgroup"}
    train, (P, y) = split_pairs(graph_named(graph, quick), seed, 0.3, **options)
    P, y = P[: 2 * len(y) // 3], y[: 2 * len(y) // 3]
    model, row = fit_plain(train, seed, quick), {}
    shares = pd.Series(train[0].s[train[1] == 1]).value_counts(normalize=True)
    for name, asked in {"by score": None, "by shares": shares}.items():
        top = model.rank(P, shares=asked)[:1000]
        row |= {f"NDKL, {name}": ndkl(P.s[top], shares), f"Precision, {name}": y[top].mean()}
    return row


def ranking(study):
    names = study.pick(["German", "NBA", "Credit"], ["German"])
    runs = study.run(ranking_run, grid(graph=names, seed=study.seeds[:3])).drop(columns="seed")
    means = runs.groupby("graph", sort=False).mean().map("{:.4f}".format)
    study.table("links-ranking", means.reset_index(names="Graph"))


def sample_of(population, seed, quick):
    options = POPULATIONS[population]
    level = "subgroup" if "n_groups" in options else "mixed"
    return split_pairs(make_friends(200 if quick else 1500, seed, **options), seed, level=level)


@cache
def fresh_pairs(population, quick):
    """The held-out pairs of other graphs from the same population, which stand for the truth."""
    return [sample_of(population, 1000 + seed, quick)[1] for seed in range(1 if quick else N_FRESH)]


def verdict_run(population, seed, quick):
    (train, test), fresh = sample_of(population, seed, quick), fresh_pairs(population, quick)
    y, s = np.concatenate([y for _, y in fresh]), np.concatenate([P.s for P, _ in fresh])
    plain, rows = fit_plain(train, seed, quick), []
    for constraint, gap in [("delta_sp", delta_sp), ("delta_eo", delta_eo)]:
        for bound in (0.1, 0.05):
            model = plain.with_rule(*train, max_gap=bound, constraint=constraint)
            truth = gap(
                y, np.concatenate([model.predict(P) for P, _ in fresh]), sensitive_features=s
            )
            (_, low, high), audited = (
                model.gaps_.loc[constraint],
                audit(model, *test).gaps.loc[constraint],
            )
            counts = {
                "Rules": True,
                "Met": model.gap_met_,
                "Met, but beyond the bound": model.gap_met_ and truth > bound,
                "Within the bound": truth <= bound,
                "The verdict's interval holds": low <= truth <= high,
                "An audit's interval holds": audited["low"] <= truth <= audited["high"],
            }
            rows.append({name: int(each) for name, each in counts.items()})
    return pd.DataFrame(rows).sum().to_dict()


def verdicts(study):
    cases = grid(
        population=study.pick(POPULATIONS, [*POPULATIONS][:1]), seed=range(study.pick(12, 1))
    )
    runs = study.run(verdict_run, cases).drop(columns="seed")
    study.table(
        "links-verdicts",
        runs.groupby("population", sort=False).sum().reset_index(names="Population"),
    )


if __name__ == "__main__":
    parts = [accuracy, frontier, ranking, verdicts]
    Study(__doc__, {each.__name__: each for each in parts})
