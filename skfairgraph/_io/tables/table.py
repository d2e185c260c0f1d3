"""A table whose cells know where they came from."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._utils.text import listed, quoted
from .findings import ColumnError

MAX_EXACT = 2**53  # a float holds every integer up to here
_FORMULA_GUARD = r"^'([=+\-@])"  # how our own CSV files keep text from running as a formula
_UNNAMED = ("", "unnamed: 0")  # a saved index, as pandas writes it and as it reads it back
# Neo4j's headers add a type to a name, as in "age:int" and "person:ID(Person)".
_NEO4J_TYPE = re.compile(
    r":(id|int|long|short|byte|float|double|boolean|string|char|date|(local)?datetime)([({].*)?$"
)
_CELLS_NAMED = 5  # in one message; further wrong ones are counted


def fold(text: str) -> str:
    """What is left of a name when case, spacing and the form of its accents are set aside."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def bare_name(name: str) -> str:
    """A folded name without Neo4j's type. Where the type is all there is, as in :ID, it stays."""
    return _NEO4J_TYPE.sub("", fold(name)) or fold(name).partition("(")[0]


def tidy(cells: pa.Array) -> pa.Array:
    """Cells as text, without the spaces around them. A missing cell is the empty string."""
    return pc.utf8_trim(cells.cast(pa.string()).fill_null(""), " \t\r\n\xa0\u202f\u200b\ufeff")


def matches(texts: pa.Array, pattern: str) -> np.ndarray:
    """Which texts fit the pattern as a whole."""
    return as_mask(pc.match_substring_regex(texts, f"^(?:{pattern})$"))


def as_mask(flags: pa.Array) -> np.ndarray:
    return flags.to_numpy(zero_copy_only=False)


@dataclass(eq=False)
class Column:
    """Tidy text, or numbers where the source had types."""

    source: str
    name: str
    number: int  # from 1
    cells: pa.Array
    rows: np.ndarray  # each cell's row in the source, as its user would count
    typed: np.ndarray | None = None  # the numbers that a sheet has among text, and else NaN
    uncalculated: np.ndarray | None = None  # the formulas that a sheet has no value for

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def is_text(self) -> bool:
        return pa.types.is_string(self.cells.type)

    @property
    def is_unnamed(self) -> bool:
        return fold(self.name) in _UNNAMED

    @property
    def is_index(self) -> bool:
        return self.is_unnamed and self.number == 1

    @property
    def title(self) -> str:
        return quoted(self.name) if self.name else str(self.number)

    @property
    def is_filled(self) -> np.ndarray:
        return as_mask(pc.not_equal(self.cells, "") if self.is_text else self.cells.is_valid())

    @cached_property
    def text(self) -> pa.Array:
        """The cells as text. A formula without a value fails here, so only if it is read."""
        if self.uncalculated is not None and self.uncalculated.any():
            replace(self, uncalculated=None).fail(
                self.uncalculated,
                "is a formula without a value. Open the workbook in a spreadsheet, and save it.",
            )
        cells = self.cells if self.is_text else tidy(self.cells)
        if pc.any(pc.starts_with(cells, "'")).as_py():
            return pc.replace_substring_regex(cells, _FORMULA_GUARD, r"\1")
        return cells

    @cached_property
    def distinct(self) -> tuple[np.ndarray, pa.Array]:
        """Each cell's code, and the distinct texts. Slow work is done on those alone."""
        coded = self.text.dictionary_encode()
        return coded.indices.to_numpy(), coded.dictionary

    def take(self, rows: np.ndarray) -> "Column":
        """The cells at these positions."""
        arrays: dict[str, Any] = {
            name: getattr(self, name)[rows]
            for name in ("rows", "typed", "uncalculated")
            if getattr(self, name) is not None
        }
        return replace(self, cells=self.cells.take(rows), **arrays)

    def fail(self, is_wrong: np.ndarray, cause: str) -> NoReturn:
        """Name the first wrong cell with its ``cause``, and then the others."""
        first, *others = places = np.flatnonzero(is_wrong)[:_CELLS_NAMED]
        values = [quoted(each) for each in self.text.take(places).to_pylist()]
        message = f"{self.source}, row {self.rows[first]}, column {self.title}: {values[0]} {cause}"
        if others:
            cells = [
                f"{self.rows[at]} ({each})" for at, each in zip(others, values[1:], strict=True)
            ]
            n_more = is_wrong.sum() - len(places)
            rest = f" and {n_more:,} more" if n_more else ""
            message += f" Likewise row {', '.join(cells)}{rest}."
        raise ColumnError(message, self.title, f"{self.source}: {cause}")


