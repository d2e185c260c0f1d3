"""Cells as numbers, however the numbers were typed."""

import re
from collections.abc import Collection
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._utils.arguments import argument
from .dates import is_date, read_dates
from .empties import AMONG_NUMBERS, MARKS
from .styles import Readings, compare_styles
from .table import Column, as_mask, fold, matches

TRUTH = {"yes": 1, "y": 1, "true": 1, "no": 0, "n": 0, "false": 0}
TRUTH_OR_DIGIT = {**TRUTH, "1": 1, "0": 0}

# A number with the decimal MARK, and with the OTHER mark, a space or an apostrophe for thousands.
_NUMBER = (
    r"[+-]?(?:(?:[1-9]\d{0,2}(?:[OTHER '’]\d{3})+|\d+)(?:[MARK]\d*)?|[MARK]\d+)(?:e[+-]?\d+)?%?"
)
_OTHER = {".": ",", ",": "."}
_STYLES = {mark: _NUMBER.replace("MARK", mark).replace("OTHER", _OTHER[mark]) for mark in _OTHER}
# A mark that cannot be one for thousands.
_DECIMAL = re.compile(r"(?:^|\s)[+-]?0?([.,])\d|\d{4}([.,])\d|([.,])(?:\d\d?|\d{4,})(?!\d)")
_CURRENCY = r" ?([$€£¥₹]|^(eur|usd|gbp|chf)|(eur|usd|gbp|chf|kr)$) ?"
# What is replaced before a cell is read as a number.
_DECORATIONS = [
    (r"\s+", " "),
    (_CURRENCY, ""),
    (r" %", "%"),
    (r"^'(\d)", r"\1"),  # a spreadsheet's mark of text
    (r"^[−–](.)", r"-\1"),
    (r"^\(([\d., ]+)\)$", r"-\1"),  # an accountant's negative number
]
_HEAD = 64  # cells enough to show a column's decimal mark, as a rule
_FEW_LEVELS = 12  # as on a rating scale
_ROWS_A_LEVEL = 3  # a rarer word among numbers is taken for a typo
_PADDED_SHARE = 0.9  # of codes fill their width; a spreadsheet may have stripped a few zeros
_EMPTY_MARKS = pa.array(sorted(MARKS))


def read_numbers(
    column: Column,
    delimiter: str | None,
    missing: Collection[str] = (),
    *,
    required: bool = False,
    advice: str = "",
) -> Readings | None:
    """A column as floats, with NaN where it is empty; None if it holds words.

    Yes and no are 1 and 0, and a date is its serial number in a spreadsheet. A stray word among
    numbers is an error, and so is any word where numbers are ``required``.
    """
    advice = advice or _advice(required)
    if not column.is_text:
        numbers = column.cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        readings: Readings | None = Readings(column, "decimal", {"": numbers})
    else:
        readings = _read_plain(column) or _read_formatted(
            column, set(map(fold, missing)), required, advice
        )
    if readings is None:
        return None
    if len(readings.values) > 1 and readings.kind == "decimal":
        _note_usual_mark(readings, delimiter)
    for mark in missing:
        with suppress(ValueError):  # -999 also stands for -999.0
            number = float(mark)
            readings.values = {
                style: np.where(each == number, np.nan, each)
                for style, each in readings.values.items()
            }
    if (is_infinite := np.isinf(next(iter(readings.values.values())))).any():
        column.fail(is_infinite, f"is infinite. {advice}")
    return readings


def _evident_mark(cells: pa.Array) -> str:
    """The decimal mark that the first cells show, or else the empty string."""
    found = _DECIMAL.search(" ".join(each[:40] for each in cells[:_HEAD].to_pylist()))
    return found[found.lastindex or 0] if found else ""


def _read_plain(column: Column) -> Readings | None:
    """The quick way, for numbers as a program writes them."""
    cells = column.cells
    if column.typed is not None:
        return None
    mark = _evident_mark(cells)
    if mark != "." and pc.any(pc.match_substring(cells, ".")).as_py():
        return None
    if mark == ",":
        cells = pc.replace_substring(cells, ",", ".")
    with suppress(pa.ArrowInvalid):
        cells[:_HEAD].cast(pa.float64())  # fails early
        return Readings(column, "decimal", {mark: cells.cast(pa.float64()).to_numpy()})
    is_given = pc.invert(pc.is_in(pc.ascii_lower(cells), _EMPTY_MARKS))
    with suppress(pa.ArrowInvalid):
        given, values = cells.filter(is_given), np.full(len(cells), np.nan)
        given[:_HEAD].cast(pa.float64())  # fails early
        values[as_mask(is_given)] = given.cast(pa.float64())
        return Readings(column, "decimal", {mark: values})
    return None


