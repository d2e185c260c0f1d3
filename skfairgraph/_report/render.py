"""The report: one self-contained page that a non-specialist can act on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jinja2
import numpy as np

from .._compose.wrapped import steps_of_fitted
from .._io.tables.encoder import ColumnEncoder
from ..metrics import Audit
from ..metrics._audit import IN_SAMPLE_NOTE
from ..metrics._confusion import RATES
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
_LEAST_SKILL = 0.02  # in balanced accuracy, above that of guessing


@dataclass(frozen=True)
class Run:
    """What a command knows beyond its audit."""

    notes: Sequence[str] = ()
    data: Sequence[str] = ()  # lines such as "Rows: 400"
    plain: Audit | None = None  # of the same scores with no bound, on rows that were held out
    training_share: float = 1.0  # of the labelled rows


def render_report(
    result: Audit,
    encoder: ColumnEncoder | None = None,
    run: Run | None = None,
    label: str | None = None,
) -> str:
    if not isinstance(encoder, ColumnEncoder | None):
        raise ValueError(f"encoder must be the one that read_graph returned. Got {encoder!r:.80}.")
    run, subject = run or Run(), result._subject
    last = subject and subject.estimator is not None and steps_of_fitted(subject.estimator)[-1]
    model: Any = last if hasattr(last, "verdict_") else None  # one that was given a bound
    columns = encoder if subject and subject.estimator is not None else None
    blocks, rows = _blocks(result), result.by_group.reset_index()
    extremes = _extremes(blocks)
    notes = (
        about.without_advice(each) for each in [*run.notes, *result.notes] if each != IN_SAMPLE_NOTE
    )
    return (
        _pages()
        .get_template("report.html")
        .render(
            result=result,
            label=label or (encoder and encoder.label) or (subject and subject.label),
            sensitive=subject and subject.outcomes.groups.title,
            n_audited=rows.drop_duplicates("group")["n"].sum(),
            verdict=_verdict(result, model),
            limit=model and describe_limit(model),
            explanation=model and explain_verdict(model, run.training_share),
            model=model,
            plain=run.plain,
            notes=[*filter(None, notes)],
            is_in_sample=IN_SAMPLE_NOTE in result.notes,
            small_groups=rows.loc[rows["n"] < _SMALL_GROUP, "group"].unique().tolist(),
            left_out=rows.loc[rows["true_positive_rate"].isna() & (rows["n"] > 0), "group"]
            .unique()
            .tolist(),
            blocks=blocks,
            extremes=extremes,
            gap_names=_GAPS,
            rule_names=_RULES,
            calibration=pictures.calibration_charts(result),
            cutoffs=pictures.cutoff_chart(result),
            tradeoff=pictures.tradeoff_chart(result, model),
            drivers=subject and extremes and causes.drivers(subject, extremes, columns),
            carriers=subject and causes.carriers(subject.graph, columns),
            facts=about.facts(subject, run.data),
        )
    )


def _pages() -> jinja2.Environment:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    pages.filters["percent"] = lambda value: "–" if np.isnan(value) else f"{value:.1%}"
    pages.filters["points"] = lambda value: "–" if np.isnan(value) else f"{100 * value:z.1f}"
    pages.filters["ratio"] = lambda value: "–" if np.isnan(value) else f"{value:.2f}"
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
                rate: Scale.around(part[[f"{rate}_low", f"{rate}_high"]], n_steps=4)
                for rate in RATES
            },
        }
        for label, part in parts
    ]


def _extremes(blocks: list[dict[str, Any]]) -> causes.Extremes | None:
    found = []
    for block in blocks:
        rows = [each for each in block["rows"] if not np.isnan(each["selection_rate"])]
        rows.sort(key=lambda each: each["selection_rate"])
        found += [causes.Extremes(block["label"], rows[-1], rows[0])] if len(rows) > 1 else []
    return max(
        found,
        key=lambda each: each.most["selection_rate"] - each.least["selection_rate"],
        default=None,
    )


def _verdict(result: Audit, model: Any) -> str:
    gaps, rates = result.gaps.loc[list(_GAPS)], result.by_group["selection_rate"].dropna()
    n_classes = 2 if result.pos_label is not None else result.by_group.index.levshape[1]
    is_constant = (rates % 1 == 0).all() and gaps["value"].max() == 0
    if is_constant or result.balanced_accuracy < 1 / n_classes + _LEAST_SKILL:
        return "useless"
    if gaps["value"].isna().all():
        return "unknown"
    if model is not None and not model.gaps_.empty:
        return (
            "refuted"
            if model.verdict_ != "missed" and is_refuted(model, result)
            else model.verdict_
        )
    return "over" if (gaps["low"] > 0).any() else "unsure"
