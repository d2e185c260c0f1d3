"""EDITS: drop the most biased columns and rewire the graph, for any model that follows."""

from copy import copy
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from torch import nn

from ..._graph import Graph
from ..._graph.data import GraphData, Links
from ..._graph.group_columns import group_association
from ..._graph.outliers import Fences, find_fences
from ..._utils.params import NONE, POSITIVE, SEED, VERBOSE, Rules, settings_of
from ..._utils.seeds import draw_seed
from ...base import GraphTransformer, integer, one_of, real
from ...nn import Schedule, seeded, train
from ...nn._runtime import DEVICE, choose_device
from .solver import Settings, Solver

_MAX_DENSE_NODES = 5000  # 25 million pairs
_RELATED = 0.25  # a correlation with s; at it, s explains a sixteenth of a column's variance


class _Solution(NamedTuple):
    column_weights: np.ndarray
    links: Links
    history: dict[str, np.ndarray]


class EDITSTransformer(GraphTransformer):
    """Debias the features and the edges of a graph with two groups, by a variant of EDITS.

    EDITS (Dong, Liu, Jalaian and Li, 2022) learns column weights and changes to the edges that
    bring the groups' propagated features together. It drops the columns of least weight, and adds
    and removes the edges of greatest change. It uses the groups of all nodes, and no labels.

    The edit holds for prediction too, so a model that follows it uses the groups at prediction. On
    a new graph the same columns are dropped, and the edges are edited afresh from that graph's
    groups. Without two groups they stay as they are. The encoder is chosen in the classifier that
    follows.

    This is a variant of the published method, and no setting gives the authors' optimisation. The
    columns are centred and their wild values softened, the hops are scaled by the degree, and the
    gap is scaled to its first gradients, so that one set of defaults suits any size of graph. The
    critic is rescaled and not clipped, and RMSprop has one scale for all weights. The defaults of
    ``n_drop``, ``closing`` and ``n_candidates`` depart from it too.

    Parameters
    ----------
    n_drop : int or "auto", default="auto"
        How many columns to drop; fewer than there are. The published four would take useful
        columns from a narrow table, so ``"auto"`` is as many as have a correlation with s above
        0.25, and at most two thirds of all.
    threshold : float, default=0.25
        A pair is edited if its change is beyond this fraction τ of the largest. 1 edits none.
    closing : float, default=0.1
        The edits stop once they close this fraction of the critic's gap. Where base rates differ,
        part of that gap is the label, and closing all of it leaves nothing to predict from.
    mu, kappa : float, default=0.3 and 0.8
        The weights, for the columns, of staying as they are and of closing the gap.
    n_candidates : int or None, default=5
        The new edges that are considered for each node. None is all pairs, as published, and is
        refused above 5,000 nodes.
    learning_rate : float, default=0.003
        It falls to a third for the last fifth of the epochs.
    max_epochs : int, default=100
        The number of epochs.
    device, verbose, random_state
        As for :class:`FairGNNClassifier`.

    Attributes
    ----------
    column_weights_ : ndarray of shape (n_features,)
        The learned θ.
    dropped_columns_ : ndarray of int
        The positions of the dropped columns.
    fences_ : ndarray of shape (3, n_features)
        How wild values are softened to find the edit.
    history_ : dict of ndarray
        The critic's ``gap`` in each epoch.

    Examples
    --------
    >>> from skfairgraph import EDITSTransformer
    >>> from skfairgraph.datasets import make_biased_graph
    >>> G, y = make_biased_graph(300, include_s=True, random_state=0)
    >>> "s" in EDITSTransformer(random_state=0).fit_transform(G).feature_names
    False
    """

    makes_features_dense = True
    parameter_rules: ClassVar[Rules] = {
        "n_drop": integer(0) | one_of("auto"),
        "threshold": real(0, 1),
        **dict.fromkeys(["closing", "mu", "kappa"], real(0)),
        "n_candidates": integer(1) | NONE,
        "learning_rate": POSITIVE,
        "max_epochs": integer(1),
        "device": DEVICE,
        "verbose": VERBOSE,
        "random_state": SEED,
    }

    def __init__(
        self,
        *,
        n_drop: int | str = "auto",
        threshold: float = 0.25,
        closing: float = 0.1,
        mu: float = 0.3,
        kappa: float = 0.8,
        n_candidates: int | None = 5,
        learning_rate: float = 0.003,
        max_epochs: int = 100,
        device: Any = "auto",
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.n_drop = n_drop
        self.threshold = threshold
        self.closing = closing
        self.mu = mu
        self.kappa = kappa
        self.n_candidates = n_candidates
        self.learning_rate = learning_rate
        self.max_epochs = max_epochs
        self.device = device
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, G: Any, y: Any = None) -> Self:
        """Learn the edit on all nodes of G's whole graph.

        Parameters
        ----------
        G : Graph, (X, A, s) tuple or array
            The graph.
        y : ignored

        Returns
        -------
        self
        """
        data, n_drop = self.validate_graph(G, reset=True).data, self.n_drop
        n_features = self.n_features_in_
        if n_drop == "auto":
            n_drop = min(_count_related(data), n_features * 2 // 3)
        elif n_drop >= n_features:
            raise ValueError(
                f"n_drop={n_drop} would leave none of the {n_features} columns. Lower it."
            )
        self.seed_ = draw_seed(self.random_state)
        self.fences_ = np.stack(find_fences(data.X))
        solution = self._solve(data)
        self.column_weights_ = solution.column_weights.copy()
        self.history_ = {name: each.copy() for name, each in solution.history.items()}
        self.dropped_columns_ = np.sort(np.argsort(self.column_weights_, kind="stable")[:n_drop])
        self.gaps_in_sample_ = data.has_groups
        return self

    def _key(self) -> tuple[Settings, Any, bytes]:
        """All that fixes a solution, and so its key in a graph's cache."""
        return settings_of(Settings, self, seed=self.seed_), self.device, self.fences_.tobytes()

    def _kept_columns(self) -> np.ndarray:
        return np.delete(np.arange(self.n_features_in_), self.dropped_columns_)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the columns that are kept."""
        return super().get_feature_names_out(input_features)[self._kept_columns()]

    def transform_graph(self, graph: Graph) -> Graph:
        fitted = copy(self)  # an edited version may be read after this one is fitted again
        kept = self._kept_columns()

        def edit(data: GraphData) -> GraphData:
            names = None if data.feature_names is None else data.feature_names[kept]
            links = fitted._solve(data).links
            return replace(data, X=data.X[:, kept], links=links, feature_names=names)

        key = *self._key(), kept.tobytes()
        return graph.derive(lambda data: data.cache.get(key, lambda: edit(data)))

    def _solve(self, data: GraphData) -> _Solution:
        if not data.has_groups:
            return _Solution(np.ones(data.X.shape[1]), data.links, {})
        if data.n_groups > 2:
            raise ValueError(
                f"EDITSTransformer compares two groups, and s has {data.n_groups}. "
                "FairESTTransformer, GraphairTransformer and all the classifiers take any number."
            )
        if self.n_candidates is None and data.n_nodes > _MAX_DENSE_NODES:
            raise ValueError(
                f"n_candidates=None needs memory for all pairs of {data.n_nodes:,} nodes, and its "
                f"limit is {_MAX_DENSE_NODES:,}. Pass a number, such as 5."
            )
        key = self._key()
        return data.cache.get(key, lambda: self._run(data, key[0]))

    def _run(self, data: GraphData, settings: Settings) -> _Solution:
        n_pairs = data.links.A.nnz + data.n_nodes * 2 * (self.n_candidates or data.n_nodes)
        work = 20.0 * n_pairs  # an epoch makes about twenty passes over them
        device = choose_device(self.device, work)
        with seeded(settings.seed, device, work):
            solver = Solver(data, settings, Fences(*self.fences_), device)
            history, _ = train(
                nn.Module(),
                solver.epoch,
                Schedule(settings.max_epochs),
                name="EDITSTransformer",
                verbose=self.verbose,
            )
            edits = solver.edits()
        incoming = data.links.incoming
        typical_weight = incoming.data.mean() if incoming.nnz else 1
        edited = incoming - incoming * (edits < 0) + typical_weight * (edits > 0)
        return _Solution(solver.theta.numpy(force=True), data.with_edges(edited.T).links, history)


def _count_related(data: GraphData) -> int:
    if data.groups is None or not data.has_groups:
        return 0
    return int(np.sum(group_association(data.X, data.groups, robust=True) > _RELATED))
