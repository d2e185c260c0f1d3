"""A table of nodes as labels, groups and the values of its features."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.stats import binom

from ..._graph.categories import Categories
from ..._utils.arguments import argument
from ..._utils.text import listed, quoted
from .drift import profile_columns
from .empties import marks_in
from .encoder import ColumnEncoder
from .features import (
    Kinds,
    as_numbers,
    check_same_kind,
    fit_levels,
    fit_numbers,
    read_known_levels,
    usual_min_count,
)
from .findings import Findings
from .ids import looks_like_ids
from .labels import read_labels
from .leaks import describe_leaks
from .measurements import describe_many_classes, is_measurement, read_measurements
from .numbers import read_numbers
from .roles import read_group_columns
from .styles import Memory, Readings, settle_styles, without_decimal_marks
from .table import Column, Table

_MOSTLY = 0.5  # a model has learned to do without a column that was so empty
_BLANK = 0.9  # a column that is this empty has gone missing, whatever its few cells hold
_NOTABLE_RISE = 0.25  # in the share of empty cells, beyond which a new table gets a note
# A few rows may all lack a value by chance. They are refused if that chance is below _UNLIKELY,
# where any cell is taken to be empty at least _ANY_CELL of the time: so from three rows on.
_UNLIKELY, _ANY_CELL = 0.001, 0.05


@dataclass(frozen=True)
class TableChoices:
    """What the user states for one table, and the recipe does not keep."""

    drop: list[str] = field(default_factory=list)
    categorical: list[str] = field(default_factory=list)
    numeric: list[str] = field(default_factory=list)
    include_sensitive: bool = False
    min_count: int | None = None
    styles: dict[str, str | None] = field(default_factory=dict)
    allow_empty: bool = False
    split: str | None = None

    def names(self) -> list[str]:
        return [*self.drop, *self.categorical, *self.numeric]


@dataclass
class People:
    labels: Categories | None = None
    groups: Categories | None = None
    values: list[np.ndarray] = field(default_factory=list)  # for each of the recipe's columns


@dataclass
class PeopleReader:
    """Absent columns are passed over, because ``check_columns`` has named them."""

    table: Table
    recipe: ColumnEncoder
    stated: TableChoices
    findings: Findings

    def fit(self) -> People:
        """Read the first table, and write what was decided into the recipe."""
        table, recipe, stated, findings = self.table, self.recipe, self.stated, self.findings
        min_count = stated.min_count or usual_min_count(len(table))
        kinds = Kinds(
            self.table.all_named(stated.categorical),
            self.table.all_named(stated.numeric),
            min_count,
        )
        features = self._feature_columns()
        readings: dict[Column, Readings | None] = {}
        for column in features:
            with findings.collecting():
                table.find(column.name)  # refuses a repeated name
                readings[column] = as_numbers(column, table, recipe, kinds)
        is_task_stated = recipe.task is not None
        self._settle_task()
        to_settle = {**readings, **self._role_readings()}
        numbers, recipe.styles = self._settle([each for each in to_settle.values() if each])
        recipe.delimiter = table.delimiter

        people = People(groups=self._groups(numbers, is_new=False))
        n_labels = sum(each.is_filled.sum() for each in table.named(recipe.label or ""))
        people.labels = self._labels(
            numbers, keep_strays=(stated.min_count or usual_min_count(n_labels)) == 1
        )
        for column, reading in readings.items():
            if reading is None:
                fitted = fit_levels(column, table, recipe, kinds, findings)
            elif column in numbers:
                fitted = fit_numbers(reading, numbers[column], kinds, findings)
            else:
                continue  # its style is in doubt, which is among the problems
            if fitted is not None:
                recipe.columns.append(fitted[0])
                people.values.append(fitted[1])
        self._check_roles(people)
        recipe.profiles = profile_columns(recipe, people.values)
        if people.labels is not None:
            findings.notes += describe_leaks(recipe, people.values, people.labels)
        if people.labels is not None and recipe.task == "classification":
            recipe.classes = list(map(str, people.labels.names))
            if not is_task_stated:
                findings.notes += describe_many_classes(str(recipe.label), people.labels)
        return people

    def read(self, *, is_new: bool = True) -> People:
        """Read a table as the recipe says; more leniently if it ``is_new`` to a fitted model."""
        table, recipe, findings = self.table, self.recipe, self.findings
        present = [each for each in recipe.columns if table.has(each["name"])]
        names = [each["name"] for each in present if "levels" not in each]
        self._settle_task()
        readings = {**self._number_readings(names), **self._role_readings()}
        numbers, _ = self._settle(list(readings.values()))
        people = People(groups=self._groups(numbers, is_new=is_new))
        people.labels = self._labels(numbers, keep_strays=recipe.classes is None)

        # What meant empty in a first text file still does, in whatever form it comes now.
        as_first = replace(table, has_nulls=table.has_nulls and recipe.delimiter is None)
        marks, values = marks_in(as_first, recipe.missing), {}
        for at, described in enumerate(present):
            with findings.collecting():
                column = table.find(described["name"])
                if "levels" in described:
                    values[at] = read_known_levels(column, described, marks, findings)
                elif column in numbers:
                    check_same_kind(readings[column], numbers[column], described)
                    values[at] = numbers[column]
        self._check_blanks([(present[at], each) for at, each in values.items()])
        people.values = list(values.values())
        return people

    def _feature_columns(self) -> list[Column]:
        recipe, stated, notes = self.recipe, self.stated, self.findings.notes
        hidden = [] if stated.include_sensitive else recipe.sensitive
        others = self.table.all_named(
            [*stated.drop, *hidden, *filter(None, [recipe.label, recipe.id])]
        )
        asked_for, features = self.table.all_named([*stated.categorical, *stated.numeric]), []
        for column in self.table.columns:
            if column in others or (column.is_index and self.table.has_nulls):
                continue  # nobody expects a data frame's index in X
            if column.is_unnamed:
                notes.append(f"Column {column.number} has no name, and is left out.")
            elif column not in asked_for and looks_like_ids(column):
                notes.append(f"The column {column.title} looks like ids, and is left out.")
            else:
                features.append(column)
        return features

    def _settle_task(self) -> None:
        table, recipe = self.table, self.recipe
        if recipe.task is None:
            is_number = any(
                is_measurement(a, table, recipe) for a in table.named(recipe.label or "")
            )
            recipe.task = "regression" if recipe.label and is_number else "classification"

    def _role_readings(self) -> dict[Column, Readings]:
        """Of the sensitive columns that are cut, and of a label that is a number."""
        recipe = self.recipe
        label = [recipe.label] if recipe.label and recipe.task == "regression" else []
        of_label = self._number_readings(label, recipe.unlabelled or [])
        return {**self._number_readings(list(recipe.cuts)), **of_label}

    def _number_readings(
        self, names: list[str], marks: Sequence[str] = ()
    ) -> dict[Column, Readings]:
        """Of columns that must hold numbers. ``marks`` are further texts that mean empty."""
        table, wanted, readings = self.table, self.table.all_named(names), {}
        for column in filter(wanted.__contains__, table.columns):
            with self.findings.collecting():
                missing = [*(self.recipe.missing or ()), *marks]
                if reading := read_numbers(column, table.delimiter, missing, required=True):
                    readings[column] = reading
        return readings

    def _settle(self, readings: list[Readings]) -> tuple[dict[Column, np.ndarray], Memory]:
        recipe, memory = self.recipe, self.recipe.styles
        delimiters = {self.table.delimiter, recipe.delimiter} - {None}
        if ";" in delimiters and len(delimiters) > 1:
            memory = without_decimal_marks(memory, readings)
        cautious = not recipe.is_before_format_4
        return settle_styles(readings, self.stated.styles, memory, self.findings, cautious=cautious)

    def _groups(self, numbers: dict[Column, np.ndarray], *, is_new: bool) -> Categories | None:
        table, recipe = self.table, self.recipe
        with self.findings.collecting():
            if recipe.sensitive and all(map(table.has, recipe.sensitive)):
                return read_group_columns(table, recipe, numbers, self.findings, is_new=is_new)
        return None

    def _labels(self, numbers: dict[Column, np.ndarray], *, keep_strays: bool) -> Categories | None:
        table, recipe = self.table, self.recipe
        with self.findings.collecting():
            if recipe.label is None or not table.has(recipe.label):
                return None
            if recipe.task != "regression":
                return read_labels(
                    table, recipe.label, recipe, self.findings, keep_strays=keep_strays
                )
            if (column := table.find(recipe.label)) in numbers:
                return read_measurements(column, numbers[column], recipe)
        return None

    def _check_roles(self, people: People) -> None:
        recipe, problems = self.recipe, []
        if recipe.label and self.table.all_named([recipe.label]) & self.table.all_named(
            recipe.sensitive
        ):
            problems.append(f"{recipe.label!r} cannot be both the label and a sensitive column.")
        for names, found, kind in [
            (recipe.label, people.labels, "values" if recipe.task == "regression" else "classes"),
            (recipe.sensitive, people.groups, "groups"),
        ]:
            if found is not None and len(found.names) < 2:
                problems.append(
                    f"{self.table.source}: {names!r} needs two {kind}, not {found.names.tolist()}."
                )
        self.findings.problems += map(ValueError, problems)

    def _check_blanks(self, columns: list[tuple[dict, np.ndarray]]) -> None:
        """A model sees typical values in a blank column, and so decides without it, silently."""
        n_rows = len(self.table)
        blank: list[str] = []
        emptier: list[str] = []
        for described, values in columns:
            n_empty, usual = np.isnan(values).sum(), described["empty"] or 0
            is_blank = n_empty >= _BLANK * n_rows
            if not is_blank and n_empty < (usual + _NOTABLE_RISE) * n_rows:
                continue
            if binom.sf(n_empty - 1, n_rows, max(usual, _ANY_CELL)) < _UNLIKELY:
                # Earlier formats do not say how empty a column was, so they refuse none.
                is_refused = is_blank and described["empty"] is not None and usual < _MOSTLY
                is_refused &= not self.stated.allow_empty
                (blank if is_refused else emptier).append(quoted(described["name"]))
        if blank:
            problem = (
                f"{self.table.source}: the columns {listed(blank)} are blank, or nearly so, and "
                "the first table had values there. Fill them in, or pass "
                f"{argument('allow_empty', True)} to go on without them."
            )
            self.findings.problems.append(ValueError(problem))
        if emptier:
            self.findings.notes.append(f"The columns {listed(emptier)} have many empty cells.")
