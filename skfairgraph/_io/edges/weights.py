"""Which column of an edge list holds the weights, and their values."""

import numpy as np

from ..._utils.arguments import argument
from ..tables.findings import Findings
from ..tables.numbers import read_numbers
from ..tables.styles import Memory, settle_styles
from ..tables.table import Column, Table
from .names import WEIGHTS

# Whole numbers within one of these are times: years, a spreadsheet's days from 1970 to 2050, and
# anything from dates written as 20210314 to a Unix time.
_TIMES = [(1900, 2100), (25_569, 55_000), (10**7, np.inf)]
_LONG_LOG = 20  # so many different numbers in rising order are a log's times


def named_weights(table: Table) -> Column | None:
    return next((table.find(name) for name in WEIGHTS if table.has(name)), None)


def is_plainly_weight(column: Column, table: Table) -> bool:
    """Whether a column without a name holds positive numbers that are no times."""
    readings = read_numbers(column, table.delimiter)
    if readings is None or readings.kind != "decimal":
        return False
    values = next(iter(readings.values.values()))
    if not len(values := values[~np.isnan(values)]):
        return False
    low, high, is_whole = values.min(), values.max(), not (values % 1).any()
    steps = np.diff(values)
    is_time = any(first <= low and high <= last for first, last in _TIMES) and (
        is_whole or low > 1e8
    )
    if (
        is_time
        or low < 0
        or ((steps >= 0).all() and np.count_nonzero(steps) >= _LONG_LOG and is_whole)
    ):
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
    memory: Memory,
    *,
    empty: float = np.nan,
    signed: bool = False,
) -> tuple[list[np.ndarray], Memory]:
    """The columns' numbers, with ``empty`` for an empty cell, and their decimal marks."""
    readings, weights, findings = [], [], Findings()
    for column in columns:
        with findings.collecting():
            readings.append(read_numbers(column, table.delimiter, required=True))
    numbers, learned = settle_styles([each for each in readings if each], {}, memory, findings)
    for column in filter(numbers.__contains__, columns):
        values = np.where(np.isnan(numbers[column]), empty, numbers[column])
        is_valid = signed | ((values >= 0) & (values <= np.finfo(np.float32).max))
        with findings.collecting():
            if not is_valid.all():
                column.fail(
                    ~is_valid,
                    "is not a weight: a number of zero or more. Correct it, or pass "
                    f"{argument('weight', False)}.",
                )
        weights.append(values)
    findings.raise_problems()
    return weights, learned
