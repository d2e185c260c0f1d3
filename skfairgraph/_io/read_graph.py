"""From a table of people and a table of links to a Graph."""

import re
import warnings
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.utils import Bunch

from .._graph import Graph
from .._graph.categories import Categories
from .._graph.similarity import similarity_graph
from .._utils.params import BOOLEAN, NONE, check_values, instance, one_of, real
from ..exceptions import TableWarning
from .tables.edges import read_edges
from .tables.encoder import ColumnEncoder, assemble, fit_columns, read_columns
from .tables.ids import read_ids
from .tables.leaks import leak_strength
from .tables.nodes import read_nodes
from .tables.roles import read_group_columns, read_groups_as_text, read_label_column
from .tables.table import Table, fold

Names = str | Sequence[str]

_RULES = {
    "include_sensitive": BOOLEAN,
    "directed": BOOLEAN,
    "similarity": real(0, 1, ends="()") | NONE,
    "decimal": one_of(".", ",", None),
    "encoder": instance(ColumnEncoder, "the encoder of an earlier result") | NONE,
}


def read_graph(
    nodes: Any,
    edges: Any = None,
    *,
    label: str | None = None,
    sensitive: Names = (),
    id: str | None = None,
    drop: Names = (),
    categorical: Names = (),
    include_sensitive: bool = False,
    unlabelled: Any = None,
    weight: str | None = None,
    directed: bool = False,
    similarity: float | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    encoder: ColumnEncoder | None = None,
) -> Bunch:
    """Read a table of nodes and a table of edges.

    Delimiters, decimal commas, titles above the header, empty rows, stray spaces and differences of
    case are understood. What is truly ambiguous is an error that names the file, row and column.

    Parameters
    ----------
    nodes : path or data frame
        A row for each node, with a header: delimited text, Excel (.xlsx) or Parquet.
    edges : path or data frame, default=None
        The two ends of each edge, and perhaps its weight, with or without a header and ``#``
        comments. The ends are the columns ``source`` and ``target``, or else the first two.
    label : str
        The column to predict. Rows where it is empty stay in the graph, unlabelled.
    sensitive : str or list of str
        The column of the groups. Several mean their intersections.
    id : str, default=None
        The column that the edges refer to. Without it they are row numbers, from 0.
    drop : str or list of str, default=()
        Columns to leave out.
    categorical : str or list of str, default=()
        Columns to read as levels although they hold numbers, such as postcodes. A sensitive
        column of over 20 numbers must be among them, or it is taken for a measurement.
    include_sensitive : bool, default=False
        Keep the sensitive columns in X too.
    unlabelled : value or list, default=None
        Labels that mean unlabelled, such as -1. An empty list says that -1 is a class.
    weight : str, default=None
        The edges' weight column. By default it is ``weight``, or the third of a headless list.
    directed : bool, default=False
        Whether an edge runs only from its first end to its second.
    similarity : float, default=None
        In place of ``edges``, link similar rows: :func:`similarity_graph` with this threshold, on
        standardised columns.
    decimal : {".", ","}, default=None
        The decimal mark, for files that leave it in doubt.
    encoding : str, default=None
        For text that is not UTF-8, UTF-16 or Windows-1252.
    encoder : ColumnEncoder, default=None
        That of an earlier result, to read new data in the same way. It stands in for the arguments
        from ``label`` to ``similarity``, and the label and sensitive columns may then be absent.

    Returns
    -------
    Bunch
        ``graph`` is a view of the labelled nodes and ``target`` their labels; ``graph.whole`` has
        every row. New data without labels gives the whole graph, and None. ``encoder`` is the
        recipe for X, and ``notes`` repeats the warnings, such as of a column that gives the label
        away.

    Examples
    --------
    >>> import pandas as pd
    >>> from skfairgraph.datasets import read_graph
    >>> people = pd.DataFrame(
    ...     {"id": [30, 10, 20], "job": ["Cook", "cook ", "vet"], "sex": list("fmf"),
    ...      "hired": ["yes", "no", None]}
    ... )
    >>> links = pd.DataFrame({"source": [10, 20], "target": [20, 30]})
    >>> data = read_graph(people, links, label="hired", sensitive="sex", id="id")
    >>> data.graph, data.graph.feature_names.tolist()
    (Graph(2 of 3 nodes, 2 features, 2 edges, 2 groups), ['job=cook', 'job=vet'])
    """
    check_values("read_graph", _RULES, locals())
    is_new = encoder is not None
    if encoder is not None:
        recipe = replace(deepcopy(encoder), weight=weight or encoder.weight)
    elif label is None or not sensitive:
        raise ValueError(
            "read_graph needs label= and sensitive=, or the encoder= of an earlier read."
        )
    else:
        marks = None if unlabelled is None else [str(each) for each in np.ravel(unlabelled)]
        recipe = ColumnEncoder(label, _listed(sensitive), id, marks, directed, similarity, weight)
        read_groups_as_text(recipe, _listed(categorical))
    if edges is not None and similarity is not None:
        raise ValueError("Pass edges or similarity=, and not both.")

    options: dict[str, Any] = {"decimal": decimal, "encoding": encoding}
    roles = [recipe.label, *recipe.sensitive, *filter(None, [recipe.id])]
    table = read_nodes(nodes, roles + [each["name"] for each in recipe.columns], **options)
    ids = (
        pa.array(np.arange(len(table)))
        if recipe.id is None
        else read_ids(table, table.find(recipe.id))
    )
    labels = read_label_column(table, recipe) if table.has(recipe.label) or not is_new else None
    groups = (
        read_group_columns(table, recipe, is_new=is_new)
        if not is_new or all(map(table.has, recipe.sensitive))
        else None
    )
    if is_new:
        values = read_columns(recipe, table)
    else:
        assert labels is not None
        assert groups is not None
        _check_enough(table, recipe, labels, groups)
        left_out = [
            *_listed(drop),
            *(name for name in roles if not (include_sensitive and name in recipe.sensitive)),
        ]
        positions = _feature_positions(table, left_out, needs_id=edges is not None and id is None)
        values = fit_columns(recipe, table, positions, list(map(table.find, _listed(categorical))))
        _note_leaks(table, recipe, values, labels)
    X = assemble(recipe, values)

    A = None
    if edges is not None:
        A = read_edges(
            edges,
            ids,
            by_number=recipe.id is None,
            weight=recipe.weight,
            notes=table.notes,
            **options,
        )
    elif recipe.similarity is not None and len(X) > 1:
        recipe.scales = recipe.scales or [float(each) or 1.0 for each in X.std(axis=0)]
        A = similarity_graph(X / recipe.scales, recipe.similarity)
    node_ids = ids.to_numpy(zero_copy_only=False)
    frame = pd.DataFrame(
        X, pd.Index(node_ids, dtype=node_ids.dtype), recipe.feature_names(), copy=False
    )
    # New data may well hold one group alone, which Graph would refuse.
    graph = Graph(frame, A, directed=recipe.directed).derive(
        lambda data: replace(data, groups=groups)
    )

    for note in table.notes:
        warnings.warn(note, TableWarning, stacklevel=2)
    if labels is None or not labels.known.any():
        return Bunch(graph=graph, target=None, encoder=recipe, notes=table.notes)
    view = graph if labels.known.all() else graph[labels.known]
    return Bunch(
        graph=view, target=labels[labels.known].values(), encoder=recipe, notes=table.notes
    )


