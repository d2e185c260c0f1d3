"""The group of a pair of nodes, which follows from those of its two ends."""

from typing import Any

import numpy as np

from .._utils.params import one_of
from .categories import MAX_GROUPS, UNKNOWN, Categories

LEVEL = one_of("mixed", "subgroup")


class PairGroups:
    """All the groups that pairs can have at a ``level``, given those of a graph's nodes."""

    def __init__(self, groups: Categories, level: str) -> None:
        self.nodes, self.level, n_groups = groups, level, len(groups.names)
        # The code of a pair by the codes of its ends. The last row and column are for UNKNOWN.
        self.by_ends = np.full((n_groups + 1, n_groups + 1), UNKNOWN)
        if level == "mixed":
            self.names = np.array(["between", "within"], dtype=object)
            self.by_ends[:-1, :-1] = np.eye(n_groups)
            return
        first, second = np.triu_indices(n_groups)
        if len(first) > MAX_GROUPS:
            raise ValueError(
                f"{n_groups} groups make {len(first):,} kinds of pair, and the limit is "
                f"{MAX_GROUPS}. Use level='mixed', or merge the groups into fewer."
            )
        names = [_spelled(each) for each in groups.names.tolist()]
        pairs = zip(first, second, strict=True)
        self.names = np.array([f"{names[a]} with {names[b]}" for a, b in pairs], dtype=object)
        self.by_ends[first, second] = self.by_ends[second, first] = np.arange(len(first))

    def of(self, ends: np.ndarray) -> Categories:
        """The groups of these pairs of nodes, of shape (n_pairs, 2)."""
        first, second = self.nodes.codes[ends.T]
        return Categories(self.by_ends[first, second], self.names, self.nodes.title)


def _spelled(name: Any) -> str:
    """Whole numbers become floats where one is missing, which must not rename a pair's group."""
    return str(int(name) if isinstance(name, float) and name % 1 == 0 else name)
