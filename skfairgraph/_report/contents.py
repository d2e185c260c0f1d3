"""What the page for classes, and the page for numbers, each fill their template with."""

from typing import Any

import numpy as np

from .._base.tags import takes_graphs
from .._compose.wrapped import steps_of_fitted
from .._io.tables.encoder import ColumnEncoder
from .._utils.seeds import private_generator
from ..metrics import Audit, RegressionAudit
from ..metrics._audit_base import Subject
from . import causes, pictures
from .charts import Scale
from .verdict import NAMES, describe_limit, explain_verdict, is_refuted

_GAPS = {"delta_sp": "Selection gap", "delta_eo": "Opportunity gap"}
_RULES = {
    "none": "No limit",
    "both": "Both gaps",
    **{key: f"The {name} alone" for key, name in NAMES.items()},
}
_LEAST_SKILL = 0.02  # in balanced accuracy, above that of guessing; or in R²
_RECHECKED_NODES = 1000  # predicted again, to see whether the model has changed
_LEAST_AGREEMENT = 0.995  # under 1, because rounding may turn a decision that is on its threshold


def of_numbers(result: RegressionAudit) -> dict[str, Any]:
    table = result.by_group.dropna(subset="mean_prediction").reset_index()
    verdict = "useless" if result.r2 < _LEAST_SKILL else "unsure"
    if (result.gaps.loc[["delta_mean", "delta_ks"], "low"] > 0).any():
        verdict = "over"
    return {
        "verdict": verdict if len(table) > 1 else "unknown",
        "rows": table.to_dict("records"),
        "scales": {
            name: Scale.around(table.filter(like=name), unit="amount", n_steps=2)
            for name in ("mean_prediction", "mean_error")
        },
    }


def of_classes(
    result: Audit, training_share: float, columns: ColumnEncoder | None
) -> dict[str, Any]:
    subject = result._subject
    model = None
    if subject:
        _check_unchanged(subject)
        model = _bounded_model(subject)
    blocks, rows = _blocks(result), result.by_group.reset_index()
    extremes = _extremes(blocks, beyond_noise=False)
    is_over = result.gaps.loc["delta_sp", "low"] > 0
    clearest = _extremes(blocks, beyond_noise=True) if is_over else extremes
    is_left_out = rows["true_positive_rate"].isna() & (rows["n"] > 0)
    return {
        "verdict": _verdict(result, model),
        "limit": model and describe_limit(model),
        "explanation": model and explain_verdict(model, training_share),
        "model": model,
        "left_out": rows.loc[is_left_out, "group"].unique().tolist(),
        "blocks": blocks,
        "extremes": extremes,
        "clearest": clearest,
        "is_useless": _is_useless(result),
        "n_classes": _count_classes(result),
        "gap_names": _GAPS,
        "rule_names": _RULES,
        "calibration": pictures.calibration_charts(result),
        "cutoffs": pictures.cutoff_chart(result),
        "tradeoff": pictures.tradeoff_chart(result, model),
        "drivers": subject and clearest and causes.drivers(subject, clearest, columns),
    }


def _bounded_model(subject: Subject) -> Any:
    """The audited model or its last step, if that has a verdict on the audited groups."""
    if subject.estimator is None or subject.is_one_attribute:
        return None
    last = steps_of_fitted(subject.estimator)[-1]
    return last if hasattr(last, "verdict_") else None


def _check_unchanged(subject: Subject) -> None:
    """The page would else mix one model's audit with another's verdict and reasons."""
    model, graph, outcomes = subject.estimator, subject.graph, subject.outcomes
    if graph is not None and model is not None and takes_graphs(model):
        nodes = private_generator().permutation(len(graph))[:_RECHECKED_NODES]
        # All pairs are predicted together, because which edges are hidden depends on the set.
        pairs = subject.pairs
        predicted = model.predict(pairs)[nodes] if pairs else model.predict(graph[nodes])
        is_same = predicted == outcomes.classes[outcomes.predicted[nodes]]
        if is_same.mean() < _LEAST_AGREEMENT:
            raise ValueError("The model has changed since it was audited. Audit it again.")


def _blocks(result: Audit) -> list[dict[str, Any]]:
    """For each judged class, its groups' rows, and a scale for each rate that fits them."""
    table = result.by_group.reset_index()
    table = table[table["n"] > 0]
    parts = table.groupby("class", sort=False) if "class" in table else [(result.pos_label, table)]
    return [
        {
            "label": label,
            "rows": part.to_dict("records"),
            "scales": {
                rate: Scale.around(part[[f"{rate}_low", f"{rate}_high"]], n_steps=2)
                for rate in ("selection_rate", "true_positive_rate")
            },
        }
        for label, part in parts
    ]


def _extremes(blocks: list[dict[str, Any]], *, beyond_noise: bool) -> causes.Extremes | None:
    """The widest difference in selection, or that which is widest beyond its noise."""
    found = []
    for block in blocks:
        rows = [each for each in block["rows"] if not np.isnan(each["selection_rate"])]
        if len(rows) > 1:
            rates, low, high = (
                np.array([row[f"selection_rate{end}"] for row in rows])
                for end in ("", "_low", "_high")
            )
            noise = np.hypot((rates - low)[:, None], high - rates)
            widths = rates[:, None] - rates - beyond_noise * noise
            np.fill_diagonal(widths, -np.inf)
            most, least = divmod(int(widths.argmax()), len(rows))
            found.append((widths.max(), causes.Extremes(block["label"], rows[most], rows[least])))
    return max(found, key=lambda each: each[0])[1] if found else None


def _is_useless(result: Audit) -> bool:
    rates = result.by_group["selection_rate"].dropna()
    is_constant = (rates % 1 == 0).all() and result.gaps["value"].max() == 0
    return is_constant or result.balanced_accuracy < 1 / _count_classes(result) + _LEAST_SKILL


def _count_classes(result: Audit) -> int:
    """Those that occur among the labels, which balanced accuracy is a mean over."""
    if result._subject is not None:
        return max(int(result._subject.outcomes.confusion.matrix.any(axis=1).sum()), 2)
    return 2 if result.pos_label is not None else result.by_group.index.levshape[1]


def _verdict(result: Audit, model: Any) -> str:
    """The word that picks the heading and the colour of the page's first box.

    It is a bounded model's own verdict, or "refuted" if the audit contradicts that. Without a bound
    a gap is "over" what chance explains, or it is "unsure". Else it is "useless" for predictions
    without skill, or "unknown" where no groups can be compared.
    """
    is_over = (result.gaps["low"] > 0).any()
    if _is_useless(result):
        return "over" if is_over else "useless"
    if result.gaps["value"].isna().all():
        return "unknown"
    if model is not None and not model.gaps_.empty:
        is_broken = model.verdict_ != "missed" and is_refuted(model, result)
        return "refuted" if is_broken else model.verdict_
    return "over" if is_over else "unsure"
