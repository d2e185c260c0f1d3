"""The one walk through pipelines, searches, ensembles and other wrappers."""

from collections.abc import Iterator
from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline


def estimators_within(model: Any, *, templates: bool = False) -> Iterator[Any]:
    """A model and every estimator that works for it, with a pipeline's last step first.

    In a fitted wrapper those are its fitted copies. With ``templates`` they also include the
    estimators that it was given to clone.
    """
    if isinstance(model, list | tuple):
        for each in reversed(model):
            yield from estimators_within(each, templates=templates)
    elif _is_estimator(model):
        yield model
        attributes = vars(model)
        fitted = [value for name, value in attributes.items() if name.endswith("_")]
        copies = [] if templates else list(estimators_within(fitted))
        yield from copies or estimators_within(list(attributes.values()), templates=templates)


def steps_of_fitted(model: Any) -> list[Any]:
    """What a graph passes through in turn, inside any pipelines, searches and frozen models."""
    if isinstance(model, FrozenEstimator):
        return steps_of_fitted(model.estimator)
    if isinstance(model, Pipeline):
        steps = (step for _, step in model.steps if step not in (None, "passthrough"))
        return [each for step in steps for each in steps_of_fitted(step)]
    return steps_of_fitted(model.best_estimator_) if hasattr(model, "best_estimator_") else [model]


def reads_links(model: Any) -> bool:
    """Whether a model's predictions may depend on the links. One that is not ours may."""
    parts = [each for each in estimators_within(model) if hasattr(each, "needs_edges")]
    return not parts or any(each.needs_edges() for each in parts)


def _is_estimator(value: Any) -> bool:
    # The folds of a CalibratedClassifierCV can predict, and have no fit.
    has_method = hasattr(type(value), "fit") or hasattr(type(value), "predict_proba")
    return has_method and hasattr(value, "__dict__")
