"""An edge list, with or without a header."""

import re
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from .files import Rows, Start, read_table
from .ids import canonical, find_rows
from .numbers import read_numbers
from .table import Table, fold

_ENDS = [
    ("source", "target"),
    ("from", "to"),
    ("src", "dst"),
    ("source_id", "target_id"),
    ("from_id", "to_id"),
]
_WEIGHTS = ("weight", "weights", "edge_weight", "w", "strength")
_KNOWN_NAMES = {*_WEIGHTS, *sum(_ENDS, ())}


def read_edges(
    source: Any,
    ids: pa.Array,
    *,
    by_number: bool,
    weight: str | None,
    notes: list[str],
    **options: Any,
) -> Any:
    """The adjacency of an edge table whose ends are ``ids``, or row numbers if ``by_number``."""
    comments = pa.types.is_integer(ids.type) or not pc.any(pc.starts_with(ids, "#")).as_py()
    table = read_table(source, "edges", _StartFinder(ids), comments=comments, **options)
    if not (len(table) or any(table.names)):
        raise ValueError(f"{table.source} is empty. For a graph without edges, leave it out.")
    if not len(table):
        notes.append(f"{table.source} has no edges.")
        return None
    ends, weights = _choose_columns(table, weight)
    problem = "is not an id in the nodes table. Add that node, or remove its edges."
    if by_number:
        problem = f"is not a row number from 0 to {len(ids) - 1}. If the edges use ids, pass id=."
    with ThreadPoolExecutor() as pool:  # Arrow releases the GIL during a lookup
        rows = tuple(pool.map(lambda column: find_rows(table, column, ids, problem), ends))
    if by_number and min(each.min() for each in rows) > 0:
        notes.append("The edges are read as row numbers from 0, and none of them is 0.")
    notes.extend(table.notes)
    values = np.ones(len(table), np.float32) if weights is None else _read_weights(table, weights)
    return sparse.coo_array((values, rows), shape=(len(ids), len(ids)))


class _StartFinder:
    """Finds the first edge. An unknown id there is an error to report, and no header to skip."""

    def __init__(self, ids: pa.Array) -> None:
        self.texts = set() if pa.types.is_integer(ids.type) else set(ids.to_numpy(False))
        self.shapes = {re.sub(r"\d+", "0", str(each)) for each in ids[:200].to_pylist()}

    def _could_be_id(self, cell: str) -> bool:
        cell = canonical(cell)
        is_alike = re.sub(r"\d+", "0", cell) in self.shapes or re.fullmatch(r"-?\d[\d.eE+]*", cell)
        return cell in self.texts or bool(is_alike)

    def __call__(self, rows: Rows) -> Start:
        n_ids = [sum(map(self._could_be_id, row)) for row in rows]
        filled = [at for at, row in enumerate(rows) if sum(map(bool, row)) >= 2]
        fit = sum(count >= 2 for count in n_ids), len(filled)
        first = next((at for at, count in enumerate(n_ids) if count >= 2), len(rows))
        above = [at for at in filled if at < first]
        named = [at for at in above if _KNOWN_NAMES.intersection(map(fold, rows[at]))]
        wordy = [at for at in above if not n_ids[at]]
        if named or wordy:
            header = (named or wordy)[-1 if first < len(rows) else 0]
            return Start(fit, header + 1, rows[header])
        # Without a header, an earlier row that begins with an id is a broken edge, not a title.
        broken = [at for at in range(first) if any(map(self._could_be_id, rows[at][:1]))]
        known = [at for at in above if self.texts.intersection(rows[at])]
        return Start(fit, min([*broken, *known, first]), None)


def _choose_columns(table: Table, weight: str | None) -> tuple[list[int], int | None]:
    has_header = any(name and not name.isdigit() for name in table.names)
    # Under a header, a column without a name is an index that was saved by accident.
    usable = [
        at
        for at, name in enumerate(table.names)
        if not has_header or fold(name) not in ("", "unnamed: 0")
    ]
    weights = next((table.find(name) for name in _WEIGHTS if table.has(name)), None)
    weights = weights if weight is None else table.find(weight)
    usable = [at for at in usable if at != weights]
    if len(usable) < 2:
        raise ValueError(f"{table.source} needs two columns, one for each end of an edge.")
    named = [list(map(table.find, pair)) for pair in _ENDS if all(map(table.has, pair))]
    ends = named[0] if named else usable[:2]
    others = [at for at in usable if at not in ends]
    if others and weights is None and not has_header:
        weights = others.pop(0)
    if others:
        names = [table.names[at] or at + 1 for at in others]
        table.notes.append(f"The edge columns {names} are not used; weight= names a weight column.")
    return ends, weights


def _read_weights(table: Table, column: int) -> np.ndarray:
    weights: Any = read_numbers(table, column, required=True)
    if not (weights >= 0).all():
        table.fail((weights >= 0).argmin(), column, "is not a weight: a number of zero or more.")
    return weights
