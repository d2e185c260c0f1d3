"""The price of each constraint alone, and of both."""

from dataclasses import replace
from typing import Any

from ..metrics._confusion import roc_auc
from ..metrics._scorers import collect_scores
from .evaluation import Trial
from .path import choose
from .verdict import give_verdict

_NAMES = {"none": "no bound", "both": "both gaps", "selection_ratio": "the ratio"}
_LEAST_GAIN = 0.005  # a model that gains less over chance has nothing to lose


def frontier(plain: Trial, chosen: Trial, qualifies: bool) -> list[dict[str, Any]]:
    """A row for the rule without a bound, for the chosen one, and for the other constraints."""
    evaluator, goal = plain.evaluator, plain.evaluator.goal
    rows = [_row("none", plain, plain, qualifies=True, selected=not chosen.columns)]
    if not chosen.columns:
        return rows
    if goal.max_gap == 1:
        return [*rows, _row("selection_ratio", chosen, plain, qualifies=qualifies, selected=True)]
    for name in dict.fromkeys(["delta_sp", "delta_eo", "both", goal.constraint]):
        if name == goal.constraint:
            rows.append(_row(name, chosen, plain, qualifies=qualifies, selected=True))
        else:
            bounds = replace(goal, constraint=name).bounds
            other = choose(evaluator, plain.rule, bounds)
            is_missed = give_verdict(other, bounds, 0).word == "missed"
            rows.append(_row(name, other.trial, plain, qualifies=not is_missed, selected=False))
    return rows


def _row(
    name: str, trial: Trial, plain: Trial, *, qualifies: bool, selected: bool
) -> dict[str, Any]:
    scores, confusion = trial.evaluator.scores, trial.confusion
    logits = trial.rule.apply(scores.logits, scores.membership)
    auc = roc_auc(scores.labels, logits - logits.mean(axis=0))
    return {
        "constraint": name,
        **collect_scores(confusion, auc, confusion.gap("delta_sp"), confusion.gap("delta_eo")),
        "price": plain.utility - trial.utility,
        "qualifies": qualifies,
        "selected": selected,
    }


def _constraint_name(row: dict[str, Any]) -> str:
    return _NAMES.get(row["constraint"], f"{row['constraint']} alone")


def describe_prices(rows: list[dict[str, Any]]) -> str:
    parts = (
        f"{row['accuracy']:.1%} with {_constraint_name(row)}{' (missed)' * (not row['qualifies'])}"
        for row in rows
    )
    return f"The accuracy is {', '.join(parts)}."


def share_of_gain_lost(plain: Trial, chosen: Trial) -> float:
    """How much of the best rule's gain over one that ignores the nodes a bound costs."""
    evaluator = plain.evaluator
    constants = evaluator.gains * evaluator.base_rates  # the score of giving everyone each class
    chance = (
        constants @ plain.predicted_shares if evaluator.goal.selection_rate else constants.max()
    )
    gain = plain.utility - chance
    return min((plain.utility - chosen.utility) / gain, 1) if gain > _LEAST_GAIN else 0.0
