"""A fit of Graphair from start to end: the three GNNs, and then the guard."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from ..._graph.arrays import column_moments
from ..._graph.data import GraphData
from ...nn import Reader, Schedule, seeded, train
from ...nn._runtime import export_weights
from .guard_training import make_guard_epoch
from .network import GraphairNetwork
from .rounding import choose_shifts
from .training import Settings, make_epoch

# The length of a typical row, at which a default logistic regression copes with few labels.
_CODE_LENGTH = 2.0
_LEAST_DEVIATION = 1e-5  # a column that varies less counts as constant, and becomes zero


def fit_graphair(
    data: GraphData, settings: Settings, device: torch.device, work: float, verbose: bool
) -> tuple[dict[str, np.ndarray], ...]:
    """The weights, the scaling and the history."""
    progress: dict[str, Any] = {"name": "GraphairTransformer", "verbose": verbose}
    with seeded(settings.seed, device, work):
        sizes = data.X.shape[1], settings.hidden_size, data.n_groups, settings.code_size
        network = GraphairNetwork(settings.encoder, *sizes).to(device)
        if settings.edge_perturbation and not network.encoder.uses_edge_weights():
            raise ValueError(
                "Graphair learns which edges to change through their weights, and this encoder "
                "ignores them. Use one that reads edge_weight, such as GCNConv, or pass "
                "edge_perturbation=False."
            )
        reader = Reader.fit(data, network.encoder.plan, device, aggregates=False)
        schedule = Schedule(settings.warmup_epochs + settings.max_epochs)
        history, _ = train(network, make_epoch(network, reader, settings), schedule, **progress)
        with torch.no_grad():
            embedding = network.embed(reader.batch(np.arange(data.n_nodes)))
        if network.guard is not None:
            embedding, losses = _fit_guard(network, reader, embedding, settings, progress)
            for term, values in losses.items():  # the guard has no warm-up
                history[term] = np.pad(values, (settings.warmup_epochs, 0))
        weights = export_weights(network)
    # The losses leave the scale free, so the embedding is scaled for what follows.
    mean, deviation = column_moments(embedding.numpy(force=True))
    if network.guard is not None:  # one unit for all columns, so that the weak ones stay weak
        deviation[:] = np.linalg.norm(deviation) / _CODE_LENGTH
    factor = np.where(deviation > _LEAST_DEVIATION, 1 / np.maximum(deviation, _LEAST_DEVIATION), 0)
    scaling = {**reader.scaling, "output_mean": mean, "output_factor": factor}
    return weights, scaling, history


def _fit_guard(
    network: GraphairNetwork,
    reader: Reader,
    context: Tensor,
    settings: Settings,
    progress: dict[str, Any],
) -> tuple[Tensor, dict[str, np.ndarray]]:
    """The embedding and the guard's losses.

    The guard comes last and reads the whole graph's context. Within a batch of random walks, a
    node has fewer neighbours than it will have at prediction, and its context leaks differently.
    """
    guard, data, nodes = network.guard, reader.data, np.arange(len(context))
    assert guard is not None
    x, group_codes = reader.tensor(reader.features), data.groups_of(nodes)
    guard.fit_axes(reader.features)
    inputs = guard.fit_inputs(x, context)
    hides = settings.alpha > 0 and data.has_groups
    if hides:
        guard.offsets.fit(inputs[:, : guard.n_own], group_codes)
    with torch.no_grad():
        unlinked = replace(reader, data=data.with_edges(sparse.csr_array(data.links.A.shape)))
        without_links = guard.inputs(x, network.embed(unlinked.batch(nodes)))
    epoch = make_guard_epoch(guard, torch.stack([inputs, without_links]), group_codes, settings)
    losses, _ = train(guard, epoch, Schedule(settings.max_epochs), **progress)
    with torch.no_grad():
        code = guard.encode(inputs)
        guard.centre = code.mean(dim=0)
        if hides:
            shifts = choose_shifts((code - guard.centre).numpy(force=True), group_codes)
            guard.centre += code.new_tensor(shifts)
        return guard.to_embedding(code), losses
