"""A few lines on what was read, by which a user can see that it is what was meant."""

from typing import Any

import numpy as np

from .._graph import Graph
from .._graph.categories import Categories
from .._utils.text import amount, listed, quoted
from .edges.edge_list import EdgeList
from .tables.clusters import Clusters
from .tables.encoder import ColumnEncoder
from .tables.people import People
from .tables.split import Split
from .tables.table import Table

_LAYOUTS = {"neighbours": "from lists of neighbours", "matrix": "from a matrix"}


def summarise(
    graph: Graph,
    table: Table | None,
    people: People,
    edges: EdgeList | None,
    split: Split | None,
    clusters: Clusters | None,
    recipe: ColumnEncoder,
) -> list[str]:
    columns = recipe.columns
    numbers = [each for each in columns if "levels" not in each]
    n_known = graph.data.n_nodes - len(graph)
    lines = {
        "Rows": f"{len(graph):,}{_encoding(table)}",
        "Known already": f"{n_known:,}" if n_known else "",
        "Links": _links(graph, edges, recipe),
        "Numbers": listed([_column(each) for each in numbers if not each.get("is_date")]),
        "Dates": listed([_column(each) for each in numbers if each.get("is_date")]),
        "Levels": listed([_column(each) for each in columns if "levels" in each]),
        "Features": "each row's place in the network" if recipe.has_positions else "",
        "Left out": "" if table is None else _left_out(table, recipe),
        "Labels": _labels(people.labels, recipe),
        "Groups": _counts(recipe.sensitive, people.groups, "unknown"),
        "Clusters": clusters and clusters.description,
        "Held out": split and f"{split.is_held_out.sum():,} labelled rows, {split.description}",
    }
    return [f"{heading}: {text}" for heading, text in lines.items() if text]


def _encoding(table: Table | None) -> str:
    if table is None or table.encoding.lower().startswith("utf"):
        return ""
    return f", read as {table.encoding}"


def _links(graph: Graph, edges: EdgeList | None, recipe: ColumnEncoder) -> str:
    n_links = graph.data.links.n_edges
    parts = [f"{n_links:,} {'directed' if graph.directed else 'undirected'}"]
    if edges is None:
        return f"{parts[0]}, between similar rows" if recipe.similarity else "none"
    if edges.end_columns:
        source, target = map(_edge_column, edges.end_columns)
        parts.append(f"from {source} to {target}")
    if edges.layout in _LAYOUTS:
        parts.append(_LAYOUTS[edges.layout])
    if edges.weight_column:
        parts.append(f"weighted by {_edge_column(edges.weight_column)}")
    return ", ".join(parts)


def _edge_column(reference: str | int) -> str:
    return quoted(reference) if isinstance(reference, str) else f"column {reference}"


def _column(described: dict[str, Any]) -> str:
    details = []
    if "levels" in described:
        other = " and other" if described["other"] else ""
        details.append(f"{len(described['levels']):,}{other}")
    if described["empty"]:
        details.append(f"{round(100 * described['empty'], 1):g} % empty")
    name = quoted(described["name"])
    return f"{name} ({', '.join(details)})" if details else name


def _left_out(table: Table, recipe: ColumnEncoder) -> str:
    used = table.all_named([*recipe.roles(), *recipe.column_names()])
    return listed([each.title for each in table.columns if each not in used and each.name])


def _labels(labels: Categories | None, recipe: ColumnEncoder) -> str:
    if labels is None or recipe.task != "regression" or not labels.known.any():
        return _counts([recipe.label or ""], labels, "unlabelled")
    numbers, n_unknown = labels[labels.known].values(), (~labels.known).sum()
    low, middle, high = map(amount, np.quantile(numbers, [0, 0.5, 1]))
    rest = f"; {n_unknown:,} unlabelled" if n_unknown else ""
    return f"numbers from {low} to {high} (median {middle}) in {quoted(recipe.label or '')}{rest}"


def _counts(names: list[str], found: Categories | None, unknown: str) -> str:
    if found is None:
        return ""
    counts = [f"{name} ({size:,})" for name, size in zip(found.names, found.sizes, strict=True)]
    n_unknown = (~found.known).sum()
    rest = f"; {n_unknown:,} {unknown}" if n_unknown else ""
    return f"{listed(counts)} in {' and '.join(map(quoted, names))}{rest}"
