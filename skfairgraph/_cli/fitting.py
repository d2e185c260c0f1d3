"""What ``skfairgraph fit`` does for classes and for numbers alike."""

from argparse import Namespace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import Bunch

from .._io.model_file import FILE_NAME, save_model
from .._report.render import Run, render_report
from .inputs import describe_files
from .outputs import notes_for_report, prediction_table, write_csv

FILES = [FILE_NAME, "predictions.csv", "report.html"]


class Fitted(NamedTuple):
    """What there is to print after a fit."""

    summary: dict[str, Any]  # for --json
    audit: Any  # of the held-out rows
    paragraphs: list[str]  # for the terminal, below the audit


def stated_split(data: Bunch) -> list[np.ndarray]:
    """The training rows and the held-out ones, as ``--split`` says."""
    for rows, side in [(~data.is_held_out, "training"), (data.is_held_out, "held-out")]:
        if np.count_nonzero(data.graph[rows].groups.sizes) < 2:
            raise ValueError(f"--split leaves fewer than two groups among the {side} rows.")
    return [np.flatnonzero(~data.is_held_out), np.flatnonzero(data.is_held_out)]


def write_results(
    options: Namespace,
    data: Bunch,
    model: Any,
    audits: tuple[Any, Any],
    split: tuple[np.ndarray, np.ndarray],
    folder: Path,
) -> None:
    """The model, its predictions and its report. The second audit is of the plain model."""
    G, (result, plain), (train, test) = data.graph, audits, split
    model_file, predictions, report = (folder / name for name in FILES)
    roles = np.full(len(G.whole), "unlabelled")
    roles[G.nodes[train]], roles[G.nodes[test]] = "training", "held-out"
    table = prediction_table(model, data, role=roles)
    save_model(model_file, model, data.encoder)
    write_csv(table, predictions)
    lines = [describe_files(options), *data.summary]
    if options.split is None:
        lines.append(f"Held out: {len(test):,} labelled rows, drawn by lot")
    run = Run(notes_for_report(options), lines, plain, len(train) / len(G))
    report.write_text(render_report(result, data.encoder, run), "utf-8")
