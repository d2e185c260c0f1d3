"""Fitting any estimator, bare or in a Pipeline, on a graph."""

from typing import Any

from sklearn import get_config
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRouter
from sklearn.utils.validation import has_fit_parameter


def steps_of(model: Any) -> list[tuple[str, Any]]:
    """The steps of nested pipelines, or else the model, each with the prefix of its arguments."""
    if not isinstance(model, Pipeline):
        return [("", model)]
    return [
        (f"{name}__{prefix}", inner)
        for name, step in model.steps
        for prefix, inner in steps_of(step)
    ]


def fit_in_place(
    model: Any, X: Any, y: Any, *, sample_weight: Any = None, validation: Any = None
) -> Any:
    """Fit a model that is ours to change. Its last step gets ``validation`` if it takes that."""
    *earlier, (prefix, last) = steps_of(model)
    arguments = {} if sample_weight is None else {"sample_weight": sample_weight}
    if validation is not None and has_fit_parameter(last, "validation"):
        arguments["validation"] = validation
    if not (prefix and get_config()["enable_metadata_routing"]):
        return model.fit(X, y, **{prefix + name: value for name, value in arguments.items()})
    # With routing, each step must request or decline an argument. Where the user has not said,
    # the last step requests it and the others decline, which is the result without routing.
    for _, step in [*earlier, (prefix, last)]:
        if hasattr(step, "set_fit_request"):
            requests = _fit_requests(step)
            left_open = [name for name in arguments if requests.get(name, False) is None]
            step.set_fit_request(**dict.fromkeys(left_open, step is last))
    return model.fit(X, y, **arguments)


def _fit_requests(step: Any) -> dict[str, Any]:
    """What a step's own ``fit`` requests. From scikit-learn 1.10, even a scaler is a router."""
    routing = step.get_metadata_routing()
    if isinstance(routing, MetadataRouter):
        own = dict(iter(routing)).get("$self_request")
        return own.router.fit.requests if own else {}
    return routing.fit.requests
