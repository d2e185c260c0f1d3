"""From a table of people and their links to a Graph."""

import warnings
from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from .._graph import Graph
from .._utils.arguments import argument
from .._utils.params import BOOLEAN, NONE, Rule, check_values, instance, integer, one_of, real
from ..exceptions import TableWarning
from .edges.edge_list import LAYOUTS, EdgeChoices
from .reading import Reading
from .sources.load import USUAL_ENCODING, OpenOptions
from .tables.encoder import ColumnEncoder
from .tables.people import TableChoices
from .tables.roles import read_groups_as_text

Names = str | Sequence[str]

_NAME = instance(str, "a name") | NONE
_EDGE_COLUMN = _NAME | integer(1)
_FALSE = Rule("False", lambda value: value is False)
_RULES = {
    "label": _NAME,
    "task": one_of("classification", "regression", None),
    "id": _NAME,
    "include_sensitive": BOOLEAN,
    "min_count": integer(1) | NONE,
    "source": _EDGE_COLUMN,
    "target": _EDGE_COLUMN,
    "weight": _EDGE_COLUMN | _FALSE,
    "repeats": one_of("sum", "max"),
    "layout": one_of(*LAYOUTS, None),
    "directed": BOOLEAN | NONE,
    "similarity": real(0, 1, ends="()") | NONE,
    "decimal": one_of(".", ",", None),
    "date_order": one_of("dmy", "mdy", "ymd", None),
    "encoding": _NAME,
    "sheet": _NAME,
    "edge_sheet": _NAME,
    "encoder": instance(ColumnEncoder, "the encoder of an earlier result") | NONE,
    "allow_empty": BOOLEAN,
    "split": _NAME,
    "cluster": _NAME | _FALSE,
    "context": instance(Graph, "the graph of an earlier result") | NONE,
}


