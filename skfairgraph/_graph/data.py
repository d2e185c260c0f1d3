"""The checked arrays of a whole graph, which all of its views share."""

import hashlib
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .adjacency import read_adjacency
from .arrays import buffers, check_length, freeze, from_foreign
from .cache import Cache
from .categories import UNKNOWN, Categories
from .features import column_names, read_features
from .text_columns import TextColumns

_LARGEST_FEATURE = 1e36  # networks run in float32, which ends at 3e38


class Origin:
    """Tells which graph some data came from, through every pipeline step and pickle.

    It is a digest of the contents, taken when it is first needed. An extended graph has the
    ``parent`` whose nodes come first in it.
    """

    def __init__(self, source: list[np.ndarray] | str, parent: "Origin | None" = None) -> None:
        self._source, self.parent = source, parent

    @property
    def digest(self) -> str:
        source = self._source
        if not isinstance(source, str):
            hasher = hashlib.sha256()
            for array in source:
                hasher.update(np.ascontiguousarray(array).data)
            source = self._source = hasher.hexdigest()
        return source

    def __reduce__(self) -> tuple[type, tuple[str, "Origin | None"]]:
        return Origin, (self.digest, self.parent)

    def begins_with(self, digest: str) -> bool:
        """Whether this is that graph, or was extended from it."""
        return self.digest == digest or bool(self.parent and self.parent.begins_with(digest))

    def matches(self, other: "Origin") -> bool:
        return self is other or self.digest == other.digest


@dataclass(frozen=True, eq=False)
class Links:
    """The edges, with a cache for what follows from them alone."""

    A: Any
    directed: bool
    cache: Cache = field(default_factory=Cache, init=False, repr=False)
    # A cache of its own: the transpose is always needed, and a large one would evict all else.
    _transposed: Cache = field(default_factory=Cache, init=False, repr=False)

    @classmethod
    def of_incoming(cls, incoming: Any) -> "Links":
        """Directed links, from the matrix that ``incoming`` is to return."""
        links = cls(incoming.T.tocsr(), directed=True)
        links._transposed.get("incoming", lambda: freeze(incoming))
        return links

    @property
    def n_edges(self) -> int:
        return self.A.nnz if self.directed else self.A.nnz // 2

    @property
    def incoming(self) -> Any:
        """The CSR array whose row j holds the nodes that j aggregates from."""
        if not self.directed:
            return self.A
        return self._transposed.get("incoming", lambda: freeze(self.A.T.tocsr()))

    def induced(self, rows: np.ndarray) -> "Links":
        """The edges among these nodes."""
        A = self.A[rows][:, rows]
        A.sum_duplicates()
        return Links(A, self.directed)


