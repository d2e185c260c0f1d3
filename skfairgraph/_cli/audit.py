"""``skfairgraph audit``."""

import warnings
from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._compose.predicting import predicts_numbers
from .._graph.categories import Categories
from .._io.predictions import read_predictions
from .._io.sources.load import OpenOptions
from .._io.tables.encoder import ColumnEncoder
from .._io.tables.people import TableChoices
from .._io.tables.roles import read_groups_as_text
from ..exceptions import TableWarning
from ..metrics import Audit, RegressionAudit, audit
from .inputs import describe_files, positive_label, read_for_model, read_links, refuse_flags
from .outputs import audit_as_data, notes_for_report
from .staging import staged_if_given

_TRAINED_ON = "Any of these rows that the model was trained on flatter it."


def run(options: Namespace) -> tuple[dict[str, Any], str]:
    with staged_if_given(options.out, options.overwrite) as draft:
        result, recipe, lines = _of_model(options) if options.model else _of_predictions(options)
        if draft:
            from .._report.render import Run, render_report  # only --out waits for these

            notes = [_TRAINED_ON] if options.model else []
            context = Run(notes + notes_for_report(options), [describe_files(options), *lines])
            draft.write_text(render_report(result, recipe, context), "utf-8")
    return audit_as_data(result), str(result)


def _of_model(options: Namespace) -> tuple[Any, ColumnEncoder, list[str]]:
    """The audit, how the table was read, and the report's lines on the data."""
    named = "label", "task", "sensitive", "id", "positive", "categorical", "scores"
    if any(getattr(options, each) for each in named):
        raise ValueError("A model knows its own columns. To name others, audit its --predictions.")
    saved, data = read_for_model(options)
    if data.target is None or data.graph.groups is None or not data.graph.groups.known.any():
        needed = [saved.encoder.label, *saved.encoder.sensitive]
        raise ValueError(f"{options.nodes} needs the columns {needed}, filled in, for an audit.")
    if not predicts_numbers(saved.model):
        classes, labels = saved.model.classes_.tolist(), np.unique(data.target).tolist()
        if set(classes).isdisjoint(labels):
            raise ValueError(f"The model's classes, {classes}, are none of the labels {labels}.")
    warnings.warn(
        f"{_TRAINED_ON} For its training table, audit its predictions.csv, which tells the "
        "held-out rows apart.",
        stacklevel=1,
    )
    result = audit(saved.model, data.graph, data.target, groups=data.clusters)
    return result, saved.encoder, data.summary


def _of_predictions(options: Namespace) -> tuple[Any, ColumnEncoder, list[str]]:
    """As ``_of_model``."""
    if not (options.label and options.sensitive):
        raise ValueError("Pass --model, or else --label and --sensitive to audit predictions.")
    if options.context or options.context_edges:
        raise ValueError("--context is for --model. For predictions, put everyone in one table.")
    marks = None if options.unlabelled is None else [options.unlabelled]
    recipe = ColumnEncoder(options.label, options.sensitive, options.id, marks)
    read_groups_as_text(recipe, options.categorical)
    recipe.missing, recipe.task = options.missing, options.task
    styles = {"decimal": options.decimal, "date_order": options.date_order}
    found = read_predictions(
        options.nodes,
        options.predictions,
        options.column,
        options.scores,
        recipe,
        TableChoices(categorical=options.categorical, styles=styles, cluster=options.cluster),
        OpenOptions(options.encoding, sheet=options.sheet),
    )
    for note in found.notes:
        warnings.warn(note, TableWarning, stacklevel=1)
    graph = None
    if options.edges or found.has_links:
        linked = read_links(options, recipe)
        graph = linked.derive(lambda data: replace(data, groups=found.groups))[found.rows]
    lines = [] if graph is None else [f"Links: {graph.data.links.n_edges:,}"]
    pair = found.labels.values(), found.predicted.values()
    shared: dict[str, Any] = {"sensitive_features": _as_table(found.groups[found.rows])}
    if found.clusters is not None:
        shared["groups"] = found.clusters.codes[found.rows]
        lines.append(f"Clusters: {found.clusters.description}")
    if recipe.task == "regression":
        refuse_flags(options, ["positive", "scores"], f"the label {options.label!r} is a number")
        return RegressionAudit.from_predictions(*pair, **shared, graph=graph), recipe, lines
    shared.update(pos_label=positive_label(found.labels.names, options.positive))
    return Audit.from_predictions(*pair, **shared, y_score=found.scores, graph=graph), recipe, lines


def _as_table(groups: Categories) -> pd.DataFrame:
    parts = groups.attributes or [groups]
    return pd.DataFrame({each.title: pd.Categorical(each.values()) for each in parts})
