"""Ids, which never pass through floats, and the rows that they name."""

import re
from contextlib import suppress
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .table import Table

_FLOAT = r"[+-]?\d{1,30}([.,]0*|[.,]\d+[eE]\+?\d\d?|[eE]\+\d\d?)"
_ROUNDED = r"^(\d[.,]\d+[eE]\+?(1[6-9]|[2-9]\d)|9[.,]\d+[eE]\+?15|\d{16,}\.0)$"
_EXACT = 2**53  # a float holds every integer up to here


def canonical(text: str) -> str:
    """12 for "12.0" and "1.2e+01", as some programs write whole numbers; else the text."""
    if re.fullmatch(_FLOAT, text):
        number = Decimal(text.replace(",", "."))
        if number == number.to_integral_value() and abs(number) < _EXACT:
            return str(int(number))
    return text


def _checked_text(table: Table, column: int) -> pa.Array:
    text = table.text(column)
    for problem, found in [
        ("is blank. Every row needs its id.", pc.equal(text, "")),
        ("is a long id, rounded. Save the ids as text.", pc.match_substring_regex(text, _ROUNDED)),
    ]:
        if pc.any(found).as_py():
            table.fail(pc.index(found, True).as_py(), column, problem)
    if not pc.any(pc.match_substring_regex(text, f"^{_FLOAT}$")).as_py():
        return text
    codes, texts = table.distinct(column)
    return pa.array(map(canonical, texts), pa.string()).take(codes)


def read_ids(table: Table, column: int) -> pa.Array:
    """Distinct ids: integers where all are written as integers, and else text. 007 is not 7."""
    ids = _checked_text(table, column)
    with suppress(pa.ArrowInvalid):
        integers = ids.cast(pa.int64())
        ids = integers if integers.cast(pa.string()).equals(ids) else ids
    firsts = pc.index_in(ids, ids).to_numpy()
    row = (firsts != np.arange(len(ids))).argmax()
    if row:
        table.fail(row, column, f"is repeated: it is also the id in row {table.rows[firsts[row]]}.")
    return ids


def find_rows(table: Table, column: int, ids: pa.Array, problem: str) -> np.ndarray:
    """The position in ``ids`` of each cell. ``problem`` says what is wrong with one not there."""
    cells = table.columns[column]
    with suppress(pa.ArrowInvalid):  # the quick way, for cells that are exactly ids
        if not pa.types.is_floating(cells.type):
            rows = _positions(cells.cast(ids.type), ids)
            if not (rows < 0).any():
                return rows
    rows = _positions(_checked_text(table, column), ids.cast(pa.string()))
    if (rows < 0).any():
        table.fail(rows.argmin(), column, problem)
    return rows


def _positions(named: pa.Array, ids: pa.Array) -> np.ndarray:
    if pa.types.is_integer(ids.type) and not named.null_count:
        numbers = ids.to_numpy()
        if numbers.min() >= 0 and numbers.max() < 16 * len(ids):
            # It keeps -1 at both ends, for unknown ids.
            lookup = np.full(numbers.max() + 3, -1, dtype=np.int32)
            lookup[numbers + 1] = np.arange(len(ids))
            return lookup.take(named.to_numpy() + 1, mode="clip")
    return pc.index_in(named, ids).fill_null(-1).to_numpy()
