"""Where a gap comes from: the columns that move the groups' scores apart, or that reveal them."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._base.tags import takes_graphs
from .._graph import Graph
from .._graph.group_columns import group_association
from .._io.tables.encoder import ColumnEncoder
from .._utils.seeds import private_generator
from ..inspection._columns import read_columns
from ..metrics import edge_homophily
from ..metrics._audit import Subject

_TOP_COLUMNS = 8
_NODES_A_GROUP = 500  # these place a column's part to about a point


class Extremes(NamedTuple):
    """The class with the widest gap in selection, and its most and least selected groups' rows."""

    label: Any
    most: dict[str, Any]
    least: dict[str, Any]


def drivers(subject: Subject, extremes: Extremes, encoder: Any) -> dict[str, Any] | None:
    """Each column's part in the difference between the two groups' mean scores."""
    model, graph, outcomes, _ = subject
    if graph is None or not (takes_graphs(model) and hasattr(model, "predict_proba")):
        return None
    # This loads torch, which a report on bare predictions should not wait for.
    from ..inspection._explain import REST, RULE, explain_contrast

    if extremes.label not in model.classes_.tolist():
        return None
    names, rng = outcomes.groups.names.tolist(), private_generator()
    weights = np.ones(len(graph)) if outcomes.weights is None else outcomes.weights
    members = (
        np.flatnonzero((outcomes.groups.codes == names.index(each["group"])) & (weights > 0))
        for each in (extremes.most, extremes.least)
    )
    first, second = (rng.permutation(each)[:_NODES_A_GROUP] for each in members)
    nodes = np.concatenate([first, second])
    if (model.predict(graph[nodes]) == outcomes.classes[outcomes.predicted[nodes]]).mean() < 0.995:
        raise ValueError("The model has changed since it was audited. Audit it again.")
    signs = np.concatenate([weights[each] / weights[each].sum() for each in (first, second)])
    signs[len(first) :] *= -1
    total, parts = explain_contrast(model, graph[nodes], signs, extremes.label, encoder)
    parts = parts[parts.abs() > 1e-9]
    parts, rule = parts[parts.index != RULE], parts[parts.index == RULE]
    shown = parts[parts.drop(REST, errors="ignore").abs().nlargest(_TOP_COLUMNS).index].sort_values(
        ascending=False
    )
    rest = [(REST, parts.sum() - shown.sum())] * (len(parts) > len(shown))
    return {
        "parts": [*shown.items(), *rest, *rule.items()],
        "total": total,
        "has_rule": len(rule) > 0,
        "n_rows": len(nodes),
    }


def carriers(graph: Graph | None, encoder: ColumnEncoder | None) -> dict[str, Any] | None:
    """The columns most related to the group, and how much the links stay within it."""
    if graph is None or graph.groups is None:
        return None
    data, (names, owner_of) = graph.data, read_columns(encoder, graph, [])
    assert data.groups is not None
    strengths = pd.Series(group_association(data.X, data.groups), np.array(names)[owner_of])
    ends = np.bincount(data.groups.codes + 1, np.diff(data.A.indptr))[1:]
    return {
        "columns": strengths.groupby(level=0).max().dropna().nlargest(_TOP_COLUMNS).to_dict(),
        "within": edge_homophily(graph.whole) if data.A.nnz else np.nan,
        "by_chance": ((ends / max(ends.sum(), 1)) ** 2).sum(),
    }
