"""A label that is a number to predict, and not a class."""

import numpy as np

from ..._graph.categories import Categories, read_categories
from ..._graph.labels import MAX_CLASSES
from ..._utils.arguments import argument
from .encoder import ColumnEncoder
from .ids import looks_like_ids
from .numbers import read_numbers
from .table import Column, Table

_FEW_VALUES = 10  # so few may be grades, or classes with a slip among them
_MANY_CLASSES = 20  # more whole numbers than this are as likely to be ages or counts


def is_measurement(column: Column, table: Table, recipe: ColumnEncoder) -> bool:
    """Whether it has more numbers than there may be classes, or over a few with fractions."""
    n_texts = len(column.distinct[1])
    if n_texts <= _FEW_VALUES or looks_like_ids(column):
        return False
    marks = [*(recipe.missing or ()), *(recipe.unlabelled or ())]
    try:
        readings = read_numbers(column, table.delimiter, marks, required=False)
    except ValueError:  # numbers with a slip, which is named when they are read
        return n_texts > MAX_CLASSES
    if readings is None or readings.kind != "decimal":
        return False
    values = [np.unique(each[~np.isnan(each)]) for each in readings.values.values()]
    has_fractions = any((each % 1).any() for each in values)
    return len(values[0]) > (_FEW_VALUES if has_fractions else MAX_CLASSES)


def describe_many_classes(column_name: str, labels: Categories) -> list[str]:
    if labels.names.dtype.kind not in "if" or len(labels.names) <= _MANY_CLASSES:
        return []
    return [
        f"The label {column_name!r} is read as {len(labels.names)} classes; if it is a "
        f"measurement, pass {argument('task', 'regression')}."
    ]


def read_measurements(column: Column, numbers: np.ndarray, recipe: ColumnEncoder) -> Categories:
    """The column's numbers, each as a category of its own."""
    labels = read_categories(numbers, column.name)
    names = labels.names
    if recipe.unlabelled is None and len(names) > 1 and names[0] == -1 and names[1] > 0:
        column.fail(
            numbers == -1,
            f"stands beside positive numbers, which is ambiguous. If it means unlabelled, pass "
            f"{argument('unlabelled', -1)}. If it is a value, pass {argument('unlabelled', '')}.",
        )
    return labels
