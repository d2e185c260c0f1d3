"""Ids, which never pass through floats, and the rows that they name."""

import re
from contextlib import suppress
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._utils.arguments import argument
from .table import MAX_EXACT, Column, Table, as_mask, matches

# What may be a whole number that was saved as a float: 12.0, 1.2e+01 or 1e+05.
_FLOAT = r"[+-]?\d{1,30}([.,]0*|[.,]\d+[eE]\+?\d\d?|[eE]\+\d\d?)"
# Those of about 2^53 or more, whose last digits are lost.
_ROUNDED = r"\d[.,]\d+[eE]\+?(1[6-9]|[2-9]\d)|9[.,]\d+[eE]\+?15|\d{16,}\.0"
_ID_NAME = re.compile(r"(?i:(^|[ _:.])id(\(.*\))?)$|[a-z]I[Dd]$")
_CODE_NAME = re.compile(r"(?i:(^|[ _])(number|no|nr|ssn|iban|mobile)|phone)\.?$|[a-z](Number|No)$")
_SLOTS_AN_ID = 16  # integer ids are looked up in an array, if it needs fewer slots than this


def canonical(text: str) -> str:
    """12 for "12.0" and "1.2e+01", as some programs write whole numbers; else the text."""
    if re.fullmatch(_FLOAT, text):
        number = Decimal(text.replace(",", "."))
        if number == number.to_integral_value() and abs(number) < MAX_EXACT:
            return str(int(number))
    return text


def as_ids(column: Column) -> pa.Array:
    """Integers where all cells are written as integers, and else text. 007 is not 7."""
    if (integers := _as_integers(column.cells)) is not None:
        return integers
    text = column.text
    if (is_blank := as_mask(pc.equal(text, ""))).any():
        column.fail(is_blank, "is blank. Every row needs its id.")
    if matches(text, _FLOAT).any():
        if (is_rounded := matches(text, _ROUNDED)).any():
            column.fail(is_rounded, "is a long id, rounded. Save the ids as text.")
        codes, texts = column.distinct
        text = pa.array(map(canonical, texts.to_pylist()), pa.string()).take(codes)
    return text if (integers := _as_integers(text)) is None else integers


def _as_integers(cells: pa.Array) -> pa.Array | None:
    if cells.null_count:
        return None
    with suppress(pa.ArrowInvalid):
        if not pa.types.is_string(cells.type):
            return cells.cast(pa.int64())  # refuses a fraction, and a float that may be rounded
        cells[:1].cast(pa.int64())  # fails early
        # Arrow takes 007 for 7 and 0x10 for 16. Such cells sort before "1".
        unusual = cells.filter(pc.less(cells, "1"))
        if unusual.cast(pa.int64()).cast(pa.string()).equals(unusual):
            return cells.cast(pa.int64())
    return None


def read_ids(column: Column) -> pa.Array:
    """The ids of a table that has a row for each."""
    ids = as_ids(column)
    firsts = positions(ids, ids)
    if (is_repeat := firsts != np.arange(len(ids))).any():
        first = column.rows[firsts[is_repeat.argmax()]]
        column.fail(is_repeat, f"is repeated: it is also the id in row {first}.")
    return ids


def append_ids(known: np.ndarray, column: Column) -> pa.Array:
    """The ids of the context, and then this column's."""
    earlier, ids = pa.array(known), read_ids(column)
    if not earlier.type == ids.type == pa.int64():
        earlier, ids = earlier.cast(pa.string()), ids.cast(pa.string())
    if (is_known := positions(ids, earlier) >= 0).any():
        cause = f"is in {argument('context')} too. Each person belongs in one of the two tables."
        column.fail(is_known, cause)
    return pa.concat_arrays([earlier, ids])


def looks_like_ids(column: Column) -> bool:
    """Whether it is named like an id or a code, and has a different value in every row."""
    is_called_so = column.is_index or bool(_ID_NAME.search(column.name))
    if not is_called_so and _CODE_NAME.search(column.name):
        is_called_so = not matches(column.text, r"-?\d*[.,]\d+").any()
    return is_called_so and len(column.distinct[1]) == len(column)


def check_row_numbers(table: Table, settled: list[str]) -> None:
    """Edges are about to be read as row numbers. Refuse if they could mean a column of ids."""
    others = table.all_named(settled)
    for column in table.columns:
        if column in others or not looks_like_ids(column):
            continue
        if column.text.to_pylist() != list(map(str, range(len(column)))):
            name = "index" if column.is_index else column.name
            what = "the index" if column.is_index else f"the column {name!r}"
            raise ValueError(
                f"{table.source}: {what} looks like ids, and the edges would be read as row "
                f"numbers. Pass {argument('id', name)} if they use it, and else "
                f"{argument('drop', name)}."
            )


def find_rows(column: Column, ids: pa.Array, problem: str) -> np.ndarray:
    """The position in ``ids`` of each cell. ``problem`` is the message for an unknown one."""
    if column.is_text and pa.types.is_string(ids.type):
        rows = positions(column.cells, ids)  # the quick way, for cells that are exactly ids
        if not (rows < 0).any():
            return rows
    rows = positions(as_ids(column), ids)
    if (rows < 0).any():
        column.fail(rows < 0, problem)
    return rows


def positions(named: pa.Array, ids: pa.Array) -> np.ndarray:
    """The first position in ``ids`` of each of ``named``, or -1."""
    if named.type != ids.type:
        named, ids = named.cast(pa.string()), ids.cast(pa.string())
    if pa.types.is_integer(ids.type) and len(ids):
        numbers = ids.to_numpy()
        if numbers.min() >= 0 and numbers.max() < _SLOTS_AN_ID * len(ids):
            # Ids out of range are clipped to a -1 at either end. It is filled backwards, so that
            # the first of any repeats stays.
            lookup = np.full(numbers.max() + 3, -1, dtype=np.int32)
            lookup[numbers[::-1] + 1] = np.arange(len(ids))[::-1]
            return lookup.take(named.to_numpy() + 1, mode="clip")
    return pc.index_in(named, ids).fill_null(-1).to_numpy()