def _listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _check_enough(
    table: Table, recipe: ColumnEncoder, labels: Categories, groups: Categories
) -> None:
    if table.find(recipe.label) in map(table.find, recipe.sensitive):
        raise ValueError(f"{recipe.label!r} cannot be both the label and a sensitive column.")
    for names, found, kind in [
        (recipe.label, labels, "classes"),
        (recipe.sensitive, groups, "groups"),
    ]:
        if len(found.names) < 2:
            raise ValueError(
                f"{table.source}: {names!r} needs two {kind}, not {found.names.tolist()}."
            )


def _feature_positions(table: Table, left_out: list[str], *, needs_id: bool) -> list[int]:
    positions, others = [], set(map(table.find, left_out))
    for position, name in enumerate(table.names):
        if position in others:
            continue
        if fold(name) in ("", "unnamed: 0"):
            table.notes.append(f"Column {position + 1} has no name, and is left out.")
        elif re.search(r"(^|[ _])id$", fold(name)) and len(table.text(position).unique()) == len(
            table
        ):
            if needs_id and table.text(position).to_pylist() != list(map(str, range(len(table)))):
                raise ValueError(
                    f"{table.source}: the column {name!r} looks like ids, and the edges would be "
                    f"read as row numbers. Pass id={name!r} if they use it, and else drop={name!r}."
                )
            table.notes.append(f"The column {name!r} looks like ids, and is left out.")
        else:
            positions.append(position)
    return positions


def _note_leaks(
    table: Table, recipe: ColumnEncoder, values: list[np.ndarray], labels: Categories
) -> None:
    known = np.flatnonzero(labels.known)
    for column, each in zip(recipe.columns, values, strict=True):
        if strength := leak_strength(each, known, labels.codes, "levels" in column):
            table.notes.append(
                f"The column {column['name']!r} gives the label away: alone it tells the classes "
                f"apart {strength:.1%} of the time. If it is not known before the decision, "
                f"leave it out with drop={column['name']!r}."
            )
