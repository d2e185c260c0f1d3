"""Delimited text."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
from bs4.dammit import UnicodeDammit
from pyarrow import csv as arrow_csv

from ..._utils.arguments import argument
from ..._utils.text import listed, quoted
from ..tables.table import Table, tidy
from .quotes import check_closing_quotes, check_swallowed_rows
from .start import TOP_ROWS, Locate, Rows, Start

_TOP = re.compile(rf"(?:[^\n]*\n?){{1,{4 * TOP_ROWS}}}")  # a row may take several lines
_TOP_CHARACTERS = 2**22  # holds the header of some 200,000 columns
_LEADING_COMMENTS = re.compile(r"(?:[ \t]*(?:[#%][^\n]*)?\n)*")
_COMMENT = re.compile(r"(?m)^[ \t]*#[^\n]*|[ \t]+#[ \t][^\n]*")
# As above, but a leading # needs a space or another # after it, or a line without delimiters.
_SPACED_COMMENT = re.compile(r'(?m)^[ \t]*#([ \t#][^\n]*|[^\n,;|\t"]*$)|[ \t]+#[ \t][^\n]*')
# Arrow makes an array for each column of each block, so blocks must grow with the width.
_BLOCK_A_COLUMN, _MIN_BLOCK, _MAX_BLOCK = 2**14, 2**20, 2**31 - 1


@dataclass(frozen=True)
class Text:
    """A decoded file, whose delimiter and header are yet to be found."""

    source: str
    text: str  # its lines end in \n
    encoding: str
    suffix: str = ""
    comments: str = ""  # those that stood at its top
    delimiters: str = ",\t;| "  # those that it may have

    @classmethod
    def decode(cls, source: str, content: bytes, stated: str | None, usual: str) -> "Text":
        """``usual`` is the encoding of a file that has no byte order mark and is not UTF-8."""
        advice = (
            f"Save it as UTF-8, or name its encoding, as in {argument('encoding', 'utf-16-le')}."
        )
        if stated:
            try:
                text, encoding = content.decode(stated), stated
            except (UnicodeError, LookupError) as error:
                raise ValueError(f"{source} cannot be read as {stated!r}: {error}.") from None
        else:
            # UTF-16 without a mark would pass for UTF-8 that is full of NUL.
            encodings = [usual] if b"\0" in content[:4] else ["utf-8", usual]
            decoded = UnicodeDammit(content or b"\n", user_encodings=encodings)
            if decoded.contains_replacement_characters:
                raise ValueError(f"{source} is neither UTF-8 nor {usual}. {advice}")
            text, encoding = decoded.unicode_markup or "", decoded.original_encoding or "utf-8"
        if "\0" in text[: text.find("\n") + 1 or None]:
            raise ValueError(f"{source} is not a table or a graph in a known format. {advice}")
        text = text.removeprefix("\ufeff")
        if "\0" in text:  # fixed-width exports pad with it
            text = text.replace("\0", "")
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        return cls(source, text, encoding)

    def without_comments(self, *, only_spaced: bool = False) -> "Text":
        """Comments become empty lines, so that the rows keep their numbers.

        With ``only_spaced``, a row may begin with a cell such as #general or #N/A.
        """
        comment = _SPACED_COMMENT if only_spaced else _COMMENT
        comments = next(_LEADING_COMMENTS.finditer(self.text))[0]
        text = self.text.replace(comments, "\n" * comments.count("\n"), 1)
        return replace(self, text=comment.sub("", text) if "#" in text else text, comments=comments)

    def top(self, locate: Locate) -> tuple[str, Start, Rows]:
        """The delimiter that fits best, where the table starts, and the first rows."""
        n_blank = len(self.text[:_TOP_CHARACTERS]) - len(self.text[:_TOP_CHARACTERS].lstrip("\n"))
        top = next(_TOP.finditer(self.text, n_blank, _TOP_CHARACTERS), [""])[0]
        rows = {each: list(islice(records(top, each), TOP_ROWS)) for each in self.delimiters}
        starts = {each: locate(rows[each]) for each in self.delimiters}
        delimiter = max(starts, key=lambda each: starts[each].fit)
        start = starts[delimiter]
        start = start._replace(first_row=start.first_row + n_blank)
        return delimiter, start, [[]] * n_blank + rows[delimiter]

    def numbered_records(self, delimiter: str) -> Iterator[tuple[int, list[str]]]:
        """All rows, however many cells each has."""
        if '"' in self.text:
            check_closing_quotes(self.source, _spaced(self.text, delimiter), delimiter)
        return enumerate(records(self.text, delimiter), 1)

    def table(self, locate: Locate) -> Table:
        return self.table_below(*self.top(locate))

    def table_below(self, delimiter: str, start: Start, rows: Rows) -> Table:
        """Parse the whole text, with what ``top`` returned."""
        names = start.names or [""] * max([1, *map(len, rows[start.first_row :])])
        if start.names and delimiter in " \t" and _have_row_names(rows[start.first_row :], names):
            names = ["", *names]
        text = _spaced(self.text, delimiter) or "\n"
        parsed, ragged = _parse(text, delimiter, len(names))
        n_rows = len(parsed) + len(ragged)
        has_multiline_cells = '"' in text and n_rows < text.count("\n") + (text[-1] != "\n")
        if has_multiline_cells:
            check_closing_quotes(self.source, text, delimiter)

        cells, numbers, wrong = _merge(parsed, ragged, start.first_row)
        # Trimming is skipped, for speed, where no cell can have spaces around it.
        may_be_padded = ragged or '"' in text or not text.isascii()
        if may_be_padded or any(each in text for each in " \t" if each != delimiter):
            cells = [tidy(each) for each in cells]
        table = Table.of(self.source, names, cells, numbers, delimiter=delimiter)
        table.encoding = self.encoding
        if has_multiline_cells:
            check_swallowed_rows(table, delimiter)
        if wrong:
            table.lost_rows.append(self._describe_ragged(wrong, delimiter, len(names)))
        return table.without_filler()

    def _describe_ragged(
        self, rows: dict[int, list[str]], delimiter: str, width: int
    ) -> ValueError:
        (number, cells), *others = rows.items()
        likewise = f" Likewise row {listed([str(each) for each, _ in others])}." if others else ""
        return ValueError(
            f"{self.source}, row {number} has {len(cells)} cells, and the table has {width} "
            f"columns: {quoted(delimiter.join(cells))}. Complete or remove that row, and put "
            f"quotes around any cell that holds {delimiter!r}.{likewise}"
        )


def _have_row_names(rows: Rows, names: list[str]) -> bool:
    """R's write.table numbers the rows, in a column that its header leaves out."""
    return bool(rows) and all(
        len(row) == len(names) + 1 and row[0] == str(number) and row[-1]
        for number, row in enumerate(rows, 1)
    )


