"""A table of nodes as labels, groups and the values of its features."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..._graph.categories import Categories
from .blanks import check_blanks
from .drift import profile_columns
from .empties import marks_in
from .encoder import ColumnEncoder
from .features import (
    FeatureChoices,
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
from .styles import KnownStyles, Readings, settle_styles, without_decimal_marks
from .table import Column, Table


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
    cluster: str | bool | None = None

    def names(self) -> list[str]:
        return [*self.drop, *self.categorical, *self.numeric]


@dataclass
class People:
    labels: Categories | None = None
    groups: Categories | None = None
    values: list[np.ndarray] = field(default_factory=list)  # for each of the recipe's columns


@dataclass
class PeopleReader:
    """Reads a table's labels, groups and features, and adds any problems to ``findings``.

    Absent columns are passed over, because ``check_columns`` has named them.
    """

    table: Table
    recipe: ColumnEncoder
    stated: TableChoices
    findings: Findings

    def fit(self) -> People:
        """Read the first table, and write what was decided into the recipe."""
        table, recipe, stated, findings = self.table, self.recipe, self.stated, self.findings
        min_count = stated.min_count or usual_min_count(len(table))
        choices = FeatureChoices(
            table.all_named(stated.categorical), table.all_named(stated.numeric), min_count
        )
        features = self._feature_columns()
        readings: dict[Column, Readings | None] = {}
        for column in features:
            with findings.collecting():
                table.find(column.name)  # refuses a repeated name
                readings[column] = as_numbers(column, table, recipe, choices)
        is_task_stated = recipe.task is not None
        self._settle_task()
        to_settle = {**readings, **self._role_readings()}
        numbers, recipe.styles = self._settle([each for each in to_settle.values() if each])
        recipe.delimiter = table.delimiter

        people = People(groups=self._groups(numbers, is_new=False))
        n_labels = sum(each.is_filled.sum() for each in table.named(recipe.label or ""))
        keep_strays = (stated.min_count or usual_min_count(n_labels)) == 1
        people.labels = self._labels(numbers, keep_strays=keep_strays)
        for column, reading in readings.items():
            if reading is None:
                fitted = fit_levels(column, table, recipe, choices, findings)
            elif column in numbers:
                fitted = fit_numbers(reading, numbers[column], choices, findings)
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
        columns = [(present[at], each) for at, each in values.items()]
        check_blanks(table, columns, findings, allow_empty=self.stated.allow_empty)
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
            columns = table.named(recipe.label or "")
            is_number = any(is_measurement(each, table, recipe) for each in columns)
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

    def _settle(self, readings: list[Readings]) -> tuple[dict[Column, np.ndarray], KnownStyles]:
        recipe, known_styles = self.recipe, self.recipe.styles
        delimiters = {self.table.delimiter, recipe.delimiter} - {None}
        if ";" in delimiters and len(delimiters) > 1:  # semicolons go with a decimal comma
            known_styles = without_decimal_marks(known_styles, readings)
        ask_if_grouped = not recipe.is_before_format_4
        return settle_styles(
            readings, self.stated.styles, known_styles, self.findings, ask_if_grouped=ask_if_grouped
        )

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
        table, recipe, problems = self.table, self.recipe, []
        if recipe.label and table.all_named([recipe.label]) & table.all_named(recipe.sensitive):
            problems.append(f"{recipe.label!r} cannot be both the label and a sensitive column.")
        for names, found, kind in [
            (recipe.label, people.labels, "values" if recipe.task == "regression" else "classes"),
            (recipe.sensitive, people.groups, "groups"),
        ]:
            if found is not None and len(found.names) < 2:
                problems.append(
                    f"{table.source}: {names!r} needs two {kind}, not {found.names.tolist()}."
                )
        self.findings.problems += map(ValueError, problems)
