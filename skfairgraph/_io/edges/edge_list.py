"""Edges as they were read, with how that was done."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from ..tables.encoder import ColumnEncoder
from ..tables.styles import KnownStyles

LAYOUTS = ("list", "neighbours", "matrix")


@dataclass(frozen=True)
class EdgeChoices:
    """What the user states for one file. It goes before what the recipe remembers."""

    source: str | int | None = None
    target: str | int | None = None
    weight: str | int | None = None  # False for none
    layout: str | None = None
    decimal: str | None = None

    @property
    def stated_layout(self) -> str | None:
        return self.layout or ("list" if self.source else None)

    def expected_weight(self, recipe: ColumnEncoder) -> str | int | None:
        """A column, or True for any, or False for none; None if nothing is known yet."""
        return recipe.weight if self.weight is None else self.weight


@dataclass
class EdgeList:
    sources: np.ndarray  # as rows of the table of nodes
    targets: np.ndarray
    weights: np.ndarray | None = None
    directed: bool | None = None  # as a graph format declares it
    seems_directed: bool = False  # by a comment, a column or the shape of a matrix
    layout: str = "list"
    end_columns: list[str | int] = field(default_factory=list)
    has_usual_ends: bool = True  # the first two columns, in their order
    weight_column: str | int | None = None
    styles: KnownStyles = field(default_factory=dict)

    def mirrored(self, which: Any = slice(None)) -> "EdgeList":
        """With these edges in the other direction too."""
        weights = self.weights
        return replace(
            self,
            sources=np.concatenate([self.sources, self.targets[which]]),
            targets=np.concatenate([self.targets, self.sources[which]]),
            weights=None if weights is None else np.concatenate([weights, weights[which]]),
        )

    def is_weighted(self, n_nodes: int, repeats: str) -> bool:
        """Whether its weights make any difference."""
        if self.weights is None:
            return False
        return bool((self.weights != 1).any() or (self.matrix(n_nodes, repeats).data != 1).any())

    def matrix(self, n_nodes: int, repeats: str) -> Any:
        weights = np.ones(len(self.sources), np.float32) if self.weights is None else self.weights
        entries = sparse.coo_array((weights, (self.sources, self.targets)), (n_nodes, n_nodes))
        # Converting adds up the repeats. Of those that are left, Graph takes the largest.
        return entries.tocsr() if self.weights is not None and repeats == "sum" else entries
