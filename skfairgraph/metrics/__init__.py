"""Gaps between groups, homophily, and scorers for searches. None of it loads torch."""

from ._audit import Audit, audit
from ._bias import attribute_bias, structural_bias
from ._exposure import ndkl
from ._gaps import delta_eo, delta_ks, delta_mean, delta_odds, delta_sp, selection_ratio
from ._homophily import edge_homophily, node_homophily
from ._leakage import leakage
from ._refit import best_within
from ._regression_audit import RegressionAudit
from ._robustness import counterfactual_unfairness, instability
from ._scorers import (
    balanced_tradeoff_scorer,
    fairness_scores,
    neg_delta_eo_scorer,
    neg_delta_ks_scorer,
    neg_delta_mean_scorer,
    neg_delta_sp_scorer,
    tradeoff_scorer,
)

__all__ = [
    "Audit",
    "RegressionAudit",
    "attribute_bias",
    "audit",
    "balanced_tradeoff_scorer",
    "best_within",
    "counterfactual_unfairness",
    "delta_eo",
    "delta_ks",
    "delta_mean",
    "delta_odds",
    "delta_sp",
    "edge_homophily",
    "fairness_scores",
    "instability",
    "leakage",
    "ndkl",
    "neg_delta_eo_scorer",
    "neg_delta_ks_scorer",
    "neg_delta_mean_scorer",
    "neg_delta_sp_scorer",
    "node_homophily",
    "selection_ratio",
    "structural_bias",
    "tradeoff_scorer",
]
