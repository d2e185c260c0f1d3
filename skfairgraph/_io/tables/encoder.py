"""The fitted recipe that turns a table's columns into X."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from .numbers import read_numbers
from .table import Table
from .words import read_levels

MAX_LEVELS = 1000
MAX_CELLS = 2**30  # 8 GiB of X


@dataclass
class ColumnEncoder:
    """How :func:`read_graph` read a table, so that it can read the next one in the same way.

    A number column is kept, with its median for empty cells. A text column becomes an indicator
    for each level, with its most common level for empty cells and zeros for a level that is new.
    It holds only plain values, and no rows.

    Attributes
    ----------
    label, sensitive, id, unlabelled, directed, similarity, weight
        The arguments that were given to :func:`read_graph`.
    columns : list of dict
        For each feature column, its ``name``, its ``fill`` and, for text, its ``levels``.
    spellings : dict
        For the label and each sensitive column, the spelling that stands for each level.
    scales : list of float
        What each column of X is divided by to measure similarity.

    Examples
    --------
    >>> import pandas as pd
    >>> from skfairgraph.datasets import read_graph
    >>> people = pd.DataFrame({"age": [30, None, 50], "sex": list("fmf"), "hired": [1, 0, 1]})
    >>> read_graph(people, label="hired", sensitive="sex").encoder.columns
    [{'name': 'age', 'fill': 40.0}]
    """

    label: str
    sensitive: list[str]
    id: str | None = None
    unlabelled: list[str] | None = None
    directed: bool = False
    similarity: float | None = None
    weight: str | None = None
    columns: list[dict[str, Any]] = field(default_factory=list)
    spellings: dict[str, dict[str, str]] = field(default_factory=dict)
    scales: list[float] = field(default_factory=list)

    def feature_names(self) -> list[str]:
        """The names of the columns of X."""
        return [name for column in self.columns for name in _names(column)]


def _names(column: dict[str, Any]) -> list[str]:
    if "levels" in column:
        return [f"{column['name']}={level}" for level in column["levels"]]
    return [column["name"]]


def fit_columns(
    encoder: ColumnEncoder, table: Table, positions: list[int], categorical: list[int]
) -> list[np.ndarray]:
    """Fill in ``encoder.columns``. Returns each column's numbers, or the codes of its levels."""
    values = []
    for position in positions:
        name = table.names[position]
        table.find(name)  # refuses a repeated name
        numbers = None if position in categorical else read_numbers(table, position)
        if numbers is not None and not np.isnan(numbers).all():
            encoder.columns.append({"name": name, "fill": float(np.nanmedian(numbers))})
            values.append(numbers)
            continue
        n_texts = len(table.text(position).unique())
        if n_texts > 10 * MAX_LEVELS:
            _refuse_levels(table, name, n_texts)
        codes, levels = read_levels(table, position)
        if not levels:
            table.notes.append(f"The column {name!r} is empty, and is left out.")
            continue
        is_nearly_unique = len(levels) >= 20 and len(levels) > (codes >= 0).sum() / 2
        if len(levels) > MAX_LEVELS or (is_nearly_unique and position not in categorical):
            _refuse_levels(table, name, len(levels))
        fill = int(np.bincount(codes[codes >= 0]).argmax())
        encoder.columns.append({"name": name, "fill": fill, "levels": list(levels)})
        values.append(np.where(codes < 0, np.nan, codes))
    if not values:
        raise ValueError(
            f"{table.source} has no column to learn from, beside the label and groups."
        )
    return values


def _refuse_levels(table: Table, name: str, n_levels: int) -> None:
    raise ValueError(
        f"{table.source}: the text column {name!r} has {n_levels:,} different values in "
        f"{len(table):,} rows, which is too many to learn from. If it is the id, pass id={name!r}; "
        f"else leave it out with drop={name!r}. Dates must be written as 2027-01-31."
    )


def read_columns(encoder: ColumnEncoder, table: Table) -> list[np.ndarray]:
    """What ``fit_columns`` returns, for a new table. A new level has the code -1."""
    values: list[Any] = []
    for column in encoder.columns:
        position = table.find(column["name"])
        if "levels" not in column:
            values.append(read_numbers(table, position, required=True))
            continue
        codes, levels = read_levels(table, position)
        recoded = pd.Index(column["levels"]).get_indexer(list(levels))
        if (recoded < 0).any():
            new = list(levels.values())[recoded.argmin()]
            table.notes.append(f"{column['name']!r} has levels, such as {new!r}, that are new.")
        values.append(np.append(recoded, np.nan)[codes])
    return values


def assemble(encoder: ColumnEncoder, values: list[np.ndarray]) -> np.ndarray:
    """X, from the values of the columns."""
    shape = len(values[0]), len(encoder.feature_names())
    if shape[0] * shape[1] > MAX_CELLS:
        raise ValueError(
            f"The encoded table would have {shape[0]:,} rows and {shape[1]:,} columns; the limit "
            f"is {MAX_CELLS:,} cells. Leave out text columns with drop=, or pass Graph a sparse X."
        )
    blocks = []
    for column, each in zip(encoder.columns, values, strict=True):
        filled = np.where(np.isnan(each), column["fill"], each)[None]
        blocks.append(
            filled == np.arange(len(column["levels"]))[:, None] if "levels" in column else filled
        )
    return np.vstack(blocks, dtype=float).T
