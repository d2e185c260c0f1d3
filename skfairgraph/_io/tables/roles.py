"""The sensitive columns, and what the label column shares with them."""

import re
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from ..._graph.categories import (
    MAX_NUMERIC_GROUPS,
    Categories,
    has_ambiguous_minus_one,
    read_categories,
    read_groups,
)
from ..._utils.arguments import argument
from .empties import MARKS, could_be_a_place, marks_in
from .encoder import ColumnEncoder
from .findings import Findings
from .levels import Levels, read_levels
from .numbers import TRUTH, read_numbers
from .styles import settle_or_raise
from .table import Column, Table, fold

_NUMBER = re.compile(r"[-+−]?[\d.,]*\d[\d.,]*(e[-+]?\d+)?")


def read_groups_as_text(recipe: ColumnEncoder, names: list[str]) -> None:
    """Have these sensitive columns read as text, now and in new tables."""
    # read_values takes a column for text if the recipe has any spelling for it, even a blank one.
    recipe.spellings.update({name: {"": ""} for name in recipe.sensitive if name in names})


def take_cuts_from_names(recipe: ColumnEncoder, table: Table) -> None:
    """Read "age:40" as the column age with a cut, unless the table has a column of that name."""
    for place, given in enumerate(recipe.sensitive):
        name, cuts = split_cuts(given)
        if cuts and not table.has(given):
            recipe.sensitive[place], recipe.cuts[name] = name, cuts


def split_cuts(given: str) -> tuple[str, list[float]]:
    """The name and the cuts in "age:40,65". A plain name has no cuts."""
    found = re.fullmatch(r"(.+): *(-?\d+(?:\.\d+)?(?: *, *-?\d+(?:\.\d+)?)*)", given)
    return (found[1], sorted({*map(float, found[2].split(","))})) if found else (given, [])


def read_group_columns(
    table: Table,
    recipe: ColumnEncoder,
    numbers: dict[Column, np.ndarray],
    findings: Findings,
    *,
    is_new: bool,
) -> Categories | None:
    """The groups, or None after a problem. ``numbers`` has the values of the columns to be cut."""
    columns: dict[str, Any] = {}
    for name in recipe.sensitive:
        with findings.collecting():
            column = table.find(name)
            if name not in recipe.cuts:
                columns[name] = _read_group_values(table, column, name, recipe, findings, is_new)
            elif column in numbers:
                columns[name] = _cut(numbers[column], name, recipe.cuts[name])
    if len(columns) < len(recipe.sensitive):
        return None
    names = " and ".join(map(repr, recipe.sensitive))
    return read_groups(pd.DataFrame(columns), f"{table.source}: the sensitive column {names}")


def _read_group_values(
    table: Table, column: Column, name: str, recipe: ColumnEncoder, findings: Findings, is_new: bool
) -> Any:
    values = read_values(table, column, name, recipe, findings)
    groups = read_categories(values, name).names
    if groups.dtype.kind in "if" and len(groups) > MAX_NUMERIC_GROUPS:
        cut = argument("sensitive", f"{name}:{np.nanmedian(values.astype(float)):g}")
        raise ValueError(
            f"{table.source}: the sensitive column {name!r} looks continuous: it has "
            f"{len(groups):,} distinct numbers. Cut it into groups, as with {cut}; if each number "
            f"is a group, pass {argument('categorical', name)}."
        )
    if not is_new and len(groups) > max(MAX_NUMERIC_GROUPS, len(column) / 2):
        raise ValueError(
            f"{table.source}: the sensitive column {name!r} has {len(groups):,} groups in "
            f"{len(column):,} rows, which leaves too few rows in each. Merge them into fewer."
        )
    if not has_ambiguous_minus_one(groups):
        return values
    if not is_new:
        raise ValueError(
            f"{table.source}: the sensitive column {name!r} has -1 beside other numbers, which is "
            f"ambiguous. If it stands for an empty cell, pass {argument('missing', -1)}. If it is "
            f"a group, pass {argument('categorical', name)}."
        )
    findings.notes.append(f"-1 in {name!r} is read as a group. If unknown, leave it empty.")
    return pd.Categorical(values)  # a saved model must still predict


