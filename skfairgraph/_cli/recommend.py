"""``skfairgraph recommend``."""

from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from .._graph import Graph
from .._graph.pair_groups import PairGroups
from .._graph.pairs import NodePairs
from .._links.classifier import FairLinkClassifier
from .._links.ranking import shares_by_code
from .._links.visible import all_edges
from .._report.verdict import describe_limit
from .._utils.text import printable
from ..metrics import audit
from .inputs import read_training_data
from .outputs import audit_as_data, wrap, wrap_summary, write_csv
from .staging import out_path, staged

_HELD_OUT_SHARE = 0.2  # more would leave the model a thinner graph to learn on
_LEAST_LINKS = 20  # fewer leave nothing to learn from, or to measure on


def run(options: Namespace) -> tuple[dict[str, Any], str]:
    with staged(options.out, options.overwrite) as draft:
        data = read_training_data(options)
        G, edges = data.rows, all_edges(data.rows.data)
        if len(edges) < _LEAST_LINKS:
            advice = " Pass --edges." if options.edges is None else ""
            raise ValueError(
                f"Recommending learns from the links that exist. There are {len(edges)}, and it "
                f"needs {_LEAST_LINKS}.{advice}"
            )
        groups, shares = PairGroups(G.groups, options.level), _read_shares(options.shares)
        if shares is not None:
            shares_by_code(shares, groups, edges)  # refuses a wrong name before the long wait
        model, held_out = _fit(G, options)
        table = model.recommend(G, options.k, shares=shares)
        write_csv(table, draft)
        result, scores = audit(model, *held_out), model.predict_proba(held_out[0])[:, 1]
        auc = float(roc_auc_score(held_out[1], scores))
        lists = NodePairs(G, table[["source", "target"]]).ends
        mix = _mix(groups, {"links": edges, "recommendations": lists})
    out = out_path(options.out)
    summary = {
        "out": str(out),
        "read": data.summary,
        "n_recommendations": len(table),
        "shares": mix.to_dict(),
        "verdict": model.verdict_,
        "expected_gaps": model.gaps_.to_dict("index"),
        "description": model.description_,
        "n_held_out": len(scores),
        "roc_auc": auc,
        **audit_as_data(result),
    }
    parts = [
        wrap_summary(data.summary),
        f"On {len(scores):,} held-out pairs, with and without a link, the AUC is {auc:.3f}.",
        str(result),
        wrap(f"{model.description_} {_describe_verdict(model)}"),
        "The share of each group of pairs, which --shares sets for the recommendations:",
        mix.rename(index=printable).round(3).to_string(),
        f"Wrote {len(table):,} recommendations to {out}",
    ]
    return summary, "\n\n".join(parts)


def _read_shares(words: list[str] | None) -> Any:
    if words is None:
        return None
    if words == ["edges"]:
        return "edges"
    try:
        return {name: float(share) for name, share in (each.rsplit("=", 1) for each in words)}
    except ValueError:
        raise ValueError(
            "--shares takes 'edges', or groups of pairs with their shares, as in within=0.7 "
            f"between=0.3. Got {' '.join(words)!r}."
        ) from None


def _fit(G: Graph, options: Namespace) -> tuple[FairLinkClassifier, tuple[NodePairs, np.ndarray]]:
    """The model, and the pairs that it was not fitted on with their labels."""
    P, y = NodePairs.sample(
        G, non_edges=options.non_edges, level=options.level, random_state=options.seed
    )
    # The sample is in a random order already, so the first of each class are drawn by lot.
    is_held = np.zeros(len(y), bool)
    for label in (0, 1):
        is_held[np.flatnonzero(y == label)[: int(_HELD_OUT_SHARE * y.sum())]] = True
    given = {name: getattr(options, name) for name in ("max_gap", "constraint", "drop_bias")}
    parameters = {name: value for name, value in given.items() if value is not None}
    model = FairLinkClassifier(**parameters, random_state=options.seed)
    return model.fit(P[~is_held], y[~is_held]), (P[is_held], y[is_held])


def _mix(groups: PairGroups, pairs: dict[str, np.ndarray]) -> pd.DataFrame:
    """For each set of pairs, the shares of the groups among those of known group."""
    counts = pd.DataFrame(
        {name: groups.of(each).sizes for name, each in pairs.items()}, groups.names
    )
    return counts[counts.any(axis=1)] / counts.sum()


def _describe_verdict(model: FairLinkClassifier) -> str:
    if model.gaps_.empty:
        return "No limit was set on the gaps."
    return (
        f"Verdict on the limit of {describe_limit(model)} for {' and '.join(model.gaps_.index)}: "
        f"{model.verdict_}. That limit is on which pairs are taken for links, and not on the lists."
    )
