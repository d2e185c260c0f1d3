"""Cells as levels, whatever their case and spacing."""

import re
from typing import Any

import numpy as np
import pyarrow.compute as pc

from .numbers import MISSING, read_numbers
from .table import Table, fold


def _key(text: str) -> str:
    """The same for "Yes", "yes" and "yes.", and for 1 and 1.0."""
    return re.sub(r"^(-?\d+)\.0$|(?<=[^\W\d])\.$", r"\1", fold(text))


def read_levels(table: Table, column: int) -> tuple[np.ndarray, dict[str, str]]:
    """Each cell's code, or -1 if it is empty, and each level's most common spelling by its key."""
    codes, texts = table.distinct(column)
    counts = np.bincount(codes, minlength=len(texts))
    keys = [_key(text) for text in texts]
    levels: dict[str, str] = {}
    for key, _, text in sorted(zip(keys, -counts, texts, strict=True)):
        if key not in MISSING:
            levels.setdefault(key, text)
    places = {key: place for place, key in enumerate(levels)}
    return np.array([places.get(key, -1) for key in keys])[codes], levels


def read_values(table: Table, column: int, spellings: dict[str, str]) -> np.ndarray:
    """Labels or groups: numbers if all are, and else text; NaN or None where a cell is empty.

    ``spellings`` has the spelling of each level met so far, and gains those of new levels.
    """
    codes, levels = read_levels(table, column)
    is_filler = (codes < 0) & (pc.binary_length(table.text(column)).to_numpy() > 0)
    if is_filler.any():
        table.notes.append(
            f"{is_filler.sum():,} cells of {table.names[column]!r}, such as "
            f"{table.text(column)[int(is_filler.argmax())].as_py()!r}, were read as empty."
        )
    if not spellings and all(re.fullmatch(r"[-+−]?[\d.,]+(e.*)?", key) for key in levels):
        numbers: Any = read_numbers(table, column, required=True)
        return as_whole(numbers)
    names = [spellings.setdefault(key, " ".join(text.split())) for key, text in levels.items()]
    return np.array([*names, None], dtype=object)[codes]


def as_whole(values: np.ndarray) -> np.ndarray:
    """Floats that are all whole numbers as integers, with None for NaN if there is any."""
    if values.dtype.kind != "f" or (np.nan_to_num(values) % 1).any():
        return values
    whole, is_missing = np.nan_to_num(values).astype(np.int64), np.isnan(values)
    return np.where(is_missing, np.array(None), whole) if is_missing.any() else whole
