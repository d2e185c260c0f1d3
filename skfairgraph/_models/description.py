"""What a model is, in words."""

from typing import Any

from .._compose.fitting import steps_of
from .._methods.fair_gnn import FairGNNClassifier
from .blend import GraphBlendClassifier
from .linear import GraphLinearClassifier
from .trees import GraphTreesClassifier


def describe_model(model: Any) -> str:
    """A phrase for one of our candidates, and for any other model its steps' names."""
    if isinstance(model, GraphLinearClassifier | GraphTreesClassifier):
        kind = "a linear model" if isinstance(model, GraphLinearClassifier) else "boosted trees"
        return f"{kind} on a person's own columns{' and their neighbours' * (model.hops > 0)}"
    if isinstance(model, FairGNNClassifier) and isinstance(model.encoder, str):
        kind = (
            "neural network" if model.encoder == "mlp" else f"{model.encoder.upper()} graph network"
        )
        return f"a {model.n_layers}-layer {kind}"
    return " followed by ".join(type(step).__name__ for _, step in steps_of(model))


def describe_blend(blend: GraphBlendClassifier) -> str:
    """A sentence that names the members, each with its share."""
    shares: dict[str, float] = {}
    for weight, models in zip(blend.weights_, blend.members_, strict=True):
        name = describe_model(models[0])
        shares[name] = shares.get(name, 0) + weight / (blend.weights_.sum() + 1e-12)
    listed = "; ".join(f"{name} ({share:.0%})" for name, share in shares.items())
    sentence = (
        f"The scores come from {next(iter(shares)) if len(shares) == 1 else f'a blend: {listed}'}."
    )
    if blend.neighbour_labels:
        sentence += " It reads the neighbours' known outcomes, and so holds people's labels."
    return sentence
