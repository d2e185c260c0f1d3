"""The label column and the sensitive columns."""

import numpy as np
import pandas as pd

from ..._graph.categories import Categories, has_ambiguous_minus_one, read_categories, read_groups
from .encoder import ColumnEncoder
from .table import Table, fold
from .words import read_values

MAX_CLASSES = 100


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


def read_group_columns(table: Table, recipe: ColumnEncoder) -> Categories:
    columns = {
        name: read_values(table, table.find(name), recipe.spellings.setdefault(name, {}))
        for name in recipe.sensitive
    }
    names = " and ".join(map(repr, recipe.sensitive))
    return read_groups(pd.DataFrame(columns), f"{table.source}: the sensitive column {names}")
