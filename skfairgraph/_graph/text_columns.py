"""A data frame's columns of text, categories and dates, kept for OnFeatures to encode."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .arrays import dense

_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal", "boolean")


@dataclass(frozen=True, eq=False)
class TextColumns:
    """The cells of the columns that were not numbers, as they were given.

    In their place X has NaN, or numbers where a column can be read as such, as "02139" can.
    """

    cells: pd.DataFrame  # labelled by position in X
    X: Any  # the features that these cells belong to
    word_columns: list[int]  # the positions of those that cannot be read as numbers

    def of_rows(self, rows: np.ndarray, X: Any) -> "TextColumns":
        return replace(self, cells=self.cells.iloc[rows].reset_index(drop=True), X=X)

    def beside(self, X: Any, rows: Any, names: np.ndarray | None) -> pd.DataFrame:
        """These rows of X as a data frame, with the text in its places."""
        table = pd.DataFrame(dense(X[rows]), copy=True)
        for position, column in self.cells.items():
            table[position] = column.iloc[rows].reset_index(drop=True)
        return table if names is None else table.set_axis(list(names), axis=1)


def split_text(frame: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame, list[int]]:
    """The frame as numbers, the columns that had other types, and those of them that are words."""
    frame, cells, word_columns = frame.infer_objects(), {}, []
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind in "biufc":
            continue
        column = frame.iloc[:, position]
        if pd.api.types.infer_dtype(column) not in _NUMBERS:
            cells[position] = column.reset_index(drop=True)
        numbers = None if dtype.kind in "mM" else _as_numbers(column)
        if numbers is None:
            word_columns.append(position)
        frame.isetitem(position, np.full(len(frame), np.nan) if numbers is None else numbers)
    return frame, pd.DataFrame(cells, copy=True), word_columns


def _as_numbers(column: pd.Series) -> pd.Series | None:
    try:
        return column.astype("Float64")
    except (TypeError, ValueError):
        return None