def _cut(numbers: np.ndarray, name: str, cuts: list[float]) -> np.ndarray:
    """A cut belongs to the group above it, as in "40 and over"."""
    marks = [f"{each:.15g}" for each in cuts]
    between = [f"{name} >= {low}, < {high}" for low, high in pairwise(marks)]
    names = np.array([f"{name} < {marks[0]}", *between, f"{name} >= {marks[-1]}", None])
    return names[np.where(np.isnan(numbers), -1, np.digitize(numbers, cuts))]


def read_values(
    table: Table, column: Column, role: str, recipe: ColumnEncoder, findings: Findings
) -> np.ndarray:
    """Labels or groups: numbers if all are, and else text; NaN or None where a cell is empty.

    The recipe has the spelling of each level met so far, and gains those of new levels.
    """
    levels, spellings = read_levels(column), recipe.spellings.setdefault(role, {})
    is_given = _which_are_given(table, column, levels, role, recipe, findings)
    keys = [key for key, given in zip(levels.keys, is_given, strict=True) if given]
    if not spellings and all(map(_NUMBER.fullmatch, keys)):
        if all(re.fullmatch(r"-?\d{1,15}", key) for key in keys):
            numbers = np.full(len(is_given), np.nan)
            numbers[is_given] = list(map(int, keys))
            return _as_whole(numbers[levels.codes])
        readings = read_numbers(column, table.delimiter, recipe.missing or (), required=True)
        assert readings is not None
        settled = settle_or_raise([readings], {}, recipe.styles, ask_if_grouped=False)
        return _as_whole(settled[column])
    names = [
        spellings.setdefault(key, spelling) if given else None
        for key, spelling, given in zip(levels.keys, levels.spellings, is_given, strict=True)
    ]
    return np.array(names, dtype=object)[levels.codes]


def _which_are_given(
    table: Table,
    column: Column,
    levels: Levels,
    role: str,
    recipe: ColumnEncoder,
    findings: Findings,
) -> np.ndarray:
    """For each level, whether it is a class or a group, and no mark of an empty cell."""
    known, marks = recipe.spellings[role].keys() - {""}, marks_in(table, recipe.missing)
    if recipe.missing is not None:
        return np.array([key in known or key not in marks for key in levels.keys])
    words = [
        each for key, each in zip(levels.keys, levels.spellings, strict=True) if key not in MARKS
    ]
    has_new_na = "na" in marks and "na" in levels.keys and not known
    if all(_NUMBER.fullmatch(each) or fold(each) in TRUTH for each in words):
        marks = MARKS  # beside numbers, or yes and no, they mean empty in a data frame too
    elif has_new_na and could_be_a_place(column.name, words):
        column.fail(
            levels.codes == levels.keys.index("na"),
            f"could be a value or an empty cell. If it is a value, pass {argument('missing', '')}; "
            f"if not, pass {argument('missing', 'NA')}.",
        )
    is_given = np.array([key in known or key not in marks for key in levels.keys])
    for at, key in enumerate(levels.keys):
        if key in MARKS and key and key not in known and not (key == "na" and is_given[at]):
            meaning = "a value" if is_given[at] else "empty"
            findings.notes.append(
                f"{levels.counts[at]:,} cells of {column.title}, such as {levels.spellings[at]!r}, "
                f"were read as {meaning}; {argument('missing')} names the texts that mean empty."
            )
    return is_given


def _as_whole(values: np.ndarray) -> np.ndarray:
    """Floats that are all whole numbers as integers, with None for NaN if there is any."""
    if (np.nan_to_num(values) % 1).any():
        return values
    whole, is_missing = np.nan_to_num(values).astype(np.int64), np.isnan(values)
    return np.where(is_missing, np.array(None), whole) if is_missing.any() else whole
