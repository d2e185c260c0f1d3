"""A table with a header and a row for each node."""

from typing import Any

from .files import Rows, Start, read_table
from .table import Table, fold

_TOTALS = ("total", "totals", "grand total", "sum")


def read_nodes(source: Any, wanted: list[str], what: str = "nodes", **options: Any) -> Table:
    """The header is the row that has the most of the ``wanted`` columns, below any title."""
    keys = set(map(fold, wanted))

    def locate(rows: Rows) -> Start:
        if not rows:
            return Start((0, 0, 0), 0, None)
        widths = [sum(map(bool, row)) for row in rows]
        found = [len(keys.intersection(map(fold, row))) for row in rows]
        # If no row has the named columns, take the likeliest header, so that the error can list it.
        header = max(
            range(len(rows)), key=lambda at: (found[at], widths[at] > max(widths) / 2, -at)
        )
        n_alike = sum(len(row) == len(rows[header]) > 1 for row in rows[header:])
        return Start((found[header], n_alike, widths[header]), header + 1, rows[header])

    table = read_table(source, what, locate, **options)
    if len(table) and fold(str(table.columns[0][-1].as_py())).strip(":") in _TOTALS:
        table.notes.append(f"Row {table.rows[-1]} of {table.source} is a total, and is left out.")
        table.take(table.rows != table.rows[-1])
    if not len(table):
        raise ValueError(f"{table.source} has no rows.")
    return table
