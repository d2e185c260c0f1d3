"""Graph: features, edges and groups in one object that scikit-learn can index by node."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from . import convert
from .adjacency import read_adjacency
from .arrays import check_length, check_same_order, dense, freeze, from_foreign
from .categories import Categories, read_groups
from .data import GraphData, Links
from .features import column_names, read_features, row_ids
from .indexing import select_rows, selects_rows_only
from .joining import joined


class Graph:
    """Node features, edges and groups, which splitters can index by node.

    ``G[key]`` is a view: the selected nodes, still inside the whole graph. Models fitted on a
    view use every node's features, edges and groups, and the labels of the view alone. A Graph
    is immutable, and copies its input unless X is memory-mapped.

    Parameters
    ----------
    X : array, data frame, sparse matrix or tensor of shape (n_nodes, n_features)
        The features. They may hold NaN, for ``OnFeatures(SimpleImputer())`` to fill, and a data
        frame may hold text, categories and dates, for ``OnFeatures(ColumnTransformer(...))``.
    A : sparse or dense matrix, (2, E) edge index or (E, 2) edge list, default=None
        ``A[i, j]`` is the weight of the edge i → j, and j aggregates from i. Loops are dropped,
        and a repeated edge keeps its largest weight. Edges name rows of X by position, except
        that a data frame of edges beside a data frame X names them by X's index.
    s : array-like of shape (n_nodes,) or (n_nodes, n_attributes), default=None
        The group of each node; several columns mean their intersections. NaN, None and
        ``pd.NA`` mean unknown.
    directed : bool, default=False
        Unless true, an edge given one way runs both ways.

    Examples
    --------
    >>> from skfairgraph import Graph
    >>> G = Graph([[0.0], [1.0], [2.0], [3.0]], [(0, 1), (1, 2), (2, 3)], ["a", "a", "b", "b"])
    >>> G[[3, 0]]
    Graph(2 of 4 nodes, 1 features, 3 edges, 2 groups)
    >>> G[[3, 0]].s.tolist()
    ['b', 'a']
    """

    ndim = 2
    _is_for_fitting = False

    def __init__(self, X: Any, A: Any = None, s: Any = None, *, directed: bool = False) -> None:
        if isinstance(X, Graph):
            raise TypeError("X is a Graph already. Pass it as it is, or pass its features, G.X.")
        if convert.is_pyg(X):
            raise TypeError("X is a PyG Data object. Read it with Graph.from_pyg(X).")
        X = from_foreign(X)
        (features, text), ids = read_features(X), row_ids(X)
        n_nodes = features.shape[0]
        links = Links(read_adjacency(A, n_nodes, ids, directed), bool(directed))
        groups = None if s is None else _read_node_groups(s, n_nodes, ids)
        if groups is not None:
            _require_two_groups(groups, s)
        self._observed = GraphData.new(features, links, groups, column_names(X), ids, text)
        self._edited: Callable[[], GraphData] | None = None
        self._rows: np.ndarray | None = None

    # The selected nodes

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of selected nodes and of features."""
        return len(self), self._observed.X.shape[1]

    def __len__(self) -> int:
        return self._observed.n_nodes if self._rows is None else len(self._rows)

    @property
    def nodes(self) -> np.ndarray:
        """The positions of the selected nodes in the whole graph."""
        return np.arange(len(self)) if self._rows is None else self._rows

    @property
    def X(self) -> Any:
        """The features of the selected nodes; a data frame while some are text."""
        if self.data.has_words:
            return self.data.table(self.nodes).set_axis(self.node_ids)
        return self._select(self.data.X)

    @property
    def A(self) -> Any:
        """The edges among the selected nodes, as a SciPy CSR array."""
        A = self._select(self.data.links.A)
        return A if self._rows is None else A[:, self._rows]

    @property
    def s(self) -> np.ndarray | None:
        """The groups of the selected nodes, or None for a graph without groups."""
        groups = self.groups
        return None if groups is None else groups.values()

    @property
    def groups(self) -> Categories | None:
        """``s`` as integer ``codes`` (-1 where unknown) into the whole graph's group ``names``."""
        return self._select(self.data.groups)

    @property
    def feature_names(self) -> np.ndarray | None:
        """The column names, where X came with them."""
        return self._observed.feature_names

    @property
    def node_ids(self) -> np.ndarray:
        """The ids of the selected nodes: a data frame's index, or else their positions."""
        ids = self._observed.node_ids
        return self.nodes if ids is None else self._select(ids)

    @property
    def directed(self) -> bool:
        """Whether edges run only the way that they were given."""
        return self._observed.links.directed

    def _select(self, whole: Any) -> Any:
        if whole is None or self._rows is None:
            # A new wrapper, because SciPy lets a caller swap the arrays of a read-only matrix.
            return sparse.csr_array(whole) if sparse.issparse(whole) else whole
        return whole[self._rows]

    # Views

    def __getitem__(self, key: Any) -> "Graph":
        return self._with(_rows=freeze(self._positions(key)))

    def _positions(self, key: Any) -> np.ndarray:
        if isinstance(key, tuple) and not selects_rows_only(key):
            raise IndexError(
                "A Graph is indexed by node only. To select columns, use "
                "OnFeatures(ColumnTransformer(...))."
            )
        return select_rows(key, self._rows, len(self), "A Graph", "node")

    @property
    def whole(self) -> "Graph":
        """The whole graph that this view belongs to."""
        return self if self._rows is None else self._with(_rows=None)

    def subgraph(self, key: Any) -> "Graph":
        """A new graph of some nodes and the edges among them, for inductive evaluation.

        Parameters
        ----------
        key : slice, mask or array of positions
            The nodes to keep, as in ``G[key]``.

        Returns
        -------
        Graph
        """
        rows = self._positions(key)
        if not len(rows):
            raise ValueError("A subgraph needs at least one node, and the key selects none.")
        return self.whole.derive(
            lambda data: replace(
                data.induced(rows),
                is_embedding=data.is_embedding,
                n_label_columns=data.n_label_columns,
            )
        )

    def hide_groups(self, key: Any) -> "Graph":
        """The same view of a graph in which these nodes' groups are unknown.

        A fit on it cannot close the gaps on those nodes, so they show how it does on new ones.

        Parameters
        ----------
        key : slice, mask or array of positions
            The nodes whose groups to hide, as in ``G[key]``.

        Returns
        -------
        Graph
        """
        others = np.setdiff1d(self.whole.nodes, self._positions(key))
        return self.derive(lambda data: data.with_groups_of(others))

    def extend(self, X: Any, edges: Any = None, s: Any = None) -> "Graph":
        """A view of new nodes, inside a graph that has all of this one's too.

        Use it to predict for newcomers, who are linked to people that are known already. This graph
        stays as it is.

        Parameters
        ----------
        X : array, data frame, sparse matrix or tensor of shape (n_new, n_features)
            The new nodes' features.
        edges : any form of ``A``, default=None
            Further edges, which may name old and new nodes. By position, the new nodes follow those
            of ``whole``. A data frame of edges names them by id, where the nodes have ids.
        s : array-like of shape (n_new,) or (n_new, n_attributes), default=None
            Their groups, which are otherwise unknown.

        Returns
        -------
        Graph

        Examples
        --------
        >>> from skfairgraph import Graph
        >>> G = Graph([[0.0], [1.0], [2.0]], [(0, 1)], list("aab"))
        >>> G.extend([[3.0]], [(3, 0), (3, 2)], ["b"])
        Graph(1 of 4 nodes, 1 features, 3 edges, 2 groups)
        """
        old, new = self._observed, Graph(X).data
        if s is not None:
            new = replace(new, groups=_read_node_groups(s, new.n_nodes, new.node_ids))
        return self.observed.whole.derive(lambda _: joined(old, new, edges))[old.n_nodes :]

    # Versions: what estimators read and make

    @property
    def observed(self) -> "Graph":
        """The same view before any training-only edit."""
        return self if self._edited is None else self._with(_edited=None)

    @property
    def edit(self) -> Any:
        """What the training-only edit did to the whole graph, or None where there is none."""
        return self.data.edit

    @property
    def data(self) -> GraphData:
        """The checked arrays of the whole graph, for those who write estimators."""
        return self._observed if self._edited is None else self._edited()

    def derive(self, change: Callable[[GraphData], GraphData]) -> "Graph":
        """The same view of a changed graph.

        Parameters
        ----------
        change : callable
            A function from the whole graph's ``data`` to new data. Where there is a training-only
            edit, it is also applied to the edited version, once that is read.

        Returns
        -------
        Graph
        """
        edited = self._edited
        return self._with(
            _is_for_fitting=False,
            _observed=change(self._observed),
            _edited=None if edited is None else cache(lambda: change(edited())),
        )

    def derive_for_training(self, change: Callable[[GraphData], GraphData]) -> "Graph":
        """The same view with a training-only edit, which is not made until it is read.

        Parameters
        ----------
        change : callable
            A function from the whole graph's ``data`` to the data to train on. Predictions still
            use the ``observed`` graph.

        Returns
        -------
        Graph
        """
        return self._with(_edited=cache(lambda: change(self.data)))

    def for_fitting(self) -> "Graph":
        """The same view, which as an array gives its edited features and not its observed ones."""
        return self._with(_is_for_fitting=True)

    def _with(self, **fields: Any) -> "Graph":
        graph = object.__new__(type(self))
        vars(graph).update(vars(self), **fields)
        return graph

    # Protocols

    def __iter__(self) -> Iterator[Any]:
        if self._rows is not None and not np.array_equal(self._rows, self.whole.nodes):
            raise TypeError(
                "A view of some nodes cannot be unpacked, because it would lose its edges to the "
                "others. Unpack G.whole for the whole graph, or G.subgraph(...) for these alone."
            )
        return iter((self.X, self.A, self.s))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if not self._observed.is_embedding:
            raise TypeError(
                "A Graph does not convert to an array, which would drop its edges and groups. "
                "Wrap a scikit-learn transformer in OnFeatures(...), put NodeFeatures() before a "
                "scikit-learn model, or read G.X."
            )
        return np.array(dense((self if self._is_for_fitting else self.observed).X), dtype=dtype)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_edited": None if self._edited is None else self.data}

    def __setstate__(self, state: dict[str, Any]) -> None:
        edited = state["_edited"]
        vars(self).update(state, _edited=None if edited is None else lambda: edited)

    def __sizeof__(self) -> int:
        # Dask goes by this when it decides to send an argument to each worker only once.
        return self._observed.nbytes

    def __repr__(self) -> str:
        data = self._observed
        selected = "" if self._rows is None else f"{len(self):,} of "
        return (
            f"Graph({selected}{data.n_nodes:,} nodes, {self.shape[1]:,} features, "
            f"{data.links.n_edges:,} {'directed ' * self.directed}edges, "
            f"{'no' if data.groups is None else len(data.groups.names)} groups"
            f"{'' if self._edited is None else ', edited for training'})"
        )

    # Conversions

    @classmethod
    def from_pyg(
        cls,
        data: Any,
        *,
        sensitive: Any = None,
        weight: str | None = None,
        directed: bool | None = None,
    ) -> "Graph":
        """Read a PyG ``Data`` object's ``x``, ``edge_index`` and ``edge_weight``.

        Parameters
        ----------
        data : torch_geometric.data.Data
            The graph. Without an ``edge_index``, its ``adj_t`` or ``adj`` gives the edges.
        sensitive : str or array-like, default=None
            The name of an attribute, or the groups themselves. By default it is ``data.s``, where
            that exists.
        weight : str, default=None
            Another attribute to take the weights from. A warning names the edge attributes that
            are left out.
        directed : bool, default=None
            By default the graph is directed unless its edges are symmetric, as PyG would treat it.

        Returns
        -------
        Graph
        """
        X, A, s = convert.read_pyg(data, sensitive, weight)
        graph = cls(X, A, s, directed=True if directed is None else directed)
        if directed is None and (graph.A != graph.A.T).nnz == 0:
            return graph.derive(lambda data: replace(data, links=Links(data.links.A, False)))
        return graph

    def to_pyg(self) -> Any:
        """The whole graph as a PyG ``Data`` object; ``s`` holds numbers, or a list of names."""
        self.data.refuse_words("to_pyg")
        return convert.write_pyg(*self)

    @classmethod
    def from_networkx(
        cls,
        graph: Any,
        *,
        features: str | Sequence[str],
        sensitive: str | Sequence[str] | None = None,
        weight: str | None = None,
    ) -> "Graph":
        """Read a NetworkX graph.

        Parameters
        ----------
        graph : networkx.Graph or networkx.DiGraph
            The graph. Its nodes become the ``node_ids``.
        features : str or list of str
            The node attributes that make up X. Each holds a number or a vector.
        sensitive : str or list of str, default=None
            The node attributes that give the groups.
        weight : str, default=None
            The edge attribute that holds the weights, which by default is ``"weight"``. A warning
            names the edge attributes that are left out.

        Returns
        -------
        Graph
        """
        X, A, s = convert.read_networkx(graph, features, sensitive, weight)
        return cls(X, A, s, directed=graph.is_directed())

    def to_networkx(self) -> Any:
        """The whole graph in NetworkX, with the node attributes ``x`` (a vector) and ``s``."""
        self.data.refuse_words("to_networkx")
        X, A, s = self
        return convert.write_networkx(X, A, s, self.node_ids, self.directed)


