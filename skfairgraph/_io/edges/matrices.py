"""Adjacency matrices, and those that were saved as a table."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from ..._utils.arguments import argument
from ..sources.load import Matrix
from ..tables.styles import KnownStyles
from ..tables.table import Column, Table, matches
from .edge_list import EdgeList
from .names import is_placeholder
from .node_ids import NodeIds
from .weights import read_weights

_SURE_SIZE = 5  # a smaller square could be a few edges with their weights
_ENTRY, _ZERO = r"[\d.,eE+-]*|(?i:true|false)", r"[0.,eE+]*|(?i:false)"


@dataclass(frozen=True)
class Square:
    """A table that is an adjacency matrix."""

    table: Table
    body: list[Column]
    labels: list[Column]  # the ids of its rows and of its columns; none where they go by position


def as_square(table: Table, nodes: NodeIds, *, is_stated: bool) -> Square | None:
    """The parts of a table that is a matrix, with or without ids above it and beside it."""
    n_rows, width = len(table), len(table.columns)
    if abs(n_rows - width) > 1 or not n_rows:
        return None
    has_names, first = any(table.names), table.columns[0]
    if is_stated and not has_names and width == n_rows + 1:
        return Square(table, table.columns[1:], [first, first])
    begins_with_entry = first.is_filled[0] and matches(first.text[:1], _ENTRY)[0]
    is_bare = not has_names and n_rows == width and begins_with_entry
    if not has_names and not is_bare:
        table = _with_header(table)
    size = len(table)
    if len(table.columns) not in (size, size + 1) or size < 2:
        return None
    body, beside = table.columns[-size:], table.columns[:-size]
    corner = [each.text[:_SURE_SIZE] for each in body[:_SURE_SIZE]]
    if not all(matches(each, _ENTRY).all() for each in corner):
        return None

    names = [each.name for each in body]
    above = Column(table.source, "", 1, pa.array(names), np.full(size, max(table.rows[0] - 1, 0)))
    is_labelled = len(set(names)) == size and nodes.has(names).all()
    has_same_beside = beside and set(beside[0].text.to_pylist()) == set(names)
    if has_same_beside and not _count_up(names):
        return Square(table, body, [beside[0], above])
    has_zero_diagonal = all(matches(each, _ZERO)[at] for at, each in enumerate(corner))
    fits_nodes = nodes.ids is not None and len(nodes.ids) == size > 2
    if not (is_stated or size >= _SURE_SIZE or (has_zero_diagonal and fits_nodes)):
        return None
    if has_same_beside and is_labelled:
        return Square(table, body, [beside[0], above])
    are_placeholders = is_placeholder(names[0]) if nodes.ids is None else not is_labelled
    if is_bare or (_count_up(names) and are_placeholders):
        return Square(table, body, [])
    return Square(table, body, [above, above]) if is_labelled and not beside else None


def _with_header(table: Table) -> Table:
    columns = [replace(each, name=each.text[0].as_py()) for each in table.columns]
    return replace(table, columns=columns).where(np.arange(len(table)) > 0)


def _count_up(names: list[str]) -> bool:
    """Whether these are a library's placeholders for names, such as 0, 1, 2 or V1, V2, V3."""
    stem = re.sub(r"\d+$", "", names[0])
    return any(names == [f"{stem}{first + at}" for at in range(len(names))] for first in (0, 1))


def read_square(
    square: Square, nodes: NodeIds, known_styles: KnownStyles, *, weighted: bool
) -> EdgeList:
    columns, styles = read_weights(
        square.body, square.table, known_styles, empty=0, signed=not weighted
    )
    entries = sparse.coo_array(np.array(columns).T)
    if square.labels:
        rows, places = nodes.find(square.labels)
        edges = _of_entries(rows[entries.row], places[entries.col], entries.data, weighted)
    else:
        edges = read_matrix(Matrix(square.table.source, entries), nodes, weighted=weighted)
    return replace(edges, styles=styles)


def read_matrix(matrix: Matrix, nodes: NodeIds, *, weighted: bool) -> EdgeList:
    """A matrix whose rows are those of the table of nodes."""
    source, entries, ids = matrix.source, matrix.entries, nodes.ids
    height, width = entries.shape
    if height != width or (ids is not None and len(ids) != height):
        for_each = "" if ids is None else f" for each of the {len(ids):,} nodes"
        raise ValueError(
            f"{source} is a matrix of {height:,} by {width:,}, and needs a row and a "
            f"column{for_each}. For a list of edges, pass {argument('layout', 'list')}."
        )
    if ids is None:
        nodes.ids = pa.array(np.arange(height))
    elif not nodes.are_text and _is_shuffled_count(ids.to_numpy()):
        raise ValueError(
            f"The rows of {source} could follow the nodes' table or the nodes' ids, which are "
            "in another order. If they follow the ids, sort the table; if they follow the "
            f"table, leave out {argument('id')}, and drop that column with {argument('drop')}."
        )
    if weighted and (entries.dtype.kind not in "biuf" or not (entries.data >= 0).all()):
        raise ValueError(
            f"{source} has entries that are not weights: numbers of zero or more. Correct "
            f"them, or pass {argument('weight', False)}."
        )
    return _of_entries(entries.row, entries.col, entries.data, weighted)


def _is_shuffled_count(ids: np.ndarray) -> bool:
    """Whether the ids count from 0 or 1, as a matrix's rows do, and are out of order."""
    return ids.min() in (0, 1) and np.ptp(ids) == len(ids) - 1 and bool((np.diff(ids) < 0).any())


def _of_entries(rows: np.ndarray, columns: np.ndarray, values: Any, weighted: bool) -> EdgeList:
    is_link = values != 0
    sources, targets = rows[is_link], columns[is_link]
    n_above, n_below = (sources < targets).sum(), (sources > targets).sum()
    return EdgeList(
        sources,
        targets,
        values[is_link].astype(float) if weighted else None,
        # One triangle alone is a short way to write an undirected graph.
        seems_directed=bool(n_above and n_below and n_above != n_below),
        layout="matrix",
    )
