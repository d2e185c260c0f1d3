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
from .._report.render import Comparison, render_report
from .._report.verdict import explain_verdict, proven_bound
from .._rules.goal import GOAL_RULES
from .._utils.text import printable
from ..metrics import Audit, audit
from .audit import describe
from .inputs import positive_label, read_training_data
from .outputs import prediction_table, write_csv
from .staging import staged

_HELD_OUT = 0.3  # more than is usual, because gaps need more rows than accuracy does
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
    out = Path(options.out).expanduser().resolve()
    summary = {
        "out": str(out),
        "read": data.summary,
        "verdict": model.verdict_,
        "expected_gaps": model.gaps_.to_dict("index"),
        "proven_bound": proven_bound(model),
        "labels_needed": _rows_needed(model),
        "description": model.description_,
        "frontier": model.frontier_.to_dict("records"),
        "n_held_out": n_held_out,
        **describe(result),
        "plain": describe(plain),
    }
    verdict = f"Verdict: {model.verdict_}. {explain_verdict(model, _rows_needed(model))}"
    parts = [
        f"On {n_held_out:,} held-out rows:",
        str(replace(result, notes=())),
        fill(model.description_, _WIDTH),
        fill(printable(verdict), _WIDTH),
        f"Wrote {', '.join(_FILES)} to {out}",
    ]
    return summary, "\n\n".join(parts)


def _rows_needed(model: Any) -> int | None:
    """The labelled rows that a table needs, since some of them are held out from the model."""
    return model.labels_needed_ and int(float(f"{model.labels_needed_ / (1 - _HELD_OUT):.2g}"))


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
    train, test = _split(y, options)
    training, held_out = (G[train], y[train]), (G[test], y[test])

    result = audit(model.fit(*training), *held_out)
    _withdraw_if_refuted(model, result)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # this is a yardstick, and not the user's model
        plain = audit(model.with_rule(*training, max_gap=1, min_ratio=None), *held_out)
    comparison = Comparison(model, plain, G.whole, _rows_needed(model))

    roles = np.full(len(G.whole), "unlabelled")
    roles[G.nodes[train]], roles[G.nodes[test]] = "training", "held-out"
    table = prediction_table(model, data, role=roles)
    sfg.save_model(model_file, model, data.encoder)
    write_csv(table, predictions)
    report.write_text(render_report(result, data.encoder, comparison, options.warnings()), "utf-8")
    return model, result, plain, len(test)


def _withdraw_if_refuted(model: Any, result: Audit) -> None:
    """The held-out rows are a second opinion, and a bound that they refute is not proven."""
    lows = result.gaps["low"].reindex(model.gaps_.index)
    if model.gap_met_ and (lows > model.max_gap).any():
        model.verdict_ = "unproven"
        warnings.warn(
            "Cross-validation showed the limit to be met, but the held-out rows show a wider gap.",
            stacklevel=1,
        )


def _split(y: np.ndarray, options: Namespace) -> list[np.ndarray]:
    classes, counts = np.unique(y, return_counts=True)
    if counts.min() < MIN_LABELS_A_CLASS:
        raise ValueError(
            f"The label {classes.tolist()[counts.argmin()]!r} of {options.label!r} is in only "
            f"{counts.min()} rows, and a class needs {MIN_LABELS_A_CLASS}."
        )
    rows = np.arange(len(y))
    return train_test_split(rows, test_size=_HELD_OUT, stratify=y, random_state=options.seed)
