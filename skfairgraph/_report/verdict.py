"""A fitted model's verdict in plain words, for the terminal and the report alike."""

import math
from typing import Any

from ..metrics import Audit
from ..metrics._confusion import RATIO

NAMES = {
    "delta_sp": "selection gap",
    "delta_eo": "opportunity gap",
    "delta_odds": "gap in error rates",
    RATIO: "ratio of selection rates",
}


def proven_bound(model: Any) -> float | None:
    """The tightest bound on the gaps that this model is shown to keep, rounded up."""
    highs = model.gaps_["high"].drop(RATIO, errors="ignore")
    return math.ceil(1000 * highs.max()) / 1000 if len(highs) and highs.max() < 1 else None


def describe_limit(model: Any) -> str:
    gap, ratio = model.limits_["max_gap"], model.limits_["min_ratio"]
    limits = []
    if gap < 1:
        limits.append("1 point" if gap == 0.01 else f"{100 * gap:g} points")
    if ratio is not None:
        limits.append(f"{ratio:g} on the ratio")
    return " and ".join(limits)


def rows_needed(model: Any, training_share: float) -> int | None:
    """The labelled rows that would prove the bound, to two digits, if only this share trains."""
    return model.labels_needed_ and int(float(f"{model.labels_needed_ / training_share:.2g}"))


def is_refuted(model: Any, result: Audit) -> bool:
    """Whether an audit shows a bounded gap, or the ratio, to be beyond its bound."""
    is_wide = (result.gaps["low"].reindex(model.gaps_.index) > model.limits_["max_gap"]).any()
    return bool(is_wide or result.ratios.loc[RATIO, "high"] < (model.limits_["min_ratio"] or 0))


def explain_verdict(model: Any, training_share: float) -> str:
    """What to expect for new people, and what it would take to prove more."""
    if model.gaps_.empty:
        return "No limit was set, so this says nothing of the gaps."
    limit, expected = describe_limit(model), []
    for name, (value, low, high) in model.gaps_.iterrows():
        figures = f"{100 * value:.1f} points ({100 * low:.1f} to {100 * high:.1f})"
        if name == RATIO:
            figures = f"{value:.2f} ({low:.2f} to {high:.2f})"
        expected.append(
            f"the {NAMES[name]} " + ("is unknown" if math.isnan(value) else f"is about {figures}")
        )
    sentences = [
        {
            "met": f"The model keeps your limit of {limit}.",
            "missed": f"No useful model keeps your limit of {limit}, and this is the closest.",
            "unproven": f"The data cannot show whether the model keeps your limit of {limit}.",
        }[model.verdict_],
        f"Going by the training rows, for new people {', and '.join(expected)}.",
    ]
    if model.verdict_ != "met" and (bound := proven_bound(model)) is not None:
        sentences.append(f"The tightest limit that is proven is {100 * bound:.1f} points.")
    if model.verdict_ != "met" and RATIO in model.gaps_.index:
        least = math.floor(100 * model.gaps_.loc[RATIO, "low"]) / 100
        sentences.append(f"The ratio is proven to be at least {least:.2f}.")
    if model.verdict_ == "unproven" and (small := model.small_groups_):
        sentences.append(f"Too few rows to measure: {', '.join(map(str, small))}.")
    elif labels_needed := rows_needed(model, training_share):
        rows = "labelled rows to train on" if training_share == 1 else "labelled rows"
        sentences.append(
            f"Fitting and proving a rule within yours would take about {labels_needed:,} {rows}."
        )
    return " ".join(sentences)
