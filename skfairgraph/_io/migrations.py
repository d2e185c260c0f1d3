"""Bring the estimators of an earlier model file up to date, with the same predictions."""

from typing import Any

import numpy as np

from .._compose.wrapped import estimators_within


def migrate(model: Any, version: int) -> None:
    """Change, in place, a model that was loaded from a file of this format version."""
    for step in _STEPS[version - 1 :]:
        for estimator in estimators_within(model):
            if type(estimator).__module__.startswith("skfairgraph."):
                step(estimator)


def _from_1_to_2(estimator: Any) -> None:
    kind, state = type(estimator).__name__, vars(estimator)
    if "scaling_" in state:  # format 1 had no fences around a column's usual values
        unbounded = np.full(estimator.n_features_in_, np.inf, dtype=np.float32)
        estimator.scaling_.update(low=-unbounded, high=unbounded)
    if "best_epoch_" in state:  # a network classifier; its weights leave the seed nothing to do
        estimator.seed_ = 0
    if "history_" in state and "gaps_in_sample_" not in state:
        if kind == "GraphairTransformer":
            estimator.gaps_in_sample_ = estimator.alpha > 0 and estimator.n_groups_ > 1
        else:  # the terms that EDITS, FairVGNN and FairSIN take over all nodes
            estimator.gaps_in_sample_ = bool({"gap", "discriminator"} & set(estimator.history_))


_STEPS = [_from_1_to_2]
