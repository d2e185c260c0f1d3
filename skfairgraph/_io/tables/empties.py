"""The ways that people and programs write an empty cell."""

import re
from collections.abc import Iterable

from .levels import level_key
from .table import Table, fold

# In lower case, which also goes for the \N of database dumps.
MARKS = frozenset(["", "na", "n/a", "#n/a", "nan", "null", r"\n", "<na>", "?", "-", "–", "—"])
# These are values too: North America or Namibia, and the opposite of "+".
DOUBTFUL_MARKS = frozenset(["na", "-", "–", "—"])
# In a column of numbers, some words that could be levels elsewhere mean empty too.
AMONG_NUMBERS = MARKS | {"none", "unknown", "missing", ".", "n.a."}

_PLACE = re.compile(r"region|country|continent|nation|market|territory")


def marks_in(table: Table, missing: list[str] | None) -> frozenset[str]:
    """The texts that mean empty in this table: those that the user stated, or the usual ones."""
    if missing is not None:
        return frozenset(["", *map(level_key, missing)])
    return frozenset([""]) if table.has_nulls else MARKS


def could_be_a_place(column_name: str, values: Iterable[str]) -> bool:
    """Whether NA, beside these other values, may well be one of them."""
    has_codes = any(re.fullmatch(r"(?!NO$)[A-Z]{2}|APAC|EMEA|LATAM", each) for each in values)
    return has_codes or bool(_PLACE.search(fold(column_name)))
