"""The steps of ``read_graph``: open the sources, read nodes and edges, and put them together."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.utils import Bunch

from .._graph import Graph
from .._graph.adjacency import read_adjacency
from .._graph.data import GraphData
from .._graph.joining import joined_groups, stacked, with_old_edges
from .._graph.similarity import similarity_graph
from .._utils.arguments import argument
from .edges.edge_list import EdgeChoices, EdgeList
from .edges.ends import named_ends
from .edges.node_ids import NodeIds
from .edges.positions import positions_in_network
from .edges.read import EdgeReader
from .sources.load import Loaded, Matrix, OpenOptions, load
from .sources.networks import Network
from .summary import summarise
from .tables.assemble import assemble
from .tables.clusters import Clusters, read_clusters
from .tables.drift import describe_drift, drifted_columns
from .tables.encoder import ColumnEncoder
from .tables.findings import Findings
from .tables.ids import append_ids, check_row_numbers, read_ids
from .tables.nodes import check_columns, has_no_header, read_nodes
from .tables.people import People, PeopleReader, TableChoices
from .tables.roles import take_cuts_from_names
from .tables.split import Split, column_and_value, read_split
from .tables.table import Table


@dataclass
class Reading:
    """One call of ``read_graph``. Unless the data ``is_new``, it fills in the recipe."""

    recipe: ColumnEncoder
    is_new: bool
    table_choices: TableChoices
    edge_choices: EdgeChoices
    directed: bool | None  # as stated
    context: GraphData | None = None  # the nodes that come before the table's
    findings: Findings = field(default_factory=Findings)

    def run(
        self, nodes: Any, edges: Any, node_options: OpenOptions, edge_options: OpenOptions
    ) -> Bunch:
        rows = None if nodes is None else load(nodes, "nodes", node_options)
        links = None if edges is None else load(edges, "edges", edge_options)
        table, network, links = self._find_table(rows, links)
        people, ids, edge_list, split, clusters = People(), None, None, None, None
        if table is not None:
            with self.findings.collecting():
                clusters = read_clusters(table, self.recipe, self.table_choices, self.findings)
            people = self._read_people(table, clusters)
            with self.findings.collecting():
                split = self._read_split(table, people, clusters)
        with self.findings.collecting():
            ids = self._read_ids(table, has_edges=links is not None)
        if links is not None and ids is not None:
            with self.findings.collecting():
                edge_list = self._read_edges(links, network, ids)
        self.findings.raise_problems()
        assert ids is not None
        if edge_list is not None and not self.is_new:
            self._remember(edge_list, ids)

        graph, labels = self._make_graph(people, ids, edge_list), people.labels
        if self.context is not None:
            graph.data.origin.parent = self.context.origin
            graph = graph[self.context.n_nodes :]
        result = Bunch(graph=graph, rows=graph, target=None, encoder=self.recipe)
        result.clusters = clusters and clusters.codes
        if labels is not None and labels.known.any():
            result.graph = graph if labels.known.all() else graph[labels.known]
            result.target = labels[labels.known].values()
            result.clusters = clusters and clusters.codes[labels.known]
        result.empty_cells = sum(map(np.isnan, people.values), np.zeros(len(graph), int))
        result.summary = summarise(graph, table, people, edge_list, split, clusters, self.recipe)
        result.is_held_out = split and split.is_held_out
        sizes = clusters.sizes if clusters else np.ones(1)
        result.drifted = drifted_columns(self.recipe, people.values, sizes) if self.is_new else {}
        if table is not None and result.drifted:
            self.findings.notes.append(describe_drift(table.source, result.drifted))
        result.notes = self.findings.distinct_notes()
        return result

    def _find_table(
        self, rows: Loaded | None, links: Loaded | None
    ) -> tuple[Table | None, Network | None, Loaded | None]:
        """The table of nodes, the graph file that it is part of, and what holds the edges."""
        recipe = self.recipe
        # A matrix or a graph file that comes alone may be passed as either argument.
        if links is None and isinstance(rows, Matrix):
            rows, links = None, rows
        elif rows is None and isinstance(links, Network):
            rows, links = links, None
        wanted = [*recipe.roles(), *recipe.column_names()]
        if rows is None:
            if self.context is not None:
                raise ValueError(f"{argument('context')} needs a table of the new nodes. Pass one.")
            if recipe.columns or (wanted and not self.is_new):
                raise ValueError(f"The column {wanted[-1]!r} needs a table of nodes. Pass one.")
            return None, None, links

        table, network = read_nodes(rows, wanted, self.findings)
        if network is not None and not self.is_new:
            recipe.id = recipe.id or table.columns[0].name
        if network is not None and links is not None:
            self.findings.notes.append(f"The edges in {network.edges.source} are not used.")
        if not wanted and network is None and links is None:
            _refuse_edges_as_nodes(table)
        if links is None and not recipe.similarity:
            links = network
        return table, network, links

    def _read_people(self, table: Table, clusters: Clusters | None) -> People:
        recipe, stated = self.recipe, self.table_choices
        # A model must not learn from what sets the held-out rows apart.
        apart = [] if stated.split is None else [column_and_value(table, stated.split)[0]]
        if not self.is_new and (clusters or stated.cluster is False):
            recipe.cluster = clusters.names if clusters else []
            apart += recipe.cluster
        stated = self.table_choices = replace(stated, drop=[*stated.drop, *apart])
        reader = PeopleReader(table, recipe, stated, self.findings)
        if self.is_new:
            needed = [*filter(None, [recipe.id]), *recipe.column_names()]
            check_columns(table, needed, self.findings)
            return reader.read()
        take_cuts_from_names(recipe, table)
        check_columns(table, [*recipe.roles(), *stated.names()], self.findings)
        return reader.fit()

    def _read_split(self, table: Table, people: People, clusters: Clusters | None) -> Split | None:
        stated, labels = self.table_choices, people.labels
        if stated.split is None or labels is None:
            return None
        split = read_split(table, stated.split, labels.known, self.recipe, stated.styles)
        self.findings.notes += split.notes
        if clusters is not None:
            self.findings.notes += clusters.notes_on_split(labels.known, split.is_held_out)
        return split

    def _read_ids(self, table: Table | None, *, has_edges: bool) -> NodeIds | None:
        """None where the edges cannot be checked, because of a problem that is named already."""
        name = self.recipe.id
        if table is None:
            return NodeIds(None)
        if name is None:
            if has_edges and not self.is_new:
                check_row_numbers(table, [*self.recipe.roles(), *self.table_choices.names()])
            n_rows = len(table) + (0 if self.context is None else self.context.n_nodes)
            numbers, first = pa.array(np.arange(n_rows)), self.recipe.first_row_number
            ids = NodeIds(numbers, by_number=True, first_number=first)
        elif table.has(name):
            known = None if self.context is None else self.context.node_ids
            column = table.find(name)
            named = read_ids(column) if known is None else append_ids(known, column)
            ids = NodeIds(named, is_batch=self.is_new and known is None)
        else:
            return None
        return None if table.lost_rows else ids

    def _read_edges(self, links: Loaded, network: Network | None, ids: NodeIds) -> EdgeList:
        reader = EdgeReader(ids, self.edge_choices, self.recipe, self.findings)
        if network is not None and links is network and self.recipe.id:
            return reader.read_network(network, network.nodes.find(self.recipe.id))
        return reader.read(links)

    def _remember(self, edges: EdgeList, nodes: NodeIds) -> None:
        """Write into the recipe how the first edges were read."""
        recipe, stated = self.recipe, self.edge_choices
        if self.directed is None:
            recipe.directed = bool(edges.directed)
            if edges.seems_directed and edges.directed is None:
                self.findings.notes.append(
                    "The edges seem to have a direction, and are read as running both ways. "
                    f"To keep it, pass {argument('directed', True)}."
                )
        if edges.end_columns:
            recipe.source, recipe.target = edges.end_columns
        recipe.has_usual_ends, recipe.first_row_number = edges.has_usual_ends, nodes.first_number
        if stated.weight is not None:
            recipe.weight = edges.weight_column or stated.weight
        elif nodes.ids is not None and len(edges.sources):
            recipe.weight = edges.is_weighted(len(nodes.ids), recipe.repeats)
        recipe.layout = stated.stated_layout
        recipe.edge_styles = edges.styles

    def _make_graph(self, people: People, nodes: NodeIds, edges: EdgeList | None) -> Graph:
        recipe = self.recipe
        if nodes.ids is None or not len(nodes.ids):
            raise ValueError("There are no edges and no table of nodes, and so no graph.")
        ids = nodes.ids.to_numpy(zero_copy_only=False)
        X = assemble(recipe, people.values, is_new=self.is_new) if recipe.columns else None
        A = None if edges is None else edges.matrix(len(ids), recipe.repeats)
        groups, context = people.groups, self.context
        if context is not None:
            groups = joined_groups(context, groups, len(ids) - context.n_nodes)
            X = None if X is None else stacked(context.X, X)
            if A is not None or recipe.similarity is None:
                A = with_old_edges(context, read_adjacency(A, len(ids), None, recipe.directed))
        if A is None and X is not None and recipe.similarity is not None and len(ids) > 1:
            recipe.scales = recipe.scales or [float(each) or 1.0 for each in X.std(axis=0)]
            A = similarity_graph(X / recipe.scales, recipe.similarity)
        linked = Graph(np.ones((len(ids), 1)), A, directed=recipe.directed)
        if X is None:
            X = self._without_columns(linked, ids)
        recipe.is_sparse = not isinstance(X, np.ndarray)
        names = np.array(recipe.feature_names(), dtype=object)
        # Not through Graph(), which would copy X, and refuse new data that has only one group.
        return linked.derive(lambda data: GraphData.new(X, data.links, groups, names, ids))

    def _without_columns(self, linked: Graph, ids: np.ndarray) -> np.ndarray:
        """X for a table without features: from the links if there is a label, and else ones."""
        recipe = self.recipe
        if not self.is_new:
            recipe.has_positions = recipe.label is not None
        if not recipe.has_positions:
            return linked.X
        if not linked.data.A.nnz:
            raise ValueError(
                "The table has no column to learn from, beside the label and the groups, and "
                f"there are no links either. Add columns, or pass {argument('edges')}."
            )
        self.findings.notes.append(
            "The table has no column to learn from, so each row is described by its place in the "
            "network. That holds for this network and its ids, also as it grows, and for no other."
        )
        return positions_in_network(linked.data.A, ids)


def _refuse_edges_as_nodes(table: Table) -> None:
    if named_ends(table) or has_no_header(table):
        raise ValueError(
            f"{table.source} looks like a list of edges. If it is, pass it as {argument('edges')}. "
            f"If it is a table of nodes, it needs a header; name its {argument('label')} too."
        )
