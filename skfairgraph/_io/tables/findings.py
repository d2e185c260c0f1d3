"""What comes up while tables are read: notes, and problems, which are reported all at once."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ..._utils.text import listed
from ...exceptions import TableError

_TOLD_IN_FULL = 5  # of the columns that have the same problem; the others are only named


class ColumnError(ValueError):
    """A problem with some cells of a column. Many columns can have the same ``cause``."""

    def __init__(self, message: str, column: str, cause: str) -> None:
        super().__init__(message)
        self.column, self.cause = column, cause


@dataclass
class Findings:
    """The notes, which become warnings, and the problems, which become one ``TableError``."""

    notes: list[str] = field(default_factory=list)
    problems: list[ValueError] = field(default_factory=list)

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Keep a problem that the block raises, and go on after the block."""
        try:
            yield
        except TableError as several:
            self.problems += map(ValueError, several.problems)
        except ValueError as problem:
            self.problems.append(problem)

    def distinct_notes(self) -> list[str]:
        return list(dict.fromkeys(self.notes))

    def raise_problems(self) -> None:
        by_cause = defaultdict(list)
        for problem in {str(each): each for each in self.problems}.values():
            by_cause[getattr(problem, "cause", str(problem))].append(problem)
        messages: list[str] = []
        for alike in by_cause.values():
            messages += map(str, alike[:_TOLD_IN_FULL])
            rest = alike[_TOLD_IN_FULL:]
            if others := [each.column for each in rest if isinstance(each, ColumnError)]:
                messages[-1] += f" The columns {listed(others)} have the same problem."
        if messages:
            raise TableError(*messages)
