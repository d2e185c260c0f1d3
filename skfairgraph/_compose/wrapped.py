"""The one walk through pipelines, searches, ensembles and other wrappers."""

from collections.abc import Iterator
from typing import Any


def estimators_within(model: Any) -> Iterator[Any]:
    """A model and every estimator that works for it, with a pipeline's last step first.

    In a fitted wrapper those are its fitted copies, and not the templates that it was given.
    """
    if isinstance(model, list | tuple):
        for each in reversed(model):
            yield from estimators_within(each)
    elif _is_estimator(model):
        yield model
        attributes = vars(model)
        fitted = [value for name, value in attributes.items() if name.endswith("_")]
        yield from list(estimators_within(fitted)) or estimators_within(list(attributes.values()))


def _is_estimator(value: Any) -> bool:
    # The folds of a CalibratedClassifierCV can predict, and have no fit.
    has_method = hasattr(type(value), "fit") or hasattr(type(value), "predict_proba")
    return has_method and hasattr(value, "__dict__")
