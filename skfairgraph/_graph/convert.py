"""To and from PyG and NetworkX, which are imported only when they are used."""

import sys
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..exceptions import UnusedEdgeAttributeWarning
from .arrays import dense, from_foreign


def is_pyg(value: Any) -> bool:
    pyg = sys.modules.get("torch_geometric.data")  # whoever holds a Data has imported it already
    return pyg is not None and isinstance(value, pyg.Data | pyg.HeteroData)


def read_pyg(data: Any, sensitive: Any, weight: str | None) -> tuple[Any, Any, Any]:
    if hasattr(data, "edge_types"):
        raise ValueError("A Graph has one kind of node and of edge. Pass data.to_homogeneous().")
    if data.x is None:
        raise ValueError("The PyG data has no node features. Set data.x.")
    for argument, name in {"sensitive": sensitive, "weight": weight}.items():
        if isinstance(name, str) and name not in data:
            raise ValueError(f"{argument}={name!r} is not among the attributes {data.keys()}.")
    if sensitive is None or isinstance(sensitive, str):
        sensitive = getattr(data, sensitive or "s", None)
    if data.edge_index is None:
        transposed = from_foreign(getattr(data, "adj_t", None))
        return data.x, getattr(data, "adj", None) if transposed is None else transposed.T, sensitive
    weight = weight or "edge_weight"
    _warn_of_unused(set(data.edge_attrs()) - {"edge_index", weight}, "from_pyg")
    ends, weights = from_foreign(data.edge_index), from_foreign(getattr(data, weight, None))
    if weights is not None and np.shape(weights) not in [ends.shape[1:], (ends.shape[1], 1)]:
        raise ValueError(
            f"The weights in {weight!r} have the shape {np.shape(weights)}. They need one number "
            f"for each of the {ends.shape[1]} edges."
        )
    return data.x, _matrix(ends, weights, data.x.shape[0]), sensitive


def _warn_of_unused(attributes: set[Any], reader: str) -> None:
    if attributes:
        warnings.warn(
            f"The edge attributes {sorted(map(str, attributes))} are left out. If one of them "
            f"holds the weights, name it: Graph.{reader}(..., weight=name).",
            UnusedEdgeAttributeWarning,
            stacklevel=4,
        )


def _matrix(ends: np.ndarray, weights: Any, n_nodes: int) -> Any:
    if ends.size and not 0 <= ends.min() <= ends.max() < n_nodes:
        raise ValueError(
            f"The edges run from node {ends.min()} to {ends.max()}, but there are {n_nodes} nodes."
        )
    weights = np.ones(ends.shape[1]) if weights is None else np.ravel(weights)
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
    graph: Any,
    features: str | Sequence[str],
    sensitive: str | Sequence[str] | None,
    weight: str | None,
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
    present = {name for _, _, attributes in graph.edges(data=True) for name in attributes}
    if weight is not None and weight not in present:
        raise ValueError(f"No edge has the attribute {weight!r}. They have {sorted(present)}.")
    weight = weight or "weight"
    _warn_of_unused(present - {weight}, "from_networkx")
    edges = [(position[u], position[v], w) for u, v, w in graph.edges(data=weight, default=1)]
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