@dataclass(frozen=True, eq=False)
class GraphData:
    """The checked arrays of one version of a whole graph, which is what ``G.data`` holds.

    Attributes
    ----------
    X : ndarray or CSR array
        The features of all nodes.
    A : CSR array
        The edges.
    incoming : CSR array
        Row j holds the nodes that j aggregates from. In an undirected graph it is ``A``.
    groups
        The integer ``codes`` (-1 where unknown) and the ``names`` of the groups, or None.
    cache
        ``cache.get(key, compute)`` keeps a result for as long as this version lives.

    Examples
    --------
    >>> from skfairgraph import Graph
    >>> G = Graph([[0], [1], [2]], [(0, 1)])
    >>> G.derive(lambda data: data.with_edges([(0, 1), (1, 2), (2, 0)]))
    Graph(3 nodes, 1 features, 3 edges, no groups)
    """

    X: Any
    links: Links
    groups: Categories | None
    feature_names: np.ndarray | None
    node_ids: np.ndarray | None
    origin: Origin
    is_embedding: bool = False  # X already reflects the edges, so it may become an array
    n_label_columns: int = 0  # the last columns hold neighbours' labels, and must not be averaged
    edit: Any = None  # what a training-only edit did
    text: TextColumns | None = None
    cache: Cache = field(default_factory=Cache, init=False, repr=False)

    def __post_init__(self) -> None:
        if self.feature_names is not None and len(self.feature_names) != self.X.shape[1]:
            raise ValueError(
                f"X has {self.X.shape[1]} columns and {len(self.feature_names)} names. To change "
                "the columns, use data.with_features(X, names)."
            )
        for array in self._arrays():
            freeze(array)
        if self.text is not None and self.text.X is not self.X and not self.text.word_columns:
            # A step has read the text as numbers and changed those, so the text is out of date.
            object.__setattr__(self, "text", None)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, text=state["text"] and replace(state["text"], X=state["X"]))
        self.__post_init__()

    @classmethod
    def new(
        cls,
        X: Any,
        links: Links,
        groups: Categories | None,
        feature_names: np.ndarray | None,
        node_ids: np.ndarray | None,
        text: TextColumns | None = None,
    ) -> "GraphData":
        """Data that is derived from no other graph."""
        contents = [*buffers(X), *buffers(links.A)]
        if text is not None and text.word_columns:
            words = text.cells[text.word_columns].astype(str)
            contents.append(pd.util.hash_pandas_object(words, index=False).to_numpy())
        return cls(X, links, groups, feature_names, node_ids, Origin(contents), text=text)

    def _arrays(self) -> list[np.ndarray]:
        codes = [] if self.groups is None else [self.groups.codes]
        return [*buffers(self.X), *buffers(self.links.A), *codes]

    @property
    def A(self) -> Any:
        return self.links.A

    @property
    def incoming(self) -> Any:
        return self.links.incoming

    @property
    def has_words(self) -> bool:
        """Whether a column cannot be used until it is encoded. X has NaN there."""
        return self.text is not None and bool(self.text.word_columns)

    def refuse_words(self, user: str) -> None:
        """Raise for a ``user`` that needs numbers, if a column has none."""
        if self.text is not None and self.text.word_columns:
            at = self.text.word_columns[0]
            raise ValueError(
                f"X's column {at if self.feature_names is None else self.feature_names[at]!r} is "
                f"not numeric, and {user} needs numbers. Encode it first, for example with "
                "OnFeatures(ColumnTransformer(...)), or use skfairgraph.datasets.read_graph."
            )

    def refuse_non_finite(self, user: str) -> None:
        """Raise for the first value of X that is NaN, infinite or too large for float32."""
        values = buffers(self.X)[0]
        peak = self.cache.get(
            "peak", lambda: np.maximum(values.max(initial=0), -values.min(initial=0))
        )
        if peak < _LARGEST_FEATURE:
            return
        at = np.argmax(~(np.abs(values) < _LARGEST_FEATURE))
        if sparse.issparse(self.X):
            row, column = self.X.indptr.searchsorted(at, side="right") - 1, self.X.indices[at]
        else:
            row, column = divmod(at, self.X.shape[1])
        node = row if self.node_ids is None else self.node_ids[row]
        name = column if self.feature_names is None else repr(self.feature_names[column])
        value = self.X[row, column]
        advice = "Fill it with OnFeatures(SimpleImputer())" if np.isnan(value) else "Rescale it"
        raise ValueError(
            f"X contains {'NaN' if np.isnan(value) else value} at node {node}, column {name}, "
            f"which {user} cannot use. {advice} first."
        )

    def table(self, rows: Any = slice(None)) -> Any:
        """These rows for a scikit-learn estimator: a copy, with its names and its text."""
        if self.text is not None:
            return self.text.beside(self.X, rows, self.feature_names)
        if self.feature_names is None or sparse.issparse(self.X):
            return self.X[rows].copy()
        return pd.DataFrame(self.X[rows], columns=self.feature_names, copy=True)

    def with_features(self, X: Any, names: Any = None) -> "GraphData":
        """The same graph with other features, which are checked as in ``Graph``.

        The columns are called ``names``, or as in X if it is a data frame. Otherwise they keep
        their names if their number is the same.
        """
        X = from_foreign(X)
        (features, text), names = read_features(X), column_names(X) if names is None else names
        check_length("X", features.shape[0], "the graph", self.n_nodes)
        if names is None and features.shape == self.X.shape:
            names = self.feature_names
        names = None if names is None else np.array(names, dtype=object)
        return replace(self, X=features, feature_names=names, text=text)

    def with_edges(self, A: Any) -> "GraphData":
        """The same graph with other edges, in any form that ``Graph`` takes."""
        directed = self.links.directed
        return replace(self, links=Links(read_adjacency(A, self.n_nodes, None, directed), directed))

    def without_label_columns(self) -> "GraphData":
        """The graph as it was before ``NeighbourLabels``."""

        def narrow() -> GraphData:
            kept = slice(self.X.shape[1] - self.n_label_columns)
            names = None if self.feature_names is None else self.feature_names[kept]
            return replace(self, X=self.X[:, kept].copy(), feature_names=names, n_label_columns=0)

        return self.cache.get("without label columns", narrow)

    def with_groups_of(self, rows: np.ndarray) -> "GraphData":
        """The same graph, in which only these nodes' groups are known."""
        if self.groups is None:
            return self
        return replace(self, groups=self.groups.known_only_at(rows))

    @property
    def n_nodes(self) -> int:
        return self.X.shape[0]

    @property
    def has_groups(self) -> bool:
        """Whether there are two groups to compare; a subgraph may have lost all but one."""
        return self.groups is not None and bool(np.count_nonzero(self.groups.sizes) > 1)

    @property
    def n_groups(self) -> int:
        return 0 if self.groups is None else len(self.groups.names)

    def groups_of(self, rows: np.ndarray) -> np.ndarray:
        """The group codes of these nodes, which are all unknown in a graph without groups."""
        return np.full(len(rows), UNKNOWN) if self.groups is None else self.groups.codes[rows]

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self._arrays()) + self.cache.nbytes

    def induced(self, rows: np.ndarray) -> "GraphData":
        """A new graph of these nodes and the edges among them."""
        X = self.X[rows]
        return GraphData.new(
            X,
            self.links.induced(rows),
            None if self.groups is None else self.groups[rows],
            self.feature_names,
            None if self.node_ids is None else self.node_ids[rows],
            self.text and self.text.of_rows(rows, X),
        )
