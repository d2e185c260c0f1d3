"""``skfairgraph audit``."""

import warnings
from argparse import Namespace
from contextlib import nullcontext
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from .._io.tables.encoder import ColumnEncoder
from .._io.tables.ids import find_rows, read_ids
from .._io.tables.nodes import read_nodes
from .._io.tables.roles import read_group_columns, read_groups_as_text, read_label_column
from .._io.tables.table import Table
from .._report.render import render_report
from ..metrics import Audit, audit
from .inputs import positive_label, read_for_model
from .staging import staged


def run(options: Namespace) -> tuple[dict[str, Any], str]:
    with staged(options.out, options.overwrite) if options.out else nullcontext() as draft:
        result, recipe = _of_model(options) if options.model else _of_predictions(options)
        if draft:
            draft.write_text(render_report(result, recipe, notes=options.warnings()), "utf-8")
    return describe(result), str(result)


def describe(result: Audit) -> dict[str, Any]:
    by_group = result.by_group.reset_index().to_dict("records")
    return {**asdict(result), "by_group": by_group, "gaps": result.gaps.to_dict("index")}


def _of_model(options: Namespace) -> tuple[Audit, ColumnEncoder]:
    if options.label or options.sensitive or options.id or options.positive or options.categorical:
        raise ValueError("A model knows its own columns. To name others, audit its --predictions.")
    saved, data = read_for_model(options)
    if data.target is None or data.graph.groups is None:
        needed = [saved.encoder.label, *saved.encoder.sensitive]
        raise ValueError(f"{options.nodes} needs the columns {needed}, filled in, for an audit.")
    warnings.warn(
        "Rows that the model was trained on flatter it. For its training table, audit its "
        "predictions.csv, which tells the held-out rows apart.",
        stacklevel=1,
    )
    return audit(saved.model, data.graph, data.target), saved.encoder


def _of_predictions(options: Namespace) -> tuple[Audit, ColumnEncoder]:
    if not (options.label and options.sensitive):
        raise ValueError("Pass --model, or else --label and --sensitive to audit predictions.")
    marks = None if options.unlabelled is None else [options.unlabelled]
    recipe = ColumnEncoder(options.label, options.sensitive, options.id, marks)
    read_groups_as_text(recipe, options.categorical)
    formats = {"decimal": options.decimal, "encoding": options.encoding}
    made = nodes = read_nodes(options.nodes, [options.label, *options.sensitive], **formats)
    labels, groups = read_label_column(nodes, recipe), read_group_columns(nodes, recipe)
    rows = np.arange(len(nodes))
    if options.predictions:
        made = read_nodes(options.predictions, [options.column], "predictions", **formats)
        if options.id:
            read_ids(made, made.find(options.id))  # refuses repeats
            ids = read_ids(nodes, nodes.find(options.id))
            rows = find_rows(made, made.find(options.id), ids, f"is not an id in {nodes.source}.")
        elif len(made) != len(nodes):
            raise ValueError(
                f"{made.source} has {len(made):,} rows and {nodes.source} has {len(nodes):,}. "
                "Match them with --id."
            )
        else:
            _check_same_order(made, nodes, options.column)
    predicted = read_label_column(made, recipe, options.column)
    if not predicted.known.all():
        made.fail(predicted.known.argmin(), made.find(options.column), "is not a prediction.")
    if made.has("role") and "held-out" in (roles := made.text(made.find("role")).to_pylist()):
        is_held_out = np.array(roles) == "held-out"
        rows, predicted = rows[is_held_out], predicted[is_held_out]
        made.notes.append(f"Only the {len(rows):,} held-out rows are audited.")
    for note in dict.fromkeys([*nodes.notes, *made.notes]):
        warnings.warn(note, stacklevel=1)
    return Audit.from_predictions(
        labels[rows].values(),
        predicted.values(),
        sensitive_features=pd.Categorical(groups[rows].values()),
        pos_label=positive_label(labels.names, options.positive),
    ), recipe


def _check_same_order(made: Table, nodes: Table, predictions: str) -> None:
    for name in made.names:
        is_shared = name and name != predictions and nodes.has(name)
        if is_shared and not made.text(made.find(name)).equals(nodes.text(nodes.find(name))):
            raise ValueError(
                f"The column {name!r} differs between {made.source} and {nodes.source}, so their "
                "rows may not be in the same order. Match them with --id."
            )
