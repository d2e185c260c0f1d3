"""Cells as numbers, however the numbers were typed."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .table import Table, fold

MISSING = frozenset(["", "na", "n/a", "#n/a", "nan", "null", "<na>", "?", "-", "–", "—"])
_MISSING_NUMBER = MISSING | {"none", "unknown", "missing", ".", "n.a."}
TRUTH = {"yes": 1, "y": 1, "true": 1, "no": 0, "n": 0, "false": 0}

_STYLES = {
    ".": r"[+-]?(?:(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?%?",
    ",": r"[+-]?(?:(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+)(?:,\d*)?|,\d+)(?:e[+-]?\d+)?%?",
}
_ISO_DATE = r"\d{4}[-/]\d\d[-/]\d\d(?:[ t]\d\d:\d\d.*)?"


def read_numbers(table: Table, column: int, *, required: bool = False) -> np.ndarray | None:
    """A column as floats, with NaN where it is empty; None if it holds words.

    Yes and no are 1 and 0, and a year-first date is its serial number in a spreadsheet. A stray
    word among numbers is an error, and so is any word where numbers are ``required``.
    """
    values = _plain(table, column)
    if values is None:
        codes, texts = table.distinct(column)
        values = _typed(table, column, codes, _bare(texts), required)
    if values is not None and np.isinf(values).any():
        table.fail(np.isinf(values).argmax(), column, "is infinite. Correct it, or leave it empty.")
    return values


def _plain(table: Table, column: int) -> np.ndarray | None:
    """The quick way, for numbers as a program writes them."""
    cells = table.columns[column]
    if not pa.types.is_string(cells.type):
        return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    if table.decimal == "," or (table.delimiter == ";" and table.decimal is None):
        if pc.any(pc.match_substring(cells, ".")).as_py():
            return None
        if pc.any(pc.match_substring_regex(cells, r",(\d\d?|\d{4,})$")).as_py():  # no thousands
            cells = pc.replace_substring(cells, ",", ".")
    with suppress(pa.ArrowInvalid):
        return cells.cast(pa.float64()).to_numpy()
    is_given = pc.invert(pc.is_in(pc.ascii_lower(cells), pa.array(sorted(MISSING))))
    with suppress(pa.ArrowInvalid):
        values = np.full(len(cells), np.nan)
        values[is_given.to_numpy(zero_copy_only=False)] = cells.filter(is_given).cast(pa.float64())
        return values
    return None


def _bare(texts: pd.Series) -> pd.Series:
    """Without currency signs and the spaces that group digits, and with plain minus signs."""
    bare = texts.map(fold).astype(object)
    decoration = r"\s*[$€£¥]\s*|(?<=\d)[ '’](?=\d{3}(?!\d))|\s(?=%)|^'(?=\d)"
    for pattern, replacement in [
        (decoration, ""),
        ("^[−–](?=.)", "-"),
        (r"^\(([\d.,]+)\)$", r"-\1"),
    ]:
        bare = bare.str.replace(pattern, replacement, regex=True)
    return bare


def _fits(texts: pd.Series, pattern: str) -> np.ndarray:
    return texts.str.fullmatch(pattern).to_numpy(dtype=bool)


def _typed(
    table: Table, column: int, codes: np.ndarray, texts: pd.Series, required: bool
) -> np.ndarray | None:
    is_given = ~texts.isin(_MISSING_NUMBER).to_numpy()
    if texts[~texts.isin(MISSING)].isin([*TRUTH, "0", "1"]).all():
        return texts.map({**TRUTH, "0": 0, "1": 1}).to_numpy(dtype=float)[codes]
    if is_given.any() and _fits(texts, _ISO_DATE)[is_given].all():
        dates = pd.to_datetime(texts.str.upper(), format="ISO8601", utc=True, errors="coerce")
        days = ((dates - pd.Timestamp("1899-12-30", tz="UTC")) / pd.Timedelta(days=1)).to_numpy(
            dtype=float
        )
        if (is_given & np.isnan(days)).any():
            table.fail((is_given & np.isnan(days))[codes].argmax(), column, "is not a date.")
        return days[codes]

    fits = {mark: _fits(texts, pattern) for mark, pattern in _STYLES.items()}
    is_number, counts = fits["."] | fits[","], np.bincount(codes, minlength=len(texts))
    is_word = is_given & ~is_number
    # A few levels such as 1, 2 and "3 or more" are categories. A rare word among numbers is a typo.
    are_levels = len(texts) <= 12 and is_word.any() and counts[is_word].min() >= 3
    if not required and (are_levels or counts[is_word].sum() >= counts[is_number].sum()):
        return None
    if is_word.any():
        advice = "Correct it, or leave it empty" + "; categorical= reads a column as text" * (
            not required
        )
        table.fail(is_word[codes].argmax(), column, f"is not a number. {advice}.")

    mark = _decimal_mark(table, column, codes, texts, fits)
    if (is_given & ~fits[mark]).any():
        problem = (
            f"does not have the decimal mark {mark!r} of the other numbers. Use one throughout."
        )
        table.fail((is_given & ~fits[mark])[codes].argmax(), column, problem)
    digits = texts.str.replace("," if mark == "." else ".", "").str.replace(",", ".")
    values = digits.str.rstrip("%").where(is_given, "nan").to_numpy().astype(float)
    return np.where(texts.str.endswith("%"), values / 100, values)[codes]


def _decimal_mark(
    table: Table, column: int, codes: np.ndarray, texts: pd.Series, fits: dict[str, np.ndarray]
) -> str:
    """The user's word, or the column's evidence, or else that of the whole table."""
    is_ambiguous = fits["."] & fits[","] & texts.str.contains("[.,]").to_numpy(dtype=bool)
    mark = table.decimal or _evidence(fits)
    if mark or not is_ambiguous.any():
        return mark or "."
    marks = set()
    for other, cells in enumerate(table.columns):
        if pa.types.is_string(cells.type):
            sample = _bare(table.distinct(other)[1][:200])
            marks.add(_evidence({each: _fits(sample, _STYLES[each]) for each in _STYLES}))
    if len(known := [each for each in marks if each]) == 1:
        return known[0]
    if table.delimiter != ";" and not texts[is_ambiguous].str.contains(",").any():
        return "."
    problem = "could have a decimal mark or a thousands mark. Pass decimal='.' or decimal=','."
    table.fail(is_ambiguous[codes].argmax(), column, problem)


def _evidence(fits: dict[str, np.ndarray]) -> str | None:
    only_point, only_comma = (fits["."] & ~fits[","]).sum(), (fits[","] & ~fits["."]).sum()
    return None if not only_point + only_comma else "." if only_point >= only_comma else ","
