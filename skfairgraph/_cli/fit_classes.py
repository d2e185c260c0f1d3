"""``skfairgraph fit``, for a label that is a class."""

import warnings
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils import Bunch

import skfairgraph as sfg

from .._io.tables.labels import MIN_LABELS_A_CLASS
from .._report.verdict import explain_verdict, is_refuted, proven_bound, rows_needed
from .._rules.goal import GOAL_RULES
from ..metrics import Audit, audit
from .fitting import Fitted, clusters_of, split_rows, write_results
from .inputs import positive_label, refuse_flags
from .outputs import audit_as_data

_IN_SAMPLE = (
    "The model saw these rows' groups, though not their labels, so their selection gap flatters "
    "it. The verdict is about new people."
)


def check_options(options: Namespace) -> None:
    reason = f"the label {options.label!r} is read as classes. Use --max-gap, or --task"
    refuse_flags(options, ["lam", "keep_wild_labels"], reason)


def _make_model(options: Namespace, positive: Any) -> Any:
    given = {name: getattr(options, name) for name in GOAL_RULES}
    goal = {name: value for name, value in given.items() if value is not None}
    search = sfg.FairGNNClassifierCV(
        infer_groups=options.infer_groups is not False,
        neighbour_labels=options.neighbour_labels,
        pos_label=positive,
        verbose=not options.quiet,
        random_state=options.seed,
    )
    if options.thresholds:
        return sfg.FairThresholdClassifier(search, **goal)
    return search.set_params(**goal)


def fit_and_write(options: Namespace, data: Bunch, folder: Path) -> Fitted:
    G, y = data.graph, data.target
    model = _make_model(options, positive_label(y, options.positive))
    train, test = _split(data, options)
    known = G if options.split is None else G.hide_groups(test)
    training, held_out = (known[train], y[train]), (G[test], y[test])

    model.fit(*training, groups=clusters_of(data, train))
    result = audit(model, *held_out, groups=clusters_of(data, test))
    if options.split is not None:
        result = result._out_of_sample()
    _withdraw_if_refuted(model, result)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # this is a yardstick, and not the user's model
        unbounded = model.with_rule(
            *training, groups=clusters_of(data, train), max_gap=1, min_ratio=None
        )
        plain = audit(unbounded, *held_out, groups=clusters_of(data, test))
    write_results(options, data, model, (result, plain), (train, test), folder)

    share = 1 - len(test) / len(y)
    summary = {
        "verdict": model.verdict_,
        "expected_gaps": model.gaps_.to_dict("index"),
        "proven_bound": proven_bound(model),
        "labels_needed": rows_needed(model, share),
        "description": model.description_,
        "frontier": model.frontier_.to_dict("records"),
        "n_held_out": len(test),
        **audit_as_data(result),
        "plain": audit_as_data(plain),
    }
    verdict = f"Verdict: {model.verdict_}. {explain_verdict(model, share)}"
    caveats = [_IN_SAMPLE] if result._is_in_sample else []
    return Fitted(summary, result, [*caveats, model.description_, verdict])


def _withdraw_if_refuted(model: Any, result: Audit) -> None:
    """The held-out rows are a second opinion, and a bound that they refute is not proven."""
    if model.gap_met_ and is_refuted(model, result):
        model.verdict_ = "unproven"
        warnings.warn(
            "Cross-validation showed the limit to be met, but the held-out rows show a wider gap.",
            stacklevel=1,
        )


def _split(data: Bunch, options: Namespace) -> list[np.ndarray]:
    y = data.target
    if options.split is None:
        _check_classes(y, slice(None), options.label)  # first, since the draw is stratified
    train, test = split_rows(options, data, stratify=y)
    if options.split is not None or data.clusters is not None:
        flag = "--cluster" if options.split is None else "--split"
        _check_classes(y, train, options.label, f" that {flag} leaves for training")
    return [train, test]


def _check_classes(y: np.ndarray, rows: Any, label: str, which: str = "") -> None:
    classes, codes = np.unique(y, return_inverse=True)
    counts = np.bincount(codes[rows], minlength=len(classes))
    if counts.min() < MIN_LABELS_A_CLASS:
        advice = " To predict a number, pass --task regression."
        raise ValueError(
            f"The label {classes.tolist()[counts.argmin()]!r} of {label!r} is in only "
            f"{counts.min()} of the rows{which}, and a class needs {MIN_LABELS_A_CLASS}."
            f"{advice if classes.dtype.kind in 'if' else ''}"
        )
