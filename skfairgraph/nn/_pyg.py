"""A user's PyG model as an encoder."""

from copy import deepcopy
from inspect import signature
from typing import Any

import torch
from torch import Tensor, nn

from ._batches import Batch
from ._reader import Plan

_TRIAL_NODES = 7  # odd, so that doubling each number renumbers the nodes


class PyGEncoder(nn.Module):
    """Any module with ``forward(x, edge_index)``, run on the whole graph.

    It gets ``edge_weight`` too if it has that parameter. A module that is given ready-made is
    copied, and training starts from its weights.
    """

    plan = Plan("sum", hops=0, n_blocks=0, whole_graph=True)
    is_linear = False

    def __init__(self, encoder: Any, n_features: int, hidden_size: int) -> None:
        super().__init__()
        self.model, self.n_features = _build(encoder, n_features, hidden_size), n_features
        self._takes_weights = "edge_weight" in _parameter_names(self.model)
        # A trial run finds the width of the output, and gives lazy layers their weights.
        self.width = self._try(self._trial_features(), _ring(1)).shape[1]
        self._refuse_cached_graph()

    def forward(self, batch: Batch) -> Tensor:
        edges, targets = batch.blocks[-1]
        # Copies, because a model may work in place, and the batch comes again.
        output = self._run(batch.x.clone(), edges.pattern.edge_index, edges.values.clone())
        return output.index_select(0, targets)

    def _run(self, x: Tensor, edge_index: Tensor, weights: Tensor) -> Any:
        return self.model(
            x, edge_index, **({"edge_weight": weights} if self._takes_weights else {})
        )

    def uses_edge_weights(self) -> bool:
        """Whether the weights change the output. PyG's GraphSAGE takes them, and ignores them."""
        x = self._trial_features()
        return not _agree(*(self._try(x, _ring(1) + weight * _ring(2)) for weight in (1, 5)))

    def input_weights(self) -> list[Tensor]:
        """The weight matrices that read the features, each with a column for each feature.

        A NaN is put into the first column. A layer whose input has NaN in that column and in no
        other reads features that no layer has mixed yet.
        """
        readers = []

        def note_reader(layer: Any, inputs: tuple[Tensor, ...]) -> None:
            has_nan = inputs[0].isnan().flatten(0, -2).any(dim=0)
            if len(has_nan) == self.n_features and has_nan[0] and not has_nan[1:].any():
                readers.append(layer)

        x = self._trial_features()
        x[:, 0] = torch.nan
        hooks = [
            layer.register_forward_pre_hook(note_reader) for layer in linear_layers(self.model)
        ]
        self._try(x, _ring(1))
        for hook in hooks:
            hook.remove()
        return [layer.weight for layer in dict.fromkeys(readers)]

    def _refuse_cached_graph(self) -> None:
        """A model that keeps the first graph that it sees answers a renumbered one wrongly."""
        x, A = self._trial_features(), _ring(1)
        first, again = self._try(x, A), self._try(x, A)
        if not _agree(first, again):  # a model that is random cannot be checked
            return
        order = torch.arange(_TRIAL_NODES) * 2 % _TRIAL_NODES
        if not _agree(self._try(x[order], A[order][:, order]), first[order]):
            raise ValueError(
                f"The encoder {type(self.model).__name__} gives other results when the nodes are "
                "renumbered, so it seems to keep the first graph that it sees. It is run on "
                "several graphs: turn its cache off."
            )

    def _trial_features(self) -> Tensor:
        generator = torch.Generator().manual_seed(0)
        return torch.randn(_TRIAL_NODES, self.n_features, generator=generator)

    def _try(self, x: Tensor, incoming: Tensor) -> Tensor:
        """The output on a tiny graph, with no trace in the statistics of batch norm."""
        targets, sources = incoming.nonzero().T
        device = next(self.model.parameters(), x).device
        inputs = x, torch.stack([sources, targets]), incoming[targets, sources]
        self.model.eval()
        try:
            with torch.no_grad():
                output = self._run(*(each.to(device, copy=True) for each in inputs))
        except Exception as error:
            raise ValueError(
                f"The encoder {type(self.model).__name__} failed on a trial graph of {len(x)} "
                f"nodes and {self.n_features} features ({type(error).__name__}: {error}). It is "
                "called as forward(x, edge_index), with edge_weight= if it has that parameter."
            ) from error
        self.model.train()
        if not isinstance(output, Tensor) or output.ndim != 2 or len(output) != len(x):
            what = tuple(output.shape) if isinstance(output, Tensor) else type(output).__name__
            raise ValueError(
                f"An encoder must return a tensor with a row for each node. For {len(x)} nodes, "
                f"{type(self.model).__name__} returned {what}."
            )
        return output


def _build(encoder: Any, n_features: int, hidden_size: int) -> nn.Module:
    try:
        model = encoder if isinstance(encoder, nn.Module) else encoder(n_features, hidden_size)
    except TypeError as error:
        raise TypeError(
            f"encoder(n_features, hidden_size) failed: {error}. Give any other arguments with "
            "functools.partial, as in partial(GCN, num_layers=2)."
        ) from error
    if not isinstance(model, nn.Module):
        raise TypeError(
            f"encoder(n_features, hidden_size) must return a torch module. Got {model!r}."
        )
    # Weights that the user holds, or that every call hands out, must not carry one fit to the next.
    other = model if model is encoder else encoder(n_features, hidden_size)
    if other is model or set(other.parameters()) & set(model.parameters()):
        model = deepcopy(model)
    # PyG's layers with cached=True keep the first graph, and one network reads several.
    for layer in model.modules():
        if getattr(layer, "cached", False) is True:
            kept = [name for name in vars(layer) if name.startswith("_cached")]
            vars(layer).update(dict.fromkeys(kept), cached=False)
    return model.to("cpu", torch.float32)


def _parameter_names(model: Any) -> list[str]:
    if hasattr(model.forward, "schema"):  # TorchScript
        return [each.name for each in model.forward.schema.arguments]
    return list(signature(model.forward).parameters)


def linear_layers(model: nn.Module) -> list[Any]:
    """The linear layers in a model: torch's, and PyG's, which have only the name in common."""
    return [
        each for each in model.modules() if any(k.__name__ == "Linear" for k in type(each).mro())
    ]


def _ring(step: int) -> Tensor:
    """The incoming adjacency in which each node has an edge from the one ``step`` places on."""
    return torch.eye(_TRIAL_NODES).roll(step, dims=1)


def _agree(first: Tensor, second: Tensor) -> bool:
    return torch.allclose(first, second, rtol=1e-3, atol=1e-4, equal_nan=True)
