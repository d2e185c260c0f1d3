"""The report: one self-contained page that a non-specialist can act on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import jinja2
import numpy as np

from .._io.tables.encoder import ColumnEncoder, check_encoder
from .._utils.text import amount
from ..metrics import RegressionAudit
from . import about, causes, contents

_SMALL_GROUP = 50  # below this, a rate is uncertain by 14 points either way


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
    """The page for an ``Audit`` or a ``RegressionAudit``, as HTML."""
    check_encoder(encoder)
    run, subject = run or Run(), result._subject
    # Without a model, the graph's X was not made by this encoder.
    columns = encoder if subject and subject.estimator is not None else None
    rows = result.by_group.reset_index()
    if isinstance(result, RegressionAudit):
        page, own = "numbers.html", contents.of_numbers(result)
    else:
        page, own = "report.html", contents.of_classes(result, run.training_share, columns)
    # The page has plainer words of its own for in-sample gaps.
    notes = map(about.without_advice, [*run.notes, *result._out_of_sample().notes])
    template = _pages().get_template(page)
    return template.render(
        **own,
        result=result,
        label=label or (encoder and encoder.label) or (subject and subject.label),
        sensitive=subject and subject.outcomes.groups.title,
        n_audited=rows.drop_duplicates("group")["n"].sum(),
        plain=run.plain,
        notes=[*filter(None, notes)],
        is_in_sample=result._is_in_sample,
        small_groups=rows.loc[rows["n"] < _SMALL_GROUP, "group"].unique().tolist(),
        carriers=subject and causes.carriers(subject, columns),
        facts=about.facts(subject, run.data),
    )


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
