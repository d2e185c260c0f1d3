"""Which of a graph's edges a link model may see, so that held-out pairs tell it nothing."""

from typing import Any

import numpy as np

from .._graph.arrays import distinct
from .._graph.data import GraphData, Origin
from .._graph.pairs import NodePairs, edges_of, pair_keys, places_among

Training = dict[str, Any]  # plain data, which a model file can hold


def all_edges(data: GraphData) -> np.ndarray:
    """Each linked pair once, without its weight or direction."""
    return data.links.cache.get("linked pairs", lambda: edges_of(data.A))


def note_training(P: NodePairs, trained: np.ndarray) -> Training:
    """A digest of ``P.whole``, and a bit for each of its pairs that says if it is in ``trained``.

    That is enough to recognise the training pairs again, and names no node.
    """
    keys = _keys_of(P.whole)
    is_trained = places_among(distinct(pair_keys(trained)), keys) >= 0
    return {"pairs": Origin([keys]).digest, "bits": np.packbits(is_trained)}


def split_keys(P: NodePairs, training: Training) -> tuple[np.ndarray, np.ndarray]:
    """The keys of the training pairs in ``P.whole``, and the others'. New pairs are all others."""
    keys = _keys_of(P.whole)
    if Origin([keys]).digest != training["pairs"]:
        return keys[:0], keys
    is_trained = np.unpackbits(training["bits"], count=len(keys)).astype(bool)
    return keys[is_trained], keys[~is_trained]


def visible_edges(P: NodePairs, training: Training) -> np.ndarray:
    """The graph's edges, less those among the pairs of ``P.whole`` that were not trained on."""
    edges = all_edges(P.graph.data)
    edge_keys, (trained, others) = pair_keys(edges), split_keys(P, training)
    is_hidden = places_among(others, edge_keys) >= 0
    if len(trained):
        return edges[~is_hidden]
    # A new sample, as of another graph, has every edge among its nodes, and would leave none. Its
    # view stands for the held-out part or, failing that, each pair alone: no edge sees itself.
    is_among = np.isin(edges, P.graph.nodes).all(axis=1)
    if is_hidden[is_among].all():
        is_hidden = places_among(_keys_of(P), edge_keys) >= 0
    return edges if is_hidden[is_among].all() else edges[~is_hidden]


def _keys_of(P: NodePairs) -> np.ndarray:
    return distinct(pair_keys(P.ends))
