"""A table with a header and a row for each node."""

import re

from ..._utils.arguments import argument
from ...exceptions import TableError
from ..sources.load import Loaded, Matrix
from ..sources.networks import Network
from ..sources.start import Rows, Start
from ..sources.text import Text
from ..sources.workbook import Workbook
from .empties import AMONG_NUMBERS
from .findings import Findings
from .roles import split_cuts
from .table import Table, bare_name, fold

_TOTAL = re.compile(r"(grand )?totals?:?")
# These could be a name or a value too, unless the row has gaps.
_FOOTER = re.compile(r"((sub|grand )?totals?|sum|summe|gesamt|average|mean|count)( ?[:(].*)?")
_SAMPLE = 200  # the rows, and the columns, that are searched for a repeat of the header
_MAX_ABSENT = 3  # so many absent columns each get a message with a suggestion; more share one


def read_nodes(
    loaded: Loaded, wanted: list[str], findings: Findings
) -> tuple[Table, Network | None]:
    """The table, and the network if its file has edges too.

    The header is the row that has the most of the ``wanted`` columns, below any title.
    """
    if isinstance(loaded, Matrix):
        raise ValueError(
            f"{loaded.source} is a matrix, and no table. Pass it as {argument('edges')}."
        )
    if isinstance(loaded, Text | Workbook):
        keys = {bare_name(each) for name in wanted for each in (name, split_cuts(name)[0])}
        loaded = loaded.table(lambda rows: _find_header(rows, keys))
    network = loaded if isinstance(loaded, Network) else None
    table = network.nodes if network else loaded
    assert isinstance(table, Table)
    findings.problems += table.lost_rows
    while not network and len(table) > 1 and _ends_with_footer(table):
        findings.notes.append(
            f"Row {table.rows[-1]} of {table.source} is a total or a note, and is left out."
        )
        table = table.where(table.rows != table.rows[-1])
    if not len(table):
        findings.raise_problems()
        raise ValueError(f"{table.source} has no rows.")
    return table, network


def _ends_with_footer(table: Table) -> bool:
    """Whether the last row is a note alone, or a word such as Total beside no other words."""
    row = [each.cells[-1].as_py() for each in table.columns]
    cells = [fold(str(each)) if each is not None else "" for each in row]
    first, *others = [each for each in cells if each] or [""]
    is_note = not others and len(cells) > 3 and re.match(r"(source|note|notes):|\*", first)
    has_gaps = len(others) + 1 < len(cells)
    is_total = (_FOOTER if has_gaps else _TOTAL).fullmatch(first)
    has_words = any(each.isalpha() and each not in AMONG_NUMBERS for each in others)
    return bool(is_note or is_total) and not has_words


def _find_header(rows: Rows, keys: set[str]) -> Start:
    """``keys`` are the bare names of the wanted columns."""
    if not rows:
        return Start((0, 0, 0), 0, None)
    widths = [sum(map(bool, row)) for row in rows]
    found = [len(keys.intersection(map(bare_name, row))) for row in rows]
    # A merged cell repeats its text, so of two headers the one with more names is the real one.
    # If no row has the named columns, take the likeliest header, so that the error can list it.
    header = max(
        range(len(found)),
        key=lambda at: (
            found[at],
            widths[at] > max(widths) / 2,
            found[at] and len(set(rows[at])),
            -at,
        ),
    )
    n_alike = sum(len(row) == len(rows[header]) > 1 for row in rows[header:])
    return Start((found[header], n_alike, widths[header]), header + 1, rows[header])


def check_columns(table: Table, names: list[str], findings: Findings) -> None:
    """Name all the absent columns together, and each one that is there twice."""
    absent = [name for name in dict.fromkeys(names) if not table.has(name)]
    for name in names:
        if name not in absent:
            with findings.collecting():
                table.find(name)
    if not absent:
        return
    if not any(map(table.has, names)) and has_no_header(table):
        raise TableError(
            f"{table.source} seems to have no header: its first row holds values. Add a row with "
            f"the columns' names. {table.describe_absent(absent)}"
        )
    if len(absent) > _MAX_ABSENT:
        findings.problems.append(ValueError(table.describe_absent(absent)))
    else:
        findings.problems += [ValueError(table.describe_absent([name])) for name in absent]


def has_no_header(table: Table) -> bool:
    """Whether the names are numbers, or occur again in their columns."""
    has_number = any(re.fullmatch(r"[-+]?[\d.,]+", each) for each in table.names)
    first = [each for each in table.columns[:_SAMPLE] if each.name]
    recurs = any(each.name in each.text[:_SAMPLE].to_pylist() for each in first)
    return has_number or recurs or not any(table.names)
