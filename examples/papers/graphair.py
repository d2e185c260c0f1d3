"""Reproduce "[Re] Learning Fair Graph Representations via Automated Data Augmentations"."""

import published
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from study import Study, fit, grid, load, score, score_split, split, spread, summary

from skfairgraph import FairGNNClassifier, GraphairTransformer
from skfairgraph.datasets import make_dpah

GRAPHS = ["NBA", "Pokec-z", "Pokec-n"]
OBJECTIVES = ["published", "guarded"]
VARIANTS = {
    "tuned": {},
    "α = 0": {"alpha": 0},
    "no feature masking": {"feature_masking": False},
    "no edge perturbation": {"edge_perturbation": False},
    "GAT": {"encoder": "gat", "solver": "sampled"},
}


def make_graphair(settings, seed, quick):
    brief = {"warmup_epochs": 1, "max_epochs": 1} if quick else {}
    return GraphairTransformer(**settings | brief, random_state=seed)


def make_head(seed, quick, encoder="mlp", **options):
    """The paper's classifier: two linear layers, 128 wide, with a ReLU."""
    options = {"hidden_size": 128, "dropout": 0, "learning_rate": 1e-3, **options}
    epochs = 2 if quick else 200
    return FairGNNClassifier(
        encoder, lam=0, sparsity=0, max_epochs=epochs, **options, random_state=seed
    )


def graphair_run(graph, settings, seed, head_seed, quick):
    data = load(graph, quick)
    model = make_pipeline(make_graphair(settings, seed, quick), make_head(head_seed, quick))
    return score_split(fit(model, data), data)


def linear_run(graph, seed, quick):
    data = load(graph, quick)
    model = make_pipeline(make_graphair({}, seed, quick), LogisticRegression(max_iter=1000))
    return score_split(model.fit(data.graph[data.train], data.target[data.train]), data)


def supervised_run(graph, seed, quick):
    data = load(graph, quick)
    return score_split(fit(make_head(seed, quick, "gcn", n_layers=2, hidden_size=64), data), data)


def graph_names(study):
    return GRAPHS if study.options.pokec else GRAPHS[:1]


def search(study, graph, objective):
    """Each setting once; the paper's rule takes the most accurate, here on the validation nodes."""
    values = study.pick([0.1, 1, 10], [1])
    settings = grid(objective=[objective], alpha=values, gamma=values, lam=values)
    runs = study.run(graphair_run, grid(graph=[graph], settings=settings, seed=[0], head_seed=[0]))
    return runs, runs.settings[runs.val_accuracy.idxmax()]


def wider_search(study, graph):
    """One seed on so few nodes picks by luck, so this ranks fewer settings by all the seeds."""
    settings = grid(
        alpha=[0.1, 1], encoder=["gcn", "gat"], max_epochs=[20, 100], solver=["sampled"]
    )
    runs = [
        study.run(
            graphair_run,
            [{"graph": graph, "settings": each, "seed": s, "head_seed": s} for s in study.seeds],
        )
        for each in study.pick(settings, [{}])
    ]
    return max(runs, key=lambda each: each.val_accuracy.mean())


def main_table(study):
    for graph in graph_names(study):
        rows = []

        def add(objective, name, runs, graph=graph, rows=rows):
            theirs = published.GRAPHAIR.get(name, [""] * 3)[GRAPHS.index(graph)]
            rows.append(
                {"Objective": objective, "Setting": name, **summary(runs), "Published": theirs}
            )

        for objective in OBJECTIVES:
            best = search(study, graph, objective)[1]
            print(graph, best)
            cases = grid(graph=[graph], settings=[best], seed=[0], head_seed=study.seeds)
            add(objective, "tuned, one Graphair fit", study.run(graphair_run, cases))
            settings = {name: best | change for name, change in VARIANTS.items()}
            for name, each in {**settings, "untuned": {"objective": objective}}.items():
                cases = [
                    {"graph": graph, "settings": each, "seed": s, "head_seed": s}
                    for s in study.seeds
                ]
                add(objective, name, study.run(graphair_run, cases))
        linear = study.run(linear_run, grid(graph=[graph], seed=study.seeds))
        add("guarded", "untuned, logistic regression", linear)
        widest = wider_search(study, graph)
        print(graph, widest.settings[0])
        add("guarded", "tuned on 5 seeds", widest)
        add("", "supervised", study.run(supervised_run, grid(graph=[graph], seed=study.seeds)))
        study.table(f"graphair-{graph.lower()}", rows)


def dpah_run(homophily, settings, seed, quick):
    h = dict(zip(["h_majority", "h_minority"], homophily, strict=True))
    graph = make_dpah(*[200] * quick, **h, random_state=seed)
    data = split(*graph, [0.5, 0.1])
    E, y = make_graphair(settings, seed, quick).fit_transform(data.graph), data.target

    def linear(target):
        model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=2000))
        return model.fit(E[data.train], target[data.train])

    test = E[data.test], y[data.test]
    probe = roc_auc_score(E.s[data.test], linear(E.s).decision_function(test[0]))
    scores = score(fit(make_head(seed, quick), data, E), *test) | score(linear(y), *test, "linear_")
    return {**scores, "probe": 100 * probe}


def dpah_row(runs):
    return {
        **summary(runs),
        "ΔSP, linear head": spread(runs.linear_sp),
        "Probe AUC": spread(runs.probe),
    }


def dpah(study):
    rows = []
    for homophily, theirs in list(published.DPAH.items())[: study.pick(5, 1)]:
        for objective in OBJECTIVES:
            cases = grid(
                homophily=[homophily], settings=[{"objective": objective}], seed=study.seeds
            )
            cells = dpah_row(study.run(dpah_run, cases))
            rows.append(
                {
                    "Homophily": "{}, {}".format(*homophily),
                    "Objective": objective,
                    **cells,
                    "Published": theirs,
                }
            )
    study.table("graphair-dpah", rows)


def plots(study):
    from matplotlib.figure import Figure

    from skfairgraph.plot import CorrelationDisplay, FrontierDisplay, HomophilyDisplay

    for graph in graph_names(study):
        figure, whole = (
            Figure((14, 8.5), layout="constrained"),
            load(graph, study.quick).graph.whole,
        )
        for objective, axes in zip(OBJECTIVES, figure.subplots(2, 3), strict=True):
            runs, best = search(study, graph, objective)
            fair = make_graphair(best, 0, study.quick).fit(whole).augment(whole)
            HomophilyDisplay.from_graphs(whole, fair, ax=axes[0])
            CorrelationDisplay.from_graphs(whole, fair, method="spearman", ax=axes[1])
            FrontierDisplay(runs.accuracy / 100, runs.sp / 100, gap_name="ΔSP").plot(ax=axes[2])
            axes[0].set_title(f"The {objective} objective")
        study.figure(f"graphair-{graph.lower()}", figure)


if __name__ == "__main__":
    Study(__doc__, {part.__name__: part for part in (main_table, dpah, plots)})