@dataclass(eq=False)
class Table:
    source: str
    columns: list[Column]
    rows: np.ndarray
    delimiter: str | None = None  # of a text file
    encoding: str = "utf-8"
    has_nulls: bool = False  # the source has a null of its own, so a text such as NA is a value
    lost_rows: list[ValueError] = field(default_factory=list)  # why some could not be read

    @classmethod
    def of(
        cls, source: str, names: list[str], cells: list[pa.Array], rows: np.ndarray, **more: Any
    ) -> "Table":
        columns = [
            Column(source, name, number, each, rows)
            for number, (name, each) in enumerate(zip(names, cells, strict=True), 1)
        ]
        return cls(source, columns, rows, **more)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.columns]

    @cached_property
    def _indexes(self) -> list[dict[str, list[Column]]]:
        """The columns by their exact names, and by ever looser forms of them."""
        indexes: list[dict[str, list[Column]]] = [defaultdict(list) for _ in range(3)]
        for column in self.columns:
            loosest = "index" if column.is_index else bare_name(column.name)
            for index, key in zip(indexes, [column.name, fold(column.name), loosest], strict=True):
                index[key].append(column)
        return indexes

    def named(self, name: str) -> list[Column]:
        """The columns that match a name most closely, if any do."""
        exact, folded, loose = self._indexes
        key = "index" if fold(name) in _UNNAMED else bare_name(name)
        return exact.get(name) or folded.get(fold(name)) or loose.get(key, [])

    def all_named(self, names: list[str]) -> set[Column]:
        return {column for name in names for column in self.named(name)}

    def has(self, name: str | None) -> bool:
        return name is not None and bool(self.named(name))

    def find(self, name: str) -> Column:
        """A column by name. Its case and spacing need not match, unless two differ so."""
        found = self.named(name)
        if len(found) > 1:
            raise ValueError(f"{self.source} has {len(found)} columns named {name!r}. Rename one.")
        if not found:
            raise ValueError(self.describe_absent([name]))
        return found[0]

    def describe_absent(self, names: list[str]) -> str:
        advice = f"Its columns are {listed([quoted(each, 40) for each in self.names])}."
        if len(names) == 1 and (close := get_close_matches(names[0], self.names, n=1)):
            advice = f"Did you mean {close[0]!r}?"
        return f"{self.source} has no column {listed(list(map(repr, names)))}. {advice}"

    def where(self, keep: np.ndarray) -> "Table":
        """The rows of a mask."""
        if keep.all():
            return self
        rows = np.flatnonzero(keep)
        return replace(
            self, columns=[each.take(rows) for each in self.columns], rows=self.rows[rows]
        )

    def without_filler(self) -> "Table":
        """Without empty rows, empty columns that have no name, and repeats of the header."""
        is_used, is_header = np.zeros(len(self), bool), np.full(len(self), any(self.names))
        columns = [each for each in self.columns if each.name or each.is_filled.any()]
        for column in columns:
            if not is_used.all():
                is_used |= column.is_filled
            if is_header.any():
                is_header &= column.is_text and as_mask(pc.equal(column.cells, column.name))
        return replace(self, columns=columns).where(is_used & ~is_header)
