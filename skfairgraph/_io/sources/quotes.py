"""Stray quotes, after which a CSV parser takes whole rows for one cell, and says nothing."""

import re

import pyarrow.compute as pc

from ..._utils.text import quoted
from ..tables.table import Table, as_mask, matches

_ADVICE = 'Remove the quote, or put quotes around the whole cell and write its own as "".'


def check_closing_quotes(source: str, text: str, delimiter: str) -> None:
    """A quoted cell that runs over several lines must end with its closing quote."""
    ends = re.escape(delimiter) + r"\n"
    cells = [
        rf'[^"{ends}][^{ends}]*+|[{ends}]',  # one without quotes, or the end of a cell
        rf'"(?:[^"\n]++|"")*+"[^{ends}]*+',  # quoted within one line
        rf'"(?:[^"]++|"")*+"[ \t]*?(?![^{ends}])',  # quoted over several, to the cell's end
        "(?!)",  # never matches. Without it, Python 3.11.2 ends after a cell that failed halfway
    ]
    end = next(re.finditer(f"(?:{'|'.join(cells)})*+", text)).end()
    if end < len(text):
        row, cell = text.count("\n", 0, end) + 1, re.split(f"[{ends}]", text[end : end + 100])[0]
        raise ValueError(
            f"{source}, row {row}: {quoted(cell)} opens a quote that is never closed. {_ADVICE}"
        )


def check_swallowed_rows(table: Table, delimiter: str) -> None:
    """Two stray quotes in a column, such as ditto marks, make one valid cell of all between."""
    width, mark = len(table.columns), re.escape(delimiter)
    if width < 3:  # an address of two lines would look the same
        return
    for column in table.columns:
        has_lines = as_mask(pc.match_substring(column.cells, "\n"))
        n_marks = pc.count_substring(column.cells, delimiter).to_numpy()
        n_breaks = pc.count_substring(column.cells, "\n").to_numpy()
        # Such a cell has a whole row's delimiters for each line break.
        holds_rows = has_lines & (n_marks == n_breaks * (width - 1))
        if holds_rows.any() and column.number == width:  # there, its first line can have none
            holds_rows &= ~matches(column.cells, rf"(?s)[^\n]*{mark}.*")
        if 2 * holds_rows.sum() > has_lines.sum():
            column.fail(holds_rows, f"holds the next rows too, after a stray quote. {_ADVICE}")