def _spaced(text: str, delimiter: str) -> str:
    """Text in which one delimiter stands between two cells, and nothing before a quote."""
    if delimiter == " " and any(each in text for each in ("  ", "\t", "\n ", " \n")):
        text = re.sub(r"  +", " ", text.replace("\t", " "))
        return text.replace("\n ", "\n").replace(" \n", "\n").strip(" ")
    return text.replace(f'{delimiter} "', f'{delimiter}"') if '"' in text else text


def records(text: str, delimiter: str) -> Iterator[list[str]]:
    """The rows, as far as Python's reader gets: it gives up on a very long cell."""
    try:
        for record in csv.reader(io.StringIO(_spaced(text, delimiter)), delimiter=delimiter):
            yield [cell.strip() for cell in record]
    except csv.Error:
        return


def _parse(text: str, delimiter: str, width: int) -> tuple[pa.Table, dict[int, list[str]]]:
    """The rows that have ``width`` cells, and the others by their numbers."""
    ragged: dict[int, list[str]] = {}
    content, names = text.encode(), list(map(str, range(width)))

    def keep_aside(row: Any) -> str:
        ragged[row.number] = next(records(row.text, delimiter), [row.text])
        return "skip"

    def parse(handler: Any, block: int) -> pa.Table:
        layout = {"newlines_in_values": '"' in text, "ignore_empty_lines": False}
        block = min(max(block, _MIN_BLOCK), _MAX_BLOCK)
        return arrow_csv.read_csv(
            pa.BufferReader(content),
            arrow_csv.ReadOptions(column_names=names, use_threads=not handler, block_size=block),
            arrow_csv.ParseOptions(delimiter=delimiter, invalid_row_handler=handler, **layout),
            arrow_csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(names, pa.string())
            ),
        )

    try:
        return parse(None, width * _BLOCK_A_COLUMN), ragged
    except pa.ArrowInvalid:  # Arrow numbers rows only on one thread, and no row may exceed a block
        return parse(keep_aside, len(content) + 1), ragged


def _merge(
    parsed: pa.Table, ragged: dict[int, list[str]], first_row: int
) -> tuple[list[pa.Array], np.ndarray, dict[int, list[str]]]:
    """The columns from ``first_row`` on, the rows' numbers, and the rows that do not fit."""
    numbers, width = np.arange(1, len(parsed) + len(ragged) + 1), parsed.num_columns
    numbers = np.delete(numbers, np.array(list(ragged)) - 1) if ragged else numbers
    n_above = numbers.searchsorted(first_row, side="right")
    columns = [each.combine_chunks()[n_above:] for each in parsed.columns]
    numbers = numbers[n_above:]
    ragged = {number: row for number, row in ragged.items() if number > first_row and any(row)}
    wrong = {number: row for number, row in ragged.items() if any(row[width:]) or len(row) < width}
    # A row whose extra cells are all empty is put back in its place.
    if padded := {number: row for number, row in ragged.items() if number not in wrong}:
        numbers = np.concatenate([numbers, list(padded)])
        order = numbers.argsort()
        extras = (pa.array([row[place] for row in padded.values()]) for place in range(width))
        columns = [pa.concat_arrays(pair).take(order) for pair in zip(columns, extras, strict=True)]
        numbers = numbers[order]
    return columns, numbers, wrong
