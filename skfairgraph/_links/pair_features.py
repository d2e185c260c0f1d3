"""The row of numbers that a link model makes of a pair, from the part of a graph that it sees."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from .._utils.compiled import compiled
from .paths import N_PATH_COLUMNS, path_columns

# A row starts with summaries: the paths, six cosines between the ends' hops, and their distance.
# Three blocks follow, each as wide as the embeddings.
N_SUMMARIES = N_PATH_COLUMNS + 7
_PAIRS_FOR_PATHS = 2**19  # at once; the more, the more of them share the work for a node
_CELLS_AT_ONCE = 2**17  # so that the network's arrays for them stay in the CPU's cache
_TINY = 1e-4  # beside embeddings of about 1; it keeps rounding from turning into a cosine


class PairFeatures:
    """The nodes' embeddings and the edges that may be seen, with two rounds of message passing.

    Each node gets its neighbours' mean embedding, and the mean of their means. Two rounds are the
    most from which a pair's own edge can be taken out again exactly, so no edge sees itself.
    """

    def __init__(
        self, embeddings: np.ndarray, edges: np.ndarray, is_kept: np.ndarray | None = None
    ) -> None:
        """Only the edges of ``is_kept`` pass messages, and the others must not be scored."""
        self.embeddings, self.edges, self.A = embeddings, edges, _symmetric(edges, len(embeddings))
        self.degrees = np.diff(self.A.indptr)
        passing = self.A if is_kept is None else _symmetric(edges[is_kept], len(embeddings))
        self.n_messages = np.diff(passing.indptr)
        divisors = np.maximum(self.n_messages, 1)[:, None].astype(np.float32)
        near = passing @ embeddings / divisors
        self.hops = np.stack([embeddings, near, passing @ near / divisors], axis=1)

    @property
    def n_columns(self) -> int:
        return N_SUMMARIES + 3 * self.embeddings.shape[1]

    def table(self, ends: np.ndarray) -> np.ndarray:
        """A row for each pair, which is the same either way round."""
        table = np.empty((len(ends), self.n_columns), np.float32)
        for rows, part in self.parts_of_table(ends):
            table[rows] = part
        return table

    def parts_of_table(self, ends: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The rows of ``table`` some at a time, each part with its positions."""
        order, step = np.argsort(ends[:, 0], kind="stable"), _CELLS_AT_ONCE // self.n_columns
        for block in np.split(order, range(_PAIRS_FOR_PATHS, len(order), _PAIRS_FOR_PATHS)):
            paths, is_edge = path_columns(self.A, ends[block])
            for start in range(0, len(block), step):
                part = slice(start, start + step)
                pairs = ends[block[part]]
                table = np.empty((len(pairs), self.n_columns), np.float32)
                table[:, :N_PATH_COLUMNS] = paths[part]
                _compare_ends(self.hops, self.n_messages, pairs, is_edge[part], table)
                yield block[part], table


def _symmetric(edges: np.ndarray, n_nodes: int) -> Any:
    ends = tuple(edges.T.astype(sparse.get_index_dtype(maxval=max(n_nodes, 2 * len(edges)))))
    upper = sparse.csr_array((np.ones(len(edges), np.float32), ends), (n_nodes, n_nodes))
    A = upper + upper.T
    A.sort_indices()
    return A


@compiled(fastmath=True)
def _compare_ends(
    hops: np.ndarray, degrees: np.ndarray, pairs: np.ndarray, is_edge: np.ndarray, table: np.ndarray
) -> None:
    """Fill in the cosines between the ends' hops, their distance, and their columns' products."""
    width = hops.shape[2]
    both, lengths = np.empty((2, 3, width), np.float32), np.empty((2, 3), np.float32)
    for pair in range(len(pairs)):
        ends = min(pairs[pair, 0], pairs[pair, 1]), max(pairs[pair, 0], pairs[pair, 1])
        for end in range(2):
            node, other = ends[end], ends[1 - end]
            # For an edge, the other end is taken out of this end's means over its neighbours.
            whole, part = np.float32(1), np.float32(0)
            if is_edge[pair]:
                part = np.float32(1 / (degrees[node] - 1) if degrees[node] > 1 else 0)
                whole = np.float32(part * degrees[node])
            for column in range(width):
                both[end, 0, column] = hops[node, 0, column]
            for hop in range(1, 3):
                for column in range(width):
                    both[end, hop, column] = (
                        whole * hops[node, hop, column] - part * hops[other, hop - 1, column]
                    )
            for hop in range(3):
                total = np.float32(_TINY)
                for column in range(width):
                    total += both[end, hop, column] ** 2
                lengths[end, hop] = np.sqrt(total)
        at = N_PATH_COLUMNS
        for near in range(3):
            for far in range(near, 3):
                one_way = other_way = np.float32(0)
                for column in range(width):
                    one_way += both[0, near, column] * both[1, far, column]
                    other_way += both[1, near, column] * both[0, far, column]
                # The cosine both ways round, so that the order of the ends does not matter.
                table[pair, at] = one_way / (lengths[0, near] * lengths[1, far]) + other_way / (
                    lengths[1, near] * lengths[0, far]
                )
                at += 1
        distance = np.float32(_TINY)
        for column in range(width):
            first, second = both[0, 0, column], both[1, 0, column]
            distance += (first - second) ** 2
            table[pair, N_SUMMARIES + column] = abs(first - second)
            table[pair, N_SUMMARIES + width + column] = first * second
            table[pair, N_SUMMARIES + 2 * width + column] = both[0, 1, column] * both[1, 1, column]
        table[pair, at] = np.log(distance)
