"""Copies of nodes, in which some columns, or the neighbours, are those of the reference.

A probe aggregates from its node's neighbours, and nothing aggregates from it. So any number of
probes stand in one graph without changing it or each other, and any estimator can predict for them.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._graph import Graph
from .._graph.data import GraphData, Links, Origin
from .._graph.joining import stacked
from .._graph.reference import Reference, with_reference_text
from .._graph.text_columns import TextColumns

N_REFERENCES = 2  # each is the other's neighbourhood, to any depth


@dataclass(frozen=True)
class Probes:
    """Each has taken the first ``steps`` players of its order from its node.

    The players are the reported columns, and last the neighbours.
    """

    nodes: np.ndarray
    orders: np.ndarray  # the row of ``ranks`` that each follows
    steps: np.ndarray
    ranks: np.ndarray  # (orders, players): each player's place in each order

    def has(self, player: Any, probes: Any = slice(None)) -> np.ndarray:
        return self.ranks[self.orders[probes], player] < self.steps[probes]


def probe_graph(graph: Graph, reference: Reference, player_of: np.ndarray, probes: Probes) -> Graph:
    """A view of the reference nodes and then the probes, inside a copy of the whole graph."""
    data, n_added = graph.data, N_REFERENCES + len(probes.nodes)
    X = stacked(data.X, _features(data.X, reference["X"], player_of, probes))
    text = None
    if data.text is not None:
        cells = {}
        for position, column in data.text.cells.items():
            rows = np.where(probes.has(player_of[position]), probes.nodes, -1)
            rows = np.concatenate([np.arange(data.n_nodes), [-1] * N_REFERENCES, rows])
            values = with_reference_text(column, reference["text"].get(position, ""))
            cells[position] = values.iloc[rows].reset_index(drop=True)
        text = TextColumns(pd.DataFrame(cells), X, data.text.wordy)
    ids = None if data.node_ids is None else np.append(data.node_ids, np.full(n_added, None))
    links = _links(data.links, reference["degree"], probes)
    # Without groups, steps that edit the links by group leave them as they are.
    probed = GraphData(
        X, links, None, data.feature_names, ids, Origin("probes", data.origin), text=text
    )
    return graph.whole.derive(lambda _: probed)[data.n_nodes :]


def _features(X: Any, typical: np.ndarray, player_of: np.ndarray, probes: Probes) -> Any:
    typical = typical.astype(X.dtype)
    references = np.tile(typical, (N_REFERENCES, 1))
    if not sparse.issparse(X):
        is_own = probes.ranks[:, player_of][probes.orders] < probes.steps[:, None]
        return np.vstack([references, np.where(is_own, X[probes.nodes], typical)])
    own, others = X[probes.nodes], sparse.csr_array(typical[None])[0 * probes.nodes]
    for matrix, is_own in [(own, True), (others, False)]:
        rows = np.arange(matrix.shape[0]).repeat(np.diff(matrix.indptr))
        matrix.data[probes.has(player_of[matrix.indices], rows) != is_own] = 0
    return stacked(sparse.csr_array(references), own + others)


def _links(links: Links, degree: float, probes: Probes) -> Links:
    """A probe has its node's neighbours, or else a reference node's."""
    n_old = links.A.shape[0]
    pair = sparse.csr_array(np.array([[0, degree], [degree, 0]], np.float32))
    known = sparse.block_diag([links.incoming, pair], format="csr")
    sources = np.where(probes.has(-1), probes.nodes, n_old)
    incoming = known[np.concatenate([np.arange(n_old + N_REFERENCES), sources])]
    incoming.resize(incoming.shape[0], incoming.shape[0])
    return Links.of_incoming(incoming)
