"""``skfairgraph fit``."""

import warnings
from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import train_test_split

import skfairgraph as sfg

from .._graph import Graph
from .._graph.categories import UNKNOWN
from ..metrics import audit
from .audit import describe
from .inputs import positive_label, read_training_data
from .outputs import check_free, prediction_table, staged, write_csv
from .report import Comparison, render_report

_HELD_OUT = 0.3
_MIN_LABELS_A_CLASS = 4


def run(options: Namespace) -> tuple[dict[str, Any], str]:
    names = ["model.skops", "predictions.csv", "report.html"]
    out, data = check_free(options.out, options.overwrite, names), read_training_data(options)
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
    with staged(out) as draft:
        draft.mkdir()
        sfg.save_model(draft / names[0], model, data.encoder)
        write_csv(table, draft / names[1])
        page = render_report(result, data.encoder, comparison, options.warnings())
        (draft / names[2]).write_text(page, "utf-8")
    summary = {
        "out": str(out),
        "n_held_out": len(test),
        **describe(result),
        "plain": describe(comparison.plain),
    }
    return (
        summary,
        f"On {len(test):,} held-out rows:\n\n{replace(result, notes=())}\n\n"
        f"Wrote {', '.join(names)} to {out}",
    )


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
