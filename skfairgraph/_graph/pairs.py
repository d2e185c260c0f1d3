"""NodePairs: pairs of a graph's nodes, in one object that scikit-learn can index by pair."""

from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._utils.params import SEED, check_values, one_of
from .._utils.seeds import draw_seed, private_generator
from .arrays import as_numbers, freeze, from_foreign, plain_value
from .categories import UNKNOWN, Categories
from .data import GraphData, Origin
from .graph import Graph, as_graph
from .indexing import select_rows, selects_rows_only
from .non_edges import matched_non_edges, uniform_non_edges
from .pair_groups import LEVEL, PairGroups

_SAMPLE_RULES = {"non_edges": one_of("uniform", "matched"), "level": LEVEL, "random_state": SEED}


class NodePairs:
    """Pairs of a graph's nodes, which splitters and searches can index by pair.

    ``P[key]`` is a view: the selected pairs, which still know the others. A model that is fitted on
    a view sees no edge among the other pairs. So put the training and the held-out pairs in one
    NodePairs, and index it. A pair has no direction.

    Parameters
    ----------
    G : Graph or (X, A, s) tuple
        The graph, with all of its edges.
    pairs : array-like of shape (n_pairs, 2)
        The two ends of each pair, by their positions in G. A data frame names them by
        ``G.node_ids``.
    level : {"mixed", "subgroup"}, default="mixed"
        What the group of a pair is: ``"within"`` or ``"between"`` the nodes' groups, or else the
        groups of its two ends, such as ``"a with b"``.

    Attributes
    ----------
    graph : Graph
        The graph that ``pairs`` are positions in.
    level : str
        As given.

    Examples
    --------
    >>> from skfairgraph import Graph, NodePairs
    >>> G = Graph([[0.0], [1.0], [2.0], [3.0]], [(0, 1), (1, 2), (2, 3)], ["a", "a", "b", "b"])
    >>> P = NodePairs(G, [(0, 1), (0, 2), (3, 1)])
    >>> P[:2]
    NodePairs(2 of 3 pairs, 4 nodes, 2 groups)
    >>> P.s.tolist()
    ['within', 'between', 'between']
    >>> NodePairs(G, P.pairs, level="subgroup").s.tolist()
    ['a with a', 'a with b', 'a with b']
    """

    ndim = 2
    holds_pairs = True  # for the code that takes nodes, which cannot import this class

    def __init__(self, G: Any, pairs: Any, *, level: str = "mixed") -> None:
        check_values("NodePairs", {"level": LEVEL}, {"level": level})
        self.graph, self.level = as_graph(G).observed, level
        self._pairs = freeze(_read_pairs(pairs, self.graph))
        self._rows: np.ndarray | None = None
        self._groups: Categories | None = None
        if (groups := self.graph.groups) is not None:
            self._groups = _those_that_occur(PairGroups(groups, level).of(self._pairs))

    @classmethod
    def sample(
        cls, G: Any, *, non_edges: str = "uniform", level: str = "mixed", random_state: Any = None
    ) -> tuple["NodePairs", np.ndarray]:
        """Every edge among G's nodes, and as many pairs without one, in a random order.

        Parameters
        ----------
        G, level
            As for the class. In a directed graph, an edge either way links a pair.
        non_edges : {"uniform", "matched"}, default="uniform"
            ``"matched"`` draws as many from each group of pairs as there are edges in it. **This
            choice decides the gap in selection.** Where people link within their group, a perfect
            model has a wide one on uniform non-edges, and none on matched ones.
        random_state : int, RandomState or None, default=None
            Fixes the sample.

        Returns
        -------
        P : NodePairs
        y : ndarray of shape (n_pairs,)
            1 for an edge, and 0 for a pair without one.
        """
        given = {"non_edges": non_edges, "level": level, "random_state": random_state}
        check_values("NodePairs.sample", _SAMPLE_RULES, given)
        graph, rng = as_graph(G).observed, private_generator(draw_seed(random_state))
        if len(np.unique(graph.nodes)) < len(graph):
            raise ValueError("G selects a node more than once. Select each once to sample pairs.")
        edges = edges_of(graph.A)
        if not len(edges):
            raise ValueError(
                "G has no edges, so there are no pairs to sample. Pass Graph(X, A, s)."
            )
        if non_edges == "uniform":
            others = uniform_non_edges(edges, len(graph), rng)
        elif graph.groups is None:
            raise ValueError("non_edges='matched' needs groups, and G has none.")
        else:
            others = matched_non_edges(edges, PairGroups(graph.groups, level), rng)
        order = rng.permutation(2 * len(edges))
        pairs = cls(graph, np.concatenate([edges, others])[order], level=level)
        return pairs, (order < len(edges)).astype(int)

    @property
    def shape(self) -> tuple[int, int]:
        """The number of selected pairs, and 2."""
        return len(self), 2

    def __len__(self) -> int:
        return len(self._pairs if self._rows is None else self._rows)

    @property
    def pairs(self) -> np.ndarray:
        """The ends of the selected pairs as positions in ``graph``, of shape (n_pairs, 2)."""
        return self._select(self._pairs)

    @property
    def ends(self) -> np.ndarray:
        """The ends of the selected pairs as positions in ``graph.whole``."""
        return self.graph.nodes[self.pairs]

    @property
    def s(self) -> np.ndarray | None:
        """The group of each selected pair; None where an end has none, or the graph has none."""
        groups = self.groups
        return None if groups is None else groups.values()

    @property
    def groups(self) -> Categories | None:
        """``s`` as integer ``codes`` (-1 where unknown) into the ``names`` that ``whole`` has."""
        return self._select(self._groups)

    def _select(self, whole: Any) -> Any:
        return whole if whole is None or self._rows is None else whole[self._rows]

    def __getitem__(self, key: Any) -> "NodePairs":
        if isinstance(key, tuple) and not selects_rows_only(key):
            raise IndexError("NodePairs is indexed by pair only. For the ends, index P.pairs.")
        return self._view(freeze(select_rows(key, self._rows, len(self), "NodePairs", "pair")))

    @property
    def whole(self) -> "NodePairs":
        """All the pairs that this view was selected from."""
        return self._view(None)

    def _view(self, rows: np.ndarray | None) -> "NodePairs":
        view = copy(self)
        view._rows = rows
        return view

    __iter__ = None  # or Python would iterate by indexing, and each item would be a view again

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        raise TypeError(
            "NodePairs does not convert to an array, which would drop its graph. Pass it to "
            "FairLinkClassifier, or read P.pairs."
        )

    def __repr__(self) -> str:
        selected = "" if self._rows is None else f"{len(self):,} of "
        return (
            f"NodePairs({selected}{len(self._pairs):,} pairs, {len(self.graph):,} nodes, "
            f"{'no' if self._groups is None else len(self._groups.names)} groups)"
        )


