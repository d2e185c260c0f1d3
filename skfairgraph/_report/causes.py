"""Where a gap comes from: the columns that move the groups' scores apart, or that reveal them."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._base.tags import takes_graphs
from .._graph.categories import UNKNOWN, Categories
from .._graph.group_columns import group_association
from .._io.tables.encoder import ColumnEncoder
from .._io.tables.reported_columns import read_columns
from .._utils.seeds import private_generator
from ..metrics import edge_homophily
from ..metrics._audit_base import Subject

_TOP_COLUMNS = 8  # the bars that a table shows
_NODES_A_GROUP = 500  # a sample of this size measures a column's part to about a point
_LEAST_PART = 1e-9  # less is rounding


class Extremes(NamedTuple):
    """A class, and the rows of ``by_group`` of the two groups that are compared for it."""

    label: Any
    most: dict[str, Any]  # the group that is selected more often
    least: dict[str, Any]


def drivers(subject: Subject, extremes: Extremes, encoder: Any) -> dict[str, Any] | None:
    """Each column's part in the difference between the two groups' mean scores."""
    model, graph, outcomes = subject.estimator, subject.graph, subject.outcomes
    has_scores = hasattr(model, "predict_proba") or hasattr(model, "decision_function")
    if graph is None or subject.pairs or not (has_scores and takes_graphs(model)):
        return None
    # This loads torch, which a report on bare predictions should not wait for.
    from ..inspection._explain import NEIGHBOURS, REST, RULE, explain_contrast

    if extremes.label not in model.classes_.tolist():
        return None
    names, rng = outcomes.groups.names.tolist(), private_generator()
    weights = outcomes.weights_or_ones
    members = (
        np.flatnonzero((outcomes.groups.codes == names.index(each["group"])) & (weights > 0))
        for each in (extremes.most, extremes.least)
    )
    first, second = (rng.permutation(each)[:_NODES_A_GROUP] for each in members)
    nodes = np.concatenate([first, second])
    signs = np.concatenate([weights[each] / weights[each].sum() for each in (first, second)])
    signs[len(first) :] *= -1
    total, parts = explain_contrast(model, graph[nodes], signs, extremes.label, encoder)
    parts = parts[parts.abs() > _LEAST_PART]
    parts, rule = parts[parts.index != RULE], parts[parts.index == RULE]
    largest = parts.drop(REST, errors="ignore").abs().nlargest(_TOP_COLUMNS).index
    shown = parts[largest].sort_values(ascending=False)
    rest = [(REST, parts.sum() - shown.sum())] if len(parts) > len(shown) else []
    return {
        "parts": [*shown.items(), *rest, *rule.items()],
        "total": total,
        "has_neighbours": NEIGHBOURS in shown.index,
        "has_rule": len(rule) > 0,
        "n_rows": len(nodes),
    }


def carriers(subject: Subject, encoder: ColumnEncoder | None) -> dict[str, Any] | None:
    """The columns most related to the audited groups, and how much the links stay within them."""
    graph, audited = subject.graph, subject.outcomes.groups
    if graph is None or subject.pairs:
        return None
    codes = np.full(graph.data.n_nodes, UNKNOWN)
    codes[graph.nodes] = audited.codes
    groups, known = Categories(codes, audited.names), graph.data.groups
    # The whole graph's groups say more, where they are the same attribute.
    for each in [known, *known.attributes] if known else []:
        if pd.Series(each[graph.nodes].values()).equals(pd.Series(audited.values())):
            groups = each
    whole = graph.whole.derive(lambda data: replace(data, groups=groups))
    names, owner_of = read_columns(encoder, graph, [])
    strengths = pd.Series(group_association(whole.data.X, groups), np.array(names)[owner_of])
    # The number of links' ends in each known group.
    ends = np.bincount(groups.codes + 1, np.diff(whole.A.indptr))[1:]
    return {
        "columns": strengths.groupby(level=0).max().dropna().nlargest(_TOP_COLUMNS).to_dict(),
        "within": edge_homophily(whole) if whole.A.nnz else np.nan,
        "by_chance": ((ends / max(ends.sum(), 1)) ** 2).sum(),
    }
