"""The label column."""

import re
from typing import Any

import numpy as np

from ..._graph.categories import Categories, has_ambiguous_minus_one, read_categories
from ..._graph.labels import MAX_CLASSES
from ..._utils.arguments import argument
from ..._utils.text import listed, quoted
from .encoder import ColumnEncoder
from .findings import Findings
from .levels import level_key
from .numbers import TRUTH_OR_DIGIT
from .roles import read_values
from .table import Table, fold

MIN_LABELS_A_CLASS = 4  # so that held-out rows and training rows both get some


def read_labels(
    table: Table, name: str, recipe: ColumnEncoder, findings: Findings, *, keep_strays: bool
) -> Categories:
    """The labels, or the predictions of them, spelled as the recipe's classes are.

    A stray is a class of under ``MIN_LABELS_A_CLASS`` rows, which is usually a slip or a remark.
    """
    role = recipe.label or name
    had_words = bool(recipe.spellings.get(role))
    labels = _read_label_column(table, name, recipe, findings)
    if recipe.is_before_format_4:
        return labels
    labels = _in_one_spelling(labels, recipe.classes)
    if not keep_strays:
        labels = without_stray_classes(labels, table, recipe.classes or [], findings)
    names = list(map(str, labels.names))
    if not had_words and labels.names.dtype.kind != "i" and all(map(_is_count, names)):
        recipe.spellings[role] = {}  # the only words were strays, or stood for 1 and 0
        return _renamed(labels, list(map(int, names)))
    # A stray label may be a remark on a person, and must not be saved.
    kept = {level_key(each) for each in [*names, *(recipe.classes or [])]}
    recipe.spellings[role] = {k: v for k, v in recipe.spellings[role].items() if k in kept}
    return labels


def _is_count(text: str) -> bool:
    return bool(re.fullmatch(r"0|[1-9][0-9]{0,8}", text))


def _in_one_spelling(labels: Categories, classes: list[str] | None) -> Categories:
    """Yes, Y, True and 1 are one class, under the name that is known or else the commonest."""
    if classes is not None and not all(level_key(each) in TRUTH_OR_DIGIT for each in classes):
        return labels
    own = list(map(str, labels.names))
    other_sizes = labels.sizes[[level_key(each) not in TRUTH_OR_DIGIT for each in own]]
    if (other_sizes >= MIN_LABELS_A_CLASS).any():  # beside 2 or "maybe", N and 0 may differ
        return labels

    def meaning(name: str) -> int | str:
        return TRUTH_OR_DIGIT.get(level_key(name), name)

    commonest_first = [own[at] for at in np.argsort(-labels.sizes, kind="stable")]
    names: dict[int | str, str] = {}
    for each in [*(classes or []), *commonest_first]:
        names.setdefault(meaning(each), each)
    renamed = [names[meaning(each)] for each in own]
    return labels if renamed == own else _renamed(labels, renamed)


def _renamed(labels: Categories, names: list[Any]) -> Categories:
    return read_categories(np.array([*names, None], dtype=object)[labels.codes], "the label")


def _read_label_column(
    table: Table, name: str, recipe: ColumnEncoder, findings: Findings
) -> Categories:
    column, role = table.find(name), recipe.label or name
    labels = read_categories(read_values(table, column, role, recipe, findings), role)
    marks = {fold(each).removesuffix(".0") for each in recipe.unlabelled or []}
    labels = _only(labels, np.array([fold(str(each)) not in marks for each in labels.names], bool))
    classes = labels.names
    if len(classes) > MAX_CLASSES or (classes.dtype.kind == "f" and (classes % 1).any()):
        cause = "numbers with fractions, which cannot be classes"
        if len(classes) > MAX_CLASSES:
            cause = f"{len(classes):,} different values, and the limit is {MAX_CLASSES} classes"
        raise ValueError(
            f"{table.source}: the column {column.title} looks like a measurement: it has {cause}. "
            f"To predict a number, pass {argument('task', 'regression')}."
        )
    if not has_ambiguous_minus_one(classes):
        return labels
    if recipe.unlabelled is None:
        column.fail(
            labels.codes == 0,
            f"stands beside other classes, which is ambiguous. If it means unlabelled, pass "
            f"{argument('unlabelled', -1)}. If it is a class, pass {argument('unlabelled', '')}.",
        )
    return read_categories(Categories(labels.codes, classes.astype(str)).values(), role)


def _only(labels: Categories, is_class: np.ndarray) -> Categories:
    """With the rows of all other classes unlabelled."""
    codes = np.append(np.where(is_class, is_class.cumsum() - 1, -1), -1)[labels.codes]
    return Categories(codes, labels.names[is_class])


def without_stray_classes(
    labels: Categories, table: Table, known: list[str], findings: Findings
) -> Categories:
    """Rows of a class too small to learn or measure become unlabelled, unless it is known."""
    is_class = (labels.sizes >= MIN_LABELS_A_CLASS) | np.isin(labels.names.astype(str), known)
    if is_class.all() or max(is_class.sum(), len(known)) < 2:
        return labels
    kept = _only(labels, is_class)
    names = listed([quoted(str(each)) for each in labels.names[~is_class]])
    rows = listed([str(each) for each in table.rows[labels.known & ~kept.known]])
    findings.notes.append(
        f"Row {rows} of {table.source} is set aside as unlabelled: a class needs "
        f"{MIN_LABELS_A_CLASS} rows, and {names} has fewer."
    )
    return kept
