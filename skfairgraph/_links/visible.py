"""Which of a graph's edges a link model may see, so that held-out pairs tell it nothing."""

from typing import Any

import numpy as np

from .._graph.arrays import distinct
from .._graph.data import GraphData, Origin
from .._graph.pairs import NodePairs, edges_of, pair_keys, places_among
from .._utils.seeds import private_generator

Training = dict[str, Any]  # plain data, which a model file can hold

_MOST_HELD_OUT = 0.5  # new pairs that hold more of a graph's edges are taken for its whole sample


def all_edges(data: GraphData) -> np.ndarray:
    """Each linked pair once, without its weight or direction."""
    return data.links.cache.get("linked pairs", lambda: edges_of(data.A))


def note_training(P: NodePairs, trained: np.ndarray) -> Training:
    """A digest of ``P.whole``, and a bit for each of its pairs that says if it is in ``trained``.

    That is enough to recognise the training pairs again, and names no node. ``"hidden"`` is the
    share of the edges that the fit does not see. Where it sees edges that are not among the pairs,
    ``"seen"`` is a digest of the graph's edges.
    """
    keys, edge_keys = _keys_of(P.whole), pair_keys(all_edges(P.graph.data))
    is_trained = places_among(distinct(pair_keys(trained)), keys) >= 0
    places = places_among(keys, edge_keys)
    return {
        "pairs": Origin([keys]).digest,
        "bits": np.packbits(is_trained),
        "hidden": np.count_nonzero(~is_trained[places[places >= 0]]) / max(len(edge_keys), 1),
        "seen": Origin([edge_keys]).digest if (places < 0).any() else None,
    }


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
    # New pairs that hold most edges are a graph's sample, and hiding them all would leave nothing.
    # The fit's share is hidden at random, since the rule was set on a graph thinned by that much.
    is_among = np.isin(edges, P.graph.nodes).all(axis=1)
    if not len(trained) and is_hidden.sum() > _MOST_HELD_OUT * is_among.sum():
        is_hidden &= private_generator().random(len(edges)) < training["hidden"]
    return edges[~is_hidden]


def were_seen_in_fit(P: NodePairs, training: Training) -> bool:
    """Whether other pairs than those of the fit hold edges that the fit saw in this graph."""
    if training["seen"] is None or len(split_keys(P, training)[0]):
        return False
    edge_keys = pair_keys(all_edges(P.graph.data))
    is_same_graph = Origin([edge_keys]).digest == training["seen"]
    return is_same_graph and bool((places_among(edge_keys, _keys_of(P)) >= 0).any())


def _keys_of(P: NodePairs) -> np.ndarray:
    return distinct(pair_keys(P.ends))
