"""What makes the nodes of a graph depend on each other."""

from typing import Any, NamedTuple

import numpy as np

from .._graph import Graph
from .._graph.arrays import check_length
from .._graph.categories import UNKNOWN, read_categories
from .._graph.data import GraphData, Links
from .._graph.link_origin import links_follow_columns
from .._graph.operators import operator_rows
from .._graph.pairs import PairData
from .._graph.triangles import Closure, measure_closure

# The design effect of two layers over nearest neighbours came to this in simulations, hubs aside.
_AVERAGING_EFFECT = 2.0


class Ties(NamedTuple):
    """The sources of dependence in a whole graph. Without any, its nodes are independent."""

    links: Links | None = None
    communities: tuple[Any, ...] = ()  # a Partition for each of a few scales
    closure: Closure = Closure()  # where no communities were found
    # Links that were made from the columns make independent rows look like tight communities. All
    # that they really add is what a model averages over them, which caps their design effect.
    max_design_effect: float = np.inf
    clusters: np.ndarray | None = None  # each node's, as the user stated them
    ends: np.ndarray | None = None  # where the nodes stand for pairs, the two ends of each

    @classmethod
    def of(
        cls, data: GraphData, clusters: np.ndarray | None = None, *, model_reads_links: bool = True
    ) -> "Ties":
        """A graph's ties. Links that were made from the columns count only if they are read."""
        if isinstance(data, PairData):
            return cls(clusters=clusters, ends=data.pairs.ends)
        ties = data.cache.get("ties", lambda: _find_ties(data)) if data.links.A.nnz else cls()
        is_harmless = not model_reads_links and ties.max_design_effect < np.inf
        return (cls() if is_harmless else ties)._replace(clusters=clusters)


def _find_ties(data: GraphData) -> Ties:
    nodes = np.arange(data.n_nodes)
    if links_follow_columns(data.X, data.links.A):
        influence = operator_rows(data.links, "mean", nodes).sum(axis=0)
        return Ties(data.links, max_design_effect=_AVERAGING_EFFECT * float(np.mean(influence**2)))
    from .._graph.communities import find_communities  # numba, which bare metrics do not wait for

    groups = data.groups_of(nodes)
    if communities := find_communities(data.links, groups):
        return Ties(data.links, tuple(communities))
    return Ties(data.links, closure=measure_closure(data.links, groups))


def read_clusters(groups: Any, view: Graph) -> np.ndarray | None:
    """For every node of the graph, the first of those that the user's ``groups`` ties it to."""
    if groups is None:
        return None
    codes = read_categories(groups, "groups").codes
    check_length("groups", len(codes), "the graph", len(view))
    _, firsts, places = np.unique(codes, return_index=True, return_inverse=True)
    clusters = view.whole.nodes.copy()
    clusters[view.nodes] = np.where(codes == UNKNOWN, view.nodes, view.nodes[firsts[places]])
    return clusters
