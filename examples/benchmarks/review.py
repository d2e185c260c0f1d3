"""Audits, explanations and the report."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import graphs
import numpy as np
from everything import SHAPES
from timing import seconds

from skfairgraph import FairGNNClassifier, FairGNNClassifierCV, Graph
from skfairgraph.datasets import make_biased_graph
from skfairgraph.inspection import explain, permutation_importance
from skfairgraph.metrics import Audit, audit


def _cases():
    for shape in SHAPES:
        data = graphs.load(shape)
        yield shape, data.graph, data.target
    yield "large, in blocks", *_in_blocks(*make_biased_graph(100_000, degree=4, random_state=0))


def _in_blocks(G, y):
    """With eight more links from each node into its block of a hundred."""
    sources = G.nodes.repeat(8)
    targets = sources // 100 * 100 + np.random.default_rng(0).integers(100, size=len(sources))
    return Graph(G.X, np.hstack([G.A.nonzero(), [sources, targets]]), G.s), y


def _fresh(G):
    """The same view of a graph that has nothing in its caches."""
    return [Graph(*G.whole)[G.nodes]]


def _time(model, G, y):
    G, given = _fresh(G)[0], {"y_pred": model.fit(G[:5000], y[:5000]).predict(G)}
    given["sensitive_features"] = G.s
    calls = {
        "predict": model.predict,
        "audit": lambda G: audit(model, G, y),
        "its intervals alone": lambda G: Audit.from_predictions(y, **given, graph=G),
    }
    times = {name: seconds(call, partial(_fresh, G), 2) for name, call in calls.items()}
    times["explain 1,000"] = seconds(lambda G: explain(model, G[:1000]), partial(_fresh, G), 1)
    with TemporaryDirectory() as folder:
        result = audit(model, G, y)
        times["report"] = seconds(lambda: result.to_html(Path(folder, "r.html")), repeats=1)
    if G.shape[1] < 50 and isinstance(model, FairGNNClassifier):
        times["importances"] = seconds(lambda: permutation_importance(model, G, y), repeats=1)
    return times


def review():
    """Seconds, on all nodes of a graph that the model has not seen."""
    models = FairGNNClassifier(random_state=0), FairGNNClassifierCV(random_state=0)
    return [
        {"graph": name, "model": type(model).__name__, **_time(model, _fresh(G)[0], y)}
        for name, G, y in _cases()
        for model in models
    ]
