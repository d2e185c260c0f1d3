"""``skfairgraph fit``."""

import warnings
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from textwrap import fill
from typing import Any

import numpy as np
from sklearn.model_selection import train_test_split
from sklearn.utils import Bunch

import skfairgraph as sfg

from .._io.tables.labels import MIN_LABELS_A_CLASS
from .._io.tables.split import HELD_OUT_SHARE
from .._report.render import Run, render_report
from .._report.verdict import explain_verdict, is_refuted, proven_bound, rows_needed
from .._rules.goal import GOAL_RULES
from .._utils.text import printable
from ..metrics import Audit, audit
from ..metrics._audit import IN_SAMPLE_NOTE
from .audit import describe, notes_for_report
from .inputs import describe_files, positive_label, read_training_data
from .outputs import prediction_table, write_csv
from .staging import staged

_WIDTH = 100
_FILES = ["model.skops", "predictions.csv", "report.html"]


def run(options: Namespace) -> tuple[dict[str, Any], str]:
    with staged(options.out, options.overwrite, _FILES) as draft:
        data = read_training_data(options)
        if not options.json:  # now, so that a mistake can be seen before the long wait
            lines = (fill(printable(each), _WIDTH, subsequent_indent="  ") for each in data.summary)
            print(*lines, "", sep="\n", flush=True)
        files = (draft / name for name in _FILES)
        model, result, plain, n_held_out = _fit_and_write(options, data, *files)
    out, share = Path(options.out).expanduser().resolve(), 1 - n_held_out / len(data.target)
    summary = {
        "out": str(out),
        "read": data.summary,
        "verdict": model.verdict_,
        "expected_gaps": model.gaps_.to_dict("index"),
        "proven_bound": proven_bound(model),
        "labels_needed": rows_needed(model, share),
        "description": model.description_,
        "frontier": model.frontier_.to_dict("records"),
        "n_held_out": n_held_out,
        **describe(result),
        "plain": describe(plain),
    }
    verdict = f"Verdict: {model.verdict_}. {explain_verdict(model, share)}"
    parts = [
        f"On {n_held_out:,} held-out rows:",
        str(replace(result, notes=())),
        fill(model.description_, _WIDTH),
        fill(printable(verdict), _WIDTH),
        f"Wrote {', '.join(_FILES)} to {out}",
    ]
    return summary, "\n\n".join(parts)


def _make_model(options: Namespace, positive: Any) -> Any:
    goal = {name: getattr(options, name) for name in GOAL_RULES}
    search = sfg.FairGNNClassifierCV(
        infer_groups=options.infer_groups,
        neighbour_labels=options.neighbour_labels,
        pos_label=positive,
        verbose=not options.quiet,
        random_state=options.seed,
    )
    if options.thresholds:
        return sfg.FairThresholdClassifier(search, **goal)
    return search.set_params(**goal)


def _fit_and_write(
    options: Namespace, data: Bunch, model_file: Path, predictions: Path, report: Path
) -> tuple[Any, Audit, Audit, int]:
    """The model, its audit and that of its plain rule, and the number of rows that they are on."""
    G, y = data.graph, data.target
    model = _make_model(options, positive_label(y, options.positive))
    train, test = _split(data, options)
    known = G if options.split is None else G.hide_groups(test)
    training, held_out = (known[train], y[train]), (G[test], y[test])

    result = audit(model.fit(*training), *held_out)
    if options.split is not None:
        result = replace(
            result, notes=tuple(each for each in result.notes if each != IN_SAMPLE_NOTE)
        )
    _withdraw_if_refuted(model, result)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # this is a yardstick, and not the user's model
        plain = audit(model.with_rule(*training, max_gap=1, min_ratio=None), *held_out)

    roles = np.full(len(G.whole), "unlabelled")
    roles[G.nodes[train]], roles[G.nodes[test]] = "training", "held-out"
    table = prediction_table(model, data, role=roles)
    sfg.save_model(model_file, model, data.encoder)
    write_csv(table, predictions)
    lines = [describe_files(options), *data.summary]
    lines += [f"Held out: {len(test):,} labelled rows, drawn by lot"] * (options.split is None)
    run = Run(notes_for_report(options), lines, plain, len(train) / len(y))
    report.write_text(render_report(result, data.encoder, run), "utf-8")
    return model, result, plain, len(test)


def _withdraw_if_refuted(model: Any, result: Audit) -> None:
    """The held-out rows are a second opinion, and a bound that they refute is not proven."""
    if model.gap_met_ and is_refuted(model, result):
        model.verdict_ = "unproven"
        warnings.warn(
            "Cross-validation showed the limit to be met, but the held-out rows show a wider gap.",
            stacklevel=1,
        )


def _split(data: Bunch, options: Namespace) -> list[np.ndarray]:
    y, is_stated = data.target, options.split is not None
    classes, codes = np.unique(y, return_inverse=True)
    counts = np.bincount(codes[~data.is_held_out] if is_stated else codes, minlength=len(classes))
    if counts.min() < MIN_LABELS_A_CLASS:
        raise ValueError(
            f"The label {classes.tolist()[counts.argmin()]!r} of {options.label!r} is in only "
            f"{counts.min()} rows{' that --split leaves for training' * is_stated}, and a class "
            f"needs {MIN_LABELS_A_CLASS}."
        )
    if is_stated:
        for rows, side in [(~data.is_held_out, "training"), (data.is_held_out, "held-out")]:
            if np.count_nonzero(data.graph[rows].groups.sizes) < 2:
                raise ValueError(f"--split leaves fewer than two groups among the {side} rows.")
        return [np.flatnonzero(~data.is_held_out), np.flatnonzero(data.is_held_out)]
    rows = np.arange(len(y))
    return train_test_split(rows, test_size=HELD_OUT_SHARE, stratify=y, random_state=options.seed)
