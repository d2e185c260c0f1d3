"""From whatever holds the edges to a list of them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc

from ..._utils.arguments import argument
from ..sources.load import Loaded, Matrix
from ..sources.networks import Network
from ..sources.text import Text
from ..sources.workbook import Workbook
from ..tables.empties import marks_in
from ..tables.encoder import ColumnEncoder
from ..tables.findings import Findings
from ..tables.ids import as_ids, find_rows, positions, read_ids
from ..tables.styles import KnownStyles
from ..tables.table import Column, Table, as_mask
from . import neighbours
from .columns import choose_ends, choose_weights, describe_unused, reference_to
from .edge_list import EdgeChoices, EdgeList
from .ends import check_no_empty_marks, could_be_a_list, named_ends, usable_columns
from .header import StartFinder, could_begin_with_pandas_header
from .matrices import as_square, read_matrix, read_square
from .names import is_edge_header
from .node_ids import NodeIds
from .weights import read_weights

_KONECT = re.compile(r"% *(?P<kind>sym|asym|bip)\b *(?P<weights>\w*)")  # its first line
_SAYS_DIRECTED = re.compile(r"% *asym|# Directed graph")  # as KONECT and SNAP do


@dataclass
class EdgeReader:
    """Finds the layout of the edges and reads them, and adds any problems to ``findings``."""

    nodes: NodeIds
    stated: EdgeChoices
    recipe: ColumnEncoder
    findings: Findings

    def read(self, loaded: Loaded) -> EdgeList:
        if isinstance(loaded, Matrix):
            return read_matrix(loaded, self.nodes, weighted=self._may_be_weighted)
        if isinstance(loaded, Network):
            return self.read_network(loaded)
        if isinstance(loaded, Table):
            return self._from_table(loaded)
        ends = self.stated if self.stated.source else self.recipe
        finder = StartFinder(self.nodes, [str(each) for each in (ends.source, ends.target) if each])
        has_comments = not self.nodes.some_begins_with("#", "%")
        if isinstance(loaded, Workbook):
            return self._from_table(loaded.table(finder, comments=has_comments))
        text = loaded.without_comments() if has_comments else loaded
        if has_comments and "#" in loaded.text and text.top(finder)[1].names:
            text = loaded.without_comments(only_spaced=True)  # below a header, #1001 is a cell
        return self._from_text(text, finder)

    @property
    def _may_be_weighted(self) -> bool:
        return self.stated.expected_weight(self.recipe) is not False

    @property
    def _styles(self) -> KnownStyles:
        mark = self.stated.decimal
        return {"decimal": {"": mark}} if mark else self.recipe.edge_styles

    def _from_text(self, text: Text, finder: StartFinder) -> EdgeList:
        if neighbours.has_attributes(text):
            return self._from_list(neighbours.read_with_attributes(text))
        if neighbours.is_by_networkx(text) and "{" in text.text:
            return self.read_network(neighbours.read_multiline(text))
        if konect := _KONECT.match(text.comments):
            edges = self._from_konect(text, finder, konect["kind"], konect["weights"])
        else:
            edges = self._from_rows(text, finder)
        edges.seems_directed |= bool(_SAYS_DIRECTED.search(text.comments))
        return edges

    def _from_konect(self, text: Text, finder: StartFinder, kind: str, weights: str) -> EdgeList:
        if kind == "bip" or weights == "dynamic":
            what = "two kinds of node" if kind == "bip" else "edges that come and go"
            raise ValueError(f"{text.source} says that it has {what}, which a Graph cannot hold.")
        self.nodes.first_number = int(self.nodes.by_number)  # KONECT counts from 1
        table = replace(text, delimiters=" ").table(finder)  # it mixes spaces and tabs
        return self._from_list(table, declared=weights.startswith(("pos", "multipos")))

    def _from_rows(self, text: Text, finder: StartFinder) -> EdgeList:
        """Delimited text, whose rows are edges, or nodes with their neighbours."""
        layout = self.stated.stated_layout
        if layout is None and neighbours.is_by_networkx(text):
            delimiter = next((each for each in ",\t;|" if each in text.text), " ")
            return self._from_neighbours(text.source, text.numbered_records(delimiter))
        delimiter, start, rows = text.top(finder)
        if start.names is None and text.comments and layout != "neighbours":
            start = finder.with_commented_header(start, rows, text.comments, delimiter)
        has_header = start.names is not None
        if layout is None and not is_edge_header(start.names or []):
            layout = self.recipe.layout
        if layout is None and not (has_header or self.recipe.is_before_format_4):
            layout = "neighbours" if neighbours.looks_like_neighbours(rows, self.nodes) else None
        if layout == "neighbours":
            n_above = start.first_row if has_header else 0
            numbered = text.numbered_records(delimiter)
            return self._from_neighbours(text.source, (row for row in numbered if row[0] > n_above))

        table = text.table_below(delimiter, start, rows)
        if not has_header:
            how = argument("layout", "neighbours")
            hint = f"If each row is a node and its neighbours, pass {how}."
            table.lost_rows = [ValueError(f"{each} {hint}") for each in table.lost_rows]
        return self._from_table(table)

    def _from_neighbours(self, source: str, rows: Iterable[tuple[int, Sequence[str]]]) -> EdgeList:
        heads, others, counts = neighbours.read_neighbours(source, rows)
        sources, targets = self.nodes.find([heads, others])
        return EdgeList(np.repeat(sources, counts), targets, layout="neighbours")

    def _from_table(self, table: Table) -> EdgeList:
        if not (len(table) or any(table.names) or table.lost_rows):
            raise ValueError(f"{table.source} is empty. For a graph without edges, leave it out.")
        layout = self.stated.stated_layout
        if layout is None and not named_ends(table):
            follows_a_list = self.recipe.source is not None and could_be_a_list(table)
            layout = self.recipe.layout or ("list" if follows_a_list else None)
        if layout == "neighbours":
            cells = zip(*(each.text.to_pylist() for each in usable_columns(table)), strict=True)
            return self._from_neighbours(table.source, zip(table.rows, cells, strict=True))
        is_stated = layout == "matrix"
        may_be_square = layout != "list" and not table.lost_rows
        if may_be_square and (square := as_square(table, self.nodes, is_stated=is_stated)):
            return read_square(square, self.nodes, self._styles, weighted=self._may_be_weighted)
        if is_stated and not table.lost_rows:
            raise ValueError(
                f"{table.source} has {len(table):,} rows and {len(table.columns):,} columns. A "
                "matrix is square and holds numbers, with or without ids above it and beside it."
            )
        return self._from_list(table)

    def _from_list(self, table: Table, *, declared: bool = False) -> EdgeList:
        """``declared`` says that the file itself calls its third column a weight."""
        self.findings.problems += table.lost_rows
        edges = EdgeList(np.zeros(0, int), np.zeros(0, int))
        if not len(table):
            self.findings.notes.append(f"{table.source} has no edges.")
            return edges
        stated, recipe = self.stated, self.recipe
        ends, weights = choose_ends(table, stated, recipe, self.nodes), None
        edges.end_columns = list(map(reference_to, ends))
        edges.has_usual_ends = ends == usable_columns(table)[:2]
        if self.nodes.ids is None and not table.has_nulls:
            check_no_empty_marks(ends, marks_in(table, recipe.missing))
        with self.findings.collecting():
            if weights := choose_weights(table, ends, stated, recipe, declared=declared):
                edges.weight_column = reference_to(weights)
                ask_if_grouped = not recipe.is_before_format_4
                (edges.weights,), edges.styles = read_weights(
                    [weights], table, self._styles, ask_if_grouped=ask_if_grouped
                )
        edges.sources, edges.targets = self.nodes.find(ends)
        self.findings.notes += describe_unused(table, [*ends, weights], stated, recipe)
        from_zero = self.nodes.by_number and not self.nodes.first_number
        if from_zero and min(edges.sources.min(), edges.targets.min()) > 0:
            note = "The edges are read as row numbers from 0, and none of them is 0."
            self.findings.notes.append(note)
        if could_begin_with_pandas_header(table):
            self.findings.notes.append(
                f"The first row of {table.source} is read as an edge from 0 to 1. If pandas wrote "
                f"it as a header, pass {argument('source', '0')} and {argument('target', '1')}."
            )
        if table.has("type") and table.find("type") not in ends:
            return self._by_type(edges, table.find("type"))
        return edges

    def _by_type(self, edges: EdgeList, types: Column) -> EdgeList:
        """Gephi says of each edge whether it is directed."""
        kinds = pc.utf8_lower(types.text)
        edges.seems_directed = pc.any(pc.equal(kinds, "directed")).as_py()
        is_mutual = as_mask(pc.equal(kinds, "undirected"))
        return edges.mirrored(is_mutual) if self.recipe.directed else edges

    def read_network(self, network: Network, ids: Column | None = None) -> EdgeList:
        """``ids`` is the column of the network's nodes that has the ids of the table."""
        keys, table = read_ids(network.keys), network.edges
        ids = ids or self._matching_ids(network)
        if self.nodes.ids is None:
            self.nodes.ids = read_ids(ids)
        ends = []
        for end, name in zip(table.columns, ("source", "target"), strict=False):
            rows = find_rows(end, keys, "is not one of its nodes.")
            ends.append(replace(end, name=name, cells=ids.cells.take(rows), typed=None))
        edges = self._from_list(replace(table, columns=[*ends, *table.columns[2:]]))
        if self.recipe.directed and network.directed is False:
            edges = edges.mirrored()
        return replace(edges, directed=network.directed)

    def _matching_ids(self, network: Network) -> Column:
        """A graph file may have the table's ids in an attribute, beside keys of its own."""
        nodes, known = network.nodes, self.nodes.ids
        first = nodes.columns[0]
        if known is None:
            return first
        names = [each for each in (self.recipe.id, "label", "name") if each]
        attributes = [each for name in names for each in nodes.named(name) if each is not first]
        # The first column with half of its values known is taken, and not the best match. Else one
        # unknown id could make the file's own keys 0, 1, 2, … look like the real ids.
        are_alike = as_ids(first).type == known.type
        candidates = [*attributes, first] if are_alike else [*attributes, first, network.keys]
        for column in candidates:
            is_key = column.is_filled.all() and len(column.distinct[1]) == len(column)
            if is_key and 2 * (positions(as_ids(column), known) >= 0).sum() >= len(column):
                return column
        return first
