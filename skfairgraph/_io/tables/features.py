"""What each feature column is, and its values: numbers, or the codes of levels. NaN is empty."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._utils.arguments import argument
from .empties import DOUBTFUL_MARKS, MARKS, could_be_a_place, marks_in
from .encoder import ColumnEncoder
from .findings import Findings
from .levels import Levels, read_levels
from .numbers import looks_like_codes, read_numbers
from .styles import Readings
from .table import Column, Table, matches

_MAX_LEVELS = 1000  # a limit on the width of X; rarer levels are pooled
_MIN_COUNT = 5  # fewer rows teach a model nothing, and their text could point to a person
_MANY_LEVELS = 20  # a short table may have a level for each row by chance
# A spreadsheet's day numbers for 1906 to 2119. They start high so that a year is not taken for one.
_DAYS = 2200, 80_000
_EMAIL = r"[^@ ]+@[^@ ]+\.[^@ ]+"
_NOTABLE_RISE = 0.25  # in the share of rare levels, beyond which a new table gets a note


def usual_min_count(n_rows: int) -> int:
    """The rows that a level needs. Every level of a very short table is rare, so it needs fewer."""
    return min(_MIN_COUNT, 1 + n_rows // _MANY_LEVELS)


@dataclass(frozen=True)
class FeatureChoices:
    """What the user said about the feature columns."""

    categorical: set[Column]
    numeric: set[Column]
    min_count: int


def as_numbers(
    column: Column, table: Table, recipe: ColumnEncoder, choices: FeatureChoices
) -> Readings | None:
    """The readings of a column, unless it holds levels."""
    required = column in choices.numeric
    if column in choices.categorical or (not required and looks_like_codes(column)):
        return None
    return read_numbers(column, table.delimiter, recipe.missing or (), required=required)


def fit_numbers(
    readings: Readings, values: np.ndarray, choices: FeatureChoices, findings: Findings
) -> tuple[dict[str, Any], np.ndarray] | None:
    """The recipe of a number column with its values, or None to leave it out."""
    column, given = readings.column, values[~np.isnan(values)]
    if len(given) < choices.min_count:  # their median would be one person's value
        reason = f"has only {len(given)} values" if len(given) else "is empty"
        findings.notes.append(f"The column {column.title} {reason}, and is left out.")
        return None
    empty = 1 - len(given) / len(values)
    described = {"name": column.name, "fill": _median(given), "empty": empty}
    if readings.kind == "date_order":
        described["is_date"] = True
    return described, values


def check_same_kind(readings: Readings, values: np.ndarray, described: dict[str, Any]) -> None:
    """Dates may turn into a spreadsheet's day numbers and back, but not into 20210314."""
    was_date, is_date = described.get("is_date"), readings.kind == "date_order"
    if was_date and not is_date and (is_wrong := (values < _DAYS[0]) | (values > _DAYS[1])).any():
        cause = "is not a date, as this column was in the first table. Write it as 2021-03-14."
        readings.column.fail(is_wrong, cause)
    is_known = described["empty"] is not None  # earlier formats do not mark their dates
    if is_date and is_known and not was_date and not _DAYS[0] <= described["fill"] <= _DAYS[1]:
        cause = (
            f"is a date, and the first table had numbers such as {described['fill']:.15g} there."
        )
        readings.column.fail(~np.isnan(values), cause)


def _median(values: np.ndarray) -> float:
    """Several times as fast as NumPy's, which partitions at three places."""
    middle = len(values) // 2
    values = np.partition(values, middle)
    return float(
        values[middle] if len(values) % 2 else (values[:middle].max() + values[middle]) / 2
    )


