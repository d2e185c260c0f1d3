"""The rows to hold out, as a column of the table states or orders them."""

import re
from typing import NamedTuple

import numpy as np

from ..._utils.arguments import argument
from ..._utils.text import listed, quoted
from .dates import MONTHS
from .empties import marks_in
from .encoder import ColumnEncoder
from .levels import Levels, level_key, read_levels
from .numbers import TRUTH_OR_DIGIT, read_numbers
from .styles import settle_or_raise
from .table import Column, Table, fold

HELD_OUT_SHARE = 0.3  # more than is usual, because gaps need more rows than accuracy does

_TRAINING = re.compile(r"train(ing)?|fit|dev(elopment)?")
_VALIDATION = re.compile(r"val(id|idation)?")
_TEST = re.compile(r"test(ing)?|h[oe]ld[-_ ]?out|eval(uation)?|oot")
_NEGATION = re.compile(r"not?|non|excl(uded?)?|out")
_YEAR, _PART = r"(?P<year>(19|20)\d\d)", r"(?P<part>[qh]\d|w\d\d?|m?(0?[1-9]|1[0-2])|[a-z]{3,9})"
# Months, quarters and weeks, such as 2024-Q1, 03.2024 and Mar-24.
_PERIODS = [
    re.compile(rf"{_YEAR}[-/. ]?{_PART}"),
    re.compile(rf"{_PART}[-/. ]?{_YEAR}"),
    re.compile(r"(?P<part>[a-z]{3,9})[- ](?P<year>\d\d)"),
]
_YEAR_LAST = re.compile(r"[0-3]?\d[0-3]\d(19|20)\d\d")  # 14032021, whose number is not its order
_USUAL_SHARES = 0.05, 0.6  # to hold out; outside these, ties or a mistake are the likely cause


class Split(NamedTuple):
    is_held_out: np.ndarray  # for each labelled row
    description: str

    @property
    def notes(self) -> list[str]:
        share = self.is_held_out.mean()
        if _USUAL_SHARES[0] <= share <= _USUAL_SHARES[1]:
            return []
        return [f"{share:.1%} of the labelled rows are held out: {self.description}."]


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
        return _flagged_levels(column, levels)
    is_training, is_validation, is_test = (
        np.array([bool(words.fullmatch(key)) for key in levels.keys])
        for words in (_TRAINING, _VALIDATION, _TEST)
    )
    if not (is_training | is_validation | is_test).all():
        return None
    return is_test if is_test.any() else is_validation  # the model makes its own validation folds


def _flagged_levels(column: Column, levels: Levels) -> np.ndarray:
    """Yes means held out, unless the column is named for training.

    Where the name does not tell and most rows say yes, the user is asked.
    """
    words = re.findall(r"[a-z]+", fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column.name)))
    is_training, is_test, is_negated = (
        any(map(each.fullmatch, words)) for each in (_TRAINING, _TEST, _NEGATION)
    )
    is_plain = is_training != is_test and not is_negated
    is_yes = np.array([TRUTH_OR_DIGIT[key] for key in levels.keys], dtype=bool)
    is_chosen = ~is_yes if is_plain and is_training else is_yes
    if not is_plain and 0.5 < is_chosen[levels.codes].mean() < 1:
        choices = (argument("split", f"{column.name}={each}") for each in levels.spellings)
        raise ValueError(
            f"{column.source}: it is not plain which rows {column.title} holds out. Pass "
            f"{' or '.join(choices)}."
        )
    return is_chosen


def _period(key: str) -> int | None:
    """A number that orders periods, or None for other text."""
    for found in filter(None, (each.fullmatch(key) for each in _PERIODS)):
        part = found["part"]
        if part[:3] in MONTHS or not part.isalpha():
            number = MONTHS.index(part[:3]) if part.isalpha() else int(part.lstrip("qhwm"))
            return 100 * int(found["year"]) + number
    return None


def _latest(
    table: Table,
    column: Column,
    levels: Levels,
    recipe: ColumnEncoder,
    styles: dict[str, str | None],
) -> Split:
    """The latest rows: as near to ``HELD_OUT_SHARE`` of them as keeps equal values together."""
    if all(_period(key) is not None for key in levels.keys):
        values = np.array([*map(_period, levels.keys)])[levels.codes]
    elif all(map(_YEAR_LAST.fullmatch, levels.keys)):
        column.fail(levels.codes == levels.codes[0], "may be a date. Write it as 2021-03-14.")
    elif readings := read_numbers(column, table.delimiter, recipe.missing or (), required=False):
        values = settle_or_raise([readings], styles, recipe.styles)[column]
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
    later = 1 - (counts.cumsum() - counts) / len(values)  # the share from each value on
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
