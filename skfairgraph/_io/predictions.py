"""Any model's predictions, matched to the labels and groups of a table of people."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._graph.categories import Categories, read_categories
from .._utils.arguments import argument
from .._utils.text import listed
from ..metrics._outcomes import all_classes
from .sources.load import Opening, load
from .tables.encoder import ColumnEncoder
from .tables.findings import Findings
from .tables.ids import find_rows, read_ids
from .tables.labels import read_labels, without_stray_classes
from .tables.nodes import check_columns, read_nodes
from .tables.numbers import read_numbers
from .tables.people import PeopleReader, TableChoices
from .tables.roles import take_cuts_from_names
from .tables.styles import settle_styles
from .tables.table import Table, matches


@dataclass(frozen=True)
class Predictions:
    """An entry for each prediction that is to be audited."""

    labels: Categories
    predicted: Categories
    scores: np.ndarray | None  # of the positive class, or of each in sorted order
    rows: np.ndarray  # in the table of people
    groups: Categories  # of all that table's rows
    has_links: bool  # that table is part of a graph file
    notes: list[str]


def read_predictions(
    nodes: Any,
    predictions: Any,
    column: str,
    score_column: str | None,
    recipe: ColumnEncoder,
    styles: dict[str, str | None],
    opening: Opening,
) -> Predictions:
    """The columns are in ``predictions`` or, without that file, in ``nodes``."""
    findings = Findings()
    table, network = read_nodes(load(nodes, "nodes", opening), recipe.roles(), findings)
    made = table
    take_cuts_from_names(recipe, table)
    check_columns(table, recipe.roles(), findings)
    if predictions:
        loaded = load(predictions, "predictions", replace(opening, sheet=None))
        made = read_nodes(loaded, [column], findings)[0]
    check_columns(made, [column, *filter(None, [score_column, recipe.id])], findings)
    people = PeopleReader(table, recipe, TableChoices(styles=styles), findings).read(is_new=False)
    findings.raise_problems()
    assert people.labels is not None
    assert people.groups is not None

    rows = _match_rows(made, table, recipe.id, column) if predictions else np.arange(len(table))
    if recipe.task == "regression":
        made, rows = _held_out(made, rows, findings)
        numbers = read_categories(_read_numbers(made, [column], styles, "prediction")[:, 0], column)
        has_links, notes = network is not None, list(dict.fromkeys(findings.notes))
        return Predictions(
            people.labels[rows], numbers, None, rows, people.groups, has_links, notes
        )
    recipe.classes = list(map(str, people.labels.names))
    predicted = read_labels(made, column, recipe, findings, keep_strays=True)
    if not predicted.known.all():
        made.find(column).fail(~predicted.known, "is not a prediction.")
    classes = list(map(str, predicted.names))
    if set(classes).isdisjoint(recipe.classes):
        raise ValueError(
            f"The predictions, {listed(classes)}, are none of the labels {listed(recipe.classes)}. "
            "Spell both alike."
        )
    labels = without_stray_classes(people.labels, table, classes, findings)
    made, kept = _held_out(made, np.arange(len(rows)), findings)
    rows, predicted = rows[kept], predicted[kept]
    present = all_classes(*(each.names[each.sizes > 0] for each in (labels[rows], predicted)))
    scores = _read_scores(made, score_column, np.sort(present).tolist(), styles)
    notes = list(dict.fromkeys(findings.notes))
    return Predictions(
        labels[rows], predicted, scores, rows, people.groups, network is not None, notes
    )


def _held_out(made: Table, rows: np.ndarray, findings: Findings) -> tuple[Table, np.ndarray]:
    """The predictions that ``fit`` marked as held out, or else all, and their ``rows``."""
    if made.has("role") and (is_held_out := matches(made.find("role").text, "held-out")).any():
        findings.notes.append(f"Only the {is_held_out.sum():,} held-out rows are audited.")
        return made.where(is_held_out), rows[is_held_out]
    return made, rows


def _read_scores(
    made: Table, name: str | None, classes: list[Any], styles: dict[str, str | None]
) -> np.ndarray | None:
    """The named column, or else those that ``predict`` writes."""
    names = [name] if name else [f"probability_{each}" for each in classes]
    return _read_numbers(made, names, styles, "score") if all(map(made.has, names)) else None


def _read_numbers(
    made: Table, names: list[str], styles: dict[str, str | None], kind: str
) -> np.ndarray:
    columns, findings = [*map(made.find, names)], Findings()
    readings = (read_numbers(each, made.delimiter, (), required=True) for each in columns)
    numbers, _ = settle_styles([*filter(None, readings)], styles, {}, findings, cautious=False)
    findings.raise_problems()
    for each in columns:
        if (is_empty := np.isnan(numbers[each])).any():
            each.fail(is_empty, f"is not a {kind}.")
    return np.column_stack([numbers[each] for each in columns])


def _match_rows(made: Table, nodes: Table, id_name: str | None, predictions: str) -> np.ndarray:
    """The row of ``nodes`` that each prediction is for."""
    if id_name:
        read_ids(made.find(id_name))  # refuses repeats
        ids = read_ids(nodes.find(id_name))
        return find_rows(made.find(id_name), ids, f"is not an id in {nodes.source}.")
    advice = f"Match them with {argument('id')}."
    if len(made) != len(nodes):
        raise ValueError(
            f"{made.source} has {len(made):,} rows and {nodes.source} has {len(nodes):,}. {advice}"
        )
    for name in made.names:
        is_shared = name and name != predictions and nodes.has(name)
        if is_shared and not made.find(name).text.equals(nodes.find(name).text):
            raise ValueError(
                f"The column {name!r} differs between {made.source} and {nodes.source}, so their "
                f"rows may not be in the same order. {advice}"
            )
    return np.arange(len(nodes))
