"""Which column of an edge list holds the weights, and their values."""

import numpy as np

from ..._utils.arguments import argument
from ..tables.findings import Findings
from ..tables.numbers import read_numbers
from ..tables.styles import KnownStyles, settle_styles
from ..tables.table import Column, Table
from .names import WEIGHTS

_YEARS = 1900, 2100  # whole numbers that all lie between these are taken for years
_LARGE = 10_000  # from here on it could be a spreadsheet's day, a month such as 202103, or seconds
_LONG_LOG = 20  # so many different numbers in rising order are a log's times


def named_weights(table: Table) -> Column | None:
    return next((table.find(name) for name in WEIGHTS if table.has(name)), None)


def is_plainly_weight(column: Column, table: Table) -> bool:
    """Whether a column without a name holds positive numbers that do not look like times."""
    readings = read_numbers(column, table.delimiter)
    if readings is None or readings.kind != "decimal":
        return False
    values = next(iter(readings.values.values()))
    if not len(values := values[~np.isnan(values)]):
        return False
    low, high, is_whole = values.min(), values.max(), not (values % 1).any()
    steps = np.diff(values)
    are_years = is_whole and _YEARS[0] <= low and high <= _YEARS[1]
    is_rising = (steps >= 0).all() and np.count_nonzero(steps) >= _LONG_LOG
    if are_years or is_rising or low < 0 or (values >= _LARGE).mean() > 0.5:
        return False
    if low == 0 and is_whole:
        column.fail(
            values == 0,
            f"could be a weight, which would mean no edge, or a type or a time. Pass "
            f"{argument('weight', column.number)} or {argument('weight', False)}.",
        )
    return True


def read_weights(
    columns: list[Column],
    table: Table,
    known_styles: KnownStyles,
    *,
    ask_if_grouped: bool = True,
    empty: float = np.nan,
    signed: bool = False,
) -> tuple[list[np.ndarray], KnownStyles]:
    """The columns' numbers, with ``empty`` for an empty cell, and their decimal marks.

    ``signed`` accepts any number, for a matrix whose entries only say whether there is a link.
    """
    readings, weights, findings = [], [], Findings()
    advice = f"Correct it, or pass {argument('weight', False)}."
    for column in columns:
        with findings.collecting():
            readings.append(read_numbers(column, table.delimiter, required=True, advice=advice))
    numbers, learned = settle_styles(
        [each for each in readings if each],
        {},
        known_styles,
        findings,
        ask_if_grouped=ask_if_grouped,
    )
    for column in filter(numbers.__contains__, columns):
        values = np.where(np.isnan(numbers[column]), empty, numbers[column])
        is_valid = signed | ((values >= 0) & (values <= np.finfo(np.float32).max))
        with findings.collecting():
            if not is_valid.all():
                column.fail(~is_valid, f"is not a weight: a number of zero or more. {advice}")
        weights.append(values)
    findings.raise_problems()
    return weights, learned
