"""NIFTY's measures of how many predictions change when the features do."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from .._graph import Graph, as_graph
from .._graph.arrays import dense
from .._graph.group_columns import follow_groups, next_groups, rank_columns
from .._utils.params import SEED, check_values, integer, real
from .._utils.seeds import make_generator

_MAX_NOISY_CELLS = 2**27  # 1 GiB once they are dense


def counterfactual_unfairness(estimator: Any, G: Any) -> float:
    """The share of predictions that change when every node of known group changes group.

    The groups change, and with them the columns of X that are copies of s. Edges and other
    columns stay, so proxies for the group go unnoticed. With several groups, each node moves to
    the next.

    Parameters
    ----------
    estimator : classifier
        A fitted model.
    G : Graph or (X, A, s) tuple
        The nodes to count. s must be a column of X.

    Returns
    -------
    float

    Examples
    --------
    >>> from skfairgraph import FairGNNClassifier
    >>> from skfairgraph.datasets import make_biased_graph
    >>> from skfairgraph.metrics import counterfactual_unfairness
    >>> G, y = make_biased_graph(200, include_s=True, random_state=0)
    >>> model = FairGNNClassifier("mlp", lam=0, random_state=0).fit(G, G.s)
    >>> counterfactual_unfairness(model, G) > 0.5
    True
    """
    graph = as_graph(G).observed
    groups, copies = graph.data.groups, rank_columns(graph.data)[1]
    if groups is None or not len(copies):
        raise ValueError(
            "counterfactual_unfairness flips the column of X that is a copy of s, and G has none. "
            "Use delta_sp and delta_eo for a model that is not given the group."
        )
    after = next_groups(groups)[groups.codes]
    X = follow_groups(graph.data.X, groups, after, copies[:0], copies)
    flipped = _changed(graph, X=X, groups=replace(groups, codes=after))
    return float(np.mean(estimator.predict(flipped) != estimator.predict(graph)))


def instability(
    estimator: Any,
    G: Any,
    *,
    noise_scale: float = 1.0,
    n_repeats: int = 1,
    random_state: Any = None,
) -> float:
    """The share of predictions that change when Gaussian noise is added to every entry of X.

    Parameters
    ----------
    estimator : classifier
        A fitted model.
    G : Graph or (X, A, s) tuple
        The nodes to count.
    noise_scale : float, default=1.0
        The noise's standard deviation, in the units of X. Graphs in other units do not compare.
    n_repeats : int, default=1
        The draws to average over.
    random_state : int, RandomState or None, default=None
        Fixes the noise.

    Returns
    -------
    float

    Examples
    --------
    >>> from skfairgraph import FairGNNClassifier
    >>> from skfairgraph.datasets import make_biased_graph
    >>> from skfairgraph.metrics import instability
    >>> G, y = make_biased_graph(200, random_state=0)
    >>> instability(FairGNNClassifier().fit(G, y), G, noise_scale=0)
    0.0
    """
    rules = {"noise_scale": real(0), "n_repeats": integer(1), "random_state": SEED}
    check_values("instability", rules, locals())
    graph, rng = as_graph(G).observed, make_generator(random_state)
    if sparse.issparse(graph.data.X) and math.prod(graph.whole.shape) > _MAX_NOISY_CELLS:
        raise ValueError(
            f"instability adds noise to every entry, and this sparse X has the shape "
            f"{graph.whole.shape}. The limit is {_MAX_NOISY_CELLS:,} cells: measure a subgraph."
        )
    X, before = dense(graph.data.X), estimator.predict(graph)
    noisy = (_changed(graph, X=rng.normal(X, noise_scale)) for _ in range(n_repeats))
    return float(np.mean([np.mean(estimator.predict(each) != before) for each in noisy]))


def _changed(graph: Graph, **changes: Any) -> Graph:
    return graph.derive(lambda data: replace(data, **changes))