def fit_levels(
    column: Column, table: Table, recipe: ColumnEncoder, choices: FeatureChoices, findings: Findings
) -> tuple[dict[str, Any], np.ndarray] | None:
    """The recipe of a text column with its values, or None to leave it out."""
    is_asked_for, texts = column in choices.categorical, column.distinct[1]
    reason = f"has {len(texts):,} different values in {len(column):,} rows, too many to learn from"
    if not is_asked_for and 2 * matches(texts, _EMAIL).sum() > len(texts):
        reason = "holds e-mail addresses"
    # A long column of mostly different texts is left out unread, since reading levels is slow.
    elif is_asked_for or len(texts) <= max(10 * _MAX_LEVELS, len(column) / 2):
        levels = read_levels(column)
        is_given = _which_are_given(column, levels, table, recipe)
        is_kept = _which_are_kept(levels, is_given, choices.min_count, is_asked_for)
        if is_kept.any():
            return _as_indicators(column, levels, is_given, is_kept)
        reason = reason if is_given.any() else "is empty"
    note = f"The column {column.title} {reason}, and is left out."
    if looks_like_codes(column) and not is_asked_for:
        note += f" If it holds numbers, pass {argument('numeric', column.name)}."
    findings.notes.append(note)
    return None


def _which_are_given(
    column: Column, levels: Levels, table: Table, recipe: ColumnEncoder
) -> np.ndarray:
    """For each level, whether it is a value, and no mark of an empty cell."""
    marks = marks_in(table, recipe.missing)
    has_several = len(marks.intersection(levels.keys)) > 1
    if recipe.missing is None and (has_several or could_be_a_place(column.name, levels.spellings)):
        marks -= DOUBTFUL_MARKS  # as levels of their own, they serve whichever they mean
    return np.array([key not in marks for key in levels.keys])


def _which_are_kept(
    levels: Levels, is_given: np.ndarray, min_count: int, is_asked_for: bool
) -> np.ndarray:
    """For each level, whether it gets an indicator, and so has its text saved with a model."""
    is_kept = is_given & ((levels.counts >= min_count) | [key in MARKS for key in levels.keys])
    if not is_asked_for:
        # Keep no e-mail address, and nothing of a column with a level for most rows, such as names.
        is_kept &= ["@" not in key for key in levels.keys]
        is_kept &= is_given.sum() < max(_MANY_LEVELS, (levels.counts[is_given].sum() + 1) / 2)
    is_kept[np.argsort(-levels.counts * is_kept, kind="stable")[_MAX_LEVELS:]] = False
    return is_kept


def _as_indicators(
    column: Column, levels: Levels, is_given: np.ndarray, is_kept: np.ndarray
) -> tuple[dict[str, Any], np.ndarray]:
    """The column's recipe and codes. The kept levels come first, then "other", then "empty"."""
    kept = [levels.keys[at] for at in np.flatnonzero(is_kept)]
    other = float(levels.counts[is_given & ~is_kept].sum() / len(column))
    empty = float(levels.counts[~is_given].sum() / len(column))
    fill = len(kept) + bool(other) if empty else -1
    described = {"name": column.name, "fill": fill, "empty": empty, "levels": kept, "other": other}
    codes = np.where(is_kept, is_kept.cumsum() - 1, np.where(is_given, len(kept), np.nan))
    return described, codes[levels.codes]


def read_known_levels(
    column: Column, described: dict[str, Any], marks: frozenset[str], findings: Findings
) -> np.ndarray:
    """The values of a text column in a new table. A level that has no indicator is -1."""
    levels = read_levels(column)
    places = {key: place for place, key in enumerate(described["levels"])}
    other = len(places) if described["other"] else -1
    if described["empty"] is not None:  # formats before 4 match levels exactly
        # A spreadsheet turns the postcode 02139 into 2139. Match those, unless it is ambiguous.
        stripped = {key.lstrip("0"): at for key, at in places.items() if key.isdecimal()}
        digits = [key for key in levels.keys if key.isdecimal() and key.lstrip("0") in stripped]
        if len(stripped) == sum(map(str.isdecimal, places)):
            places |= {key: stripped[key.lstrip("0")] for key in digits if key not in places}
    codes = np.array([places.get(key, np.nan if key in marks else other) for key in levels.keys])
    is_new = codes == other
    tolerated = described["other"] + _NOTABLE_RISE if described["other"] else 0
    if (share := levels.counts[is_new].sum() / len(column)) > tolerated:
        example = levels.spellings[is_new.argmax()][:60]
        findings.notes.append(
            f"{column.name!r} has levels, such as {example!r}, that are new: "
            f"{share:.0%} of its rows."
        )
    return codes[levels.codes]
