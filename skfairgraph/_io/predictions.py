"""Any model's predictions, matched to the labels and groups of a table of people."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._graph.categories import Categories, read_categories
from .._utils.arguments import argument
from .._utils.text import listed
from ..metrics._outcomes import all_classes
from .sources.load import OpenOptions, load
from .tables.clusters import Clusters, read_clusters
from .tables.encoder import ColumnEncoder
from .tables.findings import Findings
from .tables.ids import find_rows, read_ids
from .tables.labels import read_labels, without_stray_classes
from .tables.nodes import check_columns, read_nodes
from .tables.numbers import read_numbers
from .tables.people import PeopleReader, TableChoices
from .tables.roles import take_cuts_from_names
from .tables.styles import settle_or_raise
from .tables.table import Table, matches


@dataclass(frozen=True)
class Predictions:
    """An entry for each prediction that is to be audited."""

    labels: Categories
    predicted: Categories
    scores: np.ndarray | None  # of the positive class, or of each in sorted order
    rows: np.ndarray  # in the table of people
    groups: Categories  # of all that table's rows
    clusters: Clusters | None  # likewise
    has_links: bool  # that table is part of a graph file
    notes: list[str]


def read_predictions(
    nodes_file: Any,
    predictions_file: Any,
    column: str,
    score_column: str | None,
    recipe: ColumnEncoder,
    stated: TableChoices,
    options: OpenOptions,
) -> Predictions:
    """``column`` and ``score_column`` are in ``predictions_file``, or else in ``nodes_file``."""
    findings, styles = Findings(), stated.styles
    table, network = read_nodes(load(nodes_file, "nodes", options), recipe.roles(), findings)
    predictions, has_links = table, network is not None
    take_cuts_from_names(recipe, table)
    check_columns(table, recipe.roles(), findings)
    if predictions_file:
        loaded = load(predictions_file, "predictions", replace(options, sheet=None))
        predictions = read_nodes(loaded, [column], findings)[0]
    check_columns(predictions, [column, *filter(None, [score_column, recipe.id])], findings)
    people = PeopleReader(table, recipe, stated, findings).read(is_new=False)
    findings.raise_problems()
    assert people.labels is not None
    assert people.groups is not None
    of_table = people.groups, read_clusters(table, recipe, stated, findings), has_links

    rows = np.arange(len(table))
    if predictions_file:
        rows = _match_rows(predictions, table, recipe.id, column)
    if recipe.task == "regression":
        predictions, kept = _held_out(predictions, findings)
        numbers = _read_numbers(predictions, [column], styles, "prediction")[:, 0]
        rows, predicted = rows[kept], read_categories(numbers, column)
        notes = findings.distinct_notes()
        return Predictions(people.labels[rows], predicted, None, rows, *of_table, notes)
    recipe.classes = list(map(str, people.labels.names))
    predicted = read_labels(predictions, column, recipe, findings, keep_strays=True)
    if not predicted.known.all():
        predictions.find(column).fail(~predicted.known, "is not a prediction.")
    classes = list(map(str, predicted.names))
    if set(classes).isdisjoint(recipe.classes):
        raise ValueError(
            f"The predictions, {listed(classes)}, are none of the labels {listed(recipe.classes)}. "
            "Spell both alike."
        )
    labels = without_stray_classes(people.labels, table, classes, findings)
    predictions, kept = _held_out(predictions, findings)
    rows, predicted = rows[kept], predicted[kept]
    present = all_classes(*(each.names[each.sizes > 0] for each in (labels[rows], predicted)))
    scores = _read_scores(predictions, score_column, np.sort(present).tolist(), styles)
    notes = findings.distinct_notes()
    return Predictions(labels[rows], predicted, scores, rows, *of_table, notes)


def _held_out(predictions: Table, findings: Findings) -> tuple[Table, np.ndarray]:
    """The predictions that ``fit`` marked as held out, or else all, and their positions."""
    if predictions.has("role"):
        is_held_out = matches(predictions.find("role").text, "held-out")
        if is_held_out.any():
            findings.notes.append(f"Only the {is_held_out.sum():,} held-out rows are audited.")
            return predictions.where(is_held_out), np.flatnonzero(is_held_out)
    return predictions, np.arange(len(predictions))


def _read_scores(
    predictions: Table, name: str | None, classes: list[Any], styles: dict[str, str | None]
) -> np.ndarray | None:
    """The named column, or else those that ``predict`` writes."""
    names = [name] if name else [f"probability_{each}" for each in classes]
    if not all(map(predictions.has, names)):
        return None
    return _read_numbers(predictions, names, styles, "score")


def _read_numbers(
    predictions: Table, names: list[str], styles: dict[str, str | None], kind: str
) -> np.ndarray:
    columns = list(map(predictions.find, names))
    readings = (read_numbers(each, predictions.delimiter, required=True) for each in columns)
    numbers = settle_or_raise([*filter(None, readings)], styles, {}, ask_if_grouped=False)
    for each in columns:
        if (is_empty := np.isnan(numbers[each])).any():
            each.fail(is_empty, f"is not a {kind}.")
    return np.column_stack([numbers[each] for each in columns])


def _match_rows(predictions: Table, nodes: Table, id_name: str | None, column: str) -> np.ndarray:
    """The row of ``nodes`` that each prediction is for."""
    if id_name:
        read_ids(predictions.find(id_name))  # refuses repeats
        ids = read_ids(nodes.find(id_name))
        return find_rows(predictions.find(id_name), ids, f"is not an id in {nodes.source}.")
    advice = f"Match them with {argument('id')}."
    if len(predictions) != len(nodes):
        raise ValueError(
            f"{predictions.source} has {len(predictions):,} rows and {nodes.source} has "
            f"{len(nodes):,}. {advice}"
        )
    for name in predictions.names:
        is_shared = name and name != column and nodes.has(name)
        if is_shared and not predictions.find(name).text.equals(nodes.find(name).text):
            raise ValueError(
                f"The column {name!r} differs between {predictions.source} and {nodes.source}, so "
                f"their rows may not be in the same order. {advice}"
            )
    return np.arange(len(nodes))
