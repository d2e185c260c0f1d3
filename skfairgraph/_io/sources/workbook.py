"""Excel and OpenDocument workbooks."""

import re
from io import BytesIO
from typing import Any
from zipfile import ZipFile, is_zipfile

import numpy as np
import pandas as pd
from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from ..._utils.arguments import argument
from ..._utils.text import listed
from ..tables.table import Table
from .frames import cell_text, column_of
from .start import TOP_ROWS, Locate

# Libraries write formulas without calculating them. Most leave the value out; a result that is
# empty text is marked t="str". XlsxWriter writes 0 for all of them.
_WITHOUT_VALUE = re.compile(rb'<c (?![^>]*t="str")[^>]*><f[^<]*(</f>)?(<v ?/>|<v></v>)?</c>')
_NOT_ZERO = re.compile(rb"</f><v>(?!0</v>)")


class Workbook:
    """An opened workbook. Messages ask for a sheet by the name ``sheet_argument``."""

    def __init__(self, source: str, content: bytes, sheet: str | None, sheet_argument: str) -> None:
        self.source, self.content = source, content
        self.sheet, self.sheet_argument = sheet, sheet_argument
        self.book = CalamineWorkbook.from_filelike(BytesIO(content))

    def table(self, locate: Locate, *, comments: bool = False) -> Table:
        """The visible sheet that fits best. ``comments`` skips the rows that begin with "# "."""
        try:
            grids = {name: _grid(self.book, name, comments) for name in self._sheets()}
        except CalamineError as error:
            raise ValueError(
                f"{self.source} cannot be read as Excel: {error}. Clear any stray cells far from "
                "the table, or save it as CSV."
            ) from error
        starts = {
            name: locate([list(map(cell_text, row)) for row in grid[:TOP_ROWS]])
            for name, grid in grids.items()
        }
        name = max(starts, key=lambda each: starts[each].fit)
        start, grid = starts[name], grids[name]
        alike = [repr(each) for each in starts if starts[each].fit[0] == start.fit[0] > 0]
        if len(alike) > 1:
            raise ValueError(
                f"{self.source} has such a table on each of the sheets {listed(alike)}. Name one, "
                f"as in {argument(self.sheet_argument, name)}."
            )

        uncalculated = self._write_in_uncalculated(name, grid)[start.first_row :]
        rows, columns = np.arange(start.first_row, len(grid)) + 1, []
        for at, heading in enumerate(start.names or [""] * grid.shape[1]):
            values = pd.Series(grid[start.first_row :, at], dtype=object)
            columns.append(column_of(self.source, heading, at + 1, values, rows))
            columns[-1].uncalculated = uncalculated[:, at]
        return Table(self.source, columns, rows).without_filler()

    def _sheets(self) -> list[str]:
        book = self.book
        if self.sheet is None:
            wanted = SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible
            names = [
                each.name for each in book.sheets_metadata if (each.typ, each.visible) == wanted
            ]
        else:
            names = [self.sheet] if self.sheet in book.sheet_names else []
        if not names:
            absent = f"sheet {self.sheet!r}" if self.sheet else "visible sheet"
            raise ValueError(
                f"{self.source} has no {absent}. "
                f"Pass {argument(self.sheet_argument)} one of {book.sheet_names}."
            )
        return names

    def _write_in_uncalculated(self, sheet: str, grid: np.ndarray) -> np.ndarray:
        """Put each formula that has no value into its cell, and return where they are."""
        found = np.zeros(grid.shape, bool)
        if (stand_in := self._value_of_uncalculated()) is None:
            return found
        from openpyxl import load_workbook  # slow, but it alone shows the formulas

        for row in load_workbook(BytesIO(self.content), read_only=True)[sheet].iter_rows():
            for cell in row:
                if cell.data_type != "f":
                    continue
                at = cell.row - 1, cell.column - 1
                if at[0] < grid.shape[0] and at[1] < grid.shape[1] and grid[at] == stand_in:
                    grid[at], found[at] = str(cell.value), True
        return found

    def _value_of_uncalculated(self) -> Any:
        """What such formulas are read as, or None if the workbook has none."""
        if not is_zipfile(BytesIO(self.content)):
            return None
        with ZipFile(BytesIO(self.content)) as archive:
            names = [each for each in archive.namelist() if re.match(r"xl/worksheets/.*xml$", each)]
            xml = b"".join(map(archive.read, names))
        if b"</f>" not in xml:
            return None
        if _WITHOUT_VALUE.search(xml):
            return ""
        return None if _NOT_ZERO.search(xml) else 0


def _grid(book: CalamineWorkbook, name: str, comments: bool) -> np.ndarray:
    """The cells from A1 on. A merged cell has its value in each place that it covers."""
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges or []
    except MergedCellsNotSupported:  # OpenDocument
        sheet, merged = book.get_sheet_by_name(name, load_merged_cells=False), []
    rows = [
        [cell.value if isinstance(cell, CellError) else cell for cell in row]  # #DIV/0!, as in CSV
        for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)
    ]
    grid = np.array(rows, dtype=object).reshape(len(rows), len(rows[0]) if rows else 0)
    for (top, left), (bottom, right) in merged:
        if top >= grid.shape[0] or left >= grid.shape[1]:
            continue
        is_title = top == bottom and (grid[top] != "").sum() == 1
        if not is_title:
            grid[top : bottom + 1, left : right + 1] = grid[top, left]
    if comments and grid.size:
        grid[[str(each).partition(" ")[0] == "#" for each in grid[:, 0]]] = ""
    return grid
