"""The label column and the sensitive columns."""

from typing import Any

import numpy as np
import pandas as pd

from ..._graph.categories import Categories, has_ambiguous_minus_one, read_categories, read_groups
from .encoder import ColumnEncoder
from .table import Table, fold
from .words import read_values

MAX_CLASSES = 100  # a column with more values is a measurement or an id


def read_label_column(table: Table, recipe: ColumnEncoder, name: str | None = None) -> Categories:
    """The labels, or the predictions of them in the column ``name``."""
    column = table.find(name or recipe.label)
    values = read_values(table, column, recipe.spellings.setdefault(recipe.label, {}))
    labels = read_categories(values, recipe.label)
    marks = {fold(each).removesuffix(".0") for each in recipe.unlabelled or []}
    is_class = np.array([fold(str(each)) not in marks for each in labels.names], dtype=bool)
    codes = np.append(np.where(is_class, is_class.cumsum() - 1, -1), -1)[labels.codes]
    classes = labels.names[is_class]
    if len(classes) > MAX_CLASSES or (classes.dtype.kind == "f" and (classes % 1).any()):
        raise ValueError(
            f"{table.source}: the column {table.names[column]!r} has {len(classes):,} different "
            f"values, and looks like a measurement. The limit is {MAX_CLASSES} classes."
        )
    if has_ambiguous_minus_one(classes):
        if recipe.unlabelled is None:
            advice = (
                "If it means unlabelled, pass unlabelled=-1. If it is a class, pass unlabelled=''."
            )
            table.fail(
                (codes == 0).argmax(),
                column,
                f"stands beside other classes, which is ambiguous. {advice}",
            )
        return read_categories(Categories(codes, classes.astype(str)).values(), recipe.label)
    return Categories(codes, classes)


def read_groups_as_text(recipe: ColumnEncoder, names: list[str]) -> None:
    """Have these sensitive columns read as text, now and in new tables."""
    # That is how a column with any spelling on record is read.
    recipe.spellings.update({name: {"": ""} for name in recipe.sensitive if name in names})


def read_group_columns(table: Table, recipe: ColumnEncoder, *, is_new: bool = False) -> Categories:
    """The groups. In a new table for a fitted model, an ambiguous -1 only gets a note."""
    columns: dict[str, Any] = {
        name: read_values(table, table.find(name), recipe.spellings.setdefault(name, {}))
        for name in recipe.sensitive
    }
    for name, values in columns.items():
        if is_new and has_ambiguous_minus_one(read_categories(values, name).names):
            table.notes.append(f"-1 in {name!r} is read as a group. If unknown, leave it empty.")
            columns[name] = pd.Categorical(values)
    names = " and ".join(map(repr, recipe.sensitive))
    return read_groups(pd.DataFrame(columns), f"{table.source}: the sensitive column {names}")