def _read_node_groups(s: Any, n_nodes: int, ids: np.ndarray | None) -> Categories:
    groups = read_groups(s)
    check_length("s", len(groups.codes), "X", n_nodes)
    check_same_order(s, ids, "s", "X")
    return groups


def _require_two_groups(groups: Categories, s: Any) -> None:
    # A batch may hold one group alone, if its categories show that there are others.
    has_others = (
        isinstance(getattr(s, "dtype", None), pd.CategoricalDtype) and len(s.dtype.categories) > 1
    )
    if len(groups.names) < (1 if has_others else 2):
        raise ValueError(
            f"s needs two groups or more, but its known values are {groups.names.tolist()}. "
            "Pass s=None for a graph without groups or, to predict for one group, a "
            "pandas.Categorical that lists the others too."
        )


def is_plain(G: Any) -> bool:
    """Whether G is a bare table of features, and no graph in any form."""
    if isinstance(G, tuple | list) and len(G) in (2, 3):
        return np.ndim(from_foreign(G[0])) != 2
    return not (isinstance(G, Graph) or convert.is_pyg(G) or _holds_pairs(G))


def _holds_pairs(G: Any) -> bool:
    return getattr(type(G), "holds_pairs", False)


def as_graph(G: Any) -> Graph:
    """A Graph, an (X, A, s) tuple, a PyG ``Data`` object or a plain array, as a Graph."""
    if isinstance(G, Graph):
        return G
    if convert.is_pyg(G):
        return Graph.from_pyg(G)
    if _holds_pairs(G):
        raise TypeError(
            "This takes nodes, and was given NodePairs. FairLinkClassifier takes pairs to fit, "
            "predict and rank. For anything else, pass their graph, P.graph."
        )
    return Graph(G) if is_plain(G) else Graph(*G)