def read_graph(
    nodes: Any = None,
    edges: Any = None,
    *,
    label: str | None = None,
    task: str | None = None,
    sensitive: Names | Mapping[str, Any] | None = (),
    id: str | None = None,
    drop: Names = (),
    categorical: Names = (),
    numeric: Names = (),
    include_sensitive: bool = False,
    unlabelled: Any = None,
    min_count: int | None = None,
    repeats: str = "sum",
    directed: bool | None = None,
    similarity: float | None = None,
    split: str | None = None,
    cluster: str | bool | None = None,
    source: str | int | None = None,
    target: str | int | None = None,
    weight: str | int | None = None,
    layout: str | None = None,
    missing: Any = None,
    decimal: str | None = None,
    date_order: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    edge_sheet: str | None = None,
    encoder: ColumnEncoder | None = None,
    allow_empty: bool = False,
    context: Graph | None = None,
) -> Bunch:
    """Read a table of nodes and their edges, or a graph file that has both.

    Ordinary files need no more than the names of their label, sensitive and id columns. Where a
    file could be read in two ways, the error names the place and the argument that settles it.
    All problems are reported together, in one :class:`~skfairgraph.exceptions.TableError`.

    Parameters
    ----------
    nodes : path, data frame or NetworkX graph, default=None
        A row for each node, with a header: delimited text, Excel, Parquet, Feather or JSON. Or a
        graph file, such as GraphML, GML or GEXF. Any of them may be compressed. Without it, the
        nodes are those that the edges name.
    edges : path, data frame, matrix or NetworkX graph, default=None
        A list of edges, with or without a header; lists of neighbours; an adjacency matrix, also
        in Matrix Market or NumPy's formats; or a graph file.
    label : str, default=None
        The column to predict. Rows where it is empty stay in the graph, unlabelled.
    task : {"classification", "regression"}, default=None
        Whether the label is a class or a number. By default it is a number if the column has over
        100 different numbers, or over 10 with fractions among them.
    sensitive : str, list of str or dict, default=()
        The column of the groups. Several mean their intersections. A dict gives the cuts of numeric
        columns, as in ``{"age": [40], "sex": None}``; a cut belongs to the group above it.
    id : str, default=None
        The column that the edges refer to, or ``"index"`` for an index without a name. Without
        it the edges name row numbers, from 0.
    drop : str or list of str, default=()
        Columns to leave out.
    categorical : str or list of str, default=()
        Columns to read as levels although they hold numbers. A sensitive column with over 20
        different numbers must be among them or be cut.
    numeric : str or list of str, default=()
        Columns to read as numbers although they look like codes, such as 02139.
    include_sensitive : bool, default=False
        Keep the sensitive columns in X too.
    unlabelled : value or list, default=None
        Labels that mean unlabelled, such as -1. An empty list says that -1 is a class. With
        ``encoder``, they are added to the first table's.
    min_count : int, default=None
        Levels in fewer rows are pooled. By default 5, and less in a table of under 80 rows. 1
        keeps every level, and also every class, which otherwise needs four rows.
    repeats : {"sum", "max"}, default="sum"
        What becomes of the weights of an edge that is listed again in the same direction.
    directed : bool, default=None
        Whether an edge runs only from its first end to its second. By default a graph file says
        so itself, and other edges run both ways.
    similarity : float, default=None
        In place of ``edges``, link similar rows: :func:`similarity_graph` with this threshold, on
        standardised columns.
    split : str, default=None
        The column that says which labelled rows to hold out; it is left out of X. Of dates or
        numbers, the latest 30 % are taken. It may also hold train and test, or yes and no, or be
        named with a value, as in ``"region=North"``.
    cluster : str or False, default=None
        The column whose equal values tie rows together, as for one customer or household; it is
        left out of X. By default the first table's or, in a table with a label, a column such as
        ``customer_id`` whose values repeat. False takes each row for a separate person.
    source, target : str or int, default=None
        The columns of an edge's two ends, by name or by number from 1.
    weight : str, int or False, default=None
        The edges' weight column, or False for none. By default it is ``weight`` or, in a list
        without a header, a third column of positive numbers that do not look like times.
    layout : {"list", "neighbours", "matrix"}, default=None
        Whether a row of ``edges`` is an edge, a node with its neighbours, or a row of a matrix.
    missing : value or list, default=None
        The spellings of an empty cell, in place of the usual ones such as NA. With an empty list
        only a blank cell is empty. In a column of numbers, the usual spellings always mean empty.
    decimal : {".", ","}, default=None
        The decimal mark, for files that leave it in doubt.
    date_order : {"dmy", "mdy", "ymd"}, default=None
        The order of day, month and year, for files that leave it in doubt.
    encoding : str, default=None
        The encoding of text that has no byte order mark, and is neither UTF-8 nor Windows-1252.
    sheet, edge_sheet : str, default=None
        The sheet of the nodes and of the edges, in a workbook where several would do.
    encoder : ColumnEncoder, default=None
        That of an earlier result, to read new data in the same way. It stands in for the arguments
        from ``label`` to ``split``, except ``unlabelled``, and is the default for those from
        ``source`` to ``encoding``. The label and sensitive columns may then be absent.
    allow_empty : bool, default=False
        With ``encoder``, accept columns that have become blank.
    context : Graph, default=None
        With ``encoder``, the ``graph`` of the people who are known already. ``nodes`` are added to
        it, and ``edges`` may name both. Without ids, the new rows' numbers follow its own.

    Returns
    -------
    Bunch
        With these fields:

        graph : Graph
            A view of the labelled nodes or, if there are no labels, of all the table's.
        target : ndarray or None
            The labels of ``graph``, if there are any.
        rows : Graph
            A view of all the table's nodes.
        encoder : ColumnEncoder
            How the table was read, for later tables and for :func:`~skfairgraph.save_model`.
        empty_cells : ndarray of int
            The number of empty features in each of ``rows``.
        is_held_out : ndarray of bool or None
            With ``split``, which nodes of ``graph`` are held out.
        clusters : ndarray of int or None
            The cluster of each node of ``graph``, to pass as ``groups`` to a splitter, a
            self-tuning model or an audit.
        drifted : dict
            With ``encoder``, the columns that are far from the first table's, and how.
        summary : list of str
            A few lines on what was read.
        notes : list of str
            The text of each :class:`~skfairgraph.exceptions.TableWarning` that was given.

    Examples
    --------
    >>> import pandas as pd
    >>> from skfairgraph.datasets import read_graph
    >>> people = pd.DataFrame(
    ...     {"id": [30, 10, 20], "job": ["Cook", "cook ", "vet"], "age": [25, 61, 38],
    ...      "hired": ["yes", "no", None]}
    ... )
    >>> links = pd.DataFrame({"source": [10, 20], "target": [20, 30]})
    >>> data = read_graph(people, links, label="hired", sensitive={"age": [40]}, id="id")
    >>> data.graph, data.graph.feature_names.tolist()
    (Graph(2 of 3 nodes, 2 features, 2 edges, 2 groups), ['job=cook', 'job=vet'])
    >>> data.graph.s.tolist()
    ['age < 40', 'age >= 40']
    """
    check_values("read_graph", _RULES, locals())
    if nodes is None and edges is None:
        raise ValueError("read_graph needs nodes, edges or both.")
    if edges is not None and similarity is not None:
        raise ValueError(f"Pass edges or {argument('similarity')}, and not both.")
    if (source is None) != (target is None):
        raise ValueError(f"Pass {argument('source')} and {argument('target')} together.")
    if split is not None and (label is None or encoder is not None):
        raise ValueError(
            "split holds out labelled rows of a first table. Pass label, and no encoder."
        )
    if cluster and nodes is None:
        raise ValueError(f"The column {cluster!r} needs a table of nodes. Pass one.")
    if context is not None:
        _check_context(context, encoder)

    if encoder is None:
        names, cuts = _names(sensitive), _cuts(sensitive)
        recipe = ColumnEncoder(label, names, id, _texts(unlabelled), bool(directed), similarity)
        recipe.cuts, recipe.repeats, recipe.encoding = cuts, repeats, encoding
        recipe.task = task
        read_groups_as_text(recipe, _names(categorical))
    else:
        recipe = deepcopy(encoder)
        if (marks := _texts(unlabelled)) is not None:
            recipe.unlabelled = [*(recipe.unlabelled or []), *marks]
    if missing is not None:
        recipe.missing = _texts(missing)
    table_choices = TableChoices(
        _names(drop),
        _names(categorical),
        _names(numeric),
        include_sensitive,
        min_count,
        {"decimal": decimal, "date_order": date_order},
        allow_empty,
        split,
        cluster,
    )
    edge_choices = EdgeChoices(source, target, weight, layout, decimal)
    usual = recipe.encoding or USUAL_ENCODING
    node_options = OpenOptions(encoding, usual, sheet)
    edge_options = OpenOptions(encoding, usual, edge_sheet, "edge_sheet")

    known = None if context is None else context.observed.data
    reading = Reading(recipe, encoder is not None, table_choices, edge_choices, directed, known)
    result = reading.run(nodes, edges, node_options, edge_options)
    for note in result.notes:
        warnings.warn(note, TableWarning, stacklevel=2)
    return result


def _check_context(context: Graph, encoder: ColumnEncoder | None) -> None:
    names, has_ids = context.feature_names, context.observed.data.node_ids is not None
    if encoder is None or names is None or names.tolist() != encoder.feature_names() or not has_ids:
        raise ValueError(
            "context must be a graph that read_graph returned, and encoder the one that it was "
            "read with. To add nodes to another graph, use its extend method."
        )


def _names(names: Any) -> list[str]:
    if names is None:
        return []
    return [names] if isinstance(names, str) else list(map(str, names))


def _texts(values: Any) -> list[str] | None:
    if values is None:
        return None
    return list(map(str, values if isinstance(values, set | frozenset) else np.ravel(values)))


def _cuts(sensitive: Any) -> dict[str, list[float]]:
    if not isinstance(sensitive, Mapping):
        return {}
    cuts = {}
    for name, given in sensitive.items():
        if given is None:
            continue
        marks = np.ravel(given).tolist()
        if not marks or not all(map(real(-np.inf).accepts, marks)):
            raise ValueError(f"The cuts of {name!r} must be numbers, or None. Got {given!r}.")
        cuts[str(name)] = sorted({*map(float, marks)})
    return cuts
