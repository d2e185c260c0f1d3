"""A table whose cells know where they came from."""

import unicodedata
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_FORMULA_GUARD = r"^'([=+\-@])"  # how our own CSV files keep text from running as a formula


def fold(text: str) -> str:
    """What is left of a name when case, spacing and the form of its accents are set aside."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def tidy(cells: pa.Array) -> pa.Array:
    """Cells as text, without the spaces around them. A missing cell is the empty string."""
    if pa.types.is_floating(cells.type):
        cells = pa.array(cells.to_numpy(zero_copy_only=False), from_pandas=True)  # NaN is missing
    return pc.utf8_trim(cells.cast(pa.string()).fill_null(""), " \t\r\n\xa0\u202f\u200b\ufeff")


@dataclass(eq=False)
class Table:
    """Columns of tidy text, or of numbers where the source had types."""

    source: str
    names: list[str]
    columns: list[pa.Array]
    rows: np.ndarray  # each row's number in the source, as its user would count
    delimiter: str | None = None
    decimal: str | None = None  # the mark that the user stated
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.rows)

    def has(self, name: str) -> bool:
        return fold(name) in map(fold, self.names)

    def find(self, name: str) -> int:
        """The position of a column. Its case and spacing need not match, unless two differ so."""
        places = [place for place, each in enumerate(self.names) if each == name]
        places = places or [at for at, each in enumerate(self.names) if fold(each) == fold(name)]
        if not places:
            raise ValueError(missing_column(self.source, name, self.names))
        if len(places) > 1:
            raise ValueError(f"{self.source} has {len(places)} columns named {name!r}. Rename one.")
        return places[0]

    def text(self, column: int) -> pa.Array:
        cells = self.columns[column]
        cells = cells if pa.types.is_string(cells.type) else tidy(cells)
        if pc.any(pc.starts_with(cells, "'")).as_py():
            return pc.replace_substring_regex(cells, _FORMULA_GUARD, r"\1")
        return cells

    def distinct(self, column: int) -> tuple[np.ndarray, pd.Series]:
        """Each cell's code, and the distinct texts. Slow work is done on those alone."""
        coded = self.text(column).dictionary_encode()
        return coded.indices.to_numpy(), pd.Series(coded.dictionary.to_pylist(), dtype=object)

    def take(self, keep: np.ndarray) -> None:
        """Keep only the rows of a mask."""
        if not keep.all():
            self.columns, self.rows = (
                [each.filter(pa.array(keep)) for each in self.columns],
                self.rows[keep],
            )

    def fail(self, row: int | np.integer, column: int, problem: str) -> NoReturn:
        value = self.text(column)[int(row)].as_py()
        name = repr(self.names[column]) if self.names[column] else column + 1
        raise ValueError(f"{self.source}, row {self.rows[row]}, column {name}: {value!r} {problem}")


def missing_column(source: str, name: str, names: list[str]) -> str:
    close = get_close_matches(name, names, n=1)
    shown = ", ".join(repr(each[:40]) for each in names[:12]) + ", …" * (len(names) > 12)
    advice = f"Did you mean {close[0]!r}?" if close else f"Its columns are {shown}."
    return f"{source} has no column {name!r}. {advice}"
