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
from .._graph.reference import N_BANDS, Reference, with_reference_text
from .._graph.text_columns import TextColumns
from .._utils.seeds import private_generator

# The added nodes are, in this order: a crowd that is made from the reference's bands; the reference
# beside each part of that crowd; two references that are each other's neighbours; and the probes.
N_CROWD, N_PAIR = 4 * N_BANDS, 2


@dataclass(frozen=True)
class Probes:
    """Each probe has the first ``steps`` players of its order from its node.

    The other players are the reference's. They are the reported columns, and last the neighbours.
    """

    nodes: np.ndarray
    orders: np.ndarray  # the row of ``ranks`` that each follows
    steps: np.ndarray
    ranks: np.ndarray  # (orders, players): each player's place in each order

    def has(self, player: Any, probes: Any = slice(None)) -> np.ndarray:
        return self.ranks[self.orders[probes], player] < self.steps[probes]


def probe_graph(graph: Graph, reference: Reference, player_of: np.ndarray, probes: Probes) -> Graph:
    """A view of all the added nodes except the crowd, inside a copy of the whole graph."""
    data, n_before = graph.data, 2 * N_CROWD + N_PAIR
    bands = np.tile(np.arange(N_CROWD)[:, None] % N_BANDS, data.X.shape[1])
    bands = private_generator().permuted(bands, axis=0)  # each column's on its own
    X = stacked(data.X, _features(data.X, reference, bands, player_of, probes))
    text = None
    if data.text is not None:
        cells, first = {}, data.n_nodes  # the first added row has the commonest text
        for position, column in data.text.cells.items():
            own = np.where(probes.has(player_of[position]), probes.nodes, first)
            rows: list[Any] = [
                np.arange(first),
                first + bands[:, position],
                [first] * (n_before - N_CROWD),
                own,
            ]
            values = with_reference_text(column, reference["text"].get(position, [""] * N_BANDS))
            cells[position] = values.iloc[np.concatenate(rows)].reset_index(drop=True)
        text = TextColumns(pd.DataFrame(cells), X, data.text.word_columns)
    ids = data.node_ids
    ids = None if ids is None else np.append(ids, np.full(n_before + len(probes.nodes), None))
    links, origin = _links(data.links, reference, probes), Origin("probes", data.origin)
    # Without groups, steps that edit the links by group leave them as they are.
    probed = GraphData(X, links, None, data.feature_names, ids, origin, text=text)
    return graph.whole.derive(lambda _: probed)[data.n_nodes + N_CROWD :]


def _features(
    X: Any, reference: Reference, bands: np.ndarray, player_of: np.ndarray, probes: Probes
) -> Any:
    typical, columns = reference["X"].astype(X.dtype), reference["columns"]
    added = np.tile(typical, (2 * N_CROWD + N_PAIR, 1))
    added[:N_CROWD, columns] = np.take_along_axis(reference["bands"], bands[:, columns], axis=0)
    if not sparse.issparse(X):
        is_own = probes.ranks[:, player_of][probes.orders] < probes.steps[:, None]
        return np.vstack([added, np.where(is_own, X[probes.nodes], typical)])
    own, others = X[probes.nodes], sparse.csr_array(typical[None])[np.zeros_like(probes.nodes)]
    for matrix, is_own in [(own, True), (others, False)]:
        rows = np.arange(matrix.shape[0]).repeat(np.diff(matrix.indptr))
        matrix.data[probes.has(player_of[matrix.indices], rows) != is_own] = 0
    return stacked(sparse.csr_array(added), own + others)


def _links(links: Links, reference: Reference, probes: Probes) -> Links:
    """A probe has its node's neighbours, or else the pair's."""
    degree, n_links = reference["degree"], min(reference["n_links"], N_CROWD - 1)
    # Every member of the crowd is averaged equally often, so together they give just the mean.
    steps = private_generator().permutation(np.arange(1, N_CROWD))[:n_links]
    ring = np.isin((np.arange(N_CROWD) - np.arange(N_CROWD)[:, None]) % N_CROWD, steps)
    crowd = np.kron([[1, 0], [1, 0]], ring * degree / max(n_links, 1))
    blocks = [
        sparse.csr_array(each, dtype=np.float32) for each in (crowd, [[0, degree], [degree, 0]])
    ]
    known = sparse.block_diag([links.incoming, *blocks], format="csr")
    sources = np.where(probes.has(-1), probes.nodes, known.shape[0] - 1)
    incoming = known[np.concatenate([np.arange(known.shape[0]), sources])]
    incoming.resize(incoming.shape[0], incoming.shape[0])
    return Links.of_incoming(incoming)
