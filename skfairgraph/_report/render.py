"""The report: one self-contained page that a non-specialist can act on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from .._graph import Graph
from .._graph.group_columns import group_association
from .._io.tables.encoder import ColumnEncoder
from ..metrics import Audit, edge_homophily
from ..metrics._audit import IN_SAMPLE_NOTE
from .verdict import NAMES, describe_limit, explain_verdict

_GAPS = {"delta_sp": "Selection gap", "delta_eo": "Opportunity gap"}
_RULES = {
    "none": "No limit",
    "both": "Both gaps",
    **{key: f"The {name} alone" for key, name in NAMES.items()},
}
_TOP_COLUMNS = 8
_SMALL_GROUP = 50  # below this, a rate is uncertain by 14 points either way


@dataclass(frozen=True)
class Comparison:
    """What ``fit`` knows beyond the audit of its model."""

    model: Any  # with a verdict
    plain: Audit  # of the same scores with no bound
    graph: Graph
    labels_needed: int | None


def render_report(
    result: Audit,
    recipe: ColumnEncoder,
    comparison: Comparison | None = None,
    notes: Sequence[str] = (),
) -> str:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    pages.filters["percent"] = lambda value: "–" if np.isnan(value) else f"{value:.1%}"
    pages.filters["points"] = lambda value: "–" if np.isnan(value) else f"{100 * value:.1f}"
    groups = result.by_group.reset_index()
    is_constant = bool(
        (groups["selection_rate"].dropna() % 1 == 0).all() and result.gaps["value"].max() == 0
    )
    return pages.get_template("report.html").render(
        result=result,
        label=recipe.label,
        sensitive=" and ".join(recipe.sensitive),
        groups=groups.to_dict("records"),
        n_audited=groups.drop_duplicates("group")["n"].sum(),
        small_groups=groups.loc[groups["n"] < _SMALL_GROUP, "group"].unique().tolist(),
        gap_names=_GAPS,
        verdict=_verdict(result, comparison, is_constant),
        comparison=comparison,
        limit=comparison and describe_limit(comparison.model),
        explanation=comparison and explain_verdict(comparison.model, comparison.labels_needed),
        rule_names=_RULES,
        carriers=comparison and _carriers(comparison.graph),
        # A comparison has its own, fuller account of in-sample gaps.
        notes=[
            *notes,
            *(note for note in result.notes if note != IN_SAMPLE_NOTE or comparison is None),
        ],
    )


def _verdict(result: Audit, comparison: Comparison | None, is_constant: bool) -> str:
    n_classes = 2 if result.pos_label is not None else result.by_group.index.levshape[1]
    if is_constant or result.balanced_accuracy < 1 / n_classes + 0.02:
        return "useless"
    if comparison is not None and not comparison.model.gaps_.empty:
        return comparison.model.verdict_
    gaps = result.gaps.loc[list(_GAPS)]
    if gaps["value"].isna().all():
        return "unknown"
    return "over" if (gaps["low"] > 0).any() else "unsure"


def _carriers(graph: Graph) -> dict[str, Any]:
    """The columns most related to the group, and how much the links stay within it."""
    groups = graph.groups
    assert groups is not None
    strengths = pd.Series(group_association(graph.X, groups), graph.feature_names)
    ends = np.bincount(groups.codes + 1, np.diff(graph.A.indptr))[1:]
    return {
        "columns": strengths.dropna().nlargest(_TOP_COLUMNS).to_dict(),
        "within": edge_homophily(graph),
        "by_chance": ((ends / max(ends.sum(), 1)) ** 2).sum(),
    }
