"""Cells as dates, counted in days as a spreadsheet counts them."""

import re
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .table import as_mask

MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = rf"(?:{'|'.join(MONTHS)})[a-z]*\.?"
_DAY, _YEAR = r"\d\d?(?:st|nd|rd|th)?", r"(?:\d{4}|\d\d)"
_FORMS = [
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",
    r"\d\d?[-/.] ?\d\d?[-/.] ?\d{4}",
    r"\d\d?[-/]\d\d?[-/]\d\d|\d\d\.\d\d\.\d\d",  # and not 1.2.10, which is a version
    rf"{_DAY}[-./ ]*{_MONTH}[-,/ ]*{_YEAR}",
    rf"{_MONTH}[-/ ]*{_DAY}[-,/ ]+{_YEAR}",
]
_DATE = rf"^(?:[a-z]+, )?(?P<day>{'|'.join(_FORMS)})(?:[ t,]+(?P<time>\d\d?:\d\d.*))?$"
_EPOCH = date(1899, 12, 30)  # a spreadsheet's day 0
_LAST_YEAR = 2039  # for two digits. Tables of people hold more births than far-off dates


def is_date(texts: pa.Array) -> np.ndarray:
    """Which texts, in lower case, have the form of a date."""
    return as_mask(pc.match_substring_regex(texts, _DATE))


def read_dates(texts: pa.Array) -> dict[str, np.ndarray]:
    """The texts in each order of day, month and year that is plausible; NaN where they fail it."""
    # A million moments have few distinct days and times, and only those are parsed.
    parts = pc.extract_regex(texts, _DATE)
    days, times = (each.fill_null("").dictionary_encode() for each in parts.flatten())
    clock = pd.to_datetime(
        [f"2000-01-01 {each.upper() or '00:00'}" for each in times.dictionary.to_pylist()],
        format="mixed",
        utc=True,
        errors="coerce",
    )
    fractions = np.asarray((clock - pd.Timestamp("2000-01-01", tz="UTC")) / pd.Timedelta(days=1))
    fields = [re.findall(r"\d+|[a-z]{3,}", each) for each in days.dictionary.to_pylist()]
    orders = ["dmy", "mdy", "ymd"] if _may_begin_with_a_short_year(fields) else ["dmy", "mdy"]
    day_codes, time_of_day = days.indices.to_numpy(), fractions[times.indices.to_numpy()]
    return {
        order: np.array([_serial(each, order) for each in fields])[day_codes] + time_of_day
        for order in orders
    }


def _may_begin_with_a_short_year(fields: list[list[str]]) -> bool:
    """21/03/14 is valid with its year at either end, but years vary less than days."""
    short = [each for each in fields if len(each) == 3 and max(map(len, each)) == 2]
    firsts, lasts = ({each[place] for each in short} for place in (0, 2))
    return len(firsts) < len(lasts) or any(int(each) > 31 for each in firsts)


def _serial(fields: list[str], order: str) -> float:
    """The day's number, or NaN. A month's name, or a leading year, overrides ``order``."""
    if len(fields) != 3:
        return np.nan
    if fields[0].isalpha() or fields[1].isalpha():
        order = "mdy" if fields[0].isalpha() else "dmy"
    elif len(fields[0]) == 4:
        order = "ymd"
    year, month, day = (fields[order.index(letter)] for letter in "ymd")
    full_year = int(year) if len(year) > 2 else _LAST_YEAR - (_LAST_YEAR - int(year)) % 100
    number = MONTHS.index(month[:3]) + 1 if month.isalpha() else int(month)
    try:
        return (date(full_year, number, int(day)) - _EPOCH).days
    except ValueError:
        return np.nan
