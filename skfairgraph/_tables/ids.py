"""Ids, which never pass through floats, and the rows that they name."""

import re
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .table import Table

_FLOAT = re.compile(r"[+-]?\d+([.,]0*|[.,]\d+[eE]\+?\d+|[eE]\+\d+)")
_EXACT = 2**53


def canonical(text: str) -> str:
    """12 for "12.0" and "1.2e+01", as some programs write whole numbers; else the text."""
    if _FLOAT.fullmatch(text) and len(text) < 40 and not re.search(r"[eE]\+?\d{3}", text):
        number = Decimal(text.replace(",", "."))
        if number == number.to_integral_value() and abs(number) < _EXACT:
            return str(int(number))
    return text


def _read(table: Table, column: int, like: np.ndarray | None) -> np.ndarray:
    """Integers where the ids are, and else text. ``like`` are the ids to match."""
    cells = table.columns[column]
    may_be_integers = like is None or like.dtype == np.int64
    if may_be_integers and pa.types.is_signed_integer(cells.type) and not cells.null_count:
        return cells.to_numpy().astype(np.int64, copy=False)
    text = table.text(column)
    if like is None:  # 007 is text, and is not 7
        may_be_integers = pc.all(pc.match_substring_regex(text, r"^(0|-?[1-9]\d*)$")).as_py()
    if may_be_integers:
        try:
            return text.cast(pa.int64()).to_numpy()
        except pa.ArrowInvalid:
            pass
    codes, texts = table.distinct(column)
    texts = texts.map(canonical).astype(object)
    problems = {
        "is blank. Every row needs its id.": texts == "",
        "is a long id, rounded. Save the ids as text.": texts.str.fullmatch(
            r"\d[.,]\d+[eE]\+?(1[5-9]|[2-9]\d)|\d{16,}\.0"
        ),
    }
    for problem, found in problems.items():
        if found.any():
            table.fail(found.to_numpy(dtype=bool)[codes].argmax(), column, problem)
    if like is None and texts.str.fullmatch(r"0|-?[1-9]\d{0,17}").all():
        return texts.to_numpy().astype(np.int64)[codes]
    return texts.to_numpy()[codes]


def read_ids(table: Table, column: int) -> np.ndarray:
    ids = _read(table, column, None)
    repeated = pd.Index(ids).duplicated()
    if repeated.any():
        first = table.rows[(ids == ids[repeated.argmax()]).argmax()]
        table.fail(repeated.argmax(), column, f"is repeated: it is also the id in row {first}.")
    return ids


def find_rows(table: Table, column: int, ids: np.ndarray, problem: str) -> np.ndarray:
    """The position in ``ids`` of each cell. ``problem`` says what is wrong with one not there."""
    named = _read(table, column, ids)
    if named.dtype != ids.dtype:
        named, ids = named.astype(str).astype(object), ids.astype(str).astype(object)
    if ids.dtype == np.int64 and ids.min() >= 0 and ids.max() < 16 * len(ids):
        lookup = np.full(ids.max() + 3, -1, dtype=np.int32)  # with a miss at either end
        lookup[ids + 1] = np.arange(len(ids))
        rows = lookup.take(named + 1, mode="clip")
    else:
        rows = pd.Index(ids, dtype=ids.dtype).get_indexer(pd.Index(named, dtype=ids.dtype))
    if len(rows) and rows.min() < 0:
        table.fail(rows.argmin(), column, problem)
    return rows
