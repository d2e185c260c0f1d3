"""``skfairgraph fit``."""

import warnings
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import train_test_split

import skfairgraph as sfg

from .._graph import Graph
from .._graph.categories import UNKNOWN
from .._report.render import Comparison, render_report
from ..metrics import Audit, audit
from .audit import describe
from .inputs import positive_label, read_training_data
from .outputs import prediction_table, write_csv
from .staging import staged

_HELD_OUT = 0.3  # more than is usual, because gaps need more rows than accuracy does
_MIN_LABELS_A_CLASS = 4  # so that the held-out rows and the training rows both get some
_FILES = ["model.skops", "predictions.csv", "report.html"]


def run(options: Namespace) -> tuple[dict[str, Any], str]:
    with staged(options.out, options.overwrite, _FILES) as draft:
        result, plain, n_held_out = _fit_and_write(options, *(draft / name for name in _FILES))
    out = Path(options.out).expanduser().resolve()
    summary = {
        "out": str(out),
        "n_held_out": n_held_out,
        **describe(result),
        "plain": describe(plain),
    }
    return (
        summary,
        f"On {n_held_out:,} held-out rows:\n\n{replace(result, notes=())}\n\n"
        f"Wrote {', '.join(_FILES)} to {out}",
    )


def _fit_and_write(
    options: Namespace, model_file: Path, predictions: Path, report: Path
) -> tuple[Audit, Audit, int]:
    """The audits of the model and of a plain one, and the number of rows that they are on."""
    data = read_training_data(options)
    G, y = data.graph, data.target
    positive = positive_label(y, options.positive)
    train, test = _split(y, options)
    training, held_out = (G[train], y[train]), (G[test], y[test])

    search = sfg.FairGNNClassifierCV(
        max_gap=options.max_gap,
        scoring=options.scoring,
        pos_label=positive,
        verbose=not options.quiet,
        random_state=options.seed,
    )
    model = search
    if options.thresholds:
        model = sfg.FairThresholdClassifier(
            search, max_gap=options.max_gap, scoring=options.scoring
        )
    result = audit(model.fit(*training), *held_out)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # these two are yardsticks, and not the user's model
        plain = clone(search).set_params(max_gap=1).fit(*training)
        unaware = clone(model).fit(_hiding_groups(G, test)[train], y[train])
        comparison = Comparison(
            plain=audit(plain, *held_out),
            unseen=audit(unaware, *held_out),
            graph=G.whole,
            max_gap=options.max_gap,
            decides_by_group=options.thresholds,
        )

    table = prediction_table(model, G.whole, options.id)
    roles = np.full(len(table), "unlabelled")
    roles[G.nodes[train]], roles[G.nodes[test]] = "training", "held-out"
    table.insert(table.shape[1], "role", roles, allow_duplicates=True)
    sfg.save_model(model_file, model, data.encoder)
    write_csv(table, predictions)
    report.write_text(render_report(result, data.encoder, comparison, options.warnings()), "utf-8")
    return result, comparison.plain, len(test)


def _split(y: np.ndarray, options: Namespace) -> list[np.ndarray]:
    classes, counts = np.unique(y, return_counts=True)
    if counts.min() < _MIN_LABELS_A_CLASS:
        raise ValueError(
            f"The label {classes.tolist()[counts.argmin()]!r} of {options.label!r} is in only "
            f"{counts.min()} rows, and a class needs {_MIN_LABELS_A_CLASS}."
        )
    rows = np.arange(len(y))
    return train_test_split(rows, test_size=_HELD_OUT, stratify=y, random_state=options.seed)


def _hiding_groups(G: Graph, rows: np.ndarray) -> Graph:
    groups = G.data.groups
    assert groups is not None
    codes = groups.codes.copy()
    codes[G.nodes[rows]] = UNKNOWN
    return G.derive(lambda data: replace(data, groups=replace(groups, codes=codes)))
