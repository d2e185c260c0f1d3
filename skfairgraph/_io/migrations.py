"""Bring what an earlier model file holds up to date, with the same predictions."""

from typing import Any

import numpy as np

import skfairgraph

from .._compose.wrapped import estimators_within

# Before format 4 these always meant an empty cell, also in a data frame.
_EARLIER_MARKS = ["na", "n/a", "#n/a", "nan", "null", "<na>", "?", "-", "–", "—"]


def migrate(model: Any, version: int) -> None:
    """Change, in place, a model that was loaded from a file of this format version."""
    for step in (step for start, step in _STEPS.items() if start >= version):
        # Templates too, since they are cloned for the next fit. One may occur in several places.
        parts = {id(each): each for each in estimators_within(model, templates=True)}
        for estimator in parts.values():
            if type(estimator).__module__.startswith("skfairgraph."):
                step(estimator)


def migrate_encoder(recipe: dict[str, Any], version: int) -> dict[str, Any]:
    """The fields of a ``ColumnEncoder`` that reads tables as the saved one did."""
    if version >= 4:
        return recipe
    # Empty cells got their "fill" and no indicator, and no level was pooled.
    columns = [
        {**each, "empty": None, **({"other": 0.0} if "levels" in each else {})}
        for each in recipe["columns"]
    ]
    earlier = {"missing": _EARLIER_MARKS, "repeats": "max", "is_before_format_4": True}
    return {**recipe, **earlier, "columns": columns}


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


def _from_2_to_3(estimator: Any) -> None:
    kind, state = type(estimator).__name__, vars(estimator)
    if kind not in ("FairGNNClassifierCV", "FairThresholdClassifier"):
        return
    state.update(min_ratio=None, selection_rate=None, costs=None)
    if kind == "FairGNNClassifierCV":
        state.update(constraint="both", infer_groups=False, neighbour_labels=False, candidates=None)
    if "classes_" not in state:  # a wrapper's template
        return
    # The earlier gap_met_ proved nothing, and the data to prove it with is gone.
    del state["gap_met_"]
    state.update(verdict_="unproven", gap_intervals_={}, labels_needed_=None, rule_scores_=[])
    state.update(seed_=0, small_groups_=[], fingerprint_={}, isolated_share_=1.0)
    if kind == "FairGNNClassifierCV":
        _search_from_2_to_3(estimator)
    else:
        state.update(shifts_=None, has_rule_=len(estimator.groups_) > 0)


def _search_from_2_to_3(search: Any) -> None:
    """The average of its networks is a blend with one member, and there is no rule."""
    state, classes = vars(search), search.classes_
    networks = state.pop("estimators_")
    blend: Any = skfairgraph.GraphBlendClassifier()
    for network in networks:
        network.classes_ = classes[network.classes_]
    shared = ("classes_", "has_edges_", "n_features_in_", "feature_names_in_")
    vars(blend).update({name: state[name] for name in shared if name in state})
    vars(blend).update(members_=[networks], weights_=np.ones(1), offsets_=np.zeros(len(classes)))
    vars(blend).update(neighbour_labels_=[], results_=[])
    del state["best_params_"]
    default = classes[1] if len(classes) == 2 else None
    state.update(
        pos_label_=default if search.pos_label is None else search.pos_label,
        estimator_=blend,
        rule_scores_=state.pop("candidate_scores_"),
        penalised_=[],
        fold_=-1,  # the average of all
        certainty_=1.0,
        group_model_=None,
        copies_=np.zeros(0, int),
        class_gains_=np.ones(len(classes)),
        mixture_=np.ones(1),
        shifts_=np.zeros((1, len(classes))),
    )


def _from_4_to_5(estimator: Any) -> None:
    state = vars(estimator)
    if "has_edges_" in state:  # the training nodes, which it would be taken from, are gone
        estimator.reference_ = None
    if "rule_scores_" in state:
        estimator.rule_path_ = np.empty((0, 2))
        estimator.limits_ = {name: state[name] for name in ("max_gap", "min_ratio")}
    if "mixture_" in state:
        estimator.common_shift_ = estimator.shifts_.mean(axis=0)


def _from_5_to_6(estimator: Any) -> None:
    if type(estimator).__name__ == "GraphairTransformer" and "weights_" in vars(estimator):
        estimator.code_size_ = None  # its encoder has no guard


# By the version that each starts from. Formats 4 and 7 changed the encoder alone.
_STEPS = {1: _from_1_to_2, 2: _from_2_to_3, 4: _from_4_to_5, 5: _from_5_to_6}
