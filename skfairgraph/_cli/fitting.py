"""What ``skfairgraph fit`` does for classes and for numbers alike."""

from argparse import Namespace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import train_test_split
from sklearn.utils import Bunch, check_random_state

from .._io.model_file import FILE_NAME, save_model
from .._io.tables.split import HELD_OUT_SHARE
from .._report.render import Run, render_report
from .inputs import describe_files
from .outputs import notes_for_report, prediction_table, write_csv

FILES = [FILE_NAME, "predictions.csv", "report.html"]


class Fitted(NamedTuple):
    """What there is to print after a fit."""

    summary: dict[str, Any]  # for --json
    audit: Any  # of the held-out rows
    paragraphs: list[str]  # for the terminal, below the audit


def split_rows(options: Namespace, data: Bunch, stratify: Any = None) -> list[np.ndarray]:
    """The training rows and the held-out ones."""
    if options.split is not None:
        is_held_out, cause = data.is_held_out, "--split"
    elif data.clusters is not None:
        is_held_out = draw_clusters(data.clusters, HELD_OUT_SHARE, options.seed)
        cause = f"A group is in few clusters, and so the draw of --seed {options.seed}"
    else:
        rows = np.arange(len(data.target))
        return train_test_split(
            rows, test_size=HELD_OUT_SHARE, stratify=stratify, random_state=options.seed
        )
    for rows, side in [(~is_held_out, "training"), (is_held_out, "held-out")]:
        if np.count_nonzero(data.graph[rows].groups.sizes) < 2:
            raise ValueError(f"{cause} leaves fewer than two groups among the {side} rows.")
    return [np.flatnonzero(~is_held_out), np.flatnonzero(is_held_out)]


def draw_clusters(clusters: np.ndarray, share: float, seed: int) -> np.ndarray:
    """The mask of some whole clusters, which hold about this share of the rows.

    GroupShuffleSplit takes a share of the clusters, which may be nearly all rows or hardly any.
    """
    sizes, wanted = np.bincount(clusters), share * len(clusters)
    largest = max(wanted, sizes[clusters].min())
    order = check_random_state(seed).permutation(np.flatnonzero((sizes > 0) & (sizes <= largest)))
    n_drawn = 1 + np.abs(sizes[order].cumsum() - wanted).argmin()
    n_spare = np.count_nonzero(sizes) // 2  # the folds need several clusters too
    return np.isin(clusters, order[: min(n_drawn, n_spare)])


def clusters_of(data: Bunch, rows: np.ndarray) -> np.ndarray | None:
    return None if data.clusters is None else data.clusters[rows]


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
        whole = "" if data.clusters is None else ", with rows that belong together kept together"
        lines.append(f"Held out: {len(test):,} labelled rows, drawn by lot{whole}")
    run = Run(notes_for_report(options), lines, plain, len(train) / len(G))
    report.write_text(render_report(result, data.encoder, run), "utf-8")
