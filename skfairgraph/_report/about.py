"""What a reviewer must know of the model and the data."""

import re
from collections.abc import Sequence
from typing import Any

from .. import __version__
from .._compose.wrapped import estimators_within
from ..metrics._audit_base import Subject

# Notes end with advice for whoever ran the program, which means nothing to the report's reader.
_ADVICE = re.compile(r" --[a-z]|^--[a-z]|with_rule|FairGNNClassifierCV")
# Plainer words for some headings of read_graph's summary.
_HEADINGS = {
    "Numbers": "Columns of numbers",
    "Dates": "Columns of dates",
    "Levels": "Columns of text",
    "Labels": "Outcomes",
    "Clusters": "Sets of rows that belong together",
}


def without_advice(note: str) -> str:
    clauses = [each for each in re.split(r"(?<=[.;]) ", note) if not _ADVICE.search(each)]
    return re.sub(r";$", ".", " ".join(clauses))


def facts(subject: Subject | None, data: Sequence[str]) -> list[tuple[str, str]]:
    """Headings and their texts. ``data`` has the lines of ``read_graph``'s summary, if any."""
    model, graph = (subject.estimator, subject.graph) if subject else (None, None)
    rows = [("Model", _describe(model) if subject else "Not recorded: the audit was stored.")]
    for heading, _, text in (line.partition(": ") for line in data):
        rows.append((_HEADINGS.get(heading, heading), text))
    if subject and (pairs := subject.pairs):
        people = f"{pairs.graph.data.n_nodes:,} people"
        rows.append(
            ("Data", f"{len(pairs):,} pairs of {people}. Each row of this report is a pair.")
        )
    elif graph is not None and not data:
        n_links = graph.data.links.n_edges
        columns = "" if model is None else f", {graph.shape[1]:,} columns"
        rows.append(("Data", f"{graph.data.n_nodes:,} people{columns} and {n_links:,} links"))
    weights = subject and subject.outcomes.weights
    if weights is not None and weights.min() < weights.max():
        rows.append(("Weights", "Rates and gaps weight the rows. Counts of rows do not."))
    if model is not None:
        rows.append(("Seed", _seed(model)))
    return [*rows, ("Version", f"skfairgraph {__version__}")]


def _describe(model: Any) -> str:
    if model is None:
        return "Not known: only its predictions were audited."
    from .._models.description import describe_fitted  # which loads torch

    return describe_fitted(model)


def _seed(model: Any) -> str:
    parts = list(estimators_within(model))
    seeded = [each for each in parts if hasattr(each, "random_state")]
    for each in seeded:
        if (seed := getattr(each, "seed_", each.random_state)) is not None:
            return "Not recorded" if hasattr(seed, "randint") else str(seed)  # a RandomState
    return "Not recorded" if seeded else "None is needed: its fit draws no lots"
