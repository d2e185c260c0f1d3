"""What any fitted estimator predicts, whether it is ours or not."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, is_regressor

from .wrapped import estimators_within, steps_of_fitted


def predicts_numbers(estimator: Any) -> bool:
    """Whether this is a regressor. Any object with ``predict`` may be audited, with tags or not."""
    return isinstance(estimator, BaseEstimator) and is_regressor(estimator)


def class_scores(estimator: Any, G: Any) -> np.ndarray | None:
    """A score for each node and class, or None from a model that only predicts."""
    if hasattr(estimator, "predict_proba"):
        return np.asarray(estimator.predict_proba(G))
    if hasattr(estimator, "decision_function"):
        scores = np.asarray(estimator.decision_function(G))
        return scores if scores.ndim == 2 else np.column_stack([-scores, scores]) / 2
    return None


def predict_with_scores(estimator: Any, G: Any) -> tuple[Any, np.ndarray | None]:
    """The predictions and the ``class_scores``, in one pass if the highest score decides."""
    scores = class_scores(estimator, G)
    if scores is not None and getattr(steps_of_fitted(estimator)[-1], "_takes_likeliest", False):
        return estimator.classes_[scores.argmax(axis=1)], scores
    return estimator.predict(G), scores


def chosen_pos_label(estimator: Any) -> Any:
    """The positive class that a model, or the one that decides for it, was given; or None."""
    for each in estimators_within(estimator):
        label = getattr(each, "pos_label_", getattr(each, "pos_label", None))
        if label is not None and hasattr(each, "predict"):
            # An ensemble's members know the classes by their positions.
            inner, outer = (list(getattr(model, "classes_", [])) for model in (each, estimator))
            return (
                outer[inner.index(label)] if label in inner and len(inner) == len(outer) else label
            )
    return None
