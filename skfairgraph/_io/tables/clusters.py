"""Rows that belong together, such as one customer's, and so must not be split apart."""

import re
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..._utils.arguments import argument
from ..._utils.text import quoted
from .empties import AMONG_NUMBERS, marks_in
from .encoder import ColumnEncoder
from .findings import Findings
from .levels import read_levels
from .people import TableChoices
from .table import Column, Table, fold

# The whole name must fit, because a manager_id or a school_id is a fair thing to learn from.
_PLAINLY_PEOPLE = r"customer|client|patient|person|household"
_PEOPLE = (
    rf"({_PLAINLY_PEOPLE}|cust|user|member|account|subject|participant|respondent|applicant"
    r"|candidate|borrower|student|employee|emp|hh|family)"
)
_ID = r"(id|uuid|no|nr|num|number|#|key|code|ref)"
_ID_OF_PEOPLE = re.compile(rf"{_PEOPLE}[ _.-]?{_ID}\.?|id[ _.-]?{_PEOPLE}|{_PLAINLY_PEOPLE}")
_FEWEST_IDS = 20  # fewer are clerks, or kinds of customer
_LARGEST_SHARE = 0.1  # of the rows. An id that fills more stands for "unknown", as 0 often does


class Clusters(NamedTuple):
    codes: np.ndarray  # of each row, from 0. A row whose cell is empty is a cluster of its own
    names: list[str]  # of the columns that make them

    @property
    def title(self) -> str:
        return " or ".join(map(quoted, self.names))

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.codes)

    @property
    def description(self) -> str:
        return f"{len(self.sizes):,} by {self.title}, of up to {self.sizes.max():,} rows"

    def notes_on_split(self, is_labelled: np.ndarray, is_held_out: np.ndarray) -> list[str]:
        codes = self.codes[is_labelled]
        n_shared = np.isin(codes[is_held_out], codes[~is_held_out]).sum()
        note = (
            f"{n_shared:,} of the {is_held_out.sum():,} held-out rows share their {self.title} "
            "with a training row, so the figures may be worse for a new one."
        )
        return [note] if n_shared else []


def read_clusters(
    table: Table, recipe: ColumnEncoder, stated: TableChoices, findings: Findings
) -> Clusters | None:
    """By the stated column, or else by the first table's, or else by a guess."""
    if stated.cluster is False:
        return None
    if isinstance(stated.cluster, str):
        column = table.find(stated.cluster)
        if column in table.all_named([*filter(None, [recipe.label]), *recipe.sensitive]):
            raise ValueError(
                f"{argument('cluster')} names what ties rows together, such as a customer's id. "
                f"It cannot be {column.title}, which is the label or a sensitive column."
            )
        return _by_column(table, column, recipe)
    if recipe.cluster is not None:
        return _as_before(table, recipe, recipe.cluster, findings)
    if not table.has(recipe.label) or not (clusters := _guess(table, recipe, stated)):
        return None
    findings.notes.append(
        f"Rows with the same {clusters.title} are taken to belong together. If they do not, pass "
        f"{argument('cluster', False)}."
    )
    return clusters


def _as_before(
    table: Table, recipe: ColumnEncoder, names: list[str], findings: Findings
) -> Clusters | None:
    clusters = None
    for name in names:
        if table.has(name):
            clusters = _joined(clusters, _by_column(table, table.find(name), recipe))
        elif table.has(recipe.label):  # it is for an audit, whose intervals would be too narrow
            findings.notes.append(
                f"{table.source} has no column {name!r}, so its rows are taken to be separate."
            )
    return clusters


def _guess(table: Table, recipe: ColumnEncoder, stated: TableChoices) -> Clusters | None:
    """By every id of a person or a household that repeats."""
    taken = table.all_named([*recipe.roles(), *stated.categorical, *stated.numeric])
    largest, found = _LARGEST_SHARE * len(table), []
    for column in table.columns:
        is_named_so = column not in taken and _ID_OF_PEOPLE.fullmatch(fold(column.name))
        if is_named_so and _FEWEST_IDS <= len(column.distinct[1]) < len(column):
            found.append(_by_column(table, column, recipe, largest))
    clusters = None
    for each in sorted(found, key=lambda each: -len(each.sizes)):
        joined = _joined(clusters, each)
        # An id that cuts across a finer one, as a clerk's does, would tie nearly all rows together.
        if each.sizes.max() > 1 and joined.sizes.max() <= largest:
            clusters = joined
    return clusters


def _by_column(
    table: Table, column: Column, recipe: ColumnEncoder, largest: float = np.inf
) -> Clusters:
    """An empty cell ties no rows together, and nor does a value in over ``largest`` of them."""
    levels = read_levels(column)
    marks = AMONG_NUMBERS if recipe.missing is None else marks_in(table, recipe.missing)
    is_alone = (np.isin(levels.keys, list(marks)) | (levels.counts > largest))[levels.codes]
    codes = np.where(is_alone, len(levels.keys) + np.arange(len(column)), levels.codes)
    return Clusters(np.unique(codes, return_inverse=True)[1], [column.name])


def _joined(first: Clusters | None, second: Clusters) -> Clusters:
    """The clusters in which rows are together if they are so in either."""
    if first is None:
        return second
    n_first = len(first.sizes)
    n_both, ends = n_first + len(second.sizes), (first.codes, n_first + second.codes)
    overlaps = sparse.coo_array((np.ones(len(first.codes)), ends), (n_both, n_both))
    components = connected_components(overlaps, directed=False)[1]
    return Clusters(components[first.codes], [*first.names, *second.names])
