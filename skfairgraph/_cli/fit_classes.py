"""``skfairgraph fit``, for a label that is a class."""

import warnings
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.model_selection import train_test_split
from sklearn.utils import Bunch

import skfairgraph as sfg

from .._io.tables.labels import MIN_LABELS_A_CLASS
from .._io.tables.split import HELD_OUT_SHARE
from .._report.verdict import explain_verdict, is_refuted, proven_bound, rows_needed
from .._rules.goal import GOAL_RULES
from ..metrics import Audit, audit
from ..metrics._audit_base import IN_SAMPLE_NOTE
from .fitting import Fitted, stated_split, write_results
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

    result = audit(model.fit(*training), *held_out)
    if options.split is not None:
        result = result._out_of_sample()
    _withdraw_if_refuted(model, result)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # this is a yardstick, and not the user's model
        plain = audit(model.with_rule(*training, max_gap=1, min_ratio=None), *held_out)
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
    caveats = [_IN_SAMPLE] if IN_SAMPLE_NOTE in result.notes else []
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
    y, is_stated = data.target, options.split is not None
    classes, codes = np.unique(y, return_inverse=True)
    counts = np.bincount(codes[~data.is_held_out] if is_stated else codes, minlength=len(classes))
    if counts.min() < MIN_LABELS_A_CLASS:
        which = " that --split leaves for training" if is_stated else ""
        advice = " To predict a number, pass --task regression."
        raise ValueError(
            f"The label {classes.tolist()[counts.argmin()]!r} of {options.label!r} is in only "
            f"{counts.min()} of the rows{which}, and a class needs {MIN_LABELS_A_CLASS}."
            f"{advice if classes.dtype.kind in 'if' else ''}"
        )
    if is_stated:
        return stated_split(data)
    rows = np.arange(len(y))
    return train_test_split(rows, test_size=HELD_OUT_SHARE, stratify=y, random_state=options.seed)
