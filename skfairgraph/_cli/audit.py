"""``skfairgraph audit``."""

import warnings
from argparse import Namespace
from contextlib import nullcontext
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from .._io.predictions import read_predictions
from .._io.sources.load import Opening
from .._io.tables.encoder import ColumnEncoder
from .._io.tables.roles import read_groups_as_text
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
    classes, labels = saved.model.classes_.tolist(), np.unique(data.target).tolist()
    if set(classes).isdisjoint(labels):
        raise ValueError(f"The model's classes, {classes}, are none of the labels {labels}.")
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
    recipe.missing = options.missing
    found = read_predictions(
        options.nodes,
        options.predictions,
        options.column,
        recipe,
        {"decimal": options.decimal, "date_order": options.date_order},
        Opening(options.encoding, sheet=options.sheet),
    )
    for note in found.notes:
        warnings.warn(note, stacklevel=1)
    return Audit.from_predictions(
        found.labels.values(),
        found.predicted.values(),
        sensitive_features=pd.Categorical(found.groups.values()),
        pos_label=positive_label(found.labels.names, options.positive),
    ), recipe
