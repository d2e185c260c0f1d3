"""Rows that belong together, such as one customer's, and so must not be split apart."""

import re
from typing import NamedTuple

import numpy as np

from ..._utils.arguments import argument
from .empties import marks_in
from .encoder import ColumnEncoder
from .levels import read_levels
from .people import TableChoices
from .table import Column, Table, fold

# The whole name must fit, because a manager_id or a school_id is a fair thing to learn from.
_PERSON_OR_HOUSEHOLD = re.compile(
    r"(cust(omer)?|client|person|user|member|account|patient|subject|participant|respondent"
    r"|applicant|candidate|borrower|student|employee|household|hh|family)"
    r"[ _.-]?(id|no|nr|num|number|key)\.?"
)
_LARGEST_SHARE = 0.1  # of the rows. An id that fills more is a clerk's, or stands for "unknown"


class Clusters(NamedTuple):
    codes: np.ndarray  # of each row, from 0. A row whose cell is empty is a cluster of its own
    column: Column

    @property
    def description(self) -> str:
        sizes = np.bincount(self.codes)
        return f"{len(sizes):,} in {self.column.title}, of up to {sizes.max():,} rows"

    @property
    def note_on_guess(self) -> str:
        return (
            f"The column {self.column.title} repeats, so its rows are taken to belong together, "
            f"and it is no feature. If they do not, pass {argument('cluster', False)}."
        )

    def notes_on_split(self, is_labelled: np.ndarray, is_held_out: np.ndarray) -> list[str]:
        codes = self.codes[is_labelled]
        n_shared = np.isin(codes[is_held_out], codes[~is_held_out]).sum()
        note = (
            f"{n_shared:,} of the {is_held_out.sum():,} held-out rows share their "
            f"{self.column.title} with a training row, so the figures may be worse for a new one."
        )
        return [note] if n_shared else []


def read_clusters(table: Table, recipe: ColumnEncoder, stated: TableChoices) -> Clusters | None:
    """Those of the stated column, or else of the finest id of a person or home that repeats."""
    if isinstance(stated.cluster, str):
        column = table.find(stated.cluster)
        if column in table.all_named([*filter(None, [recipe.label]), *recipe.sensitive]):
            raise ValueError(
                f"{argument('cluster')} names what ties rows together, such as a customer's id. "
                f"It cannot be {column.title}, which is the label or a sensitive column."
            )
        return _clusters_in(table, column, recipe)
    if stated.cluster is False or not table.has(recipe.label):
        return None
    taken, found = table.all_named([*recipe.roles(), *stated.categorical, *stated.numeric]), []
    for column in table.columns:
        is_candidate = column not in taken and _PERSON_OR_HOUSEHOLD.fullmatch(fold(column.name))
        if is_candidate and len(column.distinct[1]) < len(column):  # reading levels is slow
            clusters = _clusters_in(table, column, recipe)
            if 1 < np.bincount(clusters.codes).max() <= _LARGEST_SHARE * len(table):
                found.append(clusters)
    return max(found, key=lambda each: each.codes.max(), default=None)


def _clusters_in(table: Table, column: Column, recipe: ColumnEncoder) -> Clusters:
    levels = read_levels(column)
    is_empty = np.isin(levels.keys, list(marks_in(table, recipe.missing)))[levels.codes]
    codes = np.where(is_empty, len(levels.keys) + np.arange(len(column)), levels.codes)
    return Clusters(np.unique(codes, return_inverse=True)[1], column)
