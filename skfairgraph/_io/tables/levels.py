"""Cells as levels, whatever their case and spacing."""

import re
from dataclasses import dataclass

import numpy as np

from .table import Column, fold


def level_key(text: str) -> str:
    """The same for "Yes", "yes" and "yes.", and for 1 and 1.0."""
    return re.sub(r"^(-?\d+)\.0$|(?<=[^\W\d])\.$", r"\1", fold(text))


@dataclass(frozen=True)
class Levels:
    """The distinct values of a column, in order. The empty one is among them."""

    codes: np.ndarray  # of each cell
    keys: list[str]
    spellings: list[str]  # the most common one of each
    counts: np.ndarray


def read_levels(column: Column) -> Levels:
    codes, distinct = column.distinct
    texts = distinct.to_pylist()
    keys, counts = list(map(level_key, texts)), np.bincount(codes, minlength=len(texts))
    spellings: dict[str, str] = {}
    for key, _, text in sorted(zip(keys, (-counts).tolist(), texts, strict=True)):
        spellings.setdefault(key, " ".join(text.split()))
    places = {key: place for place, key in enumerate(spellings)}
    codes = np.array([places[key] for key in keys])[codes]
    return Levels(codes, list(spellings), list(spellings.values()), np.bincount(codes))
