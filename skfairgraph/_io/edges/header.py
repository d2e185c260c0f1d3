"""Where the edges start in a file, and whether they have a header."""

import re
from collections import Counter
from itertools import chain

from ..sources.start import Rows, Start
from ..sources.text import records
from ..tables.ids import canonical
from ..tables.table import Table, fold
from .names import has_known_name, is_edge_header, paired_names
from .node_ids import NodeIds

_SHAPES_FROM = 200  # ids enough to show the forms that they take
_CELLS_A_ROW = 50  # a matrix has thousands, and its first ones tell as much


def _shape(text: str) -> str:
    """The form of an id, which is the same for "user12" and "user345"."""
    return re.sub(r"\d+", "0", text)


def _is_number(text: str) -> bool:
    return bool(re.fullmatch(r"-?\d[\d.eE+-]*", text))


def could_begin_with_pandas_header(table: Table) -> bool:
    """pandas calls columns 0, 1, …, which looks just like an edge."""
    if any(table.names) or table.has_nulls or table.delimiter not in (",", None):
        return False
    firsts = [str(each.cells[0]) for each in table.columns]
    return firsts == list(map(str, range(len(firsts))))


class StartFinder:
    """Finds the header, if there is one, and the first edge among a file's first rows.

    A first edge with an unknown id must not be skipped as a header, but reported.
    """

    def __init__(self, nodes: NodeIds, stated_names: list[str]) -> None:
        """``stated_names`` are those of the ends. Numbers from 1 among them are no names."""
        self.nodes, self.stated = nodes, {fold(each) for each in stated_names if not each.isdigit()}
        self.has_numbered_header = "0" in stated_names
        some = [] if nodes.ids is None else nodes.ids[:_SHAPES_FROM].to_pylist()
        self.shapes = {_shape(str(each)) for each in some}

    def __call__(self, whole_rows: Rows) -> Start:
        rows = [row[:_CELLS_A_ROW] for row in whole_rows]
        filled = [at for at, row in enumerate(rows) if sum(map(bool, row)) >= 2]
        cells = list({*chain.from_iterable(rows[at] for at in filled)})
        ids = {cell for cell, is_id in zip(cells, self.nodes.has(cells), strict=True) if is_id}
        if self.nodes.ids is None:
            n_alike, header, first = self._among_unknown_nodes(rows, filled)
        else:
            n_alike, header, first = self._among_known_nodes(rows, filled, ids)

        top = filled[0] if filled else None
        if top is not None and (self._is_stated(rows[top]) or self._is_numbered(rows[top], ids)):
            header = top
        names = None if header is None else whole_rows[header]
        n_edges = sum(sum(cell in ids for cell in rows[at]) >= 2 for at in filled)
        has_edges = 2 * n_edges >= len(filled) > 0
        is_named = names is not None and (self._is_stated(names) or is_edge_header(names))
        fit = has_edges * (1 + is_named), n_alike, len(filled)
        return Start(fit, first if header is None else header + 1, names)

    def with_commented_header(
        self, start: Start, rows: Rows, comments: str, delimiter: str
    ) -> Start:
        """NumPy and SNAP write the header as the last comment."""
        names = next(records(comments.strip().rpartition("\n")[2].lstrip("#% \t"), delimiter), [])
        is_as_wide = any(len(row) == len(names) for row in rows[start.first_row :][:1])
        is_header = is_as_wide and (self._is_stated(names) or is_edge_header(names))
        return start._replace(names=names) if is_header else start

    def _is_stated(self, row: list[str]) -> bool:
        return bool(self.stated) and self.stated <= set(map(fold, row))

    def _is_numbered(self, row: list[str], ids: set[str]) -> bool:
        """Whether this is the header that pandas gives to columns without names."""
        names = row[1:] if not row[0] else row
        is_no_edge = self.has_numbered_header or not row[0] or "0" not in ids
        return names == list(map(str, range(len(names)))) and is_no_edge

    def _among_known_nodes(
        self, rows: Rows, filled: list[int], ids: set[str]
    ) -> tuple[int, int | None, int]:
        """How many rows look like edges, the header's position, and the first edge's."""

        def could_be_id(cell: str) -> bool:
            return cell in ids or _is_number(cell) or _shape(canonical(cell)) in self.shapes

        n_ids = [sum(map(could_be_id, row)) for row in rows]
        first = next((at for at, count in enumerate(n_ids) if count >= 2), len(rows))
        above = [at for at in filled if at < first]
        named = [at for at in above if self._is_stated(rows[at]) or is_edge_header(rows[at])]
        headers = named or [at for at in above if not n_ids[at]]
        # Without a header, an earlier row that begins with an id is a broken edge, not a title.
        broken = [at for at in range(first) if any(map(could_be_id, rows[at][:1]))]
        known = [at for at in above if self.nodes.are_text and ids.intersection(rows[at])]
        header = headers[-1 if first < len(rows) else 0] if headers else None
        return sum(count >= 2 for count in n_ids), header, min([*broken, *known, first])

    def _among_unknown_nodes(self, rows: Rows, filled: list[int]) -> tuple[int, int | None, int]:
        """The same without a table of nodes, where a header is a row unlike those below it."""
        if not filled:
            return 0, None, 0
        width, n_alike = Counter(len(rows[at]) for at in filled).most_common(1)[0]
        first, *below = [at for at in filled if len(rows[at]) == width]
        if (
            first != filled[0]
            and has_known_name(rows[filled[0]])
            and len(rows[filled[0]]) == width - 1
        ):
            return n_alike, filled[0], first  # R has no name for the column of its row numbers
        others = {cell for at in below for cell in rows[at]}
        shapes = set(map(_shape, others))
        is_alike = any(_is_number(cell) or cell in others for cell in rows[first][:2] if cell)
        is_alike |= any("0" in _shape(cell) and _shape(cell) in shapes for cell in rows[first][:2])
        are_numbered_below = bool(below) and any(
            all("0" in _shape(rows[at][place]) for at in below)
            and not _is_number(cell)
            and _shape(cell) not in shapes
            for place, cell in enumerate(rows[first])
        )
        is_header = not is_alike and (are_numbered_below or is_edge_header(rows[first]))
        is_header |= has_known_name(rows[first]) and bool(paired_names(rows[first]))
        return (n_alike, first, first) if is_header else (n_alike, None, filled[0])
