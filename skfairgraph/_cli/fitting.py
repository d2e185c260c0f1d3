"""What ``skfairgraph fit`` does for classes and for numbers alike."""

from argparse import Namespace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import GroupShuffleSplit, train_test_split
from sklearn.utils import Bunch

from .._io.model_file import FILE_NAME, save_model
from .._io.tables.split import HELD_OUT_SHARE
from .._report.render import Run, render_report
from .inputs import describe_files
from .outputs import notes_for_report, prediction_table, write_csv

FILES = [FILE_NAME, "predictions.csv", "report.html"]
_FEWEST_CLUSTERS = 10  # three to hold out, and enough for five folds


class Fitted(NamedTuple):
    """What there is to print after a fit."""

    summary: dict[str, Any]  # for --json
    audit: Any  # of the held-out rows
    paragraphs: list[str]  # for the terminal, below the audit


def split_rows(options: Namespace, data: Bunch, stratify: Any = None) -> list[np.ndarray]:
    """The training rows and the held-out ones."""
    rows = np.arange(len(data.target))
    if options.split is not None:
        return _stated_split(data)
    if data.clusters is not None:
        return split_clusters(data.clusters, HELD_OUT_SHARE, options.seed)
    return train_test_split(
        rows, test_size=HELD_OUT_SHARE, stratify=stratify, random_state=options.seed
    )


def split_clusters(clusters: np.ndarray, share: float, seed: int) -> list[np.ndarray]:
    """The positions of most clusters' rows, and of the rows of this share of them."""
    splitter = GroupShuffleSplit(1, test_size=share, random_state=seed)
    return list(next(splitter.split(clusters, groups=clusters)))


def clusters_of(data: Bunch, rows: np.ndarray) -> np.ndarray | None:
    return None if data.clusters is None else data.clusters[rows]


def check_clusters(data: Bunch) -> None:
    if data.clusters is not None and (n := len(np.unique(data.clusters))) < _FEWEST_CLUSTERS:
        raise ValueError(
            f"--cluster leaves {n} clusters of labelled rows, and it takes {_FEWEST_CLUSTERS} to "
            "hold some out and cross-validate on the others. To hold out a whole town or school, "
            "use --split COLUMN=VALUE in its place."
        )


def _stated_split(data: Bunch) -> list[np.ndarray]:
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
        whole = "" if data.clusters is None else ", with each set on one side"
        lines.append(f"Held out: {len(test):,} labelled rows, drawn by lot{whole}")
    run = Run(notes_for_report(options), lines, plain, len(train) / len(G))
    report.write_text(render_report(result, data.encoder, run), "utf-8")
