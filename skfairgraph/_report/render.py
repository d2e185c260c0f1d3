"""The report: one self-contained page that a non-specialist can act on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import jinja2
import numpy as np

from .._compose.wrapped import steps_of_fitted
from .._io.tables.encoder import ColumnEncoder
from .._utils.text import amount
from ..metrics import Audit, RegressionAudit
from ..metrics._audit_base import IN_SAMPLE_NOTE
from . import about, causes, pictures
from .charts import Scale
from .verdict import NAMES, describe_limit, explain_verdict, is_refuted

_GAPS = {"delta_sp": "Selection gap", "delta_eo": "Opportunity gap"}
_RULES = {
    "none": "No limit",
    "both": "Both gaps",
    **{key: f"The {name} alone" for key, name in NAMES.items()},
}
_SMALL_GROUP = 50  # below this, a rate is uncertain by 14 points either way
_LEAST_SKILL = 0.02  # in balanced accuracy, above that of guessing; or in R²


@dataclass(frozen=True)
class Run:
    """What a command knows beyond its audit."""

    notes: Sequence[str] = ()
    data: Sequence[str] = ()  # lines such as "Rows: 400"
    plain: Any = None  # the audit of the model with no regard to fairness, on held-out rows
    training_share: float = 1.0  # of the labelled rows


def render_report(
    result: Any,
    encoder: ColumnEncoder | None = None,
    run: Run | None = None,
    label: str | None = None,
) -> str:
    if not isinstance(encoder, ColumnEncoder | None):
        raise ValueError(f"encoder must be the one that read_graph returned. Got {encoder!r:.80}.")
    run, subject = run or Run(), result._subject
    columns = encoder if subject and subject.estimator is not None else None
    rows = result.by_group.reset_index()
    if isinstance(result, RegressionAudit):
        page, own = "numbers.html", _of_numbers(result)
    else:
        page, own = "report.html", _of_classes(result, run, columns)
    notes = (
        about.without_advice(each) for each in [*run.notes, *result.notes] if each != IN_SAMPLE_NOTE
    )
    return (
        _pages()
        .get_template(page)
        .render(
            **own,
            result=result,
            label=label or (encoder and encoder.label) or (subject and subject.label),
            sensitive=subject and subject.outcomes.groups.title,
            n_audited=rows.drop_duplicates("group")["n"].sum(),
            plain=run.plain,
            notes=[*filter(None, notes)],
            is_in_sample=IN_SAMPLE_NOTE in result.notes,
            small_groups=rows.loc[rows["n"] < _SMALL_GROUP, "group"].unique().tolist(),
            carriers=subject and causes.carriers(subject, columns),
            facts=about.facts(subject, run.data),
        )
    )


def _of_numbers(result: RegressionAudit) -> dict[str, Any]:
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


def _of_classes(result: Audit, run: Run, columns: ColumnEncoder | None) -> dict[str, Any]:
    subject = result._subject
    last = subject and subject.estimator is not None and steps_of_fitted(subject.estimator)[-1]
    model: Any = last if hasattr(last, "verdict_") else None  # one that was given a bound
    if subject:
        causes.check_unchanged(subject)
        model = None if subject.is_one_attribute else model
    blocks, rows = _blocks(result), result.by_group.reset_index()
    extremes = _extremes(blocks, beyond_noise=False)
    is_over = result.gaps.loc["delta_sp", "low"] > 0
    clearest = _extremes(blocks, beyond_noise=True) if is_over else extremes
    is_left_out = rows["true_positive_rate"].isna() & (rows["n"] > 0)
    return {
        "verdict": _verdict(result, model),
        "limit": model and describe_limit(model),
        "explanation": model and explain_verdict(model, run.training_share),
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


@cache  # compiling the templates takes longer than filling them in
def _pages() -> jinja2.Environment:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    pages.filters["percent"] = lambda value: "–" if np.isnan(value) else f"{value:.1%}"
    pages.filters["points"] = lambda value: "–" if np.isnan(value) else f"{100 * value:z.1f}"
    pages.filters["plain"] = lambda name: (
        int(name) if isinstance(name, float) and name % 1 == 0 else name
    )
    pages.filters["ratio"] = lambda value: "–" if np.isnan(value) else f"{value:.2f}"
    pages.filters["amount"] = lambda value: "–" if np.isnan(value) else amount(value)
    pages.filters["count"] = "{:,}".format
    pages.tests["measured"] = lambda value: not np.isnan(value)
    return pages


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
    is_over = (result.gaps["low"] > 0).any()
    if _is_useless(result):
        return "over" if is_over else "useless"
    if result.gaps["value"].isna().all():
        return "unknown"
    if model is not None and not model.gaps_.empty:
        is_broken = model.verdict_ != "missed" and is_refuted(model, result)
        return "refuted" if is_broken else model.verdict_
    return "over" if is_over else "unsure"