@dataclass(frozen=True, eq=False)
class PairData(GraphData):
    """The data of a graph whose nodes stand for ``pairs``, which are distinct."""

    pairs: NodePairs = field(kw_only=True)


def as_cases(G: Any) -> Graph:
    """What is decided on, as the nodes of a graph: those of G, or one for each of its pairs.

    That is how the metrics and the rules serve pairs. A pair that is listed again, either way
    round, is one node that the view repeats.
    """
    if not isinstance(G, NodePairs):
        return as_graph(G)
    if not len(G):
        raise ValueError("P selects no pairs. At least one is needed.")
    keys, firsts, places = np.unique(pair_keys(G.ends), return_index=True, return_inverse=True)
    pairs, blank = G[firsts], Graph(np.zeros((len(keys), 1), np.float32))
    data = PairData(
        blank.data.X, blank.data.links, pairs.groups, None, None, Origin([keys]), pairs=pairs
    )
    return blank.derive(lambda _: data)[places]


def pair_keys(ends: np.ndarray) -> np.ndarray:
    """A number for each pair, which is the same either way round."""
    first, second = ends.T.astype(np.int64)
    return np.minimum(first, second) << 32 | np.maximum(first, second)


def places_among(ordered: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """The position of each key among the ordered ones, or -1."""
    places = ordered.searchsorted(keys)
    return np.where(np.append(ordered, -1)[places] == keys, places, -1)


def edges_of(A: Any) -> np.ndarray:
    """Each linked pair once, with its lower end first, in the order of their keys."""
    upper = sparse.triu(A + A.T, format="csr")
    upper.sort_indices()
    return np.column_stack(upper.nonzero()).astype(np.intp)


def _those_that_occur(groups: Categories) -> Categories:
    occurs = groups.sizes > 0
    codes = np.append(occurs.cumsum() - 1, UNKNOWN)[groups.codes]
    return replace(groups, codes=freeze(codes), names=groups.names[occurs])


def _read_pairs(pairs: Any, graph: Graph) -> np.ndarray:
    pairs = from_foreign(pairs)
    values = pairs if isinstance(pairs, pd.DataFrame) else as_numbers(pairs)
    if values.ndim != 2 or values.shape[1] != 2 or not len(values):
        raise ValueError(
            f"pairs must have the shape (n_pairs, 2), with at least one pair. Got {values.shape}."
            + " Transpose an edge index." * (values.ndim == 2 and len(values) == 2)
        )
    read = _by_id if isinstance(values, pd.DataFrame) else _by_position
    positions = read(values, graph).astype(np.intp)
    first, second = graph.nodes[positions.T]
    if (first == second).any():
        at = np.argmax(first == second)
        node = plain_value(graph.node_ids[positions[at, 0]])
        raise ValueError(f"Pair {at} has the node {node!r} at both ends. Leave such pairs out.")
    return positions


def _by_id(pairs: pd.DataFrame, graph: Graph) -> np.ndarray:
    ids = pd.Index(graph.node_ids)
    if not ids.is_unique:
        raise ValueError("A data frame of pairs names nodes by id, and two nodes of G have one id.")
    positions = np.column_stack([ids.get_indexer(pairs.iloc[:, end]) for end in (0, 1)])
    if (positions < 0).any():
        at, end = np.argwhere(positions < 0)[0]
        raise ValueError(
            f"Pair {at} names the unknown node {plain_value(pairs.iloc[at, end])!r}, which is not "
            "among G.node_ids. Add that node with G.extend, or leave its pairs out."
        )
    return positions


def _by_position(pairs: np.ndarray, graph: Graph) -> np.ndarray:
    advice = "To name nodes by id, pass the pairs as a data frame."
    if pairs.dtype.kind not in "iuf":
        raise ValueError(f"pairs must be positions of nodes, not {pairs.dtype} values. {advice}")
    is_node = (pairs >= 0) & (pairs < len(graph)) & (pairs == np.floor(pairs))
    if not is_node.all():
        at, end = np.argwhere(~is_node)[0]
        raise ValueError(
            f"Pair {at} names the unknown node {pairs[at, end]}: the nodes of G are numbered 0 to "
            f"{len(graph) - 1}. {advice}"
        )
    return pairs
