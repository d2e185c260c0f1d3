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
    # Format 1 softened no values, which is the same as having its fences at infinity.
    infinite = np.full(state.get("n_features_in_", 0), np.inf, dtype=np.float32)
    if "scaling_" in state:
        estimator.scaling_.update(low=-infinite, high=infinite, tail=infinite)
    if "dropped_columns_" in state:
        estimator.fences_ = np.stack([-infinite, infinite, infinite])
    if "best_epoch_" in state:  # network classifiers were rebuilt from this seed
        estimator.seed_ = 0
    if "history_" in state and "gaps_in_sample_" not in state:
        if kind == "GraphairTransformer":
            estimator.gaps_in_sample_ = estimator.alpha > 0 and estimator.n_groups_ > 1
        else:  # the terms that EDITS, FairVGNN and FairSIN take over all nodes
            estimator.gaps_in_sample_ = bool({"gap", "discriminator"} & set(estimator.history_))


_STEPS = [_from_1_to_2]
