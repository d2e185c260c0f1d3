"""A graph with further nodes."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .adjacency import read_adjacency
from .arrays import dense, plain_value
from .categories import UNKNOWN, Categories, intersect, read_categories
from .data import GraphData, Links
from .features import read_features


def joined(old: GraphData, new: GraphData, edges: Any) -> GraphData:
    """The old nodes and then the new. ``edges`` are added to the old ones, and may name any."""
    if old.is_embedding or old.n_label_columns:
        raise ValueError(
            "This graph's columns were computed from its links, and new nodes would change them. "
            "Extend the graph that goes into the Pipeline."
        )
    check_same_columns(old, new, "X")
    n_nodes, ids, directed = old.n_nodes + new.n_nodes, _joined_ids(old, new), old.links.directed
    edges = _without_square_shape(edges)
    try:
        A = read_adjacency(edges, n_nodes, ids, directed)
    except ValueError as error:
        raise ValueError(f"edges is read as the A of all {n_nodes:,} nodes. {error}") from None
    links = Links(with_old_edges(old, A), directed)

    if old.text is None and new.text is None:
        X, text = stacked(old.X, new.X), None
    else:
        tables = [pd.DataFrame(dense(each.table())) for each in (old, new)]
        X, text = read_features(
            pd.concat([tables[0], tables[1].set_axis(tables[0].columns, axis=1)])
        )
    groups = joined_groups(old, new.groups, new.n_nodes)
    data = GraphData.new(X, links, groups, old.feature_names, ids, text)
    data.origin.parent = old.origin
    return data


def _without_square_shape(edges: Any) -> Any:
    """Two edges, as tuples or in a data frame, with the second one repeated.

    The shape (2, 2) would be refused, since it could be a matrix or an edge index. A repeated edge
    counts once.
    """
    if isinstance(edges, pd.DataFrame) and edges.shape == (2, 2):
        return edges.iloc[[0, 1, 1]]
    if isinstance(edges, list) and np.shape(edges) == (2, 2) and isinstance(edges[0], tuple):
        return [*edges, edges[1]]
    return edges


def with_old_edges(old: GraphData, A: Any) -> Any:
    """A, of the old nodes and then the new. An edge that is in both keeps its larger weight."""
    known = old.A.copy()
    known.resize(A.shape)
    A = known.maximum(A)
    A.sum_duplicates()
    return A


def stacked(first: Any, second: Any) -> Any:
    """The rows of both, in the form of the first."""
    if sparse.issparse(first):
        return sparse.vstack([first, sparse.csr_array(second)], format="csr")
    return np.vstack([first, dense(second)])


def check_same_columns(old: GraphData, new: GraphData, name: str) -> None:
    if old.X.shape[1] != new.X.shape[1]:
        raise ValueError(
            f"{name} has {new.X.shape[1]} columns, and the graph has {old.X.shape[1]}."
        )
    if old.feature_names is not None and new.feature_names is not None:
        at = np.argmax(old.feature_names != new.feature_names)
        if old.feature_names[at] != new.feature_names[at]:
            raise ValueError(
                f"{name} has the column {new.feature_names[at]!r} where the graph has "
                f"{old.feature_names[at]!r}. Select them in the graph's order: "
                f"{name}[G.feature_names]."
            )


def _joined_ids(old: GraphData, new: GraphData) -> np.ndarray | None:
    if old.node_ids is None and new.node_ids is None:
        return None
    first, second = (
        pd.Index(range(each.n_nodes) if each.node_ids is None else each.node_ids)
        for each in (old, new)
    )
    is_known = second.isin(first)
    # A frame's default index, 0, 1, …, names no one.
    is_default = second.equals(pd.RangeIndex(len(second)))
    if new.node_ids is None or (is_default and first.equals(pd.RangeIndex(len(first)))):
        start = first.max() + 1 if first.dtype.kind in "iu" else len(first)
        return first.append(pd.RangeIndex(start, start + len(second))).to_numpy()
    if is_known.any():
        raise ValueError(
            f"The new node {plain_value(second[is_known][0])!r} has the id of one in the graph. "
            "Give X an index of new ids, or pass X.to_numpy() to go by position."
        )
    return first.append(second).to_numpy()


def joined_groups(old: GraphData, new: Categories | None, n_new: int) -> Categories | None:
    """Groups are matched by name. Where one side has none, they are unknown there."""
    some = old.groups or new
    if some is None:
        return None
    first, second = _attributes(old.groups, old.n_nodes, some), _attributes(new, n_new, some)
    titles = [[each.title for each in side] for side in (first, second)]
    if set(titles[0]) == set(titles[1]):
        second = [second[titles[1].index(title)] for title in titles[0]]
    if len(first) != len(second):
        raise ValueError(
            f"s has {len(second)} columns, and the graph's groups came from {len(first)}."
        )
    attributes = []
    for a, b, named in zip(first, second, some.attributes or [some], strict=True):
        both = [*a.names.tolist(), *b.names.tolist()]
        names = read_categories(both, "s, with the graph's,").names
        codes = np.concatenate([each.codes_in(names, "s") for each in (a, b)])
        attributes.append(replace(named, codes=codes, names=names))
    return intersect(attributes, "s")


def _attributes(groups: Categories | None, n_nodes: int, like: Categories) -> list[Categories]:
    if groups is None:
        unknown = Categories(np.full(n_nodes, UNKNOWN), np.empty(0))
        return [unknown] * (len(like.attributes) or 1)
    return list(groups.attributes or [groups])
