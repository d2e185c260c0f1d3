"""From a file or a data frame to a Table."""

import csv
import io
import os
import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from .table import Table, tidy

_DELIMITERS = (",", "\t", ";", "|", " ")
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]
_TOP_ROWS, _TOP_CHARACTERS = 60, 2**20

Rows = list[list[str]]


class Start(NamedTuple):
    """Where a table starts among a file's first rows, and how well that reading fits."""

    fit: tuple[float, ...]
    first_row: int  # of the data
    names: list[str] | None  # None without a header


Locate = Callable[[Rows], Start]


def read_table(
    source: Any,
    what: str,
    locate: Locate,
    *,
    comments: bool = False,
    decimal: str | None = None,
    encoding: str | None = None,
) -> Table:
    """Read a table. ``locate`` finds its start, and so picks the delimiter or the sheet."""
    if isinstance(source, pd.DataFrame):
        table = _from_frame(source, f"the {what} table")
    elif not isinstance(source, str | os.PathLike):
        raise TypeError(f"{what} must be a path or a data frame, not a {type(source).__name__}.")
    elif (path := Path(source).expanduser()).suffix.lower() in (".parquet", ".pq"):
        table = _from_frame(_opened(pd.read_parquet, path, "Parquet"), str(path))
    elif path.suffix.lower() in (".xlsx", ".xlsm", ".xls", ".ods"):
        table = _from_workbook(path, locate, comments)
    else:
        table = _from_text(path, locate, comments, encoding)
    table.decimal = decimal
    _drop_filler(table)
    return table


def _opened(read: Callable[..., Any], path: Path, kind: str, **options: Any) -> Any:
    try:
        return read(path, **options)
    except (ValueError, KeyError, ImportError, BadZipFile) as error:
        raise ValueError(f"{path} cannot be read as {kind}: {error}") from error


def _from_frame(frame: pd.DataFrame, source: str) -> Table:
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    columns = []
    for _, column in frame.items():
        if column.dtype.kind in "iuf":
            columns.append(pa.array(column))
        else:
            columns.append(tidy(pa.array(column.astype("string"), pa.string())))
    columns = [
        each.combine_chunks() if isinstance(each, pa.ChunkedArray) else each for each in columns
    ]
    return Table(source, [str(name).strip() for name in frame], columns, np.arange(len(frame)))


def _from_workbook(path: Path, locate: Locate, comments: bool) -> Table:
    options = {"sheet_name": None, "header": None, "dtype": object, "keep_default_na": False}
    sheets = [
        each.map(_cell_text) for each in _opened(pd.read_excel, path, "Excel", **options).values()
    ]
    for sheet in sheets:
        if comments and len(sheet):
            sheet[sheet[0].str.startswith("#")] = ""
    starts = [locate(sheet[:_TOP_ROWS].to_numpy().tolist()) for sheet in sheets]
    start, sheet = max(zip(starts, sheets, strict=True), key=lambda pair: pair[0].fit)
    table = _from_frame(sheet[start.first_row :], str(path))
    table.names, table.rows = start.names or [""] * sheet.shape[1], table.rows + start.first_row + 1
    return table


def _cell_text(cell: Any) -> str:
    if isinstance(cell, int | float) and abs(cell) >= 1e15:
        return f"{cell:.16e}"  # a spreadsheet keeps 15 digits, so this must not pass for an id
    return "" if pd.isna(cell) else str(cell).strip()


def _from_text(path: Path, locate: Locate, comments: bool, encoding: str | None) -> Table:
    content = path.read_bytes()
    encodings = [encoding] if encoding else _ENCODINGS
    decoded = charset_normalizer.from_bytes(content, threshold=1, cp_isolation=encodings).best()
    if decoded is None or "\0" in (text := str(decoded)):
        raise ValueError(f"{path} is not text in {' or '.join(encodings)}. Save it as UTF-8.")
    if comments and "#" in text:
        text = re.sub(r"(?<![^\r\n])[ \t]*#[^\r\n]*|[ \t]+#[ \t][^\r\n]*", "", text)
    top = "".join(islice(io.StringIO(text[:_TOP_CHARACTERS], None), 4 * _TOP_ROWS))
    starts = {each: locate(list(islice(_records(top, each), _TOP_ROWS))) for each in _DELIMITERS}
    delimiter = max(starts, key=lambda each: starts[each].fit)
    start = starts[delimiter]
    rows = islice(_records(top, delimiter), start.first_row, _TOP_ROWS)
    names = start.names or [""] * max(map(len, rows), default=1)
    columns, numbers = _parse(
        _spaced(text, delimiter), delimiter, start.first_row, len(names), path
    )
    return Table(str(path), names, columns, numbers, delimiter)


