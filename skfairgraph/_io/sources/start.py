"""Where a table starts, which depends on what it is meant to hold."""

from collections.abc import Callable
from typing import NamedTuple

TOP_ROWS = 60  # a title and notes above a header are shorter than this

Rows = list[list[str]]


class Start(NamedTuple):
    """A place among a file's first rows, and how well that reading fits."""

    fit: tuple[float, ...]  # the delimiter, or the sheet, with the greatest one is taken
    first_row: int  # of the data
    names: list[str] | None  # None without a header


Locate = Callable[[Rows], Start]
