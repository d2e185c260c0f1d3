"""Graphair's epochs, against plain dense torch and against the size of the graph."""

from functools import partial

import dense_graphair
from timing import in_new_process, seconds

from skfairgraph import GraphairTransformer
from skfairgraph.datasets import make_biased_graph


def like_pokec(n_nodes):
    return make_biased_graph(n_nodes, n_features=276, degree=18.24, random_state=0)[0]


def epoch_seconds(n_nodes, solver, n_epochs):
    """The difference between a longer and a shorter fit, which leaves out the set-up."""
    graph = like_pokec(n_nodes)

    def fit(max_epochs):
        model = GraphairTransformer(
            solver=solver, batch_size=None, warmup_epochs=0, max_epochs=max_epochs
        )
        return seconds(lambda: model.fit(graph), repeats=1)

    fit(1)  # fills the graph's cache, and loads compiled code
    return (fit(1 + n_epochs) - fit(1)) / n_epochs


def graphair():
    """Seconds an epoch on the whole graph, with 276 features and 9 edges a node; and a fit."""
    plain = seconds(dense_graphair.make_epoch(like_pokec(3500)))
    rows = [{"nodes": 3500, "solver": "plain dense", "seconds": plain}]
    for n_nodes, solver, n_epochs in [
        (3500, "exact", 5),
        (3500, "sampled", 20),
        (6800, "sampled", 10),
        (35_000, "sampled", 4),
        (68_000, "sampled", 3),
    ]:
        ours, peak = in_new_process(epoch_seconds, n_nodes, solver, n_epochs)
        ratio = {"ratio": plain / ours} if n_nodes == 3500 else {}
        rows.append({"nodes": n_nodes, "solver": solver, "seconds": ours, **ratio, "GiB": peak})
    for n_features in (8, 276):
        graph = make_biased_graph(20_000, n_features=n_features, degree=18.24, random_state=0)[0]
        fit = seconds(partial(GraphairTransformer().fit, graph), repeats=1)
        rows.append(
            {"nodes": 20_000, "solver": f"a default fit, {n_features} columns", "seconds": fit}
        )
    return rows
