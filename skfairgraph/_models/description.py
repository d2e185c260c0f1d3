"""What a model is, in words."""

import re
from typing import Any

from .._compose.node_features import NodeFeatures
from .._compose.on_features import OnFeatures
from .._compose.wrapped import steps_of_fitted
from .._methods.fair_gnn import FairGNNClassifier
from .blend import GraphBlendClassifier
from .linear import GraphLinearClassifier
from .trees import GraphTreesClassifier

_WITH_NEIGHBOURS = " and their neighbours'"


def describe_fitted(model: Any) -> str:
    """Sentences for any fitted model, Pipeline or search."""
    *earlier, last = steps_of_fitted(model)
    if isinstance(last, GraphBlendClassifier):
        text = describe_blend(last)
    else:
        text = getattr(last, "description_", f"The scores come from {_describe_step(last)}.")
    steps = ", and then ".join(map(_describe_step, earlier))
    return f"{text} The data first passes through {steps}." if earlier else text


def describe_model(model: Any) -> str:
    """A phrase for a candidate."""
    return " followed by ".join(map(_describe_step, steps_of_fitted(model)))


def _describe_step(model: Any) -> str:
    if isinstance(model, OnFeatures):
        return describe_model(model.transformer)
    if isinstance(model, NodeFeatures):
        return f"a table of each person's columns{_WITH_NEIGHBOURS * (model.hops > 0)}"
    if isinstance(model, GraphLinearClassifier | GraphTreesClassifier):
        kind = "a linear model" if isinstance(model, GraphLinearClassifier) else "boosted trees"
        return f"{kind} on a person's own columns{_WITH_NEIGHBOURS * (model.hops > 0)}"
    if isinstance(model, FairGNNClassifier):
        kind = "custom graph network"
        if isinstance(model.encoder, str):
            kind = "neural" if model.encoder == "mlp" else f"{model.encoder.upper()} graph"
            kind = f"{model.n_layers}-layer {kind} network"
        return f"a {kind}{' that was trained to close the gaps' * model.needs_groups()}"
    # "logistic regression" for LogisticRegression, and "FairSIN" for FairSINClassifier.
    name = re.sub(r"(?<=.)(Classifier|Transformer)$", "", type(model).__name__)
    words = re.split(r"(?<=[a-z])(?<!^Fair)(?=[A-Z])", name)
    return " ".join(each.lower() if len(words) > 1 and each.istitle() else each for each in words)


def describe_blend(blend: GraphBlendClassifier) -> str:
    """A sentence that names the members, each with its share."""
    shares: dict[str, float] = {}
    for weight, models in zip(blend.weights_, blend.members_, strict=True):
        name = describe_model(models[0])
        shares[name] = shares.get(name, 0) + weight / (blend.weights_.sum() + 1e-12)
    listed = "; ".join(f"{name} ({share:.0%})" for name, share in shares.items())
    source = next(iter(shares)) if len(shares) == 1 else f"a blend: {listed}"
    sentence = f"The scores come from {source}."
    if blend.neighbour_labels:
        sentence += " It reads the neighbours' known outcomes, and so holds people's labels."
    return sentence
