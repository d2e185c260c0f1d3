"""To and from PyG and NetworkX, which are imported only when they are used."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .arrays import dense, from_tensor


def read_pyg(data: Any, sensitive: Any) -> tuple[Any, Any, Any]:
    if data.x is None:
        raise ValueError("The PyG data has no node features. Set data.x.")
    if isinstance(sensitive, str) and sensitive not in data:
        raise ValueError(f"sensitive={sensitive!r} is not among the attributes {data.keys()}.")
    if sensitive is None or isinstance(sensitive, str):
        sensitive = getattr(data, sensitive or "s", None)
    if data.edge_index is None:
        transposed = from_tensor(getattr(data, "adj_t", None))
        return data.x, None if transposed is None else transposed.T, sensitive
    ends, weights = from_tensor(data.edge_index), data.edge_weight
    if weights is None and data.edge_attr is not None and data.edge_attr.ndim == 1:
        weights = data.edge_attr
    return data.x, _matrix(ends, from_tensor(weights), data.x.shape[0]), sensitive


def _matrix(ends: np.ndarray, weights: Any, n_nodes: int) -> Any:
    if ends.size and not 0 <= ends.min() <= ends.max() < n_nodes:
        raise ValueError(
            f"The edges run from node {ends.min()} to {ends.max()}, but there are {n_nodes} nodes."
        )
    weights = np.ones(ends.shape[1]) if weights is None else weights
    return sparse.coo_array((weights, tuple(ends)), shape=(n_nodes, n_nodes))


def write_pyg(X: Any, A: Any, s: np.ndarray | None) -> Any:
    import torch
    from torch_geometric.data import Data

    edges = A.tocoo()
    data = Data(
        x=torch.tensor(dense(X), dtype=torch.float32),
        edge_index=torch.tensor(np.stack([edges.row, edges.col]), dtype=torch.long),
        edge_weight=torch.tensor(edges.data),
    )
    if s is not None:
        data.s = torch.tensor(s) if s.dtype.kind in "biuf" else s.tolist()
    return data


def read_networkx(
    graph: Any, features: str | Sequence[str], sensitive: str | Sequence[str] | None
) -> tuple[pd.DataFrame, Any, pd.DataFrame | None]:
    columns: dict[str, np.ndarray] = {}
    for name in _as_list(features):
        values = _attribute(graph, name)
        blank = np.full(np.shape(next(each for each in values if each is not None)), np.nan)
        try:
            block = np.array([blank if each is None else each for each in values], dtype=float)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"The node attribute {name!r} must hold numbers, or vectors of one length: {error}"
            ) from error
        if block.ndim == 1:
            columns[name] = block
        else:
            columns.update({f"{name}{position}": each for position, each in enumerate(block.T)})
    ids = pd.Index(list(graph), tupleize_cols=False)
    s = None
    if sensitive is not None:
        s = pd.DataFrame({name: _attribute(graph, name) for name in _as_list(sensitive)}, ids)
    position = {node: row for row, node in enumerate(graph)}
    edges = [(position[u], position[v], w) for u, v, w in graph.edges(data="weight", default=1)]
    table = np.array(edges, dtype=float).reshape(-1, 3).T
    return pd.DataFrame(columns, ids), _matrix(table[:2].astype(int), table[2], len(ids)), s


def _as_list(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _attribute(graph: Any, name: str) -> list[Any]:
    values = [value for _, value in graph.nodes(data=name)]
    if all(value is None for value in values):
        present = sorted({str(key) for _, each in graph.nodes(data=True) for key in each})
        raise ValueError(f"No node has the attribute {name!r}. The attributes are {present}.")
    return values


def write_networkx(X: Any, A: Any, s: np.ndarray | None, ids: np.ndarray, directed: bool) -> Any:
    import networkx as nx

    nodes = ids.tolist()
    if len(set(nodes)) < len(nodes):
        raise ValueError("NetworkX needs distinct node ids, and some of G.node_ids repeat.")
    graph = nx.DiGraph() if directed else nx.Graph()
    graph.add_nodes_from((node, {"x": x.copy()}) for node, x in zip(nodes, dense(X), strict=True))
    if s is not None:
        nx.set_node_attributes(graph, dict(zip(nodes, s.tolist(), strict=True)), "s")
    edges = A.tocoo()
    graph.add_weighted_edges_from(
        zip(ids[edges.row].tolist(), ids[edges.col].tolist(), edges.data.tolist(), strict=True)
    )
    return graph
