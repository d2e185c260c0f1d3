"""Columns of a later table that are much emptier than they were in the first."""

from typing import Any

import numpy as np
from scipy.stats import binom

from ..._utils.arguments import argument
from ..._utils.text import listed, quoted
from .findings import Findings
from .table import Table

_MOSTLY = 0.5  # a model has learned to do without a column that was so empty
_BLANK = 0.9  # a column that is this empty has gone missing, whatever its few cells hold
_NOTABLE_RISE = 0.25  # in the share of empty cells, beyond which a new table gets a note
# A few rows may all lack a value by chance. They are refused if that chance is below _UNLIKELY,
# where any cell is taken to be empty at least _ANY_CELL of the time: so from three rows on.
_UNLIKELY, _ANY_CELL = 0.001, 0.05


def check_blanks(
    table: Table,
    columns: list[tuple[dict[str, Any], np.ndarray]],
    findings: Findings,
    *,
    allow_empty: bool,
) -> None:
    """Refuse the columns that have become blank, and note those that have become emptier.

    Empty cells are filled in, so a model would decide without a blank column and say nothing.
    ``columns`` has each one's entry in the recipe, with its values.
    """
    n_rows = len(table)
    blank: list[str] = []
    emptier: list[str] = []
    for described, values in columns:
        n_empty, usual = np.isnan(values).sum(), described["empty"] or 0
        is_blank = n_empty >= _BLANK * n_rows
        if not is_blank and n_empty < (usual + _NOTABLE_RISE) * n_rows:
            continue
        if binom.sf(n_empty - 1, n_rows, max(usual, _ANY_CELL)) < _UNLIKELY:
            # Earlier formats do not say how empty a column was, so they refuse none.
            was_filled = described["empty"] is not None and usual < _MOSTLY
            is_refused = is_blank and was_filled and not allow_empty
            (blank if is_refused else emptier).append(quoted(described["name"]))
    if blank:
        problem = (
            f"{table.source}: the columns {listed(blank)} are blank, or nearly so, and the first "
            f"table had values there. Fill them in, or pass {argument('allow_empty', True)} to go "
            "on without them."
        )
        findings.problems.append(ValueError(problem))
    if emptier:
        findings.notes.append(f"The columns {listed(emptier)} have many empty cells.")
