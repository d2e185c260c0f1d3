"""The rows to hold out, as a column of the table states or orders them."""

import re
from typing import NamedTuple

import numpy as np

from ..._utils.arguments import argument
from ..._utils.text import listed, quoted
from .empties import marks_in
from .encoder import ColumnEncoder
from .findings import Findings
from .numbers import TRUTH_OR_DIGIT, read_numbers
from .styles import settle_styles
from .table import Column, Table, fold
from .words import Levels, level_key, read_levels

HELD_OUT_SHARE = 0.3  # more than is usual, because gaps need more rows than accuracy does

_TRAINING = re.compile(r"train(ing)?|fit|dev(elopment)?")
_VALIDATION = re.compile(r"val(id|idation)?")
_TEST = re.compile(r"test(ing)?|h[oe]ld[-_ ]?out|eval(uation)?|oot")
_PERIOD = re.compile(r"\d{4}[-/ ]?(q\d|h\d|[wm]?\d\d)")  # 2024-Q1 and the like sort as text


class Split(NamedTuple):
    is_held_out: np.ndarray  # for each labelled row
    description: str


def column_and_value(table: Table, given: str) -> tuple[str, str | None]:
    """Read "region=North" as a column and a value, unless the table has a column of that name."""
    name, sign, value = given.partition("=")
    return (name, value) if sign and not table.has(given) else (given, None)


def read_split(
    table: Table,
    given: str,
    is_labelled: np.ndarray,
    recipe: ColumnEncoder,
    styles: dict[str, str | None],
) -> Split:
    name, value = column_and_value(table, given)
    column = table.find(name).take(np.flatnonzero(is_labelled))
    levels = read_levels(column)
    if value is not None:
        is_chosen = np.array(levels.keys) == level_key(value)
    else:
        is_empty = np.isin(levels.keys, list(marks_in(table, recipe.missing)))[levels.codes]
        if is_empty.any():
            column.fail(is_empty, "is empty, so it does not say whether to hold this row out.")
        if (stated := _stated_levels(column, levels)) is None:
            return _checked(_latest(table, column, levels, recipe, styles), column, levels)
        is_chosen = stated
    chosen = [quoted(each) for each, flag in zip(levels.spellings, is_chosen, strict=True) if flag]
    description = f"those whose {column.title} is {' or '.join(chosen)}"
    return _checked(Split(is_chosen[levels.codes], description), column, levels)


def _stated_levels(column: Column, levels: Levels) -> np.ndarray | None:
    """Which levels mean held out, if they are words such as train and test, or yes and no."""
    if all(key in TRUTH_OR_DIGIT for key in levels.keys):
        meaning = 0 if "train" in fold(column.name) and "test" not in fold(column.name) else 1
        return np.array([TRUTH_OR_DIGIT[key] == meaning for key in levels.keys])
    is_training, is_validation, is_test = (
        np.array([bool(words.fullmatch(key)) for key in levels.keys])
        for words in (_TRAINING, _VALIDATION, _TEST)
    )
    if not (is_training | is_validation | is_test).all():
        return None
    return is_test if is_test.any() else is_validation  # the model makes its own validation folds


def _latest(
    table: Table,
    column: Column,
    levels: Levels,
    recipe: ColumnEncoder,
    styles: dict[str, str | None],
) -> Split:
    """As nearly the usual share as is possible with equal values on one side."""
    if all(map(_PERIOD.fullmatch, levels.keys)):
        values = levels.codes
    elif readings := read_numbers(column, table.delimiter, recipe.missing or (), required=False):
        findings = Findings()
        numbers, _ = settle_styles([readings], styles, recipe.styles, findings)
        findings.raise_problems()
        values = numbers[column]
        if np.isnan(values).any():
            column.fail(np.isnan(values), "is neither a date nor a number.")
    else:
        example = argument("split", f"{column.name}={levels.spellings[-1]}")
        raise ValueError(
            f"{table.source}: {column.title} holds neither dates, numbers, nor train and test, but "
            f"{listed([*map(quoted, levels.spellings)], 5)}. Name the rows to hold out, as with "
            f"{example}."
        )
    distinct, firsts, counts = np.unique(values, return_index=True, return_counts=True)
    later = 1 - (counts.cumsum() - counts) / len(values)
    at = 1 + np.abs(later[1:] - HELD_OUT_SHARE).argmin() if len(distinct) > 1 else 0
    first = quoted(column.text[firsts[at]].as_py())
    return Split(values >= distinct[at], f"those whose {column.title} is {first} or later")


def _checked(split: Split, column: Column, levels: Levels) -> Split:
    if split.is_held_out.all() or not split.is_held_out.any():
        raise ValueError(
            f"{column.source}: {argument('split')} would hold out "
            f"{'every' if split.is_held_out.any() else 'no'} labelled row. Among those, "
            f"{column.title} has {listed([*map(quoted, levels.spellings)], 5)}."
        )
    return split