def _read_formatted(
    column: Column, missing: set[str], required: bool, advice: str
) -> Readings | None:
    """The slow way, for yes and no, dates, currencies and thousands marks, by distinct text."""
    codes, texts = column.distinct
    texts = pc.utf8_lower(texts if pc.all(pc.string_is_ascii(texts)).as_py() else _normal(texts))
    is_given = ~_is_in(texts, AMONG_NUMBERS | missing)
    if _is_in(texts, {*TRUTH_OR_DIGIT, *MARKS, *missing}).all():
        truth = np.array([TRUTH_OR_DIGIT.get(each, np.nan) for each in texts.to_pylist()])
        return Readings(column, "decimal", {"": truth[codes]})

    counts = np.bincount(codes, minlength=len(texts)) * is_given
    if 2 * counts[is_date(texts)].sum() > counts.sum():
        return _as_dates(column, texts, is_given, required, advice)
    for pattern, replacement in _DECORATIONS:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    fits = {mark: is_given & matches(texts, pattern) for mark, pattern in _STYLES.items()}
    is_number = fits["."] | fits[","]
    is_word = is_given & ~is_number
    if not required and _are_levels(counts[is_number], counts[is_word]):
        return None
    if is_word.any():
        column.fail(is_word[codes], f"is not a number. {advice}")

    by_mark = {mark: _as_floats(texts, mark, fits[mark])[codes] for mark in fits}
    if column.typed is not None:
        is_typed = ~np.isnan(column.typed)
        by_mark = {mark: np.where(is_typed, column.typed, each) for mark, each in by_mark.items()}
    return compare_styles(column, "decimal", by_mark, is_given[codes])


def _normal(texts: pa.Array) -> pa.Array:
    """With full-width digits and no-break spaces as plain ones."""
    return pc.utf8_normalize(texts, "NFKC")


def _is_in(texts: pa.Array, words: Collection[str]) -> np.ndarray:
    return as_mask(pc.is_in(texts, pa.array(list(words))))


def _are_levels(numbers: np.ndarray, words: np.ndarray) -> bool:
    """Whether a column is one of categories, by the counts of its distinct numbers and words."""
    if len(words) and len(numbers) + len(words) <= _FEW_LEVELS and words.min() >= _ROWS_A_LEVEL:
        return True  # such as 1, 2 and "3 or more"
    is_measurement = len(numbers) > 2 * _FEW_LEVELS and len(words) <= 2  # with a word for empty
    return bool(words.sum() >= numbers.sum()) and not is_measurement


def _advice(required: bool) -> str:
    as_text = "" if required else f"; {argument('categorical')} reads a column as text"
    return f"Correct it, or leave it empty; {argument('missing')} names a word for empty{as_text}."


def _as_floats(texts: pa.Array, mark: str, fits: np.ndarray) -> np.ndarray:
    values, texts = np.full(len(texts), np.nan), texts.filter(pa.array(fits))
    digits = pc.replace_substring_regex(texts, rf"[{_OTHER[mark]} '’%]|^\+", "")
    values[fits] = pc.replace_substring(digits, ",", ".").cast(pa.float64())
    values[fits] /= np.where(as_mask(pc.ends_with(texts, "%")), 100, 1)
    return values


def _as_dates(
    column: Column, texts: pa.Array, is_given: np.ndarray, required: bool, advice: str
) -> Readings | None:
    codes = column.distinct[0]
    by_order = {
        order: np.where(is_given, each, np.nan) for order, each in read_dates(texts).items()
    }
    is_wrong = (is_given & np.isnan(list(by_order.values())).all(axis=0))[codes]
    if not required and 2 * is_wrong.sum() > is_given[codes].sum():
        return None  # codes of that form, such as 20-45-77
    if is_wrong.any():
        column.fail(is_wrong, f"is not a date. {advice}")
    by_order = {order: each[codes] for order, each in by_order.items()}
    return compare_styles(column, "date_order", by_order, is_given[codes])


def _note_usual_mark(readings: Readings, delimiter: str | None) -> None:
    """Take the point in 1.234 for a decimal mark by default, as programs write it.

    There is no default for 1,234, nor in a file with semicolons. The point may be a thousands mark
    in money, or in 45.000 or in 45.251 beside 950, and the column then ``looks_grouped``.
    """
    cells = readings.column.text
    doubtful = cells.filter(pa.array(readings.doubtful))
    if delimiter == ";" or pc.any(pc.match_substring(doubtful, ",")).as_py():
        return
    is_money = pc.any(pc.match_substring_regex(doubtful, _CURRENCY, ignore_case=True)).as_py()
    is_round, has_whole = matches(doubtful, r".*00\D*").all(), matches(cells, r"\D*\d+\D*").any()
    is_by_a_program = delimiter in (",", " ")
    readings.usual = "."
    readings.looks_grouped = bool(is_money or ((is_round or has_whole) and not is_by_a_program))


def looks_like_codes(column: Column) -> bool:
    """Whether digits are a code, such as a postcode: by the name, or by zeros that fill a width."""
    if re.search(r"((zip|post(al)?)[ _]?code|(^|[ _])(zip5?|plz))$", fold(column.name)):
        return True
    if not column.is_text or not pc.any(pc.starts_with(column.cells, "0")).as_py():
        return False
    if _evident_mark(column.cells):
        return False
    cells = column.cells
    padded = cells.filter(pc.and_(pc.starts_with(cells, "0"), pc.not_equal(cells, "0")))
    padded = padded.filter(pc.ascii_is_decimal(padded))
    if not len(padded):
        return False
    lengths = pc.binary_length(cells.filter(pc.ascii_is_decimal(cells))).to_numpy()
    return (lengths >= pc.min(pc.binary_length(padded)).as_py()).mean() >= _PADDED_SHARE