def _spaced(text: str, delimiter: str) -> str:
    """Text in which one delimiter stands between two cells, and nothing before a quote."""
    if delimiter == " " and any(each in text for each in ("  ", "\t", "\n ")):
        return re.sub(r"(?m)^ ", "", re.sub(r"[ \t]+", " ", text))
    return text.replace(f'{delimiter} "', f'{delimiter}"') if '"' in text else text


def _records(text: str, delimiter: str) -> Iterator[list[str]]:
    try:
        for record in csv.reader(io.StringIO(_spaced(text, delimiter), None), delimiter=delimiter):
            yield [cell.strip() for cell in record]
    except csv.Error:  # under the wrong delimiter, a quote may never close
        return


def _parse(
    text: str, delimiter: str, first_row: int, width: int, path: Path
) -> tuple[list[pa.Array], np.ndarray]:
    """The columns from ``first_row`` on, and the rows' numbers."""
    ragged: dict[int, list[str]] = {}
    content, names, has_quotes = (text or "\n").encode(), list(map(str, range(width))), '"' in text

    def keep_aside(row: Any) -> str:
        ragged[row.number] = next(_records(row.text, delimiter), [])
        return "skip"

    def parse(handler: Any) -> pa.Table:
        layout = {"newlines_in_values": has_quotes, "ignore_empty_lines": False}
        return arrow_csv.read_csv(
            pa.BufferReader(content),
            arrow_csv.ReadOptions(column_names=names, use_threads=handler is None),
            arrow_csv.ParseOptions(delimiter=delimiter, invalid_row_handler=handler, **layout),
            arrow_csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(names, pa.string())
            ),
        )

    try:
        parsed = parse(None)
    except pa.ArrowInvalid:  # Arrow numbers the ragged rows only on one thread
        parsed = parse(keep_aside)
    numbers = np.arange(1, len(parsed) + len(ragged) + 1)
    numbers = np.delete(numbers, np.array(list(ragged)) - 1) if ragged else numbers
    n_above = numbers.searchsorted(first_row, side="right")
    columns, numbers = (
        [each.combine_chunks()[n_above:] for each in parsed.columns],
        numbers[n_above:],
    )
    ragged = {
        number: cells for number, cells in ragged.items() if number > first_row and any(cells)
    }
    for number, cells in ragged.items():
        if any(cells[width:]) or len(cells) < width:
            raise ValueError(
                f"{path}, row {number} has {len(cells)} cells, and the table has {width} columns: "
                f"{delimiter.join(cells)[:60]!r}. Complete or remove that row, and put quotes "
                f"around any cell that holds {delimiter!r}."
            )
    if ragged:  # their extra cells were all empty
        numbers = np.concatenate([numbers, list(ragged)])
        order = numbers.argsort()
        extras = (pa.array([cells[place] for cells in ragged.values()]) for place in range(width))
        columns = [pa.concat_arrays(pair).take(order) for pair in zip(columns, extras, strict=True)]
        numbers = numbers[order]
    may_be_padded = ragged or has_quotes or not text.isascii()
    if may_be_padded or any(each in text for each in " \t" if each != delimiter):
        columns = [tidy(each) for each in columns]
    return columns, numbers


def _drop_filler(table: Table) -> None:
    """Drop empty rows, empty columns without a name, and repeats of the header."""
    if not all(pa.types.is_string(each.type) for each in table.columns):
        return
    filled = [pc.binary_length(each).to_numpy() > 0 for each in table.columns]
    is_header = np.full(len(table), any(table.names))
    for name, cells in zip(table.names, table.columns, strict=True):
        if is_header.any():
            is_header &= pc.equal(cells, name).to_numpy(zero_copy_only=False)
    used = [place for place, name in enumerate(table.names) if name or filled[place].any()]
    table.names, table.columns = (
        [each[at] for at in used] for each in (table.names, table.columns)
    )
    table.take(np.logical_or.reduce([np.zeros(len(table), bool), *filled]) & ~is_header)
