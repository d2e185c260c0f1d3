"""The checked arrays of a whole graph, which all of its views share."""

import hashlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .arrays import buffers, freeze
from .cache import Cache
from .categories import Categories


class Origin:
    """Tells which graph some data came from, through every pipeline step and pickle.

    It is a digest of the contents, taken when it is first needed.
    """

    def __init__(self, source: list[np.ndarray] | str) -> None:
        self._source = source

    @property
    def digest(self) -> str:
        source = self._source
        if not isinstance(source, str):
            hasher = hashlib.sha256()
            for array in source:
                hasher.update(np.ascontiguousarray(array).data)
            source = self._source = hasher.hexdigest()
        return source

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return Origin, (self.digest,)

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
    """One version of a whole graph. ``dataclasses.replace`` derives one with an empty cache."""

    X: Any
    links: Links
    groups: Categories | None
    feature_names: np.ndarray | None
    node_ids: np.ndarray | None
    origin: Origin
    is_embedding: bool = False  # X already reflects the edges, so it may become an array
    edit: Any = None  # what a training-only edit did
    cache: Cache = field(default_factory=Cache, init=False, repr=False)

    def __post_init__(self) -> None:
        for array in self._arrays():
            freeze(array)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()

    @classmethod
    def new(
        cls,
        X: Any,
        links: Links,
        groups: Categories | None,
        feature_names: np.ndarray | None,
        node_ids: np.ndarray | None,
    ) -> "GraphData":
        """Data that is derived from no other graph."""
        contents = [*buffers(X), *buffers(links.A)]
        return cls(X, links, groups, feature_names, node_ids, Origin(contents))

    def _arrays(self) -> list[np.ndarray]:
        codes = [] if self.groups is None else [self.groups.codes]
        return [*buffers(self.X), *buffers(self.links.A), *codes]

    @property
    def n_nodes(self) -> int:
        return self.X.shape[0]

    @property
    def has_groups(self) -> bool:
        """Whether there are two groups to compare; a subgraph may have lost all but one."""
        return self.groups is not None and bool(np.count_nonzero(self.groups.sizes) > 1)

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self._arrays()) + self.cache.nbytes

    def induced(self, rows: np.ndarray) -> "GraphData":
        """A new graph of these nodes and the edges among them."""
        return GraphData.new(
            self.X[rows],
            self.links.induced(rows),
            None if self.groups is None else self.groups[rows],
            self.feature_names,
            None if self.node_ids is None else self.node_ids[rows],
        )
